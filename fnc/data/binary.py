"""Tables in spreadsheets and MATLAB files. Where a file holds several, `part` names one."""

import math
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from fnc.base.errors import InputError, suggest
from fnc.base.files import read_bytes
from fnc.data.arrays import table_from_object
from fnc.data.cells import table_from_cells
from fnc.data.layout import Row
from fnc.data.limits import MAX_BYTES, check_cells, check_size, check_unpacked
from fnc.data.table import Table

_MAT_HEADER = 128  # bytes
_MAT_COMPRESSED = 15  # the type of an element


@contextmanager
def _decoding(path: Path, kind: str) -> Iterator[None]:
    """The libraries raise errors of many types on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path}: cannot read it as {kind}: {error}") from None


def _choose(path: Path, part: str, names: list[str], kind: str) -> str:
    if part and part not in names:
        raise InputError(f"{path}: no {kind} '{part}': {suggest(part, names)}")
    if not names:
        raise InputError(f"{path}: found no rows of numbers")
    if not part and len(names) > 1:
        raise InputError(
            f"{path}: more than one {kind} holds numbers ({', '.join(names)}): "
            f"name one, as in '{path.name}#{names[0]}'"
        )
    return part or names[0]


def read_workbook(path: Path, part: str) -> Table:
    from python_calamine import CalamineWorkbook

    content = read_bytes(path, MAX_BYTES)
    with _decoding(path, "a workbook"):
        _check_unpacked_size(path, content)
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        names = [_choose(path, part, book.sheet_names, "sheet")] if part else book.sheet_names
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        cells = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    filled = [name for name in names if len(names) == 1 or _holds_data(cells[name])]
    name = _choose(path, part, filled, "sheet")
    first_column = (sheets[name].start or (0, 0))[1]

    def rows() -> Iterator[Row]:
        for number, row in enumerate(cells[name], 1):
            texts = [_cell_text(cell) for cell in row[first_column:]]
            if any(texts):
                yield number, texts

    return table_from_cells(f"{path}#{name}", rows, len(cells[name]), line_word="row")


def _cell_text(cell: object) -> str:
    # With an exponent, 1.234 cannot be taken for a grouped thousand.
    return f"{cell:.17e}" if isinstance(cell, float) else str(cell).strip()


def _holds_data(rows: list[list[Any]]) -> bool:
    """A sheet of notes may have a number or two."""
    return sum(any(type(cell) in (int, float) for cell in row) for row in rows[:1000]) > 2


def _check_unpacked_size(path: Path, content: bytes) -> None:
    """A small file can unpack to a huge one, or span a huge area with two cells."""
    with zipfile.ZipFile(BytesIO(content)) as archive:
        check_unpacked(str(path), sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if "worksheets/" in member:
                sheet = archive.read(member)
                letters = set(re.findall(rb'c r="([A-Z]+)\d+"[^>/]*>', sheet))
                rows = re.findall(rb'row r="(\d+)"[^>/]*>', sheet)
                columns = max(map(_column_number, letters), default=0)
                check_size(str(path), max(map(int, rows), default=0), columns)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def read_matlab(path: Path, part: str) -> Table:
    """Vectors of one length are named columns; so are a struct's. A matrix has no header."""
    from scipy.io import loadmat, whosmat

    content = read_bytes(path, MAX_BYTES)
    if content.startswith(b"MATLAB 7.3"):
        raise InputError(f"{path}: version 7.3 is not read: save it with save(..., '-v7')")
    with _decoding(path, "a MATLAB file"):
        check_unpacked(str(path), sum(_packed_sizes(content)))
        check_cells(str(path), sum(math.prod(shape) for _, shape, _ in whosmat(BytesIO(content))))
        variables = loadmat(BytesIO(content), simplify_cells=True)
    tables = {
        name: value
        for name, value in variables.items()
        if _is_numeric(value, 2) or (isinstance(value, dict) and _vectors(value))
    }
    vectors = _vectors(variables)
    longest = max(map(_length, tables.values()), default=0)
    if not part and _length(vectors) >= max(longest, 1):
        for name, value in tables.items():  # such as a matrix X beside a vector y
            if _is_numeric(value, 2) and len(value) == _length(vectors):
                vectors |= {f"{name}_{k}": column for k, column in enumerate(value.T, 1)}
        return table_from_object(str(path), vectors)
    if not tables:
        raise InputError(
            f"{path}: found no numeric vectors or matrices. "
            "Save a table or a timetable with writetable, as CSV"
        )
    name = _choose(path, part, list(tables), "variable")
    chosen = tables[name]
    data = _vectors(chosen) if isinstance(chosen, dict) else chosen
    return table_from_object(f"{path}#{name}", data)


def _packed_sizes(content: bytes) -> Iterator[int]:
    """The bytes that each compressed variable unpacks to. scipy tells nothing of a struct's."""
    order = {b"IM": "<", b"MI": ">"}.get(content[_MAT_HEADER - 2 : _MAT_HEADER])
    if order is None:
        return  # version 4, which has no compression
    tag, start = struct.Struct(f"{order}II"), _MAT_HEADER
    while start + tag.size <= len(content):
        kind, size = tag.unpack_from(content, start)
        start += tag.size
        if kind == _MAT_COMPRESSED:
            opening = content[start : start + min(size, 1000)]
            yield tag.unpack(zlib.decompressobj().decompress(opening, tag.size))[1]
        start += size


def _length(table: Any) -> int:
    return (
        max(map(len, _vectors(table).values()), default=0)
        if isinstance(table, dict)
        else len(table)
    )


def _is_numeric(value: object, dimensions: int) -> bool:
    return (
        isinstance(value, np.ndarray) and value.ndim == dimensions and value.dtype.kind in "biufc"
    )


def _vectors(variables: dict[str, Any]) -> dict[str, Any]:
    """The longest vectors. Shorter ones are settings, and naming one is an error."""
    vectors = {
        name: value
        for name, value in variables.items()
        if _is_numeric(value, 1) and not name.startswith("__")
    }
    longest = max(map(len, vectors.values()), default=0)
    return {name: value for name, value in vectors.items() if len(value) == longest > 0}
