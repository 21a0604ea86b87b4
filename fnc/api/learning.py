"""Training a static model, identifying a plant, and tuning a controller for it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from fnc.api.sources import ModelLike, Place, find_plant, find_start
from fnc.base.errors import InputError, prefixed
from fnc.base.files import write_files
from fnc.base.notes import tell
from fnc.base.schema import checked, listed, stated, takes
from fnc.data import Table, read_table
from fnc.formats import save
from fnc.formats.files import require_writable
from fnc.project.trained import fit_table
from fnc.training.identification.options import IdentifyKeywords, IdentifyOptions
from fnc.training.identification.result import Identification
from fnc.training.options import TrainKeywords, TrainOptions
from fnc.training.result import Training
from fnc.training.tuning.options import TuneKeywords, TuneOptions
from fnc.training.tuning.result import Tuning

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
    name = _model_name(name, to, "model")
    columns = [list(listed(side) if side is not None else ()) for side in (inputs, output)]
    if y is not None:
        data, *columns = _joined(data, y, *columns)
        check = None if check is None else _joined(*check, *columns)[0]
    if not all(columns):
        raise InputError("train: say which columns are the inputs and which is the output")
    table = read_table(data, rows)
    checking = None if check is None else read_table(check)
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


@takes(IdentifyOptions)
def identify(
    log: Any,
    *,
    input: Columns,
    output: Columns,
    check: Any = None,
    rows: str | None = None,
    to: Place | None = None,
    name: str | None = None,
    report: Place | None = None,
    **options: Unpack[IdentifyKeywords],
) -> Identification:
    """Fit a dynamic model to a plant's logs. Validation chooses whatever is left out.

    Args:
        log: A table (a file, an array, a dict or a data frame), or a list of tables: several
            runs, or the signals of one run in separate files.
        input, output: The plant's inputs and its outputs, by name or by number from 1.
        check: Logs that choose the structure, in place of cross-validation.
        rows: Only these rows of each log, as a slice such as "0:500". `check` stays whole.
        to: A .json file to save the model in.
        name: The model's. By default that of the file `to`.
        report: An .html file to write, with the free run, step responses and residuals.
    """
    from fnc.training.identification.identifying import identify_tables  # slow to import

    with checked("identify"):
        settings = IdentifyOptions(**stated(options))
    name = _model_name(name, to, "plant", only_json="a plant model")
    if report is not None:
        from fnc.report.identified import require_report_file  # matplotlib is slow to import

        require_report_file(Path(report))
    tables = _tables(log, rows)
    if rows and (step := int(f"{rows}::".split(":")[2].strip() or 1)) > 1:
        if check is not None:
            raise InputError(f"rows '{rows}': a step gives another period than the checking log's")
        settings = settings.replace(period=settings.period and settings.period * step)
    checks = [] if check is None else _tables(check, None)
    result = identify_tables(tables, list(listed(input)), output, settings, name, checks)
    tell(result.notes)
    if to is not None:
        save(result.model, to)
    if report is not None:
        from fnc.report.identified import identification_page

        write_files({Path(report): identification_page(result)})
    return result


def _tables(given: Any, rows: str | None) -> list[Table]:
    several = isinstance(given, list | tuple) and all(map(_is_table, given))
    return [read_table(each, rows) for each in (given if several else [given])]


def _is_table(item: Any) -> bool:
    """As against one row of a table."""
    if isinstance(item, np.ndarray):
        return item.ndim == 2 or bool(item.dtype.names)
    return isinstance(item, str | PathLike | dict | Table) or hasattr(item, "columns")


@takes(TuneOptions)
def tune(
    plant: Any,
    *,
    controller: ModelLike | None = None,
    to: Place | None = None,
    name: str | None = None,
    **options: Unpack[TuneKeywords],
) -> Tuning:
    """Learn a controller for a plant, and compare it with the best linear law.

    An option that is given overrides the project's [tune] table.

    Args:
        plant: An identified model or its file, a TOML file or project folder with a [plant] or
            [identify] table, or anything that `fnc.plants.as_plant` takes.
        controller: One to train as it is wired: a model, its file or its project. By default that
            of a project with both [controller] and [tune]; otherwise fnc chooses the structure.
        to: A .json file to save the controller in.
        name: The controller's. By default that of the file `to`.
    """
    from fnc.training.tuning.retuning import tuned  # slow to import

    name = _model_name(name, to, "controller", only_json="a controller with memory")
    place = "tune"
    if isinstance(plant, str | PathLike):
        if to is not None and Path(to).resolve() == Path(plant).resolve():
            raise InputError(f"{to}: the controller would replace its own plant")
        place = str(plant)
    found = find_plant(plant, to_learn_from=True)
    with checked("tune"):
        settings = TuneOptions(**dict(found.tune or {}) | stated(options))
    start = find_start(controller, plant)
    with prefixed(place), checked(""):
        tuning = tuned(start, found.plant, settings, name, found.requirements)
    tell(tuning.notes)
    if to is not None:
        save(tuning.model, to)
    return tuning


def _model_name(given: str | None, to: Place | None, usual: str, only_json: str = "") -> str:
    """Refuses a file that could not take the model, before the long work of learning it."""
    if to is None:
        return given or usual
    require_writable(to)
    if only_json and Path(to).suffix.lower() != ".json":
        raise InputError(f"{to}: only .json can hold {only_json}")
    return given or Path(to).stem
