"""The fuzzification network: one or two sigmoid neurons, fitted to a membership function."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.models.curves import dsig, sig
from fnc.models.fuzzy import Input, Term
from fnc.models.shapes import breakpoints, grade, singleton_at
from fnc.neural.given import grades_of, numbers_of
from fnc.training.autodiff.graph import Graph, Node
from fnc.training.autodiff.optimisers import best_of, levenberg_marquardt, squared_error

_POINTS = 401  # along a range: enough to show the edges of a narrow term
_POOR_FIT = 0.25  # of a grade; a term that is off by more is another shape, and gets a note


@dataclass(frozen=True)
class SigmoidFit:
    """`term` is an ordinary `sig` or `dsig` term. The errors are in grades, at the given points."""

    term: Term
    rmse: float
    worst: float

    @property
    def neurons(self) -> list[tuple[float, float]]:
        """(w, θ) of each neuron σ(w·x - θ). Of two, the second is subtracted."""
        params = self.term.params
        return [(w, w * centre) for w, centre in zip(params[::2], params[1::2], strict=True)]


def sigmoid_term(x: ArrayLike, grades: ArrayLike, name: str = "term") -> SigmoidFit:
    """Fit by least squares: one neuron if the set is open at an end, else two.

    Args:
        x: Points of the set, in its variable's unit.
        grades: The grade at each, from 0 to 1.
        name: The term's.
    """
    x, grades = numbers_of(x, "x").ravel(), grades_of(grades, "grades").ravel()
    if len(x) != len(grades):
        raise InputError(f"term '{name}': there are {len(x)} points but {len(grades)} grades")
    if len(np.unique(x)) < 3 or not grades.any():
        raise InputError(f"term '{name}': a fit needs three points or more, and a grade above 0")
    order = np.argsort(x, kind="stable")
    low, span, grades = x.min(), np.ptp(x), grades[order]
    along = (x[order] - low) / span
    graph, params = Graph(1), list[Node]()
    for slope, centre in _edges(along, grades):
        params.append(slope * graph.parameter(1, 0.02, 4))
        params.append(centre + graph.parameter(0, -50, 50) * (4 / abs(slope)))
    tape = graph.tape([(dsig if params[2:] else sig)(graph.inputs[0], *params)])
    rows = along[:, None], grades[:, None]
    best = best_of(tape.start, levenberg_marquardt(tape, *rows), squared_error(tape, *rows), 60)[0]
    found = np.reshape(list(map(tape.reader(best), params)), (-1, 2)) * [1 / span, span] + [0, low]
    term = Term(name=name, shape="dsig" if params[2:] else "sig", params=found.ravel().tolist())
    errors = np.abs(grade(term, x[order]) - grades)
    return SigmoidFit(term, float(np.sqrt(np.mean(errors**2))), float(errors.max()))


def _edges(x: Floats, grades: Floats) -> list[tuple[float, float]]:
    """A first slope and centre for each neuron, from where the grades pass half of their peak."""
    shares = grades / grades.max()
    first, last = np.flatnonzero(shares >= 0.5)[[0, -1]]
    crossings = [(k, 1) for k in [first] if k] + [(k + 1, -1) for k in [last] if k + 1 < len(x)]
    edges: list[tuple[float, float]] = []
    for k, way in crossings:
        steepness = abs(shares[k] - shares[k - 1]) / max(x[k] - x[k - 1], 1e-4)
        edges.append((4 * max(steepness, 1) * (1 if crossings[1:] else way), (x[k - 1] + x[k]) / 2))
    return edges or [(4.0, -0.5) if shares[-1] >= shares[0] else (-4.0, 1.5)]


def with_sigmoid_terms(signal: Input, notes: list[str]) -> Input:
    terms = []
    for term in signal.terms:
        place = f"input '{signal.name}': term '{term.name}'"
        x = np.linspace(*signal.range, _POINTS)
        marks = np.clip(breakpoints(term), *signal.range)
        if np.ptp(marks) < signal.span / 20:  # a narrow term would slip between the points
            x = np.union1d(x, np.linspace(marks[0], marks[-1], 21))
        grades = grade(term.replace(height=1.0), x)
        if singleton_at(term) is not None:
            raise InputError(f"{place} has no width, so sigmoid neurons cannot stand for it")
        if term.shape not in ("sig", "dsig") and grades.any():
            fit = sigmoid_term(x, grades, term.name)
            term = fit.term.replace(height=term.height)
            if fit.worst > _POOR_FIT:
                notes.append(f"{place}: its sigmoid neurons are off by up to {fit.worst:.2f}")
        terms.append(term)
    return signal.replace(terms=tuple(terms))
