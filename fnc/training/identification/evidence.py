"""What correlation shows: whether the output depends on an input, and at about what delay.

A drift or a random walk can be fitted by almost any slow model, so a good fit proves little. Here
the output's own past and a trend explain what they can, and the input must explain yet more.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from math import erfc, log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtbtrs

from fnc.base.arrays import Floats, Ints
from fnc.training.identification.dataset import ROWS_FOR_FREE_RUN, Dataset
from fnc.training.identification.options import MAX_DELAY

_ROWS = 10_000  # more would take long, and a response that needs them is too weak to use
_MOST_ORDER = 20  # past outputs: enough to follow a slow disturbance under white noise
_VERSIONS = 8  # from half a sample to the whole log, which is as good as an integrator
# The chance that is allowed to each version of an unrelated input. Versions are much alike, so
# about one such log in two hundred passes.
_CHANCE = 5e-4
# Without clear evidence the fit must speak. These were set on simulated logs of both kinds, and
# are shares of the output's deviation, noise aside.
_MISSED_WITH_SOME, _MISSED_WITH_NONE = 0.5, 0.15  # the most that it may miss, by the evidence
_EXACT = 0.05  # a fit that misses less is too close to be chance
_DRIVEN = 0.4  # the least that the input must move it by, since a model can swing by itself
_BEYOND_A_LINE = 10  # the fall in the squared error, in variances: over three standard errors
_CURVE_DEGREE, _TIE = 8, 1.15  # a polynomial that follows a slow disturbance; an RMSE as good
_TIME_CONSTANTS = 12  # tried for a delay: less than twice apart on most logs


class Evidence(IntEnum):
    NONE = 0
    FEW_EVENTS = 1  # it is beyond chance only if the noise is even: one coincidence could give it
    CLEAR = 2


class FitErrors(NamedTuple):
    """Of a model's free run, in the output's unit."""

    held_out: float
    least: float  # of that and the error on the training rows
    noise: float
    spread: float  # the output's own deviation


def shows_response(
    found: Evidence, logs: Sequence[Floats], fit: FitErrors, driven: float, longest_lag: int
) -> bool:
    """`driven` is how far the model's run moves if this input keeps its first value."""
    if found is Evidence.CLEAR:
        return True
    rows = sum(map(len, logs))
    is_short = rows < ROWS_FOR_FREE_RUN
    if is_short and not found and longest_lag > rows // 8:
        return False  # among so many delays, one fits by chance
    share = _MISSED_WITH_SOME if found and not is_short else _MISSED_WITH_NONE
    # The noise's own estimate is uncertain, so it gets the benefit of the doubt.
    lasting = sqrt(max(fit.held_out**2 - fit.noise**2 * (1 + 2 / sqrt(rows)), 0))
    signal = sqrt(max(fit.spread**2 - fit.noise**2, 0))
    if lasting > share * signal or driven <= _DRIVEN * max(signal, fit.noise):
        return False
    if _trend_error(logs, 1) ** 2 < fit.least**2 * (1 + _BEYOND_A_LINE / rows):
        return False
    return lasting < _EXACT * signal or fit.least < _TIE * _trend_error(logs, _CURVE_DEGREE)


def _trend_error(logs: Sequence[Floats], degree: int) -> float:
    """The RMSE of a polynomial in time through each log's output."""
    squares, spare = 0.0, 0
    for values in logs:
        powers = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(values)), degree)
        squares += float((_beside(np.linalg.qr(powers)[0], values[:, -1]) ** 2).sum())
        spare += len(values) - degree - 1
    return sqrt(squares / spare)


