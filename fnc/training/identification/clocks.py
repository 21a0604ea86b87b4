"""Clock times and dates, as seconds."""

import re
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache, reduce

import numpy as np
from dateutil.parser import parse

from fnc.base.arrays import Floats

DAY = 86400.0
_HOUR = 3600.0
_STOPWATCH = re.compile(r"\d+:\d\d?[.,]\d+")
_CLOCK = re.compile(r"(?<![\d:+-])(\d{1,4}):(\d\d?)(?::(\d\d?))?(?:[.,:](\d+))?(?![\d:])")
_DATE = re.compile(r"\d{1,4}([-/.])\w+\1\d{2}|\d \w{3,} \d{4}|\w{3} \d\d?, \d{4}")
_LONGEST = 60  # characters of a stamp
_SOME_DAY = datetime(2000, 1, 1)  # for a stamp with no date


def is_clock(text: str) -> bool:
    return not np.isnan(_seconds(text, False))


def may_be_minutes(text: str) -> bool:
    """Whether a stamp is like 12:30, which is read as hours, but may be minutes and seconds."""
    return bool(re.fullmatch(r"\d+:\d\d", text))


def clock_seconds(texts: Sequence[str]) -> Floats:
    """NaN where a cell is no time. Of 01/02 as January or February, the evener reading is taken."""
    readings = [np.array([_seconds(text, first) for text in texts]) for first in (False, True)]
    seconds = min(readings, key=lambda reading: np.nansum(np.abs(np.diff(reading))))
    if _DATE.search(texts[0]):
        return seconds
    cycles = [DAY, DAY / 2]  # a 12-hour clock may not say AM or PM
    if _STOPWATCH.fullmatch(texts[0]):
        cycles = [_HOUR]
    elif may_be_minutes(texts[0]):
        cycles.insert(0, 60 * _HOUR)  # 59:59 has been read as hours and minutes
    return reduce(unwrapped, cycles, seconds)


def unwrapped(times: Floats, cycle: float) -> Floats:
    """Of a clock that starts again from zero after each cycle."""
    wraps = np.abs(np.diff(times, prepend=times[0]) + cycle) < 0.1 * cycle
    return times + cycle * np.cumsum(wraps)


def _seconds(text: str, day_first: bool) -> float:
    if len(text) > _LONGEST:
        return np.nan
    if not (clock := _CLOCK.search(text)):
        return _hour(text, day_first) if _DATE.search(text) else np.nan
    hours, minutes, seconds, fraction = clock.groups()
    if fraction and not seconds:  # as a stopwatch shows it, and a spreadsheet saves it
        hours, minutes, seconds = "0", hours, minutes
    within = 60 * int(minutes) + float(f"{seconds or 0}.{fraction or 0}")
    if clock[0] == text:
        return 3600 * int(hours) + within
    return _hour(f"{text[: clock.start()]}{hours}:00{text[clock.end() :]}", day_first) + within


@cache
def _hour(text: str, day_first: bool) -> float:
    """Parsing is slow, so it is done once for each hour of a log."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of a zone's name, which no step needs
            moment = parse(text, default=_SOME_DAY, dayfirst=day_first and not text[:4].isdigit())
        return float(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        return np.nan
