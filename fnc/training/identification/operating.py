"""A plant model at a standstill: where it is, and the linear model that holds there."""

import numpy as np
from numpy.typing import NDArray

from fnc.base.arrays import Floats
from fnc.models.narx import Narx
from fnc.models.narx_arrays import NarxArrays


def drifts(model: Narx, points: Floats, arrays: NarxArrays | None = None) -> Floats:
    """As (points, outputs): the next move of each output, after each point was held for ever."""
    from fnc.models.narx_step import after_holding  # numba is slow to import

    rows, count = model.history(points), len(model.outputs)
    rows[:, len(model.inputs) : -count] = 0
    after_holding(arrays or model.arrays(), rows)
    return rows[:, -count:] - points[:, -count:]


def standstill(model: Narx, start: Floats) -> Floats:
    """One near `start`. The inputs move only if no outputs balance."""
    count, arrays = len(model.inputs), model.arrays()
    ranges = [*model.logged.input_limits, *(e.logged.output_range for e in model.equations)]
    middles, halves = np.mean(ranges, axis=1), np.ptp(ranges, axis=1) / 2
    reach = halves * np.where(np.arange(len(start)) < count, 1.0, 1.2)
    low, high = np.minimum(middles - reach, start), np.maximum(middles + reach, start)
    levels = [k for k, equation in enumerate(model.equations, count) if not equation.integrates]
    point = np.array(start, np.float64)
    for moving in (levels, [*range(count), *levels[:-1]]):
        nudges = np.vstack([0 * halves, 1e-6 * np.diag(halves)[moving]])
        for _ in range(30 * bool(moving)):
            now, *nudged = drifts(model, point + nudges, arrays) / halves[count:]
            if np.abs(now).max() < 1e-13:
                break
            move = np.linalg.lstsq((nudged - now).T / 1e-6, -now, rcond=1e-10)[0]
            point[moving] += move.clip(-0.3, 0.3) * halves[moving]
            point = point.clip(low, high)
    point[count:] = point[count:].clip(*np.transpose([each.range for each in model.outputs]))
    return point


def linearised(model: Narx, point: Floats, output: int = 0) -> Floats:
    """As (signals, lags): how the next output depends on each signal, at each lag, about a point.

    Dead zones, friction and clamps are passed over, so this holds while the plant is moving.
    """
    equation, own = model.equations[output], len(model.inputs) + output
    system, x = equation.system, []
    for each, signal in zip(equation.regressors, system.inputs, strict=True):
        value = 0.0 if each.change else point[each.signal]
        x.append(np.clip(value - np.clip(value, *each.dead_zone or (0, 0)), *signal.range))
    arrays = model.arrays()
    rules = slice(*arrays.places[output, :2])
    first = sum(len(each.regressors) for each in model.equations[:output])
    columns = slice(first, first + len(x))
    away, sharpness = x - arrays.centres[rules, columns], arrays.sharpness[rules, columns]
    logs, factors = -(sharpness * away**2).sum(axis=1) / 2, arrays.consequents[rules, columns]
    weights, values = np.exp(logs - logs.max()), factors @ x + arrays.consequents[rules, -1]
    weights /= weights.sum()
    slopes = weights @ (factors - (values - weights @ values)[:, None] * sharpness * away)
    found = np.zeros((len(model.rest), model.depth + 1))
    if equation.integrates:
        found[own, 1] = 1
    for each, slope in zip(equation.regressors, slopes, strict=True):
        found[each.signal, each.lag] += slope
        if each.change:
            found[each.signal, each.lag + 1] -= slope
    return found


def poles(model: Narx, point: Floats) -> NDArray[np.complex128]:
    """In z, of the whole model about a point."""
    count, outputs = len(model.inputs), range(len(model.outputs))
    factors = np.array([linearised(model, point, k)[count:, 1:] for k in outputs])
    order = int(np.flatnonzero(factors.any(axis=(0, 1))).max(initial=0)) + 1
    companion = np.eye(len(outputs) * order, k=-len(outputs))
    companion[: len(outputs)] = factors[..., :order].transpose(0, 2, 1).reshape(len(outputs), -1)
    return np.linalg.eigvals(companion).astype(np.complex128)
