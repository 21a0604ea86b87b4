"""Rules that never fire, that repeat one another, or that disagree."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from fnc.models.checking.finding import Finding, Kind, listed, rule_numbers
from fnc.models.checking.probed import Probed
from fnc.models.fuzzy import Condition, FuzzySystem, Is, Not, Term
from fnc.models.sentences import rule_text

_Comparison = Callable[[FuzzySystem, list[int]], Iterator[tuple[int, ...]]]


class _Claim(NamedTuple):
    output: int
    term: Hashable
    negated: bool


def dead_rules(probed: Probed) -> Iterator[Finding]:
    rules = probed.system.rules
    dead = [index for index, region in enumerate(probed.regions.of_rule) if not region]
    causes = {
        "the weight is 0": [index for index in dead if not rules[index].weight],
        "no input in range meets the condition": [index for index in dead if rules[index].weight],
    }
    for cause, indices in causes.items():
        if indices:
            quoted = _quote(probed.system, indices[0])
            yield Finding(
                "never_fires", f"{rule_numbers(indices)} can never fire: {cause}; {quoted}"
            )


def clashes(probed: Probed) -> Iterator[Finding]:
    """Among rules that have the same condition."""
    system = probed.system
    alike: dict[Hashable, list[int]] = {}
    for index, rule in enumerate(system.rules):
        if probed.regions.of_rule[index]:
            alike.setdefault(_meaning(system, rule.when), []).append(index)
    groups = [indices for indices in alike.values() if len(indices) > 1]
    checks: list[tuple[Kind, _Comparison, str]] = [
        ("contradiction", _contradictions, "the same condition but different conclusions"),
        ("repeat", _repeats, "the same condition and the same conclusions"),
    ]
    for kind, compare, fault in checks:
        if found := sorted({members for group in groups for members in compare(system, group)}):
            first = found[0]
            numbers = listed((rule_numbers(list(group)) for group in found), "; ")
            message = f"some rules have {fault}: {numbers}; {_quote(system, first[0])}"
            yield Finding(kind, message, probed.where_fires(first))


def _contradictions(system: FuzzySystem, indices: list[int]) -> Iterator[tuple[int, ...]]:
    by_output: dict[int, dict[int, set[_Claim]]] = {}
    for index in indices:
        for claim in _claims(system, index):
            by_output.setdefault(claim.output, {}).setdefault(index, set()).add(claim)
    for by_rule in by_output.values():
        claims = set().union(*by_rule.values())
        affirmed = {claim.term for claim in claims if not claim.negated}
        denied = {claim.term for claim in claims if claim.negated}
        differ = any(said != claims for said in by_rule.values())
        # "u is A" and "u is not B" can both hold.
        if differ and (len(affirmed) > 1 or affirmed & denied):
            yield tuple(by_rule)


def _repeats(system: FuzzySystem, indices: list[int]) -> Iterator[tuple[int, ...]]:
    by_claims: dict[frozenset[_Claim], list[int]] = {}
    for index in indices:
        by_claims.setdefault(_claims(system, index), []).append(index)
    return (tuple(same) for same in by_claims.values() if len(same) > 1)


def _claims(system: FuzzySystem, index: int) -> frozenset[_Claim]:
    return frozenset(
        _Claim(then.output, _unnamed(system.outputs[then.output].terms[then.term]), then.negated)
        for then in system.rules[index].then
    )


def _unnamed(term: Term) -> Hashable:
    return term.shape, term.params, term.height, term.formula


def _meaning(system: FuzzySystem, condition: Condition) -> Hashable:
    """Equal for conditions that differ only in the order of their parts or their terms' names."""
    if isinstance(condition, Not):
        if isinstance(part := condition.part, Is):
            return _meaning(system, part.replace(hedges=("not", *part.hedges)))
        return "not", _meaning(system, part)
    if isinstance(condition, Is):
        if condition.of_output:
            return condition
        term = system.inputs[condition.variable].terms[condition.term]
        return condition.variable, _unnamed(term), condition.hedges
    parts = [_meaning(system, part) for part in condition.parts]
    return parts[0] if len(parts) == 1 else (condition.norm, frozenset(Counter(parts).items()))


def _quote(system: FuzzySystem, index: int) -> str:
    return f'rule {index + 1} is "{rule_text(system, system.rules[index])}"'
