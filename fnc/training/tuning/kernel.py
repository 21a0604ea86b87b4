"""The loop of `law.py` run on episodes, and backpropagation through it and the plant."""

import math
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.jit import inlined, kernel
from fnc.plants.stepping import PlantArrays, look_up, step, step_back
from fnc.training.tuning.episodes import Episodes
from fnc.training.tuning.law import (
    ECHO,
    FORWARD,
    HIDDEN,
    KD,
    KF,
    KI,
    KP,
    LAG1,
    LAG2,
    OVERDRIVE,
    PENDING,
    REFERENCE,
    RISE,
    SENSOR,
    SMOOTHING,
    UNWIND,
    Law,
)

# Columns of the tape, which has a row for each sample. Names ending in _GAP are h(x).
OUTPUT, COMMAND, DRIVE, _Y, _Z2, _LAG1_GAP, _LAG2_GAP, _Y_GAP, _R_GAP, _LATE_GAP = range(10)
_PENDING, _EXCESS, _BRANCH, _SUM, _R, _Y_SLOPE, _SLOPES = range(10, 17)
_FREE, _HELD, _AT_LIMIT = 0.0, 1.0, 2.0  # what became of the integral
_STEPS, _LOADS, _MOVES, _OVERSHOOT = range(4)  # the totals of `run_all`
_ROUNDING = 0.003  # |error| is rounded off within this share of a step
_FREE_OVERSHOOT = 0.2  # of a step
_OVERSHOOT_PRICE = 10.0  # on its square: at 0.1 beyond what is free, it costs as much again
_RUNAWAY = 1e3  # in spans of the references


class Loop(NamedTuple):
    """A plant under a law, with the parts of the law's LawLayout that a run needs."""

    plant: PlantArrays
    law: Law
    centres: Floats
    commands: Floats
    sensor: Floats
    delay: int


@inlined
def _locate(knots: Floats, x: float) -> tuple[int, int, float, float]:
    """The knots on each side of x, the share of the way between them, and its slope."""
    last = len(knots) - 1
    if last == 0 or x < knots[0]:
        return 0, 0, 0.0, 0.0
    if x > knots[last]:
        return last, last, 0.0, 0.0
    low = 0
    while low < last - 1 and x > knots[low + 1]:
        low += 1
    slope = 1 / (knots[low + 1] - knots[low])
    return low, low + 1, (x - knots[low]) * slope, slope


@inlined
def _between(low: float, high: float, share: float) -> float:
    return low + share * (high - low)


@inlined
def _delayed(tape: Floats, column: int, k: int, before: float) -> float:
    return tape[k, column] if k >= 0 else before


@inlined
def _late_command(runs: Episodes, run: int, tape: Floats, k: int) -> float:
    whole, start = int(runs.extra_delays[run]), runs.first_commands[run]
    newer = _delayed(tape, COMMAND, k - whole, start)
    older = _delayed(tape, COMMAND, k - whole - 1, start)
    return _between(newer, older, runs.extra_delays[run] - whole)


