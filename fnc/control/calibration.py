"""Calibration: making some of a model's numbers changeable on the running chip."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import model_validator

from fnc.base.errors import InputError, prefixed, quoted, suggest
from fnc.base.schema import checked
from fnc.base.settings import Settings
from fnc.control.editing import Editor, as_controller
from fnc.control.offers import Offer, offers
from fnc.models.dynamic.blocks import Range
from fnc.models.dynamic.controller import Controller
from fnc.models.dynamic.knobs import MAX_KNOBS, Knob
from fnc.models.dynamic.record import TuningRecord
from fnc.models.kinds import Model, StaticModel

_ONE_COUNT = 1 / 200  # of a span: stating a port of 8 bits or more moves a limit onto a count


class Entry(Settings):
    range: Range
    value: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_range(cls, given: Any) -> Any:
        return {"range": given} if isinstance(given, list | tuple) else given


def entries(table: Mapping[str, Any], *above: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each entry with the keys that lead to it. TOML makes tables of a name that has dots."""
    for key, item in table.items():
        is_entry = not isinstance(item, Mapping) or not item or item.keys() & Entry.model_fields
        yield from [((*above, key), item)] if is_entry else entries(item, *above, key)


def calibrated(model: Model, ranges: Mapping[str, Any]) -> Controller:
    """The model with some numbers in its state, where they may be changed while it runs.

    Args:
        model: A controller, or a static model, which then becomes one.
        ranges: As the [calibration] table has them: by each number's name, (low, high), or a dict
            of `range` and the first `value`. By default that is the model's own.
    """
    named = [(".".join(keys), item) for keys, item in entries(ranges)]
    if len(named) > MAX_KNOBS:
        raise InputError(f"{len(named):,} numbers are above the limit of {MAX_KNOBS}")
    editor = Editor(_controller(model))
    offered, taken, is_same = offers(editor), dict[str, str](), True
    for name, item in named:
        offer = _find(name, offered)
        if (other := taken.setdefault(offer.number or offer.name, name)) != name:
            raise InputError(f"'{name}' and '{other}' are the same number")
        with checked(name):
            entry = Entry.model_validate(item)
        with prefixed(name), checked(""):
            knob = _knob(name, entry, offer)
            editor.knobs.append(knob)
            offer.apply(knob)
        is_same &= knob.value == offer.value
    with checked(""):
        edited = editor.edited()
    if is_same and (record := editor.model.tuning):
        return edited.replace(tuning=TuningRecord.of(dict(edited), record.figures))
    return edited


def _controller(model: Model) -> Controller:
    if isinstance(model, StaticModel):
        with checked(""):
            return as_controller(model)
    if not isinstance(model, Controller):
        raise InputError(f"'{model.name}' is a model of a plant, and has nothing to calibrate")
    if model.knobs:
        raise InputError(f"'{model.name}' has its knobs already; start from the model before that")
    return model


def _find(name: str, offered: Sequence[Offer]) -> Offer:
    """By its whole name, or by an end of it that no other has."""
    found = [each for each in offered if each.name == name]
    found = found or [each for each in offered if each.name.endswith(f".{name}")]
    if len(found) > 1:
        raise InputError(f"{quoted(name)} may be {' or '.join(each.name for each in found[:4])}")
    if not found:
        names = [each.name.removeprefix("(rules).") for each in offered]
        raise InputError(f"no number is named {quoted(name)}; {suggest(name[:60], names)}")
    return found[0]


def _knob(name: str, entry: Entry, offer: Offer) -> Knob:
    (least, most), (low, high) = offer.allowed, entry.range
    slack = _ONE_COUNT * (most - least) if most - least < float("inf") else 0.0
    value = offer.value if entry.value is None else entry.value
    if low < least - slack or high > most + slack:
        raise InputError(f"its range must lie within {least:g} to {most:g}")
    if not low <= value <= high:
        advice = "widen that, or give { range = [...], value = ... }"
        raise InputError(f"it is {value:g}, outside its range of {low:g} to {high:g}; {advice}")
    ends = max(low, least), min(high, most)
    return Knob(name=name, range=ends, value=min(max(value, least), most), unit=offer.unit)
