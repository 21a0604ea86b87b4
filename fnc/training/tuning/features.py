"""What a law can go by: errors and readings, and a memory of readings and commands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.dynamic.blocks import MAX_DELAY, Delay, Filter, Limit, Range, Sum
from fnc.models.dynamic.composites import Change
from fnc.models.dynamic.controller import Command
from fnc.models.fuzzy import Input
from fnc.plants.rest import equilibrium
from fnc.training.tuning.problem import Problem

Kind = Literal["error", "reading", "rate", "last", "lagged", "slow", "late"]
FILTERED = ("rate", "lagged", "slow", "late")
_RATE_UNIT = 0.1  # of a reading's: a first guess, until the loop has run


@dataclass(frozen=True)
class Feature:
    """A signal that comes from the ports `of`. A law sees (signal − middle) / unit."""

    name: str
    kind: Kind
    of: tuple[str, ...]
    middle: float
    unit: float
    span: float  # of all that its ports allow
    ends: Range | None = None  # it is held within them, far beyond what any run has reached

    @property
    def half_width(self) -> float:
        return min(self.span, np.ptp(self.ends) if self.ends else np.inf) / 2

    @property
    def read(self) -> str:
        return f"{self.name}_held" if self.ends and self.kind == "error" else self.name


class Features:
    """A hidden state, or a load, can show in a reading's rate or in a lagged command."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.hold, plant = problem, problem.hold, problem.plant
        self.period_s = plant.period_s or (plant.narx.period_s if plant.narx else None)
        self.inputs, self.commands = ports(problem)
        self._taken = {each.name for each in (*self.inputs, *self.commands)}
        self.errors = tuple(self._errors())
        readings = list(self._readings())
        is_hidden = has_hidden_states(problem)
        memory = self._memory(readings) if is_hidden or self.errors else ()
        self.all = (*self.errors, *(each for each in readings if self._matters(each)), *memory)
        needed = ("error", "reading", "rate") if is_hidden else ("error", "reading")
        self.is_needed = [each.kind in needed for each in self.all]
        self._filtered = [each for each in self.all if each.kind in FILTERED]
        lags = {
            "rate": 0.5,
            "lagged": self.hold / 50,
            "slow": self.hold / 10,
            "late": self.hold / 15,
        }
        self.first_lags = np.log([max(lags[each.kind], 0.5) for each in self._filtered])

    def named(self, wish: str) -> str:
        """A block's name, which no port has."""
        return self.named(f"{wish}_") if any(n.startswith(wish) for n in self._taken) else wish

    def unheld(self, feature: Feature) -> str:
        """The signal that its `ends` hold."""
        return self.named(f"{feature.of[0]}_change") if feature.kind == "rate" else feature.name

    def _errors(self) -> Iterator[Feature]:
        steps = self.problem.options.steps
        for name, each in self.problem.signals.references.items():
            unit = steps[1] if steps else float(np.ptp(each.range))
            span = sum(port.span for port in self.inputs if port.name in (name, each.of))
            yield Feature(self.named(f"{each.of}_error"), "error", (name, each.of), 0.0, unit, span)

    def _readings(self) -> Iterator[Feature]:
        signals, units = self.problem.signals, {each.of[1]: each.unit for each in self.errors}
        rests = self.problem.rest_outputs | {n: d.resting for n, d in signals.disturbances.items()}
        for each in self.inputs[len(self.errors) :]:
            unit = units.get(each.name, each.span)
            yield Feature(each.name, "reading", (each.name,), rests[each.name], unit, each.span)

    def _matters(self, reading: Feature) -> bool:
        """A level says nothing where one command holds the plant at any, as a shaft's angle."""
        plant, references = self.problem.plant, self.problem.signals.references.values()
        ends = next((each.range for each in references if each.of == reading.name), None)
        if ends is None or not (plant.equations or plant.is_linear):
            return True
        low, high = (equilibrium(plant, outputs={reading.name: end}) for end in ends)
        return not (low and high) or any(
            abs(low.inputs[each.name] - high.inputs[each.name]) > 1e-6 * each.span
            for each in self.commands
        )

    def _memory(self, readings: list[Feature]) -> Iterator[Feature]:
        for each in readings:
            name = self.named(f"{each.name}_rate")
            yield Feature(name, "rate", each.of, 0.0, _RATE_UNIT * each.unit, 2 * each.span)
        for command in self.commands:
            is_late = self.problem.plant.whole_delays[self.commands.index(command)] > 1
            kinds: list[Kind] = ["last", "lagged", "late" if is_late else "slow"]
            span = command.span
            for kind in kinds:
                name = self.named(f"{command.name}_{kind}")
                yield Feature(name, kind, (command.name,), command.at_rest, span, span)

    def blocks(self, used: Sequence[Feature], lags: Floats) -> Iterator[Any]:
        """Those that give these features."""
        period, made = self.period_s or 1.0, {}
        times = {f.name: period * np.exp(lag) for f, lag in zip(self._filtered, lags, strict=True)}
        for feature in used:
            for block in self._blocks_of(feature, times.get(feature.name)):
                made[block.name] = block
        return iter(made.values())

    def _blocks_of(self, feature: Feature, time_constant: Any) -> Iterator[Any]:
        name, of = feature.name, feature.of[0]
        if feature.kind == "error":
            yield Sum(name=name, of={of: 1, feature.of[1]: -1})
        elif feature.kind == "rate":
            yield Change(name=(of := self.unheld(feature)), of=feature.of[0])
            if feature.ends:  # before the filter, whose rounding grows with its range
                yield Limit(name=f"{of}_held", of=of, range=feature.ends)
                of = f"{of}_held"
        elif feature.kind == "late":
            steps = self.problem.plant.whole_delays[list(self.problem.signals.inputs).index(of)]
            of = self.named(f"{of}_sent")
            yield Delay(name=of, of=feature.of[0], steps=min(steps + 1, MAX_DELAY))
        elif feature.kind != "reading":
            yield Delay(name=(of := self.named(f"{of}_last")), of=feature.of[0])
        if feature.kind in FILTERED:
            yield Filter(name=name, of=of, time_constant=time_constant)
        elif feature.ends:
            yield Limit(name=feature.read, of=name, range=feature.ends)


def ports(problem: Problem) -> tuple[tuple[Input, ...], tuple[Command, ...]]:
    """The references, the outputs and the measured disturbances; and the commands."""
    signals, rest = problem.signals, problem.plant.rest.inputs
    sensors: dict[str, Any] = {
        name: signals.outputs[r.of] for name, r in signals.references.items()
    }
    sensors |= signals.outputs | signals.disturbances
    inputs = []
    for name, ends in signals.readable.items():
        keys = {"range": ends, "unit": sensors[name].unit}
        if getattr(sensors[name], "wraps", False):
            keys |= {"range": sensors[name].range, "wraps": True}
        inputs.append(Input(name=name, **keys))
    return tuple(inputs), tuple(
        Command(name=name, range=each.limits, unit=each.unit, initial=rest[name])
        for name, each in signals.inputs.items()
    )


def has_hidden_states(problem: Problem) -> bool:
    plant, signals = problem.plant, problem.signals
    is_late = max(plant.delays.values()) > 0
    return is_late or not plant.equations or not signals.states.keys() <= signals.outputs.keys()
