"""A model's inputs and outputs, in physical units."""

from collections.abc import Sequence
from math import ceil, log10
from typing import Annotated, Literal, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from fnc.base.arrays import Bools, Floats
from fnc.base.schema import Schema
from fnc.models.wires import Wire

Count = Annotated[int, Field(gt=-(2**24), lt=2**24)]
Extent = tuple[float, float]  # the least and the most

_MARGIN = 0.05  # of the mean of a signal's span and what it was seen to reach
_NOISE = 1e-12  # of a span: far above a double's rounding, and far below a count of any port
_MOST_TURNS = 2**20  # of an angle's reading: beyond, a C float has lost the angle
_MOST_COUNTS = 2**27  # across a counter's range, so that its differences keep every count
_WIDEST = 1e30  # well within a C float


class Signal(Schema):
    """A named quantity.

    Args:
        name: As rules, tables and the C call it.
        range: Its two ends, in physical units.
        unit: Text for comments and reports.
        counts: The port's own codes at the two ends of `range`.
        full_scale: What the sensor or the actuator spans, where that is not `range`.
        valid: Of an input: a reading outside it is a failed sensor, as NaN is.
        safe: Of an output: its value while a sensor has failed. It may be outside `range`.
        wire: Its pin or its function, in the control sketch.
    """

    name: str
    range: tuple[float, float]
    unit: str = ""
    counts: tuple[Count, Count] | None = None
    full_scale: tuple[float, float] | None = None
    valid: tuple[float, float] | None = None
    safe: float | None = None
    wire: Wire | None = None

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        _check_span(f"the range of '{self.name}'", *self.range)
        if self.counts and self.counts[0] == self.counts[1]:
            raise ValueError(f"the two counts of '{self.name}' must differ")
        for key, ends in (("full_scale", self.full_scale), ("valid", self.valid)):
            if ends:
                self._check_covers(f"'{key}' of '{self.name}'", *ends)
        if self.safe is not None:
            self._check_safe(self.safe)
        return self

    def _check_safe(self, safe: float) -> None:
        """The actuator must be able to take it."""
        if self.full_scale:
            what, (low, high) = "its full scale", self.full_scale
        elif self.counts:  # any converter also takes the counts between these and zero
            first, last = self.counts
            at_zero = without_noise(self.range[0] - first * self.span / (last - first), self.span)
            what, (low, high) = "what its counts carry", hull(self.range, (at_zero, at_zero))
        else:
            return
        if without_noise(safe - min(max(safe, low), high), self.span):
            raise ValueError(
                f"'safe' of '{self.name}' is {safe:g}, outside {what}, {low:g} to {high:g}"
            )

    def _check_covers(self, what: str, low: float, high: float) -> None:
        _check_span(what, low, high)
        count = self.span / abs(self.counts[1] - self.counts[0]) if self.counts else 0.0
        if min(high, self.range[1]) - max(low, self.range[0]) <= count / (1 + 1e-9):
            raise ValueError(
                f"{what}, {low:g} to {high:g}, covers {'less than a count' if count else 'none'} "
                f"of its range, {self.range_text}; both are in physical units"
            )

    def check_as_input(self) -> Self:
        if self.safe is not None:
            raise ValueError(f"'safe' is only for outputs, and '{self.name}' is an input")
        if self.wire and not self.wire.is_input:
            raise ValueError(
                f"'{self.wire.key}' is only for outputs, and '{self.name}' is an input"
            )
        return self

    def check_as_output(self) -> Self:
        if self.valid:
            raise ValueError(f"'valid' is only for inputs, and '{self.name}' is an output")
        if self.wire and self.wire.is_input:
            raise ValueError(
                f"'{self.wire.key}' is only for inputs, and '{self.name}' is an output"
            )
        return self

    @property
    def turn(self) -> Extent | None:
        """The two values that are the same point, if it is an angle or a counter."""
        return None

    @property
    def sound(self) -> Extent | None:
        """The readings that are no failed sensor, or None for any number."""
        return self.valid

    @property
    def span(self) -> float:
        return self.range[1] - self.range[0]

    @property
    def range_text(self) -> str:
        return f"{self.range[0]:g} to {self.range[1]:g}"

    @property
    def middle(self) -> float:
        return (self.range[0] + self.range[1]) / 2

    @property
    def safe_value(self) -> float:
        """An output's value while a sensor has failed."""
        if self.safe is not None:
            return self.safe
        nearest = min(max(0.0, self.range[0]), self.range[1])
        return nearest if without_noise(nearest, self.span) else 0.0


