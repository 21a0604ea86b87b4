"""Terms that can be trained without losing their order or leaving a hole.

What is learned is a rising map of the range onto itself. Every corner, edge and centre moves with
it, so corners that meet stay together, and no two can pass each other.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fnc.models import curves
from fnc.models.fuzzy import Term
from fnc.models.shapes import SHAPES, singleton_at
from fnc.training.autodiff.graph import Graph, Node, NoGradientError, Reader, Value

# Factors on what the start had.
_GAP, _WIDTH, _EDGE_WIDTH, _EXPONENT = (1 / 3, 3.0), (0.75, 2.0), (0.4, 1.25), (0.6, 1.5)


class Warp:
    """The map. It is straight between `marks`, and leaves the ends of the range where they are."""

    def __init__(
        self, graph: Graph, ends: tuple[float, float], marks: Sequence[float], is_free: bool
    ) -> None:
        self.graph, (low, high) = graph, ends
        self.marks = sorted({low, high, *(mark for mark in marks if low < mark < high and is_free)})
        so_far = [graph.node(0)]
        for gap in np.diff(self.marks):
            factor = graph.parameter(1, *_GAP, is_free=len(self.marks) > 2)
            so_far.append(graph.dot([so_far[-1], factor], [1, gap]))
        inner = [low + (high - low) * (part / so_far[-1]) for part in so_far[1:-1]]
        self.moved = [graph.node(low), *inner, graph.node(high)]

    def __call__(self, x: float) -> Node:
        if len(self.marks) == 2 or not self.marks[0] < x < self.marks[-1]:
            return self.graph.node(x)
        k = int(np.searchsorted(self.marks, x, side="right")) - 1
        along = (x - self.marks[k]) / (self.marks[k + 1] - self.marks[k])
        return self.graph.dot(self.moved[k : k + 2], [1 - along, along]) if along else self.moved[k]

    def stretch(self, low: float, high: float) -> Node:
        """How much wider a part of the range has become."""
        return (self(high) - self(low)) / (high - low) if low < high else self.graph.node(1)


class Terms:
    """The fuzzy sets of one variable."""

    def __init__(
        self, graph: Graph, terms: Sequence[Term], ends: tuple[float, float], is_free: bool
    ) -> None:
        self.graph, self.terms, self.is_free = graph, terms, is_free
        places = [term.params[k] for term in terms for k in _places(term)]
        self.warp = Warp(graph, ends, places, is_free)
        self.params = [self._params(term) for term in terms]

    def trained(self, read: Reader) -> tuple[Term, ...]:
        return tuple(
            term.replace(params=tuple(map(read, params))) if self.is_free else term
            for term, params in zip(self.terms, self.params, strict=True)
        )

    def grade(self, index: int, x: Value) -> Node:
        term = self.terms[index]
        if term.shape not in _FORMULAS or singleton_at(term) is not None:
            raise NoGradientError(f"the shape of the term '{term.name}'")
        grade = _FORMULAS[term.shape](self.graph.node(x), *self.params[index])
        return grade if term.height == 1 else grade * term.height

    def _params(self, term: Term) -> list[Node]:
        given, places = term.params, _places(term)
        params = [self.warp(p) if k in places else self.graph.node(p) for k, p in enumerate(given)]
        if not self.is_free or term.shape == "points":
            return params
        if term.shape == "cosine":  # it has feet, and they must move with the map
            left, right = (self.warp(given[0] + side * given[1] / 2) for side in (-1, 1))
            return [(left + right) / 2, right - left]
        for k, name in enumerate(SHAPES[term.shape].parameters.split()):
            if k in places or not given[k]:
                continue
            centre = given[next((place for place in places if place > k), places[0])]
            if term.shape == "gbell" and name == "slope":
                params[k] = given[k] * self.graph.parameter(1, *_EXPONENT)
            elif name.startswith("slope"):
                reach = 4 / abs(given[k])
                wider = self.warp.stretch(centre - reach, centre + reach)
                params[k] = given[k] / (wider * self.graph.parameter(1, *_EDGE_WIDTH))
            else:  # it must still reach the neighbour that has moved further away
                reach = 2 * abs(given[k])
                sides = (centre - reach, centre), (centre, centre + reach)
                wider = self.graph.greatest([self.warp.stretch(*side) for side in sides])
                params[k] = given[k] * wider * self.graph.parameter(1, *_WIDTH)
        return params


def _places(term: Term) -> list[int]:
    """Which of a term's parameters are positions along the range."""
    if term.shape == "points":
        return list(range(0, len(term.params), 2))
    names = SHAPES[term.shape].parameters.split()
    return [k for k, name in enumerate(names) if not name.startswith(("sigma", "width", "slope"))]


def _ramp(x: Any, foot: Any, top: Any, way: int = 1) -> Any:
    """Not clipped. A vertical edge, whose two ends are one node, belongs to the top."""
    return x.graph.step((x - top) * way) if foot is top else (x - foot) / (top - foot)


def _clipped(grade: Any) -> Any:
    return np.maximum(np.minimum(grade, 1), 0)


def _polyline(x: Any, *params: Any) -> Any:
    corners = list(zip(params[::2], params[1::2], strict=True))
    rises = [_clipped(_ramp(x, a[0], b[0])) * (b[1] - a[1]) for a, b in pairwise(corners)]
    return x.graph.total([corners[0][1], *rises])


def _spline(ramp: Any) -> Any:
    along = _clipped(ramp)
    return 2 * np.square(along) - 4 * np.square(np.maximum(along - 0.5, 0))


def _sigmoid(x: Any, slope: Any, centre: Any) -> Any:
    return x.graph.sigmoid(slope * (x - centre))


def _two_gaussians(x: Any, *p: Any) -> Any:
    return curves.gauss(np.minimum(x, p[1]), *p[:2]) * curves.gauss(np.maximum(x, p[3]), *p[2:])


def sigmoid_neurons(x: Any, *p: Any) -> Any:
    """One neuron, or the difference of two, from the parameters of `sig` or `dsig`."""
    return abs(_sigmoid(x, *p[:2]) - _sigmoid(x, *p[2:])) if p[2:] else _sigmoid(x, *p)


_FORMULAS: dict[str, Callable[..., Any]] = {
    "tri": lambda x, a, b, c: np.maximum(np.minimum(_ramp(x, a, b), _ramp(x, c, b, -1)), 0),
    "trap": lambda x, a, b, c, d: _clipped(np.minimum(_ramp(x, a, b), _ramp(x, d, c, -1))),
    "lins": lambda x, foot, top: _clipped(_ramp(x, foot, top)),
    "linz": lambda x, top, foot: 1 - _clipped(_ramp(x, top, foot)),
    "points": _polyline,
    "gauss": curves.gauss,
    "gauss2": _two_gaussians,
    "gbell": curves.gbell,
    "sig": sigmoid_neurons,
    "dsig": sigmoid_neurons,
    "psig": lambda x, *p: _sigmoid(x, *p[:2]) * _sigmoid(x, *p[2:]),
    "s": lambda x, foot, top: _spline(_ramp(x, foot, top)),
    "z": lambda x, top, foot: _spline(_ramp(x, foot, top, -1)),
    "pi": lambda x, a, b, c, d: _spline(_ramp(x, a, b)) * _spline(_ramp(x, d, c, -1)),
}
