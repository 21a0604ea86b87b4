"""The premises of a network: families of terms, with their parameters in one vector, `theta`.

Inputs are scaled to [-1, 1]. The bounds on `theta` keep terms ordered, overlapping and not too
steep, which is what 16-bit arithmetic needs.
"""

import math
from abc import ABC, abstractmethod
from itertools import accumulate

import numpy as np

from fnc.base.arrays import Floats, Ints

TermParameters = list[tuple[float, ...]]  # in the order of fnc.models.fuzzy.Term

_FURTHEST_CLUSTER = 1.2  # a centre stays near the range, where the data is


class Partition(ABC):
    """Grades come in groups, and each rule takes one grade from every group."""

    shape: str
    start: Floats

    def __init__(self, inputs: tuple[int, ...], sizes: tuple[int, ...]) -> None:
        self.inputs, self.sizes = inputs, sizes
        self.rules = math.prod(sizes)
        self.starts = np.array([0, *accumulate(sizes)], dtype=np.int64)
        self.members = combinations(sizes)

    @abstractmethod
    def grades(self, theta: Floats, x: Floats) -> Floats:
        """(grades, rows), for `x` of (inputs, rows)."""

    @abstractmethod
    def jacobian(self, theta: Floats, x: Floats, grades: Floats, pull: Floats) -> Floats:
        """The output's derivatives (parameters, rows), from those by the log of each grade."""

    @abstractmethod
    def bounds(self, theta: Floats) -> tuple[Floats, Floats]:
        """How far one step from `theta` may go. Any point between the two is valid."""

    @abstractmethod
    def terms(self, theta: Floats) -> list[TermParameters]:
        """The terms of each of `inputs`."""

    @abstractmethod
    def rule_terms(self) -> Ints:
        """Which term of each of `inputs` every rule tests."""


class Clusters(Partition):
    """One Gaussian per rule and input: all the centres, then the logs of the widths."""

    shape = "gauss"

    def __init__(self, inputs: tuple[int, ...], centres: Floats, widths: Floats) -> None:
        super().__init__(inputs, (len(centres),))
        # No rule's strength can then fall below exp(-600), so floats never underflow.
        narrowest = max(0.15, (1 + _FURTHEST_CLUSTER) * math.sqrt(len(inputs) / 1200))
        self._low = np.repeat([-_FURTHEST_CLUSTER, math.log(narrowest)], centres.size)
        self._high = np.repeat([_FURTHEST_CLUSTER, math.log(8)], centres.size)
        start = np.concatenate([centres.ravel(), np.log(np.maximum(widths, narrowest)).ravel()])
        self.start = start.clip(self._low, self._high)

    def _distances(self, theta: Floats, x: Floats) -> tuple[Floats, Floats]:
        centres, log_widths = theta.reshape(2, self.rules, -1, 1)
        scale = np.exp(-log_widths)
        return (x[list(self.inputs)] - centres) * scale, scale

    def grades(self, theta: Floats, x: Floats) -> Floats:
        z, _ = self._distances(theta, x)
        return np.exp(-0.5 * np.einsum("rin,rin->rn", z, z))

    def jacobian(self, theta: Floats, x: Floats, grades: Floats, pull: Floats) -> Floats:
        z, scale = self._distances(theta, x)
        pulled = z * pull[:, None]
        return np.concatenate([pulled * scale, pulled * z]).reshape(len(theta), -1)

    def bounds(self, theta: Floats) -> tuple[Floats, Floats]:
        return self._low, self._high

    def terms(self, theta: Floats) -> list[TermParameters]:
        by_input = theta.reshape(2, self.rules, -1).T.tolist()
        return [[(math.exp(width), centre) for centre, width in rules] for rules in by_input]

    def rule_terms(self) -> Ints:
        return np.repeat(self.members, len(self.inputs), axis=1)


def combinations(sizes: tuple[int, ...]) -> Ints:
    """Every way to take one row from each of some stacked groups; the last group runs fastest."""
    within = np.indices(sizes, dtype=np.int64).reshape(len(sizes), math.prod(sizes))
    return np.ascontiguousarray(within.T + np.cumsum([0, *sizes])[:-1])
