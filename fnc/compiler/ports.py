"""How a signal crosses the C interface: physical = code * scale + offset."""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil, floor, lcm
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from fnc.base.arrays import Bools, Floats, Ints
from fnc.base.errors import InputError, VerificationError
from fnc.base.schema import Schema
from fnc.models.signals import Incoming, Signal, are_sound, without_noise

STEPS = 2**15  # the fewest across the range of an input port that fnc chooses
_MOST_STEPS = 2**24  # where zero-width terms need finer codes: those of a 24-bit converter
_NUDGES = 8  # of the scale, each by a few units in the last place
_WHOLE = 1e-6  # of a count: what rounding may add to a value that is a whole count
_FLOAT_STEPS = 2**14  # across a range: with fewer, a float would lose much of the tolerance

INPUT_CLAMPED, NO_RULE_FIRED, OUTPUT_SATURATED, INPUT_FAULT, NO_RESPONSE = 1, 2, 4, 8, 16
FLAG_NAMES = {
    INPUT_CLAMPED: "INPUT_CLAMPED",
    NO_RULE_FIRED: "NO_RULE_FIRED",
    OUTPUT_SATURATED: "OUTPUT_SATURATED",
    INPUT_FAULT: "INPUT_FAULT",
    NO_RESPONSE: "NO_RESPONSE",
}


class Port(Schema):
    name: str
    field: str
    bits: Literal[16, 32]
    scale: float
    offset: float
    min: float
    max: float
    unit: str = ""
    codes: tuple[int, int]  # the lowest and highest within min to max; an input is clamped to them
    stated: bool = False  # the user gave its counts
    valid: tuple[float, float] | None = None  # an input's sound readings, if the user gave them
    valid_codes: tuple[int, int] | None = None  # an input's code beyond these is a failed sensor
    safe: float | None = None  # an output's value while a sensor has failed
    modulus: int | None = None  # the codes in one turn of an angle or a counter

    @property
    def is_counter(self) -> bool:
        """Every value of its field is a reading, so it cannot report a failure."""
        return self.modulus == 2**self.bits

    @property
    def limits(self) -> tuple[int, int]:
        """What the field can hold."""
        return -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1

    @property
    def no_reading(self) -> int:
        return self.limits[0]

    @property
    def sound_values(self) -> tuple[float, float]:
        """The lowest and highest readings that raise no fault."""
        return self.valid or (-np.inf, np.inf)

    @property
    def sound_codes(self) -> tuple[int, int]:
        """The lowest and highest that raise no fault."""
        return self.valid_codes or self.limits

    @property
    def working_codes(self) -> tuple[int, int]:
        """The lowest and highest that raise no flag."""
        return _common(self.codes, self.sound_codes)

    @property
    def stops(self) -> tuple[int, int]:
        """The lowest and highest that a sound reading becomes: one past the range, at most."""
        return _common((self.codes[0] - 1, self.codes[1] + 1), self.sound_codes)

    @property
    def safe_code(self) -> int:
        assert self.safe is not None
        if self.min <= self.safe <= self.max:
            return int(self.code(self.safe))
        exact = (self.safe - self.offset) / self.scale
        if self.stated:
            return round(exact)
        # Away from the range, so that "off" is never slightly on.
        return floor(exact + _WHOLE) if self.safe < self.min else ceil(exact - _WHOLE)

    @property
    def first_code(self) -> int:
        """The lowest of the `modulus` codes that stand for a turn, without its upper end."""
        return self.codes[0] + (self.scale < 0)

    @property
    def suits_float(self) -> bool:
        """Whether a C float resolves its range, as it does unless that lies far from zero."""
        spacing = np.spacing(np.float32(max(-self.min, self.max)))
        return bool(spacing * _FLOAT_STEPS <= self.max - self.min)

    @property
    def offset_rest(self) -> float:
        """What a C float loses of the offset, where that is a fair part of a code."""
        rest = self.offset - float(np.float32(self.offset))
        return rest if abs(rest) > abs(self.scale) / 16 else 0.0

    def wrapped(self, codes: ArrayLike) -> Ints:
        assert self.modulus
        return (np.asarray(codes) - self.first_code) % self.modulus + self.first_code

    def has_failed(self, codes: ArrayLike) -> Bools:
        low, high = self.sound_codes
        return (np.asarray(codes) < low) | (np.asarray(codes) > high)

    def value(self, codes: ArrayLike) -> Floats:
        return np.asarray(codes) * self.scale + self.offset

    def plain_value(self, code: int) -> float:
        """Without the rounding that would leave "off" slightly on."""
        if self.safe is not None and not self.codes[0] <= code <= self.codes[1]:
            return self.safe  # which is all that a code outside the range can mean
        return without_noise(float(self.value(code)), self.max - self.min)

    def meaning(self, codes: ArrayLike) -> Floats:
        """What input codes mean: the end codes, and any beyond, are exactly the range's ends."""
        if self.modulus:
            return self.value(self.wrapped(codes))
        codes = np.asarray(codes)
        first, last = (self.min, self.max) if self.scale > 0 else (self.max, self.min)
        ends = [codes <= self.codes[0], codes >= self.codes[1]]
        return np.select(ends, [first, last], self.value(codes))

    def code(self, values: ArrayLike) -> Ints:
        """The nearest code. A value outside the range gets a code outside it, to be flagged.

        An angle or a counter comes round instead. A failed reading gets `no_reading`.
        """
        values = np.asarray(values, float)
        if self.modulus:
            return self._code_in_turn(values)
        low, high = self.codes
        nearest = np.rint((values.clip(self.min, self.max) - self.offset) / self.scale)
        direction = 1 if self.scale > 0 else -1
        at_min, at_max = (low, high)[::direction]
        codes = np.select(
            [values < self.min, values == self.min, values == self.max, values > self.max],
            [at_min - direction, at_min, at_max, at_max + direction],
            nearest.clip(low, high),
        )
        is_sound = are_sound(values, self.valid)
        return np.where(is_sound, codes.clip(*self.stops), self.no_reading).astype(np.int64)

    def _code_in_turn(self, values: Floats) -> Ints:
        is_sound = are_sound(values, self.valid) & np.isfinite(values)
        if self.is_counter and not is_sound.all():
            raise InputError(f"'{self.name}' is a counter, so it has no code for a failed sensor")
        nearest = np.rint((np.where(is_sound, values, 0) - self.offset) / self.scale)
        return np.where(is_sound, self.wrapped(nearest), self.no_reading).astype(np.int64)


