"""Knobs: fields at the head of the state, which a step only reads."""

from fnc.compiler.ir.expressions import Ref
from fnc.compiler.ir.program import Program
from fnc.compiler.lower.context import Context
from fnc.compiler.lower.dynamic.state import field_names
from fnc.compiler.lower.origins import Derived
from fnc.compiler.lower.quantity import Format, Quantity
from fnc.models.dynamic.wiring import KNOB, Wiring

_MARK = "calibrated"
_IS_SET = 0x4B6E6F62  # what no cleared or erased memory holds


def knob_keys(program: Program) -> list[str]:
    """Of the fields that hold the model's knobs, in their order."""
    keys = program.stored("state")
    return keys[: keys.index(f"state.{_MARK}")] if f"state.{_MARK}" in keys else []


def declare_knobs(context: Context, wiring: Wiring) -> dict[str, Quantity]:
    """By their signals' names. `start` keeps their values, unless nothing has set them yet."""
    b, names, knobs = context.b, field_names(wiring), wiring.model.knobs
    values: dict[str, Quantity] = {}
    firsts: list[tuple[Ref, int]] = []
    for knob in knobs:
        scale, offset, low, high = knob.steps
        shifted = f" + {offset:.9g}".replace("+ -", "- ") if offset else ""
        note = f"calibration: {knob.name} = code * {scale:.9g}{shifted}"
        field = b.member("state", names[knob.name, KNOB], (low, high), note)
        firsts.append((field, knob.steps.code(knob.value)))
        code = b.let(names[knob.name, KNOB], field)
        values[knob.signal] = Quantity(code, Format(scale, offset), low, high, origin=Derived())
    if not knobs:
        return values
    mark = b.member("state", _MARK, (-(2**31), 2**31 - 1), "tells start that those have been set")

    def reset() -> None:
        for field, code in (*firsts, (mark, _IS_SET)):
            b.set(field, code)

    def keep(now: list[Ref]) -> None:
        with b.when(mark.differs(_IS_SET)):
            reset()

    context.on_first_init.append(reset)
    context.on_start.append(keep)
    return values
