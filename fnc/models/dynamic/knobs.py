"""Numbers that may be changed while a controller runs, and limits that follow them."""

from functools import cached_property
from math import ceil, floor, log10
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from fnc.base.schema import Schema
from fnc.models.dynamic.blocks import Range
from fnc.models.signals import Extent

MAX_KNOBS = 32
_MOST_CODE = 2**14  # so that a product with it needs only 16-bit multiplications
_FEWEST_STEPS = 2**10  # across a range; one that is far from zero gets an offset instead
_WHOLE = 1e-6  # of a step


class Steps(NamedTuple):
    """The values that a knob can take: code * scale + offset, for codes from `low` to `high`."""

    scale: float
    offset: float
    low: int
    high: int

    def value(self, code: int) -> float:
        return code * self.scale + self.offset

    def code(self, value: float) -> int:
        return min(max(round((value - self.offset) / self.scale), self.low), self.high)


class Knob(Schema):
    """A number in the state, which is `value` after init. Blocks read it as `signal`."""

    name: str = Field(min_length=1)
    range: Range
    value: float
    unit: str = ""

    @model_validator(mode="after")
    def _check_value(self) -> Self:
        low, high = self.range
        if not low <= self.value <= high:
            raise ValueError(
                f"'{self.name}' is {self.value:g}, outside its range of {low:g} to {high:g}"
            )
        if not max(1e-30, 1e-5 * max(-low, high)) < high - low < 1e30:
            raise ValueError(f"the range of '{self.name}' is too narrow or too wide for a float")
        return self

    @property
    def signal(self) -> str:
        return f"{self.name} (knob)"

    @cached_property
    def steps(self) -> Steps:
        """`value` is one of them. They are round numbers, if it is one."""
        (low, high), offset = self.range, 0.0
        reach = max(-low, high)
        if (high - low) / reach * _MOST_CODE < _FEWEST_STEPS or 0 < abs(self.value) < reach / 2**12:
            offset = self.value
        finest = max(offset - low, high - offset) / _MOST_CODE
        decade = 10.0 ** floor(log10(finest))
        scale = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= finest)
        away = abs(self.value - offset)
        if abs(away / scale - round(away / scale)) > _WHOLE:
            scale = away / floor(away / finest)
        first, last = (low - offset) / scale, (high - offset) / scale
        return Steps(scale, offset, ceil(first - _WHOLE), floor(last + _WHOLE))

    @property
    def extent(self) -> Extent:
        return self.steps.value(self.steps.low), self.steps.value(self.steps.high)


class MovingLimits(Schema):
    """The signal `of` is kept between two others. If they cross, `at_most` wins."""

    of: str
    at_least: str | None = None
    at_most: str | None = None
