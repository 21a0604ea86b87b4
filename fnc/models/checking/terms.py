"""Terms that have no effect."""

from collections.abc import Iterator, Sequence

from fnc.models.checking.finding import Finding, listed
from fnc.models.checking.probed import Probed, has_area
from fnc.models.fuzzy import Condition, Input, Is, Not, Output
from fnc.models.universe import OutputSet, output_sets, point_mass_at


def terms_without_area(probed: Probed) -> Iterator[Finding]:
    system = probed.system
    for index, output in enumerate(system.outputs):
        sets = [] if output.is_sugeno else output_sets(system, index)
        empty = probed.empty_sets[index]
        beside_area = any(point_mass_at(one) is None and one not in empty for one in sets)
        by_cause: dict[str, list[OutputSet]] = {}
        for one in sets:
            if cause := _cause(output, one, one in empty, beside_area):
                by_cause.setdefault(cause, []).append(one)
        for cause, faulty in by_cause.items():
            names = listed(f"{'not ' * negated}'{term.name}'" for term, negated in faulty)
            rules = [
                rule
                for rule, then in system.conclusions(index)
                if (output.terms[then.term], then.negated) in faulty
            ]
            message = f"output '{output.name}' has terms {cause}: {names}"
            yield Finding("no_area", message, probed.where_fires(rules))


def _cause(output: Output, one: OutputSet, empty: bool, beside_area: bool) -> str:
    singleton = point_mass_at(one) is not None
    if empty and not singleton and has_area(output, one):
        return f"that fall between its {output.points} points, so their rules do nothing"
    if empty:
        low, high = output.range
        return f"with no area inside its range, {low:g} to {high:g}, so their rules do nothing"
    if singleton and beside_area and output.method in ("centroid", "bisector"):
        return "of zero width, which count only while no wider term fires"
    return ""


def unused_terms(probed: Probed) -> Iterator[Finding]:
    system = probed.system
    used = {(True, then.output, then.term) for rule in system.rules for then in rule.then}
    for rule in system.rules:
        used.update((s.of_output, s.variable, s.term) for s in _statements(rule.when))
    groups = []
    for of_output in (False, True):
        signals: Sequence[Input | Output] = system.outputs if of_output else system.inputs
        for index, signal in enumerate(signals):
            terms = enumerate(signal.terms)
            idle = [f"'{term.name}'" for i, term in terms if (of_output, index, i) not in used]
            if idle:
                names = "any term" if len(idle) == len(signal.terms) > 1 else listed(idle)
                groups.append(f"{names} of {'output' if of_output else 'input'} '{signal.name}'")
    if groups:
        yield Finding("unused_term", f"no rule uses {listed(groups, '; ')}")


def _statements(condition: Condition) -> Iterator[Is]:
    if isinstance(condition, Is):
        yield condition
    else:
        for part in (condition.part,) if isinstance(condition, Not) else condition.parts:
            yield from _statements(part)
