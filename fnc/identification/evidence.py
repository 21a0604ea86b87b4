"""Whether a log shows that its output depends on an input.

A drift or a random walk can be fitted by almost any slow model, so a good fit proves little. Here
the output's own past and a trend explain what they can, and the input must explain yet more.
"""

from collections.abc import Iterator
from enum import IntEnum
from math import erfc, log, sqrt

import numpy as np

from fnc.arrays import Floats, Ints
from fnc.identification.dataset import Dataset
from fnc.identification.delays import gains_by_delay, lagged
from fnc.identification.options import MAX_DELAY

_ROWS = 10_000
_MOST_ORDER = 20  # past outputs: enough to follow a slow disturbance under white noise
_TIME_CONSTANTS = 8  # from half a sample to the whole log, which is as good as an integrator
# The chance that is allowed to each version of an unrelated input. Versions are much alike, so
# about one such log in two hundred passes.
_CHANCE = 5e-4


class Evidence(IntEnum):
    NONE = 0
    FEW_EVENTS = 1  # it is beyond chance only if the noise is even: one coincidence could give it
    CLEAR = 2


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
        gains = gains_by_delay(np.roll(version, -1), basis, rest, rows, len(delays))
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
        for time_constant in np.geomspace(0.5, rows, _TIME_CONSTANTS):
            yield np.convolve(lagged(shaped, time_constant), whitening)[: len(u)]


def _beside(basis: Floats, values: Floats) -> Floats:
    return values - basis @ (values @ basis)