def evidence(data: Dataset, input: int) -> Evidence:
    """The best that a score test gives, over the input's delays, lags and curvature."""
    rows, y = _rows(data), data.history[:, -1]
    order = int(np.clip(len(rows) // 15, 2, _MOST_ORDER))
    known = [y[rows - lag] for lag in range(1, order + 1)]
    known += [np.ones(len(rows)), np.linspace(-1, 1, len(rows))]
    whitening = np.append(1, -np.linalg.lstsq(np.transpose(known), y[rows], rcond=None)[0][:order])
    for other in range(data.inputs):  # one input may follow another
        known += [data.history[rows - lag, other] for lag in range(3) if other != input]
    basis = np.linalg.qr(np.transpose(known))[0]
    rest, spare = _beside(basis, y[rows]), len(rows) - len(known) - 1
    if spare < 3:
        return Evidence.NONE
    delays = np.arange(min(MAX_DELAY, len(rows) // 4))
    # Short delays are the likeliest, so they get the most of the chance.
    allowed = _CHANCE / (delays + 1) / (1 + log(len(delays)))
    best = Evidence.NONE
    for version in _versions(data.history[:, input], whitening, len(rows)):
        gains = _gains_by_delay(np.roll(version, -1), basis, rest, rows, len(delays))
        scores = -spare * np.log(np.maximum(1 - gains / (rest @ rest + 1e-300), 1e-300))
        delay = int((scores / 2 + np.log(allowed)).argmax())
        if erfc(sqrt(scores[delay] / 2)) >= allowed[delay]:
            continue
        products = rest * _beside(basis, version[rows - delay])
        if erfc(abs(products.sum()) / sqrt(2 * products @ products)) < allowed[delay]:
            return Evidence.CLEAR
        best = Evidence.FEW_EVENTS
    return best


def _rows(data: Dataset) -> Ints:
    """Without the rest that a step test is taken to start from, which nobody measured."""
    data, y = data.thinned(_ROWS), data.history[:, -1]
    parts = [(np.arange(p.first, p.end), p.origin) for p in (*data.stretches, *data.checks)]
    if not data.step_test:
        return np.concatenate([rows for rows, _ in parts])
    return np.concatenate([rows[(y[rows] != y[origin]).argmax() :] for rows, origin in parts])


def _versions(u: Floats, whitening: Floats, rows: int) -> Iterator[Floats]:
    """As a plant may pass it on. A weak response is seen through the filter that whitens noise."""
    for shaped in (u, u**2) if len(np.unique(u)) > 2 else (u,):
        yield shaped
        for time_constant in np.geomspace(0.5, rows, _VERSIONS):
            yield np.convolve(through_lag(shaped, time_constant), whitening)[: len(u)]


def _beside(basis: Floats, values: Floats) -> Floats:
    return values - basis @ (values @ basis)


def delay_guesses(data: Dataset) -> list[tuple[int, ...]]:
    """To start a search from: no dead time; the best one step ahead; the best with a lag."""
    rows, y = data.row_numbers, data.history[:, -1]
    longest = min(MAX_DELAY, max(len(rows) // 8, 1))
    inputs = list(data.history[:, :-1].T)
    past = [y[rows - lag] for lag in range(1, min(data.order, 4) + 1)]
    direct = _scan([[u] for u in inputs], past, y, rows, longest)
    spans = np.geomspace(0.5, max(len(rows) / 8, 1), _TIME_CONSTANTS)
    slow = _scan([[through_lag(u, span) for span in spans] for u in inputs], [], y, rows, longest)
    earlier = tuple(max(delay - 1, 1) for delay in direct)
    return list(dict.fromkeys([(1,) * len(inputs), direct, earlier, slow]))


def through_lag(u: Floats, time_constant: float) -> Floats:
    """`u` through a first-order lag. scipy.signal would take a second to import."""
    pole = np.exp(-1 / time_constant)
    band = np.empty((2, len(u)), order="F")
    band[0], band[1] = 1, -pole
    return dtbtrs(band, (1 - pole) * (u - u[0]), uplo="L")[0]


def _scan(
    choices: list[list[Floats]], known: list[Floats], y: Floats, rows: Ints, longest: int
) -> tuple[int, ...]:
    """For each input in turn, the version and the delay that explain most of what is left."""
    chosen: dict[int, tuple[int, Floats]] = {}
    sweeps = 2 if len(choices) > 1 else 1  # the second knows every other input's choice
    for index in [*range(len(choices))] * sweeps:
        others = [column for other, (_, column) in chosen.items() if other != index]
        basis = np.linalg.qr(np.column_stack([np.ones(len(rows)), *known, *others]))[0]
        rest = _beside(basis, y[rows])
        gains = np.array([_gains_by_delay(u, basis, rest, rows, longest) for u in choices[index]])
        version, delay = divmod(int(gains.argmax()), longest)
        chosen[index] = delay + 1, choices[index][version][rows - delay - 1]
    return tuple(delay for delay, _ in chosen.values())


def _gains_by_delay(u: Floats, basis: Floats, rest: Floats, rows: Ints, longest: int) -> Floats:
    """The fall in the squared error if `u` joins the basis, at each delay from 1."""
    sums = np.zeros((basis.shape[1] + 2, longest + 1))
    for part in np.split(np.arange(len(rows)), 1 + np.flatnonzero(np.diff(rows) != 1)):
        window = u[rows[part[0]] - longest : rows[part[-1]] + 1]
        for total, column in zip(sums, [rest[part], *basis[part].T], strict=False):
            total += np.correlate(window, column)
        sums[-1] += np.correlate(window**2, np.ones(len(part)))
    new = sums[-1] - (sums[1:-1] ** 2).sum(axis=0)
    return (sums[0] ** 2 / (np.maximum(new, 0) + 1e-9 * len(rows)))[-2::-1]