def _common(first: tuple[int, int], second: tuple[int, int]) -> tuple[int, int]:
    return max(first[0], second[0]), min(first[1], second[1])


def make_port(
    signal: Signal,
    field: str,
    scale: float,
    offset: float,
    codes: tuple[int, int],
    extent: tuple[float, float] | None = None,
    wide: bool = False,
) -> Port:
    low, high = extent or signal.range
    return Port(
        name=signal.name,
        field=field,
        bits=32 if wide or codes[0] < -(2**15) or codes[1] >= 2**15 else 16,
        scale=scale,
        offset=offset,
        min=low,
        max=high,
        unit=signal.unit,
        codes=codes,
        stated=signal.counts is not None,
    )


def stated_port(signal: Signal, field: str) -> Port:
    """The port of a signal that has its own counts."""
    assert signal.counts
    at_low, at_high = signal.counts
    scale = signal.span / (at_high - at_low)
    offset = signal.range[0] - at_low * scale
    offset = 0.0 if abs(offset) < 1e-9 * abs(scale) else offset
    return make_port(signal, field, scale, offset, (min(signal.counts), max(signal.counts)))


def full_counts(signal: Signal) -> tuple[int, int]:
    """A stated port's counts at the low and the high end of the full scale."""
    port = stated_port(signal, "")
    low, high = ((x - port.offset) / port.scale for x in signal.full_scale or signal.range)
    return round(low), round(high)


def as_inputs(signals: Sequence[Signal], ports: Sequence[Port]) -> tuple[Port, ...]:
    """The ports as inputs, which can fail. All get one width, so that one code is no reading.

    A counter has no such code, and keeps its own width.
    """
    # A field holds the whole converter, a code below it for a low reading, and then no reading.
    ends = [
        code
        for signal, port in zip(signals, ports, strict=True)
        if not port.is_counter
        for code in (*port.codes, *(full_counts(signal) if port.stated else ()))
    ]
    bits = 32 if any(not -(2**15) + 2 <= code < 2**15 for code in ends) else 16
    pairs = zip(signals, ports, strict=True)
    sized = [p if p.is_counter else p.replace(bits=bits, valid=s.sound) for s, p in pairs]
    return tuple(port.replace(valid_codes=_valid_codes(port)) for port in sized)


