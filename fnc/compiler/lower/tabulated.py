"""A fuzzy system of one input as a table of its outputs, with segments that follow its jumps."""

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.compiler.ir.expressions import Const, Expr, Ref
from fnc.compiler.lower.context import Context
from fnc.compiler.lower.fitting import Curve
from fnc.compiler.lower.lookup import curve_function
from fnc.compiler.lower.mean import Answer
from fnc.compiler.lower.outputs import OutputPlan, deliver
from fnc.compiler.lower.plan import OutOfReachError
from fnc.compiler.lower.quantity import Quantity
from fnc.compiler.ports import Port
from fnc.models.fuzzy import FuzzySystem
from fnc.models.inference import infer
from fnc.models.probes import marks

_MOST_CODES = 2**16


def lower_tabulated(
    context: Context, system: FuzzySystem, x: Quantity, fields: list[str]
) -> list[tuple[Port, Ref]]:
    if x.steps > _MOST_CODES:
        raise OutOfReachError
    found = infer(system, x.value_at(np.arange(x.steps + 1)))
    corners = x.positions_near(marks(system.inputs[0]))
    results = []
    with context.b.stage("look_up", "The outputs, from tables that were made from the rules."):
        for k, (output, field) in enumerate(zip(system.outputs, fields[1:], strict=True)):
            out, fired = OutputPlan(output, k, field, context.plan), found.fired[:, k]
            values = np.where(fired, found.values[:, k], out.default)
            edges = (np.flatnonzero(np.diff(fired)) + 1).tolist()
            covered: Expr = Const(int(fired[0]))
            if edges:
                note = f"1 where a rule fires for {output.name}"
                covered = _read(
                    context, f"{field}_fires", note, x, fired.astype(float), 0, [], edges
                )
            format = out.format([values.min(), values.max()])
            codes, allowed = format.exact(values), out.accuracy / 4 * output.span / format.scale
            code = _read(context, f"{field}_curve", output.name, x, codes, allowed, corners, edges)
            value = Quantity(code, format, round(codes.min()), round(codes.max()))
            results.append(deliver(context, out, Answer(value, covered > 0)))
    return results


def _read(
    context: Context,
    name: str,
    note: str,
    x: Quantity,
    codes: Floats,
    allowed: float,
    corners: list[int],
    breaks: list[int],
) -> Expr:
    def sample(positions: Ints) -> tuple[Floats, float]:
        return codes[positions, None], allowed

    limits = round(codes.min()), round(codes.max())
    curve = Curve(sample, corners, breaks)
    return curve_function(context.b, name, note, curve, x.steps, limits)(x.position)
