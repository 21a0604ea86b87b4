"""Finding the title, the header, the units and the first data among a table's first rows."""

import re
from dataclasses import dataclass

import numpy as np

from fnc.base.errors import InputError
from fnc.data.numbers import decimal_marks, is_missing, is_number, to_numbers
from fnc.data.table import counts_rows

Row = tuple[int, list[str]]  # a line number, and the cells on that line

_NAME_AND_UNIT = re.compile(r"(.+?)(?:\s+\(([^()]+)\)|\s*\[([^\[\]]+)\])")
_SYMBOL = (
    r"(?:[pnuµμmcdhkMG]?(?:m|s|g|A|V|W|J|N|K|F|H|T|S|l|L|Hz|Pa|Wh|Ah|Nm|bar|mol|rad|[Oo]hms?|Ω)"
    r"|(?:°|deg ?)[CFK]?|C|%|‰|h|hr|min|d|secs?|rpm|RPM|psi|ppm|ft|in|lbf?|dB|lx|lux|cfs|gpm|pu"
    r"|counts?|[Vv]olts?|[Aa]mps?|[Ss]econds?|met(?:er|re)s?|degrees?|percent|units?)"
    r"(?:\^?-?[0-9²³])?"
)
_UNIT = re.compile(rf"[(\[].*[)\]]|-*|(?:1/)?{_SYMBOL}(?:[/*·. ]{_SYMBOL})*")


@dataclass(frozen=True)
class TableLayout:
    start: int  # how many rows come before the data
    width: int
    least_cells: int  # a row with fewer has lost one, and we cannot tell which
    names: tuple[str, ...] | None
    units: tuple[str, ...]
    marks: tuple[str, ...]  # each column's decimal marks


def find_layout(source: str, head: list[Row], separator: str) -> TableLayout:
    """The layout of a table whose first rows, less the blank ones, are `head`."""
    rows = [cells for _, cells in head]
    numeric = _numeric_columns(rows)
    if not numeric:
        raise InputError(f"{source}: found no rows of numbers")
    start = _first_data_row(rows, numeric)
    body = rows[start:]
    width = int(np.median([len(cells) for cells in body]) + 0.5)
    above = [_regroup(cells, width) if separator == " " else cells for cells in rows[:start]]
    if above and separator == ",":
        _refuse_split_decimals(source, head[start - 1], body, width)
    if above and len(above[-1]) == width - 1 > 0 and counts_rows(to_numbers(_column(body, 0), ".")):
        above[-1] = ["", *above[-1]]  # R writes no heading over its row names
    names, units = _headings(above, numeric)
    width = max(width, len(names or ()))
    while width > numeric[-1] + 1 and not any(_column([*body, names or []], width - 1)):
        width -= 1  # a separator at the end of each line
    columns = [_column(body, index) for index in range(width)]
    own_marks = [decimal_marks(column) for column in columns]
    usual = "".join(sorted(set("".join(own_marks)))) or (".," if separator == ";" else ".")
    return TableLayout(
        start,
        width,
        width if separator == " " else numeric[-1] + 1,
        None if names is None else _padded(names, width),
        _padded(units, width),
        tuple(marks or usual for marks in own_marks),
    )


def _column(rows: list[list[str]], index: int) -> list[str]:
    return [cells[index].strip() if index < len(cells) else "" for cells in rows]


