"""Every number of a controller that calibration can name, and how each becomes a knob."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fnc.control.editing import Editor
from fnc.models.dynamic.blocks import Integrator, Limit, Static, Sum
from fnc.models.dynamic.composites import Change, Pid
from fnc.models.dynamic.controller import Controller
from fnc.models.dynamic.knobs import Knob
from fnc.models.dynamic.wiring import Wiring
from fnc.models.fuzzy import FuzzySystem, Term
from fnc.models.shapes import breakpoints, grade, singleton_at
from fnc.models.signals import Extent

FACTOR = "times"  # the unit of a knob that multiplies what was tuned
_ANY = (-np.inf, np.inf)
_NOT_NEGATIVE = (0.0, np.inf)


class Offer(NamedTuple):
    """Offers that share a `number` are two names for it."""

    name: str
    value: float
    apply: Callable[[Knob], None]
    allowed: Extent = _ANY
    unit: str = ""
    number: str = ""


def offers(editor: Editor) -> list[Offer]:
    """The most useful come first."""
    model = editor.model
    wiring = Wiring(model, searches=False)
    found = [*_of_tuned(editor), *_of_arrangement(editor), *_of_limits(editor, wiring)]
    for block in model.blocks:
        found += _of_block(editor, block, wiring)
    return found


def _single_loop(model: Controller) -> dict[str, Any]:
    """The blocks by name, if they are the structure that tuning gives a single loop."""
    blocks = {block.name: block for block in model.blocks}
    needed = {"by_kp", "by_kd", "by_kf", "direct", "growth", "drive", "last_drive", "command"}
    return blocks if blocks.keys() >= needed else {}


def _of_tuned(editor: Editor) -> Iterator[Offer]:
    model = editor.model

    def factor(name: str, *edits: Callable[[Knob], None]) -> Offer:
        def apply(knob: Knob) -> None:
            for edit in edits:
                edit(knob)

        return Offer(name, 1.0, apply, _NOT_NEGATIVE, FACTOR)

    if _single_loop(model):
        # What holds the reference, and what unwinds the integral, are no part of the feedback.
        direct = partial(editor.scale_sum, "direct", ("reference", "straight_reference"), None)
        growth = partial(editor.scale_sum, "growth", ("last_excess",), None)
        yield factor("gain", direct, growth)
        yield factor("integral", growth)
        yield factor("damping", partial(editor.scale_output, "by_kd"))
        yield factor("kick", partial(editor.scale_output, "by_kf"))
        return
    if not model.tuning:
        return
    directs, growths = [], []
    for output in model.outputs:
        block = next((each for each in model.blocks if each.name == output.name), None)
        if isinstance(block, Sum):
            directs.append(partial(editor.scale_sum, block.name, (), output.at_rest))
        elif isinstance(block, Integrator):
            growths.append(partial(_scale_integral, editor, block.name))
            directs += [partial(_scale_plus, editor, block.name)] if block.plus else []
        else:
            return
    yield factor("gain", *directs, *growths)
    if growths:
        yield factor("integral", *growths)


def _scale_integral(editor: Editor, name: str, knob: Knob) -> None:
    editor.scale_input(name, editor.block(name).gain, knob)


def _scale_plus(editor: Editor, name: str, knob: Knob) -> None:
    block = editor.block(name)
    direct = Sum(name=f"direct part of {name}", of={block.plus: 1.0})
    editor.put(name, direct, block.replace(plus=direct.name))
    editor.scale_output(direct.name, knob)


def _of_arrangement(editor: Editor) -> Iterator[Offer]:
    """The gains of fuzzy_pd, fuzzy_pi and fuzzy_pid, by the names that those give them."""
    blocks: dict[str, Any] = {block.name: block for block in editor.model.blocks}
    if not isinstance(rules := blocks.get("rules"), Static):
        return
    first, period = rules.signals[0], editor.model.period
    sums = {"ke": ("scaled_error", "error"), "ku": ("scaled", first), "kpd": ("direct", first)}
    for name, (owner, signal) in sums.items():
        if isinstance(block := blocks.get(owner), Sum) and block.of.keys() == {signal}:
            apply = partial(editor.set_term, owner, signal)
            yield Offer(name, block.of[signal], apply, number=f"{owner}.{signal}")
    if isinstance(block := blocks.get("scaled_change"), Change):
        apply = partial(editor.scale_output, block.name, gain=1.0)
        yield Offer("kde", block.gain, apply, number=f"{block.name}.gain")
    for block in blocks.values():
        if isinstance(block, Integrator) and block.of == first and "scaled_error" in blocks:
            apply = partial(editor.scale_input, block.name, 1 / period)
            value = float(f"{block.gain * period:.15g}")
            yield Offer("ku", value, apply, number=f"{block.name}.gain")


def _of_limits(editor: Editor, wiring: Wiring) -> Iterator[Offer]:
    model = editor.model
    units = {output.name: output.unit for output in model.outputs}
    limited = [b.name for b in model.blocks if isinstance(b, Limit | Integrator | Pid)]
    for name in dict.fromkeys([*units, *limited]):
        ends = wiring.extents[name]
        for is_upper, word in ((True, "max"), (False, "min")):
            apply = partial(_set_limit, editor, name, is_upper)
            offer = Offer(f"{name}.{word}", ends[is_upper], apply, ends, units.get(name, ""))
            yield offer
            if [*units] == [name]:
                yield offer._replace(name=word, number=offer.name)


def _set_limit(editor: Editor, name: str, is_upper: bool, knob: Knob) -> None:
    editor.set_limit(name, is_upper, knob.signal)
    if name != "command" or not (blocks := _single_loop(editor.model)):
        return
    # Its integral unwinds by the drive's limits, which lie before the actuator's curve.
    curve, own = blocks["last_drive"], f"drive at {knob.name}"
    if isinstance(curve, Sum):
        (slope,) = curve.of.values()
        editor.blocks.insert(0, curve.replace(name=own, of={knob.signal: slope}))
    else:
        slope = np.diff(curve.model.evaluate(np.reshape(curve.model.inputs[0].range, (2, 1))).T)
        editor.blocks.insert(0, curve.replace(name=own, of=(knob.signal,)))
    editor.set_limit("drive", is_upper == bool(slope > 0), own)


def _of_block(editor: Editor, block: Any, wiring: Wiring) -> Iterator[Offer]:
    name = block.name
    match block:
        case Pid():
            for key in ("kp", "ki", "kd"):
                if not isinstance(gain := getattr(block, key), str):
                    yield Offer(f"{name}.{key}", gain, partial(editor.set_field, name, key))
        case Sum() if name not in wiring.turns.short:  # whose two gains must stay opposite
            for signal, gain in block.of.items():
                yield Offer(f"{name}.{signal}", gain, partial(editor.set_term, name, signal))
            yield Offer(f"{name}.offset", block.offset, partial(editor.set_offset, name))
        case Change():
            yield Offer(f"{name}.gain", block.gain, partial(editor.scale_output, name, gain=1.0))
        case Integrator():
            yield Offer(f"{name}.gain", block.gain, partial(editor.scale_input, name, 1.0))
        case Static(model=FuzzySystem() as system):
            yield from _of_rules(editor, name, system)


def _of_rules(editor: Editor, name: str, system: FuzzySystem) -> Iterator[Offer]:
    for o, output in enumerate(system.outputs):
        for t, term in enumerate(output.terms if output.is_sugeno else ()):
            if term.shape == "constant":
                apply = partial(editor.set_constant, name, o, t)
                place = f"{name}.{output.name}.{term.name}"
                yield Offer(place, term.params[0], apply, unit=output.unit)
    for i, variable in enumerate(system.inputs):
        for term in (each for each in variable.terms if singleton_at(each) is None):
            now = _position(term, variable.range)
            apply = partial(editor.set_position, name, i, term.name, now)
            yield Offer(f"{name}.{variable.name}.{term.name}", now, apply, unit=variable.unit)


def _position(term: Term, ends: Extent) -> float:
    """Its peak, or the middle of a flat top. Of a shoulder, where it leaves its top."""
    marks = np.unique(np.clip(breakpoints(term), *ends))
    grades = grade(term, marks)
    top = marks[grades >= grades.max() * (1 - 1e-9)]
    inside = top[(top > ends[0]) & (top < ends[1])]
    chosen = inside if len(inside) else top
    return float(chosen[0] + chosen[-1]) / 2