@inlined
def _forward(
    loop: Loop, runs: Episodes, run: int, history: Floats, state: Floats, tape: Floats, slopes: int
) -> None:
    """Filters of the drive hold its change since the start, and the integral its own change."""
    gains, c, scales = loop.law.gains, loop.law.fixed, runs.scales
    hold = len(tape) // runs.references.shape[1]
    low, high, share, _ = _locate(loop.commands, runs.first_commands[run])
    v = v0 = _between(loop.law.drives[low], loop.law.drives[high], share)
    output = runs.first_levels[run]
    r = y_filter = r_filter = level0 = look_up(loop.sensor, output)[0]
    z1 = z2 = late_filter = integral = excess = 0.0
    for k in range(len(tape)):
        now, sensed = tape[k], output + runs.noise[run, k]
        if k % hold == 0:
            r = look_up(loop.sensor, runs.references[run, k // hold])[0]
        y, slope = look_up(loop.sensor, min(max(sensed, scales.sensor_low), scales.sensor_high))
        now[_Y_SLOPE] = slope if scales.sensor_low < sensed < scales.sensor_high else 0.0
        now[OUTPUT], now[_R], now[_Y], now[_EXCESS] = output, r, y, excess
        now[_LAG1_GAP] = v - v0 - z1
        z1 += c[LAG1] * now[_LAG1_GAP]
        now[_LAG2_GAP] = z1 - z2
        z2 = now[_Z2] = z2 + c[LAG2] * now[_LAG2_GAP]
        late = _delayed(tape, _Z2, k - loop.delay, 0.0)
        now[_Y_GAP], now[_R_GAP], now[_LATE_GAP] = y - y_filter, r - r_filter, late - late_filter
        y_filter += c[SENSOR] * now[_Y_GAP]
        r_filter += c[REFERENCE] * now[_R_GAP]
        late_filter += c[SENSOR] * now[_LATE_GAP]

        low, high, share, _ = _locate(loop.centres, (r + y) / 2)
        error = r - y + c[SMOOTHING] * now[_Y_GAP]
        now[_PENDING] = z2 - late + c[SMOOTHING] * now[_LATE_GAP]
        direct = v0 + c[FORWARD] * (r - level0) + c[RISE] * now[_LAG2_GAP]
        direct += c[HIDDEN] * (z2 - late) + c[ECHO] * now[_LATE_GAP]
        direct += _between(gains[low, KP], gains[high, KP], share) * error
        direct -= _between(gains[low, KD], gains[high, KD], share) * now[_Y_GAP]
        direct += _between(gains[low, KF], gains[high, KF], share) * now[_R_GAP]
        free = integral + _between(gains[low, KI], gains[high, KI], share) * error
        free += c[UNWIND] * excess - c[PENDING] * now[_PENDING]
        least, most = min(integral, -OVERDRIVE - direct), max(integral, 1 + OVERDRIVE - direct)
        kept = min(max(free, least), most)
        now[_BRANCH] = _FREE if kept == free else _HELD if kept == integral else _AT_LIMIT
        integral = kept
        now[_SUM] = min(max(integral + direct, -OVERDRIVE), 1 + OVERDRIVE)
        v = now[DRIVE] = min(max(now[_SUM], 0.0), 1.0)
        excess = v - now[_SUM]
        low, high, share, _ = _locate(loop.law.drives, v)
        now[COMMAND] = _between(loop.commands[low], loop.commands[high], share)

        u = _late_command(runs, run, tape, k)
        u += runs.gain_depths[run] * math.sin(runs.gain_waves[run] * u) + runs.loads[run, k // hold]
        u = scales.command_zero + scales.command_span * u
        output = step(loop.plant, 0, history, state, k, u, now[_SLOPES : _SLOPES + slopes])
        output = (output - scales.level_zero) / scales.level_span
        if not abs(output) < _RUNAWAY:
            output = _RUNAWAY


@inlined
def _cost(runs: Episodes, run: int, tape: Floats, pulls: Floats, totals: Floats) -> None:
    """Add to the `totals` of `run_all`, and note the gradient by each output."""
    holds = runs.references.shape[1]
    hold = len(tape) // holds
    for k in range(len(tape)):
        weight = runs.weights[run, k // hold]
        miss = weight * (tape[k, OUTPUT] - runs.references[run, k // hold])
        rounding = _ROUNDING / runs.weights.size
        size = math.sqrt(miss * miss + rounding * rounding)
        totals[_STEPS if k // hold < holds - 1 else _LOADS] += size - rounding
        totals[_MOVES] += _move(runs, run, tape, k) ** 2 / runs.weights.size
        before = runs.references[run, k // hold - 1] if k >= hold else runs.first_levels[run]
        way = np.sign(runs.references[run, k // hold] - before)
        past = max(way * miss * runs.weights.size - _FREE_OVERSHOOT, 0.0)
        totals[_OVERSHOOT] += _OVERSHOOT_PRICE * past * past / runs.weights.size
        pull = miss / size + 2 * _OVERSHOOT_PRICE * past * way
        pulls[k, OUTPUT] = weight * pull if tape[k, OUTPUT] != _RUNAWAY else 0.0


@inlined
def _move(runs: Episodes, run: int, tape: Floats, k: int) -> float:
    return tape[k, COMMAND] - _delayed(tape, COMMAND, k - 1, runs.first_commands[run])


@inlined
def _share_out(gains: Floats, low: int, high: int, column: int, share: float, pull: float) -> None:
    gains[low, column] += (1 - share) * pull
    gains[high, column] += share * pull


@inlined
def _backward(
    loop: Loop,
    runs: Episodes,
    run: int,
    history: Floats,
    state: Floats,
    tape: Floats,
    pulls: Floats,
    move_price: float,
    gradient: Law,
) -> None:
    """`_forward` in reverse. Each local is the gradient by the value of that name there."""
    gains, c, dc, scales = loop.law.gains, loop.law.fixed, gradient.fixed, runs.scales
    level0, whole = look_up(loop.sensor, runs.first_levels[run])[0], int(runs.extra_delays[run])
    output = v = v0 = z1 = z2 = y_filter = r_filter = late_filter = integral = excess = 0.0
    for k in range(len(tape) - 1, -1, -1):
        now, r = tape[k], tape[k, _R]
        u = (
            step_back(loop.plant, history, state, k, output / scales.level_span, now[_SLOPES:])
            * scales.command_span
        )
        depth, waves = runs.gain_depths[run], runs.gain_waves[run]
        u *= 1 + depth * waves * math.cos(waves * _late_command(runs, run, tape, k))
        part, move = runs.extra_delays[run] - whole, move_price * _move(runs, run, tape, k)
        for back, pull in ((whole, (1 - part) * u), (whole + 1, part * u), (0, move), (1, -move)):
            if k >= back:
                pulls[k - back, COMMAND] += pull

        low, high, share, slope = _locate(loop.law.drives, now[DRIVE])
        pull = pulls[k, COMMAND] * slope * (loop.commands[high] - loop.commands[low])
        gradient.drives[low] -= (1 - share) * pull
        gradient.drives[high] -= share * pull
        direct = v + pull if now[DRIVE] == now[_SUM] else -excess
        if now[_BRANCH] == _AT_LIMIT or not -OVERDRIVE < now[_SUM] < 1 + OVERDRIVE:
            direct = 0.0
        integral += direct
        free = integral if now[_BRANCH] == _FREE else 0.0
        if now[_BRANCH] == _AT_LIMIT:
            direct, integral = -integral, 0.0

        low, high, share, slope = _locate(loop.centres, (r + now[_Y]) / 2)
        error_now = r - now[_Y] + c[SMOOTHING] * now[_Y_GAP]
        y = 0.0
        for column, pull in (
            (KP, direct * error_now),
            (KI, free * error_now),
            (KD, -direct * now[_Y_GAP]),
            (KF, direct * now[_R_GAP]),
        ):
            _share_out(gradient.gains, low, high, column, share, pull)
            y += pull * (gains[high, column] - gains[low, column]) * slope / 2
        error = direct * _between(gains[low, KP], gains[high, KP], share)
        error += free * _between(gains[low, KI], gains[high, KI], share)
        pending, excess = -free * c[PENDING], free * c[UNWIND]
        dc[UNWIND] += free * now[_EXCESS]
        dc[PENDING] -= free * now[_PENDING]
        dc[SMOOTHING] += error * now[_Y_GAP] + pending * now[_LATE_GAP]
        dc[FORWARD] += direct * (r - level0)
        dc[RISE] += direct * now[_LAG2_GAP]
        dc[HIDDEN] += direct * (now[_Z2] - _delayed(tape, _Z2, k - loop.delay, 0.0))
        dc[ECHO] += direct * now[_LATE_GAP]
        dc[SENSOR] += y_filter * now[_Y_GAP] + late_filter * now[_LATE_GAP]
        dc[REFERENCE] += r_filter * now[_R_GAP]

        y_gap = error * c[SMOOTHING] + y_filter * c[SENSOR]
        y_gap -= direct * _between(gains[low, KD], gains[high, KD], share)
        r_gap = direct * _between(gains[low, KF], gains[high, KF], share) + r_filter * c[REFERENCE]
        late_gap = direct * c[ECHO] + pending * c[SMOOTHING] + late_filter * c[SENSOR]
        y_filter, r_filter, late_filter = y_filter - y_gap, r_filter - r_gap, late_filter - late_gap
        hidden = direct * c[HIDDEN] + pending
        if k >= loop.delay:
            pulls[k - loop.delay, _Z2] += late_gap - hidden
        z2 += hidden + pulls[k, _Z2]
        dc[LAG2] += z2 * now[_LAG2_GAP]
        lag2_gap = z2 * c[LAG2] + direct * c[RISE]
        z2, z1 = z2 - lag2_gap, z1 + lag2_gap
        dc[LAG1] += z1 * now[_LAG1_GAP]
        v = z1 * c[LAG1]
        z1, v0 = z1 - v, v0 + direct - v
        output = pulls[k, OUTPUT] + (y + y_gap - error) * now[_Y_SLOPE]
    low, high, share, _ = _locate(loop.commands, runs.first_commands[run])
    gradient.drives[low] += (1 - share) * (v0 + v)
    gradient.drives[high] += share * (v0 + v)


@kernel
def run_all(loop: Loop, runs: Episodes, move_price: float, gradient: Law, traces: Floats) -> Floats:
    """The error after steps, the error after loads, the squared moves, and overshoot's price.

    Unless it is empty, `gradient` gains that of their sum, with the moves at `move_price`.
    Unless it is empty, `traces` takes OUTPUT, COMMAND and DRIVE, as (episodes, samples, 3).
    """
    samples, order = runs.noise.shape[1], runs.states.shape[1]
    slopes = 2 + order if len(gradient.fixed) else 0
    tape, pulls = np.empty((samples, _SLOPES + slopes)), np.empty((samples, _Z2 + 1))
    history = np.empty((loop.plant.depth + samples + 1, runs.rows.shape[1]))
    state, totals = np.empty((2, order)), np.zeros(4)
    for run in range(len(runs.noise)):
        for column in range(history.shape[1]):
            history[:, column] = runs.rows[run, column]
        for i in range(order):
            state[0, i] = runs.states[run, i]
        pulls.fill(0.0)
        _forward(loop, runs, run, history, state, tape, slopes)
        _cost(runs, run, tape, pulls, totals)
        for k in range(samples if len(traces) else 0):
            for column in range(DRIVE + 1):
                traces[run, k, column] = tape[k, column]
        if slopes:
            history.fill(0.0)
            state.fill(0.0)
            price = 2 * move_price / runs.weights.size
            _backward(loop, runs, run, history, state, tape, pulls, price, gradient)
    return totals
