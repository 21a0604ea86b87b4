"""Fitting one structure, and measuring it on rows that it was not fitted to."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fnc.base.arrays import Floats
from fnc.training.baseline import ridge_solution
from fnc.training.identification.dataset import Dataset, Stretch
from fnc.training.identification.evidence import through_lag
from fnc.training.identification.passes import (
    PLAIN,
    Effort,
    Passes,
    Whitening,
    exact_whitening,
    whitening_of,
)
from fnc.training.identification.stability import stabilised
from fnc.training.identification.structure import NarxLayout, Structure
from fnc.training.marquardt import LevenbergMarquardt, Quadratic, Schedule, solve

_FIRST_RIDGE = 0.03  # of the mean square error: only a start, which the evidence rule corrects
_PREMISE_DEVIATION = 0.5  # how far centres and log widths are expected to move
_FIRST_FRICTION = 0.1  # of what the inputs can push with
_ORDER = 4  # of a linear model's whitening; rules, with their wide Jacobians, get 1
_FIRST_DRIFT = 0.8
_MOST_LASTING = 0.85
_SHORT = 2000  # rows, on which a fit costs too little to be given up early
_LONG = 20  # lags of a regression that stands in for any linear model
_ROUNDS = 4  # of whitening and training: under feedback each draws the other, and both must settle
_PAST = 16  # errors from which the next is foreseen
_EVIDENCE, _BETTER = 20.0, 0.99  # twice the log of a likelihood ratio; a ratio of mean squares
_GOAL = 3e-3  # an epoch that gains a smaller share would not change the ranking of fits
_TRANSIENT = slice(50, 1000)  # rows of a run; a briefer transient does no harm
FLOOR = 1e-10  # a mean square error below this is as good as none
_PLAIN = 1e-4  # so much of the ridge acts on each factor by itself
# A one-step fit is a near start, so the first step is almost Gauss-Newton's own.
_DAMPING = Schedule(first=1e-6, least=1e-12, rise=8, fall=6, trials=9)


def _disagreement(layout: NarxLayout, curvature: Floats) -> Floats:
    """The matrix of a unit ridge, given the mean curvature of the errors.

    It measures how the output would change if one rule's departure from the rules' mean held
    everywhere. So a ridge means the same for slow plants and for fast ones.
    """
    rules, own = layout.own_slots.shape
    block = slice(layout.own_slots[0, 0], layout.factors)
    metric = curvature[block, block].reshape(rules, own, rules, own).sum(axis=(0, 2))
    metric += _PLAIN * np.diag(metric.diagonal())
    matrix = np.zeros((layout.size, layout.size))
    matrix[block, block] = np.kron(np.eye(rules) - 1 / rules, metric) / rules
    return matrix


@dataclass(frozen=True)
class Penalty:
    """What is added to the mean square error."""

    unit: Floats  # from `_disagreement`
    ridge: float
    anchor: float  # on premises, for leaving their start

    def sums(self, layout: NarxLayout, theta: Floats, rows: int) -> Quadratic:
        anchors = np.zeros(layout.size)
        anchors[layout.premises] = self.anchor
        matrix = rows * (self.ridge * self.unit + np.diag(anchors))
        away = theta - layout.start
        pull = matrix @ away
        return Quadratic(matrix, -pull, float(away @ pull))

    def freedom(self, layout: NarxLayout, curvature: Floats) -> float:
        """How many of the penalised factors the data determine, rather than the ridge."""
        total = curvature + self.sums(layout, layout.start, 1).curvature
        held = solve(total + np.diag(_DAMPING.least * _scales(total)), self.ridge * self.unit)
        return float(layout.own_slots[1:].size - (0 if held is None else np.trace(held)))


def _descend(
    passes: Passes,
    stretches: Sequence[Stretch],
    penalty: Penalty,
    theta: Floats,
    epochs: int,
    goal: float,
    stable: bool = True,
) -> Floats:
    """Levenberg-Marquardt, until two epochs running each gain less than the share `goal`."""
    layout, rows = passes.layout, sum(map(len, stretches))
    descent, slow = LevenbergMarquardt(_DAMPING), 0
    matrix = penalty.sums(layout, theta, rows).curvature

    def attempt(trial: Floats) -> tuple[float, Floats]:
        trial = stabilised(layout, trial) if stable else trial
        away = trial - layout.start
        return passes.squares(trial, stretches) + float(away @ matrix @ away), trial

    for _ in range(epochs):
        pull = matrix @ (away := theta - layout.start)
        model = passes.sums(theta, stretches) + Quadratic(matrix, -pull, float(away @ pull))
        found = descent.step(theta, model, layout.bounds(theta), _scales(model.curvature), attempt)
        if not found:
            break
        cost, theta = found
        slow = slow + 1 if cost > (1 - goal) * model.cost else 0
        if slow == 2 or cost < 0.01 * FLOOR * rows:
            break
    return theta


def _scales(curvature: Floats) -> Floats:
    """Marquardt's scaling, with a floor for parameters that no row depends on."""
    diagonal = curvature.diagonal()
    return diagonal + 1e-3 * diagonal.mean()


