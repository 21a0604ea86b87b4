"""Logs in scaled units, cut into stretches that are each run freely from measured outputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.models.signals import Signal
from fnc.training.identification.logs import Logs
from fnc.training.identification.options import MAX_DELAY, MAX_LAGS
from fnc.training.problem import scaled

PADDING = MAX_DELAY + MAX_LAGS  # copies of a log's first row, which long lags may read
REACH = 3.0  # the logged range is -1 to 1, and signals are clamped one span beyond it
FOLDS = 5  # so that each trains on nearly as many rows as the final fit
ROWS_FOR_FREE_RUN = 50  # fewer cannot validate one
_LONGEST = 40_000  # rows of a stretch, which bounds the memory of its Jacobian
_WARM_UP = 200  # rows, in which the noise in a run's start fades
_UNSCORED = (0.08, 100)  # the start of a log only warms up: this share of it, up to so many rows
_STEP_TEST_MOVES = 2  # there and back
_STEP = 0.2  # a tenth of an input's range: less from row to row may be noise
_THIN_ROWS, _THIN_MOVES = 120, 7  # for each input
_FEW_MOVES_ROWS = 1000  # in more, a few steps are each seen in detail
_DEALT = 10  # shorter one-step folds are dealt row by row: one could hold the only transient
_HALF_WIDTHS = (2, 3, 5, 8, 12, 20, 32, 50)  # of a smoothing window, each half as wide again
_SEEN = 0.01  # of the greatest speed: an error that should stand out from the noise
_TRIAL_ROWS = 20_000  # enough to choose a width by


@dataclass(frozen=True)
class Stretch:
    """Rows that are scored. A run starts a little earlier, but reads no output before `origin`."""

    first: int
    end: int
    origin: int
    fold: int = 0

    def start(self, depth: int) -> int:
        """Where a model whose longest lag is `depth` starts, so that its start can fade."""
        return min(max(self.first - min(len(self) // 2, _WARM_UP), self.origin + depth), self.first)

    def __len__(self) -> int:
        return self.end - self.first


@dataclass(frozen=True)
class Dataset:
    """`history` is (rows, signals): every log in turn, after its padding."""

    history: Floats
    smooth: Floats  # the same with less noise in the output, for free runs to start from
    stretches: tuple[Stretch, ...]
    checks: tuple[Stretch, ...]
    noise: float  # the deviation of what the smoothing took out
    order: int  # the most past outputs that the logs can support
    free_run: bool
    step_test: bool  # the inputs move so seldom that no part can be held out
    signals: tuple[Signal, ...] = ()  # the ranges that -1 to 1 stand for
    latest: Ints | None = None  # for each row, the last whose output was measured, if any was not
    thin: bool = False  # so short, for its inputs, that a search could fit the held-out rows too
    few_moves: bool = False  # one kind of that, in which a fold may hold the only step of an input
    controlled: bool = False  # an input answers the output, so errors and inputs are related
    observed: bool = False  # a run is corrected by its errors, as that of an unstable plant must be
    # If the output integrates, `history` has its change, and errors count as their running sum.
    pace: float = 0.0  # then, how far a change of 1 moves the scaled output
    kept: float = 1.0  # the share of that sum which lasts from row to row
    misread: Floats = field(default_factory=lambda: np.empty(0))  # its noise, in units of change

    @property
    def zeros(self) -> list[float]:
        """Where each signal's physical zero lies."""
        return [-2 * signal.middle / signal.span for signal in self.signals]

    @property
    def rows(self) -> int:
        return sum(map(len, self.stretches))

    @property
    def inputs(self) -> int:
        return self.history.shape[1] - 1

    @property
    def row_numbers(self) -> Ints:
        return np.concatenate([np.arange(part.first, part.end) for part in self.stretches])

    @property
    def outputs(self) -> Floats:
        return self.history[self.row_numbers, -1]

    @property
    def unbroken(self) -> list[Stretch]:
        """The stretches, joined wherever one follows another."""
        joined = [self.stretches[0]]
        for part in self.stretches[1:]:
            if part.first == joined[-1].end:
                joined[-1] = replace(joined[-1], end=part.end)
            else:
                joined.append(part)
        return joined

    def placed(self, logs: Sequence[Floats]) -> Floats:
        """Further columns of the first logs, in the rows that those have in `history`."""
        parts = [np.pad(log, ((PADDING, 0), (0, 0)), mode="edge") for log in logs]
        return np.concatenate(parts)

    def thinned(self, rows: int) -> "Dataset":
        """About so many rows at most, from where the inputs move and the output is at its ends."""
        own, checks = (_sample(self.history, some, rows) for some in (self.stretches, self.checks))
        return replace(self, stretches=own, checks=checks)


