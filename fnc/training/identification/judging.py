"""The verdict on the model of one output: its noise, its error, and whether to trust it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.models.narx import Narx
from fnc.training.baseline import linear_errors, linear_fit
from fnc.training.identification.dataset import Dataset, Stretch
from fnc.training.identification.evidence import Evidence, FitErrors, shows_response
from fnc.training.identification.export import Part, to_model, to_part
from fnc.training.identification.feedback import Feedback
from fnc.training.identification.fitting import NarxFit
from fnc.training.identification.logs import Logs
from fnc.training.identification.passes import Passes
from fnc.training.identification.response import feedback_message
from fnc.training.identification.stability import radius

_POOR = 0.5  # the share of the output's deviation that a model may miss, noise aside
_HOPELESS = 0.8  # the same, noise and all
_STILL = 0.02  # an input that varies by less than this share of its level is only noise
_HORIZONS = (3, 200)  # samples
_PAST = 10  # outputs, for a forecast that knows no input
_LEAD = 200  # rows in which the observer settles
_STARTS = 400  # of predictions over a horizon


class Findings(NamedTuple):
    """What a log shows of each input, whatever the model."""

    shown: Sequence[Evidence]
    loops: Sequence[Feedback | None]


class Forecast(NamedTuple):
    """Predictions some samples ahead, in the output's unit, at rows of the training logs."""

    horizon: int
    error: float
    blind: float  # the least error from past outputs alone


def held_out(logs: Logs, fit: NarxFit) -> float:
    return math.sqrt(fit.error) * logs.signals[-1].span / 2


def residuals(model: Narx, logs: Sequence[Floats], free_run: bool) -> Floats:
    """Without the rows that are only echoed, though a log that short keeps its last row."""
    errors = [log[:, len(model.inputs) :] - model.follow(log, free_run) for log in logs]
    return np.concatenate([error[min(model.depth, len(error) - 1) :] for error in errors])


def rms(values: Floats) -> float:
    return math.sqrt(np.mean(values**2))


def judged(
    name: str, logs: Logs, data: Dataset, fit: NarxFit, found: Findings, notes: list[str]
) -> Part:
    """With the noise and the error that it leaves, and whether it is poor."""
    model = to_model(name, logs, [to_part(name, logs, data, fit, trusted=False)])
    training = logs.training
    if data.step_test:
        training = [np.pad(log, ((model.depth, 0), (0, 0)), mode="edge") for log in training]
    errors, values = residuals(model, training, True)[:, 0], np.concatenate(training)
    noise = min(rms(np.diff(errors)) / math.sqrt(2), rms(residuals(model, training, False)))
    error = held_out(logs, fit) if data.free_run else rms(errors)
    worst, spread, level = max(error, rms(errors)), float(values[:, -1].std()), values.mean(axis=0)
    way, horizon, scale = "free-run RMSE is {:.3g}, where the output's own deviation", 0, spread
    if data.observed:
        horizon, worst, scale = forecast(logs, data, fit)
        way = f"RMSE {horizon} samples ahead is {{:.3g}}, where that with no input"
        noise, error = error, worst
    missed = _misses(worst, noise, scale)
    if data.pace and not missed:  # it may move far less in one fold than over the whole log
        worst, way = error, "free-run RMSE is {:.3g}, where the output's own move"
        missed = _misses(worst, noise, scale := rms(_moves(data)) * logs.signals[-1].span / 2)
    # A step test's own error counts the rest before it, which has no noise.
    measured = rms(errors) if data.step_test else error
    own = FitErrors(measured, min(measured, rms(errors)), noise, spread)
    feedback = tuple(
        input
        for input, loop in enumerate(found.loops)
        if loop and loop.misleads(model, can_run=not data.observed)
    )
    responds = []
    for input, shown in enumerate(found.shown):
        stilled = [np.where(np.arange(len(level)) == input, log[0], log) for log in training]
        driven = 0.0 if data.observed else rms(residuals(model, stilled, True)[:, 0] - errors)
        shows = shows_response(shown, logs.training, own, driven, model.depth)
        responds.append(shows and input not in feedback)
    still = bool((values.std(axis=0) < _STILL * np.abs(level))[:-1].all())
    if still and not (any(responds) or feedback) and noise > _POOR * spread:
        raise InputError(
            f"{logs.source}: no excitation: the input barely moves, and the output shows no "
            "response to it. Log steps that are large enough to stand out from the noise"
        )
    if missed and not feedback and (any(responds) or not still):
        notes.append(
            f"{logs.source}: no model is good, and this one is poor: its {way.format(worst)} is "
            f"{scale:.3g}. The plant may be drifting, an input may be missing, or the log may "
            "need larger steps"
        )
    notes += [f"{logs.source}: {feedback_message(model, input)}" for input in feedback]
    inputs = enumerate(model.inputs[: len(responds)])
    if idle := [signal.name for k, signal in inputs if not (responds[k] or k in feedback)]:
        notes.append(
            f"{logs.source}: the output shows no response to {' or '.join(idle)}, so the model "
            "cannot predict one. There may be none, or too little excitation: log larger steps"
        )
    poor = missed or not any(responds)
    output, equation = to_part(name, logs, data, fit, trusted=not poor)
    logged = equation.logged.replace(
        noise=noise,
        error=error,
        poor=poor,
        responds=tuple(responds),
        feedback=feedback,
        horizon=horizon,
    )
    return Part(output, equation.replace(logged=logged))


def _misses(error: float, noise: float, scale: float) -> bool:
    return error**2 - noise**2 > _POOR**2 * (scale**2 - noise**2) or error > _HOPELESS * scale


def _moves(data: Dataset) -> Floats:
    """How far an output that integrates has gone since each stretch began."""
    runs = [data.history[part.first : part.end, -1].cumsum() for part in data.stretches]
    return data.pace * np.concatenate(runs)


def forecast(logs: Logs, data: Dataset, fit: NarxFit) -> Forecast:
    """From what the observer makes of the log so far, with the inputs as they were logged.

    The horizon is the time in which the plant's own motion grows by e, or the output moves by its
    own deviation, whichever is shorter.
    """
    layout, y, rows = fit.layout, data.history[:, -1], data.row_numbers
    longest = min(_HORIZONS[1], max(map(len, data.unbroken)) // 4)
    if (pole := radius(layout, fit.theta)) > 1:
        longest = min(longest, round(1 / math.log(pole)))
    spans = range(_HORIZONS[0], max(longest, _HORIZONS[0]) + 1)
    horizon = next((k for k in spans if (y[rows] - y[rows - k]).std() > y[rows].std()), spans[-1])
    starts = [(n, s.origin) for s in data.unbroken for n in range(s.first, s.end - horizon + 1)]
    starts, ends = starts[:: 1 + len(starts) // _STARTS], []
    for first, origin in starts:
        begun = max(first - _LEAD, origin)
        window = data.history[begun - layout.depth : first + horizon].copy()
        window[-horizon:, -1] = np.nan
        part = Stretch(layout.depth, len(window), 0)
        ends.append(Passes(layout, window, window).outputs(fit.theta, part)[-1])
    firsts = np.array(starts)[:, 0]
    wanted, unit = y[firsts + horizon - 1], logs.signals[-1].span / 2
    past = y[firsts[:, None] - np.arange(1, np.clip(len(firsts) // 20, 1, _PAST) + 1)]
    blind = linear_errors(linear_fit(past, wanted[:, None]), past, wanted[:, None])
    return Forecast(horizon, unit * rms(wanted - ends), unit * math.sqrt(blind[0]))
