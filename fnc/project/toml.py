"""Reading fnc.toml, and getting the model that it describes."""

import tomllib
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from fnc.base.errors import InputError, prefixed
from fnc.base.files import MEGABYTE, read_text
from fnc.base.settings import Settings
from fnc.control import calibrated
from fnc.formats import read
from fnc.formats.designing import Design
from fnc.formats.reading import located
from fnc.models.dynamic.record import DROPPED, record_of
from fnc.project.guard import GuardKeys
from fnc.project.loop import LoopKeys
from fnc.project.neural import NeuralKeys
from fnc.project.overrides import Override, with_overrides
from fnc.project.record import RecordKeys
from fnc.project.source import FileName, ModelSource
from fnc.project.trained import Train

FILE_NAME = "fnc.toml"
VERSION = 1
MAX_BYTES = MEGABYTE
_SOURCES = {"train": "[train]", "design": "[design]", "model": "model = FILE"}


class BuildKeys(Settings):
    """None leaves the choice to the command."""

    target: str | None = None
    tolerance: float | None = Field(None, gt=0, lt=100)  # percent of an output's span
    prove: bool | None = None
    max_cost: int | None = Field(None, gt=0)
    max_flash: int | None = Field(None, gt=0)
    max_microseconds: float | None = Field(None, gt=0, allow_inf_nan=False)
    centroid: Literal["exact"] | int | None = None

    @field_validator("centroid", mode="before")
    @classmethod
    def _check_centroid(cls, value: object) -> object:
        if value not in (None, "exact") and not (isinstance(value, int) and value >= 2):
            raise ValueError('expected "exact" or a number of points, 2 or more')
        return value


class ProjectFile(NeuralKeys, LoopKeys):
    version: Literal[1] = 1
    name: str | None = Field(None, min_length=1)
    train: Train | None = None
    design: Design | None = None
    model: FileName | None = None
    signals: dict[str, Override] = Field(default_factory=dict)
    guard: GuardKeys | None = None
    calibration: dict[str, Any] = Field(default_factory=dict)
    record: RecordKeys = Field(default_factory=RecordKeys)
    build: BuildKeys = Field(default_factory=BuildKeys)

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        given = [words for key, words in _SOURCES.items() if getattr(self, key) is not None]
        extended = self.model_fields_set & {
            *NeuralKeys.model_fields,
            *LoopKeys.model_fields,
            "record",
        }
        if len(given) > 1 or not (given or extended):
            raise ValueError(
                f"a project has exactly one of {', '.join(_SOURCES.values())}, "
                f"but this has {' and '.join(given) or 'none, nor a table such as [identify]'}"
            )
        for name, override in self.signals.items():
            if self.train and override.counts and not override.full_scale:
                raise ValueError(
                    f"signals.{name}: a trained model's ranges come from its data, so 'counts' "
                    "needs 'full_scale', the physical values at those two counts"
                )
        return self


@dataclass(frozen=True)
class Project:
    file: Path
    content: ProjectFile

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def name(self) -> str:
        return self.content.name or self.folder.resolve().name

    @property
    def build(self) -> BuildKeys:
        return self.content.build


def read_project(folder: str | PathLike[str]) -> Project:
    """Read a project's file, and check it.

    Args:
        folder: The project's folder, or the path of its .toml file.
    """
    path = Path(folder)
    file = path if path.suffix.lower() == ".toml" and not path.is_dir() else path / FILE_NAME
    if not file.exists():
        raise InputError(f"{file}: there is no such file; 'fnc init' starts a project")
    with located(str(file)):
        content = _parsed(read_text(file, MAX_BYTES))
        if isinstance(version := content.get("version"), int) and version > VERSION:
            raise ValueError(
                f"version {version} is for a newer fnc, and this one reads version {VERSION}; "
                "upgrade fnc-control"
            )
        return Project(file, ProjectFile.model_validate(content))


def _parsed(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("the TOML is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"not valid TOML: {error}") from None


def obtain(project: Project) -> ModelSource:
    """Train, assemble or read the project's model, and apply the tables that change it.

    Args:
        project: As `read_project` gives it.
    """
    content = project.content
    source = content.neural_source(_from_source(project), project.name, project.file)
    source = content.loop_source(source, project.name, project.file)
    if source is None:
        raise InputError(f"{project.file}: nothing here says where the model comes from")
    model = with_overrides(source.model, content.signals, f"{project.file}: signals")
    if project.build.centroid:
        model = model.with_centroid(project.build.centroid)
    if record_of(source.model) and not (record_of(model) or source.tuning):
        source = replace(source, notes=(*source.notes, f"{project.file}: signals: {DROPPED}"))
    if content.guard:
        with prefixed(f"{project.file}: guard"):
            model = content.guard.applied(model, source.plant)
    source = replace(source, model=model)
    return _calibrated(source, project) if content.calibration else source


def _calibrated(source: ModelSource, project: Project) -> ModelSource:
    with prefixed(f"{project.file}: calibration"):
        model = calibrated(source.model, project.content.calibration)
    if record_of(source.model) and not record_of(model):
        notes = (*source.notes, f"{project.file}: calibration: {DROPPED}")
        source = replace(source, notes=notes, tuning=None)
    if not source.model.is_dynamic:  # its rows are now those of a block
        source = replace(source, training_rows=None, test_rows=None, parts=(source,))
    return replace(source, model=model, uncalibrated=source.model)


def _from_source(project: Project) -> ModelSource | None:
    content = project.content
    if content.train:
        return content.train.obtain(project.name, project.folder, f"{project.file}: train")
    if content.design:
        return ModelSource(content.design.system(project.name, f"{project.file}: design"))
    if content.model is None:
        return None
    model, notes = read(project.folder / content.model)
    return ModelSource(model.replace(name=project.name), tuple(notes))
