"""From a plant and a goal to a controller: each structure that suits them learns, and one wins."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fnc.base.errors import InputError
from fnc.base.progress import Task
from fnc.base.threads import each, one_blas_thread
from fnc.plants import Plant, Requirements
from fnc.plants.rest import equilibrium
from fnc.training.autodiff.graph import NoGradientError
from fnc.training.identification.response import require_response
from fnc.training.margins import MARGIN_KEYS, actuator_margins
from fnc.training.tuning import value_iteration
from fnc.training.tuning.design import NotHeldError
from fnc.training.tuning.growth import Grower, Grown
from fnc.training.tuning.learning import Candidate, judged, learn, search
from fnc.training.tuning.operating import OperatingPoints
from fnc.training.tuning.options import TuneOptions
from fnc.training.tuning.problem import COST, FAILED, Given, Problem, Purpose
from fnc.training.tuning.result import Trial, Tuning
from fnc.training.tuning.saving import with_figures
from fnc.training.tuning.single_loop import SingleLoop

_GIVEN, _START, _SEARCH = 10.0, 4.0, 6.0  # the work on a user's structure, on a start, of a search
_LOST = 0.9  # the share of failed runs at which a law does not hold its plant at all
_STUCK = 0.1  # the share of runs that end no better than a typical run begins
_SHARES = np.linspace(0.02, 0.98, 6)  # of the references' range, where margins are also judged
_LEVELS = 5  # of a reference, that are tried for a steady command
_LINEAR, _RESTARTS = range(2)


class Learned(NamedTuple):
    candidate: Candidate
    structure: str


def tune_plant(
    plant: Plant,
    options: TuneOptions,
    name: str,
    requirements: Requirements | None = None,
    given: Given | None = None,
) -> Tuning:
    """With no structure `given`, it chooses one."""
    requirements = requirements or Requirements()
    with one_blas_thread(), Task("tuning") as task:
        if plant.is_single_loop:
            tuning = _tune_single_loop(plant, options, name, requirements, given, task)
        else:
            _require_general(options)
            if plant.narx:
                for column in plant.columns[: len(plant.signals.inputs)]:
                    require_response(plant.narx, column)
            try:
                problem = Problem(plant, options, requirements)
            except NoGradientError as part:
                raise InputError(f"the plant cannot be recorded, for {part}") from None
            tuning = _tune(problem, name, given, [], task)
        return with_figures(tuning)


def _require_general(options: TuneOptions) -> None:
    for key, table in (("limits", "inputs"), ("references", "references")):
        if getattr(options, key):
            raise InputError(f"{key}: this plant names its signals, so give it under plant.{table}")
    usual = TuneOptions()
    keys = [k for k in ("model_error", "sensitivity") if getattr(options, k) != getattr(usual, k)]
    if keys or options.method == "inverse":
        what = f"{keys[0]}: it" if keys else "method: 'inverse'"
        raise InputError(
            f"{what} is only for a single loop with no named signals. For a robust loop, state "
            "[plant.uncertainty] or [requirements]"
        )


def _tune_single_loop(
    plant: Plant,
    options: TuneOptions,
    name: str,
    requirements: Requirements,
    given: Given | None,
    task: Task,
) -> Tuning:
    """It has a structure of its own to start from, which is the answer for the usual goal."""
    ranges = {"input_range": options.limits, "output_range": options.references}
    plant = plant.replace(**{key: value for key, value in ranges.items() if value})
    if plant.function:
        from fnc.training.tuning.surrogate import identified

        plant = identified(plant, options.seed)
    if plant.narx:
        require_response(plant.narx, plant.driven)
    operating, starts = OperatingPoints(plant, options.noise), []
    is_usual = requirements == Requirements() and not (
        plant.uncertainty or options.cost or options.hold_s or options.steps
    )
    try:
        if not given:
            single = SingleLoop(operating, options)
            task.advance(note="the PID")
            found = single.best(pid := single.best_pid(), task)
            if is_usual:
                return single.result(found, pid, name)
            starts.append(single.as_start(found, name))
    except NotHeldError as reason:
        task.advance(note=str(reason))
    references = operating.level_zero, operating.level_zero + operating.level_span
    if not options.noise:
        options = options.replace(noise=operating.noise * operating.level_span)
    problem = Problem(plant.replace(output_range=references), options, requirements)
    tuning = _tune(problem, name, given, starts, task)
    return replace(tuning, references=references, notes=(*operating.notes, *tuning.notes))


def _tune(
    problem: Problem, name: str, given: Given | None, starts: list[Given], task: Task
) -> Tuning:
    options, grower = problem.options, Grower(problem, name)
    task.advance(note="the best linear law")
    linears = grower.linear_laws(np.random.default_rng([options.seed, _LINEAR]))
    linear = min(linears, key=lambda one: one.candidate.merit)
    if not (given or starts):
        _require_held(problem, linear.candidate)

    def attempt(restart: int) -> Learned:
        random = np.random.default_rng([options.seed, _RESTARTS, restart])
        if given:
            return _trained(problem, given, _GIVEN, random)
        found = [_trained(problem, start, _START, random) for start in starts]
        return _best([_with_rules(grower, linears, random), *found])

    task.advance(note="rules")
    found, notes = _best(each(attempt, range(options.restarts + 1))), []
    if not given and not found.candidate.merit < linear.candidate.merit:
        found = Learned(linear.candidate, "the best linear law")
        notes.append("no rules did better than the best linear law, so the controller is that law")
    task.advance(note="fresh runs")
    loop, trial = found.candidate.loop, _trial(problem, found.candidate)
    if trial.failures:
        notes.append(f"{trial.failures:,} of {trial.runs:,} fresh runs leave a bound")
    return Tuning(
        loop.model(found.candidate.point),
        found.structure,
        notes=(*notes, *_out_of_reach(problem), *_short_margins(problem.requirements, trial)),
        trial=trial,
        linear_trial=_trial(problem, linear.candidate),
        first_trial=_trial(problem, judged(problem, loop)) if given else None,
    )


def _best(found: list[Learned]) -> Learned:
    return min(found, key=lambda one: one.candidate.merit)


def _trained(problem: Problem, given: Given, work: float, random: np.random.Generator) -> Learned:
    found = learn(problem, problem.closed(given.make), work, random, given.gains)
    return Learned(found, given.structure)


def _with_rules(grower: Grower, linears: list[Grown], random: np.random.Generator) -> Learned:
    """Gradients lead only to the nearest optimum. Where that leaves runs stuck, it looks wider."""
    problem, found = grower.problem, grower.first_rules(linears, random)
    if not _is_stuck(problem, found.candidate):
        found = grower.more_rules(found, linears[-1], random)
    elif value_iteration.applies(problem):
        grid = value_iteration.solved(problem, grower.name, random)
        if (candidate := judged(problem, problem.closed(grid.make))).merit < found.candidate.merit:
            return Learned(candidate, grid.structure)
    else:
        searched = search(problem, found.candidate, _SEARCH, random, stride=0.5)
        found = grower.more_rules(Grown.of(searched), linears[-1], random, spent=_SEARCH)
    return Learned(found.candidate, found.design.described())


def _is_stuck(problem: Problem, found: Candidate) -> bool:
    traces = found.loop.costs.traces(found.point, problem.cases(Purpose.VALIDATION))
    holds = traces[..., COST].reshape(-1, problem.hold)
    part = max(problem.hold // 10, 1)
    first, last = holds[:, :part].mean(), holds[:, -part:].mean(axis=1)
    return bool(
        ((last > first / 2) & (traces[:, -1, FAILED] == 0).repeat(problem.source.holds)).mean()
        > _STUCK
    )


def _require_held(problem: Problem, found: Candidate) -> None:
    failed = found.loop.costs.totals(found.point, problem.cases(Purpose.VALIDATION))[:, FAILED] > 0
    if failed.mean() > _LOST:
        raise InputError(
            f"no controller that was tried holds this plant: under the best, {failed.sum():,} of "
            f"{len(failed):,} runs pass a state's bounds or run far beyond a sensor's range"
        )


def _short_margins(required: Requirements, trial: Trial) -> Iterator[str]:
    for key, field in MARGIN_KEYS.items():
        least = min((getattr(each, field) for each in trial.margins), default=np.inf)
        if least < (limit := getattr(required, key) or 0):
            yield f"it misses its requirement of {key} at least {limit:g}, with {least:.3g}"


def _out_of_reach(problem: Problem) -> Iterator[str]:
    """An integral keeps pushing toward such a reference, for longer than any training run."""
    plant, references = problem.plant, problem.signals.references
    if len(references) != 1 or not (plant.equations or plant.is_linear):
        return
    [(name, reference)] = references.items()
    levels = np.linspace(reference.range[0], reference.range[1], _LEVELS).tolist()
    unheld = [f"{level:.4g}" for level in levels if not equilibrium(plant, {reference.of: level})]
    if 0 < len(unheld) < _LEVELS:
        yield (
            f"no steady command within the limits was found that holds {name} at "
            f"{', '.join(unheld)}. The loop cannot rest there, so narrow its range"
        )


def _trial(problem: Problem, found: Candidate) -> Trial:
    totals = found.loop.costs.totals(found.point, problem.cases(Purpose.TEST))
    source, names = problem.source, list(problem.signals.references)
    low, high = source.ranges
    levels = low + _SHARES[:, None] * (high - low) if source.levels is None else source.levels
    rows = [
        dict(zip(names, row, strict=True))
        for row in levels[: len(_SHARES) if names else 1].tolist()
    ]
    references = [row | ends for ends in ({}, *problem.signals.disturbance_ends) for row in rows]
    margins = actuator_margins(found.loop.model(found.point), problem.plant, references)
    failures = int(np.count_nonzero(totals[:, FAILED]))
    return Trial(float(totals[:, COST].mean()), failures, len(totals), tuple(margins))
