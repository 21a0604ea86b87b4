"""What a plant model does, in an engineer's words: gain, time constants and dead time."""

from collections.abc import Iterator
from functools import cache
from math import log, pi
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.narx import Narx
from fnc.models.narx_arrays import NarxArrays
from fnc.training.identification.operating import linearised, poles

_LEVELS = (0.15, 0.5, 0.85)  # of the range in which an input keeps the output as it was logged
_TRIED, _HELD = 41, 5000  # levels among which they are picked, and the samples that each is held
_STEP = 0.02  # of the input's logged range
_LONGEST = 100_000  # samples of a response
_SETTLED = 2e-3  # of its height
_FIRST_ORDER, _FITS = 0.002, 0.03  # the RMS miss of a response, as a share of its height
_EARLY = 1.5  # samples: a sampled plant may lead the continuous one that is like it
_NOTICED = 0.05  # of its height


class StepResponse(NamedTuple):
    """Of one output to a small step of one input. If it integrates, that of its rate.

    Times are in seconds, or in samples where the model has no period.
    """

    input: int
    output: int
    level: float | None  # the input before the step; None if that makes no difference
    curve: Floats  # for a step of 1, at each sample from the step on
    gain: float
    dead_time: float = 0.0
    time_constants: tuple[float, ...] = ()  # none if it swings, or no two lags are like it
    cycle: float = 0.0  # the undamped period, if it swings
    damping: float = 0.0


def behaviours(model: Narx) -> tuple[StepResponse, ...]:
    """At a few operating points. An unstable model has its curves, and no figures."""
    return tuple(
        _response(model, input, output, level)
        for output, equation in enumerate(model.equations)
        for input in range(len(model.inputs))
        if not equation.logged.responds or equation.logged.responds[input]
        for level in _levels(model, input, output)
    )


def _levels(model: Narx, input: int, output: int) -> list[float | None]:
    equation, (low, high) = model.equations[output], model.logged.input_limits[input]
    if equation.logged.horizon:
        return [None]
    has_edges = equation.friction or any(each.dead_zone for each in equation.regressors)
    if len(equation.system.rules) == 1 and not has_edges:
        return [None]
    # Under control, an input goes briefly where it could not stay with the output in its range.
    levels, ends = np.linspace(low, high, _TRIED), equation.logged.output_range
    if equation.integrates:
        ends = equation.system.outputs[0].range[0] / 2, equation.system.outputs[0].range[1] / 2
    rows = np.tile(model.history(model.rest), (_TRIED, 1))
    rows[:, input], arrays = levels, model.arrays()
    pasts = (np.tile(row, (model.depth + 1, 1)) for row in rows)
    held = np.array([_after(arrays, past, _HELD)[-1, arrays.places[output, 2]] for past in pasts])
    is_usual = (held >= ends[0]) & (held <= ends[1])
    moves = np.abs(np.diff(np.pad(held, 1, "reflect"))) > 1e-6 * np.ptp(held)
    is_usual &= moves[1:] & moves[:-1]
    levels = levels[is_usual] if is_usual.any() else levels
    shares = _LEVELS if len(equation.system.rules) > 1 else _LEVELS[-1:]
    picked = np.unique(np.quantile(levels, shares, method="nearest"))
    digits = 2 - int(np.floor(np.log10(high - low)))
    return [round(float(level), digits) + 0.0 for level in picked]


def _after(arrays: NarxArrays, past: Floats, samples: int, moves: Floats | float = 0.0) -> Floats:
    """The rows of history that follow, with the inputs held as they last were, plus `moves`."""
    from fnc.models.narx_step import run  # numba is slow to import

    history = np.vstack([past, np.tile(past[-1] + moves, (samples, 1))])
    run(arrays, history, len(past), True)
    return history[len(past) :]


