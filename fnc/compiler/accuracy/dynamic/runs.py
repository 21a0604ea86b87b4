"""The audit of a model with a state, on runs."""

from collections.abc import Callable

import numpy as np

from fnc.base.arrays import Ints
from fnc.compiler.accuracy.dynamic.sequences import cases_for
from fnc.compiler.accuracy.dynamic.sizing import describe, free_run_error, trial_runs
from fnc.compiler.accuracy.dynamic.steps import StepErrors, StepJudge
from fnc.compiler.accuracy.judge import MOST_JUMPS
from fnc.compiler.accuracy.result import SEED, Accuracy
from fnc.compiler.lower.interface import Lowered
from fnc.models.dynamic import DynamicModel

_LIFELIKE, _WILD = 20_000, 10_000  # steps: a quarter more than sized the program


def audit_runs(
    model: DynamicModel, lowered: Lowered, tolerance: float, data: Ints, run: Callable[[Ints], Ints]
) -> Accuracy:
    """Recorded runs, lifelike ones and wild ones."""
    judge, rng = StepJudge(model, lowered, tolerance), np.random.default_rng(SEED)
    calm, rough = trial_runs(lowered, _LIFELIKE, _WILD, rng)
    unbroken = np.concatenate([data, calm])
    cases = cases_for(lowered, unbroken)
    results = run(cases)
    found: list[StepErrors] = [judge.errors(cases, results, rng)]
    for codes in (calm, rough):
        broken = cases_for(lowered, codes, takes_over=True)
        found.append(judge.errors(broken, run(broken), rng))
    wild_jumps, hard = found[-1].at_jumps, judge.hard_steps(cases, results, rng)
    found += [judge.errors_from(*hard, rng)] if len(hard[0]) else []
    worst, problems = max(found, key=lambda each: each.miss(tolerance)), []
    if worst.miss(tolerance) > 1:
        cause = describe(worst, lowered, tolerance)
        problems.append(f"{cause}, and the tolerance is {100 * tolerance:g}%")
    if wild_jumps > 2 * MOST_JUMPS:
        problems.append(f"{wild_jumps:.1%} of random steps lie at jumps")
    jumped, largest = max(each.at_jumps for each in found), max(found, key=lambda each: each.worst)
    excuse = f"up to {jumped:.2%} of steps, at a switch or a jump of a block"
    return Accuracy(
        error=largest.worst,
        chip_error=judge.chip_error(cases, results, largest.worst),
        input_rounding=judge.input_rounding(cases, results, rng),
        worst=largest.inputs[None],
        mixed=np.concatenate([data[:300], calm[:800], rough[:800], unbroken[300:], rough[800:]]),
        count=len(unbroken) + len(calm) + len(rough),
        exhaustive=False,
        jumps=(excuse,) if jumped else (),
        problems=tuple(problems),
        free_run_error=free_run_error(model, lowered, unbroken, results),
    )
