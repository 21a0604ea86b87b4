"""Passes of a model over stretches of a log: outputs, whitened errors, and their derivatives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fnc.base.arrays import Floats
from fnc.training.identification.dataset import Dataset, Stretch
from fnc.training.identification.kernels import accumulate, predict, whiten
from fnc.training.identification.structure import NarxLayout
from fnc.training.marquardt import Quadratic

_CALL = 15_000  # the effort of a call before its first row


@dataclass(frozen=True)
class Whitening:
    """An error that persists is one disturbance: each counts only for what is new in it."""

    factors: tuple[float, ...] = ()  # of the errors before, the latest first
    fresh: float = 1.0  # the share of the mean square that is left

    def __call__(self, rows: Floats) -> Floats:
        """It changes `rows`."""
        if self.factors and len(rows):
            whiten(rows.reshape(len(rows), -1), np.array(self.factors), self.fresh**0.5)
        return rows


PLAIN = Whitening()


def whitening_of(residual: Floats, most: int) -> Whitening:
    """By Levinson's recursion, to the order up to `most` that the Bayesian criterion picks."""
    rows = len(residual)
    products = np.array([residual[lag:] @ residual[: rows - lag] for lag in range(most + 1)])
    if not 0 < products[1] < np.inf:
        return PLAIN
    correlation, factors, fresh, found = products / products[0], np.empty(0), 1.0, []
    for order in range(1, most + 1):
        last = (correlation[order] - factors @ correlation[order - 1 : 0 : -1]) / fresh
        factors, fresh = np.append(factors - last * factors[::-1], last), fresh * (1 - last**2)
        found.append(Whitening(tuple(factors.tolist()), fresh))
    return _likeliest(found, rows)


def lagged(parts: Sequence[Floats], lags: int) -> Floats:
    """Each value with so many before it, the latest first. No row spans two parts."""
    windows = [sliding_window_view(part, lags + 1)[:, ::-1] for part in parts if len(part) > lags]
    return np.concatenate([np.empty((0, lags + 1)), *windows])


def exact_whitening(parts: Sequence[Floats], most: int) -> Whitening:
    """By least squares, for errors so smooth that the parts' ends would swamp Levinson's."""
    table, found = lagged(parts, most), [PLAIN]
    if len(table) < 4 * most or not 0 < (total := float(table[:, 0] @ table[:, 0])) < np.inf:
        return PLAIN
    triangle = np.asarray(np.linalg.qr(np.roll(table, -1, axis=1), mode="r"))
    for order in range(1, most + 1):
        factors = np.linalg.lstsq(triangle[:order, :order], triangle[:order, -1], rcond=None)[0]
        left = float(triangle[order:, -1] @ triangle[order:, -1])
        found.append(Whitening(tuple(factors.tolist()), left / total + 1e-30))
    return _likeliest(found, len(table))


def _likeliest(found: list[Whitening], rows: int) -> Whitening:
    return min(found, key=lambda each: each.fresh * rows ** (len(each.factors) / rows))


@dataclass
class Effort:
    """Work so far, in about nanoseconds. Unlike time, it is the same on every machine."""

    spent: float = 0.0


@dataclass(frozen=True)
class Passes:
    """Free runs start from the outputs in `starts`. Without it, predictions are one step ahead."""

    layout: NarxLayout
    history: Floats
    starts: Floats | None
    effort: Effort = field(default_factory=Effort)
    whitening: Whitening = PLAIN
    data: Dataset | None = None  # it says which rows were measured, and if the output is a speed

    def outputs(self, theta: Floats, part: Stretch) -> Floats:
        return self._run(theta, part, False)[0]

    def residual(self, theta: Floats, stretches: Sequence[Stretch]) -> Floats:
        return np.concatenate([self._error(theta, self.outputs(theta, s), s) for s in stretches])

    def _error(self, theta: Floats, y: Floats, part: Stretch) -> Floats:
        error = self.history[part.first : part.end, -1] - y
        if self.data and self.data.pace:
            error[0] += self.data.misread[part.first - 1]
        return self._scored(self._less_drift(theta, error), part)

    def _less_drift(self, theta: Floats, rows: Floats) -> Floats:
        if self.layout.drifts and self.starts is not None:
            rows[1:] -= theta[-1] * rows[:-1]
            rows[:1] *= 1 - theta[-1]
        return rows

    def _scored(self, rows: Floats, part: Stretch) -> Floats:
        """Errors or their derivatives, as they count."""
        if self.data and self.data.pace:
            accumulate(rows.reshape(len(rows), -1), self.data.kept)
            rows *= max(self.data.pace, 1 - self.data.kept)
        if self.data and self.data.latest is not None:
            rows = rows[np.maximum(self.data.latest[part.first : part.end] - part.first, 0)]
        return self.whitening(rows)

    def squares(self, theta: Floats, stretches: Sequence[Stretch]) -> float:
        residual = self.residual(theta, stretches)
        return float(residual @ residual)

    def sums(self, theta: Floats, stretches: Sequence[Stretch]) -> Quadratic:
        total = Quadratic(np.zeros((theta.size, theta.size)), np.zeros(theta.size), 0.0)
        for part in stretches:
            error, jacobian = self._derived(theta, part)
            total += Quadratic(jacobian.T @ jacobian, error @ jacobian, float(error @ error))
        return total

    def derivatives(self, theta: Floats, stretches: Sequence[Stretch]) -> tuple[Floats, Floats]:
        """The errors, and how each falls with each parameter."""
        errors, jacobians = zip(*(self._derived(theta, part) for part in stretches), strict=True)
        return np.concatenate(errors), np.concatenate(jacobians)

    def _derived(self, theta: Floats, part: Stretch) -> tuple[Floats, Floats]:
        y, jacobian = self._run(theta, part, True)
        jacobian = self._less_drift(theta, jacobian)
        if self.layout.drifts and self.starts is not None:
            errors = self.history[part.first : part.end, -1] - y
            jacobian[:, -1] = np.append(errors[:1], errors[:-1])
        return self._error(theta, y, part), self._scored(jacobian, part)

    def _run(self, theta: Floats, part: Stretch, derive: bool) -> tuple[Floats, Floats]:
        layout = self.layout
        start = part.first if self.starts is None else part.start(layout.depth)
        source = self.history if self.starts is None else self.starts
        y = np.empty(part.end - start)
        jacobian = np.empty((len(y) if derive else 0, layout.size))
        per_row: float = 20 + 5 * len(layout.grid.start) + layout.factors
        if derive:
            per_row += 30 + layout.size * (3 + layout.order / 3 + layout.size / 30)
        self.effort.spent += len(y) * per_row + _CALL * (1 + 2 * derive)
        window = source[start - layout.depth : part.end].copy()
        predict(*layout.for_kernel, theta, window, self.starts is not None, y, jacobian)
        return y[part.first - start :], jacobian[part.first - start :]
