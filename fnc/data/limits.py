"""How large a table may be."""

from fnc.base.errors import InputError
from fnc.base.files import MEGABYTE

MAX_BYTES = 250 * MEGABYTE
MAX_ROWS = 5_000_000
MAX_COLUMNS = 1000
MAX_CELLS = 50_000_000


def check_size(source: str, rows: int, columns: int) -> None:
    _check(source, rows, MAX_ROWS, "rows")
    _check(source, columns, MAX_COLUMNS, "columns")
    check_cells(source, rows * columns)


def check_cells(source: str, cells: int) -> None:
    _check(source, cells, MAX_CELLS, "cells")


def check_unpacked(source: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{source}: unpacks to more than {MAX_BYTES // MEGABYTE} MB, the limit")


def _check(source: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{source}: has more than the limit of {limit:,} {what}")
