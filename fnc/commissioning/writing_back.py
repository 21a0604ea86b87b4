"""Putting trimmed values into a project's [calibration] table, and leaving the rest as it is."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from fnc.base.errors import InputError
from fnc.base.files import read_text, write_files
from fnc.base.schema import checked
from fnc.control.calibration import Entry, entries
from fnc.project import read_project
from fnc.project.toml import MAX_BYTES


def write_back(file: Path, values: Mapping[str, float]) -> None:
    table = read_project(file).content.calibration
    places = {".".join(keys): (keys, item) for keys, item in entries(table)}
    document = tomlkit.parse(read_text(file, MAX_BYTES))
    for name, value in values.items():
        if name not in places:
            raise InputError(f"{file}: calibration: it no longer has '{name}'")
        (*above, last), item = places[name]
        with checked(f"{file}: calibration: {name}"):
            low, high = Entry.model_validate(item).range
        if not low <= value <= high:
            raise InputError(f"{file}: calibration: the range of '{name}' no longer has {value:g}")
        owner: Any = document["calibration"]
        for key in above:
            owner = owner[key]
        if isinstance(item, Mapping):
            owner[last]["value"] = value
        else:
            ends = tomlkit.item(item).as_string()
            owner[last] = tomlkit.value(f"{{ range = {ends}, value = {value!r} }}")
    write_files({file: tomlkit.dumps(document)})
