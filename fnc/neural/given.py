"""Checks on the arrays and tables that users hand in."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.base.schema import listed
from fnc.data import Table, read_table
from fnc.formats import load
from fnc.formats.reading import located
from fnc.models.kinds import Model
from fnc.models.signals import Signal

Columns = str | int | Sequence[str | int]


@dataclass(frozen=True)
class Examples:
    x: Floats  # (rows, inputs)
    y: Floats  # (rows, outputs)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Any) -> "Examples":
        return Examples(self.x[rows], self.y[rows])


def model_of(given: object) -> object:
    """The model in a file or in a result of training, or else what was given."""
    if isinstance(given, str | PathLike):
        return load(given)
    return given if isinstance(given, Model) else getattr(given, "model", given)


def numbers_of(given: ArrayLike, what: str) -> Floats:
    try:
        numbers = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{what}: expected numbers, in rows of the same length") from None
    if not numbers.size or not np.isfinite(numbers).all():
        raise InputError(f"{what}: expected one or more numbers, all finite")
    return numbers


def grades_of(given: ArrayLike, what: str) -> Floats:
    """One sampled set or several, as (sets, samples)."""
    grades = np.atleast_2d(numbers_of(given, what))
    if grades.ndim > 2:
        raise InputError(f"{what}: expected one set or a set a row, not the shape {grades.shape}")
    if (outside := grades[(grades < 0) | (grades > 1)]).size:
        raise InputError(f"{what}: a grade must be from 0 to 1, but one is {outside[0]:g}")
    return grades


def examples_of(data: Any, inputs: Sequence[Signal], outputs: Sequence[Signal]) -> Examples:
    """From a pair (x, y), or from a table: by name, or with no header, inputs and then outputs."""
    if isinstance(data, tuple) and len(data) == 2:
        x, y = (_columns(read_table(d), s) for d, s in zip(data, (inputs, outputs), strict=True))
        if len(x) != len(y):
            raise InputError(
                f"the data: there are {len(x):,} rows of inputs but {len(y):,} of outputs"
            )
        return Examples(x, y)
    both = _columns(read_table(data), [*inputs, *outputs])
    return Examples(both[:, : len(inputs)], both[:, len(inputs) :])


def _columns(table: Table, signals: Sequence[Signal]) -> Floats:
    names = [signal.name for signal in signals]
    if table.names is None and all(name.startswith("column_") for name in names):
        return table.inputs(names) if table.width > len(names) else _numbered(table, names)
    if table.names is None and table.width != len(names):
        raise InputError(
            f"{table.source}: has {table.width} columns and no header, "
            f"but {len(names)} are needed: {', '.join(names)}"
        )
    return table.inputs(names)


def _numbered(table: Table, names: list[str]) -> Floats:
    numbers = [name.removeprefix("column_") for name in names]
    is_whole = set(numbers) == {str(number) for number in range(1, table.width + 1)}
    return table.columns(numbers) if is_whole else table.inputs(names)


def signals_of(table: Table, inputs: Columns, outputs: Columns) -> tuple[list[Signal], ...]:
    """The inputs and the outputs, each with the range of its column."""
    sides = listed(inputs), listed(outputs)
    places = [table.index(column) for side in sides for column in side]
    if not all(sides) or len(set(places)) < len(places):
        raise InputError(f"{table.source}: name the inputs and the outputs, each column only once")
    return tuple([_signal(table, column) for column in side] for side in sides)


def _signal(table: Table, column: str | int) -> Signal:
    values, name = table.columns([column]), table.name(column)
    with located(table.source):
        if not np.ptp(values):
            raise ValueError(
                f"the column '{name}' never changes, so nothing can be learned from it"
            )
        return Signal(name=name, range=(values.min(), values.max()), unit=table.unit(column))
