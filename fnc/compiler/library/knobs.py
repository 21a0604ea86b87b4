"""What the header and the sketch say of a model's knobs."""

from typing import Any

from fnc.base.checksums import digest
from fnc.base.names import identifiers
from fnc.compiler.emit.source import Source
from fnc.formats import to_text
from fnc.models.dynamic.knobs import Knob
from fnc.models.kinds import Model


def knobs_of(model: Model) -> tuple[Knob, ...]:
    """Only a controller can have any."""
    return getattr(model, "knobs", ())


def model_hash(model: Model) -> int:
    """32 bits, by which saved calibration and a running board are matched with their model."""
    return int(digest(to_text(model, ".json"))[:8], 16)


def knob_views(model: Model, source: Source) -> list[dict[str, Any]]:
    knobs = knobs_of(model)
    macros = (name.upper() for name in identifiers(f"knob {knob.name}" for knob in knobs))
    return [
        dict(knob, steps=knob.steps, macro=macro, field=field["name"], ctype=field["ctype"])
        for knob, macro, field in zip(knobs, macros, source.fields("state"), strict=False)
    ]
