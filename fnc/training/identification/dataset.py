"""Logs in scaled units, cut into stretches that are each run freely from measured outputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.training.identification.logs import Logs
from fnc.training.identification.options import MAX_DELAY, MAX_LAGS
from fnc.training.identification.smoothing import smoothed

PADDING = MAX_DELAY + MAX_LAGS  # copies of a log's first row, which long lags may read
REACH = 3.0  # the logged range is -1 to 1, and signals are clamped one span beyond it
FOLDS = 5
ROWS_FOR_FREE_RUN = 50  # fewer cannot validate one
_LONGEST = 40_000  # rows of a stretch
_WARM_UP = 200
_UNSCORED = (0.08, 100)  # the start of a log only warms up: this share of it, up to so many rows
_STEP_TEST_MOVES = 2
_DEALT = 10  # shorter one-step folds are dealt row by row: one could hold the only transient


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

    def thinned(self, rows: int) -> "Dataset":
        """About so many rows at most, from where the inputs move and the output is at its ends."""
        return replace(
            self,
            stretches=_sample(self.history, self.stretches, rows),
            checks=_sample(self.history, self.checks, rows),
        )


def make_dataset(logs: Logs, order: int, free_run: bool) -> Dataset:
    """Every structure is scored on the same rows, whatever its lags."""
    scaled = [logs.scaled(log).clip(-REACH, REACH) for log in logs.training + logs.checking]
    count = len(logs.training)
    step_test = free_run and _is_step_test(scaled[:count])
    parts, whole, end = [], [], 0
    for log in scaled:
        # The plant is taken to rest before a step test: that is all that pins the level it left.
        rest = len(log) // 10 + order if step_test else 0
        warm_up = min(int(_UNSCORED[0] * len(log)), _UNSCORED[1]) * (free_run and not step_test)
        parts.append(np.pad(log, ((PADDING + rest, 0), (0, 0)), mode="edge"))
        origin, end = end + PADDING, end + len(parts[-1])
        whole.append(Stretch(origin + max(order, warm_up), end, origin))
    history = np.concatenate(parts)
    smooth = history.copy()
    for part in whole:
        smooth[part.origin : part.end, -1] = smoothed(history[part.origin : part.end, -1])
    length = _LONGEST if step_test else min(sum(map(len, whole[:count])) / FOLDS, _LONGEST)
    if not free_run and length < _DEALT:
        length = 1
    stretches, checks = _cut(whole[:count], length), _cut(whole[count:], _LONGEST)
    noise = np.linalg.norm(history - smooth) / math.sqrt(sum(map(len, scaled)))
    return Dataset(history, smooth, stretches, checks, float(noise), order, free_run, step_test)


def _is_step_test(logs: list[Floats]) -> bool:
    """Whether the inputs hold still but for a step or two."""
    moves = np.concatenate([np.abs(np.diff(log[:, :-1], axis=0)) for log in logs])
    steps = moves > 0.2
    still = all(
        np.ptp(part, axis=0).max() < 0.4
        for log in logs
        for part in np.split(log[:, :-1], _step_rows(log)[:_STEP_TEST_MOVES])
    )
    return bool(still and steps.any(axis=1).sum() <= _STEP_TEST_MOVES)


def _step_rows(log: Floats) -> Ints:
    return 1 + np.flatnonzero(np.abs(np.diff(log[:, :-1], axis=0)).max(axis=1) > 0.2)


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
