"""The sample period of a log, from its time stamps or checked against them."""

from collections.abc import Collection

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.base.errors import InputError
from fnc.data import Table
from fnc.training.identification.clocks import DAY
from fnc.training.identification.stamps import Stamps, find_time, read_stamps

SAME_PERIOD = 0.02  # a share that is far below the error in any identified time constant
_GAP = 1.75  # in ordinary steps
_CATCH_UP = 4  # a stamp is only late if the clock is back in step within so many rows
_BUNCHED = 0.2  # of the period: rows so close together were stamped as one
_NOTED_JITTER = 0.01
_SURELY_SECONDS = 2, 10  # steps below these, in whole and in other numbers, are no millis()
_UNIT_NAMES = {
    1e-3: "milliseconds",
    1e-6: "microseconds",
    1 / 60: "minutes and seconds",
    DAY: "days",
}


def sample_period(
    table: Table, column: str | int, notes: list[str], stated: float | None = None
) -> float:
    """In seconds, by the column that the user named. A stated period must agree with it."""
    stamps = read_stamps(table, table.index(column), is_named=True)
    if not (stated or stamps.units):
        raise InputError(
            f"{table.source}: '{stamps.name}' is in '{table.unit(column)}', which is "
            "no unit of time that fnc knows: give --period too"
        )
    return _checked_period(table, stamps, stated, notes, must_know=True)


def check_times(
    table: Table, signals: Collection[int], stated: float | None, notes: list[str]
) -> str | None:
    """Check a log by its time column, if it has one besides these signals. Returns its name."""
    if (index := find_time(table, signals)) is None:
        return None
    stamps = read_stamps(table, index, is_named=False)
    _checked_period(table, stamps, stated, notes, must_know=False)
    return stamps.name if stamps.units else None


def _checked_period(
    table: Table, stamps: Stamps, stated: float | None, notes: list[str], must_know: bool
) -> float:
    """Every row is one sample, so uneven stamps are noted and gaps are refused."""
    times, steps = stamps.times, np.diff(stamps.times)
    if not steps.any():
        raise InputError(f"{table.source}: the time in '{stamps.name}' never advances")
    stride = max(len(steps) // 4, 1)
    step = float(np.median(times[stride:] - times[:-stride]) / stride or steps.mean())
    unit = _unit(stamps, step, stated)
    period = float(f"{step * (unit or 1):.6g}")
    agrees = stated is not None and abs(period / stated - 1) <= SAME_PERIOD
    # A computer stamps a port's rows in bunches. Only the stated period tells that from bursts.
    _require_unbroken(table, stamps.name, steps, unit, _BUNCHED * step if agrees else 0.0)
    if must_know and not (unit or stated):
        raise InputError(
            f"{table.source}: '{stamps.name}' has no unit, so its rows may be "
            f"{_readings(stamps, step)}. Which is it? Give the period too (--period), or put the "
            "unit in the heading, as in 'time (s)' or 'time_ms'"
        )
    if stated and unit and not agrees:
        raise InputError(
            f"{table.source}: the period is {stated:g} s, but by the column "
            f"'{stamps.name}' rows are {_readings(stamps, step)}. The two disagree: correct the "
            "period, or put the column's unit in its heading, as in 'time (min)'"
        )
    if len(repeats := np.flatnonzero(steps == 0)):
        notes.append(
            f"{table.source}: {len(repeats):,} repeated time stamp{'s' * (len(repeats) > 1)}, "
            f"first at {_place(table, repeats[0])}; every row counts as one sample"
        )
    if (jitter := np.abs(steps[steps > 0] / step - 1).max()) > _NOTED_JITTER:
        notes.append(
            f"{table.source}: time stamps jitter by up to {jitter:.0%} of the period; "
            f"rows are taken as {_span(step, unit)} apart"
        )
    return stated or period


def _unit(stamps: Stamps, step: float, stated: float | None) -> float | None:
    """Seconds in one count, or None if nothing says."""
    if len(stamps.units) < 2:
        return stamps.units[0] if stamps.units else None
    if stated:  # the nearest, which need not agree
        return min(stamps.units, key=lambda unit: abs(np.log(abs(step) * unit / stated)))
    if DAY in stamps.units:
        return None
    is_whole = not (stamps.times % 1).any()
    return 1.0 if step < _SURELY_SECONDS[0 if is_whole else 1] else None


def _readings(stamps: Stamps, step: float) -> str:
    first, *others = stamps.units
    words = " or ".join(f"{step * unit:.6g} s if it is in {_UNIT_NAMES[unit]}" for unit in others)
    return f"{step * first:.6g} s apart" + (f" (or {words})" if others else "")


def _require_unbroken(
    table: Table, name: str, steps: Floats, unit: float | None, least: float
) -> None:
    if (steps < 0).any():
        step = int((steps < 0).argmax())
        raise InputError(
            f"{table.source}: {_place(table, step)}: time runs backwards, by "
            f"{_span(-steps[step], unit)} in '{name}'. Sort the rows, or give each run as a log "
            "of its own"
        )
    if len(gaps := _gaps(steps, least)):
        raise InputError(
            f"{table.source}: {_place(table, gaps[0])}: a gap of {_span(steps[gaps[0]], unit)} in "
            f"'{name}', where rows are usually {_span(np.median(steps[steps > 0]), unit)} apart"
            + (f" (the first of {len(gaps):,} gaps)" if len(gaps) > 1 else "")
            + ", so rows are missing. Give each unbroken part as a log of its own, or pick one "
            f"with --rows: the first has {gaps[0] + 1:,} rows"
        )


def _place(table: Table, step: int) -> str:
    return f"{table.line_word} {table.lines[step + 1]}"


def _span(counts: float, unit: float | None) -> str:
    return f"{counts * unit:.6g} s" if unit else f"{counts:.6g}"


def _gaps(steps: Floats, least: float) -> Ints:
    """Long steps that the rows around them do not make up for. Those up to `least` are no ticks."""
    tick = np.median(steps[steps > least])  # more than the period, if the clock is coarse
    mean = steps[steps < 5 * tick].mean()
    # Rounded stamps keep within a tick of a straight line. Lost rows do not, and inflate the mean.
    if np.ptp(np.cumsum(steps - mean)) > 1.5 * tick and np.mean(steps <= least) < 0.1:
        tick = mean = steps[steps < _GAP * np.quantile(steps, 0.25)].mean()
    usual = max(tick, mean)
    behind = np.pad(np.cumsum(np.append(0, steps - mean)), _CATCH_UP - 1, mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(behind, _CATCH_UP)
    long = np.flatnonzero(steps > _GAP * usual)
    lost = windows[long + _CATCH_UP].min(axis=1) - windows[long].max(axis=1)
    return long[lost > 0.5 * usual]