def make_dataset(logs: Logs, order: int, free_run: bool) -> Dataset:
    """Every structure is scored on the same rows, whatever its lags."""
    every = [scaled(log, logs.signals).clip(-REACH, REACH) for log in logs.training + logs.checking]
    count = len(logs.training)
    step_test = free_run and _is_step_test(every[:count])
    parts, measured, whole, end = [], [], [], 0
    for log, known in zip(every, logs.measured, strict=True):
        # The plant is taken to rest before a step test: that is all that pins the level it left.
        rest = len(log) // 10 + order if step_test else 0
        warm_up = (
            min(int(_UNSCORED[0] * len(log)), _UNSCORED[1]) if free_run and not step_test else 0
        )
        parts.append(np.pad(log, ((PADDING + rest, 0), (0, 0)), mode="edge"))
        measured.append(np.pad(known[:, -1], (PADDING + rest, 0), constant_values=True))
        origin, end = end + PADDING, end + len(parts[-1])
        whole.append(Stretch(origin + max(order, warm_up), end, origin))
    history = np.concatenate(parts)
    smooth = history.copy()
    for part in whole:
        smooth[part.origin : part.end, -1] = _smoothed(history[part.origin : part.end, -1])
    length = _LONGEST if step_test else min(sum(map(len, whole[:count])) / FOLDS, _LONGEST)
    if not free_run and length < _DEALT:
        length = 1
    stretches, checks = _cut(whole[:count], length), _cut(whole[count:], _LONGEST)
    noise = np.linalg.norm(history - smooth) / math.sqrt(sum(map(len, every)))
    data = Dataset(history, smooth, stretches, checks, float(noise), order, free_run, step_test)
    known = np.concatenate(measured)
    is_short, few = _thinness(every[:count]) if free_run and not step_test else (False, False)
    latest = None if known.all() else np.maximum.accumulate(known * np.arange(len(known)))
    return replace(data, signals=logs.signals, latest=latest, thin=is_short or few, few_moves=few)


def as_speed(data: Dataset) -> Dataset:
    """For models of the output's change from row to row.

    Their errors are summed only for as long as it takes to see through the sensor's noise. The
    whole sum would be a few slow swings, which almost any model can be bent to follow.
    """
    history, smooth, output = data.history.copy(), data.smooth.copy(), data.signals[-1]
    origins = np.unique([part.origin for part in (*data.stretches, *data.checks)])
    for table in (history, smooth):
        table[:, -1] = np.diff(table[:, -1], prepend=0.0)
        table[origins - PADDING, -1] = table[origins, -1] = 0  # where one log follows another
    pace = float(np.abs(smooth[data.row_numbers, -1]).max()) or 1.0
    history[:, -1] /= pace
    smooth[:, -1] /= pace
    speed = output.replace(range=(-pace * output.span / 2, pace * output.span / 2))
    return replace(
        data,
        history=history,
        smooth=smooth,
        signals=(*data.signals[:-1], speed),
        noise=0.0,
        pace=pace,
        kept=1 - 1 / max(data.noise / pace / _SEEN, 1),
        misread=(data.history[:, -1] - data.smooth[:, -1]) / pace,
    )


