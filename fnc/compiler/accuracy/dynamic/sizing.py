"""Sizes each static block on its own, then tries the whole; finer each time that it misses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import floor, inf, log2

import numpy as np

from fnc.base.arrays import Ints
from fnc.base.errors import VerificationError
from fnc.compiler.accuracy.dynamic.sequences import (
    cases_for,
    random_run,
    realistic_run,
    reference_results,
)
from fnc.compiler.accuracy.dynamic.statics import Sensitivity, sensitivity
from fnc.compiler.accuracy.dynamic.steps import StepErrors, StepJudge
from fnc.compiler.accuracy.study import Miss, Sized, Sizer, Study
from fnc.compiler.accuracy.vectors import place_of, readings, to_values
from fnc.compiler.lower.dynamic.sums import is_long
from fnc.compiler.lower.interface import Lowered, anchors, input_ports, lower
from fnc.compiler.lower.plan import NARROW_GRADE, WIDE, DiagramPlan, SizedBlock, Survey
from fnc.models.dynamic import DynamicModel
from fnc.models.dynamic.blocks import Static
from fnc.models.dynamic.wiring import Wiring
from fnc.models.kinds import StaticModel
from fnc.models.readings import respond

_ROOM = 0.65  # of the tolerance, since verification samples and searches afresh
_RANDOM_STEPS, _REALISTIC_STEPS = 8000, 16_000  # steps of a trial; the audit then runs others
_MOST_WORDS = 4_000_000  # of results held at once
_FINE_COUNTS = (-(2**19), 2**19)  # of a block's input, where 15 bits are too few
# After the first try: the share of the tolerance that all blocks may use, and the arithmetic.
_LADDER = ((1, NARROW_GRADE), (1 / 3, NARROW_GRADE), (1 / 3, WIDE), (1 / 16, WIDE), (1 / 128, WIDE))


@dataclass(frozen=True)
class _DiagramTrial:
    sized: Sized
    errors: StepErrors
    miss: float  # of single steps, in tolerances
    run_miss: float  # the same for a soft sensor's free run
    sensitivities: Callable[[], list[Sensitivity]]


class DynamicStudy(Study):
    model: DynamicModel

    def sized(self, tolerance: float, size: Sizer, misses: Sequence[Miss]) -> Sized:
        """A soft sensor feeds its own errors back, so it is refined until its free run is close."""
        trials, refused = [], [miss.plan for miss in misses]
        for trial in self._trials(tolerance, size):
            if trial.sized.plan in refused:
                trial = replace(trial, miss=inf)
            if max(trial.miss, trial.run_miss) <= _ROOM:
                return trial.sized
            trials.append(trial)
        if passed := [trial for trial in trials if trial.miss <= 1]:
            return min(passed, key=lambda trial: max(trial.miss, trial.run_miss)).sized
        nearest = min(trials, key=lambda trial: trial.miss)
        raise VerificationError(
            f"'{self.model.name}' cannot meet a tolerance of {100 * tolerance:g}%: with the widest "
            f"words, {describe(nearest.errors, nearest.sized.lowered, tolerance)}. What would "
            "help: a looser --tolerance, or ranges that are nearer to what the signals reach"
        )

    def _trials(self, tolerance: float, size: Sizer) -> Iterator[_DiagramTrial]:
        """Most controllers pass at once. Else each block is as fine as its sensitivity asks."""
        statics = [b for b in self.model.as_controller().blocks if isinstance(b, Static)]

        @cache
        def sized(number: int, share: float, fine: bool) -> SizedBlock:
            try:
                return _sized(statics[number].model, share * tolerance, fine, size)
            except VerificationError:  # it cannot be that fine, but the whole may still pass
                if share == 1:
                    raise
                return sized(number, min(4 * share, 1), False)

        def plan(blocks: dict[str, SizedBlock], bits: int) -> DiagramPlan:
            return DiagramPlan(Survey((), ()), tolerance, tolerance, bits, blocks=blocks)

        tried = [
            plan({b.name: sized(i, 1 / 2, False) for i, b in enumerate(statics)}, NARROW_GRADE)
        ]
        if any(map(is_long, Wiring(self.model.as_controller()).blocks)):
            yield self._trial(replace(tried[0], lean=True), statics)
        yield (first := self._trial(tried[0], statics))
        sensitivities = first.sensitivities()
        for budget, bits in _LADDER:
            # High gains alone can be at fault, and wide blocks cost far more than wide sums.
            if (wider := plan(tried[0].blocks, bits)) not in tried:
                tried.append(wider)
                yield self._trial(wider, statics)
            each, blocks = budget / max(len(statics), 1), {}
            for i, found in enumerate(sensitivities):
                share = 2.0 ** floor(log2(min(each / max(found.of_outputs, 1e-9), budget / 2)))
                is_fine = found.input_rounding > each * tolerance / 2
                blocks[statics[i].name] = sized(i, share, is_fine)
            if (next_plan := plan(blocks, bits)) not in tried:
                tried.append(next_plan)
                yield self._trial(next_plan, statics)

    def _trial(self, plan: DiagramPlan, statics: list[Static]) -> _DiagramTrial:
        sized, rng = Sized.of(lower(self.model, plan), plan), np.random.default_rng(0)
        lowered = sized.lowered
        calm, rough = trial_runs(lowered, _REALISTIC_STEPS, _RANDOM_STEPS, rng)
        judge = StepJudge(self.model, lowered, plan.tolerance)
        cases = [cases_for(lowered, codes, takes_over=True) for codes in (calm, rough)]
        runs = [(each, reference_results(judge.reference, each)) for each in cases]
        found, hard = [judge.errors(*run, rng) for run in runs], judge.hard_steps(*runs[0], rng)
        if statics:
            found.append(judge.errors_from(hard, rng))
        errors = max(found, key=lambda each: each.miss(plan.tolerance))
        unbroken = reference_results(judge.reference, cases_for(lowered, calm))
        run = free_run_error(self.model, lowered, calm, unbroken) or 0.0

        def sensitivities() -> list[Sensitivity]:
            snapshots = [judge.state_map.snapshots(*run) for run in runs]
            snapshots.append(judge.state_map.running(*hard))
            return [sensitivity(judge.state_map, snapshots, block) for block in statics]

        misses = errors.miss(plan.tolerance), run / plan.tolerance
        return _DiagramTrial(sized, errors, *misses, sensitivities)


def trial_runs(
    lowered: Lowered, calm: int, rough: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """So many realistic and random steps, or fewer if the state is large."""
    share = min(_MOST_WORDS / lowered.program.words("state") / calm, 1)
    ports = lowered.inputs
    return realistic_run(ports, int(share * calm), rng), random_run(ports, int(share * rough), rng)


def free_run_error(
    model: DynamicModel, lowered: Lowered, codes: Ints, results: Ints
) -> float | None:
    """How far a soft sensor strays from the float model's own run, as a share of its span."""
    if not model.runs_free:
        return None
    expected = respond(model, readings(lowered.inputs, codes), model.evaluate)
    gaps = np.abs(to_values(lowered.outputs, results) - expected)
    return float(gaps.max() / model.outputs[0].span)


def describe(errors: StepErrors, lowered: Lowered, tolerance: float) -> str:
    if errors.worst / tolerance < errors.miss(tolerance):
        return f"{errors.drifting} typically moves {errors.drift:.1%} more or less than it should"
    at = place_of(lowered.inputs, errors.inputs)
    return f"{errors.place} is off by {100 * errors.worst:.2g}% after one step, at {at}"


def as_block(model: StaticModel, fine: bool) -> StaticModel:
    """Inside a controller a model has no ports, so any counts of its own are dropped."""
    inputs = [
        signal.replace(counts=_FINE_COUNTS if fine and not anchors(signal) else None)
        for signal in model.inputs
    ]
    outputs = [output.replace(counts=None) for output in model.outputs]
    return model.replace(inputs=tuple(inputs), outputs=tuple(outputs))


def _sized(model: StaticModel, tolerance: float, fine: bool, size: Sizer) -> SizedBlock:
    model = as_block(model, fine)
    return SizedBlock(model, input_ports(model), size(model, tolerance).plan)
