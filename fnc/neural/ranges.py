"""The ranges of a model that has nothing but its data to take them from."""

from typing import TypeVar

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.signals import Signal
from fnc.training.problem import MARGIN

SignalT = TypeVar("SignalT", bound=Signal)

_TAIL, _WIDEST = 0.01, 0.25  # a margin is as wide as the last 1% of rows, up to a quarter span
_AT_LIMIT = 1e-4  # of the span: a solver's or a logger's rounding
_LIMITED_SHARE, _LIMITED_ROWS = 0.005, 5  # so many rows on an extreme are no accident


def widened(signal: SignalT, values: Floats) -> SignalT:
    """New rows go beyond the old, and the further, the thinner the tail is.

    Clamping one input would upset a law that balances several.
    """
    tails = abs(np.quantile(values, [_TAIL, 1 - _TAIL]) - signal.range) / signal.span
    below, above = tails.clip(MARGIN, _WIDEST) * signal.span
    return signal.replace(range=(signal.range[0] - below, signal.range[1] + above))


def output_range(signal: Signal, values: Floats) -> tuple[float, float]:
    """Widened too, except at an end where rows pile up: that is a limit, to be kept exactly."""
    enough = max(_LIMITED_SHARE * len(values), _LIMITED_ROWS)
    low, high = (
        end if np.sum(abs(values - end) <= _AT_LIMIT * signal.span) >= enough else beyond
        for end, beyond in zip(signal.range, widened(signal, values).range, strict=True)
    )
    return low, high