@dataclass(frozen=True)
class NarxFit:
    layout: NarxLayout
    theta: Floats
    penalty: Penalty
    error: float  # the mean square: on the training rows, until `errors` is set
    whitening: Whitening = PLAIN
    errors: Floats | None = None  # the held-out sum of squares of each fold
    excess: float = 0.0  # what one long run from a noisy start adds to the mean square
    fresh: float = 1.0  # the share of `error` that the error before does not foretell
    training_error: float = 0.0
    folds: tuple[Floats, ...] = ()  # the parameters that were fitted without each fold

    @property
    def structure(self) -> Structure:
        return self.layout.structure


class Fitter:
    def __init__(self, data: Dataset, ridge: float | None) -> None:
        self.stable = not data.observed  # whether a linear model's poles are held in the circle
        self.data, self.effort, self.ridge = data, Effort(), ridge
        folds = sorted({part.fold for part in data.stretches})
        self._folds = [[part for part in data.stretches if part.fold == k] for k in folds]
        self._guide: tuple[NarxFit, Floats] | None = None

    def passes(self, layout: NarxLayout, whitening: Whitening = PLAIN) -> Passes:
        starts = self.data.smooth if self.data.free_run else None
        return Passes(layout, self.data.history, starts, self.effort, whitening, self.data)

    def fit(
        self,
        structure: Structure,
        guide: NarxFit | None,
        behind: Callable[[NarxFit], float] = lambda fit: 0.0,
    ) -> NarxFit:
        """Start from the one-step fit to the log, or to the guide's noise-free run if better.

        `behind` gives how far a fit is from winning, in the log of its error. One that is too far
        behind is given up early.
        """
        layout, data = NarxLayout(structure, self.data.zeros), self.data
        passes, histories = self.passes(layout), [data.history]
        if guide and data.free_run and not data.observed:
            histories.append(self._run_of(guide))
        if data.pace:  # a change is mostly noise
            histories[0] = data.smooth
        if data.free_run and structure.is_linear and not data.observed:
            histories += self._filtered
        starts = [self._one_step_fit(layout, history, guide) for history in histories]
        if data.observed and not structure.premises:
            starts.append(self._two_stage_fit(layout))
        if data.observed and guide:
            starts.append(_carried(layout, guide))
        errors = [passes.squares(theta, data.stretches) / data.rows for theta in starts]
        theta, error = starts[int(np.argmin(errors))], min(errors)
        if data.observed and not structure.premises and self.stable:
            theta = stabilised(layout, theta)
        penalty = Penalty(np.zeros((layout.size, layout.size)), 0.0, 0.0)
        if not structure.premises:
            fit = self.trained(NarxFit(layout, theta, penalty, error), 6)
            for _ in range(_ROUNDS if data.controlled else 1):
                fit = self.trained(self._whitened(fit), 12)
            return fit
        ridge = (guide and guide.penalty.ridge) or _FIRST_RIDGE * error
        fit = NarxFit(layout, theta, replace(penalty, ridge=ridge), error)
        fit = self.trained(self._reweighed(fit, has_moved=False), 4)
        is_near = guide and _terms(guide.structure) == _terms(structure)  # new terms start far off
        for epochs, hopeless in ((5, 1.0), (10, 0.25)):
            if is_near and data.rows > _SHORT and behind(fit) > hopeless:
                break
            fit = self.trained(self._reweighed(self._whitened(fit), has_moved=True), epochs)
        return fit

    def trained(self, fit: NarxFit, epochs: int, goal: float = _GOAL) -> NarxFit:
        passes, stretches = self.passes(fit.layout), self.data.stretches
        if self.data.thin:  # it cannot spare what a restart forgets
            stretches = tuple(self.data.unbroken)
        white = self.passes(fit.layout, fit.whitening)
        theta = _descend(white, stretches, fit.penalty, fit.theta, epochs, goal, self.stable)
        residual = passes.residual(theta, stretches)
        error = float(residual @ residual) / self.data.rows + FLOOR
        fresh = 1.0 if self.data.observed else whitening_of(residual, _ORDER).fresh
        # Restarts flatter a model that only carries its start along, so it also runs without any.
        drift = 0.0  # an integrator rightly does
        if not (self.data.pace or self.data.observed):
            drift = passes.squares(theta, self.data.unbroken) / self.data.rows - error
        transient = self._transient(passes, theta) / max(self.data.rows, _TRANSIENT.stop)
        excess = max(drift, 0) + transient
        return NarxFit(
            fit.layout, theta, fit.penalty, error, fit.whitening, None, excess, fresh, error
        )

    def polished(self, fit: NarxFit, epochs: int, goal: float = _GOAL) -> NarxFit:
        """Trained further, unless that only teaches it to lean on the outputs it starts from."""
        before, after = self.trained(fit, 0), self.trained(fit, epochs, goal)
        leans = after.excess - before.excess > max(before.error - after.error, 0.02 * after.error)
        return before if leans else after

    def with_ridge(self, fit: NarxFit, factor: float, epochs: int) -> NarxFit:
        penalty = replace(fit.penalty, ridge=factor * fit.penalty.ridge)
        return self.trained(replace(fit, penalty=penalty), epochs)

    def validated(self, fit: NarxFit, epochs: int) -> NarxFit:
        """With the errors on the checking logs, or on each fold after training without it."""
        passes, data = self.passes(fit.layout), self.data
        white, errors, thetas = self.passes(fit.layout, fit.whitening), [], []
        for fold in [data.checks] if data.checks else self._folds:
            theta = fit.theta
            if not (data.checks or data.step_test):
                others = [part for part in data.stretches if part not in fold]
                theta = _descend(white, others, fit.penalty, theta, epochs, _GOAL, self.stable)
                thetas.append(theta)
            errors.append(passes.squares(theta, fold))
        rows = sum(map(len, data.checks)) or data.rows
        error = sum(errors) / rows + FLOOR
        return replace(fit, errors=np.array(errors), error=error, folds=tuple(thetas))

    def independent_rows(self, fit: NarxFit) -> float:
        """How many independent errors the fit's errors are worth, given how long they persist."""
        return independent(self.residual(fit))

    def residual(self, fit: NarxFit, whitening: Whitening = PLAIN) -> Floats:
        parts = self.data.unbroken if self.data.thin else self.data.stretches
        return self.passes(fit.layout, whitening).residual(fit.theta, parts)

    def foresight(self, fit: NarxFit, most: int) -> Whitening:
        """How the fit's errors follow from so many before."""
        passes = self.passes(fit.layout)
        return exact_whitening([passes.residual(fit.theta, [s]) for s in self.data.stretches], most)

    def unforeseen(self, fit: NarxFit) -> float:
        """The mean square of what is new in each error, in the output's own scale.

        Unlike the error of a free run, it is least for the true plant even under feedback.
        """
        data = self.data
        unit = data.pace / max(data.pace, 1 - data.kept) if data.pace else 1.0
        squares = float(np.mean(self.residual(fit) ** 2))
        return unit**2 * squares * self.foresight(fit, _PAST).fresh + FLOOR**2

    def foresees_better(self, own: float, other: float, added: int = 0) -> bool:
        """Of two results of `unforeseen`: by more than chance, and by enough to matter.

        The first is of a model with so many `added` parameters.
        """
        evidence = _EVIDENCE + 3 * max(added, 0)
        return own < other * min(math.exp(-evidence / self.data.rows), _BETTER)

    def _whitened(self, fit: NarxFit) -> NarxFit:
        if self.data.observed or not fit.structure.whitened:
            return fit
        if self.data.thin and not self.data.controlled:  # it must keep its few slow swings
            lasting = min((*whitening_of(self.residual(fit), 1).factors, 0.0)[0], _MOST_LASTING)
            return replace(fit, whitening=Whitening((lasting,), 1 - lasting**2))
        most = 1 if fit.structure.premises or self.data.step_test else _ORDER
        return replace(fit, whitening=whitening_of(self.residual(fit), most))

    def _reweighed(self, fit: NarxFit, has_moved: bool) -> NarxFit:
        """The ridge that the rules' present spread suggests, by MacKay's evidence rule."""
        passes, layout = self.passes(fit.layout, fit.whitening), fit.layout
        curvature = passes.sums(fit.theta, self.data.stretches).curvature / self.data.rows
        residual = self.residual(fit, fit.whitening)
        variance = (float(np.mean(residual**2)) + FLOOR) / independent(residual)
        ridge = fit.penalty.ridge
        penalty = Penalty(_disagreement(layout, curvature), ridge, variance / _PREMISE_DEVIATION**2)
        if self.ridge is not None:
            ridge = self.ridge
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

    def _run_of(self, guide: NarxFit) -> Floats:
        if self._guide is None or self._guide[0] is not guide:
            history, passes = self.data.history.copy(), self.passes(guide.layout)
            for part in self.data.stretches:
                history[part.first : part.end, -1] = passes.outputs(guide.theta, part)
            self._guide = guide, history
        return self._guide[1]

    @cached_property
    def _filtered(self) -> list[Floats]:
        """Every signal through the same lags, which leaves a linear plant as it is.

        Where rows come much faster than the plant moves, noise swamps any regression without them.
        """
        y, found = self.data.smooth[self.data.row_numbers, -1], []
        pace = y.std() / (np.diff(y).std() + FLOOR)  # the samples in which it moves by so much
        for span in (pace / 3, pace / 12):
            if span > 1:
                columns = self.data.history.T
                for _ in range(3):
                    columns = np.array([each[0] + through_lag(each, span) for each in columns])
                found.append(np.ascontiguousarray(columns.T))
        return found

    @cached_property
    def _innovations(self) -> Floats:
        """At each row of the history: what a long regression on the past leaves of the output."""
        data, rows = self.data, self.data.row_numbers
        lags = np.arange(1, np.clip(data.rows // (10 * data.history.shape[1]), 2, _LONG) + 1)
        past = data.history[rows[:, None] - lags].reshape(len(rows), -1)
        table, found = np.column_stack([past, np.ones(len(rows))]), np.zeros(len(data.history))
        found[rows] = data.outputs - table @ ridge_solution(table, data.outputs, FLOOR)
        return found

    def _two_stage_fit(self, layout: NarxLayout) -> Floats:
        """Hannan and Rissanen's start for a model with an observer, which noise does not bias."""
        rows = self.data.row_numbers[:, None]
        errors = self._innovations[rows - np.arange(1, layout.gains + 1)]
        history = self.data.history.copy()
        history[:, -1] -= self._innovations
        table = np.hstack([history[rows - layout.lags, layout.signals], rows * 0 + 1, errors])
        theta = ridge_solution(table, self.data.outputs, FLOOR)
        return _with_drift(layout, np.append(theta, [0.0] * layout.drifts))

    def _one_step_fit(self, layout: NarxLayout, history: Floats, guide: NarxFit | None) -> Floats:
        theta = layout.start.copy()
        if guide and _terms(guide.structure) == _terms(layout.structure):
            theta[layout.premises] = guide.theta[guide.layout.premises]
        if guide and guide.structure.dead_zones == layout.structure.dead_zones:
            count, own, its = 2 * len(guide.structure.dead_zones), layout, guide.layout
            theta[own.premises.stop :][:count] = guide.theta[its.premises.stop :][:count]
        # A guide's run jumps where a stretch starts.
        skip = 0 if history is self.data.history else layout.order
        parts = [replace(s, first=min(s.first + skip, s.end)) for s in self.data.stretches]
        passes = Passes(layout, history, None, self.effort)
        sums = passes.sums(theta, parts)
        normal = sums.curvature + 1e-5 * _disagreement(layout, sums.curvature)
        normal += 1e-13 * self.data.rows * np.eye(layout.size)
        factors = slice(layout.factors)
        if (solution := solve(normal[factors, factors], sums.downhill[factors])) is not None:
            theta[factors] = solution
        if layout.structure.friction:
            push = layout.consequents(theta)[:, : layout.width - layout.order].sum(axis=1)
            theta[layout.friction] = _FIRST_FRICTION * np.abs(push).mean()
            ridge = Penalty(_disagreement(layout, sums.curvature / self.data.rows), 1e-5, 1.0)
            theta = _descend(passes, parts, ridge, theta, 3, _GOAL)
        if layout.structure.observed:  # with these gains it predicts from the measured outputs
            theta[layout.observer :][: layout.order] = layout.feedback(theta)
            theta = _with_drift(layout, theta)
        return stabilised(layout, theta) if self.stable else theta


def _with_drift(layout: NarxLayout, theta: Floats) -> Floats:
    """The same predictions, from a drift that the last gain cancels. Training then parts them."""
    if layout.drifts:
        feedback, gains = np.append(layout.feedback(theta), 0), theta[layout.observer : -1]
        noise = np.convolve(np.append(1, gains - feedback)[:-1], (1, -_FIRST_DRIFT))
        theta[layout.observer :] = *(noise[1:] + feedback), _FIRST_DRIFT
    return theta


def _carried(layout: NarxLayout, guide: NarxFit) -> Floats:
    """As much of a fit with an observer as another structure has room for."""
    theta, old = layout.start.copy(), guide.layout
    *factors, constant = old.consequents(guide.theta).mean(axis=0)
    known = dict(zip(old.structure.regressors, factors, strict=True))
    theta[layout.slots] = [*(known.get(r, 0.0) for r in layout.structure.regressors), constant]
    count = min(layout.gains, old.gains)
    theta[layout.observer :][:count] = guide.theta[old.observer :][:count]
    if layout.drifts and old.drifts:
        theta[-1] = guide.theta[-1]
        return theta
    return _with_drift(layout, theta)


def independent(values: Floats) -> float:
    """How many independent samples a series about zero is worth, given how long it persists."""
    size = 1 << (2 * len(values)).bit_length()
    correlation = np.fft.irfft(np.abs(np.fft.rfft(values, size)) ** 2)[: len(values)]
    lasting = correlation[1 : max(int((correlation <= 0).argmax()), 1)]
    return len(values) / (1 + 2 * lasting.sum() / (correlation[0] + FLOOR))


def _terms(structure: Structure) -> list[tuple[int, int]]:
    return [(premise.signal, premise.terms) for premise in structure.premises]
