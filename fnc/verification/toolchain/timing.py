"""How long a call takes on a board. A count is used only at a clock for which it holds."""

import math
from typing import NamedTuple

from fnc.base.text import duration
from fnc.verification.toolchain.targets import Target


class CallTime(NamedTuple):
    seconds: float
    text: str  # the count and the time, with what was assumed


def call_time(
    target: Target, cost: int | None, unit: str | None = None, most_cycles: int | None = None
) -> CallTime | None:
    """The time by which a period is judged. None if there is no count, or no clock.

    `cost` is in `unit`, by default the target's own. `most_cycles` bounds the cycles of the same
    call with no wait states, where `cost` is in instructions.
    """
    if not (cost and target.clock_hz):
        return None
    in_cycles = (unit or target.cost_unit) == "cycles"
    count = cost if in_cycles else most_cycles or cost
    clock, waits, assumed = target.clock_hz, 0, []
    if in_cycles:
        counted = f"{count:,} cycles"
    elif most_cycles:
        counted = f"{count:,} cycles by Arm's tables"
    else:
        counted = f"{count:,} instructions"
        assumed.append("at one cycle each (instructions are not cycles: the chip will need more)")
    if target.zero_wait_hz:
        # A cycle holds at most one read of flash, so this bounds any prefetch or cache.
        if waits := math.ceil(clock / target.zero_wait_hz) - 1:
            assumed.append(f"if every cycle waits {waits} more for the flash")
    elif target.processor.architecture != "avr":  # whose flash never waits
        if target.firmware and target.firmware.clock_hz < clock:
            clock = target.firmware.clock_hz
            assumed.append("the test firmware's clock, as the flash's speed is not known above it")
        if not (in_cycles and target.firmware):  # a chip's own timer has counted them
            assumed.append("with no flash wait states")
    seconds = count * (1 + waits) / clock
    took = f"{counted}, which is {duration(seconds)} at {clock / 1e6:g} MHz"
    return CallTime(seconds, ", ".join([took, *assumed]))


def period_text(period_s: float | None, time: CallTime | None) -> str | None:
    """How the period was judged, for a result. None if it was not."""
    if not (period_s and time):
        return None
    return f"{duration(period_s)}; a step takes up to {time.text}"
