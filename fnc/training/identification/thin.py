"""Logs so short, for their inputs, that validation promises far more than a model can keep."""

import math
from dataclasses import replace

import numpy as np

from fnc.base.arrays import Floats
from fnc.training.identification.dataset import PADDING, Dataset, Stretch
from fnc.training.identification.fitting import FLOOR, Fitter, NarxFit, Penalty
from fnc.training.identification.passes import Passes
from fnc.training.identification.stability import free_run, stabilised
from fnc.training.identification.structure import Lags, NarxLayout, Structure
from fnc.training.marquardt import solve

_ORDER = 2
_SHIFTS = 3  # of the inputs against each other


def plain_arx(data: Dataset) -> NarxFit:
    """By least squares, one step ahead, with nothing chosen. Its error is held out."""
    layout = NarxLayout(Structure((Lags(1, _ORDER),) * (data.inputs + 1)))
    ahead, free = Passes(layout, data.history, None), Fitter(data, None).passes(layout)

    def fitted(parts: list[Stretch]) -> Floats:
        sums = ahead.sums(layout.start, parts)
        theta = solve(sums.curvature + FLOOR * data.rows * np.eye(layout.size), sums.downhill)
        return stabilised(layout, layout.start if theta is None else theta)

    theta, folds = fitted([*data.stretches]), sorted({part.fold for part in data.stretches})
    thetas = [fitted([s for s in data.stretches if s.fold != k]) for k in folds]
    parts = ([s for s in data.stretches if s.fold == k] for k in folds)
    errors = np.array([free.squares(*pair) for pair in zip(thetas, parts, strict=True)])
    if data.checks:
        errors = np.array([free.squares(theta, data.checks)])
    error = errors.sum() / (sum(map(len, data.checks)) or data.rows) + FLOOR
    penalty = Penalty(np.zeros((layout.size, layout.size)), 0.0, 0.0)
    return NarxFit(layout, theta, penalty, error, errors=errors, folds=tuple(thetas))


def with_doubt(data: Dataset, fit: NarxFit) -> NarxFit:
    """Its error, plus what the jackknife expects once the inputs no longer move together."""
    if len(fit.folds) < 2 or data.pace or data.observed:
        return fit
    logged, spreads = data.history[data.row_numbers], []
    for shift in range(1, _SHIFTS + 1):
        turns = np.arange(data.inputs + 1) * shift * len(logged) // (_SHIFTS + 2)
        moved = np.column_stack([np.roll(*pair) for pair in zip(logged.T, turns, strict=True)])
        moved[:, -1] = logged[:, -1].mean()
        history = np.pad(moved, ((PADDING, 0), (0, 0)), mode="edge")
        runs = [free_run(fit.layout, theta, history) for theta in fit.folds]
        spreads.append((len(runs) - 1) * np.var(runs, axis=0).mean())
    return replace(fit, error=fit.error + math.fsum(spreads) / _SHIFTS)
