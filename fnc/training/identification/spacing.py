"""How time stamps are spaced: their usual step, their gaps, and changes in their rate."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from fnc.base.arrays import Floats, Ints

_GAP = 1.75  # in ordinary steps: a lost row gives 2, less the jitter
_CATCH_UP = 4  # a stamp is only late if the clock is back in step within so many rows
_OFF_GRID = 0.35  # of a tick: 30% of steps that fit no grid are this far from a multiple
_RATE_DRIFT = 0.05  # a loop that is paced by sleep() wanders by a few percent
_UNEVEN = 0.1  # of the period: steps that vary less do no harm as even ones
_SHORTEST_STRETCH = 16  # rows: fewer show jitter, and no rate


def usual_step(times: Floats) -> float:
    """From row to row, over stretches long enough to average out jitter and rounding."""
    rows = np.flatnonzero(np.diff(times, prepend=-np.inf))  # a coarse clock is right as it ticks
    rows = rows[1:] if len(rows) > 2 else np.array([0, len(times) - 1])
    stride = max(len(rows) // 4, 1)
    first, last = rows[:-stride], rows[stride:]
    return float(np.median((times[last] - times[first]) / (last - first)))


def grid_tick(steps: Floats) -> float | None:
    """The short step, if there are longer ones and they are its multiples.

    Lost rows give such steps, and so does a clock whose tick is a little shorter than the period.
    """
    ratios = steps / np.quantile(steps[steps > 0], 0.25, method="lower")
    tick = float(steps[(ratios > 0.5) & (ratios < 1.5)].mean())
    long = steps[steps > (1 + _OFF_GRID) * tick] / tick
    is_grid = len(long) and np.mean(np.abs(long - long.round()) > _OFF_GRID) < 0.1
    return tick if is_grid else None


def gaps(steps: Floats, least: float) -> Ints:
    """Long steps that the rows around them do not make up for. Those up to `least` are no ticks."""
    tick = float(np.median(steps[steps > least]))  # more than the period, if the clock is coarse
    mean = float(steps[steps < 5 * tick].mean())
    if np.mean(steps <= least) < 0.1:  # lost rows inflate the mean, so go by the short steps
        if grid := grid_tick(steps):
            tick = mean = grid
        elif np.ptp(np.cumsum(steps - mean)) > 1.5 * tick:
            tick = mean = steps[steps < _GAP * np.quantile(steps, 0.25)].mean()
    usual = max(tick, mean)
    behind = np.cumsum(np.append(0, steps - mean))
    long = np.flatnonzero(steps > _GAP * usual)
    if len(long) > 2 and np.ptp(behind) < 1.25 * usual:  # Arduino's millis() skips, then repeats
        return long[:0]
    padded = np.pad(behind, _CATCH_UP - 1, mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _CATCH_UP)
    lost = windows[long + _CATCH_UP].min(axis=1) - windows[long].max(axis=1)
    return long[lost > 0.5 * usual]


def rounded_gaps(times: Floats, step: float, tick: float) -> Ints:
    """The gaps in stamps that were rounded to a tick which is shorter than the step.

    Their lag behind a straight line is a sawtooth, one tick high. A lost row lifts its floor.
    """
    steps = np.diff(times)
    width = int(2 * tick / min(step - tick, tick)) + 2 * _CATCH_UP  # two teeth, and some jitter
    behind = times - step * np.arange(len(times))
    floor = minimum_filter1d(behind, width, origin=-(width // 2))  # of the rows from here on
    rise = np.zeros(len(steps))
    inner = np.arange(width - 1, len(times) - width)
    rise[inner] = floor[inner + 1] - floor[inner + 1 - width]
    too_long = steps > step + 1.5 * tick
    return np.flatnonzero(too_long | ((steps > 1.5 * tick) & (rise > 0.75 * step)))


def is_uneven(times: Floats, step: float) -> bool:
    """Whether rows were really taken at uneven times, and not only stamped so."""
    steps, width = np.diff(times), _SHORTEST_STRETCH
    if (
        len(steps) > 3 * width
        and steps.std() > _UNEVEN * step
        and np.ptp(_off_line(times)) > 2 * step
    ):
        # A late stamp is made up for by the next, but a late row delays all that follow.
        spans = times[width:] - times[:-width]
        if np.median(np.abs(spans - np.median(spans))) > 1.5 * steps.std():
            return True
    return bool(rate_change(times, step))


def rate_change(times: Floats, step: float) -> int:
    """Near which row, or else 0: a stretch takes longer or less long, beyond all jitter."""
    steps = np.diff(times)
    longest = np.quantile(steps[steps > 0], 0.9)  # a coarse clock's tick, or a bunch of rows
    width = len(steps) // 4
    while width >= min(_SHORTEST_STRETCH, len(steps) // 4) > 0:
        stretches = np.lib.stride_tricks.sliding_window_view(times, width + 1)
        scatter = np.median(np.ptp(_off_line(stretches[::width]), axis=1))
        spans = stretches[:, -1] - stretches[:, 0]
        allowed = 2 * scatter + 3 * longest + _RATE_DRIFT * width * step
        if np.abs(spans - np.median(spans)).max() > allowed:
            return int(np.abs(_off_line(times)).argmax())  # the corner between the two rates
        width //= 2
    return 0


def _off_line(times: Floats) -> Floats:
    """How far each stamp is from the line between the first and the last."""
    return times - np.linspace(times[..., 0], times[..., -1], times.shape[-1], axis=-1)
