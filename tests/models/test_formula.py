import math
import random

import numpy as np
import pytest

from fnc.base.errors import InputError
from fnc.models import formula
from fnc.models.inference import infer
from tests.models.build import RAMPS, inp, out, rule, system, term

PLAIN = system([inp(*RAMPS), inp(name="ΔU")], [out(*RAMPS)], [rule([0], 0)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * x - 8 / 2 / 2", 5),
        ("2 ^ x ^ 2", 512),
        ("-x ^ 2 + 2 ^ -1", -8.5),
        ("sin(x)/x", math.sin(3) / 3),
        ("fabs(ΔU-y) * 1e-1", 0.3),
        ("max(x, pow(ΔU, 2)) - min(.5, round(-2.5))", 19),
    ],
)
def test_values(text, expected):
    value = formula.evaluate(formula.parse(text, PLAIN), np.array([[3.0, 4]]), np.array([[7.0]]))
    assert value == pytest.approx([expected])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "ends where a value"),
        ("(x", r"the end where '\)'"),
        ("x y", "'y' where the end"),
        ("z", "'z' is not a variable"),
        ("__import__(x)", "'__import__' is not supported"),
        ("min(x)", "','"),
        ("1e999", "too large"),
        ("(" * 1000 + "x", "limit"),
        ("-" * 1000 + "x", "limit"),
        ("x+" * 1000 + "x", "limit"),
        ("x" * 5000, "limit"),
    ],
    ids=lambda value: value[:12],
)
def test_refusals(text, cause):
    with pytest.raises(InputError, match=cause):
        formula.parse(text, PLAIN)


def test_any_text_is_parsed_or_refused():
    rng, parsed = random.Random(0), 0
    for _ in range(3000):
        text = "".join(rng.choices([*"x1+-*/^(),. ~²", "sin(", "max("], k=rng.randint(1, 7)))
        try:
            node = formula.parse(text, PLAIN)
        except InputError:
            continue
        parsed += formula.evaluate(node, np.ones((2, 2)), np.ones((2, 1))).shape == (2,)
    assert parsed > 50


def test_a_value_that_is_not_finite_counts_only_if_its_rule_fires():
    first = out(term("formula", formula="1 / x"), term("formula", formula="log(x)"), default=9)
    second = out(term("formula", formula="y + 1"), name="z")
    design = system([inp(*RAMPS)], [first, second], [rule([0], 0), rule((), None, 0)])
    found = infer(design, [0, 0.5])
    assert found.values.tolist() == [[9, 10], [2, 3]]
    assert found.fired[:, 0].tolist() == [False, True]
    mixed = first.replace(terms=[term("constant", 4), first.terms[1]])
    assert system([inp(*RAMPS)], [mixed], [rule([0], 0), rule([1], 1)]).evaluate([0]) == 4
