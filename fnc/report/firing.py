"""A program that gives every rule's strength, from the same lowering as the library's own.

The library may hold no strengths at all: it can be a table, or a nested interpolation.
"""

from dataclasses import dataclass

import numpy as np

from fnc.compiler.emit.source import Source
from fnc.compiler.ir.builder import Builder
from fnc.compiler.ir.expressions import Ref
from fnc.compiler.ir.simplify import simplified
from fnc.compiler.lower.clusters import are_clusters
from fnc.compiler.lower.context import Context
from fnc.compiler.lower.fuzzy import FuzzyLowering
from fnc.compiler.lower.grades import Logarithms
from fnc.compiler.lower.interface import fields_of
from fnc.compiler.lower.neural.network import with_fused
from fnc.compiler.lower.plan import WIDE, Plan, Survey
from fnc.compiler.lower.quantity import Quantity
from fnc.compiler.ports import Port
from fnc.models.fuzzy import FuzzySystem

_ACCURACY = 2e-3  # of a strength, which is only drawn as a bar
_WEAKEST = 1e-3  # a weaker rule's bar is too short to see


@dataclass(frozen=True)
class FiringProgram:
    """Output word i is -log2 of the strength of rule `rules[i]`, times `unit`; or else `zero`."""

    source: Source
    rules: list[int]
    unit: int
    zero: int


def firing_program(system: FuzzySystem, ports: tuple[Port, ...]) -> FiringProgram:
    """It takes the codes of these ports."""
    b, outputs = Builder(), system.outputs
    survey = Survey(tuple(output.range for output in outputs), (_WEAKEST,) * len(outputs))
    plan = Plan(survey, _ACCURACY, _ACCURACY, grade_bits=WIDE, logarithmic=True)
    with b.entry("eval", "The strength of each rule.") as entry:
        entry.result = flags = b.shared("flags", initial=0)
        inputs = [Quantity.of_port(_code(b, port), port) for port in ports]
        context = Context(b, plan, flags)
        values = with_fused(context, system, inputs, fields := fields_of(system))
        grades, rules = _RuleLowering(context, system, values, fields).lower_rules()
    return FiringProgram(
        Source(*simplified(b.program()), "firing"), rules, 2**grades.point, grades.top
    )


def _code(b: Builder, port: Port) -> Ref:
    """The viewer gives only codes within the range, so nothing is clamped."""
    return b.shared(port.field, initial=b.member("in", port.field, port.codes))


class _RuleLowering(FuzzyLowering):
    def lower_rules(self) -> tuple[Logarithms, list[int]]:
        b, grades = self.b, self._grades(logarithmic=True)
        assert isinstance(grades, Logarithms)
        is_clusters = are_clusters(self.system, self.rows)
        found = self._clusters(grades) if is_clusters else self._strengths(grades)
        bounds = 0, int(np.iinfo(np.int32).max)
        given = b.member("out", "strength", bounds, size=found.count)
        for i in b.each("i", found.count, unrolled=False):
            b.set(given[i], found.array[i])
        return grades, [row.rule for row in found.rows if row]
