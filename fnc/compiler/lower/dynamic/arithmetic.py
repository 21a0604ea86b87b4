"""Sums and products of signals. Each signal has its own scale, and up to 30 bits.

Products are built from 16-bit halves, which suits 8-bit cores and Cortex-M0. Wide arithmetic keeps
30 bits of each gain in place of 16, and takes a 64-bit product where halves would not do.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import ceil, floor, log2
from typing import NamedTuple

from fnc.compiler.ir.builder import Builder
from fnc.compiler.ir.expressions import Const, Expr, clamp, excess, rounded_shift
from fnc.compiler.lower.origins import Choice, Derived, Linear, Trimmed
from fnc.compiler.lower.quantity import Format, Quantity
from fnc.models.signals import Extent

FINE = 29  # bits of a signal's magnitude: sums of a few still fit in 32
SHORT = 2**15 - 1
SLACK = 4  # counts by which rounding can take a code past its bounds
_LOW_HALF_BIAS = 2**31 - 2**16  # makes any signal positive, and leaves its low half alone


class Scaled(NamedTuple):
    code: Expr
    rounding: float  # the most by which it is off, in counts


def bounds_in(format: Format, extent: Extent) -> tuple[int, int]:
    return format.code(extent[0]), format.code(extent[1])


def stretched(format: Format, extent: Extent, bits: int = FINE) -> Format:
    """`format`, scaled by a power of two so that the extent just fits in `bits`."""
    reach = max(abs(end - format.offset) for end in extent) / abs(format.scale)
    power = ceil(log2(reach or 1) - 1e-9) - bits
    return Format(abs(format.scale) * 2.0**power, format.offset)


def fitting(format: Format, extent: Extent) -> Format:
    """A format for the extent, to which `format` converts exactly. Both ends are on its codes."""
    low, high = format.exact(extent).tolist()
    if not low <= 0 <= high:
        format = Format(format.scale, format.offset + round((low + high) / 2) * format.scale)
    is_on_codes = all(abs(end - round(end)) < 1e-6 for end in (low, high))
    return format if is_on_codes and 1 <= high - low <= 2**FINE else stretched(format, extent)


class Arithmetic:
    def __init__(self, b: Builder, is_wide: bool) -> None:
        self.b, self.is_wide = b, is_wide

    def total(self, terms: Sequence[tuple[Quantity, float]], constant: float = 0.0) -> Quantity:
        """Σ value × gain + constant. A gain alone changes only the format, and costs nothing."""
        offset = constant + sum(gain * value.format.offset for value, gain in terms)
        steps = [(value, gain * value.format.scale) for value, gain in terms if gain]
        if not steps:
            return Quantity(Const(0), Format(abs(offset) or 1.0, offset), 0, 0, origin=Derived())
        reach = sum(value.largest * abs(step) for value, step in steps)
        scale = min(abs(step) for _, step in steps)
        is_exact = all(_is_whole(step / scale, value.largest) for value, step in steps)
        if steps[1:] and not (is_exact and reach / scale <= 2**FINE):
            strongest = max(steps, key=lambda term: term[0].largest * abs(term[1]))
            scale = stretched(Format(strongest[1]), (0, reach)).scale
        code, low, high, rounding = None, 0.0, 0.0, 0.0
        for value, step in sorted(steps, key=lambda term: term[1] < 0):
            part, off = self.scaled(value.code, value.largest, abs(step) / scale)
            rounding += off * scale
            if code is None:
                code = part if step > 0 else -part
            else:
                code = code + part if step > 0 else code - part
            ends = value.low * step / scale, value.high * step / scale
            low, high = low + min(ends), high + max(ends)
        assert code is not None
        origin = Linear([(value.origin, gain) for value, gain in terms], rounding)
        return Quantity(code, Format(scale, offset), round(low), round(high), origin=origin)

    def product(self, first: Quantity, second: Quantity) -> Quantity:
        long, short = sorted((first, second), key=lambda value: value.largest, reverse=True)
        x, y = self.absolute(long, 30), self.absolute(short, 30)
        if short.largest <= 2**14 and not short.format.offset:
            y = self.absolute(short, 14)
            code, shift = self._short_product(x.code, y.code), 16
        elif self.is_wide:
            code, shift = rounded_shift(x.code * y.code, 31), 31
        else:
            code, shift = self._product(x.code, y.code), 32
        corners = [(i * j) >> shift for i in (x.low, x.high) for j in (y.low, y.high)]
        format = Format(x.format.scale * y.format.scale * 2**shift)
        parts = [(a.origin, (c.largest + SLACK) * c.format.scale) for a, c in ((x, y), (y, x))]
        origin = Derived(parts, 2 * format.scale)
        return Quantity(code, format, min(corners), max(corners) + 1, origin=origin)

    def absolute(self, value: Quantity, bits: int) -> Quantity:
        """The value with no offset, in about `bits` bits."""
        return self.to(value, stretched(Format(value.format.scale), value.extent, bits))

    def to(
        self, value: Quantity, format: Format, bounds: tuple[int, int] | None = None
    ) -> Quantity:
        """The value in another format, and within any `bounds`, which are codes of that."""
        gain = value.format.scale / format.scale
        bias = (value.format.offset - format.offset) / format.scale
        code, low, high, is_cut = value.code, value.low, value.high, False
        if bounds:  # first cut off what is far outside, so that the rest can be magnified
            first, last = sorted((end - bias) / gain for end in bounds)
            ends = [min(max(end, low), high) for end in (floor(first), ceil(last))]
            if 2 * (ends[1] - ends[0]) < high - low:
                code, (low, high), is_cut = clamp(code, *ends), ends, True
        middle = (low + high) // 2
        if not low <= 0 <= high and max(-low, high) * abs(gain) > 2**FINE:
            code, low, high, bias = code - middle, low - middle, high - middle, bias + middle * gain
        code, off = self.scaled(code, max(-low, high, 1), abs(gain))
        off += abs(bias - round(bias))
        origin: object = Linear([(value.origin, 1)], off * abs(format.scale))
        code = code + round(bias) if gain > 0 else round(bias) - code
        low, high = sorted(round(end * gain + bias) for end in (low, high))
        if bounds:
            code = clamp(code, *bounds)
            if is_cut or not bounds[0] <= low <= high <= bounds[1]:  # the bounds were rounded too
                origin = Choice([origin, Derived([], abs(format.scale) / 2)])
            else:
                origin = Trimmed(origin)
            low, high = (min(max(end, bounds[0]), bounds[1]) for end in (low, high))
        return Quantity(code, format, low, high, origin=origin)

    def scaled(self, code: Expr, most: int, gain: float) -> Scaled:
        """code × gain, to nearest, for a positive gain. |code| is at most about `most`."""
        if most * gain < 0.5:
            return Scaled(Const(0), (most + SLACK) * gain)
        if _is_whole(gain, most) or gain > 2**30:
            return Scaled(code * round(gain), abs(gain - round(gain)) * (most + SLACK))
        power = floor(log2(gain) + 1e-12)
        if abs(gain / 2.0**power - 1) < 1e-12:
            return Scaled(rounded_shift(code, -power), 0.5 + 1e-12 * most * gain)
        if most + SLACK <= SHORT and gain < SHORT - 1:
            factor = round(gain * 2**16)  # of the two, the gain takes the long word
            off = abs(factor / 2**16 - gain) * (most + SLACK) + 0.5
            return Scaled(self._short_product(factor, clamp(code, -SHORT, SHORT)), off)
        lift = max(power + 2, 0)
        factor = round(gain * 2.0 ** (32 - lift))
        if self.is_wide and max((most + SLACK) << lift, factor) <= _LOW_HALF_BIAS:
            off = abs(factor / 2.0 ** (32 - lift) - gain) * (most + SLACK) + 2
            return Scaled(self._product(code * 2**lift, factor), off)
        if self.is_wide or max(most / 2, most * gain) > 1.01 * 2**FINE:
            drop = max(most.bit_length() - 31, 0)
            factor = round(gain * 2.0 ** (29 - power))
            off = abs(factor / 2.0 ** (29 - power) - gain) * (most + SLACK) + 0.5
            product = rounded_shift(rounded_shift(code, drop) * factor, 29 - power - drop)
            return Scaled(product, off + (2**drop * gain if drop else 0))
        factor = min(round(gain * 2.0 ** (15 - power)), 2**16 - 1)
        off = abs(factor / 2.0 ** (15 - power) - gain) * (most + SLACK) + 1
        if power >= 0:
            return Scaled(self.part_of(code * 2 ** (power + 1), factor), off)
        return Scaled(rounded_shift(self.part_of(code, factor), -power - 1), off)

    @cached_property
    def part_of(self) -> Callable[..., Expr]:
        return self._by_halves("part_of", "share")

    @cached_property
    def _short_product(self) -> Callable[..., Expr]:
        """Apart from `part_of`, since one parameter cannot be both int16_t and uint16_t."""
        return self._by_halves("short_product", "y")

    def _by_halves(self, name: str, factor: str) -> Callable[..., Expr]:
        def body(x: Expr, short: Expr) -> Expr:
            high, low = self._halves("x", x)
            return high * short + rounded_shift(low * short, 16)

        return self.b.function(name, f"x * {factor} / 2^16, to nearest.", ["x", factor], body)

    @cached_property
    def _product(self) -> Callable[..., Expr]:
        def body(x: Expr, y: Expr) -> Expr:
            (x_high, x_low), (y_high, y_low) = self._halves("x", x), self._halves("y", y)
            crossed = [rounded_shift(part, 16) for part in (x_high * y_low, y_high * x_low)]
            return x_high * y_high + crossed[0] + crossed[1]

        return self.b.function("product", "x * y / 2^32, within 2.", ["x", "y"], body)

    def _halves(self, name: str, x: Expr) -> tuple[Expr, Expr]:
        high = self.b.let(f"{name}_high", x >> 16)
        return high, self.b.let(f"{name}_low", excess(x, -_LOW_HALF_BIAS) & 0xFFFF)


def _is_whole(gain: float, most: int) -> bool:
    return round(gain) != 0 and abs(gain - round(gain)) * most < 0.01
