"""The audit of a sized program against the float model, on inputs that did not size it.

`generate` runs it on the integer reference and `verify` on the C, with the same inputs. So what
one passes, the other does.
"""

from collections.abc import Callable
from functools import partial

from fnc.base.arrays import Ints
from fnc.compiler.accuracy import vectors
from fnc.compiler.accuracy.dynamic.runs import audit_runs
from fnc.compiler.accuracy.dynamic.sequences import reference_results
from fnc.compiler.accuracy.exhaustive import Box, worst_in_box
from fnc.compiler.accuracy.judge import Errors, Judge
from fnc.compiler.accuracy.kinds import study_of
from fnc.compiler.accuracy.points import PointAudit
from fnc.compiler.accuracy.result import Accuracy
from fnc.compiler.lower.interface import Lowered
from fnc.compiler.reference import Reference
from fnc.models.dynamic import DynamicModel
from fnc.models.kinds import Model

EXHAUSTIVE_CODES = 2**24


def audit(
    model: Model,
    lowered: Lowered,
    tolerance: float,
    data: Ints,
    run: Callable[[Ints], Ints] | None = None,
    sweep: Callable[[Judge, Box], Errors] | None = None,
    box: Box | None = None,
) -> Accuracy:
    """`data` are input codes that the controller is known to meet.

    `run` gives the results of cases and `sweep` the worst errors in a box, both from the reference
    by default. Every code is tried within `box`, or else within the ranges if they hold few enough.
    """
    reference = Reference(lowered.program)
    run = run or partial(reference_results, reference)
    if isinstance(model, DynamicModel):
        return audit_runs(model, lowered, tolerance, data, run)
    if not lowered.program.has_memory and vectors.code_count(lowered.inputs) <= EXHAUSTIVE_CODES:
        box = box or [port.codes for port in lowered.inputs]
    points = PointAudit(Judge(study_of(model), lowered, tolerance), lowered, reference, run)
    return points.audit(data, sweep or partial(worst_in_box, reference), box)
