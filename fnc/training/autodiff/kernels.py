"""Values and gradients of a graph: the one place where its derivatives are written."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fnc.base.arrays import Floats
from fnc.base.jit import kernel

DOT, DIVIDE, POWER, EXP, SIGMOID, STEP, MIN, MAX, AND, OR = range(10)
WINNER, EQUAL, PROPORTIONAL = range(3)  # how AND and OR pass an error back
_TINY = 1e-150  # a divisor below this gives zero

Indices = NDArray[np.uint32]  # being unsigned, they spare numba its test for negative ones


class Nodes(NamedTuple):
    """Node n applies codes[n] to the nodes args[starts[n]:starts[n + 1]]."""

    codes: Indices
    starts: Indices
    args: Indices
    fixed: Indices  # worked out once for each point
    varying: Indices  # worked out for each row
    live: Indices  # those that depend on a parameter
    inputs: Indices
    parameters: Indices
    outputs: Indices


class Momentum(NamedTuple):
    """A descent with momentum. Each array has a value for each parameter."""

    point: Floats
    last_step: Floats
    rate: Floats
    momentum: Floats
    low: Floats
    high: Floats


@kernel
def _forward(tape: Nodes, nodes: Indices, values: Floats) -> None:
    codes, starts, args = tape.codes, tape.starts, tape.args
    for node in nodes:
        code, start, end = codes[node], starts[node], starts[node + 1]
        value = values[args[start]]
        if code == DOT:
            value = 0.0
            for k in range(start, end, 2):
                value += values[args[k]] * values[args[k + 1]]
        elif code == MIN or code == AND:  # noqa: SIM109
            for k in range(start + 1, end):
                value = min(value, values[args[k]])
        elif code == MAX or code == OR:  # noqa: SIM109
            for k in range(start + 1, end):
                value = max(value, values[args[k]])
        elif code == DIVIDE:
            divisor = values[args[start + 1]]
            value = value / divisor if abs(divisor) > _TINY else 0.0
        elif code == POWER:
            value = min(value ** values[args[start + 1]], 1 / _TINY)
        elif code == EXP:
            value = math.exp(value)
        elif code == SIGMOID:
            value = 1 / (1 + math.exp(-value))
        else:
            value = 1.0 if value >= 0 else 0.0
        values[node] = value


@kernel
def _claim(value: float, winner: float, routing: int) -> float:
    """An input's claim on the error of a min or max. Ties share it: the mean of a kink's sides."""
    if value == winner or routing == EQUAL:
        return 1.0
    return 0.0 if routing == WINNER else max(min(value, winner), 0.0) / max(value, winner, _TINY)


@kernel
def _backward(tape: Nodes, values: Floats, errors: Floats, routing: int) -> None:
    """Pass the errors at the outputs back to the parameters. The live nodes are left at zero."""
    codes, starts, args, live = tape.codes, tape.starts, tape.args, tape.live
    for place in range(len(live) - 1, -1, -1):
        node = live[place]
        error = errors[node]
        if error == 0:
            continue
        errors[node] = 0
        code, start, end, value = codes[node], starts[node], starts[node + 1], values[node]
        first, last = args[start], args[end - 1]
        if code == DOT:
            for k in range(start, end, 2):
                errors[args[k]] += error * values[args[k + 1]]
                errors[args[k + 1]] += error * values[args[k]]
        elif code >= MIN:
            way, claims = routing if code >= AND else WINNER, 0.0
            for k in range(start, end):
                claims += _claim(values[args[k]], value, way)
            for k in range(start, end):
                errors[args[k]] += error * _claim(values[args[k]], value, way) / claims
        elif code == DIVIDE and abs(values[last]) > _TINY:
            errors[first] += error / values[last]
            errors[last] -= error * value / values[last]
        elif code == POWER and values[first] > _TINY:
            errors[first] += error * value * values[last] / values[first]
            errors[last] += error * value * math.log(values[first])
        elif code == EXP:
            errors[first] += error * value
        elif code == SIGMOID:
            errors[first] += error * value * (1 - value)


@kernel
def _load(tape: Nodes, leaves: Indices, given: Floats, nodes: Indices, values: Floats) -> None:
    for k in range(len(leaves)):
        values[leaves[k]] = given[k]
    _forward(tape, nodes, values)


@kernel
def run(
    tape: Nodes, values: Floats, point: Floats, x: Floats, routing: int, y: Floats, slopes: Floats
) -> None:
    """Fill y (rows, outputs) and, unless it is empty, slopes (rows, outputs, parameters)."""
    parameters, outputs = tape.parameters, tape.outputs
    errors = np.zeros(len(values))
    _load(tape, parameters, point, tape.fixed, values)
    for row in range(len(x)):
        _load(tape, tape.inputs, x[row], tape.varying, values)
        for k in range(len(outputs)):
            y[row, k] = values[outputs[k]]
            if len(slopes):
                errors[outputs[k]] = 1.0
                _backward(tape, values, errors, routing)
                for p in range(len(parameters)):
                    slopes[row, k, p] = errors[parameters[p]]
                    errors[parameters[p]] = 0


@kernel
def descend(
    tape: Nodes, values: Floats, state: Momentum, x: Floats, y: Floats, batch: int, routing: int
) -> None:
    """One epoch of descent on ½ Σ (y - output)², in place."""
    parameters, outputs = tape.parameters, tape.outputs
    errors = np.zeros(len(values))
    for start in range(0, len(x), batch):
        end = min(start + batch, len(x))
        _load(tape, parameters, state.point, tape.fixed, values)
        for row in range(start, end):
            _load(tape, tape.inputs, x[row], tape.varying, values)
            for k in range(len(outputs)):
                errors[outputs[k]] += (values[outputs[k]] - y[row, k]) / batch
            _backward(tape, values, errors, routing)
        for p in range(len(parameters)):
            step = state.momentum[p] * state.last_step[p] - state.rate[p] * errors[parameters[p]]
            moved = min(max(state.point[p] + step, state.low[p]), state.high[p])
            state.last_step[p], state.point[p] = moved - state.point[p], moved
            errors[parameters[p]] = 0.0
