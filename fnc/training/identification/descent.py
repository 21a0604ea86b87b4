"""Levenberg-Marquardt on a model's errors, with a ridge that draws its rules together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from fnc.base.arrays import Floats
from fnc.training.identification.dataset import Stretch
from fnc.training.identification.passes import Passes, Sums
from fnc.training.identification.stability import stabilised
from fnc.training.identification.structure import Layout

FLOOR = 1e-10  # a mean square error below this is as good as none
_PLAIN = 1e-4  # so much of the ridge acts on each factor by itself


def disagreement(layout: Layout, curvature: Floats) -> Floats:
    """The matrix of a unit ridge, given the mean curvature of the errors.

    It measures how the output would change if one rule's departure from the rules' mean held
    everywhere. So a ridge means the same for slow plants and for fast ones.
    """
    rules, own = layout.own_slots.shape
    block = slice(layout.own_slots[0, 0], layout.factors)
    metric = curvature[block, block].reshape(rules, own, rules, own).sum(axis=(0, 2))
    metric += _PLAIN * np.diag(metric.diagonal())
    matrix = np.zeros((layout.size, layout.size))
    matrix[block, block] = np.kron(np.eye(rules) - 1 / rules, metric) / rules
    return matrix


@dataclass(frozen=True)
class Penalty:
    """What is added to the mean square error."""

    unit: Floats  # from `disagreement`
    ridge: float
    anchor: float  # on premises, for leaving their start

    def sums(self, layout: Layout, theta: Floats, rows: int) -> Sums:
        anchors = np.append(np.zeros(layout.factors), np.full(len(layout.grid.start), self.anchor))
        matrix = rows * (self.ridge * self.unit + np.diag(anchors))
        away = theta - layout.start
        pull = matrix @ away
        return Sums(matrix, -pull, float(away @ pull))

    def freedom(self, layout: Layout, curvature: Floats) -> float:
        """How many of the penalised factors the data determine, rather than the ridge."""
        total = curvature + self.sums(layout, layout.start, 1).curvature
        held = np.trace(solve(_damped(total, 1e-12), self.ridge * self.unit))
        return float(layout.own_slots[1:].size - held)


def descend(
    passes: Passes,
    stretches: Sequence[Stretch],
    penalty: Penalty,
    theta: Floats,
    epochs: int,
    goal: float,
) -> Floats:
    """Stop early after two epochs running that each gain less than the share `goal`."""
    layout, rows = passes.layout, sum(map(len, stretches))
    damping, slow = 1e-6, 0
    for _ in range(epochs):
        total = passes.sums(theta, stretches) + penalty.sums(layout, theta, rows)
        low, high = layout.grid.bounds(theta[layout.factors :])
        total = _held_at_bounds(total, theta[layout.factors :], low, high)
        for _ in range(9):
            trial = theta + solve(_damped(total.curvature, damping), total.downhill)
            trial[layout.factors :] = trial[layout.factors :].clip(low, high)
            trial = stabilised(layout, trial)
            cost = passes.squares(trial, stretches) + penalty.sums(layout, trial, rows).squares
            if cost < total.squares:
                break
            damping *= 8
        else:
            break
        theta, damping = trial, max(damping / 6, 1e-12)
        slow = slow + 1 if cost > (1 - goal) * total.squares else 0
        if slow == 2 or cost < 0.01 * FLOOR * rows:
            break
    return theta


def _held_at_bounds(total: Sums, premises: Floats, low: Floats, high: Floats) -> Sums:
    """The sums with no say for premises that press against a bound."""
    first = len(total.downhill) - len(premises)
    room = np.where(total.downhill[first:] > 0, high - premises, premises - low)
    free = np.append(np.ones(first), np.where(room > 1e-9, 1.0, 0.0))
    curvature = total.curvature * np.outer(free, free) + np.diag(1 - free)
    return Sums(curvature, total.downhill * free, total.squares)


def _damped(curvature: Floats, damping: float) -> Floats:
    diagonal = curvature.diagonal()
    return curvature + np.diag(damping * (diagonal + 1e-3 * diagonal.mean()))


def solve(matrix: Floats, sides: Floats) -> Floats:
    """Zero where rounding or overflow leaves no solution."""
    _, solution, failed = dposv(matrix, sides)
    return np.zeros(sides.shape) if failed or not np.isfinite(solution).all() else solution
