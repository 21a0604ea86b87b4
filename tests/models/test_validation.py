import pytest

from fnc.base.errors import InputError
from fnc.base.schema import checked
from fnc.models.fuzzy import Conclusion, Is, Not, Rule, Trend
from tests.models.build import RAMPS, inp, out, rule, system, term

GOOD = system([inp(*RAMPS)], [out(*RAMPS)], [rule([0], 0)])
LOW = Is(variable=0, term=0)


def nested(depth):
    return Not(part=nested(depth - 1)) if depth else LOW


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"inputs": [inp(term("trii", 0, 1, 2))]}, "input 'x': term 't0': unknown .* 'tri'"),
        ({"inputs": [inp(term("gauss", 1))]}, r"takes 2 parameter\(s\) \(sigma, centre\)"),
        ({"inputs": [inp(term("tri", 0, 2, 1))]}, "1 follows 2"),
        ({"inputs": [inp(term("tri", 0, 1, 1e200))]}, "beyond the limit"),
        ({"inputs": [inp(term("points", 0, 1, 2))]}, "pairs"),
        ({"inputs": [inp(term("points", 0, 2))]}, "from 0 to 1"),
        ({"inputs": [inp(term("constant", 0))]}, "belongs on an output"),
        ({"outputs": [out(*RAMPS, method="weighted_sum")]}, "output 'y': term 't0': .*'linz'"),
        ({"outputs": [out(term("linear", 1))]}, r"\(x, constant\), but has 1"),
        ({"outputs": [out(term("formula", formula="y"))]}, "not an earlier output"),
        ({"outputs": [out(term("formula", formula="x +"))]}, "term 't0': the formula ends"),
        ({"outputs": [out(*RAMPS, points=10**9)]}, "points are more than the limit"),
        ({"rules": [rule([0], 0), rule([2], 0)]}, "rule 2: .* term number 3: input 'x' has 2"),
        ({"rules": [rule([0, 0], 0)]}, "no input number 2"),
        ({"rules": [rule([0], 0, 0)]}, "no output number 2"),
        ({"rules": [rule([0])]}, "concludes nothing"),
        ({"rules": [rule(nested(40), 0)]}, "nesting"),
        ({"trends": [Trend(input=1, output=0, sign=1)]}, "trend 1"),
        (
            {
                "outputs": [out(term("constant", 1))],
                "rules": [Rule(when=LOW, then=[Conclusion(output=0, term=0, negated=True)])],
            },
            "NOT cannot apply",
        ),
    ],
)
def test_a_fault_is_named_with_its_place(change, cause):
    with pytest.raises(InputError, match=cause), checked("file"):
        GOOD.replace(**change)


def test_names_may_repeat():
    assert GOOD.replace(inputs=[inp(*RAMPS, name="y")] * 2).evaluate([0, 0]).shape == (1, 1)
