"""The step responses that requirements are judged on. Each is followed until it is over."""

from collections.abc import Iterator, Mapping

import numpy as np

from fnc.base.arrays import Floats
from fnc.loop import trials
from fnc.loop.controllers import FixedLoop
from fnc.loop.defaults import default_scenarios, hold_samples, stirred
from fnc.loop.running import Trace
from fnc.models.dynamic.controller import Controller
from fnc.plants import Plant, Scenario, measure
from fnc.plants.uncertainty import described

_STARTS = 16  # of a regulator
_LONGEST = 2**17  # samples, past which no hold is doubled
_STILL, _SAME = 0.005, 0.001  # of the output's travel: a late movement, and a change in a cycle
_SLOWING = 1.5  # a steady drift goes twice as far in twice the time


class StepRuns:
    def __init__(self, model: Controller, loop: FixedLoop, plant: Plant, least_hold: int) -> None:
        self.model, self.loop, self.plant = model, loop, plant
        self.hold = max(least_hold, hold_samples(model, plant))

    def scenarios(
        self, given: Mapping[str, Scenario], traces: Mapping[str, Trace]
    ) -> Iterator[tuple[Scenario, str]]:
        """The scenarios' steps alone: noise, and a load or a change in mid-step, are left out."""
        model, plant = self.model, self.plant
        if plant.signals.references:
            stepped = {name: _stepped(traces[name]) for name in given}
            own = {f"in the scenario '{name}'": given[name] for name in given if stepped[name]}
            if len(set().union(*stepped.values())) < len(plant.signals.references):
                own["on a staircase"] = self._staircase()
        else:
            own = {f"in the scenario '{name}'": each for name, each in given.items() if each.start}
            still = Scenario(duration_s=self.hold * plant.period, noise=0)
            for run in (stirred(model, plant, still, self.hold, seed) for seed in range(_STARTS)):
                yield run, f"from {described(run.start)}" if run.start else "after a push"
        for words, scenario in own.items():
            keys = "reference", "references", "start", "seed"
            kept = {key: getattr(scenario, key) for key in keys}
            duration = scenario.samples(plant.period) * plant.period
            yield trials.noiseless(scenario, plant, 0).replace(**kept, duration_s=duration), words

    def _staircase(self) -> Scenario:
        """Each stair lasts as long as the loop needs for the first."""
        stairs = default_scenarios(self.model, self.plant, self.hold)["staircase"]
        first = self.run(stairs.replace(duration_s=self.hold * self.plant.period, noise=0), {})
        return default_scenarios(self.model, self.plant, len(first.command))["staircase"]

    def run(self, scenario: Scenario, disturbances: Mapping[str, float]) -> Trace:
        """The loop first gets used to any `disturbances`, and the trace leaves that time out."""
        plant, count = self.plant, len(self.plant.signals.references)
        if not count:
            return self.loop.run_from_init(plant, scenario)
        scenario = scenario.replace(disturbances=scenario.disturbances | {**disturbances})
        steps, tail = scenario.world(plant).sensed[:, :count], self.hold
        columns = [
            list(plant.signals.outputs).index(r.of) for r in plant.signals.references.values()
        ]
        while True:
            lead = 2 * tail if disturbances else 0
            world = scenario.world(plant, lead + len(steps) + tail)
            world.sensed[:lead, :count] = world.outputs[0, columns]
            world.sensed[lead:, :count] = np.pad(steps, ((0, tail), (0, 0)), "edge")
            self.loop.reset()
            trace = self.loop.run(world, plant.varied(scenario.parameters))
            if len(trace.command) > lead:
                trace = trace.part(slice(lead, None))
            outputs = map(trace.followed, trace.targets)
            if trace.early_end or tail >= _LONGEST or all(_is_over(y, tail) for y in outputs):
                return trace
            tail *= 2


def _stepped(trace: Trace) -> set[str]:
    return {
        name
        for name, target in trace.targets.items()
        if measure(target, trace.followed(name), trace.command, 1).rise_time_s is not None
    }


def _is_over(output: Floats, tail: int) -> bool:
    """It has slowed nearly to a stop in its last `tail` samples, or goes round one cycle."""
    travel, before, last = np.ptp(output), output[-3 * tail // 4 : -tail // 2], output[-tail // 2 :]
    changes = np.abs([last.min() - before.min(), last.max() - before.max()])
    is_slowing = np.ptp(last) <= min(_SLOWING * np.ptp(before), _STILL * travel)
    return bool(is_slowing or changes.max() <= _SAME * travel)
