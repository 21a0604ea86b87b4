"""The form of a model, and where each of its numbers stands in one vector of parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.training.grids import SmoothGrid
from fnc.training.identification.dataset import REACH

_FIRST_EDGE = 0.12  # of a dead zone, from zero


class Lags(NamedTuple):
    first: int
    length: int


class Premise(NamedTuple):
    """A regressor that rules test: the lag of `signal` that comes `offset` after its first."""

    signal: int
    offset: int
    terms: int


class Freedom(IntEnum):
    """Which factors differ from rule to rule, besides the constant. The others are shared."""

    TESTED = 0
    SAME_SIGNAL = 1
    ALL = 2


@dataclass(frozen=True)
class Structure:
    lags: tuple[Lags, ...]  # of each input, then of the output
    premises: tuple[Premise, ...] = ()  # sorted
    freedom: Freedom = Freedom.TESTED
    saturates: tuple[bool, bool] = (False, False)  # at the output's lowest and highest in the log
    whitened: bool = True  # whether training takes lasting errors for disturbances
    dead_zones: tuple[int, ...] = ()  # the inputs that have one
    friction: bool = False
    observed: bool = False  # past errors correct its run, so it may be unstable

    @property
    def is_linear(self) -> bool:
        return not (self.premises or self.dead_zones or self.friction)

    @property
    def rules(self) -> int:
        return math.prod(premise.terms for premise in self.premises)

    @property
    def regressors(self) -> list[tuple[int, int]]:
        """Each is a signal and a lag."""
        return [
            (signal, first + offset)
            for signal, (first, length) in enumerate(self.lags)
            for offset in range(length)
        ]


class NarxLayout:
    """Parameters are the shared factors, each rule's own, the centres, and the log widths.

    Then come both edges of each dead zone, the friction, and the observer's gains. `zeros` are
    where each signal's physical zero lies, which the first two are about.
    """

    def __init__(self, structure: Structure, zeros: Sequence[float] = ()) -> None:
        self.structure, self.zeros = structure, zeros
        self.regressors = np.array(structure.regressors, np.int64).T.copy()
        self.signals, self.lags = self.regressors
        self.width, self.depth = len(self.lags), int(self.lags.max())
        self.order = structure.lags[-1].length
        firsts = np.searchsorted(self.signals, range(len(structure.lags)))
        tested = {firsts[p.signal] + p.offset: p.terms for p in structure.premises}
        self.grid = SmoothGrid(tuple(tested.get(j, 1) for j in range(self.width)), "gauss")
        own = np.zeros(self.width + 1, bool)
        own[[*tested, -1]] = True
        if structure.freedom >= Freedom.SAME_SIGNAL:
            own[:-1] = np.isin(self.signals, self.signals[list(tested)])
        own |= structure.freedom == Freedom.ALL
        rules, shared = structure.rules, int((~own).sum())
        self.own_slots = shared + np.arange(rules * own.sum()).reshape(rules, -1)
        self.slots = np.empty((rules, self.width + 1), np.int64)
        self.slots[:, ~own], self.slots[:, own] = np.arange(shared), self.own_slots
        self.factors = shared + self.own_slots.size
        self.start = np.append(np.zeros(self.factors), self.grid.start)
        self.premises = slice(self.factors, len(self.start))
        self._add_extras()
        self.size = len(self.start)
        self.limits = np.where(structure.saturates, 1.0, REACH) * (-1, 1)
        # The kernel takes the regressors in the order of their factors: the shared ones first.
        order = np.argsort(self.slots[0, :-1])
        regressors = np.array([self.signals, self.lags, self.edges])[:, order]
        terms = np.argsort(order)[np.repeat(self.grid.inputs, self.grid.sizes).astype(np.int64)]
        members = np.array(self.grid.members, np.int64).reshape(rules, len(tested))
        self._arrays = np.ascontiguousarray(regressors), members, terms, shared

    @property
    def for_kernel(self) -> tuple[Any, ...]:
        regressors, *grid = self._arrays
        observer = self.observer, self.gains, self.drifts
        return regressors, self.limits, *grid, self.friction, self.zero, *observer

    def _add_extras(self) -> None:
        structure, first = self.structure, len(self.start)
        extras: list[tuple[float, float, float]] = []  # each one's start, least and most
        self.edges = np.full(self.width, -1, np.int64)  # the place of each regressor's lower edge
        for signal in structure.dead_zones:
            self.edges[self.signals == signal], zero = first + len(extras), self.zeros[signal]
            low, high = min(zero, 1) - _FIRST_EDGE, max(zero, -1) + _FIRST_EDGE
            # A side that the log does not reach keeps its edge at zero.
            extras.append((low, -1, zero) if low > -1 else (zero, zero, zero))
            extras.append((high, zero, 1) if high < 1 else (zero, zero, zero))
        self.friction = first + len(extras) if structure.friction else -1
        extras += [(0.0, 0.0, 1.0)] * structure.friction
        self.observer = first + len(extras)
        # A load that drifts needs one more gain, and then the share of it that lasts a sample.
        self.drifts = structure.observed and structure.whitened
        extras += [(0.0, -np.inf, np.inf)] * (self.order * structure.observed + self.drifts)
        extras += [(0.0, 0.0, 1.0)] * self.drifts
        self.gains = self.order * structure.observed + self.drifts
        starts, *self._extra_bounds = np.reshape(extras, (-1, 3)).T
        self.start = np.append(self.start, starts)
        self.zero = float(self.zeros[-1]) if structure.friction else 0.0

    def bounds(self, theta: Floats) -> tuple[Floats, Floats]:
        """How far one step may go. The factors have no limits."""
        endless = np.full(self.factors, np.inf)
        low, high = self.grid.bounds(theta[self.premises])
        least, most = self._extra_bounds
        return np.concatenate([-endless, low, least]), np.concatenate([endless, high, most])

    def consequents(self, theta: Floats) -> Floats:
        """(rules, regressors + 1), with the constant last."""
        return theta[self.slots]

    def feedback(self, theta: Floats) -> Floats:
        """The first rule's factors of past outputs."""
        return theta[self.slots[0, self.width - self.order : self.width]]
