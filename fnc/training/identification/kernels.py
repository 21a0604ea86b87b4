"""The inner loops of identification.

A structure's rules form a grid and share most factors, which makes this forward pass
faster than that of a finished model. The tests hold the two to the same results.
"""

import math

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.base.jit import inlined, kernel
from fnc.models.narx_step import beyond

_FAST = {"reassoc", "contract"}


@inlined(fastmath=_FAST)
def _grades(x: Floats, terms: Ints, centres: Floats, sharpness: Floats, grades: Floats) -> None:
    """Those of each regressor's terms add up to 1, and so do their products, the rules' weights."""
    first = 0
    while first < len(terms):
        end, top, total = first, -np.inf, 0.0
        while end < len(terms) and terms[end] == terms[first]:
            grades[end] = -0.5 * sharpness[end] * (x[terms[end]] - centres[end]) ** 2
            top, end = max(top, grades[end]), end + 1
        for term in range(first, end):
            below = grades[term] - top
            grades[term] = 1.0 if below == 0 else math.exp(below) if below > -36 else 0.0
            total += grades[term]
        total = 1 / total
        for term in range(first, end):
            grades[term] *= total
        first = end


@kernel(fastmath=_FAST)
def predict(
    regressors: Ints,
    ends: Floats,
    members: Ints,
    terms: Ints,
    shared: int,
    friction: int,
    zero: float,
    observer: int,
    gain_count: int,
    drifts: bool,
    theta: Floats,
    history: Floats,
    free: bool,
    y: Floats,
    jacobian: Floats,
) -> None:
    """Predict `y`, the last rows of `history`, and fill `jacobian` if it has rows.

    Those before `theta` are a NarxLayout's, one by one, since numba is slow to take a tuple.
    """
    (signals, lags, edges), first, output = regressors, len(history) - len(y), history.shape[1] - 1
    (rules, axes), width, count = members.shape, len(lags), len(terms)
    own = width + 1 - shared
    premises = shared + rules * own
    factors = theta[shared:premises].copy().reshape(rules, own).T.copy()
    centres = theta[premises : premises + count]
    sharpness = np.exp(-2 * theta[premises + count : premises + 2 * count])
    x, slopes, grades, pulls = np.ones(width + 1), np.empty(width), np.empty(count), np.empty(count)
    weights, values = np.ones(rules), np.empty(rules)
    gains, errors = theta[observer : observer + gain_count * free], np.zeros(len(y))
    for n in range(len(y)):
        for j in range(width):
            x[j] = history[first + n - lags[j], signals[j]]
            if edges[j] >= 0:
                x[j] = beyond(x[j], theta[edges[j]], theta[edges[j] + 1])
        _grades(x, terms, centres, sharpness, grades)
        blend = wanted = 0.0
        for rule in range(rules):
            weight, value = 1.0, 0.0
            for axis in range(axes):
                weight *= grades[members[rule, axis]]
            if weight:
                for j in range(own):
                    value += theta[np.uint64(shared + rule * own + j)] * x[np.uint64(shared + j)]
            weights[rule], values[rule] = weight, value
            blend += weight * value
        for j in range(shared):
            wanted += theta[j] * x[j]
        for k in range(min(len(gains), n)):
            wanted += gains[k] * errors[n - 1 - k]
        wanted += blend
        y[n] = min(max(wanted, ends[0]), ends[1])
        is_held = free and y[n] != wanted
        if friction >= 0 and theta[friction] > 0:
            y[n] = zero + beyond(y[n] - zero, -theta[friction], theta[friction])
            is_held |= y[n] == zero
        if free:
            errors[n] = history[first + n, output] - y[n]
            history[first + n, output] = y[n]
            if len(gains) and np.isnan(errors[n]):  # not measured yet, so it is forecast
                errors[n] = theta[-1] * errors[n - 1] if drifts else 0.0
                y[n] += errors[n]
        if not len(jacobian):
            continue
        for p in range(premises if not is_held else 0, len(theta)):
            jacobian[n, np.uint64(p)] = 0.0
        if is_held:
            continue
        for j in range(shared):
            jacobian[n, j], slopes[j] = x[j], theta[j]
        for j in range(own - 1):
            slope = 0.0
            for rule in range(rules):
                slope += weights[rule] * factors[j, rule]
            slopes[shared + j] = slope
        for term in range(count):
            pulls[term] = 0.0
        for rule in range(rules):
            for j in range(own):
                place = np.uint64(shared + rule * own + j)  # unsigned, to spare a test for wrapping
                jacobian[n, place] = weights[rule] * x[np.uint64(shared + j)]
            for axis in range(axes):
                pulls[members[rule, axis]] += weights[rule] * (values[rule] - blend)
        for term in range(count):
            away = x[terms[term]] - centres[term]
            pull = pulls[term] * sharpness[term] * away
            jacobian[n, premises + term], jacobian[n, premises + count + term] = pull, pull * away
            slopes[terms[term]] -= pull
        if friction >= 0:
            jacobian[n, friction] = -np.sign(y[n] - zero)
        for j in range(width):
            if edges[j] >= 0 and x[j]:
                jacobian[n, edges[j] + (x[j] > 0)] -= slopes[j]
            if free and signals[j] == output and lags[j] <= n:
                _add(jacobian, n, slopes[j], n - lags[j])
        for k in range(min(len(gains), n)):
            jacobian[n, observer + k] += errors[n - 1 - k]
            _add(jacobian, n, -gains[k], n - 1 - k)


@inlined(fastmath=_FAST)
def _add(rows: Floats, to: int, factor: float, earlier: int) -> None:
    row, other = rows[to], rows[earlier]
    for p in range(len(row)):
        row[p] += factor * other[p]


@kernel
def whiten(rows: Floats, factors: Floats, first_share: float) -> None:
    """In place. The first rows have too few before them, and are only scaled."""
    for n in range(len(rows) - 1, len(factors) - 1, -1):
        for lag in range(len(factors)):
            _add(rows, n, -factors[lag], n - 1 - lag)
    rows[: len(factors)] *= first_share


@kernel
def accumulate(rows: Floats, kept: float) -> None:
    """In place: running sums, of which each row keeps that share of the one before."""
    for n in range(1, len(rows)):
        _add(rows, n, kept, n - 1)
