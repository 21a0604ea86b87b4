"""A controller's `inputs` and `outputs` in fnc.toml. What they leave out comes from the plant."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BeforeValidator, Field

from fnc.base.errors import InputError, suggest
from fnc.base.schema import checked
from fnc.base.settings import Settings
from fnc.models.dynamic.blocks import Positive, reads
from fnc.models.dynamic.blocks import signals as given_by
from fnc.models.dynamic.controller import Block, Command, Controller
from fnc.models.dynamic.diagram import basic_parts
from fnc.models.fuzzy import Input
from fnc.plants import Plant
from fnc.plants.signals import Signals

Keys = dict[str, Any]
SignalT = TypeVar("SignalT", Input, Command)
_Table = Annotated[Keys, BeforeValidator(lambda x: {"range": x} if isinstance(x, list) else x)]


class Offered(NamedTuple):
    """What a plant knows of each signal that a controller may read or drive, by its name."""

    period_s: float | None
    inputs: dict[str, Keys]
    outputs: dict[str, Keys]
    loop: Keys  # the defaults of `Ports`


class NamedPorts(Settings):
    name: str
    period_s: Positive | None = None
    inputs: dict[str, _Table] = Field(default_factory=dict)
    outputs: dict[str, _Table] = Field(default_factory=dict)

    def wire(self, blocks: list[Block], offered: Offered, place: str) -> Controller:
        """The inputs are those that are stated, and those of the plant that the blocks read."""
        parts = basic_parts(blocks, self.period_s or 1.0)
        made = {name for part in parts for name in given_by(part)}
        known = [*self.inputs, *offered.inputs, *sorted(made)]
        read = {name: part.name for part in parts for names in reads(part) for name in names}
        for name in (name for name in read if name not in known):
            raise InputError(
                f"{place}: block '{read[name]}' reads '{name}', which is no input and no block; "
                + suggest(name, known)
            )
        inputs = [*self.inputs, *(n for n in offered.inputs if n in read and n not in made)]
        outputs = list(self.outputs or offered.outputs)
        if offered.outputs.keys() >= set(outputs):  # the table only adds to what the plant says
            outputs += [name for name in offered.outputs if name in made]
        if not (inputs and outputs):
            key = "outputs" if inputs else "inputs"
            raise InputError(f"{place}: there are no {key}; give {key}.NAME = [low, high]")
        with checked(place):
            return Controller(
                name=self.name,
                period_s=self.period_s,
                inputs=_signals(Input, inputs, self.inputs, offered.inputs, f"{place}.inputs"),
                outputs=_signals(
                    Command, outputs, self.outputs, offered.outputs, f"{place}.outputs"
                ),
                blocks=tuple(blocks),
            )


def _signals(
    kind: type[SignalT],
    names: Collection[str],
    stated: Mapping[str, Keys],
    offered: Mapping[str, Keys],
    place: str,
) -> tuple[SignalT, ...]:
    found, allowed = [], [key for key in kind.model_fields if key not in ("name", "terms", "wire")]
    for name in dict.fromkeys(names):
        keys = offered.get(name, {}) | stated.get(name, {})
        for key in (key for key in keys if key not in allowed):
            raise InputError(f"{place}.{name}: unknown key '{key}'; {suggest(key, allowed)}")
        if keys.get("range") is None:
            raise InputError(f"{place}.{name}: give its range, as [low, high]")
        with checked(f"{place}.{name}"):
            found.append(kind(name=name, **keys))
    return tuple(found)


def offered_by(plant: Plant | None) -> Offered:
    if plant is None:
        return Offered(None, {}, {}, {})
    signals, narx = plant.signals, plant.narx
    inputs: dict[str, Keys] = {name: {"range": ends} for name, ends in signals.readable.items()}
    for name, sensor in signals.outputs.items():
        inputs[name] |= {"unit": sensor.unit, "wraps": sensor.wraps}
    for name, reference in signals.references.items():
        followed = inputs[reference.of]
        inputs[name] = followed if followed["wraps"] else inputs[name] | {"unit": followed["unit"]}
    outputs = {name: {"range": a.range, "unit": a.unit} for name, a in signals.inputs.items()}
    period = plant.period_s or (narx.period_s if narx else None)
    return Offered(period, inputs, outputs, {"period_s": period} | _one_loop(signals))


def _one_loop(signals: Signals) -> Keys:
    """The keys of `Ports`, as far as the plant has just one actuator and one reference."""
    found: Keys = {}
    if len(signals.inputs) == 1:
        ((found["output"], actuator),) = signals.inputs.items()
        found["limits"] = actuator.range
    if len(signals.references) == 1:
        (reference,) = signals.references.values()
        sensor = signals.outputs[reference.of]
        found |= {"reference": reference.range, "measurement": sensor.range, "wraps": sensor.wraps}
    return {key: value for key, value in found.items() if value}
