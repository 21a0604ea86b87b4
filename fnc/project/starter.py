"""A new project that builds as it is."""

import math
from os import PathLike
from os.path import lexists
from pathlib import Path

from fnc.base.errors import InputError
from fnc.base.files import DATA_ROOT, write_files
from fnc.project.toml import FILE_NAME


def init(folder: str | PathLike[str]) -> list[Path]:
    """Write a commented project into a folder, and return the new files. Replaces nothing.

    Args:
        folder: It is made if it is missing.
    """
    template = DATA_ROOT / "templates" / "project" / FILE_NAME
    contents = {
        Path(folder, FILE_NAME): template.read_text(encoding="utf-8"),
        Path(folder, "simulated.csv"): _thermistor_table(),
    }
    for path in contents:
        if lexists(path):
            raise InputError(f"{path}: it exists already, and init replaces nothing")
    write_files(contents)
    return list(contents)


def _thermistor_table() -> str:
    """A 10 kΩ thermistor with B = 3950 K, between a 10 kΩ resistor and 5 V."""
    lines = ["voltage,temperature"]
    for celsius in range(-10, 91):
        ratio = math.exp(3950 * (1 / (celsius + 273.15) - 1 / 298.15))
        lines.append(f"{5 / (1 + ratio):.3f},{celsius}")
    return "\n".join([*lines, ""])
