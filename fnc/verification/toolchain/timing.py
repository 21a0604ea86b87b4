"""How long a call takes on a board. A count is used only at a clock for which it holds."""

import math
from typing import Literal, NamedTuple

from fnc.base.text import duration
from fnc.verification.toolchain.targets import Target

_SERIAL_FLASH = (
    "though its serial flash dominates the time of whatever is not in the cache or in RAM"
)


class Count(NamedTuple):
    """The most that a call takes. Only a chip's own timer counts wait states."""

    figure: int
    unit: str
    basis: Literal["proved", "measured in a simulator", "measured on the chip"]
    built: str = ""  # how the code was compiled, such as "compiled at -O2"


class Pace(NamedTuple):
    clock_hz: int
    wait_states: int


class CallTime(NamedTuple):
    seconds: float
    text: str  # the count and the time, with what was assumed


def pace(target: Target) -> Pace | None:
    """The clock at which the target's cycles are judged. None if it has none."""
    if not (clock := target.clock_hz):
        return None
    if target.zero_wait_hz:
        # A cycle holds at most one read of flash, so this bounds any prefetch or cache.
        return Pace(clock, math.ceil(clock / target.zero_wait_hz) - 1)
    if target.firmware and target.processor.architecture != "avr":
        clock = min(clock, target.firmware.clock_hz)
    return Pace(clock, 0)


def call_time(target: Target, count: Count | None) -> CallTime | None:
    """The time by which a period is judged. None if there is no count, or no clock."""
    if not (count and count.figure and (judged_at := pace(target))):
        return None
    (clock, waits), assumed = judged_at, []
    if count.unit != "cycles":
        assumed.append("at one cycle each (instructions are not cycles: the chip will need more)")
    if target.zero_wait_hz:
        if waits:
            assumed.append(f"if every cycle waits {waits} more for the flash")
    elif target.processor.architecture != "avr":  # whose flash never waits
        if clock != target.clock_hz:
            assumed.append("the test firmware's clock, as the flash's speed is not known above it")
        if count.basis != "measured on the chip":
            assumed.append("with no flash wait states")
        if target.cached_flash:
            assumed.append(_SERIAL_FLASH)
    seconds = count.figure * (1 + waits) / clock
    counted = f"{count.figure:,} {count.unit} ({count.basis})"
    took = f"{counted}, which is {duration(seconds)} at {clock / 1e6:g} MHz"
    return CallTime(seconds, ", ".join([took, *assumed, *filter(None, [count.built])]))


def period_text(target: Target, period_s: float | None, count: Count | None) -> str | None:
    """How the period was judged, for a result. None if it was not."""
    if not (period_s and (time := call_time(target, count))):
        return None
    return f"{duration(period_s)}; a step takes up to {time.text}"
