"""Identifying a plant from its logs."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from fnc.api.sources import Place
from fnc.base.errors import InputError
from fnc.base.notes import tell
from fnc.base.schema import checked, listed, stated, takes
from fnc.data import Table, read_table
from fnc.formats import save
from fnc.formats.files import require_writable
from fnc.training.identification.identifying import identify_tables
from fnc.training.identification.options import IdentifyKeywords, IdentifyOptions
from fnc.training.identification.result import Identification


@takes(IdentifyOptions)
def identify(
    log: Any,
    *,
    input: str | int | Sequence[str | int],
    output: str | int,
    check: Any = None,
    rows: str | None = None,
    to: Place | None = None,
    name: str | None = None,
    **options: Unpack[IdentifyKeywords],
) -> Identification:
    """Fit a dynamic model to a plant's logs. Validation chooses whatever is left out.

    Args:
        log: A table (a file, an array, a dict or a data frame), or a list of tables.
        input, output: The plant's inputs and its output, by name or by number from 1.
        check: Logs that choose the structure, in place of cross-validation.
        rows: Only these rows of each log, as a slice such as "0:500". `check` stays whole.
        to: A .json file to save the model in.
        name: The model's. By default that of the file `to`.
    """
    with checked("identify"):
        settings = IdentifyOptions(**stated(options))
    if to is not None:
        require_writable(to)
        if Path(to).suffix.lower() != ".json":
            raise InputError(f"{to}: only .json can hold a plant model")
    tables = _tables(log, rows)
    if rows and (step := int(f"{rows}::".split(":")[2].strip() or 1)) > 1:
        if check is not None:
            raise InputError(f"rows '{rows}': a step gives another period than the checking log's")
        settings = settings.replace(period=settings.period and settings.period * step)
    inputs = list(listed(input))
    name = name or (Path(to).stem if to else "plant")
    checks = [] if check is None else _tables(check, None)
    result = identify_tables(tables, inputs, output, settings, name, checks)
    tell(result.notes)
    if to is not None:
        save(result.model, to)
    return result


def _tables(given: Any, rows: str | None) -> list[Table]:
    several = isinstance(given, list | tuple) and all(map(_is_table, given))
    return [read_table(each, rows) for each in (given if several else [given])]


def _is_table(item: Any) -> bool:
    """As against one row of a table."""
    if isinstance(item, np.ndarray):
        return item.ndim == 2 or bool(item.dtype.names)
    return isinstance(item, str | PathLike | dict | Table) or hasattr(item, "columns")
