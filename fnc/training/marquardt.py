"""Levenberg-Marquardt steps within bounds, for every learner that minimises a sum of squares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.linalg.lapack import dposv

from fnc.base.arrays import Floats

Outcome = TypeVar("Outcome")

_AT_BOUND = 1e-9  # parameters are of the order of one, so less room than this is rounding


@dataclass(frozen=True)
class Quadratic:
    """Gauss and Newton's model: after a move m, the cost is near cost - 2 m·downhill + m·C·m."""

    curvature: Floats
    downhill: Floats
    cost: float

    def __add__(self, other: "Quadratic") -> "Quadratic":
        return Quadratic(
            self.curvature + other.curvature, self.downhill + other.downhill, self.cost + other.cost
        )


class Schedule(NamedTuple):
    """How the damping changes. It falls more slowly than it rises, so that it does not cycle."""

    first: float
    least: float
    rise: float  # the factor after a trial that fails
    fall: float  # the divisor after one that succeeds
    trials: int  # the most in one step


class LevenbergMarquardt:
    """One descent. It keeps its damping from step to step; the caller decides when to stop."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._damping = schedule, schedule.first

    def step(
        self,
        point: Floats,
        model: Quadratic,
        bounds: tuple[Floats, Floats],
        scale: Floats | float,
        attempt: Callable[[Floats], tuple[float, Outcome]],
    ) -> tuple[float, Outcome] | None:
        """What `attempt` gave for the first trial that costs less than `point`, if any does.

        `attempt` gives a trial's cost, and whatever the caller wants back. `scale` times the
        damping is added to the curvature's diagonal. A parameter that presses on a bound is held.
        """
        schedule, (low, high) = self._schedule, bounds
        free = np.flatnonzero(np.where(model.downhill > 0, high - point, point - low) > _AT_BOUND)
        if not len(free):
            return None
        curvature = model.curvature[free][:, free]
        scales = np.full(len(point), scale)[free]
        for _ in range(schedule.trials):
            damped = curvature.copy()
            damped.flat[:: len(free) + 1] += self._damping * scales
            if (move := solve(damped, model.downhill[free])) is not None:
                trial = point.copy()
                trial[free] += move
                cost, outcome = attempt(np.minimum(np.maximum(trial, low), high))
                if cost < model.cost:
                    self._damping = max(self._damping / schedule.fall, schedule.least)
                    return cost, outcome
            self._damping *= schedule.rise
        self._damping = 1.0  # should the caller change its cost and go on, short steps come first
        return None


def solve(matrix: Floats, sides: Floats) -> Floats | None:
    """For a positive definite matrix. None where rounding or overflow leaves no solution."""
    _, solution, failed = dposv(matrix, sides)
    return None if failed or not np.isfinite(solution).all() else solution
