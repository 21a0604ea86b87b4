"""Finding a log's time column, and reading its stamps and their unit."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.data import Table
from fnc.training.identification import clocks

_SPELLINGS = {
    1e-9: "ns nsec nanos nanoseconds",
    1e-6: "us μs usec micros microsec microseconds",
    1e-3: "ms msec millis millisec millisecs millisecond milliseconds мс",
    1.0: "s sec secs second seconds sek seg с",
    60.0: "min mins minute minutes",
    3600.0: "h hr hrs hour hours",
    clocks.DAY: "day days",
}
_SECONDS = {word: seconds for seconds, words in _SPELLINGS.items() for word in words.split()}
_TIME = re.compile(
    r"(date|up|run)?time(stamp)?s?|stamp|elapsed|epoch|millis|micros"
    r"|zeit|tiempo|tempo|tijd|czas|время|χρόνοσ|时间|時間"
)
_PERHAPS_TIME = re.compile(r"ts?|temps|clock")
_COUNTER = re.compile(r"steps?|index|idx|count|counter|samples?|ticks?")
_UNSTATED = (1.0, 1e-3, 1e-6)  # seconds, or an Arduino's millis() or micros()
_UNIX_TIME = (1e9, 4e9)  # in seconds: the years 2001 to 2096
_SERIAL_DAYS = (3.6e4, 7.3e4), (7.3e5, 7.7e5)  # this century, in a spreadsheet and in MATLAB
_ROLL_OVER = 2.0**32  # of micros(), after 72 minutes


class Stamps(NamedTuple):
    name: str
    times: Floats
    units: tuple[float, ...]  # the seconds that one count may be, likeliest first; none if unknown


def find_time(table: Table, signals: Collection[int]) -> int | None:
    """The position of the column of time stamps, if there is one besides these signals."""
    others = [index for index in range(table.width) if index not in signals]
    found = {i: times for i in others if (times := _times_if_any(table, i)) is not None}
    # A column of dates may stand beside one of times.
    return max(found, key=lambda index: len(np.unique(found[index])), default=None)


def read_stamps(table: Table, index: int, is_named: bool) -> Stamps:
    """`is_named` says that the user called this column the time."""
    name = table.name(index + 1)
    if texts := _clock_texts(table, index):
        seconds = clocks.clock_seconds(texts)
        if (bad := np.isnan(seconds)).any():
            place = f"{table.line_word} {table.lines[bad.argmax()]}, column '{name}'"
            raise InputError(f"{table.source}: {place}: {texts[bad.argmax()][:40]!r} is no time")
        return Stamps(name, seconds, (1.0, 1 / 60) if clocks.may_be_minutes(texts[0]) else (1.0,))
    times = clocks.unwrapped(table.columns([index + 1])[:, 0], _ROLL_OVER)
    words = _words(name)
    if stated := table.unit(index + 1).casefold() or next(filter(_SECONDS.get, words[::-1]), ""):
        return Stamps(name, times, (_SECONDS[stated],) if stated in _SECONDS else ())
    step = np.median(np.diff(times))
    if step == 1 and not (is_named or _says_time(words)):
        return Stamps(name, times, ())  # as a column `t` that counts the samples
    for unit in (1e-3, 1e-6, 1e-9):
        if _UNIX_TIME[0] < times[0] * unit < _UNIX_TIME[1]:
            return Stamps(name, times, (unit,))
    if step < 0.1 and any(first < times[0] < last for first, last in _SERIAL_DAYS):
        return Stamps(name, times, (1.0, clocks.DAY))
    is_unix = _UNIX_TIME[0] < times[0] < _UNIX_TIME[1] and step < 100  # micros() steps further
    return Stamps(name, times, (1.0,) if is_unix else _UNSTATED)


def _times_if_any(table: Table, index: int) -> Floats | None:
    """The less that its name says, the more a column must look like a clock."""
    if texts := _clock_texts(table, index):
        times, is_sure = clocks.clock_seconds(texts), True
    else:
        times, words = table.values[:, index], _words(table.name(index + 1))
        is_sure = _says_time(words)
        if not (is_sure or _may_say_time(words, table.unit(index + 1))):
            return None
    steps = np.diff(times[np.isfinite(times)])
    if not (steps > 0).any() or np.mean(steps < 0) > 0.1:
        return None
    usual = np.median(steps)
    is_even = (steps < 0).sum() < 3 and np.mean(np.abs(steps - usual) < 0.25 * usual) > 0.5
    return times if is_sure or (is_even and _keeps_pace(steps)) else None


def _keeps_pace(steps: Floats) -> bool:
    """A temperature that only rises still slows down, or speeds up."""
    paces = [np.quantile(part, 0.4) for part in np.array_split(steps, min(len(steps), 4))]
    return bool(max(paces) < 1.2 * min(paces))


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=time)(?=[mu]s\b|sec))", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def _says_time(words: list[str]) -> bool:
    """And nothing else: `on_time` may be a signal."""
    others = [word for word in words if not _TIME.fullmatch(word)]
    return len(others) < len(words) and all(word in _SECONDS or word == "in" for word in others)


def _may_say_time(words: list[str], unit: str) -> bool:
    if (unit and unit.casefold() not in _SECONDS) or any(map(_COUNTER.fullmatch, words)):
        return False
    units = [word for word in words if word in _SECONDS]
    if any(map(_TIME.fullmatch, words)) or (units == words and len("".join(words)) > 1):
        return True
    return any(map(_PERHAPS_TIME.fullmatch, words)) and len(words) == len(units) + 1


def _clock_texts(table: Table, index: int) -> list[str]:
    """The cells of a column of clock times or dates, or else none."""
    if np.isfinite(table.values[:, index]).any():
        return []
    texts = table.texts(index + 1)
    return texts if clocks.is_clock(texts[len(texts) // 2]) else []
