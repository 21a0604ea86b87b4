"""Signals that were read at any times, as unbroken runs of even samples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.data.limits import MAX_ROWS

_BRIDGED = (3, 50)  # missing samples in a row: the least that is bridged, and the most
_SPARSE = 1.5  # periods: an input that is logged less often is taken to be logged as it changes
_SLACK = 1e-6  # of a period, for rounding


class Series(NamedTuple):
    times: Floats  # rising, in periods of the log
    values: Floats
    is_input: bool

    @property
    def usual_step(self) -> float:
        return max(float(np.quantile(np.diff(self.times), 0.25)), 1) if self.times[1:].size else 1

    @property
    def is_sparse_input(self) -> bool:
        return self.is_input and self.usual_step > _SPARSE


class Run(NamedTuple):
    times: Floats
    values: Floats  # (rows, signals)
    measured: NDArray[np.bool_]  # whether each value has a reading within half a period


def longest_bridge(signals: Sequence[Series]) -> int:
    """In missing samples: a gap so short that the inputs most likely did nothing unseen in it."""
    inputs = [each.values for each in signals if each.is_input and np.ptp(each.values)]
    holds = [2 * u.var() / np.mean(np.diff(u) ** 2) for u in inputs]
    return int(np.clip(min(holds, default=0) / 3, *_BRIDGED))


def even_runs(source: str, signals: Sequence[Series], step: float = 1.0) -> list[Run]:
    """A sample every `step` periods, while all the signals are known. Long gaps part the runs."""
    bridge = longest_bridge(signals)
    dense = [each for each in signals if not each.is_sparse_input] or signals
    first, last = max(s.times[0] for s in signals), min(s.times[-1] for s in dense)
    holes = [(-np.inf, first), (last, np.inf)]
    for each in dense:
        before = np.flatnonzero(np.diff(each.times) > (bridge + 1.5) * each.usual_step)
        holes += zip(each.times[before], each.times[before + 1], strict=True)
    starts, ends = np.transpose(sorted(holes))
    spans = [
        (a, b) for a, b in zip(np.maximum.accumulate(ends), starts[1:], strict=False) if a <= b
    ]
    if sum(end - start for start, end in spans) / step > MAX_ROWS:
        raise InputError(f"{source}: at that period it has over the limit of {MAX_ROWS:,} rows")
    runs, lead = [], dense[-1].times  # the grid keeps to an output's own readings
    for start, end in spans:
        start = lead[min(np.searchsorted(lead, start - _SLACK), len(lead) - 1)]
        times = start + step * np.arange(int((end - start) / step + _SLACK + 1))
        if len(times):
            values = np.column_stack([_sampled(each, times, step) for each in signals])
            measured = np.column_stack([_is_near(each, times, step) for each in signals])
            runs.append(Run(times, values, measured))
    return runs


def _sampled(series: Series, times: Floats, step: float) -> Floats:
    """An output as it was at each time, and an input as its mean until the next."""
    near = slice(
        *np.searchsorted(series.times, (times[0], times[-1] + step)).clip(1) + np.array([-1, 1])
    )
    at, values = series.times[near], series.values[near]
    is_on_grid = step == 1 and not ((at - times[0]) % 1).any()
    # Where rows are lost, nobody knows when an input stepped, and a ramp is the best guess.
    if not series.is_input or (is_on_grid and not series.is_sparse_input):
        return np.interp(times, at, values)
    edges, at = np.append(times, times[-1] + step), np.append(at, max(at[-1], times[-1]) + 2 * step)
    areas = np.append(0, np.cumsum((values - values[0]) * np.diff(at)))
    means = values[0] + np.diff(np.interp(edges, at, areas)) / step
    # A level that was held all the while stays exact.
    begun, ended = (
        np.searchsorted(at, t, "right") - 1 for t in (times + _SLACK, edges[1:] - _SLACK)
    )
    changes = np.cumsum(np.diff(values, prepend=values[0]) != 0)
    return np.where(changes[begun] == changes[ended], values[begun], means)


def _is_near(series: Series, times: Floats, step: float) -> NDArray[np.bool_]:
    half = step / 2
    return np.searchsorted(series.times, times - half) < np.searchsorted(series.times, times + half)
