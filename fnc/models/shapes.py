"""The shapes of fuzzy sets, in one table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from itertools import cycle, islice
from math import hypot

import numpy as np
from numpy.typing import ArrayLike

from fnc.base.arrays import Floats
from fnc.models import curves
from fnc.models.curves import Logs, Operand
from fnc.models.norms import hedged, log_hedged
from fnc.models.rulebase import Term

SINGLETON_MATCH = 1e-9  # relative to the singleton's position


class Role(Enum):
    """What a parameter means, and so how training may move it."""

    PLACE = auto()  # a position along the range
    WIDTH = auto()
    SLOPE = auto()  # the inverse of a width
    EXPONENT = auto()
    GRADE = auto()


PLACE, WIDTH, SLOPE, EXPONENT, GRADE = Role


@dataclass(frozen=True)
class Shape:
    """Every function here takes the term's parameters, after x where it needs one."""

    parameters: str  # their names; empty for any number of x, y pairs
    marks: Callable[..., Sequence[float]]  # kinks, edges and peaks
    heights: Callable[..., Sequence[float]] | None = None  # at the marks, if straight between them
    logs: Callable[..., Logs] | None = None  # otherwise
    formula: Callable[..., Operand] | None = None  # the grade, if training can differentiate it
    is_accurate: bool = False  # whether that holds in every tail and edge case, so `grade` uses it
    roles: tuple[Role, ...] = (PLACE,)  # repeated, for as many parameters as there are
    zero_width: Callable[..., bool] = lambda *p: False
    reaches_zero: Callable[..., bool] = lambda *p: True
    reaches_one: bool = True


def _never(*params: float) -> bool:
    return False


def _straight(parameters: str, heights: Sequence[float], formula: Callable[..., Operand]) -> Shape:
    closed = heights[0] == heights[-1]
    return Shape(
        parameters,
        marks=lambda *p: p,
        heights=lambda *p: heights,
        formula=formula,
        is_accurate=True,
        zero_width=lambda *p: closed and p[0] == p[-1],
    )


def _hump(
    formula: Callable[..., Operand],
    logs: Callable[..., Logs],
    marks: Callable[..., Sequence[float]],
) -> Shape:
    """A shape made of two sigmoids, whose peak has no closed form."""

    @lru_cache(maxsize=1024)
    def marks_and_peak(*params: float) -> Sequence[float]:
        low, high = sorted(params[1::2])
        with np.errstate(all="ignore"):
            for _ in range(6):
                x = np.linspace(low, high, 33)
                best = int(logs(x, *params)[0].argmax())
                low, high = x[max(best - 1, 0)], x[min(best + 1, 32)]
        return (*marks(*params), float(x[best]))

    return Shape(
        "slope1 centre1 slope2 centre2",
        marks_and_peak,
        logs=logs,
        formula=formula,
        roles=(SLOPE, PLACE),
        reaches_zero=_never,
        reaches_one=False,
    )


def _dsig_marks(slope1: float, centre1: float, slope2: float, centre2: float) -> Sequence[float]:
    if slope1 == slope2:
        return centre1, centre2
    return centre1, centre2, (slope1 * centre1 - slope2 * centre2) / (slope1 - slope2)  # they cross


def _gauss2_marks(sigma1: float, centre1: float, sigma2: float, centre2: float) -> Sequence[float]:
    if centre1 <= centre2 or sigma1 == 0 or sigma2 == 0:
        return centre1, centre2
    return centre1, centre2, centre1 + (centre2 - centre1) * (sigma1 / hypot(sigma1, sigma2)) ** 2


def _spline_marks(a: float, b: float) -> tuple[float, ...]:
    return (a, (a + b) / 2, b) if a < b else ((a + b) / 2,)


def _points_are_a_spike(*params: float) -> bool:
    xs, ys = params[::2], params[1::2]
    around = {x for i, y in enumerate(ys) if y > 0 for x in xs[max(i - 1, 0) : i + 2]}
    return ys[0] == ys[-1] == 0 and len(around) == 1


