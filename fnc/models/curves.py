"""The formulas behind the table of shapes.

A grade is written in numpy's functions alone. So x and the parameters may be numbers, or nodes of
the graph that training differentiates, where two parameters are equal if they are one node.

A `*_logs` function gives log2 of the grade and of its complement, each accurate where it is tiny.
"""

from functools import singledispatch
from itertools import pairwise
from typing import Any

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.norms import LN2, log_complement

Logs = tuple[Floats, Floats]
Operand = Any  # an array, a number, or a node of a graph


def _up(x: Operand, foot: Operand, top: Operand) -> Operand:
    """A ramp, not yet clipped. A vertical edge belongs to the top."""
    return 1.0 * (x >= top) if foot == top else (x - foot) / (top - foot)


def _down(x: Operand, top: Operand, foot: Operand) -> Operand:
    return 1.0 * (top >= x) if foot == top else (foot - x) / (foot - top)


def rise(x: Operand, foot: Operand, top: Operand) -> Operand:
    return _up(x, foot, top).clip(0.0, 1.0)


def fall(x: Operand, top: Operand, foot: Operand) -> Operand:
    return _down(x, top, foot).clip(0.0, 1.0)


def linz(x: Operand, top: Operand, foot: Operand) -> Operand:
    """Unlike other shapes, MATLAB's is zero on its vertical edge."""
    return 1 - _up(x, top, foot) if top == foot else fall(x, top, foot)


def linz_logs(x: Floats, top: float, foot: float) -> Logs:
    return np.log2(linz(x, top, foot)), np.log2(rise(x, top, foot))


def tri(x: Operand, a: Operand, b: Operand, c: Operand) -> Operand:
    return np.maximum(np.minimum(_up(x, a, b), _down(x, b, c)), 0.0)


def trap(x: Operand, a: Operand, b: Operand, c: Operand, d: Operand) -> Operand:
    return np.minimum(_up(x, a, b), _down(x, c, d)).clip(0.0, 1.0)


def ramps(x: Operand, *points: Operand) -> Operand:
    """Straight lines through x0, y0, x1, y1, ..., as a sum of ramps."""
    corners = pairwise(zip(points[::2], points[1::2], strict=True))
    return sum((rise(x, x0, x1) * (y1 - y0) for (x0, y0), (x1, y1) in corners), points[1])


def polyline(x: Floats, xs: Floats, ys: Floats, at_edge: np.ufunc = np.maximum) -> Floats:
    """Straight lines through points, constant beyond the ends."""
    after = np.searchsorted(xs, x, side="right")
    left, right = np.maximum(after - 1, 0), np.minimum(after, len(xs) - 1)
    between = (ys[left] * (xs[right] - x) + ys[right] * (x - xs[left])) / (xs[right] - xs[left])
    corners, first, which = np.unique(xs, return_index=True, return_inverse=True)
    on_corner = at_edge.reduceat(ys, first)[which[left]]
    value = np.where(ys[left] == ys[right], ys[left], np.minimum(between, 1))
    return np.where(x == corners[which[left]], on_corner, value)


def polyline_logs(x: Floats, xs: Floats, ys: Floats) -> Logs:
    return np.log2(polyline(x, xs, ys)), np.log2(polyline(x, xs, 1 - ys, np.minimum))


def both(first: Logs, second: Logs) -> Logs:
    """The product of two curves."""
    return first[0] + second[0], np.logaddexp2(first[1], first[0] + second[1])


def _with_complement(log: Floats) -> Logs:
    return log, log_complement(log)


def _odds_logs(odds: Floats) -> Logs:
    """From log2(g / (1 - g))."""
    return -np.logaddexp2(0, -odds), -np.logaddexp2(0, odds)


def gauss(x: Operand, sigma: Operand, centre: Operand) -> Operand:
    return np.exp(-0.5 * np.square((x - centre) / sigma))


def gauss_logs(x: Floats, sigma: float, centre: float) -> Logs:
    distance = np.where(x == centre, 0, (x - centre) / sigma)
    return _with_complement(np.square(distance) * (-0.5 / LN2))


