"""The [signals] table: what the chip needs to know about a port, whatever the model's source."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self, TypeVar

from pydantic import model_validator

from fnc.base.schema import checked
from fnc.compiler.ports import full_counts
from fnc.formats.designing.variables import Default
from fnc.formats.reading import located
from fnc.formats.sentences import Names
from fnc.models.dynamic.controller import Command
from fnc.models.fuzzy import Output
from fnc.models.kinds import Model
from fnc.models.signals import Count, Incoming, Signal, without_noise
from fnc.models.wires import Wire, WireKeys

SignalT = TypeVar("SignalT", bound=Signal)
_OUTPUT_KEYS = {"default", "hold", "clamp"}
_INPUT_KEYS = {"wraps", "counter", "per_count"}
_WHOLE = 1e-6  # of a count: an end that only rounding moved off a count stays on it


class Override(WireKeys):
    """`full_scale` is what the sensor or the actuator spans: the physical value at each count."""

    unit: str | None = None
    counts: tuple[Count, Count] | None = None
    full_scale: tuple[float, float] | None = None
    valid: tuple[float, float] | None = None
    safe: float | None = None
    wraps: bool | None = None
    counter: Literal[16, 32] | None = None
    per_count: float | None = None
    default: Default | None = None
    hold: bool | None = None
    clamp: bool | None = None

    @model_validator(mode="after")
    def _check_full_scale(self) -> Self:
        if self.full_scale and not self.full_scale[0] < self.full_scale[1]:
            raise ValueError(
                "'full_scale' must rise; for a port that runs backwards, swap 'counts'"
            )
        _ = self.wire
        return self

    @property
    def wire(self) -> Wire | None:
        keys = self.model_dump(include={*WireKeys.model_fields}, exclude_none=True)
        with checked(""):
            return Wire(**keys) if keys else None

    def applied(self, signal: SignalT) -> SignalT:
        changes = self.model_dump(exclude={*WireKeys.model_fields}, exclude_none=True)
        changes |= {"wire": self.wire} if self.wire else {}
        if not isinstance(signal, Output) and (wrong := changes.keys() & _OUTPUT_KEYS):
            of_rules = " of rules" if isinstance(signal, Command) else ""
            raise ValueError(f"'{min(wrong)}' is only for outputs{of_rules}")
        if not isinstance(signal, Incoming) and (wrong := changes.keys() & _INPUT_KEYS):
            raise ValueError(f"'{min(wrong)}' is only for a controller's inputs")
        counts = self.counts or (signal.counts and full_counts(signal))
        if self.counts and not self.full_scale:
            changes["full_scale"] = None  # these counts are at the ends of the range
        if not self.full_scale or self.full_scale == signal.range:
            return signal.replace(**changes)
        if isinstance(signal, Output):
            return signal.replace(
                **(_stretched(signal, self.full_scale) if counts else {}) | changes
            )
        signal = signal.replace(**changes | {"counts": None})  # checked against the whole range
        if counts:
            return _narrowed(signal, _whole_counts_inside(signal, counts, self.full_scale))
        if isinstance(signal, Command):  # an integrator must stop where the actuator does
            ends = tuple(_within(end, self.full_scale) for end in signal.range)
            return _narrowed(signal, {"range": ends})
        return signal


def _within(value: float, ends: tuple[float, float]) -> float:
    return min(max(value, ends[0]), ends[1])


def _narrowed(signal: SignalT, changes: dict[str, Any]) -> SignalT:
    """Values at an end of the range move in with it. A safe value beyond the range stays."""
    values = {key: getattr(signal, key, None) for key in ("initial", "safe")}
    moved = {
        key: _within(x, changes["range"])
        for key, x in values.items()
        if x is not None and x == _within(x, signal.range)
    }
    return signal.replace(**changes, **moved)


def _stretched(output: Output, full_scale: tuple[float, float]) -> dict[str, Any]:
    """The changes that make the full scale an output's range. Defaults stay those of the old."""
    if not output.is_sugeno:
        raise ValueError(
            "a Mamdani output's range is part of its design, so state 'counts' for the "
            f"ends of that range, {output.range[0]:g} and {output.range[1]:g}"
        )
    default = output.middle if output.default == "middle" else output.default
    changes = {"range": full_scale, "default": default}
    safe = _within(output.safe_value, full_scale)
    if output.safe is None and safe != _within(0, full_scale):
        changes["safe"] = safe
    return changes


def _whole_counts_inside(
    signal: Signal, counts: tuple[int, int], full_scale: tuple[float, float]
) -> dict[str, Any]:
    """The part of the port that the model covers. Beyond it the input is clamped and flagged."""
    (first, last), (low, high) = counts, full_scale
    steps, direction = abs(last - first), 1 if first < last else -1
    start, end = ((value - low) / (high - low) * steps for value in signal.range)
    ends = (
        math.ceil(min(max(start - _WHOLE, 0), steps)),
        math.floor(min(max(end + _WHOLE, 0), steps)),
    )
    if ends[0] >= ends[1]:
        raise ValueError(
            f"the model's range, {signal.range_text}, holds fewer than two of the port's counts"
        )
    values = (low + (high - low) * step / steps for step in ends)
    return {
        "counts": tuple(first + direction * step for step in ends),
        "range": tuple(x if without_noise(x, high - low) else 0.0 for x in values),
    }


def with_overrides(model: Model, overrides: Mapping[str, Override], place: str) -> Model:
    signals: list[Any] = [*model.inputs, *model.outputs]
    spelled, count = [signal.name for signal in signals], len(model.inputs)
    for name, override in overrides.items():
        with located(f"{place}.{name}"):
            index = Names(spelled).find(name, "this table", "signal")
            if spelled.count(spelled[index]) > 1:
                raise ValueError(f"the model has more than one signal named '{name}'")
            signal = override.applied(signals[index])
            signals[index] = signal.check_as_input() if index < count else signal.check_as_output()
    with located(place):
        return model.replace(inputs=tuple(signals[:count]), outputs=tuple(signals[count:]))
