"""Fitting one structure, and measuring it on rows that it was not fitted to."""

from dataclasses import dataclass, replace

import numpy as np

from fnc.base.arrays import Floats
from fnc.training.identification.dataset import Dataset, Stretch
from fnc.training.identification.descent import FLOOR, Penalty, descend, disagreement
from fnc.training.identification.passes import Effort, Passes
from fnc.training.identification.stability import stabilised
from fnc.training.identification.structure import NarxLayout, Structure
from fnc.training.identification.whitening import PLAIN, Whitening, whitening_of
from fnc.training.marquardt import solve

_FIRST_RIDGE = 0.03  # as a share of the mean square error at the start
_PREMISE_DEVIATION = 0.5  # how far centres and log widths are expected to move
_ORDER = 4  # of a linear model's whitening; rules, with their wide Jacobians, get 1
_TRANSIENT = slice(50, 1000)  # rows of a run; a briefer transient does no harm


@dataclass(frozen=True)
class Fit:
    layout: NarxLayout
    theta: Floats
    penalty: Penalty
    error: float  # the mean square: on the training rows, until `errors` is set
    whitening: Whitening = PLAIN
    errors: Floats | None = None  # the held-out sum of squares of each fold
    excess: float = 0.0  # what one long run from a noisy start adds to the mean square
    fresh: float = 1.0  # the share of `error` that the error before does not foretell

    @property
    def structure(self) -> Structure:
        return self.layout.structure


