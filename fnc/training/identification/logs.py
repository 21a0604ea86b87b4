"""From tables to checked logs: their columns, their period, and whether the inputs move."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.data import Table
from fnc.models.signals import Signal
from fnc.training.identification.actuators import full_scales
from fnc.training.identification.options import MAX_INPUTS, MAX_OUTPUTS, IdentifyOptions
from fnc.training.identification.recordings import Column, Recording, read_recording
from fnc.training.identification.timing import SAME_PERIOD
from fnc.training.problem import signal_of

_REFERENCE = re.compile(
    r"(?<![a-z])(ref(erence)?|set[ _-]?(point|pt)|sp|target|desired|soll(wert)?)(?![a-z])|^r\d?$",
    re.IGNORECASE,
)


class Logs(NamedTuple):
    """Each log is (rows, signals): the inputs, then the outputs."""

    source: str
    signals: tuple[Signal, ...]  # with the ranges that the training logs cover
    training: list[Floats]
    checking: list[Floats]
    period: float | None
    limits: tuple[tuple[float, float], ...]  # each input's full scale
    measured: list[NDArray[np.bool_]]  # of the training logs and then the others: not bridged
    references: list[Floats]  # (rows, references) of each training log
    reference_names: str

    def of_output(self, output: int, others: Sequence[int] = ()) -> "Logs":
        """With that output alone, and any `others` as further inputs."""
        count = len(self.limits)
        kept = [*range(count), *(count + k for k in (*others, output))]
        return self._replace(
            signals=tuple(self.signals[k] for k in kept),
            training=[log[:, kept] for log in self.training],
            checking=[log[:, kept] for log in self.checking],
            limits=(*self.limits, *(self.signals[count + k].range for k in others)),
            measured=[each[:, kept] for each in self.measured],
        )


def read_logs(
    tables: Sequence[Table],
    checks: Sequence[Table],
    inputs: Sequence[str | int],
    outputs: Sequence[str | int],
    options: IdentifyOptions,
    notes: list[str],
) -> Logs:
    if not tables:
        raise InputError("identify: give at least one log")
    for kind, given, most in (("inputs", inputs, MAX_INPUTS), ("outputs", outputs, MAX_OUTPUTS)):
        if not 1 <= len(given) <= most:
            raise InputError(f"identify takes 1 to {most} {kind}, but was given {len(given)}")
    wanted, count = [*inputs, *outputs], len(inputs)
    first, *_ = groups = _experiments(tables, wanted)
    is_apart = len({column.table for column in first}) > 1
    names = [
        f"column_{given}" if is_apart and not column.table.names else column.name
        for column, given in zip(first, wanted, strict=True)
    ]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"column '{twice[0]}' is given twice among the inputs and the output")
    extra = [_references(group, options) for group in groups]
    extra = extra if len({len(each) for each in extra}) == 1 else [[]] * len(groups)

    def read(group: list[Column], references: list[Column]) -> Recording:
        apart = {column.table for column in group} - {group[-1].table}
        times = {
            column.table: _time(first[-1].table, column.table, apart, options) for column in group
        }
        columns = [*references, *group]
        is_input = [k < len(references) + count for k in range(len(columns))]
        return read_recording(columns, is_input, times, options, notes)

    own = [read(group, references) for group, references in zip(groups, extra, strict=True)]
    others = [read(group, []) for group in _experiments(checks, wanted, first)]
    runs, width = [run for each in (*own, *others) for run in each.runs], len(wanted)
    logs = [run.values[:, -width:] for run in runs]
    training = logs[: sum(len(each.runs) for each in own)]
    source = ", ".join(dict.fromkeys(table.source for table in tables))
    values = np.concatenate(training)
    _require_excitation(source, names, values, count)
    signals = tuple(
        signal_of(name, table.unit(number), each, source=f"{source}: ")
        for name, (table, number), each in zip(names, first, values.T, strict=True)
    )
    return Logs(
        source,
        signals,
        training,
        logs[len(training) :],
        _period([*own, *others], notes),
        full_scales(source, signals[:count], values[:, :count], options.limits, notes),
        [run.measured[:, -width:] for run in runs],
        [run.values[:, :-width] for run in runs[: len(training)]],
        " and ".join(f"'{column.name}'" for column in extra[0]),
    )


def _experiments(
    tables: Sequence[Table], wanted: Sequence[str | int], like: Sequence[Column] = ()
) -> list[list[Column]]:
    """The columns of each: a table to an experiment, or one whose signals are in separate files."""
    if not tables:
        return []
    if not like and (apart := _apart(tables, wanted)):
        return [apart]
    like = like or [Column(tables[0], tables[0].index(column) + 1) for column in wanted]
    if apart := _apart(tables, [column.name for column in like]):
        return [apart]
    return [[_same(column, table) for column in like] for table in tables]


def _apart(tables: Sequence[Table], wanted: Sequence[str | int]) -> list[Column]:
    """Nothing, unless no one table has all the signals. Numbers count on from file to file."""
    if any(all(table.has(column) for column in wanted) for table in tables) or not tables[1:]:
        return []
    every = [Column(table, k + 1) for table in tables for k in range(table.width)]
    found = []
    for column in wanted:
        if str(column).isdecimal() and 1 <= int(column) <= len(every):
            found.append(every[int(column) - 1])
            continue
        holders = [table for table in tables if table.has(column)] or [tables[0]]
        if holders[1:]:
            raise InputError(
                f"'{column}' is in both {holders[0].source} and {holders[1].source}. Where the "
                "signals are in separate files, give the files of one experiment"
            )
        found.append(Column(holders[0], holders[0].index(column) + 1))
    if unused := [table for table in tables if all(table is not each.table for each in found)]:
        raise InputError(f"{unused[0].source}: it has none of the inputs and outputs")
    return found


def _same(column: Column, other: Table) -> Column:
    """Where a column of the first table stands in another: that one's header says, if it can."""
    by_name = column.table.names and other.names and column.table.names != other.names
    return Column(other, other.index(column.name if by_name else column.number) + 1)


