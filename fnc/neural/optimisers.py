"""Three ways to move parameters within their bounds. Each yields its point after every epoch."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from math import exp, inf, log, sqrt

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from fnc.base.arrays import Floats
from fnc.base.progress import Task
from fnc.neural.graph import Tape

Cost = Callable[[Floats], float]
_CHUNK_CELLS = 2**21
_HALF_RATE = 200  # epochs; a rate that never fell would leave the weights circling the best
_STALLED = 1e-5  # of the cost; a smaller gain ends Levenberg-Marquardt


def best_of(
    start: Floats,
    points: Iterable[Floats],
    cost: Cost,
    epochs: int,
    patience: int | None = None,
    goal: float = -inf,
) -> tuple[Floats, list[float]]:
    """The point with the least cost, the start included, and the cost at each epoch."""
    best, best_epoch, costs = start, 0, [cost(start)]
    with Task("training", epochs) as task:
        for epoch, point in enumerate(itertools.islice(points, epochs), 1):
            costs.append(cost(point))
            if costs[-1] < costs[best_epoch]:
                best, best_epoch = point, epoch
            if costs[-1] <= goal or epoch - best_epoch >= (patience or epochs):
                break
            task.advance()
    return best, costs


def one_thread() -> threadpool_limits:
    """These matrices are too small to share out, and sums in one order are repeatable."""
    return threadpool_limits(1, "blas")


def squared_error(tape: Tape, x: Floats, y: Floats) -> Cost:
    return lambda point: float(np.mean(np.square(tape.outputs(point, x) - y)))


def momentum(
    tape: Tape,
    x: Floats,
    y: Floats,
    rates: ArrayLike,
    momenta: ArrayLike,
    batch: int,
    routing: str,
    seed: int,
) -> Iterator[Floats]:
    """Backpropagation with momentum. Each parameter may have its own rate and momentum."""
    rows = np.broadcast_arrays(tape.start, 0.0, rates, momenta, tape.low, tape.high)
    state, random = np.array(rows, float), np.random.default_rng(seed)
    for epoch in itertools.count():
        order, state[2] = random.permutation(len(x)), rows[2] / (1 + epoch / _HALF_RATE)
        tape.descend(state, x[order], y[order], batch, routing)
        yield state[0].copy()


def levenberg_marquardt(
    tape: Tape, x: Floats, y: Floats, ridge: float = 0.0, routing: str = "winner"
) -> Iterator[Floats]:
    """Damped Gauss-Newton steps. `ridge` pulls toward the start."""
    error = squared_error(tape, x, y)

    def cost(point: Floats) -> float:
        return error(point) + ridge * float(np.square(point - tape.start).sum())

    point, now, damping, stalls = tape.start, cost(tape.start), 0.1, 0
    while stalls < 3:
        curvature, slope = _normal_equations(tape, point, x, y, routing)
        slope += ridge * (point - tape.start)
        free = ~((point <= tape.low) & (slope > 0) | (point >= tape.high) & (slope < 0))
        curvature, size = curvature[np.ix_(free, free)], curvature.diagonal().max() + 1e-30
        for _ in range(12):
            damped = curvature + (ridge + damping * size) * np.eye(len(curvature))
            trial = point.copy()
            trial[free] -= np.linalg.solve(damped, slope[free])
            if (then := cost(trial.clip(tape.low, tape.high, out=trial))) < now:
                break
            damping *= 4
        else:
            return
        stalls = stalls + 1 if now - then < _STALLED * now else 0
        point, now, damping = trial, then, max(damping / 3, 1e-12)
        yield point


def _normal_equations(
    tape: Tape, point: Floats, x: Floats, y: Floats, routing: str
) -> tuple[Floats, Floats]:
    curvature, slope = np.zeros((len(point), len(point))), np.zeros(len(point))
    size = max(_CHUNK_CELLS // (len(point) * y.shape[1]), 1)
    for start in range(0, len(x), size):
        given, slopes = tape.slopes(point, x[start : start + size], routing)
        slopes = slopes.reshape(-1, len(point))
        slopes[np.abs(slopes) < 1e-30] = 0  # their products would be slow subnormal numbers
        curvature += slopes.T @ slopes
        slope += (given - y[start : start + size]).ravel() @ slopes
    return curvature / y.size, slope / y.size


def evolution(tape: Tape, cost: Cost, seed: int) -> Iterator[Floats]:
    """An evolution strategy that adapts its stride and each parameter's spread. No gradient."""
    random, count = np.random.default_rng(seed), len(tape.start)
    brood = 8 + int(3 * log(count))
    weights = np.log((brood + 1) / 2 / np.arange(1, brood // 2 + 1))
    weights /= weights.sum()
    parents = 1 / float(weights @ weights)
    memory, learning = (parents + 2) / (count + parents + 5), min(parents / (3 * count), 0.2)
    mean, stride, spread, path = tape.start, 0.15, np.ones(count), np.zeros(count)
    while True:
        draws = random.standard_normal((brood, count))
        children = (mean + stride * spread * draws).clip(tape.low, tape.high)
        fittest = np.argsort([cost(child) for child in children], kind="stable")[: len(weights)]
        mean = (weights @ children[fittest]).clip(tape.low, tape.high)
        path = (1 - memory) * path + sqrt(memory * (2 - memory) * parents) * weights @ draws[
            fittest
        ]
        stride = min(stride * exp(memory / 2 * (float(path @ path) / count - 1)), 1.0)
        spread = spread * np.sqrt(1 - learning + learning * weights @ draws[fittest] ** 2)
        yield min(mean, children[fittest[0]], key=cost)