def _response(model: Narx, input: int, output: int, level: float | None) -> StepResponse:
    equation, (low, high) = model.equations[output], model.logged.input_limits[input]
    start, arrays = model.history(model.rest)[0], model.arrays()
    start[input] = start[input] if level is None else level
    step = _STEP * (high - low) * (1 if start[input] < (low + high) / 2 else -1)
    column, period = arrays.places[output, 2], model.period_s or 1.0

    past, horizon = np.tile(start, (model.depth + 1, 1)), equation.logged.horizon
    step, samples = step / (100 if horizon else 1), 2 * horizon or 100 + 4 * model.depth
    one = np.arange(len(start)) == input
    while True:
        settled = past if horizon else _after(arrays, past, samples)[-len(past) :]
        ends = [_after(arrays, settled, samples, move * one)[:, column] for move in (step, 0)]
        curve = (ends[0] - ends[1]) / step / (period if equation.integrates else 1)
        height = np.abs(curve).max()
        if horizon or samples > _LONGEST or np.ptp(curve[samples // 2 :]) <= _SETTLED * height:
            break
        samples *= 2
    found = StepResponse(input, output, level, curve, float(curve[-1]))
    if horizon or not height:
        return found
    unsettled = np.flatnonzero(np.abs(curve - curve[-1]) > 5 * _SETTLED * height)
    found = found._replace(curve=curve[: int(1.3 * unsettled.max(initial=0)) + 5])
    return _with_lags(found, period)


def _with_lags(found: StepResponse, period: float) -> StepResponse:
    """Those of the simplest of the usual shapes that passes through the response."""
    fades = abs(found.gain) < _NOTICED * np.abs(found.curve).max()
    height = found.gain - found.curve[0]
    if abs(height) < _NOTICED * np.abs(found.curve).max() or (fades and not found.curve[0]):
        return found
    curve, fits = (found.curve - found.curve[0]) / height, []
    samples, (early, late) = (
        np.arange(len(curve)),
        _crossings(np.arange(len(curve), dtype=float), curve),
    )
    for ratio, damping, times, shape in _shapes():
        first, last = _crossings(times, shape)
        scale = (late - early) / (last - first)
        if (delay := early - scale * first) < -_EARLY:
            delay, scale = 0.0, late / last
        miss = np.sqrt(np.mean((np.interp((samples - delay) / scale, times, shape) - curve) ** 2))
        fits.append((miss, delay, scale, ratio, damping))
    miss, delay, scale, ratio, damping = min(fits)
    if fits[0][0] < max(_FIRST_ORDER, 1.3 * miss):
        miss, delay, scale, ratio, damping = fits[0]
    moved = int((np.abs(curve) > 1e-9).argmax()) - 1
    if miss > _FITS:
        return found._replace(dead_time=max(moved, 0) * period)
    found = found._replace(dead_time=float(delay * period * (delay > 0.5)))
    if damping:
        return found._replace(cycle=float(2 * pi * scale * period), damping=damping)
    lags = (float(scale * period * share) for share in (1, ratio) if share)
    return found._replace(time_constants=tuple(lags))


def _crossings(times: Floats, curve: Floats, shares: tuple[float, ...] = (0.25, 0.75)) -> Floats:
    """When a curve that starts at 0 first reaches each share."""
    rows = [max(int((curve >= share).argmax()), 1) for share in shares]
    pairs = zip(shares, rows, strict=True)
    return np.array([np.interp(s, curve[k - 1 : k + 1], times[k - 1 : k + 1]) for s, k in pairs])


@cache
def _shapes() -> list[tuple[float, float, Floats, Floats]]:
    """One lag, two lags at each ratio, and swings at each damping, with their step responses."""
    t = np.linspace(0, 16, 800)
    found = [(0.0, 0.0, t, 1 - np.exp(-t))]
    for ratio in np.geomspace(0.03, 0.999, 40).tolist():
        found.append((ratio, 0.0, t, 1 - (np.exp(-t) - ratio * np.exp(-t / ratio)) / (1 - ratio)))
    for damping in np.geomspace(0.01, 0.95, 80).tolist():
        t, turn = np.arange(0, 8 / damping + 8, 0.1), np.sqrt(1 - damping**2)
        swing = np.exp(-damping * t) * np.sin(turn * t + np.arccos(damping)) / turn
        found.append((0.0, damping, t, 1 - swing))
    return found


def in_words(model: Narx, responses: tuple[StepResponse, ...], output: int) -> Iterator[str]:
    """A line for each thing that an engineer would want to know of one output."""
    equation, y = model.equations[output], model.outputs[output].name
    if equation.logged.horizon:
        yield _instability(model)
        return
    if equation.integrates:
        yield f"{y} integrates: the figures are those of its rate"
    slopes = linearised(model, np.array(model.rest), output).sum(axis=1)
    for signal, zone in {r.signal: r.dead_zone for r in equation.regressors if r.dead_zone}.items():
        yield f"a dead zone: {model.inputs[signal].name} from {zone[0]:.3g} to {zone[1]:.3g}"
    if equation.friction:
        input = int(np.abs(slopes[: len(model.inputs)] * [s.span for s in model.inputs]).argmax())
        worth = equation.friction / (abs(slopes[input]) or np.inf)
        yield f"friction: it takes {worth:.3g} of {model.inputs[input].name} to overcome"
    for each in responses:
        if each.output == output:
            near = "" if each.level is None else f" near {each.level:g}"
            yield f"from {model.inputs[each.input].name}{near}: {', '.join(_figures(model, each))}"


def _figures(model: Narx, found: StepResponse) -> Iterator[str]:
    curve, gain, period = found.curve, found.gain, model.period_s or 1.0
    height, rate = np.abs(curve).max(), "/s" if model.period_s else " a sample"
    if not height:
        yield "no response"
        return
    if abs(gain) < _NOTICED * height:
        yield f"a peak gain of {max(curve, key=abs):.3g} that dies away"
    else:
        yield f"gain {gain:.3g}" + rate * model.equations[found.output].integrates
        if abs(curve[0]) > _NOTICED * height:
            yield f"a direct term of {curve[0]:.3g}"
        elif (wrong := -(curve / gain).min()) > _NOTICED:
            yield f"first {wrong:.0%} the wrong way"
    if lags := [_time(model, lag) for lag in found.time_constants]:
        yield f"time constant{'s' * len(lags[1:])} {' and '.join(lags)}"
    elif found.cycle:
        yield f"a natural period of {_time(model, found.cycle)} with damping {found.damping:.2g}"
    elif len(far := np.flatnonzero(np.abs(curve - gain) > _NOTICED * height)):
        if abs(gain) >= _NOTICED * height:
            if (over := (curve / gain).max() - 1) > _NOTICED:
                yield f"{over:.0%} overshoot"
            yield f"63% in {_time(model, (curve / gain > 0.63).argmax() * period)}"
        yield f"settled in {_time(model, (far[-1] + 1) * period)}"
    yield f"dead time {_time(model, found.dead_time)}" if found.dead_time else "no dead time"


def _instability(model: Narx) -> str:
    found = sorted(poles(model, np.array(model.rest)), key=abs, reverse=True)
    listed = [
        f"{p.real:.4g}" + f" ± {p.imag:.3g}j" * bool(p.imag) for p in found[:4] if p.imag >= 0
    ]
    text = f"poles in z at {', '.join(listed)}"
    if abs(found[0]) < 1.001:
        return f"on the edge of stability, as a double integrator is: {text}"
    doubling = log(2) / log(abs(found[0])) * (model.period_s or 1)
    return f"UNSTABLE: left alone, its motion doubles in {_time(model, doubling)}; {text}"


def _time(model: Narx, value: float) -> str:
    return f"{float(f'{value:.3g}'):g} {'s' if model.period_s else 'samples'}"