class Fitter:
    def __init__(self, data: Dataset, effort: Effort, ridge: float | None) -> None:
        self.data, self._effort, self._ridge = data, effort, ridge
        folds = sorted({part.fold for part in data.stretches})
        self._folds = [[part for part in data.stretches if part.fold == k] for k in folds]
        self._guide: tuple[Fit, Floats] | None = None

    def passes(self, layout: NarxLayout, whitening: Whitening = PLAIN) -> Passes:
        starts = self.data.smooth if self.data.free_run else None
        return Passes(layout, self.data.history, starts, self._effort, whitening)

    def fit(self, structure: Structure, guide: Fit | None) -> Fit:
        """Start from the one-step fit to the log, or to the guide's noise-free run if better."""
        layout, data = NarxLayout(structure), self.data
        passes, histories = self.passes(layout), [data.history]
        if guide and data.free_run:
            histories.append(self._run_of(guide))
        starts = [self._one_step_fit(layout, history, guide) for history in histories]
        errors = [passes.squares(theta, data.stretches) / data.rows for theta in starts]
        theta, error = starts[int(np.argmin(errors))], min(errors)
        penalty = Penalty(np.zeros((layout.size, layout.size)), 0.0, 0.0)
        if not structure.premises:
            fit = self.trained(Fit(layout, theta, penalty, error), 6)
            return self.trained(self._whitened(fit), 12)
        ridge = (guide and guide.penalty.ridge) or _FIRST_RIDGE * error
        fit = Fit(layout, theta, replace(penalty, ridge=ridge), error)
        fit = self.trained(self._reweighed(fit, has_moved=False), 4)
        for epochs in (5, 10):
            fit = self.trained(self._reweighed(self._whitened(fit), has_moved=True), epochs)
        return fit

    def trained(self, fit: Fit, epochs: int, goal: float = 3e-3) -> Fit:
        passes, stretches = self.passes(fit.layout), self.data.stretches
        white = self.passes(fit.layout, fit.whitening)
        theta = descend(white, stretches, fit.penalty, fit.theta, epochs, goal)
        residual = np.concatenate([passes.residual(theta, part) for part in stretches])
        error = float(residual @ residual) / self.data.rows + FLOOR
        fresh = whitening_of(residual, _ORDER).fresh
        # Restarts flatter a model that only carries its start along, so it also runs without any.
        drift = passes.squares(theta, self.data.unbroken) / self.data.rows - error
        transient = self._transient(passes, theta) / max(self.data.rows, _TRANSIENT.stop)
        excess = max(drift, 0) + transient
        return Fit(fit.layout, theta, fit.penalty, error, fit.whitening, None, excess, fresh)

    def polished(self, fit: Fit, epochs: int, goal: float = 3e-3) -> Fit:
        """Trained further, unless that only teaches it to lean on the outputs it starts from."""
        before, after = self.trained(fit, 0), self.trained(fit, epochs, goal)
        leans = after.excess - before.excess > max(before.error - after.error, 0.02 * after.error)
        return before if leans else after

    def with_ridge(self, fit: Fit, factor: float, epochs: int) -> Fit:
        penalty = replace(fit.penalty, ridge=factor * fit.penalty.ridge)
        return self.trained(replace(fit, penalty=penalty), epochs)

    def validated(self, fit: Fit, epochs: int) -> Fit:
        """With the errors on the checking logs, or on each fold after training without it."""
        passes, data = self.passes(fit.layout), self.data
        errors = []
        for fold in [data.checks] if data.checks else self._folds:
            theta = fit.theta
            if not (data.checks or data.step_test):
                others = [part for part in data.stretches if part not in fold]
                theta = descend(
                    self.passes(fit.layout, fit.whitening), others, fit.penalty, theta, epochs, 3e-3
                )
            errors.append(passes.squares(theta, fold))
        rows = sum(map(len, data.checks)) or data.rows
        return replace(fit, errors=np.array(errors), error=sum(errors) / rows + FLOOR)

    def independent_rows(self, fit: Fit, whitening: Whitening = PLAIN) -> float:
        """How many independent errors the fit's errors are worth, given how long they persist."""
        return independent(self._residual(fit, whitening))

    def _residual(self, fit: Fit, whitening: Whitening) -> Floats:
        passes = self.passes(fit.layout, whitening)
        return np.concatenate([passes.residual(fit.theta, part) for part in self.data.stretches])

    def _whitened(self, fit: Fit) -> Fit:
        if not fit.structure.whitened:
            return fit
        most = 1 if fit.structure.premises or self.data.step_test else _ORDER
        return replace(fit, whitening=whitening_of(self._residual(fit, PLAIN), most))

    def _reweighed(self, fit: Fit, has_moved: bool) -> Fit:
        """The ridge that the rules' present spread suggests, by MacKay's evidence rule."""
        passes, layout = self.passes(fit.layout, fit.whitening), fit.layout
        curvature = passes.sums(fit.theta, self.data.stretches).curvature / self.data.rows
        error = passes.squares(fit.theta, self.data.stretches) / self.data.rows + FLOOR
        variance = error / self.independent_rows(fit, fit.whitening)
        ridge = fit.penalty.ridge
        penalty = Penalty(disagreement(layout, curvature), ridge, variance / _PREMISE_DEVIATION**2)
        if self._ridge is not None:
            ridge = self._ridge
        elif has_moved:
            spread = fit.theta @ penalty.unit @ fit.theta
            wanted = variance * penalty.freedom(layout, curvature) / (spread + FLOOR)
            ridge = float(np.clip(np.nan_to_num(wanted), ridge / 100, min(100 * ridge, 10)))
        return replace(fit, penalty=replace(penalty, ridge=ridge))

    def _transient(self, passes: Passes, theta: Floats) -> float:
        data, layout = self.data, passes.layout
        if not (data.free_run and data.noise):
            return 0.0
        first, end = data.stretches[-1].first, data.stretches[-1].end
        starts = data.smooth[first - layout.depth : min(end, first + _TRANSIENT.stop)].copy()
        passes, part = replace(passes, starts=starts), Stretch(layout.depth, len(starts), 0)
        plain, total = passes.outputs(theta, part), 0.0
        for row in range(layout.depth - layout.order, layout.depth):
            starts[row, -1] += data.noise
            total += ((passes.outputs(theta, part) - plain)[_TRANSIENT] ** 2).sum()
            starts[row, -1] -= data.noise
        return total

    def _run_of(self, guide: Fit) -> Floats:
        if self._guide is None or self._guide[0] is not guide:
            history, passes = self.data.history.copy(), self.passes(guide.layout)
            for part in self.data.stretches:
                history[part.first : part.end, -1] = passes.outputs(guide.theta, part)
            self._guide = guide, history
        return self._guide[1]

    def _one_step_fit(self, layout: NarxLayout, history: Floats, guide: Fit | None) -> Floats:
        theta = layout.start.copy()
        if guide and _terms(guide.structure) == _terms(layout.structure):
            theta[layout.factors :] = guide.theta[guide.layout.factors :]
        # A guide's run jumps where a stretch starts.
        skip = 0 if history is self.data.history else layout.order
        parts = [replace(s, first=min(s.first + skip, s.end)) for s in self.data.stretches]
        sums = Passes(layout, history, None, self._effort).sums(theta, parts)
        normal = sums.curvature + 1e-5 * disagreement(layout, sums.curvature)
        normal += 1e-11 * self.data.rows * np.eye(layout.size)
        factors = slice(layout.factors)
        if (solution := solve(normal[factors, factors], sums.downhill[factors])) is not None:
            theta[factors] = solution
        return stabilised(layout, theta)


def independent(values: Floats) -> float:
    """How many independent samples a series about zero is worth, given how long it persists."""
    size = 1 << (2 * len(values)).bit_length()
    correlation = np.fft.irfft(np.abs(np.fft.rfft(values, size)) ** 2)[: len(values)]
    lasting = correlation[1 : max(int((correlation <= 0).argmax()), 1)]
    return len(values) / (1 + 2 * lasting.sum() / (correlation[0] + FLOOR))


def _terms(structure: Structure) -> list[tuple[int, int]]:
    return [(premise.signal, premise.terms) for premise in structure.premises]
