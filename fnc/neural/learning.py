"""Runs the chosen method, and keeps the epoch that does best on rows that it did not learn from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.kinds import StaticModel
from fnc.neural.given import Examples
from fnc.neural.options import DescentOptions
from fnc.neural.result import ModelT, Trained
from fnc.training.autodiff import optimisers
from fnc.training.autodiff.graph import Tape
from fnc.training.baseline import (
    Score,
    beats_chance,
    is_clearly_above,
    model_values,
    require_learned,
    scores_of,
)
from fnc.training.validation import run_length

EPOCHS = {"lm": 100, "momentum": 300, "evolution": 150}
_PATIENCE = {"lm": 20, "momentum": 100, "evolution": 50}
_MOST_FOR_LM = 2000  # parameters; its time grows with their cube
_FEWEST_TO_SPLIT = 25  # rows
_FEWEST_WITH_NO_DESIGN = 10  # rows; with no design to stay near, fitting the noise is the danger
CLEAR_GAIN = 0.8  # of the squared error
_RESOLUTION = 2e-4  # of the span: the chip's own error hides any gain below this
_BATCH = 16  # rows a step: enough to average the noise, and still many steps an epoch


@dataclass(frozen=True)
class Holdout:
    """The rows to learn from, and those that choose the epoch and among models."""

    rows: Examples
    check: Examples

    def scores(self, model: StaticModel) -> list[Score]:
        return scores_of(model, (self.rows.x, self.rows.y), (self.check.x, self.check.y))

    def error(self, model: StaticModel) -> float:
        """The checking RMSE of all outputs together, as a share of their spans."""
        spans = np.ptp(self.rows.y, axis=0) + 1e-100
        return float(np.sqrt(np.mean(np.square(rmse(model, self.check) / spans))))

    def clearly_gains(self, model: StaticModel, over: StaticModel) -> bool:
        """Whether a model is worth more rules or less meaning than the other."""
        own, other = np.hypot([self.error(model), self.error(over)], _RESOLUTION)
        return own**2 < CLEAR_GAIN * other**2 and is_clearly_above(other, own, len(self.check))

    def beats(self, model: StaticModel, linear: StaticModel) -> bool:
        """Whether a model is better than a linear one beyond chance, and loses on no output."""
        own, other = np.hypot([self.error(model), self.error(linear)], _RESOLUTION)
        loses = any(score.is_worse for score in self.scores(model))
        return beats_chance(own, other, len(self.check)) and not loses

    def require_learned(self, model: StaticModel, advice: str) -> None:
        require_learned(model, self.rows.x, self.rows.y, self.scores(model), advice)

    def measured(self, trained: Trained[ModelT], start: StaticModel) -> Trained[ModelT]:
        """With its errors, and those of `start` and of a linear fit."""
        model, rows = trained.model, (self.rows.x, self.rows.y)
        checked, learned = self.scores(model), scores_of(model, rows, rows)
        return replace(
            trained,
            start_rmse=rmse(start, self.check),
            check_rmse=tuple(score.rmse for score in checked),
            training_rmse=tuple(score.rmse for score in learned),
            linear_check_rmse=tuple(score.linear_rmse for score in checked),
            linear_training_rmse=tuple(score.linear_rmse for score in learned),
        )


def split(rows: Examples, check: Examples | None, seed: int, has_design: bool = True) -> Holdout:
    """With no `check`, a fifth is held out. In a slow log, that is whole runs of rows."""
    if check or len(rows) < (_FEWEST_TO_SPLIT if has_design else _FEWEST_WITH_NO_DESIGN):
        return Holdout(rows, check or rows)
    length = run_length(rows.x / (np.ptp(rows.x, axis=0) + 1e-100))
    runs = np.random.default_rng(seed).permutation(-(-len(rows) // length))
    order = (length * runs[:, None] + np.arange(length)).ravel()
    order = order[order < len(rows)]
    return Holdout(rows[order[len(rows) // 5 :]], rows[order[: len(rows) // 5]])


def rmse(model: StaticModel, rows: Examples) -> tuple[float, ...]:
    errors = model_values(model, rows.x) - rows.y
    return tuple(np.sqrt(np.mean(np.square(errors), axis=0)).tolist())


def method_for(tape: Tape, options: DescentOptions) -> str:
    is_small = len(tape.start) <= _MOST_FOR_LM
    if options.method == "lm" and not is_small:
        raise ValueError(
            f"{len(tape.start):,} parameters are more than the {_MOST_FOR_LM:,} that 'lm' takes; "
            'use method = "momentum"'
        )
    return options.method if options.method != "auto" else "lm" if is_small else "momentum"


def learn(
    tape: Tape, rows: Examples, check: Examples, options: DescentOptions, routing: str = "winner"
) -> tuple[Floats, int]:
    """The best point, and how many epochs ran. The rows are as the graph reads and gives them."""
    method, x, y = method_for(tape, options), rows.x, rows.y
    if method == "lm":
        points = optimisers.levenberg_marquardt(tape, x, y, options.ridge, routing)
    elif method == "momentum":
        rates = options.rate, options.momentum
        points = optimisers.momentum(tape, x, y, *rates, _BATCH, routing, options.seed)
    else:
        points = optimisers.evolution(tape, optimisers.squared_error(tape, x, y), options.seed)
    cost = optimisers.squared_error(tape, check.x, check.y)
    return run(tape, points, cost, method, options)


def run(
    tape: Tape,
    points: Iterator[Floats],
    cost: optimisers.Cost,
    method: str,
    options: DescentOptions,
) -> tuple[Floats, int]:
    """A stated number of epochs runs in full; otherwise training stops once it stops gaining."""
    limits = (EPOCHS[method], _PATIENCE[method]) if options.epochs is None else (options.epochs,)
    best, costs = optimisers.best_of(tape.start, points, cost, *limits)
    return best, len(costs) - 1
