"""From the tables of one experiment to runs of even samples, and what that took."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.base.errors import InputError
from fnc.data import Table
from fnc.training.identification.options import IdentifyOptions
from fnc.training.identification.sampling import Run, Series, even_runs
from fnc.training.identification.timing import SAME_PERIOD, Clock, aligned, clock_of

MIN_ROWS = 20  # room for the lags, and four rows for each parameter of a first-order model
_WILD_SHARE, _WILD = 0.02, 2.0  # of the rows, at each end; and spans of the others beyond them


class Column(NamedTuple):
    table: Table
    number: int  # from 1

    @property
    def name(self) -> str:
        return self.table.name(self.number)


class Recording(NamedTuple):
    source: str
    runs: list[Run]
    period: float | None
    time: str  # the name of a column that would give the period


def read_recording(
    columns: Sequence[Column],
    is_input: Sequence[bool],
    times: dict[Table, int | None],
    options: IdentifyOptions,
    notes: list[str],
) -> Recording:
    """`times` has each table's time column, if the user named it. The last column sets the pace."""
    lead = columns[-1].table
    source = ", ".join(table.source for table in times)
    if len(lead) < MIN_ROWS:
        raise InputError(f"{lead.source}: too few rows: {len(lead)}; a log needs {MIN_ROWS}")
    numbers = {table: [c.number - 1 for c in columns if c.table is table] for table in times}
    clock = clock_of(lead, times[lead], numbers[lead], _stated_period(lead, options.period), notes)
    others = {t: aligned(t, times[t], numbers[t], clock) for t in times if t is not lead}
    signals = []
    for (table, number), drives in zip(columns, is_input, strict=True):
        if (places := others.get(table)) is None:
            _require_same_rows(table, lead)
            places = clock.places
        values = table.columns([number], blanks=True)[:, 0]
        if not (known := np.isfinite(values)).any():
            raise InputError(f"{table.source}: column '{table.name(number)}' holds no numbers")
        if not drives and len(wild := _wild_readings(values)):
            known[wild] = False
            notes.append(
                f"{table.source}: {len(wild):,} wild reading{'s' * (len(wild) > 1)} of "
                f"'{table.name(number)}' taken as missing, first {values[wild[0]]:g} at "
                f"{table.line_word} {table.lines[wild[0]]}"
            )
        signals.append(Series(places[known], values[known], drives))
    period = options.period or lead.period or (clock.period if times[lead] is not None else None)
    step = 1.0
    if options.resample:
        if not (own_period := period or clock.period):
            raise InputError(
                f"{source}: to resample it, give its own period (--period) or its time (--time)"
            )
        step, period = options.resample / own_period, options.resample
        notes.append(f"{source}: resampled from every {own_period:g} s to every {period:g} s")
    if others:
        way = "row by row" if any(p is None for p in others.values()) else "by their time stamps"
        notes.append(f"{source}: the signals are in separate files, which are joined {way}")
    runs = even_runs(source, signals, step)
    kept = [run for run in runs if len(run.times) >= MIN_ROWS]
    if not kept:
        longest = max((len(run.times) for run in runs), default=0)
        raise InputError(
            f"{source}: too few rows: the longest part with all signals and no long gap has "
            f"{longest}, and a log needs {MIN_ROWS}"
        )
    notes += _repairs(lead, clock, signals, runs, kept)
    return Recording(source, kept, period, clock.name)


def _wild_readings(values: Floats) -> Ints:
    """Lone rows far outside all the rest, such as the -127 of a sensor that did not answer."""
    low, high = np.nanquantile(values, (_WILD_SHARE, 1 - _WILD_SHARE))
    beyond = np.maximum(low - values, values - high) / ((high - low) or np.inf)
    wild = np.flatnonzero(beyond > _WILD)
    # A true peak has flanks, or lasts.
    is_out = np.pad(beyond > 0.1, 2)
    runs = np.split(wild, 1 + np.flatnonzero(np.diff(wild) > 1)) if len(wild) else []
    lone = [run for run in runs if len(run) <= 2 and not is_out[[run[0] + 1, run[-1] + 3]].any()]
    return np.concatenate([wild[:0], *lone])


def _stated_period(table: Table, stated: float | None) -> float | None:
    if stated and table.period and abs(stated / table.period - 1) > SAME_PERIOD:
        raise InputError(
            f"{table.source}: the period is {stated:g} s, but the file's own is {table.period:g} "
            "s. The two disagree: leave out --period, or change the rate with --resample"
        )
    return stated or table.period


def _require_same_rows(table: Table, lead: Table) -> None:
    if len(table) != len(lead):
        raise InputError(
            f"{table.source} has {len(table):,} rows and {lead.source} has {len(lead):,}, so they "
            "cannot be joined row by row: each needs a column of time stamps"
        )


def _repairs(
    table: Table, clock: Clock, signals: Sequence[Series], runs: list[Run], kept: list[Run]
) -> list[str]:
    def place(time: float) -> str:
        row = min(int(np.searchsorted(clock.places, time + 1e-6)), len(table) - 1)
        return f"{table.line_word} {table.lines[row]}"

    notes, holes, missing = [], [], 0
    for each in signals:
        lost = (np.diff(each.times) / each.usual_step).round() - 1
        inside = np.zeros(len(lost), bool)
        for run in kept:
            inside[slice(*np.searchsorted(each.times[:-1], run.times[[0, -1]]))] = True
        if not each.is_sparse_input and (total := int(lost[inside & (lost > 0)].sum())) > missing:
            missing, holes = total, each.times[:-1][inside & (lost > 0)].tolist()
    if missing:
        notes.append(
            f"{table.source}: {missing:,} missing sample{'s' * (missing > 1)} in {len(holes):,} "
            f"short gap{'s' * (len(holes) > 1)}, first at {place(holes[0])}, bridged: inputs are "
            "filled in there, and only measured outputs are fitted"
        )
    if runs[1:]:
        short = len(runs) - len(kept)
        notes.append(
            f"{table.source}: split into {len(runs):,} parts at long gaps, first at "
            f"{place(runs[0].times[-1])}"
            + f"; {short:,} of under {MIN_ROWS} rows left out"
            * bool(short)
        )
    return notes