SHAPES: dict[str, Shape] = {
    "tri": _straight("left peak right", (0, 1, 0), curves.tri),
    "trap": _straight("left top_left top_right right", (0, 1, 1, 0), curves.trap),
    "lins": _straight("foot top", (0, 1), curves.rise),
    "linz": replace(_straight("top foot", (1, 0), curves.linz), logs=curves.linz_logs),
    "points": Shape(
        "",
        marks=lambda *p: p[::2],
        heights=lambda *p: p[1::2],
        formula=curves.ramps,
        roles=(PLACE, GRADE),
        zero_width=_points_are_a_spike,
        reaches_zero=lambda *p: min(p[1::2]) == 0,
    ),
    "singleton": Shape(
        "position", lambda at: (at, at, at), lambda at: (0, 1, 0), zero_width=lambda at: True
    ),
    "gauss": Shape(
        "sigma centre",
        marks=lambda sigma, centre: (centre,),
        logs=curves.gauss_logs,
        formula=curves.gauss,
        is_accurate=True,
        roles=(WIDTH, PLACE),
        zero_width=lambda sigma, centre: sigma == 0,
        reaches_zero=_never,
    ),
    "gauss2": Shape(
        "sigma1 centre1 sigma2 centre2",
        marks=_gauss2_marks,
        logs=curves.gauss2_logs,
        formula=curves.gauss2,
        roles=(WIDTH, PLACE),
        zero_width=lambda s1, c1, s2, c2: s1 == s2 == 0 and c1 == c2,
        reaches_zero=lambda s1, c1, s2, c2: s1 == 0 or s2 == 0,
    ),
    "gbell": Shape(
        "width slope centre",
        marks=lambda width, slope, centre: (centre - width, centre, centre + width),
        logs=curves.gbell_logs,
        formula=curves.gbell,
        is_accurate=True,
        roles=(WIDTH, EXPONENT, PLACE),
        zero_width=lambda width, slope, centre: width == 0,
        reaches_zero=_never,
    ),
    "sig": Shape(
        "slope centre",
        marks=lambda slope, centre: (centre,),
        logs=curves.sig_logs,
        formula=curves.sig,
        is_accurate=True,
        roles=(SLOPE, PLACE),
        reaches_zero=_never,
        reaches_one=False,
    ),
    "dsig": _hump(curves.dsig, curves.dsig_logs, _dsig_marks),
    "psig": _hump(curves.psig, curves.psig_logs, lambda *p: p[1::2]),
    "s": Shape("foot top", _spline_marks, logs=curves.s_logs, formula=curves.s),
    "z": Shape("top foot", _spline_marks, logs=curves.z_logs, formula=curves.z),
    "pi": Shape(
        "left top_left top_right right",
        marks=lambda a, b, c, d: _spline_marks(a, b) + _spline_marks(c, d),
        logs=lambda x, *p: curves.both(curves.s_logs(x, *p[:2]), curves.z_logs(x, *p[2:])),
        formula=lambda x, *p: curves.s(x, *p[:2]) * curves.z(x, *p[2:]),
        zero_width=lambda *p: min(p) == max(p),
    ),
    "concave": Shape(
        "inflection end",
        marks=lambda *p: p,
        logs=curves.concave_logs,
        reaches_zero=lambda inflection, end: inflection == end,
    ),
    "cosine": Shape(
        "centre width",
        marks=lambda centre, width: (centre - width / 2, centre, centre + width / 2),
        logs=curves.cosine_logs,
        roles=(PLACE, WIDTH),
        zero_width=lambda centre, width: width == 0,
    ),
    "spike": Shape(
        "centre width",
        marks=lambda centre, width: (centre,),
        logs=curves.spike_logs,
        roles=(PLACE, WIDTH),
        zero_width=lambda centre, width: width == 0,
        reaches_zero=_never,
    ),
}


def grade(term: Term, x: ArrayLike, hedges: Sequence[str] = ()) -> Floats:
    """The membership of x in the term, with its height and hedges applied."""
    x, shape = np.asarray(x, dtype=float), SHAPES[term.shape]
    with np.errstate(all="ignore"):
        if (position := singleton_at(term)) is not None:
            value = _singleton(term, x, position)
        elif shape.logs and ("not" in hedges or not shape.is_accurate):
            return np.exp2(log_grade(term, x, hedges))
        elif shape.formula and shape.is_accurate:
            value = shape.formula(x, *term.params)
        else:
            value = curves.polyline(x, *_vertices(term))
    return hedged(value if term.height == 1 else value * term.height, hedges)


def log_grade(term: Term, x: ArrayLike, hedges: Sequence[str] = ()) -> Floats:
    """log2 of `grade`, accurate where that underflows. Only a true zero gives -inf."""
    x, shape = np.asarray(x, dtype=float), SHAPES[term.shape]
    with np.errstate(all="ignore"):
        if (position := singleton_at(term)) is not None:
            value = _singleton(term, x, position)
            logs = np.log2(value), np.log2(1 - value)
        elif shape.logs:
            logs = shape.logs(x, *term.params)
        else:
            logs = curves.polyline_logs(x, *_vertices(term))
        if term.height != 1:
            logs = curves.both(logs, (np.log2(term.height), np.log2(1 - term.height)))
        return log_hedged(*logs, hedges)


def roles(term: Term) -> list[Role]:
    """One for each of the term's parameters."""
    return list(islice(cycle(SHAPES[term.shape].roles), len(term.params)))


def breakpoints(term: Term) -> tuple[float, ...]:
    """The term's kinks, edges and peaks, in rising order. Between two, it is smooth."""
    return tuple(sorted(set(SHAPES[term.shape].marks(*term.params))))


def is_piecewise_linear(term: Term) -> bool:
    return SHAPES[term.shape].heights is not None or singleton_at(term) is not None


def reaches_zero(term: Term, hedges: Sequence[str] = ()) -> bool:
    """Whether the grade comes down to exactly zero, and does not merely tail off."""
    shape = SHAPES[term.shape]
    if hedges.count("not") % 2:
        return shape.reaches_one and term.height == 1
    return term.height == 0 or shape.zero_width(*term.params) or shape.reaches_zero(*term.params)


def singleton_at(term: Term) -> float | None:
    """The position of a term that has no width. None for any other, consequents included."""
    shape = SHAPES.get(term.shape)
    if shape is None or not shape.zero_width(*term.params):
        return None
    marks = shape.marks(*term.params)
    return marks[int(np.argmax(shape.heights(*term.params))) if shape.heights else 0]


def _vertices(term: Term) -> tuple[Floats, Floats]:
    shape = SHAPES[term.shape]
    assert shape.heights
    return np.array(shape.marks(*term.params), float), np.array(shape.heights(*term.params), float)


def _singleton(term: Term, x: Floats, position: float) -> Floats:
    heights = SHAPES[term.shape].heights
    peak = float(max(heights(*term.params))) if heights else 1.0
    return np.where(np.abs(x - position) <= SINGLETON_MATCH * abs(position), peak, 0.0)
