"""A kind of model that fnc does not have, written as docs/architecture.md says: a plane."""

from typing import ClassVar, Literal

import numpy as np

from fnc.compiler.ir.expressions import Const
from fnc.compiler.lower.dynamic.arithmetic import Arithmetic
from fnc.compiler.lower.mean import Answer
from fnc.compiler.lower.outputs import OutputPlan, deliver
from fnc.compiler.lower.plan import WIDE
from fnc.models.checking import Finding
from fnc.models.fuzzy import Input, Output
from fnc.models.inference import as_rows
from fnc.models.kinds import StaticModel
from fnc.models.registry import ModelKind
from fnc.plots.diagrams import Column, as_network

KIND = ModelKind(
    model="tests.toy:Plane",
    lowering="tests.toy:lower_plane",
    study="fnc.compiler.accuracy.study:Study",
    checks="tests.toy:ignored_inputs",
    diagram="tests.toy:draw_plane",
)


class Plane(StaticModel):
    kind: Literal["plane"] = "plane"
    label: ClassVar[str] = "a weighted sum"
    inputs: tuple[Input, ...]
    outputs: tuple[Output]
    gains: tuple[float, ...]

    def evaluate(self, x):
        low, high = np.array([signal.range for signal in self.inputs]).T
        return as_rows(self, x).clip(low, high) @ np.array(self.gains)[:, None]


def lower_plane(context, model, inputs, fields):
    math = Arithmetic(context.b, is_wide=context.plan.grade_bits == WIDE)
    out = OutputPlan(model.outputs[0], 0, fields[-1], context.plan)
    total = math.total(list(zip(inputs, model.gains, strict=True)))
    return [deliver(context, out, Answer(math.to(total, out.format()), Const(1) > 0))]


def ignored_inputs(model):
    for signal, gain in zip(model.inputs, model.gains, strict=True):
        if gain == 0:
            yield Finding("unused_term", f"'{signal.name}' has no effect")


def draw_plane(model):
    links = {(number, 0) for number, gain in enumerate(model.gains) if gain}
    return as_network(model, [Column("sum", 1, links)])
