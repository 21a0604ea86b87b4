"""Training a static model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fnc.api.sources import Place
from fnc.base.errors import InputError
from fnc.base.schema import checked
from fnc.data import Table, read_table
from fnc.formats import save
from fnc.formats.files import require_writable
from fnc.project.trained import fit_table
from fnc.training.options import TrainOptions
from fnc.training.result import Training

Columns = str | int | Sequence[str | int]


def train(
    data: Any,
    y: Any = None,
    *,
    inputs: Columns | None = None,
    output: Columns | None = None,
    check: Any = None,
    rows: str | None = None,
    to: Place | None = None,
    name: str | None = None,
    **options: Any,
) -> Training:
    """Fit a Sugeno model, and save it if `to` is given. `options` are those of TrainOptions.

    Either `data` is a table (a file, an array, a dict or a data frame) whose columns `inputs` and
    `output` pick, or `data` and `y` are arrays, which those two may name. `check` is checking data
    in the same form: a table, or a pair of arrays.
    """
    with checked("train"):
        settings = TrainOptions(
            **{key: value for key, value in options.items() if value is not None}
        )
    if to is not None:
        require_writable(to)
    columns = [_listed(inputs), _listed(output)]
    if y is not None:
        data, *columns = _joined(data, y, *columns)
        check = None if check is None else _joined(*check, *columns)[0]
    if not all(columns):
        raise InputError("train: say which columns are the inputs and which is the output")
    table = read_table(data, rows)
    checking = None if check is None else read_table(check)
    name = name or (Path(to).stem if to else "model")
    training = fit_table(table, columns[0], columns[1], settings, name, checking).training
    assert training
    if to is not None:
        save(training.model, to)
    return training


def _listed(columns: Columns | None) -> list[str | int]:
    return [columns] if isinstance(columns, str | int) else list(columns or ())


def _joined(
    x: Any, y: Any, inputs: list[str | int], outputs: list[str | int]
) -> tuple[Table, list[str | int], list[str | int]]:
    """One table from two, with the names of its inputs and outputs."""
    columns: dict[str, Any] = {}
    sides: list[list[str | int]] = []
    for side, given, stem in ((x, inputs, "x"), (y, outputs, "y")):
        table = read_table(side)
        numbers = range(1, table.width + 1)
        numbered = [stem] if table.width == 1 else [f"{stem}{number}" for number in numbers]
        names = [str(name) for name in given or table.names or numbered]
        if len(names) != table.width or len({*names, *columns}) != len(names) + len(columns):
            raise InputError(
                f"train: {stem} has {table.width} columns, and each needs its own name"
            )
        columns |= dict(zip(names, np.transpose(table.columns(numbers)), strict=True))
        sides.append(list(names))
    return read_table(columns), sides[0], sides[1]
