"""A log's output with less noise, for runs to start from.

A slow plant magnifies the noise in its first few outputs. Left in, that would reward a model for
having many lags only to average over.
"""

import numpy as np

from fnc.base.arrays import Floats

_HALF_WIDTHS = (2, 3, 5, 8, 12, 20, 32, 50)
_TRIAL_ROWS = 20_000  # enough to choose a width by


def smoothed(y: Floats) -> Floats:
    """By local parabolas, of the width that best predicts a sample left out."""
    trial = y[:_TRIAL_ROWS]

    def left_out(half: int) -> float:
        weights = _fit(half)[half]
        missed = trial[half:-half] - np.correlate(trial, weights)
        return float(np.mean(missed**2) / (1 - weights[half]) ** 2)

    half = min((half for half in _HALF_WIDTHS if 6 * half < len(y)), key=left_out)
    if half == _HALF_WIDTHS[0]:  # the output moves more from row to row than its noise does
        return y
    fit, width = _fit(half), 2 * half + 1
    return np.concatenate(
        [fit[:half] @ y[:width], np.correlate(y, fit[half]), fit[-half:] @ y[-width:]]
    )


def _fit(half: int) -> Floats:
    """The matrix that takes a window of samples to their least-squares parabola."""
    powers = np.vander(np.linspace(-1, 1, 2 * half + 1), 3)
    return powers @ np.linalg.pinv(powers)
