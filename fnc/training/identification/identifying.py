"""From tables to a plant model, with its errors and a verdict on it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.base.progress import Task
from fnc.base.schema import listed
from fnc.base.threads import one_blas_thread
from fnc.data import Table
from fnc.models.narx import Narx
from fnc.training.identification.behaviour import StepResponse, behaviours
from fnc.training.identification.dataset import ROWS_FOR_FREE_RUN, Dataset, make_dataset
from fnc.training.identification.dynamics import choose
from fnc.training.identification.evidence import Evidence, evidence
from fnc.training.identification.export import Part, renumbered, to_model
from fnc.training.identification.feedback import answers_output, feedback_to
from fnc.training.identification.judging import Findings, held_out, judged, residuals, rms
from fnc.training.identification.logs import Logs, read_logs
from fnc.training.identification.options import IdentifyOptions
from fnc.training.identification.references import with_reference
from fnc.training.identification.result import Identification, LogErrors, OutputErrors
from fnc.training.identification.search import Choice, Question
from fnc.training.identification.steps import hidden_steps, placed

_MOST_ORDER = 10  # past outputs; the rows that they read are not scored


class _Output(NamedTuple):
    """The models of one output, before they join those of the others."""

    logs: Logs
    choice: Choice
    part: Part
    linear: Part
    notes: list[str]


def identify_tables(
    tables: Sequence[Table],
    inputs: Sequence[str | int],
    output: str | int | Sequence[str | int],
    options: IdentifyOptions,
    name: str,
    checks: Sequence[Table] = (),
) -> Identification:
    """Fit a model to logs of one plant. The caller tells the user the result's `notes`."""
    notes: list[str] = []
    logs = read_logs(tables, checks, inputs, listed(output), options, notes)
    rules_on, count = _rules_on(tables, logs, options), len(logs.signals) - len(inputs)
    with one_blas_thread(), np.errstate(all="ignore"), Task("identifying") as task:
        if steps := hidden_steps(logs):
            rough = options.replace(rules=1, rules_on=None)
            parts = [_identified(name, logs, k, (), rough, None, task).part for k in range(count)]
            logs = placed(logs, steps, to_model(name, logs, parts))
        found = [_identified(name, logs, k, (), options, rules_on, task) for k in range(count)]
        if count > 1 and any(each.choice.data.observed for each in found):
            # Apart, each output would have its own copy of the unstable mode, and no controller
            # could hold them all. So each reads the others.
            joint = options.replace(dynamics="unstable")
            found = [
                _identified(name, logs, k, np.delete(range(count), k).tolist(), joint, None, task)
                for k in range(count)
            ]
        model = to_model(name, logs, [each.part for each in found])
        linear = to_model(name, logs, [each.linear for each in found])
        described = behaviours(model)
    notes += dict.fromkeys(note for each in found for note in each.notes)
    notes += _unsettled(logs, model, described)
    training, checking = (_errors(model, linear, on) for on in (logs.training, logs.checking))
    errors = []
    for k, (own, choice, *_) in enumerate(found):
        is_held_out = not (logs.checking or choice.data.step_test)
        validation = [
            held_out(own, f) if is_held_out else None for f in (choice.fit, choice.linear)
        ]
        errors.append(OutputErrors(training[k], checking[k] if checking else None, *validation))
    return Identification(
        model=model,
        linear_model=linear,
        ridge=found[0].choice.fit.penalty.ridge,
        one_step=not found[0].choice.data.free_run or found[0].choice.data.observed,
        errors=tuple(errors),
        behaviours=described,
        notes=tuple(notes),
        logs=tuple(logs.training),
        checking_logs=tuple(logs.checking),
    )


