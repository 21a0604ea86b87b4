"""The sample period of a log, from its time stamps or checked against them."""

from collections.abc import Collection

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.data import Table
from fnc.training.identification import spacing
from fnc.training.identification.clocks import DAY
from fnc.training.identification.stamps import Stamps, find_time, read_stamps

SAME_PERIOD = 0.02  # a share that is far below the error in any identified time constant
_BUNCHED = 0.2  # of the period: rows so close together were stamped as one
_NOTED_JITTER = 0.01
_WINDOWS_TICK = 1 / 64  # seconds: no logger aims at this period, so it is the clock's
_UNIT_NAMES = {
    1.0: "seconds",
    1e-3: "milliseconds",
    1e-6: "microseconds",
    1 / 60: "minutes and seconds",
    DAY: "days",
}


def sample_period(
    table: Table, column: str | int, notes: list[str], stated: float | None = None
) -> float:
    """In seconds, by the column that the user named. A stated period must agree with it."""
    stamps = read_stamps(table, table.index(column), is_named=True)
    if not (stated or stamps.units):
        raise InputError(
            f"{table.source}: '{stamps.name}' is in '{table.unit(column)}', which is "
            "no unit of time that fnc knows: give --period too"
        )
    return _checked_period(table, stamps, stated, notes, must_know=True)


def check_times(
    table: Table, signals: Collection[int], stated: float | None, notes: list[str]
) -> str | None:
    """Check a log by its time column, if it has one besides these signals. Returns its name."""
    if (index := find_time(table, signals)) is None:
        return None
    stamps = read_stamps(table, index, is_named=False)
    _checked_period(table, stamps, stated, notes, must_know=False)
    return stamps.name if stamps.units else None


def _checked_period(
    table: Table, stamps: Stamps, stated: float | None, notes: list[str], must_know: bool
) -> float:
    """Every row is one sample, so uneven stamps are noted and gaps are refused."""
    times, steps = stamps.times, np.diff(stamps.times)
    if not steps.any():
        raise InputError(f"{table.source}: the time in '{stamps.name}' never advances")
    step = spacing.usual_step(times)
    unit = _unit(stamps, step, stated)
    period = float(f"{step * (unit or 1):.6g}")
    agrees = stated is not None and _agrees(times, step, stated / (unit or 1))
    _require_forwards(table, stamps, unit)
    _require_unbroken(table, stamps, step, unit, stated if agrees else None)
    _require_one_rate(table, stamps, step, unit)
    if must_know and not (unit or stated):
        raise InputError(
            f"{table.source}: '{stamps.name}' has no unit, so its rows may be "
            f"{_readings(stamps, step)}. Which is it? Give the period too (--period), or put the "
            "unit in the heading, as in 'time (s)' or 'time_ms'"
        )
    if stated and unit and not agrees:
        raise InputError(
            f"{table.source}: the period is {stated:g} s, but by the column "
            f"'{stamps.name}' rows are {_readings(stamps, step)}. The two disagree: correct the "
            "period, or put the column's unit in its heading, as in 'time (min)'"
        )
    if must_know and not stated and len(stamps.units) > 1:
        notes.append(
            f"{table.source}: '{stamps.name}' has no unit, so it is taken to be in "
            f"{_UNIT_NAMES[unit or 1.0]}, and rows to be {period:g} s apart. If they are not, give "
            "the period too (--period), or put the unit in the heading, as in 'time_ms'"
        )
    if len(repeats := np.flatnonzero(steps == 0)):
        notes.append(
            f"{table.source}: {len(repeats):,} repeated time stamp{'s' * (len(repeats) > 1)}, "
            f"first at {_place(table, repeats[0])}; every row counts as one sample"
        )
    if (jitter := np.abs(steps[steps > 0] / step - 1).max()) > _NOTED_JITTER:
        notes.append(
            f"{table.source}: time stamps jitter by up to {jitter:.0%} of the period; "
            f"rows are taken as {_span(step, unit)} apart"
        )
    return stated or period


