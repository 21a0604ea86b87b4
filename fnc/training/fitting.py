"""From arrays to a trained Sugeno model: choose a structure, train it, and report its errors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from fnc.base.arrays import Bools, Floats
from fnc.base.errors import InputError
from fnc.base.progress import Task
from fnc.base.threads import each, one_blas_thread
from fnc.data import read_table
from fnc.training.baseline import (
    Score,
    linear_errors,
    linear_fit,
    monotone_fit,
    require_learned,
    require_no_worse,
)
from fnc.training.export import to_system
from fnc.training.options import TrainOptions
from fnc.training.problem import MAX_REACH, Problem, Rows, Split, make_problem, reach
from fnc.training.result import Errors, Training
from fnc.training.runs import Parameters, TrainingRun, follows_validation, run
from fnc.training.search import StructureSearch
from fnc.training.structures import Structures
from fnc.training.validation import Trial, make_splits, pooled


def fit(
    x: ArrayLike,
    y: ArrayLike,
    *,
    inputs: Sequence[str],
    outputs: Sequence[str],
    check: tuple[ArrayLike, ArrayLike] | None = None,
    options: TrainOptions | None = None,
    name: str = "model",
    units: Mapping[str, str] | None = None,
    progress: bool | None = None,
) -> Training:
    """Fit a Sugeno model to arrays.

    Args:
        x, y: The inputs as (rows, inputs) and the outputs as (rows, outputs), in physical units.
        inputs, outputs: The names of their columns.
        check: Checking data (x, y), which chooses the structure, the ridge and the epoch. Without
            it, splits of the training data choose, and the model is then fitted to every row.
        options: By default, validation chooses everything.
        name: The model's.
        units: The unit of each signal, by its name.
        progress: Whether to show progress on stderr. By default only the command line does.

    Raises VerificationError if an output does not depend on the inputs, or if the options allow
    only a model that is constant or worse than a linear fit.
    """
    options = options or TrainOptions()
    names = [*inputs, *outputs]
    data = _arrays("the data", (x, y), inputs, outputs)
    with one_blas_thread(), Task("training", show=progress) as task:
        problem = make_problem(
            *data, names, [(units or {}).get(n, "") for n in names], options.order
        )
        structures = Structures(problem, options)
        if check is None:
            checking, splits = (
                None,
                make_splits(problem, options.seed, 200 if options.fixes_structure else 600),
            )
        else:
            checking = problem.scaled(*_arrays("the checking data", check, inputs, outputs))
            splits = [Split(problem.rows, checking)]
        trial = StructureSearch(structures, splits, task).choose()
        best = _best_run(structures, trial, checking, task)
        training, scores = _report(name, structures, trial, best, splits, checking)
        require_learned(training.model, *data, scores, advice(options))
    require_no_worse(scores, "validation" if check is None else "checking", advice(options))
    return training


def advice(options: TrainOptions) -> str:
    """What would help a model that is refused."""
    if options.increasing or options.decreasing:
        return "trends that agree with the data" + ("" if options.order else ", or order = 1")
    if not options.order:
        return "order = 1, which can hold the linear fit"
    return "leaving the structure to be chosen" if options.fixes_structure else "cleaner data"


def _arrays(
    source: str, data: tuple[ArrayLike, ArrayLike], inputs: Sequence[str], outputs: Sequence[str]
) -> tuple[Floats, Floats]:
    arrays = []
    for values, names in zip(data, (inputs, outputs), strict=True):
        table = read_table(np.asanyarray(values))
        if table.width != len(names):
            raise InputError(
                f"{source}: expected a column for each of ({', '.join(names)}), "
                f"but found {table.width}"
            )
        named = replace(table, source=source, names=tuple(names))
        arrays.append(named.columns(range(1, len(names) + 1)))
    x, y = arrays
    if len(x) != len(y):
        raise InputError(f"{source}: the inputs have {len(x)} rows, but the outputs have {len(y)}")
    return x, y


def _best_run(structures: Structures, trial: Trial, check: Rows | None, task: Task) -> TrainingRun:
    problem, restarts = structures.problem, structures.options.restarts

    def show(errors: Floats) -> None:
        task.advance(note=f"RMSE {problem.physical(errors)[0]:.4g}")

    start = partial(run, structures, trial, problem.rows, check)
    runs = [start(show, 0)]
    size = len(problem.rows) * trial.network.coefficients**2
    for first in range(1, restarts + 1, 8):
        task.advance(note=f"restart {first} of {restarts}")
        runs += each(partial(start, None), range(first, min(first + 8, restarts + 1)), size)
    return min(runs, key=lambda candidate: candidate.score)


def _proved(structures: Structures, trial: Trial, found: Parameters) -> Parameters:
    trends = structures.trends(trial.network)
    if trends is None:
        return found
    offsets = trends.proved(found.theta, found.offsets, structures.problem.rows.prior)
    return Parameters(found.theta, offsets)


def _validation_errors(structures: Structures, trial: Trial, splits: list[Split]) -> Floats:
    """The search trains in one way. If the user asks for another, that one is validated."""
    if follows_validation(structures.options):
        return trial.errors
    errors = []
    for split in splits:
        found = run(structures, trial, split.train, None, None, 0).best
        errors.append(trial.network.errors(found.theta, found.offsets, split.held_out))
    return pooled(errors, splits)


def _errors_of(fitter: Callable[[Floats, Floats], Floats], splits: list[Split]) -> Floats:
    errors = [
        linear_errors(fitter(s.train.x, s.train.y), s.held_out.x, s.held_out.y) for s in splits
    ]
    return pooled(errors, splits)


def _mean_fit(x: Floats, y: Floats) -> Floats:
    return np.column_stack([np.zeros((y.shape[1], x.shape[1])), y.mean(axis=0)])


def _linear_where_better(
    structures: Structures, trial: Trial, found: Parameters, held_out: Floats, splits: list[Split]
) -> tuple[Parameters, Bools]:
    """Linear rules that are all alike are the linear fit, so an output that loses takes that."""
    rows, fitter = structures.problem.rows, partial(monotone_fit, signs=structures.signs)
    if not structures.options.order:
        return found, np.zeros(len(held_out), bool)
    fit = fitter(rows.x, rows.y)
    on_rows = trial.network.errors(found.theta, found.offsets, rows)
    loses = (held_out > _errors_of(fitter, splits)) | (on_rows > linear_errors(fit, rows.x, rows.y))
    loses &= reach(fit) <= MAX_REACH
    offsets = np.where(loses[:, None, None], (fit - rows.prior)[:, None], found.offsets)
    return Parameters(found.theta, offsets), loses


def _rmse(problem: Problem, mean_squares: Floats) -> Errors:
    return tuple(problem.physical(mean_squares).tolist())


def _report(
    name: str,
    structures: Structures,
    trial: Trial,
    best: TrainingRun,
    splits: list[Split],
    check: Rows | None,
) -> tuple[Training, list[Score]]:
    problem, network = structures.problem, trial.network
    first, last = (_proved(structures, trial, found) for found in (best.first, best.best))
    checked = check is not None
    held_out = (
        network.errors(last.theta, last.offsets, check)
        if check
        else _validation_errors(structures, trial, splits)
    )
    last, is_linear = _linear_where_better(structures, trial, last, held_out, splits)
    constrained = _errors_of(partial(monotone_fit, signs=structures.signs), splits)
    own = _rmse(problem, np.where(is_linear, constrained, held_out))
    linear = _rmse(problem, _errors_of(linear_fit, splits))
    others = _rmse(problem, constrained), _rmse(problem, _errors_of(_mean_fit, splits))
    spans = _rmse(problem, np.ptp(problem.rows.y, axis=0) ** 2)
    names, count = [s.name for s in problem.outputs], sum(len(s.held_out) for s in splits)
    scores = [
        Score(output, count, *errors)
        for output, *errors in zip(names, own, linear, *others, spans, strict=True)
    ]
    initial_model, model = (
        to_system(name, structures, network, p.theta, p.offsets + problem.rows.prior[:, None])
        for p in (first, last)
    )
    structure = structures.describe(network.partition)
    if is_linear.any() and network.partition.rules > 1:
        structure += f"; for {', '.join(compress(names, is_linear))}, each is the linear fit"
    training = Training(
        model=model,
        initial_model=initial_model,
        structure=structure,
        ridge=trial.ridges[-1],
        training_rmse=_rmse(problem, network.errors(last.theta, last.offsets, problem.rows)),
        validation_rmse=None if checked else own,
        check_rmse=own if checked else None,
        linear_training_rmse=_rmse(
            problem, _errors_of(linear_fit, [Split(problem.rows, problem.rows)])
        ),
        linear_validation_rmse=None if checked else linear,
        linear_check_rmse=linear if checked else None,
        history=problem.physical(best.history),
        check_history=problem.physical(best.check_history) if checked else None,
        held_back=tuple(
            f"{score.output}: the stated trends go against the data; a linear fit that keeps "
            f"them has an RMSE of {score.constrained_rmse:.4g}"
            for score in scores
            if score.is_behind
        ),
    )
    return training, scores
