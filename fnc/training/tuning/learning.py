"""Lowering the cost of any loop on a problem's runs, with held-out runs to say when it has helped.

Work is counted, not timed, so that the result does not depend on the machine. Its unit is about a
second of one core.
"""

from dataclasses import dataclass

import numpy as np

from fnc.base.arrays import Floats
from fnc.training.autodiff.lanes import LANES
from fnc.training.tuning.descent import evolve
from fnc.training.tuning.problem import FAILED, STEERED, Loop, Problem, Purpose
from fnc.training.tuning.pulls import WhitenedPulls

_OPERAND, _CALL = 0.62e-9, 2.2e-4  # the work of an operand in a sample's gradient, and of a step
_FORWARD = 1 / 3  # the share of that which a run without gradients takes
_LEAST_STEPS = 120  # that even the slowest plant gets
_RATE, _MOMENTUM = 0.1, 0.8
_WARMING = 50  # steps, over which the rate rises
_SCOUTING = 0.15  # of the work, for a search of gains and for each short trial after it
_CHECKS, _SLOWING = 8, 0.6  # on held-out runs, and what one that finds no gain does to the rate
_DIVERGED = 2.0  # times the least held-out cost so far
_FAILURE_WEIGHT = 2.0  # in choosing, a failed run also counts as so many wholly failed ones


@dataclass(frozen=True)
class Candidate:
    """A loop at a point. `merit` is its cost on the validation runs, so lower is better."""

    loop: Loop
    point: Floats
    merit: float


def judged(problem: Problem, loop: Loop, point: Floats | None = None) -> Candidate:
    point = loop.costs.start if point is None else point
    totals = loop.costs.totals(point, problem.cases(Purpose.VALIDATION))
    failures = _FAILURE_WEIGHT * problem.failure_cost * (totals[:, FAILED] > 0).mean()
    merit = np.nan_to_num(totals[:, STEERED].mean() + failures, nan=np.inf)
    return Candidate(loop, point, float(merit))


def best(*candidates: Candidate) -> Candidate:
    return min(candidates, key=lambda each: each.merit)


def learn(
    problem: Problem, loop: Loop, work: float, random: np.random.Generator, gains: int = 0
) -> Candidate:
    """By the method that the options name.

    The first `gains` parameters are searched alone beforehand, since the gradient of a loop that
    swings or sits at its limits does not point to one that works.
    """

    def improved(start: Candidate, work: float) -> Candidate:
        if problem.options.method == "search":
            return search(problem, start, work, random, stride=0.1)
        return descend(problem, start, work, random, is_far=bool(gains))

    start = judged(problem, loop)
    if not gains:
        return improved(start, work)
    scouted = search(problem, start, _SCOUTING * work, random, stride=1.0, held=slice(gains, None))
    # Gains that suit the model as it starts may not suit what it can become, so both are tried.
    ahead = best(*(improved(each, _SCOUTING * work) for each in (start, scouted)))
    return improved(ahead, (1 - 3 * _SCOUTING) * work)


def _steps(problem: Problem, loop: Loop, work: float, share: float) -> int:
    batch = _CALL + _OPERAND * loop.costs.operands * problem.steps * LANES
    steps = max(int(work / batch / share), _LEAST_STEPS)
    return min(steps, int((problem.options.iterations or steps) / share))


def search(
    problem: Problem,
    start: Candidate,
    work: float,
    random: np.random.Generator,
    stride: float,
    held: slice = slice(0),
) -> Candidate:
    """CMA-ES. All of a generation meet the same runs, and the next meets others.

    The parameters in `held` do not move.
    """
    costs, pool = start.loop.costs, problem.cases(Purpose.TRAINING)

    def values(points: list[Floats]) -> list[float]:
        cases = pool.taken(random.integers(len(pool.settings), size=LANES))
        return [float(costs.totals(point, cases)[:, STEERED].mean()) for point in points]

    evaluations = _steps(problem, start.loop, work, _FORWARD)
    bounds = np.column_stack([costs.low, costs.high])
    bounds[held] = start.point[held, None]
    found = evolve(values, start.point, bounds, stride, evaluations, random)
    return best(start, *(judged(problem, start.loop, point) for point in found))


def descend(
    problem: Problem, start: Candidate, work: float, random: np.random.Generator, is_far: bool
) -> Candidate:
    """Stochastic descent on whitened gradients. If it diverges, it goes back to its best."""
    costs, point, least = start.loop.costs, start.point, start
    if not len(point):
        return start
    steps, velocity, rate = _steps(problem, start.loop, work, 1), 0 * point, _RATE
    pulls = WhitenedPulls(start.loop, problem.cases(Purpose.TRAINING), random)
    for step in range(1, steps + 1):
        velocity = _MOMENTUM * velocity + (1 - _MOMENTUM) * pulls.at(point)
        pace = rate * min(1, step / _WARMING, 1.3 * (1 - step / steps))
        point = np.clip(point - pace * pulls.whitened(velocity, is_far), costs.low, costs.high)
        if pulls.has_exploded:
            point, velocity, rate = least.point, 0 * point, rate * _SLOWING**2
            pulls = WhitenedPulls(start.loop, pulls.pool, random)
        elif step * _CHECKS % steps < _CHECKS:
            now = judged(problem, start.loop, point)
            rate *= _SLOWING if now.merit > least.merit else 1
            least = best(least, now)
            point = least.point if now.merit > _DIVERGED * least.merit else point
    return least