def as_observed(data: Dataset) -> Dataset:
    """For models that may be unstable. Their observer does the smoothing."""
    return replace(data, smooth=data.history, noise=0.0, observed=True)


def _is_step_test(logs: list[Floats]) -> bool:
    """Whether the inputs hold still but for a step or two."""
    inputs = [log[:, :-1] for log in logs]
    steps = [1 + np.flatnonzero(np.abs(np.diff(u, axis=0)).max(axis=1) > _STEP) for u in inputs]
    if sum(map(len, steps)) > _STEP_TEST_MOVES:
        return False
    holds = chain.from_iterable(map(np.split, inputs, steps))
    return all(np.ptp(hold, axis=0).max() < 2 * _STEP for hold in holds)


def _thinness(logs: list[Floats]) -> tuple[bool, bool]:
    """Whether there are too few rows for the inputs, and whether too few moves."""
    rows, inputs = sum(map(len, logs)), logs[0].shape[1] - 1
    moves = sum(np.count_nonzero(np.diff(log[:, :-1], axis=0)) for log in logs)
    return rows < _THIN_ROWS * inputs, moves < _THIN_MOVES * inputs and rows < _FEW_MOVES_ROWS


def _cut(stretches: Sequence[Stretch], length: float) -> tuple[Stretch, ...]:
    pieces = []
    for part in stretches:
        edges = np.linspace(part.first, part.end, max(round(len(part) / length), 1) + 1)
        pieces += [Stretch(*span, part.origin) for span in pairwise(edges.astype(int).tolist())]
    return _in_folds(pieces)


def _in_folds(pieces: list[Stretch]) -> tuple[Stretch, ...]:
    return tuple(replace(piece, fold=number % FOLDS) for number, piece in enumerate(pieces))


def _sample(history: Floats, stretches: tuple[Stretch, ...], rows: int) -> tuple[Stretch, ...]:
    if sum(map(len, stretches)) <= 1.5 * rows:
        return stretches
    pieces = _cut(stretches, rows / (2 * FOLDS))
    parts = [history[piece.first : piece.end] for piece in pieces]
    activity = np.cumsum([part[:, :-1].std(axis=0).sum() + 1e-9 for part in parts])
    count = math.ceil(rows * len(pieces) / sum(map(len, pieces)))
    chosen = set(np.searchsorted(activity, (np.arange(count) + 0.5) / count * activity[-1]))
    chosen |= {np.argmax([(sign * part[:, -1]).max() for part in parts]) for sign in (1, -1)}
    return _in_folds([pieces[k] for k in sorted(chosen)])


def _smoothed(y: Floats) -> Floats:
    """By local parabolas, of the width that best predicts a sample left out.

    A slow plant magnifies the noise in a run's first outputs. Left in, that would reward a model
    for having many lags only to average over.
    """
    trial = y[:_TRIAL_ROWS]

    def left_out(half: int) -> float:
        weights = _parabola(half)[half]
        missed = trial[half:-half] - np.correlate(trial, weights)
        return float(np.mean(missed**2) / (1 - weights[half]) ** 2)

    half = min((half for half in _HALF_WIDTHS if 6 * half < len(y)), key=left_out)
    if half == _HALF_WIDTHS[0]:  # the output moves more from row to row than its noise does
        return y
    fit, width = _parabola(half), 2 * half + 1
    return np.concatenate(
        [fit[:half] @ y[:width], np.correlate(y, fit[half]), fit[-half:] @ y[-width:]]
    )


def _parabola(half: int) -> Floats:
    """The matrix that takes a window of samples to their least-squares parabola."""
    powers = np.vander(np.linspace(-1, 1, 2 * half + 1), 3)
    return powers @ np.linalg.pinv(powers)
