"""What a build's summary says of guards and knobs."""

from fnc.base.text import Lines
from fnc.models.dynamic.controller import Controller
from fnc.models.dynamic.wiring import Wiring
from fnc.models.kinds import Model


def knob_and_guard_lines(model: Model) -> Lines:
    if not isinstance(model, Controller):
        return []
    unit = "s" if model.period_s else "samples"
    lines = [
        (
            "Stuck sensor",
            f"the outputs go safe if {guard.reading} does not move by {guard.band:.3g} in "
            f"{guard.time_s:g} {unit}, with {guard.command} at its {guard.limit} limit",
        )
        for guard in Wiring(model, searches=False).guards
    ]
    if knobs := [f"{k.name} {k.value:g} ({k.range[0]:g} to {k.range[1]:g})" for k in model.knobs]:
        covered = "the proofs cover these ranges; a loop is judged only at the first values"
        lines += [("Calibration", ", ".join(knobs)), ("", covered)]
    return lines
