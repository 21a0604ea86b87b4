"""Guards for a controller, from what its plant does with an actuator held at a limit."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.dynamic.controller import Command, Controller
from fnc.models.dynamic.guards import REACHED, STALLED, Guard
from fnc.models.signals import Signal
from fnc.plants import Plant, Scenario
from fnc.plants.connection import connect
from fnc.plants.logs import open_loop
from fnc.plants.uncertainty import corners
from fnc.training.tuning.result import Tuning

_LENGTHS = (2**9, 2**12, 2**15, 2**18)  # samples in which the plant is given to settle
_BAND, _DEVIATIONS, _QUANTA = 0.01, 8, 1.5  # a movement: of the whole way, of noise, of resolution
_WIDEST_BAND = 0.08  # of the whole way: with more noise than that, nothing can be told
_LEAST_WAY = 0.05  # of the reading's range
_BEYOND = 64  # a reading that leaves its range is followed for so many times as long
_AT_REST = 0.1  # of its way: the most that it then moves in the last half
_TIMES, _FEWEST_SAMPLES = 4, 20  # the guard waits so many times as long as two bands can take


def with_guards(tuning: Tuning, plant: Plant, noise: float | None) -> Tuning:
    guards = tuning.model.guards or guards_for(tuning.model, plant, noise)
    return replace(tuning, model=tuning.model.replace(guards=guards))


def guards_for(model: Controller, plant: Plant, noise: float | None = None) -> tuple[Guard, ...]:
    """For each limit of each actuator, on the reading that it moves furthest.

    A limit has none if no reading clearly settles or runs off under it, as a pendulum's does not.
    """
    (reads, drives), signals = connect(model, plant), plant.signals
    followed = [each.of for each in signals.references.values()] or list(signals.outputs)
    readings = {
        name: signal
        for name, signal in zip(reads, model.inputs, strict=True)
        if name in followed and not signal.turn
    }
    commands = {n: model.outputs[place] for n, place in zip(signals.inputs, drives, strict=True)}
    guards = []
    for actuator in commands:
        for limit in ("low", "high"):
            trials = (_Trial(plant, commands, actuator, *pair) for pair in readings.items())
            with np.errstate(all="ignore"):
                found = [guard for trial in trials if (guard := trial.guard(limit, noise))]
            guards += [max(found, key=lambda each: each[0])[1]] if found else []
    return tuple(guards)


class _Course(NamedTuple):
    """A reading, up to where it leaves its range."""

    values: Floats
    has_settled: bool
    has_left: bool


class _Trial:
    """One actuator and one reading. A setting is all else that acts on the plant."""

    def __init__(
        self,
        plant: Plant,
        commands: Mapping[str, Command],
        actuator: str,
        output: str,
        reading: Signal,
    ) -> None:
        self.plant, self.commands, self.actuator = plant, commands, actuator
        self.output, self.reading = output, reading
        self.lengths = _LENGTHS[: 2 if plant.function else None]

    def guard(
        self, limit: Literal["low", "high"], noise: float | None
    ) -> tuple[float, Guard] | None:
        """With the share of its range that the reading travels."""
        command = self.commands[self.actuator]
        held, opposite = command.range if limit == "low" else command.range[::-1]
        usual = self._course(held, {})
        if not (usual.has_settled or usual.has_left):
            return None
        # A safe value that is stated later may make a guard of this limit.
        resting = command.safe_value if command.safe_value != held else opposite
        sign = np.sign(usual.values[-1] - self._level(resting, {}))
        setting = self._least_favourable(held, sign)
        course, idle = self._course(held, setting), self._level(resting, setting)
        full = float(course.values[-1])
        way = sign * (full - idle)
        band = max(_BAND * way, self._uncertainty(noise))
        is_clear = way > _LEAST_WAY * self.reading.span and band < _WIDEST_BAND * way
        if not (is_clear and (course.has_settled or course.has_left)):
            return None
        courses = [course, usual]
        if (before := self._course(opposite, setting)).has_settled:
            courses.append(self._course(held, setting, (opposite, len(before.values))))
        reached = sign * (idle + REACHED * (full - idle))
        slowest = max(_longest_wait(sign * c.values, 2 * band, reached) for c in courses)
        # A log may show only the warm part of a plant, which can start from much further off.
        rise = max(int(np.argmax(sign * c.values >= reached)) for c in courses)
        if course.has_left and not self.plant.narx:  # a log says nothing of what lies beyond it
            # `full` moves out until the reading stalls where it would if it had no range.
            stalled = self._stalled(held, resting, setting, len(course.values), idle, sign)
            full = float(idle + sign * np.fmax(way, sign * (stalled - idle) / STALLED))
        guard = Guard(
            command=command.name,
            limit=limit,
            reading=self.reading.name,
            time_s=_rounded(max(_TIMES * slowest, _FEWEST_SAMPLES) * self.plant.period),
            band=_rounded(band),
            idle=idle,
            full=full,
            outside_s=_rounded(_TIMES * (rise + 1) * self.plant.period)
            if self.plant.narx
            else None,
        )
        return way / self.reading.span, guard

    def _stalled(
        self,
        held: float,
        resting: float,
        setting: Mapping[str, Any],
        samples: int,
        idle: float,
        sign: float,
    ) -> float:
        """On the whole way of a reading that leaves its range after `samples`. NaN if unknown."""
        length = min(max(_BEYOND * samples, _LENGTHS[1]), self.lengths[-1])
        far, rest = (sign * self._values(each, setting, length) for each in (held, resting))
        has_rested = np.ptp(rest[length // 2 :]) <= _AT_REST * np.ptp(rest)
        start, end = rest[-1] if has_rested else sign * idle, far[length // 2 :].min()
        # Past a few ranges, it makes no difference.
        stalled = np.minimum(start + STALLED * (end - start), sign * idle + 2 * self.reading.span)
        return float(sign * stalled)

    def _uncertainty(self, noise: float | None) -> float:
        sensor, narx = self.plant.signals.outputs[self.output], self.plant.narx
        logged = narx.logged.noise if narx and len(narx.outputs) == 1 else 0.0
        deviation = max(noise or 0.0, sensor.noise, logged)
        return max(_DEVIATIONS * deviation, _QUANTA * sensor.quantum)

    def _least_favourable(self, held: float, sign: float) -> dict[str, Any]:
        setting: dict[str, Any] = {}
        for name, choices in self._choices():
            courses = [self._course(held, setting | {name: x}) for x in choices]
            # Of those that leave the range, the slowest.
            ranks = [(sign * c.values[-1], -len(c.values) * c.has_left) for c in courses]
            setting[name] = choices[ranks.index(min(ranks))]
        return setting

    def _choices(self) -> Iterator[tuple[str, list[Any]]]:
        plant = self.plant
        others: dict[str, Any] = {**self.commands, **plant.signals.disturbances}
        for name, other in others.items():
            if name != self.actuator:
                yield name, list(other.range)
        if varied := list(corners(plant)):
            yield "", [{}, *varied]

    def _level(self, command: float, setting: Mapping[str, Any]) -> float:
        """Where the reading settles or, if it does not, where it starts."""
        course = self._course(command, setting)
        return float(course.values[-1 if course.has_settled else 0])

    def _values(
        self,
        command: float,
        setting: Mapping[str, Any],
        length: int,
        first: tuple[float, int] = (0.0, 0),
    ) -> Floats:
        """`first` is a command that comes before, and its samples."""
        plant, signals = self.plant, self.plant.signals
        loads = {name: setting[name] for name in signals.disturbances if name in setting}
        scenario = Scenario(duration_s=1, disturbances=loads, parameters=setting.get("", {}))
        row = [setting.get(name, rest) for name, rest in plant.rest.inputs.items()]
        commands = np.tile(row, (first[1] + length, 1))
        own = commands[:, list(signals.inputs).index(self.actuator)]
        own[: first[1]], own[first[1] :] = first[0], command
        outputs = open_loop(scenario.world(plant, len(commands)), commands)
        return outputs[first[1] :, list(signals.outputs).index(self.output)]

    def _course(
        self, command: float, setting: Mapping[str, Any], first: tuple[float, int] = (0.0, 0)
    ) -> _Course:
        low, high = self.reading.range
        for length in self.lengths:
            values = self._values(command, setting, length, first)
            is_inside = (low <= values) & (values <= high)
            # It may start outside, as a cold oven does.
            leaves = np.flatnonzero(is_inside[:-1] & ~is_inside[1:])
            if len(leaves):
                values = values[: leaves[0] + 2]
                return _Course(values[np.isfinite(values)].clip(low, high), False, True)
            has_settled = np.ptp(values[length // 2 :]) <= _BAND / 10 * np.ptp(values) + 1e-12
            if has_settled and (np.ptp(values) or length > _LENGTHS[0]):  # past any dead time
                return _Course(values.clip(low, high), True, False)
        return _Course(np.nan_to_num(values).clip(low, high), False, False)


def _longest_wait(values: Floats, move: float, reached: float) -> int:
    """The most samples that a rising course takes to gain `move`, from anywhere below `reached`."""
    best = np.maximum.accumulate(values)
    starts = np.flatnonzero(best < reached)
    ends = np.searchsorted(best, np.minimum(best[starts] + move, best[-1]))
    return int((ends - starts).max(initial=1))


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
