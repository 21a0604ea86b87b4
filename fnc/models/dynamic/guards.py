"""Noticing that a saturated command brings no response, as when a sensor is stuck.

A reading also stands still once the plant has gone as far as its actuator can take it. So a
reading that has stayed within `band` for `time_s` is judged by where it stands, as a share of the
way from `idle` to `full`:

    under a third     there is no response
    over four fifths  the plant is doing all that it can
    between           there is no response, unless it has moved since the command saturated
"""

from dataclasses import dataclass
from math import ceil, copysign, inf
from typing import Literal, Self

from pydantic import model_validator

from fnc.base.schema import Schema
from fnc.models.dynamic.blocks import Positive
from fnc.models.signals import Extent, Signal

MAX_STEPS = 2**30
NEAR_LIMIT = 0.005  # of a command's span: rules may end a few codes short of the limit itself
STALLED, REACHED = 1 / 3, 0.8


class Guard(Schema):
    """Watches one limit of one command.

    Args:
        command, reading: The names of an output and of an input.
        band: A smaller change of the reading is no movement.
        idle, full: Where the reading goes with the actuator at rest, and at this limit.
        outside_s: In place of `time_s`, while it stands at the end of its range on the side of
            `idle`. It may be moving unseen there, as a cold oven's does.
    """

    command: str
    limit: Literal["low", "high"]
    reading: str
    time_s: Positive
    band: Positive
    idle: float | None = None
    full: float | None = None
    outside_s: Positive | None = None

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if (self.idle is None) != (self.full is None) or self.idle == (self.full or 0.0):
            raise ValueError("give both 'idle' and 'full', which must differ, or neither")
        return self

    def samples(self, period: float, is_outside: bool = False) -> int:
        time = max(self.time_s, self.outside_s or 0) if is_outside else self.time_s
        return max(ceil(min(time / period, MAX_STEPS) - 1e-9), 2)

    def is_idle_for(self, command: Signal) -> bool:
        """At a limit that is the safe value, there is nothing safer to do."""
        limit = command.range[self.limit == "high"]
        return abs(limit - command.safe_value) <= NEAR_LIMIT * command.span

    def zones(self, is_trimmed: bool) -> tuple[float, float, float]:
        """The way that the reading should go, as a sign; where it has stalled, and has arrived.

        Under a limit that can be trimmed, it may rightly stop anywhere past `idle`.
        """
        if self.idle is None or self.full is None:
            return 1.0, -inf, inf
        way = self.full - self.idle
        stalled = self.idle - copysign(self.band, way) if is_trimmed else self.idle + STALLED * way
        return copysign(1, way), stalled, self.idle + REACHED * way


@dataclass
class Watch:
    """A guard in use."""

    guard: Guard
    period: float
    ends: Extent  # of the reading's range
    is_trimmed: bool
    still_for: int = 0  # samples; 0 while the command is not saturated
    anchor: float = 0.0
    has_moved: bool = False

    def trips(self, is_saturated: bool, reading: float) -> bool:
        if not is_saturated:
            self.still_for = 0
            return False
        if not self.still_for or abs(reading - self.anchor) > self.guard.band:
            self.still_for, self.anchor, self.has_moved = 1, reading, self.still_for > 0
            return False
        self.still_for += 1
        sign, stalled, reached = self.guard.zones(self.is_trimmed)
        edge = stalled if self.has_moved else reached
        samples = self.guard.samples(self.period, reading == self.ends[sign < 0])
        return self.still_for > samples and bool(sign * reading < sign * edge)
