"""Bounds on a Sugeno output over boxes of its inputs."""

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.firing import Firing
from fnc.models.rulebase import Output, RuleBase

_LEAST_WEIGHT = 1e-300  # of the strongest: a rule that fires at all is never rounded away


def can_enclose(output: Output) -> bool:
    return output.is_sugeno and all(term.shape != "formula" for term in output.terms)


class Enclosure:
    """For an output whose rules conclude constants or planes."""

    def __init__(self, firing: Firing, index: int) -> None:
        system: RuleBase = firing.system
        output, conclusions = system.outputs[index], system.conclusions(index)
        self.firing, self.index = firing, index
        self.averages = output.method == "weighted_average"
        self.planes = np.zeros((len(conclusions), len(system.inputs) + 1))
        for plane, (_, then) in zip(self.planes, conclusions, strict=True):
            params = output.terms[then.term].params
            plane[-len(params) :] = params

    def most(self, sign: float, low: Floats, high: Floats) -> Floats:
        """The most that sign × output can be in each box, or -inf where no rule can fire.

        The corners are (boxes, inputs).
        """
        slopes, constants = sign * self.planes[:, :-1], sign * self.planes[:, -1:]
        values = slopes.clip(min=0) @ high.T + slopes.clip(max=0) @ low.T + constants
        logs = self.firing.level_bounds(self.index, low.T, high.T)
        top = logs[:, 1].max(axis=0, initial=-np.inf)
        fires = top > -np.inf
        if not self.averages:
            weights = np.exp2(np.where(values > 0, logs[:, 1], logs[:, 0]))
            return np.where(fires, (weights * values).sum(axis=0), -np.inf)
        least, most = np.exp2(logs - np.where(fires, top, 0)).transpose(1, 0, 2)
        most = np.where(logs[:, 1] > -np.inf, np.maximum(most, _LEAST_WEIGHT), 0)
        return _greatest_mean(values, least, most)


def _greatest_mean(values: Floats, least: Floats, most: Floats) -> Floats:
    """It gives the greatest values their most weight, and the rest their least (Karnik-Mendel)."""
    order = np.argsort(-values, axis=0)
    values, least, extra = (np.take_along_axis(a, order, 0) for a in (values, least, most - least))
    weights = least.sum(axis=0) + extra.cumsum(axis=0)
    moments = (least * values).sum(axis=0) + (extra * values).cumsum(axis=0)
    means = np.divide(moments, weights, out=np.full_like(moments, -np.inf), where=weights > 0)
    return means.max(axis=0, initial=-np.inf)
