"""Choosing the reader for a source."""

import os
from pathlib import Path
from typing import Any

from fnc.base.errors import InputError
from fnc.data.arrays import table_from_object
from fnc.data.matlab import read_matlab
from fnc.data.table import Table
from fnc.data.text import read_text_table
from fnc.data.workbooks import read_workbook

_CONTAINERS = dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook)
_CONTAINERS[".mat"] = read_matlab


def read_table(source: Any, rows: str | None = None) -> Table:
    """Read a table of data.

    Args:
        source: A path, an array, a dict of arrays or a data frame. `book.xlsx#Sheet2` and
            `log.mat#run1` name a part of a file.
        rows: `A:B` or `A:B:STEP`, as in a Python slice: from 0, without the header.
    """
    if isinstance(source, Table):
        table = source
    elif isinstance(source, str | os.PathLike):
        table = _read_file(Path(source))
    else:
        table = table_from_object("the data", source)
    return table if rows is None else table.pick_rows(rows)


def _read_file(path: Path) -> Table:
    for name, _, part in ((path.name, "", ""), path.name.rpartition("#")):
        if read := _CONTAINERS.get(Path(name).suffix.lower()):
            return read(path.with_name(name), part)
    if path.suffix.lower() in (".xlsb", ".numbers"):
        raise InputError(f"{path}: this kind of workbook is not read: save it as XLSX or CSV")
    return read_text_table(path)
