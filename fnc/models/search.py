"""Local search over a box, for functions that have kinks and jumps."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from fnc.base.arrays import Floats

_TRIALS = 8  # for each point in each round
_STARTS, _ROUNDS = 8, 30  # for each extreme
_FIRST_STEP = 0.1  # as a share of the box


def climb(
    score: Callable[[Floats], Floats],
    starts: Floats,
    low: ArrayLike,
    high: ArrayLike,
    rounds: int,
    rng: np.random.Generator,
) -> Floats:
    """Move each row of `starts` uphill within the box. No point ends lower than it began.

    `score` gives a number for each row, NaN being the worst. It is called once a round, with whole
    copies of the population one after another: row i belongs to start `i % len(starts)`.
    """
    low, high = np.asarray(low, dtype=float), np.asarray(high, dtype=float)
    points = np.clip(starts, low, high)
    count, width = points.shape
    if not count:
        return points
    best = np.fmax(score(points), -np.inf)
    steps, everyone = np.full(count, _FIRST_STEP), np.arange(count)
    for _ in range(rounds):
        # Moves along few axes follow ridges and faces; mixed sizes recover from a poor step.
        axes = rng.random((_TRIALS, count, width))
        moving = axes <= np.maximum(axes.min(axis=2, keepdims=True), rng.random((_TRIALS, 1, 1)))
        sizes = steps * np.exp2(rng.uniform(-3, 2, (_TRIALS, count)))
        moves = rng.standard_normal(axes.shape) * moving * sizes[:, :, None]
        trials = np.clip(points + moves * (high - low), low, high)
        scores = np.fmax(score(trials.reshape(-1, width)), -np.inf).reshape(_TRIALS, count)
        winner = scores.argmax(axis=0), everyone
        better = scores[winner] > best
        points[better], best[better] = trials[winner][better], scores[winner][better]
        steps = np.where(better, np.minimum(np.sqrt(2 * steps * sizes[winner]), 0.5), steps / 2)
    return points


def scan(
    score: Callable[[Floats], Floats], starts: Floats, choices: Sequence[Floats], sweeps: int = 1
) -> Floats:
    """Move each row of `starts` to the best of one axis's choices, for each axis in turn.

    It crosses the plateaus on which `climb` is lost. Rows reach `score` as they do there.
    """
    points, everyone = starts.copy(), np.arange(len(starts))
    for axis, values in [*enumerate(choices)] * sweeps:
        trials = np.repeat(points[None], 1 + len(values), axis=0)
        trials[1:, :, axis] = values[:, None]
        scores = np.fmax(score(trials.reshape(-1, points.shape[1])), -np.inf)
        points = trials[scores.reshape(len(trials), -1).argmax(axis=0), everyone]
    return points


def extremes(
    values: Callable[[Floats], Floats],
    x: Floats,
    low: ArrayLike,
    high: ArrayLike,
    rng: np.random.Generator,
) -> Floats:
    """Where each column of `values` is lowest and then highest, climbing from the best of `x`.

    The rows are in that order, two for each column. NaN is no value.
    """

    def heights(points: Floats) -> Floats:
        found = values(points)
        return np.fmax(np.stack([-found, found], axis=2).reshape(len(points), -1), -np.inf)

    def score(points: Floats) -> Floats:
        """All goals are climbed at once, each by its own starts."""
        found, rows = heights(points), np.arange(len(points))
        return found[rows, rows // _STARTS % found.shape[1]]

    starts = np.concatenate([x[_best_distinct(column)] for column in heights(x).T])
    ends = climb(score, starts, low, high, _ROUNDS, rng)
    return ends[heights(ends).argmax(axis=0)]


def _best_distinct(heights: Floats) -> list[int]:
    """Rows with different heights, so that the starts are not all on one plateau."""
    rows = np.unique(-heights, return_index=True)[1]
    return np.resize(rows[:_STARTS], _STARTS).tolist()
