"""The inner loop of identification: a run of a model, with its derivatives by the parameters.

It gives what `fnc.models.narx_step` does, but reads the parameters in place and keeps each rule's
weight for the derivatives. Through that module's kernels, identification took 40% longer.
"""

import math

from fnc.base.arrays import Floats, Ints
from fnc.base.jit import kernel


@kernel(fastmath={"reassoc", "contract"})
def run(
    history: Floats,
    first: int,
    free: bool,
    signals: Ints,
    lags: Ints,
    tested: Ints,
    members: Ints,
    slots: Ints,
    theta: Floats,
    limits: Floats,
    scratch: Floats,
    y: Floats,
    jacobian: Floats,
) -> None:
    """Predict `y` from row `first` on, and fill `jacobian` (rows, parameters) if it has rows.

    The arrays are those of a NarxLayout. `scratch` has six rows, each as long as `theta` or longer.
    """
    width, output = signals.size, history.shape[1] - 1
    rules, terms = slots.shape[0], members.max() + 1 if tested.size else 0
    centres = theta.size - 2 * terms
    x, weights, values, slopes, scales, z = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
        scratch[5],
    )
    for term in range(terms):
        scales[term] = math.exp(-theta[centres + terms + term])
    x[width] = 1.0
    for n in range(y.size):
        for j in range(width):
            fed_back = free and signals[j] == output and lags[j] <= n
            x[j] = y[n - lags[j]] if fed_back else history[first + n - lags[j], signals[j]]
        top = -math.inf
        for rule in range(rules):
            log = value = 0.0
            for k in range(tested.size):
                term = members[rule, k]
                z[term] = (x[tested[k]] - theta[centres + term]) * scales[term]
                log -= 0.5 * z[term] * z[term]
            for j in range(width + 1):
                value += theta[slots[rule, j]] * x[j]
            weights[rule], values[rule], top = log, value, max(top, log)
        total = blend = 0.0
        for rule in range(rules):
            weights[rule] = 1.0 if weights[rule] == top else math.exp(weights[rule] - top)
            total += weights[rule]
            blend += weights[rule] * values[rule]
        blend /= total
        y[n] = min(max(blend, limits[0]), limits[1])
        if not jacobian.shape[0]:
            continue
        row = jacobian[n]
        for p in range(row.size):
            row[p] = 0.0
        if free and y[n] != blend:
            continue
        for j in range(width + 1):
            slopes[j] = 0.0
        for rule in range(rules):
            weight = weights[rule] / total
            for j in range(width + 1):
                row[slots[rule, j]] += weight * x[j]
                slopes[j] += weight * theta[slots[rule, j]]
            for k in range(tested.size):
                term = members[rule, k]
                pull = weight * (values[rule] - blend) * z[term]
                row[centres + term] += pull * scales[term]
                row[centres + terms + term] += pull * z[term]
                slopes[tested[k]] -= pull * scales[term]
        for j in range(width if free else 0):
            if signals[j] == output and lags[j] <= n:
                earlier, slope = jacobian[n - lags[j]], slopes[j]
                for p in range(row.size):
                    row[p] += slope * earlier[p]
