"""Levenberg-Marquardt on a model's errors, with a ridge that draws its rules together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fnc.base.arrays import Floats
from fnc.training.identification.dataset import Stretch
from fnc.training.identification.passes import Passes
from fnc.training.identification.stability import stabilised
from fnc.training.identification.structure import NarxLayout
from fnc.training.marquardt import LevenbergMarquardt, Quadratic, Schedule, solve

FLOOR = 1e-10  # a mean square error below this is as good as none
_PLAIN = 1e-4  # so much of the ridge acts on each factor by itself
# A one-step fit is a near start, so the first step is almost Gauss-Newton's own.
_DAMPING = Schedule(first=1e-6, least=1e-12, rise=8, fall=6, trials=9)


def disagreement(layout: NarxLayout, curvature: Floats) -> Floats:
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

    def sums(self, layout: NarxLayout, theta: Floats, rows: int) -> Quadratic:
        anchors = np.append(np.zeros(layout.factors), np.full(len(layout.grid.start), self.anchor))
        matrix = rows * (self.ridge * self.unit + np.diag(anchors))
        away = theta - layout.start
        pull = matrix @ away
        return Quadratic(matrix, -pull, float(away @ pull))

    def freedom(self, layout: NarxLayout, curvature: Floats) -> float:
        """How many of the penalised factors the data determine, rather than the ridge."""
        total = curvature + self.sums(layout, layout.start, 1).curvature
        held = solve(total + np.diag(_DAMPING.least * _scales(total)), self.ridge * self.unit)
        return float(layout.own_slots[1:].size - (0 if held is None else np.trace(held)))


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
    descent, slow = LevenbergMarquardt(_DAMPING), 0

    def attempt(trial: Floats) -> tuple[float, Floats]:
        trial = stabilised(layout, trial)
        return passes.squares(trial, stretches) + penalty.sums(layout, trial, rows).cost, trial

    for _ in range(epochs):
        model = passes.sums(theta, stretches) + penalty.sums(layout, theta, rows)
        found = descent.step(theta, model, layout.bounds(theta), _scales(model.curvature), attempt)
        if not found:
            break
        cost, theta = found
        slow = slow + 1 if cost > (1 - goal) * model.cost else 0
        if slow == 2 or cost < 0.01 * FLOOR * rows:
            break
    return theta


def _scales(curvature: Floats) -> Floats:
    """Marquardt's scaling, with a floor for parameters that no row depends on."""
    diagonal = curvature.diagonal()
    return diagonal + 1e-3 * diagonal.mean()
