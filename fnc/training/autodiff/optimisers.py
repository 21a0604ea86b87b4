"""Three ways to move parameters within their bounds. Each yields its point after every epoch."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from math import exp, inf, log, sqrt

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.progress import Task
from fnc.training.autodiff.graph import Tape
from fnc.training.autodiff.kernels import Momentum
from fnc.training.marquardt import LevenbergMarquardt, Quadratic, Schedule

Cost = Callable[[Floats], float]
_CHUNK_CELLS = 2**21  # of the Jacobian at a time, which bounds its memory at 16 MB
_HALF_RATE = 200  # epochs; a rate that never fell would leave the weights circling the best
_STALLED, _MOST_STALLS = 1e-5, 3  # Levenberg-Marquardt ends after so many gains below this share
# Short first steps keep a design near its start; the kinks of min and max can take many trials.
_DAMPING = Schedule(first=0.1, least=1e-12, rise=4, fall=3, trials=12)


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


def squared_error(tape: Tape, x: Floats, y: Floats) -> Cost:
    return lambda point: float(np.mean(np.square(tape.outputs(point, x) - y)))


def momentum(
    tape: Tape,
    x: Floats,
    y: Floats,
    rates: Floats | float,
    momenta: Floats | float,
    batch: int,
    routing: str,
    seed: int,
) -> Iterator[Floats]:
    """Backpropagation with momentum. Each parameter may have its own rate and momentum."""
    random, zeros = np.random.default_rng(seed), np.zeros(len(tape.start))
    first_rates = zeros + rates
    state = Momentum(tape.start.copy(), zeros, first_rates, zeros + momenta, tape.low, tape.high)
    for epoch in itertools.count():
        order = random.permutation(len(x))
        state = state._replace(rate=first_rates / (1 + epoch / _HALF_RATE))
        tape.descend(state, x[order], y[order], batch, routing)
        yield state.point.copy()


def levenberg_marquardt(
    tape: Tape, x: Floats, y: Floats, ridge: float = 0.0, routing: str = "winner"
) -> Iterator[Floats]:
    """Damped Gauss-Newton steps. `ridge` pulls toward the start."""
    error, descent = squared_error(tape, x, y), LevenbergMarquardt(_DAMPING)

    def attempt(point: Floats) -> tuple[float, Floats]:
        return error(point) + ridge * float(np.square(point - tape.start).sum()), point

    (cost, point), stalls = attempt(tape.start), 0
    while stalls < _MOST_STALLS:
        curvature, slope = _normal_equations(tape, point, x, y, routing)
        scale = curvature.diagonal().max() + 1e-30
        curvature.flat[:: len(point) + 1] += ridge
        model = Quadratic(curvature, -slope - ridge * (point - tape.start), cost)
        if not (found := descent.step(point, model, (tape.low, tape.high), scale, attempt)):
            return
        cost, point = found
        stalls = stalls + 1 if model.cost - cost < _STALLED * model.cost else 0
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
    offspring = 8 + int(3 * log(count))
    weights = np.log((offspring + 1) / 2 / np.arange(1, offspring // 2 + 1))
    weights /= weights.sum()
    parents = 1 / float(weights @ weights)
    memory, learning = (parents + 2) / (count + parents + 5), min(parents / (3 * count), 0.2)
    mean, stride, spread, path = tape.start, 0.15, np.ones(count), np.zeros(count)
    while True:
        draws = random.standard_normal((offspring, count))
        children = (mean + stride * spread * draws).clip(tape.low, tape.high)
        fittest = np.argsort([cost(child) for child in children], kind="stable")[: len(weights)]
        mean = (weights @ children[fittest]).clip(tape.low, tape.high)
        path = (1 - memory) * path + sqrt(memory * (2 - memory) * parents) * weights @ draws[
            fittest
        ]
        stride = min(stride * exp(memory / 2 * (float(path @ path) / count - 1)), 1.0)
        spread = spread * np.sqrt(1 - learning + learning * weights @ draws[fittest] ** 2)
        yield min(mean, children[fittest[0]], key=cost)
