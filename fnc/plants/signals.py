"""A plant's named inputs, outputs, references, disturbances and states."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf, pi
from typing import Any, NamedTuple, Self

from pydantic import Field, model_validator

from fnc.base.errors import InputError, suggest
from fnc.base.settings import Settings
from fnc.models.dynamic.blocks import Range

MAX_SIGNALS = 40
COMMAND, MEASUREMENT, REFERENCE = "command", "measurement", "reference"  # of a single loop


class _Ranged(Settings):
    @model_validator(mode="before")
    @classmethod
    def _from_range(cls, given: Any) -> Any:
        return {"range": given} if isinstance(given, list | tuple) else given


class Actuator(_Ranged):
    """An input of a plant.

    Args:
        range: The limits of its command.
        rest: The command before a run. By default the one that holds the states' `start`, or else
            the one nearest to zero.
        dead_time_s: In seconds. By default the plant's.
        dead_zone: Commands within this of zero do nothing, and the others are shortened by it.
        unit: Text for reports.
    """

    range: Range | None = None
    rest: float | None = None
    dead_time_s: float | None = Field(None, ge=0)
    dead_zone: float = Field(0.0, ge=0)
    unit: str = ""

    @property
    def limits(self) -> Range:
        return self.range or (-inf, inf)


class Sensor(_Ranged):
    """An output of a plant.

    Args:
        range: What it reads. By default the bounds of the state of its name, or else its
            references with half their span on each side.
        noise, quantum: The standard deviation and the resolution of a reading.
        wraps: It is an angle, so the two ends of `range` are one point. They default to ±π.
        unit: Text for reports.
    """

    range: Range | None = None
    noise: float = Field(0.0, ge=0)
    quantum: float = Field(0.0, ge=0)
    wraps: bool = False
    unit: str = ""


class Setpoint(_Ranged):
    """A reference that an output is to follow.

    Args:
        range: Where it lies.
        of: The output. By default the first for the first reference, and so on.
    """

    range: Range
    of: str = ""


class Disturbance(_Ranged):
    """What acts on a plant, and no controller sets.

    Args:
        range: Where it lies.
        rest: Its value before a run. By default zero if the range has it, or else the middle.
        measured: A controller may read it.
        noise, quantum: The standard deviation and the resolution of that reading.
        dead_time_s: Seconds from its reading to its effect.
        unit: Text for reports.
    """

    range: Range
    rest: float | None = None
    measured: bool = False
    noise: float = Field(0.0, ge=0)
    quantum: float = Field(0.0, ge=0)
    dead_time_s: float = Field(0.0, ge=0)
    unit: str = ""

    @property
    def resting(self) -> float:
        low, high = self.range
        usual = 0.0 if low <= 0 <= high else (low + high) / 2
        return usual if self.rest is None else self.rest


class StateVariable(Settings):
    """A state of a plant.

    Args:
        start: Its value as a run begins, or a range from which that is drawn. By default at rest.
        bounds: A run fails if it leaves these.
        limits: Hard stops, at which it is held.
    """

    start: float | Range | None = None
    bounds: Range | None = None
    limits: Range | None = None

    @model_validator(mode="after")
    def _check_start(self) -> Self:
        starts = (self.start,) if isinstance(self.start, float) else self.start or ()
        for key, ends in (("bounds", self.bounds), ("limits", self.limits)):
            if ends and not all(ends[0] <= start <= ends[1] for start in starts):
                raise ValueError(f"start lies outside the {key}")
        return self

    @property
    def middle(self) -> float | None:
        return sum(self.start) / 2 if isinstance(self.start, tuple) else self.start


class Signals(NamedTuple):
    """Each in the order of the dynamics, with its defaults filled in."""

    inputs: dict[str, Actuator]
    outputs: dict[str, Sensor]
    references: dict[str, Setpoint]
    disturbances: dict[str, Disturbance]
    states: dict[str, StateVariable]

    @property
    def channels(self) -> dict[str, Actuator | Disturbance]:
        """All that drives the dynamics."""
        return {**self.inputs, **self.disturbances}

    @property
    def sensed(self) -> list[str]:
        """The columns of a world's readings."""
        return [*self.references, *self.outputs, *self.disturbances]

    @property
    def readable(self) -> dict[str, Range | None]:
        """What a controller may read, with its range."""
        measured = {name: each for name, each in self.disturbances.items() if each.measured}
        tables: Iterable[Mapping[str, Any]] = self.references, self.outputs, measured
        return {name: each.range for table in tables for name, each in table.items()}

    @property
    def disturbance_ends(self) -> list[dict[str, float]]:
        """All the disturbances at their least, and all at their most; if there are any."""
        loads = self.disturbances
        return [{n: each.range[end] for n, each in loads.items()} for end in (0, 1) if loads]

    def near(self, output: str, values: Any, target: Any) -> Any:
        """An angle's values, moved by whole turns to lie nearest to the target."""
        sensor = self.outputs[output]
        if not (sensor.wraps and sensor.range):
            return values
        turn = sensor.range[1] - sensor.range[0]
        return target + (values - target + turn / 2) % turn - turn / 2

    def completed(self) -> "Signals":
        """With each reference's output, and each output's range where something gives one."""
        seen: dict[str, str] = {}
        for table in ("inputs", "outputs", "references", "disturbances"):
            for name in getattr(self, table):
                if seen.setdefault(name, table) != table:
                    raise InputError(f"{table}.{name}: the name is also among the {seen[name]}")
        references: dict[str, Setpoint] = {}
        for place, (name, each) in enumerate(self.references.items()):
            of = each.of or "".join(list(self.outputs)[place : place + 1])
            if not of:
                raise InputError(f"references.{name}: there are more references than outputs")
            require_known([of], self.outputs, f"references.{name}.of", "output")
            if of in (other.of for other in references.values()):
                raise InputError(f"references.{name}: '{of}' already has a reference")
            references[name] = each.model_copy(update={"of": of})
        followed = {each.of: each.range for each in references.values()}
        outputs = {
            name: each.replace(range=each.range or self._usual_range(name, followed.get(name)))
            for name, each in self.outputs.items()
        }
        return self._replace(outputs=outputs, references=references)

    def _usual_range(self, output: str, references: Range | None) -> Range | None:
        if self.outputs[output].wraps:
            return -pi, pi
        state = self.states.get(output)
        if state and (ends := state.bounds or state.limits):
            return ends
        if references is None:
            return None
        low, high = references
        return low - (high - low) / 2, high + (high - low) / 2


def require_known(names: Iterable[str], known: Iterable[str], place: str, kind: str) -> None:
    choices: Sequence[str] = list(known)
    for name in names:
        if name not in choices:
            raise InputError(f"{place}: the plant has no {kind} '{name}'; {suggest(name, choices)}")
