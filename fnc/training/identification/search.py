"""Choosing a model: the best linear one first, and then rules if they are clearly better."""

import math
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.base.progress import Task
from fnc.training.baseline import is_clearly_above
from fnc.training.identification.climbing import Climber
from fnc.training.identification.dataset import Dataset
from fnc.training.identification.evidence import delay_guesses
from fnc.training.identification.fitting import FLOOR, Fitter, NarxFit, independent
from fnc.training.identification.moves import Space
from fnc.training.identification.options import IdentifyOptions
from fnc.training.identification.passes import PLAIN
from fnc.training.identification.stability import QuickMoves, RunawayTrials
from fnc.training.identification.structure import Lags, Structure
from fnc.training.identification.thin import plain_arx, with_doubt

# These limits on rows and effort bound the time on a long log.
_LINEAR_ROWS, _FINAL_ROWS = 40_000, 200_000
_RULE_ROWS = (10_000, 40_000)  # the least and the most, as errors are brief or lasting
_INDEPENDENT_ROWS = 300  # the errors that the rows for rules should be worth
_LINEAR_EFFORT = (1e9, 3e9)  # on short logs and on long ones, where each fit costs more
_RULE_EFFORT = (7.5e9, 4.5e10)
_LONG_LOGS = (5_000, 20_000)
_FINAL_EFFORT = 1.5e8  # rows times parameters times epochs
_ROWS_FOR_RULES = 100  # fewer cannot tell a bend from noise
_CLEAR_GAIN = 0.85  # rules must bring the mean square error below this share of the linear one
_FEW_LEVELS = 5.0  # and e times lower again, if the output visits only so many levels
_EXPLAINS = 0.2  # of the linear mean square error, that a dead zone or friction leaves
_DIRECT = 0.5  # of that with no lag 0, that one of the other sign leaves
_SUFFERS = 1.5  # the factor on the mean square error in a speed
_PROMISING = 0.95  # a climb that ends above this share of the error without rules is the last
_WHITE = 0.9  # and so is one whose errors are this fresh: only noise is left
DISTURBED = 0.002  # of the output's variance: less in a free run's error cannot mislead
_CLIMBS = 4  # from different leaders, since each climb is only local
_FINALISTS = 3  # few, since each is validated again under three ridges
_EPOCHS = 12  # of a finalist, on each fold
_BEYOND_ARX = 0.5  # in a thin log, the share of plain ARX's squared error, for each two inputs


class Choice(NamedTuple):
    data: Dataset
    fit: NarxFit
    linear: NarxFit
    instant: bool  # only the same sample's inputs explain the output
    rules_lost: bool  # rules were asked for, and the linear model did better


class Question(NamedTuple):
    """What a search is told, beside its log."""

    options: IdentifyOptions
    rules_on: int | None
    others: int = 0  # the last so many inputs are other outputs of the plant


