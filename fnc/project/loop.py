"""[plant], [scenarios], [loop], [identify] and [tune], and how a model comes of them."""

from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from pydantic import Field

from fnc.base.errors import InputError, prefixed
from fnc.base.schema import OneOrMore, checked
from fnc.base.settings import Settings
from fnc.data import read_table
from fnc.models.dynamic import Controller
from fnc.models.narx import Narx
from fnc.plants import Intent, Plant, Requirements, Scenario
from fnc.plants.plant import standing_in
from fnc.plants.uncertainty import corners
from fnc.project.controller import wired
from fnc.project.source import FileName, ModelSource
from fnc.training.identification.options import IdentifyOptions
from fnc.training.tuning.options import TuneOptions


class Identify(Settings, IdentifyOptions):
    log: OneOrMore[FileName] = Field(min_length=1)
    input: OneOrMore[str | int] = Field(min_length=1)
    output: OneOrMore[str | int] = Field(min_length=1)
    check: OneOrMore[FileName] = ()

    def obtain(self, name: str, folder: Path) -> ModelSource:
        from fnc.training.identification.identifying import identify_tables  # slow to import

        logs, checks = ([read_table(folder / f) for f in files] for files in (self.log, self.check))
        found = identify_tables(logs, list(self.input), self.output, self, name, checks)
        return ModelSource(found.model, found.notes, identification=found)


class LoopKeys(Settings):
    plant: Plant | None = None
    scenarios: dict[str, Scenario] = Field(default_factory=dict)
    loop: Intent = Field(default_factory=Intent)
    requirements: Requirements = Field(default_factory=Requirements)
    identify: Identify | None = None
    tune: TuneOptions | None = None
    controller: dict[str, Any] | None = None

    def _check_names(self, plant: Plant, file: Path) -> None:
        """Before any training, and with the file's name."""
        with prefixed(file):
            self.requirements.check(plant)
            for corner in corners(plant):
                plant.varied(corner)
        for label, scenario in self.scenarios.items():
            with prefixed(f"{file}: scenarios.{label}"):
                scenario.check(plant)

    def loop_source(self, base: ModelSource | None, name: str, file: Path) -> ModelSource | None:
        """`base` is the model that the other tables gave, if any.

        Tuning learns from the identified model where there is one. [plant] is then the true plant,
        which only the simulation sees.
        """
        found = base if base and isinstance(base.model, Narx) else None
        if self.identify:
            if base and self.controller is None:
                raise InputError(f"{file}: [identify] gives the model, but so does another table")
            found = self.identify.obtain(name, file.parent)
        stated = self.plant.loaded(file.parent) if self.plant else None
        modelled = standing_in(cast(Narx, found.model), stated) if found else None
        plant = stated or modelled
        if plant is None and (self.tune or self.scenarios or self.requirements != Requirements()):
            table = "tune" if self.tune else "scenarios" if self.scenarios else "requirements"
            raise InputError(f"{file}: [{table}] needs a [plant] or an [identify] table")
        if plant:
            self._check_names(plant, file)
        source = found or base
        start = None
        if self.controller is not None:
            source = wired(self.controller, None if base is found else base, plant, name, file)
            start = source.model
        elif self.tune and base and base is not found:
            raise InputError(
                f"{file}: [tune] gives the model, but so does another table; to train that model, "
                'add a [controller] around it, such as type = "fuzzy_pi"'
            )
        if self.tune and plant:
            from fnc.training.tuning.retuning import tuned  # slow to import

            assert start is None or isinstance(start, Controller)
            with prefixed(f"{file}: tune"), checked(""):
                tuning = tuned(start, modelled or plant, self.tune, name, self.requirements)
            # What the models inside scored on their data no longer holds.
            notes = (*(source.notes if source and start else ()), *tuning.notes)
            source = ModelSource(tuning.model, notes, tuning=tuning)
        if source and found and source is not found:
            notes = (*found.notes, *source.notes)
            source = replace(source, notes=notes, identification=found.identification)
        if source and source.tuning and plant and plant.is_single_loop:
            # Its loop is judged on what it was tuned for.
            plant = plant.replace(output_range=source.tuning.references)
        if source is None:
            return None
        return replace(
            source, plant=plant, scenarios=self.scenarios, requirements=self.requirements
        )