class Incoming(Signal):
    """A signal that is read. A controller's may come round again.

    Args:
        wraps: It is an angle, and `range` is one turn. A reading outside is moved by whole turns.
        counter: The bits, 16 or 32, of an encoder's count that rolls over. Differences of it are
            then held within the span of `range`.
        per_count: The physical value of one count of that. By default 1.
    """

    wraps: bool = False
    counter: Literal[16, 32] | None = None
    per_count: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _check_turn(self) -> Self:
        if self.per_count and not self.counter:
            raise ValueError(f"'per_count' of '{self.name}' needs 'counter', its bits")
        if not self.turn:
            return self
        if self.counter:
            for key in ("wraps", "counts", "full_scale", "valid"):
                if getattr(self, key):
                    raise ValueError(
                        f"'{self.name}' is a counter, and every count is sound, so it takes no "
                        f"'{key}'" + "; a wrap block gives the shaft's angle" * (key == "wraps")
                    )
            counts, most = self.span / self.count_size, min(2 ** (self.counter - 1), _MOST_COUNTS)
            if not 2 <= counts <= most:
                raise ValueError(
                    f"the range of '{self.name}' is {counts:.6g} counts, and must be 2 to "
                    f"{most:,}: its span is the largest error or move that is passed on"
                )
        elif self.valid or self.full_scale not in (None, self.range):
            raise ValueError(
                f"'{self.name}' wraps, so its range is the sensor's whole turn: it takes no "
                f"'{'valid' if self.valid else 'full_scale'}'"
            )
        return self

    @property
    def count_size(self) -> float:
        return self.per_count or 1.0

    @property
    def turn(self) -> Extent | None:
        if self.counter:
            half = 2 ** (self.counter - 1) * self.count_size
            return -half, half
        return self.range if self.wraps else None

    @property
    def extent(self) -> Extent:
        """What the blocks that read it can see."""
        low, high = self.turn or self.range
        return low, high - (self.count_size if self.counter else 0)

    @property
    def sound(self) -> Extent | None:
        if not self.turn:
            return self.valid
        low, high = self.turn
        return low - _MOST_TURNS * (high - low), high + _MOST_TURNS * (high - low)


def wrapped(x: Floats, ends: Extent) -> Floats:
    """Moved by whole turns to between the ends. The upper end becomes the lower."""
    low, high = ends
    # A count that rounding has left just short of the upper end is on it.
    return x - (high - low) * np.floor((x - low) / (high - low) + _NOISE)


def without_noise(value: float, span: float) -> float:
    """Less the digits that only rounding gave it, in sums of numbers as large as `span`."""
    return round(value, -ceil(log10(_NOISE * span))) + 0.0  # not -0.0


def are_sound(readings: ArrayLike, valid: tuple[float, float] | None) -> Bools:
    """Where readings are numbers, and within `valid`."""
    low, high = valid or (-np.inf, np.inf)
    return np.greater_equal(readings, low) & np.less_equal(readings, high)


def _check_span(what: str, low: float, high: float) -> None:
    if not low < high:
        raise ValueError(f"{what} must rise, but is {low:g} to {high:g}")
    if not max(1 / _WIDEST, 1e-9 * max(abs(low), abs(high))) < high - low < _WIDEST:
        raise ValueError(f"{what} is too narrow or too wide to resolve")


def hull(*extents: Extent) -> Extent:
    return min(low for low, _ in extents), max(high for _, high in extents)


def widened(seen: Extent, signal: Signal) -> Extent:
    """What a search saw a signal reach, with a margin for what it missed."""
    margin = _MARGIN * (signal.span + seen[1] - seen[0]) / 2
    return float(seen[0] - margin), float(seen[1] + margin)


class HasPorts(Protocol):
    """Any model, as far as its signals go."""

    @property
    def name(self) -> str: ...
    @property
    def inputs(self) -> Sequence[Signal]: ...
    @property
    def outputs(self) -> Sequence[Signal]: ...