def gauss2(x: Operand, *p: Operand) -> Operand:
    return gauss(np.minimum(x, p[1]), *p[:2]) * gauss(np.maximum(x, p[3]), *p[2:])


def gauss2_logs(x: Floats, sigma1: float, centre1: float, sigma2: float, centre2: float) -> Logs:
    left = gauss_logs(np.minimum(x, centre1), sigma1, centre1)
    return both(left, gauss_logs(np.maximum(x, centre2), sigma2, centre2))


def gbell(x: Operand, width: Operand, slope: Operand, centre: Operand) -> Operand:
    return 1 / (1 + np.abs((x - centre) / width) ** (2 * slope))


def gbell_logs(x: Floats, width: float, slope: float, centre: float) -> Logs:
    distance = np.abs((x - centre) / width)
    return _odds_logs(-2 * slope * np.log2(distance) if slope else np.zeros_like(x))


@singledispatch
def logistic(value: Operand) -> Operand:
    """numpy has none, so a graph registers its own."""
    return 1 / (1 + np.exp(-value))


def sig(x: Operand, slope: Operand, centre: Operand) -> Operand:
    return logistic(slope * (x - centre))


def sig_logs(x: Floats, slope: float, centre: float) -> Logs:
    return _odds_logs(slope * (x - centre) / LN2)


def dsig(x: Operand, *p: Operand) -> Operand:
    return abs(sig(x, *p[:2]) - sig(x, *p[2:]))


def dsig_logs(x: Floats, slope1: float, centre1: float, slope2: float, centre2: float) -> Logs:
    first, second = slope1 * (x - centre1) / LN2, slope2 * (x - centre2) / LN2
    upper, lower = _odds_logs(np.maximum(first, second)), _odds_logs(np.minimum(first, second))
    log = upper[0] + lower[1] + log_complement(-np.abs(first - second))
    return log, np.logaddexp2(upper[1], lower[0])


def psig(x: Operand, *p: Operand) -> Operand:
    return sig(x, *p[:2]) * sig(x, *p[2:])


def psig_logs(x: Floats, slope1: float, centre1: float, slope2: float, centre2: float) -> Logs:
    return both(sig_logs(x, slope1, centre1), sig_logs(x, slope2, centre2))


def _spline(along: Operand) -> Operand:
    """Two parabolas that round off a ramp from 0 to 1."""
    return 2 * np.square(along) - 4 * np.square(np.maximum(along - 0.5, 0))


def s(x: Operand, foot: Operand, top: Operand) -> Operand:
    return _spline(rise(x, foot, top))


def z(x: Operand, top: Operand, foot: Operand) -> Operand:
    return _spline(fall(x, top, foot))


def s_logs(x: Floats, foot: float, top: float) -> Logs:
    if foot >= top:
        return _with_complement(np.log2((x >= (foot + top) / 2) * 1.0))
    up, down = rise(x, foot, top), fall(x, foot, top)
    small = 1 + 2 * np.log2(np.minimum(np.minimum(up, down), 0.5))
    large = log_complement(small)
    return np.where(up <= down, small, large), np.where(up <= down, large, small)


def z_logs(x: Floats, top: float, foot: float) -> Logs:
    return s_logs(-x, -foot, -top)


def concave_logs(x: Floats, inflection: float, end: float) -> Logs:
    short = np.maximum(end - x if inflection <= end else x - end, 0)
    return _odds_logs(np.where(short > 0, np.log2(abs(end - inflection) / short), np.inf))


def cosine_logs(x: Floats, centre: float, width: float) -> Logs:
    half = abs(width) / 2
    inward = trap(x, centre - half, centre, centre, centre + half)
    outward = np.minimum(np.abs(x - centre) / half, 1)
    return 2 * np.log2(np.sin(np.pi / 2 * inward)), 2 * np.log2(np.sin(np.pi / 2 * outward))


def spike_logs(x: Floats, centre: float, width: float) -> Logs:
    return _with_complement(-np.abs(10 / LN2 * (x - centre) / width))
