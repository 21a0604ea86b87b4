"""What is controlled: the [plant] table of fnc.toml, and its form in Python."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

import numpy as np
from pydantic import PrivateAttr, model_validator

from fnc.base.arrays import Floats
from fnc.base.errors import InputError, prefixed
from fnc.base.schema import checked, takes
from fnc.models.narx import MAX_LAG, Narx
from fnc.plants import linear, naming, uncertainty
from fnc.plants.curves import Curve, through
from fnc.plants.keys import MAX_SUBSTEPS, PlantKeys, constants_of
from fnc.plants.listing import Motion
from fnc.plants.motions import equation_motion, linear_motion
from fnc.plants.rest import Equilibrium, first_rest, modes
from fnc.plants.signals import (
    Actuator,
    Signals,
    require_known,
)
from fnc.plants.written import in_numbers

_ACCURATE_STEP = 0.25  # of the fastest mode's time: Runge-Kutta is then right to 1e-5 in a step
_STABLE_STEP = 2.78  # beyond this, it makes a decaying mode grow


@dataclass(frozen=True)
class _Origin:
    """How a plant came to be, which is no part of what it is."""

    written: Mapping[str, Any] = field(default_factory=dict, compare=False)  # with its formulas
    nominal: "Plant | None" = field(default=None, compare=False)  # of a varied plant
    variation: Mapping[str, float] = field(default_factory=dict)


class Plant(PlantKeys):
    """What is controlled: `equations`, a transfer function, a state space, a model or a function.

    With no names for its signals it is a single loop, from `command` to `measurement`:
    y = output_offset + output_curve(dynamics(input_curve(u) − input_offset)).
    Any number may be written as a formula of the parameters.
    """

    _origin: _Origin = PrivateAttr(default_factory=_Origin)

    @model_validator(mode="wrap")
    @classmethod
    def _from_formulas(cls, given: Any, make: Callable[[Any], Self]) -> Self:
        if not isinstance(given, Mapping):
            return make(given)
        given = dict(given)
        is_copy = isinstance(given.get("_origin"), _Origin)
        origin = given.pop("_origin") if is_copy else _Origin(given)
        cls._check_keys(given)  # type: ignore[operator]
        constants = constants_of(given)
        plant = make(in_numbers(given, constants, constants))
        plant._origin = origin
        plant._check_whole()
        return plant

    def _check_whole(self) -> None:
        ratio = self.numerator or self.denominator
        if (
            sum(f is not None for f in (ratio, self.a, self.model, self.function, self.equations))
            != 1
        ):
            raise ValueError(
                "give exactly one of: equations; "
                "numerator and denominator; a, b and c; model; function"
            )
        if self.is_linear:
            self._check_linear()
        if isinstance(self.model, Narx):
            self._check_model(self.model)
        self._check_curves()
        if isinstance(self.model, str):
            return
        if self.is_continuous and self.period_s is None:
            raise ValueError("a continuous plant needs period_s, the controller's sample period")
        if max(self.delays.values()) > MAX_LAG:
            raise ValueError(f"the dead time is longer than the limit of {MAX_LAG} periods")
        if self.equations:
            _ = self.rest, self.motion
        uncertainty.ranges(self)

    @cached_property
    def signals(self) -> Signals:
        return naming.signals_of(self)

    @property
    def state_names(self) -> list[str]:
        """Of linear dynamics or equations, whose states may have no names of their own."""
        return list(self.signals.states) or naming.numbered("x", self.balance.order)

    @cached_property
    def columns(self) -> list[int]:
        """The place of each input and disturbance among those that the dynamics take."""
        channels = list(self.signals.channels)
        if not self.narx:
            return list(range(len(channels)))
        names = [signal.name for signal in self.narx.inputs]
        if self.inputs or self.narx.others:
            return [names.index(name) for name in channels]
        return [names.index(self.control) if self.control in names else 0]

    @property
    def driven(self) -> int:
        """The place of the first input among the model's."""
        return self.columns[0]

    @property
    def limits(self) -> tuple[float, float]:
        """The first actuator's, which are infinite if nothing states them."""
        return next(iter(self.signals.inputs.values())).limits

    @property
    def rest_input(self) -> float:
        """The first input at all times before a run."""
        return next(iter(self.rest.inputs.values()))

    @cached_property
    def rest(self) -> Equilibrium:
        """Where a run starts. Its outputs are those of the dynamics, before any curve or offset."""
        states, nominal = self.signals.states, self._origin.nominal
        has_starts = any(each.start is not None for each in states.values())
        if self.equations or (self.is_linear and has_starts):
            return first_rest(self, nominal.rest if nominal else None)
        inputs = {name: self._idle(place) for place, name in enumerate(self.signals.inputs)}
        names: Sequence[str] = list(states)
        if self.narx:
            state, outputs = [], list(self.narx.rest[len(self.narx.inputs) :])
        elif self.function:
            pairs = zip(states.values(), self.initial_state, strict=True)
            outputs = state = [x if each.middle is None else each.middle for each, x in pairs]
        else:
            v, names = self.acting(inputs), self.state_names
            state = sum(self.sampled(i).rest(value) for i, value in enumerate(v)).tolist()  # type: ignore[union-attr]
            outputs = self.balance.still.run([*self.balance.constants, *state, *v])[len(state) :]
        named = dict(zip(self.signals.outputs, outputs, strict=False))
        return Equilibrium(dict(zip(names, state, strict=True)), inputs, named)

    def _idle(self, place: int) -> float:
        actuator = list(self.signals.inputs.values())[place]
        wish = self.narx.rest[self.columns[place]] if self.narx else self.input_offset
        if actuator.rest is not None:
            wish = actuator.rest
        elif self.input_curve is not None and not self.narx:
            x, values = self.input_table()
            inside = np.clip(x, *self.limits)
            wish = inside[np.argmin(np.abs(np.interp(inside, x, values) - self.input_offset))]
        return float(np.clip(wish, *actuator.limits))

    def acting(self, inputs: Mapping[str, float]) -> list[float]:
        """What the dynamics take under these commands, with the disturbances at rest."""
        u = np.array([inputs[name] for name in self.signals.inputs])
        halves = np.array([each.dead_zone for each in self.signals.inputs.values()])
        v = through(self.input_table(), u - np.clip(u, -halves, halves)) - self.input_offset
        return [*v.tolist(), *(each.resting for each in self.signals.disturbances.values())]

    def first_row(self, state: Sequence[float]) -> list[float]:
        """What the dynamics take before a run, and then what they give in this state."""
        v = self.acting(self.rest.inputs)
        if self.narx:
            moved = dict(zip(self.columns, v, strict=True))
            row = self.narx.history(self.narx.rest)[0].tolist()
            return [moved.get(column, value) for column, value in enumerate(row)]
        if self.function:
            return [*v, *state[: len(self.signals.outputs)]]
        given = self.balance.still.run([*self.balance.constants, *state, *v])
        return [*v, *map(float, given[len(state) :])]

    def drawn_start(self, random: np.random.Generator) -> dict[str, float]:
        """A value for each state whose start is a range."""
        starts = {name: each.start for name, each in self.signals.states.items()}
        return {n: float(random.uniform(*x)) for n, x in starts.items() if isinstance(x, tuple)}

    @cached_property
    def delays(self) -> dict[str, float]:
        """Each input's and each disturbance's dead time, in periods."""
        return {n: (c.dead_time_s or 0.0) / self.period for n, c in self.signals.channels.items()}

    @property
    def whole_delays(self) -> list[int]:
        """Continuous dynamics take the rest of a dead time themselves."""
        is_continuous = self.is_continuous
        for delay in self.delays.values():
            if not is_continuous and abs(delay - round(delay)) > 1e-3:
                raise InputError(
                    f"a sampled plant's dead time must be whole periods, but is {delay:g} of them"
                )
        return [int(d + 1e-9) if is_continuous else round(d) for d in self.delays.values()]

    @cached_property
    def balance(self) -> Motion:
        """As `motion`, but only for its `still`, which is needed to choose the substeps."""
        if self.parsed:
            return self._equation_motion((self.parsed.are_differences and self.substeps) or 1)
        channels = [self.sampled(place) for place in range(len(self.delays))]
        c, d = self.matrices[2:] if self.a else (channels[0].c[None], np.array([[channels[0].d]]))
        return linear_motion(channels, c, d)

    @cached_property
    def motion(self) -> Motion:
        """Of linear dynamics or equations."""
        return self._equation_motion(self.steps) if self.parsed else self.balance

    @cached_property
    def steps(self) -> int:
        """The substeps. A varied plant keeps them, so that it differs only in its numbers."""
        if not self.parsed or self.parsed.are_differences:
            return self.substeps or 1
        rate, nominal = np.abs(modes(self)).max(), self._origin.nominal
        steps = nominal.steps if nominal else self.substeps
        needed = max(ceil(rate / _ACCURATE_STEP), 1)
        if rate > _STABLE_STEP * (steps or MAX_SUBSTEPS):
            advice = (
                f"give substeps = {needed}" if needed <= MAX_SUBSTEPS else "leave that mode out"
            )
            raise InputError(
                f"equations: their fastest mode takes {self.period / rate:.3g} s, so in "
                f"{steps or MAX_SUBSTEPS:,} substep(s) they would blow up; {advice}"
            )
        return steps or min(needed, MAX_SUBSTEPS)

    def _equation_motion(self, substeps: int) -> Motion:
        assert self.parsed
        nominal, wholes = self._origin.nominal or self, self.whole_delays
        parts = {
            name: max(delay - whole, 0.0)
            for (name, delay), whole in zip(self.delays.items(), wholes, strict=True)
            if (delay or nominal.delays[name] or "dead_time_s" in nominal.uncertainty)
            and not self.parsed.are_differences
        }
        period = self.period / self.time_unit_s
        return equation_motion(self.parsed, self.parameters, self.signals, parts, period, substeps)

    @property
    def gain(self) -> float:
        """A factor on the outputs' movement from rest, which only `varied` sets."""
        return 1.0 if "gain" in self.parameters else self._origin.variation.get("gain", 1.0)

    def varied(self, values: Mapping[str, float]) -> "Plant":
        """The same plant, where some parameters are not as stated. Ranges and bounds stay."""
        if not values:
            return self
        nominal, values = self._origin.nominal or self, {**self._origin.variation, **values}
        require_known(values, nominal.variable, "parameters", "parameter")
        parameters = {name: values.get(name, value) for name, value in nominal.parameters.items()}
        written = {**nominal._origin.written, "parameters": parameters, "uncertainty": {}}
        with prefixed(f"with {uncertainty.described(values)}"), checked(""):
            keys = in_numbers(written, nominal.constants, constants_of(written))
            if "dead_time_s" in values and "dead_time_s" not in parameters:
                keys["dead_time_s"] = values["dead_time_s"]
                if not nominal.is_continuous:
                    keys["dead_time_s"] = round(values["dead_time_s"] / self.period) * self.period
            return Plant(**keys, _origin=_Origin(keys, nominal, values))  # type: ignore[call-arg]

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some keys changed. Formulas follow new parameters."""
        keys = {**self._origin.written, **changes}
        origin = _Origin(keys, self._origin.nominal, self._origin.variation)
        return type(self)(**keys, _origin=origin)  # type: ignore[call-arg]

    def loaded(self, folder: Path) -> Self:
        """With the model read, if `model` names a file in `folder`."""
        if not isinstance(self.model, str):
            return self
        from fnc.formats import read

        model = read(path := folder / self.model)[0]
        if not isinstance(model, Narx):
            raise InputError(f"{path}: not a plant model; 'fnc identify' makes one from a log")
        with checked(path):
            return self.replace(model=model)

    def sampled(self, channel: int = 0) -> linear.Sampled:
        """The linear dynamics from one input to the first output, with its dead time.

        For other dynamics, the dead time alone.
        """
        if self.a:
            step, (a, b, c, d) = 1.0 if self.discrete else self.period, self.matrices
            space = a * step, b[:, channel] * step, c[0], float(d[0, channel])
        else:
            top, bottom = (
                np.trim_zeros(np.array(p or (1.0,)), "f")
                for p in (self.numerator, self.denominator)
            )
            space = linear.realised(top, bottom, 1.0 if self.discrete else self.period)
        if self.is_linear and not self.discrete:
            return linear.held(space, list(self.delays.values())[channel])
        return linear.Sampled(*space[:2], 0 * space[1], *space[2:], self.whole_delays[channel])

    @cached_property
    def pole_rates(self) -> Floats:
        """How fast each mode at rest grows in a sample, integrators aside."""
        if self.equations and self.is_continuous:
            rates = modes(self).real
        else:
            poles: Any = np.linalg.eigvals(self.sampled().a) if self.is_linear else np.empty(0)
            poles = (1 + modes(self) / self.steps) ** self.steps if self.equations else poles
            rates = np.log(np.abs(poles[poles != 0]))
        return rates[np.abs(rates) > 1e-7]  # rounding moves a double pole about that far


def standing_in(model: Narx, stated: Plant | None) -> Plant:
    """An identified model as a plant, with the true one's limits and references."""
    if stated and stated.is_single_loop and not model.others:
        return Plant(model=model, input_range=stated.input_range)
    inputs, outputs = ({signal.name for signal in side} for side in (model.inputs, model.outputs))
    if not (
        stated and model.others and {*stated.inputs} <= inputs and {*stated.outputs} == outputs
    ):
        return Plant(model=model)
    return Plant(
        model=model,
        # The model has any dead time and dead zone in itself.
        inputs={name: Actuator(range=u.range, unit=u.unit) for name, u in stated.inputs.items()},
        outputs=stated.outputs,
        references=stated.references,
    )


