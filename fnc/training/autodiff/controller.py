"""A whole controller as one graph, whichever of its stages are networks."""

from collections.abc import Collection
from itertools import zip_longest

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import suggest
from fnc.models.fuzzy import FuzzySystem
from fnc.models.neural.network import FuzzyNetwork, Head
from fnc.training.autodiff.classical import MamdaniStage, RulesStage, SugenoStage
from fnc.training.autodiff.graph import Graph, Node, Reader
from fnc.training.autodiff.stages import (
    FusedStage,
    ModulesStage,
    Scale,
    bulk_scale,
    clamped,
    defuzzifier_stage,
)
from fnc.training.autodiff.terms import Terms

Controller = FuzzySystem | FuzzyNetwork
PARTS = ("terms", "rules", "defuzzifier")


def trainable(
    model: Controller, frozen: Collection[str], scale: Scale, x: Floats | None = None
) -> "Trainable":
    """`x` are rows of inputs, which set the scale of a fused input's weights."""
    known = [*PARTS, "conclusions", *(signal.name for signal in model.inputs)]
    for part in frozen:
        if part not in known:
            raise ValueError(f"freeze: there is no part '{part}'; {suggest(part, known)}")
    if isinstance(model, FuzzySystem):
        return _System(model, frozen, scale.columns())
    given = bulk_scale(np.array([s.range for s in model.inputs]).T if x is None else x)
    return _Network(model, frozen, scale.columns(), given)


class Trainable:
    """The parameters exist from the start, so a search needs no call to `outputs`."""

    def __init__(self, model: Controller, frozen: Collection[str]) -> None:
        self.graph = Graph(len(model.inputs))
        is_sampled = isinstance(model, FuzzyNetwork) and bool(model.samples)
        self.is_free = {part: part not in frozen for part in PARTS}
        self.is_free["terms"] &= not is_sampled
        signals = model.line_inputs if isinstance(model, FuzzyNetwork) else model.inputs
        self.terms = [
            Terms(self.graph, s.terms, s.range, self.is_free["terms"] and s.name not in frozen)
            for s in signals[: len(model.inputs)]
        ]
        self.inputs = model.inputs

    def outputs(self) -> list[Node]:
        """Scaled. Raises NoGradientError if a part of the model has no derivative."""
        raise NotImplementedError

    def trained(self, read: Reader) -> Controller:
        raise NotImplementedError

    def _grades(self) -> list[list[Node]]:
        pairs = zip(self.terms, self.graph.inputs, strict=True)
        return [[terms.grade(k, x) for k in range(len(terms.terms))] for terms, x in pairs]

    def _trained_inputs(self, read: Reader) -> list[object]:
        pairs = zip(self.inputs, self.terms, strict=True)
        return [s.replace(terms=terms.trained(read)) if terms.is_free else s for s, terms in pairs]


class _System(Trainable):
    def __init__(self, system: FuzzySystem, frozen: Collection[str], scales: list[Scale]) -> None:
        super().__init__(system, frozen)
        self.system, graph, is_free = system, self.graph, self.is_free["defuzzifier"]
        # A Sugeno rule's consequent says all that a weight could, and at no cost on the chip.
        has_sets = not all(output.is_sugeno for output in system.outputs)
        self.rules = RulesStage(graph, system, self.is_free["rules"] and has_sets)
        self.ends = [
            SugenoStage(graph, system, output, is_free, scale)
            if output.is_sugeno
            else MamdaniStage(graph, output, is_free, scale)
            for output, scale in zip(system.outputs, scales, strict=True)
        ]

    def outputs(self) -> list[Node]:
        return [
            end(fired) for end, fired in zip(self.ends, self.rules(self._grades()), strict=True)
        ]

    def trained(self, read: Reader) -> FuzzySystem:
        return self.system.replace(
            inputs=self._trained_inputs(read),
            outputs=[end.trained(read) for end in self.ends],
            rules=self.rules.trained(read),
            trends=(),  # training knows nothing of these promises
        )


class _Network(Trainable):
    def __init__(
        self, model: FuzzyNetwork, frozen: Collection[str], scales: list[Scale], given: Scale
    ) -> None:
        super().__init__(model, frozen)
        self.model, graph, is_free = model, self.graph, self.is_free
        self.scales = scales
        self.fused = [FusedStage(graph, each, "terms" not in frozen, given) for each in model.fused]
        self.modules = [
            ModulesStage(graph, head.modules, bool(model.samples), is_free["rules"])
            for head in model.heads
            if head.modules
        ]
        self.rules = RulesStage(graph, model.system, is_free["rules"] and not self.modules)
        self.ends = [
            defuzzifier_stage(graph, head.defuzzifier, is_free["defuzzifier"], scale)
            for head, scale in zip(model.heads, scales, strict=True)
        ]

    def outputs(self) -> list[Node]:
        grades = [*self._grades(), *(stage() for stage in self.fused)]
        levels = [modules(grades) for modules in self.modules] or [
            [
                self.graph.any_of([strength for strength, then in fired if then.term == term])
                for term in range(len(output.terms))
            ]
            for output, fired in zip(self.model.outputs, self.rules(grades), strict=True)
        ]
        values = [end(own) for end, own in zip(self.ends, levels, strict=True)]
        # The fused rules start straight, and leave it to the clamp to make a sharp limit.
        return list(map(clamped, values, self.model.outputs, self.scales)) if self.fused else values

    def trained(self, read: Reader) -> FuzzyNetwork:
        modules = [stage.trained(read) for stage in self.modules]
        heads = [
            Head(modules=own, defuzzifier=end.trained(read))
            for own, end in zip_longest(modules, self.ends)
        ]
        inputs, rules = self._trained_inputs(read), self.rules.trained(read)
        fused = [stage.trained(read) for stage in self.fused]
        return self.model.replace(inputs=inputs, fused=fused, rules=rules, heads=heads)
