"""Turns whatever names a plant into one: a model's file, a project, or a system in Python."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from fnc.base.errors import InputError
from fnc.base.notes import tell
from fnc.plants import Intent, Plant, Scenario, as_plant
from fnc.project import read_project
from fnc.training.tuning.options import TuneOptions


@dataclass(frozen=True)
class FoundPlant:
    """With what its project, if it has one, says of running it."""

    plant: Plant
    scenarios: Mapping[str, Scenario] = field(default_factory=dict)
    tune: TuneOptions | None = None
    intent: Intent = field(default_factory=Intent)


def find_plant(given: Any, to_learn_from: bool = False) -> FoundPlant:
    """Of a project that has both, tuning learns from [identify], and loops run on [plant]."""
    if not isinstance(given, str | PathLike):
        return FoundPlant(as_plant(given))
    if not (Path(given).is_dir() or Path(given).suffix.lower() == ".toml"):
        return FoundPlant(Plant(model=str(given)).loaded(Path()))
    project = read_project(given)
    content = project.content
    if content.identify and (to_learn_from or not content.plant):
        identified = content.identify.obtain(project.name, project.folder)
        tell(identified.notes)
        plant = as_plant(identified.model)
    elif content.plant:
        plant = content.plant.loaded(project.folder)
    else:
        raise InputError(f"{project.file}: there is no [plant] table, and no [identify] table")
    return FoundPlant(plant, content.scenarios, content.tune, content.loop)
