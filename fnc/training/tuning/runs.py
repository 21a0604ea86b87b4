"""Random runs of any plant, to learn from and to judge by: holds of a reference and a load."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.plants import Plant, Requirements, uncertainty
from fnc.plants.rest import equilibrium
from fnc.training.tuning.options import TuneOptions

HOLDS = 4
_VARIANTS = 24  # drawn within the uncertainty, beside its corners; each is slow to set up
_LEVELS, _TRIES = 384, 1000  # of references that several actuators can hold together
_LOAD = 0.05  # of an actuator's span, where the plant names no disturbance
_LEAST_STEP = 0.05  # of the references' span: requirements on smaller steps would be about noise
_KEPT = 0.08  # the chance that a reference stays, so that slow modes have time to show
_HARD, _HARDER = 0.2, 1.2  # the share of runs at the edges, and how far past them they go
_STRESSED = 0.15  # the share of runs that use up a required margin


class Held(NamedTuple):
    """What stays the same during a hold. Arrays are (runs, holds, signals)."""

    references: Floats
    steps: Floats  # 1 / the last step of each reference, or 0 if that was too small to judge
    scales: Floats  # what each error is a share of, inverted
    loads: Floats  # the disturbances, or a load on each actuator


class Faults(NamedTuple):
    """Of each run's actuators, to make the loop keep its margins. Arrays are (runs,)."""

    gain: Floats
    delay: Floats  # in samples
    is_sound: Floats