def _identified(
    name: str,
    every: Logs,
    output: int,
    others: Sequence[int],
    options: IdentifyOptions,
    rules_on: int | None,
    task: Task,
) -> _Output:
    """One output, from the inputs and from the past of the `others`."""
    notes: list[str] = []
    logs, alone, count = every.of_output(output, others), every.of_output(output), len(every.limits)
    data, single = _dataset(logs, options, notes), _dataset(alone, options, [])
    if every.signals[count + 1 :]:
        logs = logs._replace(source=f"{logs.source}, {logs.signals[-1].name}")
    if others:
        keys = {key: getattr(options, key) for key in ("delay", "input_lags")}
        options = options.replace(**{k: v[:1] for k, v in keys.items()})
    delays = np.resize(options.delay or 1, count)
    loops = [
        feedback_to(alone.training, k, delay == 0, alone.references)
        for k, delay in enumerate(delays)
    ]
    if any(loops) or any(answers_output(alone.training, k) for k in range(count)):
        data = replace(data, controlled=True)
    tested = rules_on and min(rules_on, data.inputs)
    choice = choose(data, Question(options, tested, len(others)), task)
    if data.controlled:
        choice = with_reference(choice, logs, notes)
    if choice.rules_lost:
        notes.append(
            f"{logs.source}: the rules that were asked for validate worse than a linear model, "
            "so the model is that linear one"
        )
    if choice.instant and not any(loops):
        notes.append(
            f"{logs.source}: the output follows the input within the same sample. If a controller "
            "was running, this model is its inverse, not the plant: move the reference as you log"
        )
    # A controller makes its input much like the output's past, which blinds the usual test.
    shown = [
        Evidence.CLEAR if loop and loop.excited is not None else evidence(single, input)
        for input, loop in enumerate(loops)
    ]
    found = Findings(shown, loops)
    linear = judged(name, logs, choice.data, choice.linear, found, [])
    part = judged(name, logs, choice.data, choice.fit, found, notes)
    places = [*range(count), *(count + k for k in (*others, output))]
    resampled = options.resample is not None
    parts = (renumbered(each, places, count, resampled) for each in (part, linear))
    return _Output(logs, choice, next(parts), next(parts), notes)


def _dataset(logs: Logs, options: IdentifyOptions, notes: list[str]) -> Dataset:
    lengths = [len(log) for log in logs.training + logs.checking]
    shortest = min(lengths)
    lead = max(min(max(lengths) // 8, shortest // 2, _MOST_ORDER), options.output_lags or 0)
    short = sum(map(len, logs.training)) < ROWS_FOR_FREE_RUN
    if lead > shortest // 2 or max(options.delay, default=0) > max(lengths) // 2:
        raise InputError(f"too few rows: a log of {shortest} cannot show such long lags")
    if short and options.dynamics not in (None, "stable"):
        raise InputError(f"too few rows: an {options.dynamics} plant needs {ROWS_FOR_FREE_RUN}")
    data = make_dataset(logs, lead, not (options.one_step or short))
    if short and not options.one_step:
        notes.append(f"{logs.source}: too short to validate a free run; fitted one step ahead")
    if data.step_test:
        notes.append(
            f"{logs.source}: a step test. The plant is taken to be at rest before it, and no rows "
            "can be held out. Steps to more levels would show whether the plant is nonlinear"
        )
    if data.thin:
        notes.append(
            f"{logs.source}: few rows or few steps for {data.inputs} input{'s' * (data.inputs > 1)}"
            ", so the model is kept small, and its errors are rough. Check it on another log"
        )
    return data


def _unsettled(logs: Logs, model: Narx, responses: Sequence[StepResponse]) -> list[str]:
    longest, slow = max(map(len, logs.training)), dict[str, None]()
    for each in responses:
        rise = (np.abs(each.curve) >= 0.63 * abs(each.gain)).argmax()
        if rise > longest / 2 and not model.equations[each.output].logged.horizon:
            slow[model.outputs[each.output].name] = None
    return [
        f"{logs.source}: the model of {name} takes about as long to settle as the log lasts, or "
        "longer, so its gain and slowest time constant are guesses. Hold a step for longer"
        for name in slow
    ]


def _rules_on(tables: Sequence[Table], logs: Logs, options: IdentifyOptions) -> int | None:
    """Any output stands for each equation's own."""
    if options.rules_on is None:
        return None
    table = next((each for each in tables if each.has(options.rules_on)), tables[0])
    names, name = [signal.name for signal in logs.signals], table.name(options.rules_on)
    if name not in names:
        raise InputError(f"rules_on: '{name}' is neither an input nor the output")
    return names.index(name)


def _errors(model: Narx, linear: Narx, logs: list[Floats]) -> list[LogErrors]:
    """Of each output."""
    ways = product((model, linear), (False, True)) if logs else ()
    columns = [residuals(each, logs, free).T for each, free in ways]
    return [LogErrors(*map(rms, own)) for own in zip(*columns, strict=True)]
