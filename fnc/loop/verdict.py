"""Whether a loop runs away, keeps swinging, leaves its bounds or misses its requirements.

It runs the integer reference, so needs no compiler. The verdict is sampled: it covers the
scenarios, and the runs that `fnc.loop.trials` chooses.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np

from fnc.base.arrays import Ints
from fnc.base.errors import prefixed
from fnc.compiler.library.contents import Library
from fnc.loop import signs, trials
from fnc.loop.controllers import FixedLoop, learns, require_loop
from fnc.loop.defaults import (
    default_scenarios,
    hold_samples,
    reference_ranges,
    spans,
    stairs,
    stirred,
)
from fnc.loop.demands import Check, Demands, Worst
from fnc.loop.running import Trace
from fnc.loop.settling import MOST_SWING, Behaviour, Ending, Lengths, hold
from fnc.loop.trials import Setting
from fnc.plants import Intent, Plant, Requirements, Scenario
from fnc.plants.uncertainty import corners, described
from fnc.training.identification.response import require_response

_MOST_KEPT = 4000  # samples, as test vectors
_FIRST_WINDOW = 256  # samples at least, so that a small limit cycle shows its whole swing
# Work is counted in the reference's operations, not timed, so that every machine agrees.
_WORK = 2e8  # for the longest hold: about a second
_PLANT_WORK, _FUNCTION_WORK = 100, 5000  # a step of a plant in numba, and of one in Python
_USUAL_SHARE = 1 / 32  # of the longest hold, so that all the levels cost about as much as it
_SETTLED = 4  # time constants
_SLOWEST_PLANT = 2**18  # samples that a plant is given to settle, which bounds the memory
_LEAST_HOLDS = 8  # the longest hold is at least so many times the plant's own settling
_STAIRS = (0.3, 0.8, 0.2, 0.6)  # as quantiles of a setting's levels
_LEARNING_STEPS = 100  # steps of the reference, after which a learner's weights have gone their way
_RANDOM_RUNS = (20, 200)  # the fewest and the most; between them, the work of two longest holds


@dataclass(frozen=True)
class Verdict:
    problems: tuple[str, ...]
    scenarios: Mapping[str, Scenario]  # the user's, or else the default ones
    traces: dict[str, Trace]  # of each scenario, under the integer reference
    inputs: Ints  # the codes of the first samples in each scenario, to keep as test vectors
    worst: dict[str, Worst]  # of each scenario, if the plant is uncertain
    checks: tuple[Check, ...]  # of the requirements


def judge_loop(
    library: Library,
    plant: Plant,
    scenarios: Mapping[str, Scenario],
    intent: Intent,
    requirements: Requirements | None = None,
) -> Verdict:
    """With no scenarios, it runs a staircase. Of a loop that is not sound, one problem is given."""
    if plant.narx:
        require_response(plant.narx, plant.driven)
    judge = _LoopJudge(library, plant, intent, requirements or Requirements())
    loop, demands, traces = judge.loop, judge.demands, {}
    are_own = bool(scenarios)
    scenarios = scenarios or default_scenarios(judge.model, plant, demands.least_hold)
    trips = []
    for name, scenario in scenarios.items():
        with prefixed(f"scenarios.{name}"):
            traces[name] = loop.run_from_init(plant, scenario)
        trips += [_tripped(f"in the scenario '{name}'")] * loop.has_tripped
    kept = 1 + _MOST_KEPT // len(scenarios)
    inputs = np.concatenate(
        [loop.input_codes(trace.part(slice(kept))) for trace in traces.values()]
    )
    with np.errstate(all="ignore"):
        problem = next(filter(None, chain(trips, judge.problems(scenarios, traces, are_own))), None)
        worst = demands.worst(scenarios, traces)
        checks = (
            ()
            if problem
            else tuple(demands.checks(scenarios, traces, judge.random_runs, judge.swings))
        )
    problems = [problem] if problem else [each.problem for each in checks if not each.ok]
    return Verdict(tuple(problems), scenarios, traces, inputs, worst, checks)


class _LoopJudge:
    def __init__(
        self, library: Library, plant: Plant, intent: Intent, requirements: Requirements
    ) -> None:
        self.model, self.plant, self.intent = require_loop(library.model), plant, intent
        self.learns, self.loop = learns(library), FixedLoop(library, plant)
        self.demands = Demands(self.model, self.loop, plant, requirements)
        self.references, self.spans = reference_ranges(self.model, plant), spans(self.model, plant)
        self.has_one_loop = len(self.references) == len(plant.signals.inputs) == 1
        self.hold = hold_samples(self.model, plant)
        step = self.loop.work_per_step + (_FUNCTION_WORK if plant.function else _PLANT_WORK)
        step += len(plant.motion.step.entries) if plant.equations else 0
        slowest = 1 / np.abs(plant.pole_rates).min(initial=np.inf)
        self.plant_samples = int(min(max(self.hold, _SETTLED * slowest), _SLOWEST_PLANT))
        longest = max(int(_WORK / step), _LEAST_HOLDS * self.plant_samples)
        first, usual = max(self.hold, _FIRST_WINDOW), int(longest * _USUAL_SHARE)
        self.lengths = Lengths(first, usual, longest, usual if intent.may_swing else longest)
        count = int(np.clip(longest / (2 * self.hold), *_RANDOM_RUNS))
        self.random_runs = trials.random_runs(self.model, plant, self.hold, count)
        self._curves: dict[Scenario, signs.SteadyCurve] = {}

    def problems(
        self, scenarios: Mapping[str, Scenario], traces: Mapping[str, Trace], are_own: bool
    ) -> Iterator[str | None]:
        """One for each trial, or None. It does no more work than is read."""
        for name, trace in traces.items():
            if are_own or not self.demands.tolerates_failures:
                yield self.demands.breach(trace, f"in the scenario '{name}'")
        settings = trials.settings(self.model, self.plant, scenarios, traces)
        for setting in settings:
            yield from self._steps_from_rest(setting)
        is_unstable = any(trials.is_unstable(self.plant, each.scenario) for each in settings)
        for name, scenario in scenarios.items():
            yield self._after(scenario, f" after the scenario '{name}'")
            for part in trials.cut_short(scenario, traces[name]) if is_unstable else ():
                yield self._after(part, f" {part.duration_s:g} s into the scenario '{name}'")
            for corner in corners(self.plant):
                varied = scenario.replace(parameters=corner | scenario.parameters)
                yield self._after(varied, f" after the scenario '{name}' with {described(corner)}")
        for setting in settings if self.references else ():
            yield self._after(*self._staircase(setting))

    def swings(self, loop: FixedLoop, plant: Plant) -> bool:
        """After a step to either end of the references; a regulator, after its starts."""
        if self.intent.may_swing:
            return False
        for seed, row in enumerate(trials.spread_levels(self.model, self.plant)[[0, -1]].tolist()):
            levels = dict(zip(self.references, row, strict=True))
            still = Scenario(duration_s=plant.period, references=levels, noise=0)
            run = stirred(self.model, plant, still, self.hold, seed)
            if hold(loop, run, plant, self.spans, self.lengths).behaviour is Behaviour.SWINGS:
                return True
        return False

    def _steps_from_rest(self, setting: Setting) -> Iterator[str | None]:
        """The first gets the longest hold unless it comes to rest, for the sake of slow loops."""
        endings = []
        lengths = (
            self.lengths._replace(usual=self.lengths.longest) if setting.is_main else self.lengths
        )
        for seed, row in enumerate(setting.levels[::-1].tolist()):
            levels = dict(zip(self.references, row, strict=True))
            still = setting.scenario.replace(references=levels)
            scenario = stirred(self.model, self.plant, still, self.hold, seed)
            endings.append(hold(self.loop, scenario, self.plant, self.spans, lengths))
            words = setting.words + (
                f", from {described(scenario.start)}" if scenario.start else ""
            )
            yield self._problem(endings[-1], setting.scenario, words)
            lengths = self.lengths
        furthest = max(endings, key=lambda ending: abs(ending.error) / ending.span)
        moves = any(each.command_travel or each.command != furthest.command for each in endings)
        is_far = abs(furthest.error) > MOST_SWING * furthest.span
        if moves or self.intent.may_run_away:
            return
        if self._needed_way(furthest, setting.scenario) if self.has_one_loop else is_far:
            cause = _cause(furthest, "The controller's gains may have the wrong sign")
            yield (
                f"the loop does not act: whatever the reference{setting.words}, the command stays "
                f"at {furthest.command:.4g}. At a reference of {furthest.level:.4g}, "
                f"{self._named(furthest)} is left at {furthest.output:.4g}. {cause}"
            )

    def _staircase(self, setting: Setting) -> tuple[Scenario, str]:
        """Large steps both ways, and for a learner many."""
        levels = np.quantile(setting.levels, _STAIRS, axis=0)
        if len(self.references) > 1:  # whole rows, which can be reached together
            levels = setting.levels[(np.array(_STAIRS) * len(setting.levels)).astype(int)]
        steps = len(levels)
        if self.learns:
            steps = int(np.clip(self.lengths.longest / self.hold, steps, _LEARNING_STEPS))
        scenario = setting.scenario.replace(
            references=stairs(self.plant, levels, self.hold),
            duration_s=steps * self.hold * self.plant.period,
        )
        return scenario, f" after {steps} steps of the reference{setting.words}"

    def _after(self, scenario: Scenario, words: str) -> str | None:
        ending = hold(self.loop, scenario, self.plant, self.spans, self.lengths)
        end_s = scenario.samples(self.plant.period) * self.plant.period
        made = sum(change.at_s < end_s for change in scenario.changes)
        signals, loads = self.plant.signals, ending.loads.tolist()
        still = trials.noiseless(scenario, self.plant, made).replace(
            load=0.0,
            loads=dict(zip(signals.inputs, loads, strict=False)),
            disturbances=dict(zip(signals.disturbances, loads[len(signals.inputs) :], strict=True)),
        )
        return self._problem(ending, still, words)

    def _named(self, ending: Ending) -> str:
        return "the output" if self.plant.is_single_loop else ending.name

    def _problem(self, ending: Ending, still: Scenario, words: str) -> str | None:
        trace, output = ending.trace, self._named(ending)
        levels = ", ".join(f"{trace.sensed[name][-1]:.4g}" for name in self.references)
        held = f" and the reference{'s' * (len(self.references) > 1)} held at {levels}"
        held = f"with no noise{held if levels else ''}{words}"
        if self.loop.has_tripped:
            return _tripped(held)
        if trace.early_end and trace.early_end.is_of_bounds and self.demands.tolerates_failures:
            return None  # the random runs say how often
        if breach := self.demands.breach(trace, held, only_faults=self.demands.tolerates_failures):
            return breach
        if ending.behaviour is Behaviour.SWINGS and not self.intent.may_swing:
            unit = "s" if self.model.period_s else "samples"
            whose = "the references'" if ending.name in trace.targets and levels else "its"
            cause = "The gains may be too high for the plant's lag, or the ports too coarse"
            return (
                f"the loop keeps swinging: {held}, {output} still swings by {ending.swing:.3g} "
                f"({ending.swing / ending.span:.0%} of {whose} span) after "
                f"{ending.samples * self.plant.period:,.6g} {unit}. {_cause(ending, cause)}. If it "
                "is meant to swing, as under an on/off controller, set may_swing = true under "
                "[loop] in fnc.toml"
            )
        if self.intent.may_run_away:
            return None
        cause = self._wrong_way(ending, still)
        if ending.behaviour is Behaviour.RUNS_AWAY:
            is_shown = abs(ending.error) > ending.span or not ending.hidden
            output, goes = (
                output if is_shown else f"the state {ending.hidden}",
                "grows without bound",
            )
            cause = (
                cause
                or "The gains do not stabilise this plant, or the actuator is too weak to hold it"
            )
        elif cause:
            goes = f"goes to {ending.output:.4g}"
            goes += f", under a command of {ending.command:.4g}" * self.has_one_loop
        else:
            return None
        return (
            f"the loop runs away: {held}, {output} {goes}. {cause}. If it is meant to run away, "
            "set may_run_away = true under [loop] in fnc.toml"
        )

    def _wrong_way(self, ending: Ending, still: Scenario) -> str:
        """How the controller pushes the plant away from its references, if it does."""
        if abs(ending.error) < max(MOST_SWING * ending.span, 2 * ending.swing):
            return ""  # it is near its reference, or on no one side of it
        if ending.name not in ending.trace.targets:
            return ""
        if not self.has_one_loop:
            stuck = signs.needless_limit(self.loop, ending, self.plant.varied(still.parameters))
            return (
                f"There {stuck}. Check the gains' signs, and which input serves which output"
                if stuck
                else ""
            )
        if (
            ending.behaviour is not Behaviour.RUNS_AWAY
            and self.plant.is_linear
            and trials.is_unstable(self.plant, still)
        ):
            return ""  # only the right sign can have held such a plant
        way = self._needed_way(ending, still)
        limits, (references,) = (
            signs.command_limits(self.loop, self.plant, still),
            self.references.values(),
        )
        if way and signs.opposes(self.loop, ending, way, limits, references, self.lengths.usual):
            return (
                "The controller has the wrong sign there: it moves the command the way that makes "
                "the error larger. Check the signs of its gains, and of the plant's"
            )
        return ""

    def _needed_way(self, ending: Ending, still: Scenario) -> int:
        if still not in self._curves:
            limits = signs.command_limits(self.loop, self.plant, still)
            self._curves[still] = signs.steady_curve(
                self.plant, still, limits, 2 * self.plant_samples
            )
        return signs.needed_way(self._curves[still], ending)


def _tripped(where: str) -> str:
    return (
        f"the guard trips: {where}, a saturated command brings no response, so the outputs go "
        "safe. If the plant can be that slow or that heavily loaded, raise time_s under [guard] in "
        "fnc.toml, or set enabled = false there"
    )


def _cause(ending: Ending, usual: str) -> str:
    if ending.sensor_failed:
        return "The measurement leaves its 'valid' range, so the controller gives its safe command"
    return usual
