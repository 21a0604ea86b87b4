"""Turns each rule into a module of logic neurons, or into Hebb matrices.

Each premise has a relation of its own, so that the min of the halves is a true AND. Each also
learns every one-hot input, or it would be free to fire where its premise is zero.
"""

from collections.abc import Iterator

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.fuzzy import All, Condition, FuzzySystem, Is, Output, Term
from fnc.models.neural.modules import Half, Module, Modules
from fnc.models.shapes import grade, singleton_at
from fnc.neural.options import NeuralOptions
from fnc.neural.relations import Relation, memory, solve

_NEGLIGIBLE = 1e-3  # a smaller weight is dropped, which keeps the modules of smooth terms sparse
_DIGITS = 6  # of a saved weight: finer than a 16-bit grade, and short in a file


class ModuleMaker:
    """`samples` holds each input's sample points, or nothing if modules read the terms' grades."""

    def __init__(
        self, system: FuzzySystem, samples: tuple[tuple[float, ...], ...], options: NeuralOptions
    ) -> None:
        self.system, self.samples, self.options = system, samples, options
        self._learned: dict[tuple[bytes, bytes], Relation] = {}

    def modules(self, index: int, positions: Floats) -> Modules:
        output, modules = self.system.outputs[index], []
        for number, then in self.system.conclusions(index):
            rule, term = self.system.rules[number], output.terms[then.term]
            if rule.weight >= _NEGLIGIBLE:
                try:
                    concluded = _sampled(output, term, positions) * rule.weight
                    modules.append(self._module(number, list(_premises(rule.when)), concluded))
                except ValueError as error:
                    raise ValueError(f"rule {number + 1}: {error}") from None
        if not modules:
            raise ValueError(f"no rule concludes about the output '{output.name}'")
        return Modules(form=self.options.form, neurons=len(positions), modules=tuple(modules))

    def _module(self, rule: int, premises: list[Is], concluded: Floats) -> Module:
        relations = [self._relation(self._premise_set(each), concluded) for each in premises]
        halves, neurons = [], _support(concluded)
        for premise, relation in zip(premises, relations, strict=True):
            weights = _tidy(relation.weights[:, neurons])
            lines = _support(weights.max(axis=1))
            halves.append(
                Half(input=premise.variable, first=lines.start, weights=weights[lines].tolist())
            )
        thresholds = _tidy(np.min([relation.thresholds[neurons] for relation in relations], axis=0))
        return Module(
            rule=rule, first=neurons.start, halves=tuple(halves), thresholds=thresholds.tolist()
        )

    def _premise_set(self, premise: Is) -> Floats:
        signal = self.system.inputs[premise.variable]
        term = signal.terms[premise.term]
        if not self.samples:
            if premise.hedges:
                raise ValueError("a module can take a hedge or NOT only with 'input_samples'")
            return np.eye(len(signal.terms))[premise.term]
        grades = grade(term, self.samples[premise.variable], premise.hedges)
        if grades.max() < _NEGLIGIBLE:
            raise ValueError(f"'{term.name}' lies between the samples; raise 'input_samples'")
        return grades

    def _relation(self, premise: Floats, concluded: Floats) -> Relation:
        if self.options.rules == "memory":
            return memory(premise, concluded, self.options.form)
        if (key := (premise.tobytes(), concluded.tobytes())) not in self._learned:
            sets = np.vstack([premise, np.eye(len(premise))])
            targets = np.minimum.outer([premise.max(), *premise], concluded)
            self._learned[key] = relation = solve(sets, targets, self.options.relation)
            if relation.residual > _NEGLIGIBLE:
                raise ValueError(
                    f"its module is still off by {relation.residual:.2g}; "
                    "give 'relation' more epochs, or other rates"
                )
        return self._learned[key]


def _premises(condition: Condition) -> Iterator[Is]:
    if isinstance(condition, Is) and not condition.of_output:
        yield condition
    elif isinstance(condition, All) and condition.parts:
        for part in condition.parts:
            yield from _premises(part)
    else:
        raise ValueError("a module takes only inputs' terms joined by AND; split an OR into rules")


def _sampled(output: Output, term: Term, positions: Floats) -> Floats:
    """A constant or a singleton is shared between the two samples beside it."""
    if term.shape in ("linear", "formula"):
        raise ValueError(f"a module concludes a set or a constant, but '{term.name}' is a function")
    place = term.params[0] if term.shape == "constant" else singleton_at(term)
    if place is None:
        grades = grade(term, positions)
    else:
        grades = term.height * np.maximum(1 - abs(positions - place) / np.diff(positions)[0], 0)
    if grades.max() < _NEGLIGIBLE:
        raise ValueError(f"no sample of '{output.name}' falls on '{term.name}'; raise 'samples'")
    return grades


def _tidy(weights: Floats) -> Floats:
    return np.where(weights < _NEGLIGIBLE, 0, weights.round(_DIGITS))


def _support(grades: Floats) -> slice:
    present = np.flatnonzero(grades >= min(_NEGLIGIBLE, grades.max()))
    return slice(int(present[0]), int(present[-1]) + 1)