def as_output(signal: Signal, port: Port) -> Port:
    """The port with its safe value, in a field that is wide enough for that too."""
    port = port.replace(safe=signal.safe_value)
    for sized in (port, port.replace(bits=32)):
        if sized.limits[0] <= port.safe_code <= sized.limits[1]:
            return sized
    low, high = sorted(port.value(sized.limits))
    raise InputError(
        f"'safe' of '{signal.name}' is {port.safe:g}, outside what its port can hold, "
        f"{low:g} to {high:g}; state its 'counts' and 'full_scale'"
    )


def _valid_codes(port: Port) -> tuple[int, int]:
    """A stated count is valid if its own value is; another code, if a valid value rounds to it."""
    if port.is_counter:
        return port.limits
    readings = port.no_reading + 1, port.limits[1]
    if not port.valid:
        return readings
    low, high = sorted((x - port.offset) / port.scale for x in port.valid)
    if port.stated:
        return _common((ceil(low - _WHOLE), floor(high + _WHOLE)), readings)
    # An end code means the end of the range, though it may lie up to a step beyond it.
    first = min(round(low), port.codes[0]) if port.valid[0] <= port.min else round(low)
    last = max(round(high), port.codes[1]) if port.valid[1] >= port.max else round(high)
    return _common((first, last), readings)


def input_port(signal: Signal, field: str, anchors: Sequence[float] = ()) -> Port:
    """A port on whose codes zero and the anchors fall, and whose end codes cover the range."""
    if isinstance(signal, Incoming) and signal.turn:
        return _turning_port(signal, field)
    if signal.counts:
        return stated_port(signal, field)
    low, high = signal.range
    marks = sorted({x for x in (0.0, *anchors) if low <= x <= high})
    halves = STEPS // 2
    if all((x - signal.middle) / signal.span * STEPS % 1 == 0 or x in signal.range for x in marks):
        scale, offset = signal.span / STEPS, signal.middle
        while offset - halves * scale > low or offset + halves * scale < high:
            scale += max(np.spacing(scale), np.spacing(abs(offset)) / STEPS)
        return make_port(signal, field, scale, offset, (-halves, halves))
    anchor, largest = min(marks, key=abs), signal.span / STEPS
    # A step that also hits both ends is the first choice, unless it forces an offset.
    steps = (
        _common_step([*marks, low, high], largest, 1.9 * STEPS),
        _common_step(marks, largest, _MOST_STEPS),
    )
    if not any(steps):
        raise VerificationError(
            f"input '{signal.name}': no evenly spaced codes fall on all of its zero-width terms; "
            "round their positions, or give them a width"
        )
    reach = max(anchor - low, high - anchor) / (2**15 - 2)
    scale = min((step for step in steps if step), key=lambda step: step < reach)
    shift = round((signal.middle - anchor) / scale) if scale < reach else 0
    ends = (
        floor((low - anchor) / scale + 1e-9) - shift,
        ceil((high - anchor) / scale - 1e-9) - shift,
    )
    if len(marks) == 1:  # so the scale is free, and rounding must not leave an end code short
        for _ in range(_NUDGES):
            offset = anchor + shift * scale
            if offset + ends[0] * scale > low or offset + ends[1] * scale < high:
                scale += 4 * np.spacing(scale)
    return make_port(signal, field, scale, anchor + shift * scale, ends)


def _turning_port(signal: Incoming, field: str) -> Port:
    if signal.counter:
        half = 2 ** (signal.counter - 1)
        port = make_port(signal, field, signal.count_size, 0.0, (-half, half - 1))
        return port.replace(modulus=2 * half)
    if signal.counts:
        port = stated_port(signal, field)
    else:
        codes = -STEPS // 2, STEPS // 2
        port = make_port(signal, field, signal.span / STEPS, signal.middle, codes)
    return port.replace(modulus=port.codes[1] - port.codes[0])


def _common_step(marks: list[float], largest: float, most_steps: float) -> float | None:
    """The largest step up to `largest` that divides every gap between the marks."""
    first, extent = min(marks), max(marks) - min(marks)
    if not extent:
        return largest
    shares = [(mark - first) / extent for mark in marks]
    ratios = [Fraction(share).limit_denominator(int(most_steps)) for share in shares]
    if any(abs(ratio - share) > 1e-13 for ratio, share in zip(ratios, shares, strict=True)):
        return None
    common = extent / lcm(*(ratio.denominator for ratio in ratios))
    step = common / ceil(common / largest - 1e-9)
    return step if largest / step * STEPS <= most_steps else None
