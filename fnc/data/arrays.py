"""Tables that are already in memory: arrays, mappings of columns, and data frames."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.data.limits import check_size
from fnc.data.numbers import to_numbers, why_not_a_number
from fnc.data.table import Table


def table_from_object(source: str, data: Any) -> Table:
    """Rows are named in messages as Python counts them, from 0."""
    keys = _keys(data)
    if keys is None:
        matrix = _array(source, data)
        if matrix.ndim not in (1, 2):
            raise InputError(f"{source}: expected rows and columns, not the shape {matrix.shape}")
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        check_size(source, *matrix.shape)
        return _table(source, None, list(matrix.T))
    columns = [np.atleast_1d(_array(source, data[key]).squeeze()) for key in keys]
    for key, column in zip(keys, columns, strict=True):
        if column.ndim != 1:
            raise InputError(f"{source}: '{key}' is not one column: its shape is {column.shape}")
        if len(column) != len(columns[0]):
            raise InputError(
                f"{source}: '{key}' has {len(column)} rows, but '{keys[0]}' has {len(columns[0])}"
            )
    unnamed = keys == list(range(len(keys)))
    return _table(source, None if unnamed else tuple(str(key).strip() for key in keys), columns)


def _keys(data: Any) -> list[Any] | None:
    if isinstance(data, np.ndarray):
        return list(data.dtype.names) if data.dtype.names else None
    if hasattr(data, "columns"):
        return list(data.columns)
    return list(data) if isinstance(data, dict) else None


def _array(source: str, data: Any) -> np.ndarray:
    if np.ma.isMaskedArray(data):
        return np.ma.filled(data.astype(object), math.nan)
    try:
        return np.asarray(data)
    except ValueError:
        raise InputError(f"{source}: its rows differ in length") from None


def _table(source: str, names: tuple[str, ...] | None, columns: Sequence[np.ndarray]) -> Table:
    if not columns or not len(columns[0]):
        raise InputError(f"{source}: has no rows")
    check_size(source, len(columns[0]), len(columns))
    return Table(
        source,
        names,
        ("",) * len(columns),
        np.column_stack([_numbers(column) for column in columns]),
        np.arange(len(columns[0])),
        lambda row, column: why_not_a_number(str(columns[column][row])),
        lambda column: dict(enumerate(map(str, columns[column]))),
        "row",
    )


def _numbers(column: np.ndarray) -> Floats:
    if column.dtype.kind in "biuf":
        return column.astype(np.float64)
    return to_numbers([str(cell) for cell in column], ".")