def _padded(cells: list[str], width: int) -> tuple[str, ...]:
    return tuple((cells + [""] * width)[:width])


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    """The columns that hold a number in most of the later rows that have any."""
    flags = [flag for cells in rows if any(flag := [is_number(cell) for cell in cells])]
    later = flags[len(flags) // 2 :]
    counts = np.zeros(max(map(len, later), default=0))
    for flag in later:
        counts[: len(flag)] += flag
    return [int(index) for index in np.flatnonzero(2 * counts >= len(later))]


def _first_data_row(rows: list[list[str]], numeric: list[int]) -> int:
    """Damaged rows at the top count as data, so that they are reported and not lost."""
    cells = [[row[index] if index < len(row) else "" for index in numeric] for row in rows]
    filled = [sum(map(is_number, row)) for row in cells]
    start = filled.index(max(filled))
    while start and (filled[start - 1] or _is_lost(cells[start - 1], start > 1)):
        start -= 1
    if rows[start] == ["", *map(str, range(len(rows[start]) - 1))]:
        start += 1  # what pandas writes over columns that have no names
    return start


def _is_lost(cells: list[str], under_header: bool) -> bool:
    """Whether a row holds only words for lost values, such as NaN, or ERR in every column."""
    words = [cell.strip() for cell in cells if cell.strip()]
    if under_header and len(words) > 1 and len(set(words)) == 1:
        return not _UNIT.fullmatch(words[0])
    return bool(words) and all(map(is_missing, words))


def _regroup(words: list[str], width: int) -> list[str]:
    """Headings over aligned columns, where "level (m)" has been split like two cells."""
    headings: list[str] = []
    for word in words:
        if headings and word.startswith(("(", "[")) and len(words) > width:
            headings[-1] += f" {word}"
        elif word not in ("#", "%", "//") or headings:
            headings.append(word)
    return headings if len(headings) <= width else []


def _refuse_split_decimals(source: str, above: Row, body: list[list[str]], width: int) -> None:
    line, headings = above
    whole = all(re.fullmatch(r"-?\d*", cell) for cells in body for cell in cells)
    if whole and len(headings) < len([cell for cell in body[0] if cell]) <= 2 * len(headings):
        raise InputError(
            f"{source}: line {line} has {len(headings)} headings, but the rows have {width} cells. "
            "If commas are decimal marks here, save the file with semicolons or decimal points"
        )


def _headings(above: list[list[str]], numeric: list[int]) -> tuple[list[str] | None, list[str]]:
    """The names and the units, from the one or two rows just above the data."""
    rows = [[" ".join(cell.split()) for cell in cells] for cells in above[-2:]]
    if len(rows) == 2 and _is_header(rows[0], numeric) and _is_units(rows[1], rows[0]):
        return _uncommented(rows[0]), [_unit(cell) for cell in _uncommented(rows[1])]
    if not rows or not _is_header(rows[-1], numeric):
        return None, []
    headings = _uncommented(rows[-1])
    matches = [_NAME_AND_UNIT.fullmatch(heading) for heading in headings]
    names = [match[1] if match else text for match, text in zip(matches, headings, strict=True)]
    units = [(match[2] or match[3]) if match else "" for match in matches]
    for index, name in enumerate(list(names)):
        if [match[1] if match else "" for match in matches].count(name) + headings.count(name) > 1:
            names[index], units[index] = headings[index], ""  # x[0] and x[1] are names
    return names, units


def _is_header(cells: list[str], numeric: list[int]) -> bool:
    if len(cells) <= numeric[-1] or any(is_number(cells[index]) for index in numeric):
        return False
    named = [index for index in numeric if cells[index]]
    return len(named) > 1 or named == numeric[-1:]


def _is_units(cells: list[str], header: list[str]) -> bool:
    """Single letters are as likely names, so those count only under a row of short names."""
    texts = _uncommented(cells)
    known = [bool(_UNIT.fullmatch(text)) for text in texts]
    if any(len(name.split()) > 2 for name in header) and all(len(text) == 1 for text in texts):
        return False
    return 2 * sum(known) > len(known) or (
        any(known[index] and len(text) > 1 for index, text in enumerate(texts))
        and 2 * sum(known) == len(known)
    )


def _uncommented(cells: list[str]) -> list[str]:
    return [re.sub(r"^(#|%|//) *(?=.)", "", cell) for cell in cells[:1]] + cells[1:]


def _unit(cell: str) -> str:
    return re.sub(r"^[(\[](.*)[)\]]$", r"\1", cell).strip("-")
