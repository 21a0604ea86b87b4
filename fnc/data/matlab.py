"""Tables in MATLAB files. Where a file holds several, `part` names one."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from fnc.base.errors import InputError
from fnc.base.files import read_bytes
from fnc.data.arrays import table_from_object
from fnc.data.containers import choose, decoding
from fnc.data.limits import MAX_BYTES, check_unpacked
from fnc.data.table import Table

_MAT_HEADER = 128  # bytes
_MAT_COMPRESSED = 15  # the type of an element
_DEEPEST = 8  # structs within structs
_SECONDS = {  # in each of an iddata's units of time, where older releases leave it empty
    "": 1.0,
    "nanoseconds": 1e-9,
    "microseconds": 1e-6,
    "milliseconds": 1e-3,
    "s": 1.0,
    "sec": 1.0,
    "seconds": 1.0,
    "min": 60.0,
    "minutes": 60.0,
    "hours": 3600.0,
    "days": 86400.0,
}


def read_matlab(path: Path, part: str) -> Table:
    """Vectors of one length are named columns; so are a struct's. A matrix has no header."""
    variables = _variables(path)
    tables = dict(_tables(variables))
    vectors = _vectors(variables)
    length, longest = _length(vectors), max(map(_length, tables.values()), default=0)
    if not part and length >= max(longest, 1):
        alike = {name: value for name, value in tables.items() if _length(value) == length}
        for name, value in alike.items():  # such as a matrix X beside a vector y
            if _is_numeric(value, 2):
                vectors |= {f"{name}_{k}": column for k, column in enumerate(value.T, 1)}
        records = [value for value in alike.values() if _is_iddata(value)]
        table = _iddata(str(path), records[0], vectors) if len(records) == 1 else None
        return replace(table or table_from_object(str(path), vectors), parts=tuple(tables))
    if not tables:
        raise InputError(
            f"{path}: found no numeric vectors or matrices. "
            "Save a table or a timetable with writetable, as CSV"
        )
    outer = [name for name in tables if "." not in name and "(" not in name]
    name = choose(path, part, list(tables) if part or not outer else outer, "variable")
    chosen, source = tables[name], f"{path}#{name}"
    if _is_iddata(chosen):
        return _iddata(source, chosen, {})
    return table_from_object(source, _vectors(chosen) if isinstance(chosen, dict) else chosen)


def _variables(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    content = read_bytes(path, MAX_BYTES)
    if content.startswith(b"MATLAB 7.3"):
        raise InputError(f"{path}: version 7.3 is not read: save it with save(..., '-v7')")
    # Objects that only MATLAB can read all load under one name, of which scipy warns.
    with decoding(path, "a MATLAB file"), warnings.catch_warnings(action="ignore"):
        check_unpacked(str(path), sum(_packed_sizes(content)))
        variables = loadmat(BytesIO(content), simplify_cells=True)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _tables(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each matrix, struct of vectors and experiment, under the name that MATLAB would use."""
    if _is_iddata(value):
        experiments = _experiments(value)
        yield from (
            (f"{name}({k})" if experiments[1:] else name, each)
            for k, each in enumerate(experiments, 1)
        )
        return
    if _is_numeric(value, 2) or (name and isinstance(value, dict) and _vectors(value)):
        yield name, value
    inner: list[tuple[str, Any]] = []
    if isinstance(value, dict):
        inner = [(f"{name}.{key}".lstrip("."), each) for key, each in value.items()]
    elif isinstance(value, list) or _is_cell(value):
        inner = [(f"{name}({k})", each) for k, each in enumerate(value, 1)]
    for own, each in inner if depth < _DEEPEST else ():
        yield from _tables(each, own, depth + 1)


def _is_iddata(value: Any) -> bool:
    return isinstance(value, dict) and {"InputData", "OutputData", "Ts"} <= value.keys()


def _is_cell(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1


def _experiments(record: dict[str, Any]) -> list[dict[str, Any]]:
    if not _is_cell(record["OutputData"]):
        return [record]
    keys = [k for k in ("InputData", "OutputData", "Ts", "SamplingInstants") if k in record]
    return [
        record | {key: record[key][k] for key in keys if _is_cell(record[key]) and len(record[key])}
        for k in range(len(record["OutputData"]))
    ]


def _iddata(source: str, record: dict[str, Any], beside: dict[str, Any]) -> Table:
    """Its channels under their own names, with their units and its period."""
    if _texts(record.get("Domain", "Time")) != ["Time"]:
        raise InputError(f"{source}: this iddata is in the frequency domain, and no log")
    columns, units = dict(beside), {}
    for side, stem in (("Input", "u"), ("Output", "y")):
        if not np.size(data := record[f"{side}Data"]):
            continue
        names, known = (_texts(record.get(side + key, "")) for key in ("Name", "Unit"))
        for k, column in enumerate(np.reshape(data, (len(np.atleast_1d(data)), -1)).T):
            name = "".join(names[k : k + 1]) or f"{stem}{k + 1}"
            if name not in columns:
                columns[name], units[name] = column, "".join(known[k : k + 1])
    seconds = _SECONDS.get("".join(_texts(record.get("TimeUnit", ""))).lower())
    step, instants = np.ravel(record["Ts"]), record.get("SamplingInstants", ())
    period = float(step[0]) * seconds if seconds and _is_numeric(step, 1) and step.size else 0
    if seconds and not period > 0 and _is_numeric(instants, 1) and np.size(instants):
        columns["time"], units["time"] = np.multiply(instants, seconds), "s"
    table = table_from_object(source, columns)
    own = tuple(units.get(name, "") for name in columns)
    return replace(table, units=own, period=period if 0 < period < np.inf else None)


def _texts(value: Any) -> list[str]:
    """Of a string, or a cell array of them, in which an empty one is an empty array."""
    cells = [value] if isinstance(value, str) else np.ravel(np.asarray(value, object))
    return [each if isinstance(each, str) else "" for each in cells]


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
    if _is_iddata(table):
        return len(np.atleast_1d(table["OutputData"]))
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
    vectors = {name: value for name, value in variables.items() if _is_numeric(value, 1)}
    longest = max(map(len, vectors.values()), default=0)
    return {name: value for name, value in vectors.items() if len(value) == longest > 0}
