"""The rows of numbers that are a .fis file's rules."""

import re
from collections.abc import Sequence

from fnc.base.errors import quoted
from fnc.formats.reading import choose, number, weight
from fnc.models.fuzzy import (
    All,
    AndNorm,
    AnyOf,
    Conclusion,
    Hedge,
    Input,
    Is,
    OrNorm,
    Output,
    Rule,
)

# The hundredths of a term's number on which Octave's toolkit and fuzzylite agree.
_HEDGE_CODES: dict[int, tuple[Hedge, ...]] = {
    0: (),
    5: ("somewhat",),
    20: ("very",),
    40: ("very", "very"),
}
_ANY = 0.99  # fuzzylite's "is any"
_RULE = re.compile(r"([^():]*)\(([^()]*)\)\s*:\s*(\S+)")


def parse_rule(
    text: str, inputs: Sequence[Input], outputs: Sequence[Output], both: AndNorm, either: OrNorm
) -> Rule:
    match = _RULE.fullmatch(text)
    if not match:
        raise ValueError(f"expected a rule such as '1 2, 3 (1) : 1', but found {quoted(text)}")
    left, comma, right = match[1].partition(",")
    premises, results = left.split(), right.split()
    if not comma:
        premises, results = premises[: len(inputs)], premises[len(inputs) :]
    if (len(premises), len(results)) != (len(inputs), len(outputs)):
        raise ValueError(
            f"the rule has {len(premises)} input and {len(results)} output columns, "
            f"but the system has {len(inputs)} and {len(outputs)}"
        )
    parts = tuple(
        Is(variable=index, term=term, hedges=hedges)
        for index, term, hedges in _references(premises, inputs)
    )
    then = []
    for index, term, hedges in _references(results, outputs):
        if hedges not in ((), ("not",)):
            raise ValueError("Octave and fuzzylite disagree on a hedge in a .fis consequent")
        then.append(Conclusion(output=index, term=term, negated=bool(hedges)))
    is_or = choose(match[3], {"1": False, "2": True}, "connective")
    when = AnyOf(parts=parts, norm=either) if is_or else All(parts=parts, norm=both)
    return Rule(when=when, then=tuple(then), weight=weight(match[2].strip()))


def _references(
    codes: Sequence[str], variables: Sequence[Input | Output]
) -> list[tuple[int, int, tuple[Hedge, ...]]]:
    """The variable, term and hedges of each column that is not "don't care"."""
    found = []
    for index, (text, variable) in enumerate(zip(codes, variables, strict=True)):
        code = number(text)
        if code in (0, _ANY):
            continue
        if not 1 <= abs(code) < len(variable.terms) + 1:
            raise ValueError(
                f"the rule names a missing term: number {text} of '{variable.name}', "
                f"which has {len(variable.terms)}"
            )
        term, hundredths = divmod(round(abs(code) * 100), 100)
        if hundredths not in _HEDGE_CODES or round(code, 2) != code:
            raise ValueError(f"the hedge in {text} is not supported: tools disagree on its meaning")
        negation: tuple[Hedge, ...] = ("not",) if code < 0 else ()
        found.append((index, term - 1, negation + _HEDGE_CODES[hundredths]))
    return found