class Search:
    """Making one finds the best models without rules. `run` goes on from there."""

    def __init__(self, data: Dataset, question: Question, task: Task) -> None:
        self.data, self._options, self._task = data, question.options, task
        self._space = Space(data, question.options, question.rules_on, question.others)
        self._rules_asked = (self._options.rules or 0) > 1 or question.rules_on is not None
        self._directions, self._delayed_error = [0.0] * data.inputs, math.inf
        self._trials: RunawayTrials | None = None
        self._quick: QuickMoves | None = None
        self._placed: dict[int, tuple[NarxFit, NarxFit]] = {}
        self._effort = float(np.interp(data.rows, _LONG_LOGS, _LINEAR_EFFORT))
        self._first = self._climber(_LINEAR_ROWS, self._effort)
        self.fitter = self._first.fitter
        self.linear, self._instant = self._linear(self._first)
        self.simple = self._with_edges(self._first, self.linear)

    def run(self, share: float = 1.0) -> Choice:
        """With that share of the usual work on rules."""
        climber, data = self._first, self.data
        few = data.step_test or data.thin or data.rows < _ROWS_FOR_RULES
        try_rules = self._rules_asked or not (few or self._options.rules)
        if try_rules:
            fitter = climber.fitter
            rows = _INDEPENDENT_ROWS * fitter.data.rows / fitter.independent_rows(self.simple)
            effort = share * float(np.interp(data.rows, _LONG_LOGS, _RULE_EFFORT))
            climber = self._climber(int(np.clip(rows, *_RULE_ROWS)), effort)

        def checked(fit: NarxFit) -> NarxFit:
            return climber.fitter.validated(climber.fitter.polished(fit, _EPOCHS), _EPOCHS)

        linear = simple = checked(self.linear)
        if self.simple is not self.linear and _wins(climber, edged := checked(self.simple), linear):
            simple = edged
        fit = self._with_rules(climber, linear, simple) if try_rules else None
        is_linear, linear = simple is linear, self._finished(linear)
        simple = linear if is_linear else self._finished(simple)
        if not fit or self._loses(fit := self._finished(fit), simple):
            fit = simple
        is_lost = self._rules_asked and fit is simple
        if data.thin and not (data.pace or data.observed):
            fit, linear = with_doubt(data, fit), with_doubt(data, linear)
            is_unfair = (
                data.few_moves and data.inputs <= 2
            )  # folds then say little, of either model
            if not (data.controlled or is_unfair or self._options.has_structure):
                arx = with_doubt(data, plain_arx(data))
                bar = arx.error * _BEYOND_ARX ** (data.inputs / 2)
                fit, linear = (f if f.error < bar else arx for f in (fit, linear))
        # The data goes with the fits' errors, which are now those of the output itself.
        own = replace(data, kept=1.0)
        fit, linear = (_without_drift(own, self.placed(each)) for each in (fit, linear))
        return Choice(own, fit, linear, self._instant, is_lost)

    def placed(self, fit: NarxFit) -> NarxFit:
        """A model of the speed, with its held-out error in the position. Any other, as it is.

        It is trained on that error too, if that clearly helps and the speed hardly suffers.
        """
        if not self.data.pace:
            return fit
        if id(fit) not in self._placed:
            data = self.data.thinned(_LINEAR_ROWS)
            speeds, places = (Fitter(d, self._options.ridge) for d in (data, replace(data, kept=1)))
            plain = places.validated(fit, 0)
            tuned = places.trained(replace(fit, whitening=PLAIN), _EPOCHS)
            tuned = places.validated(tuned, _EPOCHS // 2)
            suffers = speeds.trained(tuned, 0).error > _SUFFERS * speeds.trained(fit, 0).error
            helps = tuned.error < _CLEAR_GAIN * plain.error and not (
                suffers or self._rejects(tuned)
            )
            self._placed[id(fit)] = fit, tuned if helps else plain
        return self._placed[id(fit)][1]

    def _loses(self, fit: NarxFit, linear: NarxFit) -> bool:
        """On validation. Rules that were asked for are kept in a tie."""
        if not self._rules_asked:
            return fit.error > linear.error
        rows = sum(map(len, self.data.checks)) or self.data.rows
        return is_clearly_above(fit.error**0.5, linear.error**0.5, rows)

    def _climber(self, rows: int, effort: float) -> Climber:
        fitter = Fitter(self.data.thinned(rows), self._options.ridge)
        return Climber(fitter, self._space, effort, self._task, self._rejects)

    def _linear(self, climber: Climber) -> tuple[NarxFit, bool]:
        data, moves = climber.fitter.data, self._space.lag_moves()
        starts = list(self._space.linear_starts(delay_guesses(data)))
        start = climber.best_of(starts)
        if start is None:
            raise InputError(f"too few rows: {data.rows} cannot fit so many lags")
        climber.allow_for_disturbances(start)
        delayed = climber.climb(climber.best_of(starts) or start, moves)
        # Under feedback an input answers the same sample's output, against the plant's own sign.
        # So lag 0 must agree with the later lags, unless those explain little.
        telling = delayed.error < 0.5 * data.outputs.var()
        self._directions = [own.sum() if telling else 0.0 for own in _input_factors(delayed)]
        if data.controlled or data.observed or data.pace:  # the last two have inertia
            return delayed, False
        self._space.least_delay = 0
        self._delayed_error = delayed.error
        lags = (*[Lags(0, 2)] * data.inputs, delayed.structure.lags[-1])
        at_once = Structure(lags, observed=data.observed)
        best = climber.climb(climber.better(at_once, delayed, delayed) or delayed, moves)
        return best, not telling and best.error < 0.5 * delayed.error

    def _with_edges(self, climber: Climber, linear: NarxFit) -> NarxFit:
        """With dead zones and friction, if either helps."""
        moves = self._space.edge_moves()
        if not moves or self.data.step_test or self.data.rows < _ROWS_FOR_RULES:
            return linear
        climber.allow(self._effort / 2)
        edged = climber.climb(linear, moves)
        if not edged.structure.is_linear:
            edged = climber.climb(edged, moves + self._space.lag_moves())
        return linear if edged.structure.is_linear else edged

    def _with_rules(self, climber: Climber, plain: NarxFit, simple: NarxFit) -> NarxFit | None:
        # A dead zone can pass for any curve, so rules build only on one that explains the most.
        linear = simple if simple.error < _EXPLAINS * plain.error else plain
        if not self.data.observed:
            self._trials = RunawayTrials(linear.layout, linear.theta)
            self._quick = QuickMoves(self.data, linear.layout, linear.theta, self._stray(linear))
        strongest = [int(np.abs(factors).argmax()) for factors in _input_factors(linear)]
        leaders = [
            climber.best_of(self._space.rule_starts(linear.structure, strongest, *way), linear)
            for way in product(range(self.data.inputs + 1), (True, False))
        ]
        moves = self._space.rule_moves() + self._space.lag_moves()
        moves += self._space.edge_moves() if simple is not plain else []
        for leader in sorted(filter(None, leaders), key=climber.score)[:_CLIMBS]:
            best = climber.climb(leader, moves)
            is_promising = self._rules_asked or best.error < _PROMISING * simple.error
            if not is_promising or best.fresh > _WHITE:
                break
        if ranked := climber.ranked():
            climber.set_price(ranked[0])
        finalists = [self._tuned(climber.fitter, fit) for fit in _finalists(climber.ranked())]
        winners = [fit for fit in finalists if self._rules_asked or _wins(climber, fit, simple)]
        if self._rules_asked and not winners:
            raise InputError(
                "every model with these rules either runs away or needs more rows: "
                "ask for fewer rules or a larger ridge, or leave them to be chosen"
            )
        return min(winners, key=climber.score, default=None)

    def _stray(self, fit: NarxFit) -> float:
        """The mean square error in what the model itself gives, which may be a speed."""
        if not self.data.pace:
            return fit.error
        passes, smooth = self.fitter.passes(fit.layout), self.data.smooth
        parts = self.fitter.data.stretches
        errors = [smooth[s.first : s.end, -1] - passes.outputs(fit.theta, s) for s in parts]
        return float(np.mean(np.concatenate(errors) ** 2))

    def _tuned(self, fitter: Fitter, fit: NarxFit) -> NarxFit:
        """Validated with more care, and with the best of a few ridges."""
        best = fitter.validated(fit, _EPOCHS)
        for factor in (5, 0.2) if self._options.ridge is None else ():
            trial = fitter.validated(fitter.with_ridge(fit, factor, _EPOCHS), _EPOCHS)
            if trial.error < best.error and not self._rejects(trial):
                return trial
        return best

    def _finished(self, fit: NarxFit) -> NarxFit:
        """Trained to the end, on as many rows as are worth it, with its held-out error."""
        fitter = Fitter(self.data.thinned(_FINAL_ROWS), self._options.ridge)
        epochs = int(np.clip(_FINAL_EFFORT / (fitter.data.rows * fit.layout.size), 5, 60))
        final = fitter.polished(fit, epochs, goal=2e-4)
        if self._rejects(final):
            return fit
        if self.data.checks:
            return min((fitter.validated(each, 0) for each in (final, fit)), key=lambda f: f.error)
        return replace(final, error=fit.error)

    def _rejects(self, fit: NarxFit) -> bool:
        # A controller may have gone unseen, so the other sign must gain much.
        doubted = fit.error > _DIRECT * self._delayed_error
        pairs = zip(fit.structure.lags, _input_factors(fit), self._directions, strict=False)
        is_against = any(lags.first == 0 and own[0] * way < 0 for lags, own, way in pairs)
        if is_against and doubted and not self._options.delay:
            return True
        if not (fit.structure.premises and self._trials and self._quick):
            return False
        strays = self._quick.strays(fit.layout, fit.theta)
        return strays or self._trials.runs_away(fit.layout, fit.theta)


def _without_drift(data: Dataset, fit: NarxFit) -> NarxFit:
    """An integrator's constant, set by whole logs: there a bias that no fold can show adds up."""
    if not data.pace:
        return fit
    data, theta = data.thinned(_LINEAR_ROWS), fit.theta
    passes, parts = Fitter(data, None).passes(fit.layout), data.unbroken
    shift = np.isin(np.arange(len(theta)), fit.layout.slots[:, -1])
    for _ in range(3):
        sums = passes.sums(theta, parts)
        trial = theta + shift * (shift @ sums.downhill) / (shift @ sums.curvature @ shift + FLOOR)
        if not passes.squares(trial, parts) < sums.cost:
            break
        theta = trial
    suffers = passes.squares(theta, data.stretches) > _SUFFERS * passes.squares(
        fit.theta, data.stretches
    )
    return fit if suffers else replace(fit, theta=theta)


def _finalists(ranked: list[NarxFit]) -> list[NarxFit]:
    """The best fit, and then in turn the best that is clearly smaller."""
    chosen = ranked[:1]
    for fit in ranked:
        if fit.layout.size < 0.8 * chosen[-1].layout.size:
            chosen.append(fit)
    return chosen[:_FINALISTS]


def _input_factors(fit: NarxFit) -> list[Floats]:
    """For each input, the factors of its lags, averaged over the rules."""
    mean = fit.layout.consequents(fit.theta).mean(axis=0)[:-1]
    return [mean[fit.layout.signals == signal] for signal in range(len(fit.structure.lags) - 1)]


def _wins(climber: Climber, fit: NarxFit, linear: NarxFit) -> bool:
    """Whether rules are clearly better: on held-out rows, on training rows, and on most folds."""
    assert fit.errors is not None and linear.errors is not None
    fitter, outputs = climber.fitter, climber.fitter.data.outputs
    share = _CLEAR_GAIN * np.exp(-_FEW_LEVELS / independent(outputs - outputs.mean()))
    own, plain = (np.square(fitter.residual(each)).sum() for each in (fit, linear))
    # A controller answers disturbances, so rules can follow those in a free run, and be wrong.
    is_disturbed = fitter.data.controlled and fit.error > DISTURBED * np.var(outputs)
    added = fit.layout.size - linear.layout.size
    news = fitter.unforeseen
    if is_disturbed and not fitter.foresees_better(news(fit), news(linear), added):
        return False
    return bool(
        max(fit.error / linear.error, own / (plain + FLOOR)) < share
        and np.mean(fit.errors < linear.errors) > 0.7
        and climber.score(fit) < climber.score(linear)
    )
