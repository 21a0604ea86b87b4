"""Tuning a controller for a plant."""

from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from fnc.api.plants import find_plant
from fnc.api.sources import Place
from fnc.base.errors import FncError, InputError
from fnc.base.notes import tell
from fnc.base.schema import checked, stated, takes
from fnc.formats import save
from fnc.formats.files import require_writable
from fnc.training.tuning.options import TuneKeywords, TuneOptions
from fnc.training.tuning.result import Tuning
from fnc.training.tuning.tuner import tune_plant


@takes(TuneOptions)
def tune(
    plant: Any, *, to: Place | None = None, name: str | None = None, **options: Unpack[TuneKeywords]
) -> Tuning:
    """Learn a controller for a plant, and compare it with the best PID.

    An option that is given overrides the project's [tune] table.

    Args:
        plant: An identified model or its file, a TOML file or project folder with a [plant] or
            [identify] table, or anything that `fnc.plants.as_plant` takes.
        to: A .json file to save the controller in.
        name: The controller's. By default that of the file `to`.
    """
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
        settings = TuneOptions(**dict(found.tune or {}) | stated(options))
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
