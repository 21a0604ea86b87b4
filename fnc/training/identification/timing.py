"""When a log's rows were taken, and its period: by its time stamps, or checked against them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.data import Table
from fnc.training.identification import spacing
from fnc.training.identification.stamps import DAY, Stamps, find_time, read_stamps

SAME_PERIOD = 0.02  # a share that is far below the error in any identified time constant
_BUNCHED = 0.2  # of the period: rows so close together were stamped as one
_OFF_GRID, _FEW = 0.35, 0.05  # of a period; the share of steps that may be so far off a multiple
_ONE_LOSS = 12  # rows, any of which may seem to be the lost one on a coarse clock
_NOTED_JITTER = 0.01  # less is only the rounding of printed stamps
_WINDOWS_TICK = 1 / 64  # seconds: no logger aims at this period, so it is the clock's
_UNIT_NAMES = {
    1.0: "seconds",
    1e-3: "milliseconds",
    1e-6: "microseconds",
    1 / 60: "minutes and seconds",
    DAY: "days",
}


class Clock(NamedTuple):
    """When each row of a table was taken."""

    places: Floats  # in periods from the first row: whole numbers, unless the rows are uneven
    period: float | None  # in seconds, if that is known
    name: str = ""  # of the time column, if there is one
    stamps: Stamps | None = None  # as they were read, with their unit if it is known


def clock_of(
    table: Table,
    column: str | int | None,
    signals: Collection[int],
    stated: float | None,
    notes: list[str],
) -> Clock:
    """By the column that the user named, or else by one that is found besides these signals.

    A stated period must agree with it.
    """
    index = find_time(table, signals) if column is None else table.index(column)
    if index is None:
        return Clock(np.arange(len(table), dtype=float), stated)
    stamps = read_stamps(table, index, is_named=column is not None)
    if column is not None and not (stated or stamps.units):
        raise InputError(
            f"{table.source}: '{stamps.name}' is in '{table.unit(column)}', which is "
            "no unit of time that fnc knows: give --period too"
        )
    return _TimeColumn(table, stamps, stated).clock(notes, must_know=column is not None)


def aligned(
    table: Table, column: int | None, signals: Collection[int], lead: Clock
) -> Floats | None:
    """Another table's rows, in the lead's periods. None unless both have time stamps."""
    index = find_time(table, signals) if column is None else column - 1
    if index is None or lead.stamps is None:
        return None
    own, known = read_stamps(table, index, is_named=True), lead.stamps.times
    if (np.diff(own.times) < 0).any():
        raise InputError(f"{table.source}: time runs backwards in '{own.name}': sort the rows")
    # Stamps with no unit of their own are taken to be on the lead's clock.
    has_units = len(own.units) == 1 and lead.stamps.assumed
    times = own.times * (own.units[0] / (lead.stamps.assumed or 1) if has_units else 1)
    beyond = (times - times.clip(known[0], known[-1])) * lead.places[-1] / np.ptp(known)
    return (np.interp(times, known, lead.places) + beyond).round(4)


def check_times(
    table: Table, signals: Collection[int], stated: float | None, notes: list[str]
) -> str | None:
    """For what takes one row a period. Returns the name of the time column, if there is one."""
    own: list[str] = []
    clock = clock_of(table, None, signals, stated, own)
    steps = np.diff(clock.places)
    gaps, row = np.flatnonzero(steps > 1.75), spacing.rate_change(clock.places, 1.0)
    if len(gaps) or row:
        cause = "a gap, so rows are missing" if len(gaps) else "the rate changes near here"
        row = gaps[0] + 1 if len(gaps) else row
        raise InputError(
            f"{table.source}: {table.line_word} {table.lines[row]}: {cause}, by '{clock.name}', "
            f"but a controller takes one row a period. Pick an even part, such as --rows :{row}"
        )
    notes += own if (steps == 1).all() else []
    return clock.name or None


class _TimeColumn:
    """Of time stamps. Jitter about an even grid is taken for the stamps' own."""

    def __init__(self, table: Table, stamps: Stamps, stated: float | None) -> None:
        self.table, self.source, self.stated = table, table.source, stated
        self.name, self.times, self.units, self.unit = stamps  # seconds in a count, if known
        self.steps = np.diff(self.times)
        if not self.steps.any():
            raise InputError(f"{self.source}: the time in '{self.name}' never advances")
        self.step = step = spacing.usual_step(self.times)
        if len(self.units) == 1:
            self.unit = self.units[0]
        elif stated and self.units:  # the nearest, which need not agree
            self.unit = min(self.units, key=lambda unit: abs(np.log(abs(step) * unit / stated)))
        self.agreed = stated if stated and self._agrees(stated / (self.unit or 1)) else None

    def clock(self, notes: list[str], must_know: bool) -> Clock:
        self._require_forwards()
        places = self._places()
        period = self._period(notes, must_know)
        if self.is_uneven:
            low, high = np.quantile(self.steps, (0.02, 0.98))
            notes.append(
                f"{self.source}: rows are unevenly spaced, mostly {self._span(low)} to "
                f"{self._span(high)} apart, so they are resampled to every {self._span(self.step)}"
            )
        else:
            self._note_jitter(notes, np.diff(places) == 1)
        known = self.stated or (period if self.unit else None)
        stamps = Stamps(self.name, self.times, self.units, self.unit)
        return Clock(places, known, self.name if self.units else "", stamps)

    def _period(self, notes: list[str], must_know: bool) -> float:
        source, name, unit, stated = self.source, self.name, self.unit, self.stated
        period = float(f"{self.step * (unit or 1):.6g}")
        if must_know and not (unit or stated):
            raise InputError(
                f"{source}: '{name}' has no unit, so its rows may be {self._readings()}. Which is "
                "it? Give the period too (--period), or put the unit in the heading, as in "
                "'time (s)' or 'time_ms'"
            )
        if stated and unit and not self.agreed:
            raise InputError(
                f"{source}: the period is {stated:g} s, but by the column '{name}' rows are "
                f"{self._readings()}. The two disagree: correct the period, or put the column's "
                "unit in its heading, as in 'time (min)'"
            )
        if must_know and not stated and len(self.units) > 1:
            notes.append(
                f"{source}: '{name}' has no unit, so it is taken to be in "
                f"{_UNIT_NAMES[unit or 1.0]}, and rows to be {period:g} s apart. If they are not, "
                "give the period too (--period), or put the unit in the heading, as in 'time_ms'"
            )
        return period

    def _note_jitter(self, notes: list[str], is_single: NDArray[np.bool_]) -> None:
        source, steps = self.source, self.steps[is_single & (self.steps > 0)]
        if len(repeats := np.flatnonzero(self.steps == 0)):
            notes.append(
                f"{source}: {len(repeats):,} repeated time stamp{'s' * (len(repeats) > 1)}, "
                f"first at {self._place(repeats[0])}; every row counts as one sample"
            )
        if (jitter := np.abs(steps / self.step - 1).max(initial=0)) > _NOTED_JITTER:
            notes.append(
                f"{source}: time stamps jitter by up to {jitter:.0%} of the period; "
                f"rows are taken as {self._span(self.step)} apart"
            )

    def _agrees(self, stated: float) -> bool:
        """A coarse clock hides up to a tick of the log's length, which tells in a short log."""
        unexplained = abs(self.steps.sum() - stated * len(self.steps))
        return bool(abs(self.step / stated - 1) <= SAME_PERIOD or unexplained <= np.ptp(self.steps))

    def _require_forwards(self) -> None:
        if len(back := np.flatnonzero(self.steps < 0)):
            raise InputError(
                f"{self.source}: {self._place(back[0])}: time runs backwards, by "
                f"{self._span(-self.steps[back[0]])} in '{self.name}'. Sort the rows, or give each "
                "run as a log of its own"
            )

    def _places(self) -> Floats:
        """Lost rows leave their places empty. This also corrects `step`, which they lengthen."""
        steps, counts = self.steps, np.ones(len(self.steps))
        tick = spacing.grid_tick(steps)
        if tick and self._is_resolution(tick):
            # An agreed period tells rounded stamps from lost rows, though not just where one was.
            gaps = spacing.rounded_gaps(self.times, self.step, tick)
            is_sure = steps[gaps] > self.step + 1.5 * tick
            gaps = gaps[is_sure | (np.diff(gaps, prepend=-np.inf) > _ONE_LOSS)]
            counts[gaps] = np.maximum((steps[gaps] / self.step).round(), 2)
            gaps, self.step = gaps[:0], float(steps.sum() / counts.sum())
        else:
            gaps = spacing.gaps(steps, _BUNCHED * self.step if self.agreed else 0.0)
        if len(gaps):
            usual = tick or float(np.median(steps[steps > 0]))
            ratios = steps / usual
            if np.mean(np.abs(ratios - np.maximum(ratios.round(), 1)) > _OFF_GRID) < _FEW:
                gaps = np.union1d(gaps, np.flatnonzero(ratios > 2 - _OFF_GRID))
            others = np.delete(steps, gaps)
            usual = others.mean() if others.any() else usual
            counts[gaps] = np.maximum((steps[gaps] / usual).round(), 2)
            is_short = counts <= max(np.median(counts), 5)  # a long pause keeps to no grid
            self.step = float(steps[is_short].sum() / counts[is_short].sum())
        is_short = counts <= max(np.median(counts), 5)
        closed = np.append(
            0, np.cumsum(np.where(is_short, steps - (counts - 1) * self.step, self.step))
        )
        self.is_uneven = spacing.is_uneven(closed, self.step)
        wanted = self.stated / self.unit if self.stated and self.unit else 0.0
        if self.is_uneven:
            low, self.step, high = np.quantile(steps[steps > 0], (0.05, 0.5, 0.95))
            self.step = wanted if low * 0.98 <= wanted <= high * 1.02 else float(f"{self.step:.3g}")
        if len(gaps) or self.is_uneven:
            self.agreed = self.stated if abs(wanted / self.step - 1) <= SAME_PERIOD else None
        if not self.is_uneven:
            return np.append(0, np.cumsum(counts))
        rows = np.flatnonzero(np.diff(self.times, prepend=-np.inf))  # repeats are spread out
        ends = (
            np.append(rows, len(self.times)),
            np.append(self.times[rows], self.times[-1] + self.step),
        )
        return (np.interp(np.arange(len(self.times)), *ends) - self.times[0]) / self.step

    def _is_resolution(self, tick: float) -> bool:
        """Whether the short step is only the clock's resolution, and so not the period."""
        is_pattern = (self.steps > 1.5 * tick).sum() >= 3
        if not (self.unit and is_pattern and 1 + SAME_PERIOD < self.step / tick < 2):
            return False
        if self.agreed:
            return self.agreed / self.unit > (self.step + tick) / 2
        return abs(tick * self.unit / _WINDOWS_TICK - 1) < SAME_PERIOD

    def _readings(self) -> str:
        step, (first, *others) = self.step, self.units
        words = " or ".join(f"{step * u:.6g} s if it is in {_UNIT_NAMES[u]}" for u in others)
        return f"{step * first:.6g} s apart" + (f" (or {words})" if others else "")

    def _place(self, step: int) -> str:
        return f"{self.table.line_word} {self.table.lines[step + 1]}"

    def _span(self, counts: float) -> str:
        return f"{counts * self.unit:.6g} s" if self.unit else f"{counts:.6g}"
