"""One step of a plant model, for use inside other numba kernels.

`model` is `Narx.arrays()`, and `history` has a row for each sample. Only `run` allocates. With `x`
as scratch, one value for each regressor, `step(model, history, n, x)` fills in row n. If
`model.lags` has a 0, that row must already hold the inputs.
"""

import math

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.jit import kernel
from fnc.models.narx_arrays import NarxArrays

_shared = kernel(inline="always")


@_shared
def beyond(value: float, low: float, high: float) -> float:
    """What a dead zone lets through."""
    return value - min(max(value, low), high)


@_shared
def _blend(model: NarxArrays, output: int, x: Floats) -> float:
    """The weighted average, with strengths in units of the greatest, so that none underflows."""
    top, total, weighted = -np.inf, 0.0, 0.0
    for rule in range(model.places[output, 0], model.places[output, 1]):
        log, value = 0.0, model.consequents[rule, x.size]
        for j in range(x.size):
            log -= 0.5 * model.sharpness[rule, j] * (x[j] - model.centres[rule, j]) ** 2
            value += model.consequents[rule, j] * x[j]
        share = math.exp(-abs(log - top)) if total else 0.0
        if log > top:
            top, total, weighted = log, total * share + 1, weighted * share + value
        else:
            total, weighted = total + share, weighted + share * value
    return weighted / total


@kernel
def step(model: NarxArrays, history: Floats, n: int, x: Floats) -> None:
    """Write the outputs of sample `n`, which is at least the longest lag."""
    for j in range(x.size):
        value = history[n - model.lags[j], model.signals[j]]
        value = beyond(value, model.dead_zones[j, 0], model.dead_zones[j, 1])
        x[j] = min(max(value, model.limits[j, 0]), model.limits[j, 1])
    for k in range(len(model.places)):
        value, column = _blend(model, k, x), model.places[k, 2]
        value = min(max(value, model.limits[x.size + k, 0]), model.limits[x.size + k, 1])
        history[n, column] = value = beyond(value, -model.ends[k, 0], model.ends[k, 0])
        output = history.shape[1] - len(model.places) + k
        if column != output:
            value += history[n - 1, output]
            history[n, output] = min(max(value, model.ends[k, 1]), model.ends[k, 2])


@kernel
def run(model: NarxArrays, history: Floats, first: int, free: bool) -> None:
    """Put predictions in place of the outputs from row `first` on."""
    x = np.empty(len(model.lags))
    for n in range(first, len(history)):
        # One step ahead it goes backwards, so that every row reads measured outputs.
        step(model, history, n if free else len(history) - 1 + first - n, x)


@kernel
def after_holding(model: NarxArrays, rows: Floats) -> None:
    """Put in place of each row of history the one that follows, had it been held for ever."""
    x, last = np.empty(len(model.lags)), max(model.lags.max(), 1)
    history = np.empty((last + 1, rows.shape[1]))
    for row in rows:
        history[last] = history[last - 1] = row
        for lag in model.lags:
            history[last - lag] = row
        step(model, history, last, x)
        row[:] = history[last]
