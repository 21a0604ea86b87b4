"""Long sums, as loops of 16-bit products that add up in one 32-bit word.

A term takes a third of the time that it does in `Arithmetic`, and two bytes of flash. Its error is
2^-16 of the whole sum's reach, where there it is of its own.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from math import ceil, log2
from typing import TypeGuard

from fnc.base.names import identifier
from fnc.compiler.ir.builder import Builder
from fnc.compiler.ir.expressions import Expr, Ref, clamp, rounded_shift
from fnc.compiler.lower.dynamic.arithmetic import FINE, SHORT, SLACK
from fnc.compiler.lower.origins import Linear
from fnc.compiler.lower.quantity import Format, Quantity
from fnc.models.dynamic.blocks import Sum

_LEAST_TERMS = 4  # with fewer, shortening the signals costs about what it saves
_WORD = 2**31 - 2**24  # with room for the rounding of each factor
_SPARE = 31 - FINE  # bits that the word has beyond a signal's

_Steps = list[tuple[Quantity, float]]  # each term, and what a count of it adds


def is_long(block: object) -> TypeGuard[Sum]:
    return isinstance(block, Sum) and sum(map(bool, block.of.values())) >= _LEAST_TERMS


class ShortSums:
    """Each signal is shortened once, into an array that all the long sums of `blocks` read."""

    def __init__(
        self, b: Builder, blocks: Sequence[object], values: Mapping[str, Quantity]
    ) -> None:
        self.b, self.values = b, values
        terms = (name for each in filter(is_long, blocks) for name, g in each.of.items() if g)
        self._places = {name: place for place, name in enumerate(dict.fromkeys(terms))}
        self._shorts: dict[str, Quantity] = {}

    def total(self, block: Sum) -> Quantity:
        names = sorted(
            (name for name, gain in block.of.items() if gain), key=self._places.__getitem__
        )
        terms = [(self._short(name), block.of[name]) for name in names]
        steps = [(value, gain * value.format.scale) for value, gain in terms]
        scale = _scale(steps)
        factors = [round(step / scale) for _, step in steps]
        ends = [(v.low * f, v.high * f) for (v, _), f in zip(steps, factors, strict=True)]
        low, high = sum(map(min, ends)), sum(map(max, ends))
        rounding = _rounding(steps, scale) + scale * 2**_SPARE / 2
        offset = block.offset + sum(gain * value.format.offset for value, gain in terms)
        return Quantity(
            self._products(block.name, names, factors) >> _SPARE,
            Format(scale * 2**_SPARE, offset),
            round(low / 2**_SPARE),
            round(high / 2**_SPARE),
            origin=Linear([(value.origin, gain) for value, gain in terms], rounding),
        )

    def _products(self, name: str, names: list[str], factors: list[int]) -> Expr:
        b, stem, places = self.b, identifier(name), [self._places[each] for each in names]
        gains = b.table(f"{stem}_gains", factors, f"The gain of each term of {name}.", names)
        total = b.let(f"{stem}_total", 2**_SPARE // 2)
        with b.loop("i", len(names)) as i:
            place = i + places[0]
            if places[-1] - places[0] >= len(places):
                place = b.table(f"{stem}_terms", places, f"Where each term of {name} is.")[i]
            b.set(total, total + self._array[place] * gains[i])
        return total

    @cached_property
    def _array(self) -> Ref:
        return self.b.local("term", len(self._places), "what the long sums read, in 16 bits")

    def _short(self, name: str) -> Quantity:
        if name not in self._shorts:
            self._shorts[name] = short = _shortened(self.values[name])
            self.b.set(self._array[self._places[name]], clamp(short.code, -SHORT, SHORT))
        return self._shorts[name]


def _scale(steps: _Steps) -> float:
    """Of some that are nearly as fine as the word allows, the one that rounds the gains least."""
    reach = sum((value.largest + SLACK) * abs(step) for value, step in steps)
    least = max(reach / _WORD, *(abs(step) / SHORT for _, step in steps))
    return min((least * (1 + k / 512) for k in range(128)), key=partial(_rounding, steps))


def _rounding(steps: _Steps, scale: float) -> float:
    """The most by which whole factors move the sum, in its unit."""
    return sum(abs(round(s / scale) * scale - s) * (value.largest + SLACK) for value, s in steps)


def _shortened(value: Quantity) -> Quantity:
    """About the middle of its range. Zero stays on a code."""
    if value.largest + SLACK <= SHORT:
        return value
    shift = max(ceil(log2((value.steps + 2 * SLACK) / (2 * (SHORT - SLACK)))), 0)
    middle, scale = round((value.low + value.high) / 2 ** (shift + 1)) << shift, value.format.scale
    lift = 16 - shift if 12 <= shift < 16 else 0  # an 8-bit core shifts a bit at a time
    return Quantity(
        rounded_shift((value.code - middle) * 2**lift, shift + lift),
        Format(scale * 2**shift, value.format.offset + middle * scale),
        (value.low - middle) >> shift,
        -((middle - value.high) >> shift),
        origin=Linear([(value.origin, 1)], abs(scale) * (2**shift // 2)),
    )
