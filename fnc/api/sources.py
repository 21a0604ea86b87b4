"""Turns whatever names a model or a plant into one: a file, a project, or an object in Python."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from fnc.base.defaults import TOLERANCE
from fnc.base.errors import InputError
from fnc.base.files import noting_reads
from fnc.base.notes import tell
from fnc.compiler.library.contents import MODEL_FILE
from fnc.compiler.library.ecosystems import CONTROL
from fnc.formats import read
from fnc.models.dynamic import Controller
from fnc.models.kinds import Model
from fnc.neural.result import Trained
from fnc.plants import Intent, Plant, Requirements, Scenario, as_plant
from fnc.plants.plant import standing_in
from fnc.project import ModelSource, obtain, read_project
from fnc.project.source import Rows
from fnc.project.toml import BuildKeys
from fnc.training.result import Training
from fnc.training.tuning.options import TuneOptions

Place = str | PathLike[str]
Centroid = int | Literal["exact"] | None
_UNTRAINED: dict[str, Any] = {"tune": None, "calibration": {}}


@runtime_checkable
class HasModel(Protocol):
    @property
    def model(self) -> Model: ...


ModelLike = Model | HasModel | Place


@dataclass(frozen=True)
class Resolved:
    source: ModelSource
    name: str
    settings: BuildKeys = field(default_factory=BuildKeys)
    project_folder: Path | None = None
    intent: Intent = field(default_factory=Intent)
    made_from: Mapping[str, str] = field(default_factory=dict)  # a project's files, with digests
    wiring_folder: Path = Path()  # where any wiring.h is

    @property
    def model(self) -> Model:
        return self.source.model

    def tolerance(self, given: float | None) -> float:
        """In percent."""
        if given is not None and not 0 < given < 100:
            raise InputError(f"the tolerance is a percentage above 0 and below 100, not {given:g}")
        return given or self.settings.tolerance or TOLERANCE


def resolve(given: ModelLike, centroid: Centroid = None) -> Resolved:
    if isinstance(given, Resolved):
        resolved = given
    else:
        resolved = _resolved(given)
        tell(resolved.source.notes)
    if centroid is None:
        return resolved
    return replace(
        resolved, source=replace(resolved.source, model=resolved.model.with_centroid(centroid))
    )


def _is_project(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".toml"


def _resolved(given: ModelLike) -> Resolved:
    if isinstance(given, str | PathLike):
        path = Path(given)
        if _is_project(path) or not (path.suffix or path.exists()):
            return _from_project(path)
        model, notes = read(path)
        is_generated = path.match(MODEL_FILE)  # its folder has a copy of the wiring
        folder = path.absolute().parents[1] / CONTROL if is_generated else path.parent
        return Resolved(ModelSource(model, tuple(notes)), path.stem, wiring_folder=folder)
    model = given.model if isinstance(given, HasModel) else given
    training = given if isinstance(given, Training) else None
    neural = given if isinstance(given, Trained) else None
    source = ModelSource(model, training=training, neural=neural)
    if rows := getattr(given, "training_rows", None):  # of a network, or of a project's source
        source = replace(source, training_rows=Rows(*rows))
    return Resolved(source, model.name)


def _from_project(path: Path) -> Resolved:
    with noting_reads() as reads:
        project = read_project(path)
        source, folder = obtain(project), project.folder
    made_from = {
        (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix(): digest
        for file, digest in reads.items()
    }
    intent = project.content.loop
    return Resolved(source, project.name, project.build, folder, intent, made_from, folder)


@dataclass(frozen=True)
class FoundPlant:
    """With what its project, if it has one, says of running it."""

    plant: Plant
    scenarios: Mapping[str, Scenario] = field(default_factory=dict)
    tune: TuneOptions | None = None
    intent: Intent = field(default_factory=Intent)
    requirements: Requirements = field(default_factory=Requirements)


def find_plant(given: Any, to_learn_from: bool = False) -> FoundPlant:
    """Of a project that has both, tuning learns from [identify], and loops run on [plant]."""
    if not isinstance(given, str | PathLike):
        return FoundPlant(as_plant(given))
    if not _is_project(Path(given)):
        return FoundPlant(Plant(model=str(given)).loaded(Path()))
    project = read_project(given)
    content = project.content
    if content.identify and (to_learn_from or not content.plant):
        identified = content.identify.obtain(project.name, project.folder)
        tell(identified.notes)
        assert identified.identification
        stated = content.plant.loaded(project.folder) if content.plant else None
        plant = standing_in(identified.identification.model, stated)
    elif content.plant:
        plant = content.plant.loaded(project.folder)
    else:
        raise InputError(f"{project.file}: there is no [plant] table, and no [identify] table")
    return FoundPlant(plant, content.scenarios, content.tune, content.loop, content.requirements)


def find_start(controller: ModelLike | None, plant: Any) -> Controller | None:
    """The controller to train, before any [tune] table has trained it."""
    given = plant if controller is None else controller
    if isinstance(given, str | PathLike) and _is_project(Path(given)):
        project = read_project(given)
        content = project.content
        if controller is None and not (content.tune and content.controller is not None):
            return None
        if content.controller is not None:
            source = obtain(replace(project, content=content.model_copy(update=_UNTRAINED)))
            tell(source.notes)
            controller = source.model
    if controller is None:
        return None
    model = resolve(controller).model
    if not isinstance(model, Controller):
        raise InputError(
            f"'{model.name}' is not a controller with memory; put it in one, as with "
            'type = "fuzzy_pi" under [controller], or fnc.control.fuzzy_pi'
        )
    return model
