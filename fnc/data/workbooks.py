"""Tables in spreadsheets. Where a file holds several, `part` names one."""

import re
import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from fnc.base.files import read_bytes
from fnc.data.cells import table_from_cells
from fnc.data.containers import choose, decoding
from fnc.data.layout import Row
from fnc.data.limits import MAX_BYTES, check_size, check_unpacked
from fnc.data.table import Table

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_workbook(path: Path, part: str) -> Table:
    from python_calamine import CalamineWorkbook

    content = read_bytes(path, MAX_BYTES)
    with decoding(path, "a workbook"):
        _check_unpacked_size(path, content)
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        names = [choose(path, part, book.sheet_names, "sheet")] if part else book.sheet_names
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        cells = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    filled = [name for name in names if len(names) == 1 or _holds_data(cells[name])]
    name = choose(path, part, filled, "sheet")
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
    if not content.startswith(b"PK"):
        return  # .xls is not packed, and its sheets are small
    with zipfile.ZipFile(BytesIO(content)) as archive:
        check_unpacked(str(path), sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if member == "content.xml":
                _check_repeats(path, archive.read(member))
            elif "worksheets/" in member:
                sheet = archive.read(member)
                letters = set(re.findall(rb'c r="([A-Z]+)\d+"[^>/]*>', sheet))
                rows = re.findall(rb'row r="(\d+)"[^>/]*>', sheet)
                columns = max(map(_column_number, letters), default=0)
                check_size(str(path), max(map(int, rows), default=0), columns)


def _check_repeats(path: Path, content: bytes) -> None:
    """Of .ods, where one element can stand for any number of rows or cells."""
    rows = column = filled = widest = 0
    for _, element in iterparse(BytesIO(content)):
        if element.tag.endswith("table-cell"):
            column += int(element.get(f"{_ODS}number-columns-repeated", 1))
            if len(element) or any("value" in key for key in element.keys()):  # noqa: SIM118
                filled = column
        elif element.tag == f"{_ODS}table-row":
            rows += int(element.get(f"{_ODS}number-rows-repeated", 1))
            if filled:
                check_size(str(path), rows, widest := max(widest, filled))
            column = filled = 0
            element.clear()
        elif element.tag == f"{_ODS}table":
            rows = widest = 0


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
