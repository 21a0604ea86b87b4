"""The [guard] table: it gives any controller a guard, or changes that of a tuned one."""

from fnc.base.errors import InputError, suggest
from fnc.base.settings import Settings
from fnc.models.dynamic.blocks import Positive
from fnc.models.dynamic.controller import Controller
from fnc.models.dynamic.guards import Guard
from fnc.models.dynamic.wiring import Wiring
from fnc.models.kinds import Model
from fnc.plants import Plant
from fnc.plants.signals import MEASUREMENT

_BAND = 0.005  # of the reading's range


class GuardKeys(Settings):
    enabled: bool = True
    time_s: Positive | None = None
    band: Positive | None = None
    reading: str | None = None

    def applied(self, model: Model, plant: Plant | None) -> Controller:
        if not isinstance(model, Controller):
            raise InputError(f"'{model.name}' is not a controller with memory, so it has no guard")
        if not self.enabled:
            return model.replace(guards=())
        guards = () if self.reading else model.guards
        if plant and not (guards or self.reading):
            from fnc.training.tuning.guarding import guards_for  # slow to import

            guards = guards_for(model, plant)
        changes = self.model_dump(include={"time_s", "band"}, exclude_none=True)
        changes |= {"outside_s": None} if self.time_s else {}
        guards = tuple(each.replace(**changes) for each in guards or self._without_a_plant(model))
        guarded = model.replace(guards=guards)
        if not Wiring(guarded, searches=False).guards:
            raise InputError("the only limit that can be watched is the safe value itself")
        return guarded

    def _without_a_plant(self, model: Controller) -> list[Guard]:
        inputs, name = {signal.name: signal for signal in model.inputs}, self.reading or MEASUREMENT
        if self.time_s is None:
            raise InputError("no plant shows how long a response may take, so give time_s")
        if name not in inputs:
            raise InputError(f"reading: there is no input '{name}'; {suggest(name, inputs)}")
        keys = {"reading": name, "time_s": self.time_s, "band": _BAND * inputs[name].span}
        return [
            Guard.model_validate(keys | {"command": output.name, "limit": limit})
            for output in model.outputs
            for limit in ("low", "high")
        ]