def _time(
    first: Table, table: Table, apart: Collection[Table], options: IdentifyOptions
) -> int | None:
    if options.time is None or (table in apart and not table.has(options.time)):
        return None
    return _same(Column(first, first.index(options.time) + 1), table).number


def _references(group: list[Column], options: IdentifyOptions) -> list[Column]:
    """The set points that the user named, or else those that their headings give away."""
    tables = list(dict.fromkeys(column.table for column in group))
    if options.reference:
        holders = [next((t for t in tables if t.has(r)), tables[0]) for r in options.reference]
        found = [Column(t, t.index(r) + 1) for t, r in zip(holders, options.reference, strict=True)]
        if both := [column for column in found if column in group]:
            raise InputError(f"reference: '{both[0].name}' is also an input or an output")
        return found
    return [
        column
        for table in tables
        for k, values in enumerate(table.values.T, 1)
        if (column := Column(table, k)) not in group and _REFERENCE.search(column.name)
        if np.isfinite(values).all() and np.ptp(values)
    ]


def _require_excitation(source: str, names: Sequence[str], values: Floats, inputs: int) -> None:
    for name, column in zip(names, values.T, strict=True):
        if column.min() < column.max():
            continue
        if name in names[inputs:]:
            raise InputError(
                f"{source}: the output '{name}' is constant ({column[0]:g}), so the log shows no "
                "response: check the sensor, or move the input further"
            )
        other = ", or leave it out" if inputs > 1 else ""
        raise InputError(
            f"{source}: no excitation: the input '{name}' is constant ({column[0]:g}). Log steps "
            f"of it, with some rows from before the first{other}"
        )


def _period(recordings: list[Recording], notes: list[str]) -> float | None:
    first = recordings[0]
    if first.period is None and first.time:
        notes.append(
            f"{first.source}: counting in samples; --time {first.time} would give the period"
        )
    for other in recordings:
        if first.period and other.period and abs(other.period / first.period - 1) > SAME_PERIOD:
            raise InputError(
                f"{other.source}: its rows are {other.period:g} s apart, but those of "
                f"{first.source} are {first.period:g} s apart: the logs of one model need one "
                "period, which --resample gives them"
            )
    return first.period
