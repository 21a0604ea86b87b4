"""Turns whatever names a model into one: a file, a project, a model or a training result."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from fnc.base.defaults import TOLERANCE
from fnc.base.errors import InputError
from fnc.base.notes import tell
from fnc.formats import read
from fnc.models.kinds import Model
from fnc.neural.result import Trained
from fnc.plants import Intent
from fnc.project import Source, obtain, read_project
from fnc.project.source import Rows
from fnc.project.toml import BuildKeys
from fnc.training.result import Training

Place = str | PathLike[str]
Centroid = int | Literal["exact"] | None


@runtime_checkable
class HasModel(Protocol):
    @property
    def model(self) -> Model: ...


ModelLike = Model | HasModel | Place


@dataclass(frozen=True)
class Resolved:
    source: Source
    name: str
    settings: BuildKeys = field(default_factory=BuildKeys)
    project_folder: Path | None = None
    intent: Intent = field(default_factory=Intent)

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


def _resolved(given: ModelLike) -> Resolved:
    if isinstance(given, str | PathLike):
        path = Path(given)
        if path.is_dir() or path.suffix.lower() == ".toml" or not (path.suffix or path.exists()):
            project = read_project(path)
            settings = project.build, project.folder, project.content.loop
            return Resolved(obtain(project), project.name, *settings)
        model, notes = read(path)
        return Resolved(Source(model, tuple(notes)), path.stem)
    model = given.model if isinstance(given, HasModel) else given
    training = given if isinstance(given, Training) else None
    neural = given if isinstance(given, Trained) else None
    rows = getattr(given, "training_rows", None)  # of a network, or of a project's source
    source = Source(model, training=training, neural=neural, training_rows=rows and Rows(*rows))
    return Resolved(source, model.name)
