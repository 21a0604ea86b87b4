"""What tuning found of a controller, which is saved with it for as long as its law is the same."""

import json
from collections.abc import Mapping
from typing import Any, Self

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from fnc.base.checksums import digest
from fnc.base.schema import Schema
from fnc.models.signals import Extent, Signal

DROPPED = (
    "the controller is no longer as it was tuned, so the margins and the comparison with the PID "
    "that were saved with it are dropped"
)
_ONE_COUNT = 1 / 200  # of a span: stating a port of 8 bits or more moves each end onto a count


class TuningRecord(Schema):
    """`figures` are those of a `Tuning`, and `ranges` those of the signals as they were tuned.

    `seal` is the digest of both, and of the law. A controller is given as its fields, by name.
    """

    seal: str
    ranges: tuple[Extent, ...]
    figures: dict[str, JsonValue]

    @classmethod
    def of(cls, controller: Mapping[str, Any], figures: dict[str, JsonValue]) -> Self:
        ranges = tuple(signal.range for signal in _signals(controller))
        return cls(seal=_seal(controller, ranges, figures), ranges=ranges, figures=figures)

    def holds_for(self, controller: Mapping[str, Any]) -> bool:
        return self.seal == _seal(controller, self.ranges, self.figures) and all(
            abs(now - then) <= _ONE_COUNT * (ends[1] - ends[0])
            for signal, ends in zip(_signals(controller), self.ranges, strict=True)
            for now, then in zip(signal.range, ends, strict=True)
        )


def _signals(controller: Mapping[str, Any]) -> list[Signal]:
    return [*controller.get("inputs", ()), *controller.get("outputs", ())]


def _seal(controller: Mapping[str, Any], *recorded: object) -> str:
    names = [[s.name, s.turn] if s.turn else s.name for s in _signals(controller)]
    # Without defaults, so that a key which a later fnc adds breaks no seal.
    law = [(b.block, b.model_dump(exclude_defaults=True)) for b in controller.get("blocks", ())]
    content = to_jsonable_python([controller.get("period_s"), names, law, *recorded])
    if knobs := controller.get("knobs"):
        content.append([knob.value for knob in knobs])
    return digest(json.dumps(content, sort_keys=True))


def record_of(model: object) -> TuningRecord | None:
    """Only a controller can have one."""
    return getattr(model, "tuning", None)
