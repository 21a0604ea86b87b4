"""Which term a rule concludes has no gradient, so the data revises that before training."""

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.fuzzy import Conclusion, FuzzySystem, Output, Rule, Term
from fnc.models.inference import strengths
from fnc.models.shapes import grade, singleton_at
from fnc.neural.given import Examples
from fnc.training.baseline import linear_fit

_MOST_RULES, _MOST_ROWS = 1000, 5000
_TRUST = 0.3  # in the rule as it was, in rows of data


def revised(system: FuzzySystem, rows: Examples) -> FuzzySystem:
    """Least squares finds the best value for each rule, and it takes the term nearest to that."""
    if len(system.rules) > _MOST_RULES:
        return system
    rows = rows[:_MOST_ROWS]
    fired, chosen = strengths(system, rows.x), {}
    for index, output in enumerate(system.outputs):
        places = np.array([_place(output, term) for term in output.terms])
        found = system.conclusions(index)
        is_plain = not any(then.negated or then.hedges for _, then in found)
        if found and is_plain and np.isfinite(places).all() and output.method != "weighted_sum":
            before = places[[then.term for _, then in found]]
            best = _best_values(fired[:, [rule for rule, _ in found]], before, rows.y[:, index])
            for (rule, then), value in zip(found, best, strict=True):
                away = abs(places - value)
                if away.min() < away[then.term]:
                    chosen[rule, then] = then.replace(term=int(away.argmin()))
    return system.replace(rules=_concluding(system, chosen), trends=()) if chosen else system


def with_own_consequents(system: FuzzySystem) -> FuzzySystem:
    """Sugeno rules that share a consequent each get a copy, numbered after the rule."""
    outputs = list(system.outputs)
    chosen: dict[tuple[int, Conclusion], Conclusion] = {}
    for index, output in enumerate(system.outputs):
        found = system.conclusions(index)
        if output.is_sugeno and len({then.term for _, then in found}) < len(found) <= _MOST_RULES:
            terms = [(output.terms[then.term], rule + 1) for rule, then in found]
            named = [term.replace(name=f"{term.name}_{number}") for term, number in terms]
            outputs[index] = output.replace(terms=named)
            chosen |= {key: key[1].replace(term=k) for k, key in enumerate(found)}
    return system.replace(outputs=outputs, rules=_concluding(system, chosen))


def with_linear_fit(system: FuzzySystem, rows: Examples, wanted: list[bool]) -> FuzzySystem:
    """Each wanted output that is a mean of linear consequents becomes the linear fit."""
    outputs = list(system.outputs)
    for index, params in enumerate(linear_fit(rows.x, rows.y).tolist()):
        output = outputs[index]
        is_linear = all(term.shape == "linear" for term in output.terms)
        if wanted[index] and is_linear and output.method == "weighted_average":
            outputs[index] = output.replace(terms=[t.replace(params=params) for t in output.terms])
    return system.replace(outputs=outputs)


def _concluding(
    system: FuzzySystem, chosen: dict[tuple[int, Conclusion], Conclusion]
) -> list[Rule]:
    return [
        rule.replace(then=[chosen.get((number, then), then) for then in rule.then])
        for number, rule in enumerate(system.rules)
    ]


def _best_values(fired: Floats, before: Floats, y: Floats) -> Floats:
    shares = fired / np.maximum(fired.sum(axis=1, keepdims=True), 1e-300)
    damped = shares.T @ shares + _TRUST * np.eye(len(before))
    return before + np.linalg.solve(damped, shares.T @ (y - shares @ before))


def _place(output: Output, term: Term) -> float:
    """The value that a term gives on its own, or NaN if it has no single one."""
    if output.is_sugeno:
        return term.params[0] if term.shape == "constant" else np.nan
    if (position := singleton_at(term)) is not None:
        return position
    y = np.linspace(*output.range, 1001)
    return float(np.average(y, weights=grades)) if (grades := grade(term, y)).any() else np.nan