class PlantKeywords(TypedDict, total=False):
    period_s: float | None
    dead_time_s: float
    control: str | None
    initial_state: Sequence[float]
    input_curve: Curve | None
    output_curve: Curve | None
    input_offset: float
    output_offset: float
    input_range: tuple[float, float] | None
    output_range: tuple[float, float] | None
    parameters: dict[str, float]
    uncertainty: dict[str, Any]
    inputs: dict[str, Any]
    outputs: dict[str, Any]
    references: dict[str, Any]
    disturbances: dict[str, Any]
    states: dict[str, Any]


@takes(Plant)
def as_plant(given: Any, **keys: Unpack[PlantKeywords]) -> Plant:
    """A Plant from any description of one. Keywords add to it, or override it.

    Args:
        given: A Plant, a dict of its keys, an identified model, a function f(state, u), or a system
            of scipy's or python-control's.
    """
    if isinstance(given, Plant):
        with checked("plant"):
            return (given.replace(**keys) if keys else given).loaded(Path())
    if isinstance(given, dict):
        own = given
    elif isinstance(model := getattr(given, "model", given), Narx):
        own = {"model": model}
    elif callable(given) and not hasattr(given, "dt"):
        own = {"function": given}
    else:
        own = linear.keys_of(given)
        if "period_s" in own and keys.get("period_s", own["period_s"]) != own["period_s"]:
            raise InputError(f"plant: period_s must be the system's own, {own['period_s']:g}")
    with checked("plant"):
        return Plant(**own | keys).loaded(Path())
