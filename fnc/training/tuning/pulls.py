"""The direction of a descent on random runs: their gradients, clipped and whitened."""

import numpy as np

from fnc.base.arrays import Floats
from fnc.training.autodiff.lanes import LANES
from fnc.training.autodiff.recurrence import Cases
from fnc.training.tuning.problem import FAILED, STEERED, Loop

_REFRESH, _REMEMBERED = 20, 100  # steps between two whitenings, and steps that each looks back on
# The least variance, as a share of the mean. A low one lets parameters move where few runs hold
# them, which is quick but dangerous: it falls while no run fails, and leaps when one does.
_FLOOR, _FLOOR_STEPS = (1e-6, 1e-2), (0.5, 4.0)
_CLIP = 2.0  # no run pulls harder than this many typical ones
_STEEPEST = 100.0  # nor than this many typical costs, or the typical pull could grow without end
_EXPLODED = 0.3  # the share of sound runs that are steeper, once the loop has turned chaotic
_PRIORITY = 0.5, 30.0  # how much less and more often than a typical run one may be drawn
_KEPT = 0.8  # of a run's priority at each draw, so that one which was hard stays under watch
_PATIENCE = 20  # failures in a row that halve it, since some starts cannot be saved


class WhitenedPulls:
    """Mean gradients of LANES runs, and the inverse root of the single runs' covariance.

    Runs that pulled hard are drawn more often and count for less each time. So the rare ones that
    decide the cost keep their due, though an exploding gradient is clipped. A failed run pulls
    with all the strength allowed, since its gradient says nothing of what the failure costs.
    """

    def __init__(self, loop: Loop, pool: Cases, random: np.random.Generator) -> None:
        self.costs, self.pool, self.random = loop.costs, pool, random
        self.priorities, self.failures = np.ones(len(pool.settings)), np.zeros(len(pool.settings))
        self.covariance, self.count = np.zeros((len(loop.costs.start),) * 2), 0
        self.root: Floats | None = None
        self.damping = np.eye(len(self.covariance))
        self.recent: list[Floats] = []
        self.floor, self.has_failed = _FLOOR[1], False
        self.typical_cost, self.steep_share = 0.0, 0.0

    @property
    def has_exploded(self) -> bool:
        return self.steep_share > _EXPLODED

    def whitened(self, pulls: Floats, is_far: bool) -> Floats:
        """No longer than 1, since where all runs agree a full step would overshoot.

        Unless it has far to go, as a user's design may, it is shorter still along what moves a
        run's cost by more than that cost.
        """
        step = 0 * pulls if self.root is None else pulls @ self.root
        length = max(1.0, float(np.linalg.norm(step)))
        return (step if is_far else step @ self.damping) / length

    def at(self, point: Floats) -> Floats:
        sums, places = np.cumsum(self.priorities), np.arange(LANES) + self.random.random(LANES)
        runs = np.searchsorted(sums, places / LANES * sums[-1])
        totals, pulls = self.costs.gradients(point, self.pool.taken(runs))
        pulls[~(np.abs(pulls).max(axis=1) < 1e100)] = 0
        self.count += 1
        has_failed, lengths = totals[:, FAILED] > 0, np.linalg.norm(pulls, axis=1)
        cost = float(np.nan_to_num(np.median(totals[:, STEERED])))
        self.typical_cost += (cost - self.typical_cost) / min(self.count, _REMEMBERED)
        room = _STEEPEST * self.typical_cost / (lengths + 1e-100)
        self.steep_share += 2 * (np.mean(~has_failed & (room < 1)) - self.steep_share) / _REMEMBERED

        if self.root is None:
            sizes = lengths / (np.median(lengths) or 1)
        else:
            sizes = np.linalg.norm(pulls @ self.root, axis=1) / len(point) ** 0.5
        weights = sums[-1] / len(sums) / self.priorities[runs]
        most = np.minimum(_CLIP / (sizes + 1e-100), room)
        pulls *= np.where(has_failed, most, np.minimum(weights, most))[:, None]
        self._prioritise(runs, sizes, has_failed)
        self.recent.append(pulls)
        if self.count % _REFRESH == _REFRESH // 3:
            self._refresh()
        return np.where(has_failed, 1, 1 - has_failed.mean()) @ pulls / LANES

    def _prioritise(self, runs: np.ndarray, sizes: Floats, has_failed: np.ndarray) -> None:
        urgent = _PRIORITY[1] / (1 + self.failures[runs] / _PATIENCE)
        usual = np.maximum(sizes, _KEPT * self.priorities[runs])
        self.priorities[runs] = np.where(has_failed, urgent, usual).clip(*_PRIORITY)
        self.has_failed |= bool(has_failed.any())
        self.failures[runs] = has_failed * (self.failures[runs] + 1)

    def _refresh(self) -> None:
        pulls, share = np.vstack(self.recent), len(self.recent) / min(self.count, _REMEMBERED)
        self.covariance += share * (pulls.T @ pulls / len(pulls) - self.covariance)
        self.floor = float(np.clip(self.floor * _FLOOR_STEPS[self.has_failed], *_FLOOR))
        values, vectors = np.linalg.eigh(self.covariance)
        if values[-1] > 0:
            self.root = vectors / np.sqrt(values + self.floor * values.mean()) @ vectors.T
            self.damping = vectors / (1 + np.abs(values) / self.typical_cost**2) @ vectors.T
        self.recent, self.has_failed = [], False