def _agrees(times: Floats, step: float, stated: float) -> bool:
    """A coarse clock hides up to a tick of the log's length, which tells in a short log."""
    steps = np.diff(times)
    unexplained = abs(steps.sum() - stated * len(steps))
    return bool(abs(step / stated - 1) <= SAME_PERIOD or unexplained <= np.ptp(steps))


def _unit(stamps: Stamps, step: float, stated: float | None) -> float | None:
    """Seconds in one count, or None if nothing says."""
    if len(stamps.units) < 2:
        return stamps.units[0] if stamps.units else None
    if stated:  # the nearest, which need not agree
        return min(stamps.units, key=lambda unit: abs(np.log(abs(step) * unit / stated)))
    return stamps.assumed


def _readings(stamps: Stamps, step: float) -> str:
    first, *others = stamps.units
    words = " or ".join(f"{step * unit:.6g} s if it is in {_UNIT_NAMES[unit]}" for unit in others)
    return f"{step * first:.6g} s apart" + (f" (or {words})" if others else "")


def _require_forwards(table: Table, stamps: Stamps, unit: float | None) -> None:
    steps = np.diff(stamps.times)
    if (steps < 0).any():
        first = int((steps < 0).argmax())
        raise InputError(
            f"{table.source}: {_place(table, first)}: time runs backwards, by "
            f"{_span(-steps[first], unit)} in '{stamps.name}'. Sort the rows, or give each run as "
            "a log of its own"
        )


def _require_unbroken(
    table: Table, stamps: Stamps, step: float, unit: float | None, agreed: float | None
) -> None:
    """Rounded or bunched stamps look like lost rows. The `agreed` period tells them apart."""
    times, steps = stamps.times, np.diff(stamps.times)
    tick, advice = spacing.grid_tick(steps), ""
    if tick and _is_clock_tick(stamps, step, tick, unit, agreed):
        gaps = spacing.rounded_gaps(times, step, tick)
        usual = step
    else:
        gaps = spacing.gaps(steps, _BUNCHED * step if agreed else 0.0)
        usual = tick or np.median(steps[steps > 0])
        if tick and spacing.may_be_rounded(times, tick):
            advice = (
                ". If no row is missing, and the clock is too coarse to show even steps, state "
                f"the period (--period): the mean step is {_span(steps.mean(), unit)}"
            )
    if len(gaps):
        raise InputError(
            f"{table.source}: {_place(table, gaps[0])}: a gap of {_span(steps[gaps[0]], unit)} in "
            f"'{stamps.name}', where rows are usually {_span(usual, unit)} apart"
            + (f" (the first of {len(gaps):,} gaps)" if len(gaps) > 1 else "")
            + ", so rows are missing. Give each unbroken part as a log of its own, or pick one "
            f"with --rows: the first has {gaps[0] + 1:,} rows{advice}"
        )


def _is_clock_tick(
    stamps: Stamps, step: float, tick: float, unit: float | None, agreed: float | None
) -> bool:
    """Whether the short step is only the clock's resolution, and so not the period."""
    if not (unit and 1 + SAME_PERIOD < step / tick < 2):
        return False
    if (np.diff(stamps.times) > 1.5 * tick).sum() < 3:  # too few to be a pattern
        return False
    if agreed:
        return agreed / unit > (step + tick) / 2
    return abs(tick * unit / _WINDOWS_TICK - 1) < SAME_PERIOD


def _require_one_rate(table: Table, stamps: Stamps, step: float, unit: float | None) -> None:
    if change := spacing.rate_change(stamps.times, step):
        raise InputError(
            f"{table.source}: near {_place(table, change.row - 1)}: the rate changes: by "
            f"'{stamps.name}', rows are {_span(change.before, unit)} apart and then "
            f"{_span(change.after, unit)}. A model has one period: pick one part with --rows"
        )


def _place(table: Table, step: int) -> str:
    return f"{table.line_word} {table.lines[step + 1]}"


def _span(counts: float, unit: float | None) -> str:
    return f"{counts * unit:.6g} s" if unit else f"{counts:.6g}"
