"""Tuning a controller for a plant."""

from os import PathLike
from pathlib import Path
from typing import Any

from fnc.api.plants import find_plant
from fnc.api.sources import Place
from fnc.base.errors import FncError, InputError
from fnc.base.notes import tell
from fnc.base.schema import checked
from fnc.formats import save
from fnc.formats.files import require_writable
from fnc.training.tuning.options import TuneOptions
from fnc.training.tuning.result import Tuning
from fnc.training.tuning.tuner import tune_plant


def tune(plant: Any, *, to: Place | None = None, name: str | None = None, **options: Any) -> Tuning:
    """Learn a controller, and save it if `to` is given. `options` are those of TuneOptions.

    `plant` is an identified model or its file, a TOML file or project folder with a [plant] or
    [identify] table, or anything that `fnc.plants.as_plant` takes.
    """
    given = {key: value for key, value in options.items() if value is not None}
    if to is not None:
        require_writable(to)
        if Path(to).suffix.lower() != ".json":
            raise InputError(f"{to}: only .json can hold a controller with memory")
    place = "tune"
    if isinstance(plant, str | PathLike):
        if to is not None and Path(to).resolve() == Path(plant).resolve():
            raise InputError(f"{to}: the controller would replace its own plant")
        place = str(plant)
    found = find_plant(plant, to_learn_from=True)
    with checked("tune"):
        settings = TuneOptions(**dict(found.tune or {}) | given)
    try:
        with checked(""):
            tuning = tune_plant(
                found.plant, settings, name or (Path(to).stem if to else "controller")
            )
    except FncError as error:
        raise type(error)(f"{place}: {error}") from None
    tell(tuning.notes)
    if to is not None:
        save(tuning.model, to)
    return tuning
