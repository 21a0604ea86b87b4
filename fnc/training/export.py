"""From a trained network in scaled units to a fuzzy system in the user's units."""

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.fuzzy import All, Conclusion, FuzzySystem, Input, Is, Output, Rule, Term, Trend
from fnc.models.signals import Signal
from fnc.training.network import Network
from fnc.training.partitions import TermParameters
from fnc.training.problem import Problem
from fnc.training.structures import Structures

_WORDS = {
    1: "any",
    2: "low high",
    3: "low medium high",
    4: "very_low low high very_high",
    5: "very_low low medium high very_high",
    6: "lowest very_low low high very_high highest",
    7: "lowest very_low low medium high very_high highest",
}


def to_system(
    name: str, structures: Structures, network: Network, theta: Floats, consequents: Floats
) -> FuzzySystem:
    problem, partition = structures.problem, network.partition
    shape, tested = partition.shape, partition.rule_terms().tolist()
    terms = dict(zip(partition.inputs, partition.terms(theta), strict=True))
    if not terms:  # other tools' formats need a rule to test something
        shape, terms, tested = "trap", {0: [(-2.0, -1.0, 1.0, 2.0)]}, [[0]]
    outputs = range(len(problem.outputs))
    return FuzzySystem(
        name=name,
        inputs=tuple(
            _input(signal, shape, terms.get(index, []))
            for index, signal in enumerate(problem.inputs)
        ),
        outputs=tuple(_output(problem, problem.outputs[j], consequents[j]) for j in outputs),
        rules=tuple(
            Rule(
                when=All(
                    parts=tuple(Is(variable=v, term=t) for v, t in zip(terms, row, strict=True)),
                    norm="product",
                ),
                then=tuple(Conclusion(output=j, term=rule) for j in outputs),
            )
            for rule, row in enumerate(tested)
        ),
        trends=tuple(
            Trend(input=index, output=j, sign=1 if sign > 0 else -1)
            for index, sign in structures.signs.items()
            for j in outputs
        ),
    )


def _input(signal: Signal, shape: str, terms: TermParameters) -> Input:
    """Terms are named by their order along the input."""
    words = _WORDS.get(len(terms), "").split() or [f"level_{k + 1}" for k in range(len(terms))]
    ranks = np.argsort(np.argsort([params[-1] for params in terms], kind="stable"))
    named = [
        Term(name=words[rank], shape=shape, params=_physical(signal, shape, params))
        for rank, params in zip(ranks, terms, strict=True)
    ]
    return Input(name=signal.name, unit=signal.unit, range=signal.range, terms=tuple(named))


def _physical(signal: Signal, shape: str, params: tuple[float, ...]) -> tuple[float, ...]:
    low, high = signal.range
    places = tuple((low * (1 - value) + high * (1 + value)) / 2 for value in params)
    if shape in ("tri", "trap"):
        return places
    return (params[0] * signal.span / 2, *params[1:-1], places[-1])


def _output(problem: Problem, signal: Signal, consequents: Floats) -> Output:
    values = consequents * signal.span / 2
    values[:, -1] += signal.middle
    if problem.order:
        values[:, :-1] /= [each.span / 2 for each in problem.inputs]
        values[:, -1] -= values[:, :-1] @ [each.middle for each in problem.inputs]
    shape = "linear" if problem.order else "constant"
    return Output(
        name=signal.name,
        unit=signal.unit,
        range=signal.range,
        method="weighted_average",
        implication="product",
        aggregation="sum",
        terms=tuple(
            Term(name=f"rule_{rule}", shape=shape, params=tuple(params))
            for rule, params in enumerate(values.tolist(), 1)
        ),
    )
