"""What happens during a run: the [scenario] table of fnc.toml, and its form in Python."""

from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from fnc.base.arrays import Floats, Ints
from fnc.base.errors import InputError
from fnc.base.schema import checked
from fnc.base.settings import Settings
from fnc.models.dynamic.blocks import Range
from fnc.plants.plant import Dynamics, Plant

if TYPE_CHECKING:
    from fnc.plants.stepping import World

MAX_SAMPLES = 10_000_000
Steps = tuple[tuple[float, float], ...]


def _in_order(steps: Steps) -> Steps:
    if any(b[0] <= a[0] for a, b in pairwise(steps)) or steps[0][0] < 0:
        raise ValueError("each step is [time, value], and times start at 0 or later, and rise")
    return steps


class Staircase(Settings):
    """Levels, each held for the same time. They repeat if the run is longer.

    Args:
        levels: In the signal's unit.
        hold_s: Seconds at each level.
    """

    levels: tuple[float, ...] = Field(min_length=1)
    hold_s: float = Field(gt=0)


class RandomSteps(Settings):
    """Levels drawn evenly from a range.

    Args:
        between: The range, in the signal's unit.
        hold_s: Seconds at each level: one time, or the least and the most.
    """

    between: Range
    hold_s: Annotated[float, Field(gt=0)] | Range


class Sine(Settings):
    """A sine wave that starts at its mean, rising.

    Args:
        mean, amplitude: In the signal's unit.
        cycle_s: The period, in seconds.
    """

    mean: float = 0.0
    amplitude: float
    cycle_s: float = Field(gt=0)


TimedSteps = Annotated[Steps, Field(min_length=1), AfterValidator(_in_order)]
Course = float | TimedSteps | Staircase | RandomSteps | Sine


class Change(Dynamics):
    """From `at_s` on, the plant has these dynamics, which are of the same order.

    Args:
        at_s: Seconds from the start of the run.
        gain: A factor on the output's movement from rest.
    """

    at_s: float = Field(ge=0)
    gain: float | None = None

    @property
    def dynamics(self) -> dict[str, Any]:
        """The plant's keys that it changes."""
        keys = self.model_dump(exclude_defaults=True, exclude={"at_s", "gain"})
        return keys | self.model_dump(include=self.model_fields_set & {"d", "dead_time_s"})


class Scenario(Settings):
    """What happens during one run.

    Args:
        duration_s: In seconds. By default a staircase's own length.
        reference, load: A number, steps [[seconds, value], ...], a Staircase, RandomSteps or a
            Sine. The load adds to the plant's input, after the actuator's limits.
        noise, quantum: The sensor's standard deviation and resolution, in the output's unit.
        limits: The actuator's, in place of the plant's `input_range`.
        changes: Of the plant, in the order of their times.
        seed: Of random steps and noise.
    """

    duration_s: float | None = Field(None, gt=0)
    reference: Course = 0.0
    load: Course = 0.0
    noise: float = Field(0.0, ge=0)
    quantum: float = Field(0.0, ge=0)
    limits: Range | None = None
    changes: tuple[Change, ...] = Field((), max_length=100)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if self.duration_s is None and not isinstance(self.reference, Staircase):
            raise ValueError("duration_s is needed, unless the reference has levels and hold_s")
        if any(b.at_s < a.at_s for a, b in pairwise(self.changes)):
            raise ValueError("changes must be in the order of their times")
        return self

    def samples(self, period: float) -> int:
        duration = self.duration_s
        if duration is None:
            assert isinstance(self.reference, Staircase)
            duration = len(self.reference.levels) * self.reference.hold_s
        if not 0.5 < duration / period <= MAX_SAMPLES:
            raise InputError(
                f"a run has 1 to {MAX_SAMPLES:,} samples, but this has {duration / period:g}"
            )
        return round(duration / period)

    def world(self, plant: Plant, samples: int | None = None) -> "World":
        """The plant at rest, ready for one run. The same seed gives the same run."""
        from fnc.plants.packing import pack
        from fnc.plants.stepping import World

        period = plant.period
        samples = self.samples(period) if samples is None else samples
        stages, stage, gain = self._stages(plant, samples)
        packed = pack(stages)
        for_reference, for_load, for_noise = np.random.default_rng(self.seed).spawn(3)
        low, high = self.limits or plant.limits
        return World(
            packed.arrays,
            packed.history(samples),
            packed.state(),
            float(low),
            float(high),
            float(self.quantum),
            float(packed.rest_output),
            _values(self.reference, samples, period, for_reference, packed.rest_output),
            _values(self.load, samples, period, for_load, 0.0),
            for_noise.normal(0, self.noise, samples),
            gain,
            stage,
            np.full(samples + 1, packed.rest_output),
            np.zeros(samples),
        )

    def _stages(self, plant: Plant, samples: int) -> tuple[list[Plant], Ints, Floats]:
        stages, stage, gain = [plant], np.zeros(samples, np.int64), np.ones(samples)
        for number, change in enumerate(self.changes):
            with checked(f"changes[{number}]"):
                stages.append(stages[-1].replace(**change.dynamics))
            first = _first_sample(change.at_s, plant.period, samples)
            stage[first:] = number + 1
            if change.gain is not None:
                gain[first:] = change.gain
        return stages, stage, gain


class Intent(Settings):
    """The [loop] table: what a loop is meant to do, where that would otherwise fail it.

    Args:
        may_swing: It may keep swinging, as under an on/off controller.
        may_run_away: Its output may grow without bound.
    """

    may_swing: bool = False
    may_run_away: bool = False


def _first_sample(time: float, period: float, samples: int) -> int:
    return int(min(np.ceil(time / period - 1e-6), samples))


def _values(
    course: Course, samples: int, period: float, random: np.random.Generator, before: float
) -> Floats:
    """`before` holds until the first of a list of timed steps."""
    times = (np.arange(samples) + 1e-6) * period
    if isinstance(course, Staircase):
        return np.array(course.levels)[(times // course.hold_s % len(course.levels)).astype(int)]
    if isinstance(course, Sine):
        return course.mean + course.amplitude * np.sin(2 * np.pi * times / course.cycle_s)
    if isinstance(course, RandomSteps):
        least, most = np.maximum(np.broadcast_to(course.hold_s, 2), period)
        draws = random.random((int(samples * period / least) + 2, 2))
        ends = np.cumsum(least + (most - least) * draws[:, 0])
        return np.interp(draws[:, 1], (0, 1), course.between)[np.searchsorted(ends, times)]
    if isinstance(course, tuple):
        starts, levels = np.array(course).T
        return np.append(before, levels)[np.searchsorted(starts, times)]
    return np.full(samples, float(course))
