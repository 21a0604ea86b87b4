"""Training a static model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from fnc.api.sources import Place
from fnc.base.errors import InputError
from fnc.base.schema import checked, listed, stated, takes
from fnc.data import Table, read_table
from fnc.formats import save
from fnc.formats.files import require_writable
from fnc.project.trained import fit_table
from fnc.training.options import TrainKeywords, TrainOptions
from fnc.training.result import Training

Columns = str | int | Sequence[str | int]


@takes(TrainOptions)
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
    **options: Unpack[TrainKeywords],
) -> Training:
    """Fit a Sugeno model to data. Validation chooses whatever is left out.

    Args:
        data: A table (a file, an array, a dict or a data frame). With `y`, an array of the inputs.
        y: An array of the outputs, with a row for each row of `data`.
        inputs, output: Columns of the table, by name or by number from 1. With `y`, the names to
            give them.
        check: Checking data, which chooses the structure and the epoch: a table or, with `y`, a
            pair of arrays.
        rows: Only these rows of `data`, as a slice such as "0:500".
        to: A file to save the model in.
        name: The model's. By default that of the file `to`.

    Raises VerificationError if the model is constant, or worse than a linear fit.
    """
    with checked("train"):
        settings = TrainOptions(**stated(options))
    if to is not None:
        require_writable(to)
    columns = [list(listed(side) if side is not None else ()) for side in (inputs, output)]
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