class RunSource:
    def __init__(self, plant: Plant, options: TuneOptions, requirements: Requirements) -> None:
        self.plant, self.options, self.requirements = plant, options, requirements
        self.signals = signals = plant.signals
        self.ranges = np.reshape([each.range for each in signals.references.values()], (-1, 2)).T
        self.limits = np.transpose([each.limits for each in signals.inputs.values()])
        self.holds = HOLDS if signals.references or signals.disturbances else 1
        self.loads_actuators = bool(signals.references) and not any(
            not each.measured for each in signals.disturbances.values()
        )
        loads = [each.range for each in signals.disturbances.values()]
        if self.loads_actuators:
            loads += [(-span, span) for span in _LOAD * np.ptp(self.limits, axis=0)]
        self.load_ranges = np.reshape(loads, (-1, 2)).T
        phase = np.radians(requirements.phase_margin_deg or 0)
        # A loop that bears this gain either way, with a little delay, mostly has that phase margin.
        self.most_gain = max(requirements.gain_margin or 1, 1 + np.tan(min(phase, 1.2)))
        self.delay_margin = (requirements.delay_margin_s or 0) / plant.period + phase
        self.most_delay = self.delay_margin + max(map(self._lateness, self.variants[1]))
        self.has_faults = self.most_gain > 1 or self.most_delay > 0

    @cached_property
    def variants(self) -> tuple[list[Plant], list[Plant]]:
        """Those drawn within the uncertainty, and those at its corners."""
        plant, random = self.plant, np.random.default_rng(self.options.seed)
        if not plant.uncertainty:
            return [plant], [plant]
        drawn = [uncertainty.drawn(plant, random) for _ in range(_VARIANTS)]
        return list(map(plant.varied, drawn)), list(map(plant.varied, uncertainty.corners(plant)))

    @cached_property
    def levels(self) -> Floats | None:
        """Coupled outputs cannot take just any references, so these come from steady commands."""
        signals, plant = self.signals, self.plant
        found: list[list[float]] = []
        if len(signals.references) < 2 or not (plant.equations or plant.is_linear):
            return None
        random, headroom = np.random.default_rng(self.options.seed), self.options.headroom
        shares = random.uniform(headroom, 1 - headroom, (_TRIES, len(signals.inputs)))
        for commands in (self.limits[0] + shares * np.ptp(self.limits, axis=0)).tolist():
            rest = equilibrium(plant, inputs=dict(zip(signals.inputs, commands, strict=True)))
            if rest is None and not found:  # it integrates, and may hold any level
                return None
            level = [rest.outputs[each.of] for each in signals.references.values()] if rest else []
            if level and np.all((self.ranges[0] <= level) & (level <= self.ranges[1])):
                found.append(level)
            if len(found) == _LEVELS:
                break
        return np.array(found) if len(found) > 2 * HOLDS else None

    def starts(
        self, count: int, random: np.random.Generator, is_hard: bool
    ) -> list[tuple[Plant, dict[str, float]]]:
        drawn, corners = self.variants
        pools = [corners if is_hard and random.random() < 0.5 else drawn for _ in range(count)]
        return [(own[random.integers(len(own))], self.plant.drawn_start(random)) for own in pools]

    def held(self, firsts: Floats, random: np.random.Generator, is_hard: bool) -> Held:
        """From the followed outputs at the start. Hard runs visit the edges of the ranges more."""
        count, spans = len(firsts), np.ptp(self.ranges, axis=0)
        references = self._references(firsts, random, is_hard)
        steps = np.diff(references, axis=1, prepend=firsts[:, None])
        sizes = np.abs(steps)
        for hold in range(1, self.holds):
            sizes[:, hold] = np.where(sizes[:, hold] > 0, sizes[:, hold], sizes[:, hold - 1])
        least = self.options.steps[0] if self.options.steps else _LEAST_STEP * spans
        scales = np.maximum(sizes, least) if self.options.steps else spans + 0 * sizes
        shares = random.uniform(-1, 1, (count, self.holds, self.load_ranges.shape[1]))
        if is_hard:
            is_edge = random.random((count, 1, 1)) < _HARD
            shares = np.where(is_edge, _HARDER * np.cbrt(shares), shares)
        loads = self.load_ranges.mean(axis=0) + shares * np.ptp(self.load_ranges, axis=0) / 2
        judged = np.divide(1, steps, out=0 * steps, where=np.abs(steps) >= least)
        return Held(references, judged, 1 / scales, loads)

    def _references(self, firsts: Floats, random: np.random.Generator, is_hard: bool) -> Floats:
        (low, high), steps, found = self.ranges, self.options.steps, [firsts]
        for hold in range(self.holds):
            if steps:
                move = np.exp(random.uniform(np.log(steps[0]), np.log(steps[1]), firsts.shape))
                move *= random.choice([-1, 1], firsts.shape)
                is_inside = (low <= found[-1] + move) & (found[-1] + move <= high)
                level = np.clip(found[-1] + np.where(is_inside, move, -move), low, high)
            elif self.levels is not None:
                level = random.choice(self.levels, len(firsts))
            else:
                level = random.uniform(low, high, firsts.shape)
            stays = random.random((len(firsts), 1)) < _KEPT * bool(is_hard and hold)
            found.append(np.where(stays, found[-1], level))
        return np.stack(found[1:], axis=1)

    def faults(self, plants: list[Plant], random: np.random.Generator, is_hard: bool) -> Faults:
        """A recorded plant keeps its stated whole periods of dead time, so more are added here."""
        kinds = random.choice(4, len(plants), p=[1 - _STRESSED, *[_STRESSED / 3] * 3]) * is_hard
        gains = np.array([1, self.most_gain, 1 / self.most_gain, 1])[kinds]
        delays = np.where(kinds == 3, self.delay_margin, 0.0)
        is_sound = 1.0 * (gains == 1) * (delays == 0)
        return Faults(gains, delays + [self._lateness(plant) for plant in plants], is_sound)

    def _lateness(self, varied: Plant) -> int:
        return max(varied.whole_delays[0] - self.plant.whole_delays[0], 0)


def require_ranges(plant: Plant) -> None:
    signals = plant.signals
    for name, actuator in signals.inputs.items():
        if actuator.range is None:
            raise InputError(f"inputs.{name}: tuning needs the actuator's range")
    for name, ends in signals.readable.items():
        if ends is None:
            raise InputError(f"outputs.{name}: tuning needs the range that the sensor reads")
