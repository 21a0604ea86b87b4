"""A miss is excused at the rim of a hole, and never where the rules are only weak."""

import numpy as np
import pytest

import fnc
from fnc.compiler.accuracy.holes import is_beside_hole
from tests.compiler.support import Compiled


def design(rules, terms, names):
    return fnc.design(
        inference="sugeno",
        conjunction="product",
        rules=rules,
        inputs={name: {"range": [0, 100], "terms": terms} for name in names},
        outputs={"u": {"range": [0, 100], "terms": {"lo": 10, "hi": 90}}},
    )


def overlapping(by):
    rules = ["if a is very lo and b is very lo and c is very lo then u is lo"]
    rules += [f"if {name} is very hi then u is hi" for name in "abc"]
    return design(rules, {"lo": [-1, 0, 30, 50 + by], "hi": [50 - by, 70, 100, 101]}, "abc")


@pytest.mark.parametrize(("overlap", "has_hole"), [(0.3, False), (0, True), (-0.01, True)])
def test_only_a_real_hole_has_a_rim(overlap, has_hole):
    x = np.array([[49.9, 49.8, 49.95], [50.05, 49.7, 49.9], [20, 20, 20]])
    found = is_beside_hole(overlapping(overlap), 0, x, 2**-7)
    assert found.tolist() == [has_hole, has_hole, False]


def worst_error(model, folder, middle):
    rng, compiled = np.random.default_rng(0), Compiled(model, folder)
    reach = 10 ** rng.uniform(-2, 0, (20_000, 1))
    codes = compiled.codes(middle + reach * rng.uniform(-1, 1, (len(reach), len(model.inputs))))
    return np.abs(compiled.run(codes)[0] - model.evaluate(compiled.values("inputs", codes))).max()


def test_terms_that_barely_overlap_are_followed(tmp_path):
    assert worst_error(overlapping(0.3), tmp_path, 49.7) <= 0.1


def test_rules_on_the_complement_of_a_flat_top(tmp_path):
    rules = ["if a is not ok then u is lo", "if b is not ok then u is hi"]
    assert worst_error(design(rules, {"ok": {"gbell": [20, 2, 40]}}, "ab"), tmp_path, 40) <= 0.1
