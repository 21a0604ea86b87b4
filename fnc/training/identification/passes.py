"""Passes of a model over stretches of a log: outputs, errors, and the sums of least squares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fnc.base.arrays import Floats
from fnc.training.identification import kernels
from fnc.training.identification.dataset import Stretch
from fnc.training.identification.structure import NarxLayout
from fnc.training.identification.whitening import PLAIN, Whitening
from fnc.training.marquardt import Quadratic

_CALL_ROWS = 200  # what a call costs before its first row


@dataclass
class Effort:
    """Work done so far, in rows times parameters. Unlike time, it is the same on every machine."""

    spent: float = 0.0


@dataclass(frozen=True)
class Passes:
    """Free runs start from the outputs in `starts`. Without it, predictions are one step ahead."""

    layout: NarxLayout
    history: Floats
    starts: Floats | None
    effort: Effort
    whitening: Whitening = PLAIN

    def outputs(self, theta: Floats, part: Stretch) -> Floats:
        return self._run(theta, part, False)[0]

    def residual(self, theta: Floats, part: Stretch) -> Floats:
        return self.whitening(self.history[part.first : part.end, -1] - self.outputs(theta, part))

    def squares(self, theta: Floats, stretches: Sequence[Stretch]) -> float:
        residuals = (self.residual(theta, part) for part in stretches)
        return float(sum(residual @ residual for residual in residuals))

    def sums(self, theta: Floats, stretches: Sequence[Stretch]) -> Quadratic:
        total = Quadratic(np.zeros((theta.size, theta.size)), np.zeros(theta.size), 0.0)
        for part in stretches:
            y, jacobian = self._run(theta, part, True)
            residual = self.whitening(self.history[part.first : part.end, -1] - y)
            jacobian = self.whitening(jacobian)
            total += Quadratic(
                jacobian.T @ jacobian, residual @ jacobian, float(residual @ residual)
            )
        return total

    def _run(self, theta: Floats, part: Stretch, derive: bool) -> tuple[Floats, Floats]:
        layout = self.layout
        start = part.first if self.starts is None else part.start(layout.depth)
        y = np.empty(part.end - start)
        jacobian = np.empty((len(y) if derive else 0, layout.size))
        per_row = layout.slots.size + (2 * layout.size if derive else 0)
        self.effort.spent += (len(y) + _CALL_ROWS) * per_row
        kernels.run(
            self.history if self.starts is None else self.starts,
            start,
            self.starts is not None,
            layout.signals,
            layout.lags,
            layout.tested,
            layout.grid.members,
            layout.slots,
            theta,
            layout.limits,
            np.empty((6, layout.size)),
            y,
            jacobian,
        )
        return y[part.first - start :], jacobian[part.first - start :]
