"""Tells the rim of a coverage hole from a place where the rules are only weak."""

from collections.abc import Iterator

import numpy as np

from fnc.base.arrays import Bools, Floats
from fnc.models import inference
from fnc.models.fuzzy import FuzzySystem, Input, Term
from fnc.models.shapes import breakpoints, log_grade

_PASSES = 2  # a move along one input can open the way for another


def is_beside_hole(system: FuzzySystem, output: int, x: Floats, faint: float) -> Bools:
    """Whether no rule for the output fires once terms below `faint` are followed to their feet.

    A term counts from the root of `faint`, since a rule may square it with `very`.
    """
    rules = [rule for rule, _ in system.conclusions(output)]

    def firing(points: Floats) -> Floats:
        return np.count_nonzero(inference.strengths(system, points)[:, rules], axis=1)

    feet = [(i, *each) for i, signal in enumerate(system.inputs) for each in _feet(signal)]
    at, count = x.copy(), firing(x)
    for i, term, hedges, places in feet * _PASSES:
        rows = np.flatnonzero((count > 0) & (log_grade(term, x[:, i], hedges) < np.log2(faint) / 2))
        rows = rows[log_grade(term, at[rows, i], hedges) > -np.inf]
        if len(rows):
            moved = at[rows]
            moved[:, i] = places[np.abs(x[rows, i, None] - places).argmin(axis=1)]
            after = firing(moved)
            is_nearer = after <= count[rows]
            at[rows[is_nearer]], count[rows[is_nearer]] = moved[is_nearer], after[is_nearer]
    return np.asarray(count == 0)


def _feet(signal: Input) -> Iterator[tuple[Term, tuple[str, ...], Floats]]:
    """Each term and its complement, with the breakpoints in the range at which it is zero."""
    for term in signal.terms:
        marks = np.clip(breakpoints(term), *signal.range)
        for hedges in ((), ("not",)):
            if len(places := marks[log_grade(term, marks, hedges) == -np.inf]):
                yield term, hedges, places
