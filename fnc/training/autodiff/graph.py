"""Writes a formula as a graph of scalar operations, which the kernels run and differentiate."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.curves import logistic
from fnc.training.autodiff import kernels
from fnc.training.autodiff.kernels import (
    AND,
    DIVIDE,
    DOT,
    EXP,
    MAX,
    MIN,
    OR,
    POWER,
    SIGMOID,
    STEP,
    Momentum,
    Nodes,
)

ROUTINGS = {"winner": kernels.WINNER, "equal": kernels.EQUAL, "proportional": kernels.PROPORTIONAL}
_LEAF = -1


class NoGradientError(Exception):
    """The message names the part of a model through which no error can be passed back."""


@dataclass(frozen=True, eq=False)
class Node(np.lib.mixins.NDArrayOperatorsMixin):
    """A number in a graph. It answers numpy's functions, so the float models' formulas take it."""

    graph: Graph
    index: int

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any) -> Node:
        return _FUNCTIONS[ufunc.__name__](self.graph, *args)

    def __eq__(self, other: object) -> bool:
        """Whether the two are one node, and so equal at every point."""
        return self is other

    def clip(self, low: float, high: float) -> Node:
        return self.graph.apply(MIN, self.graph.apply(MAX, self, low), high)


@logistic.register
def _logistic(value: Node) -> Node:
    return value.graph.apply(SIGMOID, value)


Value = Node | float
Reader = Callable[[Node], float]

_FUNCTIONS: dict[str, Callable[..., Node]] = {
    "add": lambda g, a, b: g.total([a, b]),
    "subtract": lambda g, a, b: g.dot([a, b], [1, -1]),
    "negative": lambda g, a: g.dot([a], [-1]),
    "multiply": lambda g, a, b: g.dot([a], [b]),
    "square": lambda g, a: g.dot([a], [a]),
    "divide": lambda g, a, b: g.apply(DIVIDE, a, b),
    "power": lambda g, a, b: g.apply(POWER, a, b),
    "sqrt": lambda g, a: g.apply(POWER, a, 0.5),
    "exp": lambda g, a: g.apply(EXP, a),
    "greater_equal": lambda g, a, b: g.apply(STEP, a - b),
    "absolute": lambda g, a: g.apply(MAX, a, -a),
    "minimum": lambda g, a, b: g.apply(MIN, a, b),
    "maximum": lambda g, a, b: g.apply(MAX, a, b),
}


class Graph:
    def __init__(self, inputs: int) -> None:
        self._nodes: list[tuple[int, tuple[int, ...]]] = []
        self._known: dict[tuple[int, tuple[int, ...]], Node] = {}
        self._constants: dict[float, Node] = {}
        self._parameters: list[tuple[int, float, float, float]] = []
        self.inputs = [self._append(_LEAF, ()) for _ in range(inputs)]

    def node(self, value: Value) -> Node:
        if isinstance(value, Node):
            return value
        if value not in self._constants:
            self._constants[value] = self._append(_LEAF, ())
        return self._constants[value]

    def parameter(self, start: float, low: float, high: float, is_free: bool = True) -> Node:
        """A number to learn, which should be of the order of one. Its bounds take in its start."""
        if not is_free:
            return self.node(start)
        node = self._append(_LEAF, ())
        self._parameters.append((node.index, start, min(low, start), max(high, start)))
        return node

    def apply(self, code: int, *args: Value) -> Node:
        key = code, tuple(self.node(arg).index for arg in args)
        if key not in self._known:
            self._known[key] = self._append(*key)
        return self._known[key]

    def dot(self, values: Sequence[Value], weights: Sequence[Value]) -> Node:
        pairs = [part for pair in zip(values, weights, strict=True) for part in pair]
        return self.apply(DOT, *pairs) if pairs else self.node(0)

    def total(self, values: Sequence[Value]) -> Node:
        return self.dot(values, [1] * len(values))

    def greatest(self, values: Sequence[Value]) -> Node:
        """A max that always gives its true derivative."""
        return self.apply(MAX, *values)

    def all_of(self, grades: Sequence[Value]) -> Node:
        """A min neuron, which passes its error back in the chosen way."""
        return self.apply(AND, *grades) if grades[1:] else self.node(grades[0] if grades else 1)

    def any_of(self, grades: Sequence[Value]) -> Node:
        return self.apply(OR, *grades) if grades[1:] else self.node(grades[0] if grades else 0)

    def tape(self, outputs: Sequence[Node]) -> Tape:
        varies = {node.index for node in self.inputs}
        learns = {parameter[0] for parameter in self._parameters}
        fixed, varying, live = [], [], []
        for index, (code, args) in enumerate(self._nodes):
            if not varies.isdisjoint(args):
                varies.add(index)
                varying.append(index)
            elif code != _LEAF:
                fixed.append(index)
            if not learns.isdisjoint(args):
                learns.add(index)
                live.append(index)
        values = np.zeros(len(self._nodes))
        values[[node.index for node in self._constants.values()]] = list(self._constants)
        places, start, low, high = np.reshape(self._parameters, (-1, 4)).T.copy()
        lists = {
            "codes": [code for code, _ in self._nodes],
            "starts": np.cumsum([0, *(len(args) for _, args in self._nodes)]),
            "args": [arg for _, args in self._nodes for arg in args],
            "fixed": fixed,
            "varying": varying,
            "live": live,
            "inputs": [node.index for node in self.inputs],
            "parameters": places,
            "outputs": [node.index for node in outputs],
        }
        nodes = Nodes(**{name: np.array(part).astype(np.uint32) for name, part in lists.items()})
        return Tape(nodes, values, start, low, high)

    def _append(self, code: int, args: tuple[int, ...]) -> Node:
        self._nodes.append((code, args))
        return Node(self, len(self._nodes) - 1)


@dataclass(frozen=True)
class Tape:
    """A finished graph. A `point` is a value for each of its parameters."""

    nodes: Nodes
    values: Floats
    start: Floats
    low: Floats
    high: Floats

    def outputs(self, point: Floats, x: Floats) -> Floats:
        return self._run(point, x, "winner", slope_rows=0)[0]

    def slopes(self, point: Floats, x: Floats, routing: str = "winner") -> tuple[Floats, Floats]:
        """The outputs, and their derivatives as (rows, outputs, parameters)."""
        return self._run(point, x, routing, len(x))

    def reader(self, point: Floats) -> Reader:
        """Gives the value of any node that does not depend on an input."""
        self.outputs(point, np.empty((0, 0)))
        values = self.values.tolist()
        return lambda node: values[node.index]

    def descend(self, state: Momentum, x: Floats, y: Floats, batch: int, routing: str) -> None:
        kernels.descend(self.nodes, self.values, state, x, y, batch, ROUTINGS[routing])

    def _run(
        self, point: Floats, x: Floats, routing: str, slope_rows: int
    ) -> tuple[Floats, Floats]:
        count, x = len(self.nodes.outputs), np.ascontiguousarray(x, float)
        y, slopes = np.empty((len(x), count)), np.empty((slope_rows, count, len(point)))
        kernels.run(self.nodes, self.values, point, x, ROUTINGS[routing], y, slopes)
        return y, slopes
