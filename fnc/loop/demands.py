"""A loop against its bounds and its requirements, across the uncertainty of its plant."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import ceil, floor, inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from fnc.base.errors import InputError
from fnc.loop import trials
from fnc.loop.controllers import FixedLoop
from fnc.loop.running import Trace, outside
from fnc.loop.steps import StepRuns
from fnc.models.dynamic.blocks import MAX_DELAY
from fnc.models.dynamic.controller import Controller
from fnc.plants import Metrics, Plant, Requirements, Scenario
from fnc.plants.metrics import worst_of
from fnc.plants.uncertainty import Variation, corners, described
from fnc.training.autodiff.graph import NoGradientError
from fnc.training.margins import MARGIN_KEYS, ActuatorMargin, actuator_margins

_HOLDS = 3  # a default hold lasts so many times the settling that is required
_USED = 0.95  # of a required margin, in a run
_STEP_KEYS = "overshoot_percent", "rise_time_s", "settling_time_s"
_NO_STEP = inf, "as no run got through a step"

Swings = Callable[[FixedLoop, Plant], bool]  # whether steps leave that loop swinging for good


class Worst(NamedTuple):
    """Each figure of a scenario at its worst, over the stated plant and its corners."""

    metrics: Metrics
    parameters: Variation  # with which the overshoot is worst; or the IAE, where there is none
    plants: int

    @property
    def text(self) -> str:
        figure = "overshoot" if self.metrics.overshoot_percent else "IAE"
        where = f"with {described(self.parameters)}" if self.parameters else "as stated"
        return f"of {self.plants} plants across the uncertainty; the {figure} is worst {where}"


@dataclass(frozen=True)
class Check:
    """One requirement, with the worst value that was found and where."""

    key: str
    limit: float
    found: float
    where: str
    is_floor: bool = False

    @property
    def ok(self) -> bool:
        slack = 1e-9 * self.limit  # a time is a count of periods
        return (
            self.found >= self.limit - slack if self.is_floor else self.found <= self.limit + slack
        )

    @property
    def text(self) -> str:
        if self.key == "failure_percent":
            return f"bounds, in {100 - self.limit:g}% of runs: {self.where}"
        endless = "unlimited" if self.is_floor else "never reached"
        found = f"{self.found:.4g}" if isfinite(self.found) else endless
        bound = "least" if self.is_floor else "most"
        return f"{self.key} at {bound} {self.limit:g}: {found}, {self.where}"

    @property
    def problem(self) -> str:
        return f"the loop misses its requirement of {self.text}"

    def as_json(self) -> dict[str, Any]:
        found = self.found if isfinite(self.found) else None
        return {
            "key": self.key,
            "limit": self.limit,
            "found": found,
            "where": self.where,
            "ok": self.ok,
        }


class Demands:
    def __init__(
        self, model: Controller, loop: FixedLoop, plant: Plant, required: Requirements
    ) -> None:
        self.model, self.loop, self.plant, self.required = model, loop, plant, required
        required.check(plant)
        self.variations = [{}, *corners(plant)]
        self.tolerates_failures = required.failure_percent > 0
        longest = max(required.settling_time_s or 0, required.rise_time_s or 0)
        self.least_hold = ceil(_HOLDS * longest / plant.period)

    def breach(self, trace: Trace, where: str, only_faults: bool = False) -> str | None:
        """A bound that a run leaves, or an equation that has no value in it."""
        end = trace.early_end
        if end and end.text and not end.is_of_bounds:
            equations, advice = self.plant.parsed, ""
            if equations and not equations.are_differences:
                advice = (
                    f". If they are only stiff there, give more substeps than {self.plant.steps}"
                )
            return f"the plant's equations blow up: {where}, at {end.text}{advice}"
        left = None if only_faults else self._left(trace)
        return left and f"the loop leaves its bounds: {where}, {left}"

    def _left(self, trace: Trace) -> str | None:
        if trace.early_end and trace.early_end.is_of_bounds:
            return trace.early_end.text
        for name, (low, high) in self.required.bounds.items():
            least, most = trace.extremes[name]
            if least < low or most > high:
                return outside(name, most if most > high else least, (low, high))
        return None

    def _run(self, scenario: Scenario, variation: Variation) -> Trace:
        varied = scenario.replace(parameters=variation | scenario.parameters)
        return self.loop.run_from_init(self.plant, varied)

    def worst(
        self, scenarios: Mapping[str, Scenario], traces: Mapping[str, Trace]
    ) -> dict[str, Worst]:
        found = {}
        for name, scenario in scenarios.items() if self.variations[1:] else ():
            each = [
                traces[name].metrics,
                *(self._run(scenario, v).metrics for v in self.variations[1:]),
            ]
            at = max(range(len(each)), key=lambda i: (each[i].overshoot_percent or 0, each[i].iae))
            found[name] = Worst(worst_of(each), self.variations[at], len(each))
        return found

    def checks(
        self,
        scenarios: Mapping[str, Scenario],
        traces: Mapping[str, Trace],
        random_runs: Iterable[tuple[Scenario, str]],
        swings: Swings,
    ) -> Iterator[Check]:
        stated = self.required.model_dump(exclude_none=True)
        if keys := [key for key in _STEP_KEYS if key in stated]:
            measured = list(self._steps(scenarios, traces))
            for key in keys:
                found = [
                    (getattr(m, key), where) for m, where in measured if getattr(m, key) is not None
                ]
                yield Check(
                    key, stated[key], *max(found, key=lambda pair: pair[0], default=_NO_STEP)
                )
        if keys := [key for key in MARGIN_KEYS if key in stated]:
            margins = list(self._margins())
            for key in keys:
                found = [(getattr(margin, MARGIN_KEYS[key]), where) for margin, where in margins]
                least = min(found, key=lambda pair: pair[0])
                yield self._after_steps(Check(key, stated[key], *least, is_floor=True), swings)
        if self.required.bounds or any(each.bounds for each in self.plant.signals.states.values()):
            yield self._failures(random_runs)

    def _steps(
        self, scenarios: Mapping[str, Scenario], traces: Mapping[str, Trace]
    ) -> Iterator[tuple[Metrics, str]]:
        runs = StepRuns(self.model, self.loop, self.plant, self.least_hold)
        ends = [{}, *self.plant.signals.disturbance_ends] if self.plant.signals.references else [{}]
        for (alone, words), variation, loads in product(
            runs.scenarios(scenarios, traces), self.variations, ends
        ):
            trace = runs.run(alone.replace(parameters=variation | alone.parameters), loads)
            if not (trace.early_end and self.tolerates_failures):
                yield trace.metrics, words + _with(variation | loads)

    def _after_steps(self, check: Check, swings: Swings) -> Check:
        """Rules can be far steeper away from rest, so a margin is also used up in a run."""
        plant, inputs = self.plant, self.plant.signals.inputs
        for place, name in enumerate(inputs if check.ok else ()):
            tried = []
            if check.key == "gain_margin":
                gain, rest = check.limit**_USED, plant.rest.inputs[name]
                tried = [
                    (gain, self.loop.with_gain(place, g, rest), plant) for g in (gain, 1 / gain)
                ]
            elif check.key == "delay_margin_s":
                delay = floor(_USED * check.limit / plant.period) * plant.period
                tried = [(delay, self.loop, _later(plant, name, delay))]
            for used, loop, own in tried:
                if swings(loop, own):
                    where = f"at {name}: with that, a step leaves the loop swinging"
                    return replace(check, found=used, where=where)
        return check

    def _margins(self) -> Iterator[tuple[ActuatorMargin, str]]:
        names, levels = self.plant.signals.references, trials.spread_levels(self.model, self.plant)
        points = (
            [dict(zip(names, row, strict=True)) for row in np.unique(levels[::3], axis=0).tolist()]
            if names
            else [{}]
        )
        points = [
            own | ends for ends in ({}, *self.plant.signals.disturbance_ends) for own in points
        ]
        for variation in self.variations:
            try:
                found = actuator_margins(self.model, self.plant.varied(variation), points)
            except NoGradientError as error:
                raise InputError(
                    f"requirements: margins need a linearised loop, and {error} has no slope"
                ) from None
            if not found:
                raise InputError(
                    "requirements: the loop has no margins, since no small change passes round it "
                    "at rest, as with an on/off controller, a dead zone or friction"
                )
            for margin in found:
                at = f", where {described(margin.references)}" if margin.references else ""
                state = "" if margin.is_stable else " (it has no stable rest there)"
                yield margin, f"at {margin.input}{at}{_with(variation)}{state}"

    def _failures(self, runs: Iterable[tuple[Scenario, str]]) -> Check:
        found = []
        for scenario, words in runs:
            trace = self.loop.run_from_init(self.plant, scenario)
            end = trace.early_end
            cause = self._left(trace) or (end and (end.text or "the plant runs away"))
            found.append(cause and f"{words}, {cause}".strip(", "))
        failed = [cause for cause in found if cause]
        where = f"{len(failed)} of {len(found)} random runs leave them"
        where += f". The first: {failed[0]}" if failed else ""
        return Check(
            "failure_percent", self.required.failure_percent, 100 * len(failed) / len(found), where
        )


def _later(plant: Plant, name: str, seconds: float) -> Plant:
    """With more dead time on one input."""
    inputs = plant.signals.inputs
    seconds = min(seconds + (inputs[name].dead_time_s or 0), (MAX_DELAY - 1) * plant.period)
    if not plant.inputs:
        return plant.replace(dead_time_s=seconds)
    return plant.replace(inputs={**inputs, name: inputs[name].replace(dead_time_s=seconds)})


def _with(variation: Variation) -> str:
    return f" with {described(variation)}" if variation else ""
