import itertools

import numpy as np
import pytest

from fnc.models.checking import findings, regions
from fnc.models.checking.regions import Regions
from fnc.models.fuzzy import All, Is
from fnc.models.inference import infer, strengths
from tests.designs import random_design, random_points
from tests.models.build import RAMPS, inp, out, rule, system, term

ENDS = (term("constant", 0), term("constant", 1))
BOTH = [rule([0], 0), rule([1], 1)]


def only(design, kind):
    (finding,) = [finding for finding in findings(design) if finding.kind == kind]
    return finding


def test_a_sound_design_has_no_findings():
    assert findings(system([inp(*RAMPS)], [out(*ENDS)], BOTH)) == []


def test_gaussians_leave_no_hole_however_far_apart():
    x = inp(term("gauss", 1e-4, 0), term("gauss", 1e-4, 1))
    assert findings(system([x], [out(*ENDS)], BOTH)) == []


def test_a_hole_is_told_once_for_all_its_outputs():
    x = inp(term("linz", 0, 0.25), term("lins", 0.75, 1))
    outputs = [out(*ENDS), out(*ENDS, name="z", hold=True)]
    design = system([x], outputs, [rule([0], 0, 0), rule([1], 1, 1)])
    assert only(design, "hole").text(design) == (
        "the rules give no value on about 50% of the input space, and there 'y' is 0.5, "
        "'z' holds its last value; no term of 'x' covers 0.25 to 0.75 (try x = 0.5)"
    )


def needle(count):
    """Every input must be at exactly its own odd value for no rule to fire."""
    at = [0.1 + i / 37 for i in range(count)]
    inputs = [inp(term("linz", 0, a), term("lins", a, 1), name=f"x{a}") for a in at]
    rules = [rule(Is(variable=v, term=t), t) for v in range(count) for t in (0, 1)]
    return system(inputs, [out(*ENDS)], rules), tuple(at)


@pytest.mark.parametrize("count", [1, 3, 30])
def test_a_hole_of_one_point_is_found_in_any_dimension(count):
    design, at = needle(count)
    assert only(design, "hole").at == at


def test_one_missing_rule_of_a_thousand():
    inputs = [inp(*RAMPS, name=f"x{i}") for i in range(10)]
    missing = (0, 1, 1, 0, 1, 0, 0, 0, 1, 1)
    cells = [cell for cell in itertools.product((0, 1), repeat=10) if cell != missing]
    design = system(inputs, [out(*ENDS)], [rule(cell, cell[0]) for cell in cells])
    assert only(design, "hole").at == missing


def test_a_search_that_gives_up_says_so(monkeypatch):
    monkeypatch.setattr(regions, "_MOST_STEPS", 10)
    assert "too involved" in only(needle(30)[0], "undecided").message


@pytest.mark.parametrize(
    ("second", "points", "cause"),
    [
        (term("tri", -2, -1, 0), None, "no area inside its range"),
        (term("tri", 0.501, 0.502, 0.503), 101, "fall between its 101 points"),
        (term("singleton", 0.5), None, "zero width"),
    ],
)
def test_terms_without_area(second, points, cause):
    design = system([inp(*RAMPS)], [out(RAMPS[0], second, points=points)], BOTH)
    finding = only(design, "no_area")
    assert cause in finding.message
    assert finding.message.endswith("'t1'")
    assert strengths(design, finding.at)[0, 1] > 0


def test_unused_terms_are_grouped():
    design = system([inp(*RAMPS), inp(*RAMPS, name="w")], [out(*ENDS)], [rule([0], 0)])
    assert only(design, "unused_term").message == (
        "no rule uses 't1' of input 'x'; any term of input 'w'; 't1' of output 'y'"
    )


def test_rules_that_never_fire():
    x = inp(term("linz", 0, 0.5), term("lins", 0.5, 1), term("tri", 1, 2, 3))
    both = All(parts=[Is(variable=0, term=0), Is(variable=0, term=1)])
    design = system([x], [out(*ENDS)], [*BOTH, rule([2], 0), rule(both, 0)])
    assert only(design, "never_fires").message.startswith("rules 3, 4 can never fire")
    silent = system([x], [out(*ENDS)], [rule([0], 0, weight=0), rule([1], 0)])
    assert "weight is 0" in only(silent, "never_fires").message


def test_contradictions_and_repeats_ignore_the_order_of_a_condition():
    swapped = All(parts=[Is(variable=1, term=1), Is(variable=0, term=0)])
    rules = [rule([0, 1], 0), rule([1, 1], 0), rule(swapped, 1), rule([1, 1], 0, weight=0.5)]
    design = system([inp(*RAMPS), inp(*RAMPS, name="w")], [out(*ENDS)], rules)
    assert ": rules 1, 3;" in only(design, "contradiction").message
    assert ": rules 2, 4;" in only(design, "repeat").message
    assert strengths(design, only(design, "contradiction").at)[0, 2] > 0


def test_one_condition_may_speak_of_two_outputs():
    rules = [rule((), 0, None), rule((), None, 1)]
    kinds = {f.kind for f in findings(system([inp()], [out(*ENDS), out(*ENDS)], rules))}
    assert not kinds & {"contradiction", "repeat"}


def test_ranges():
    outputs = [out(*ENDS, range=(0, 0.5)), out(*RAMPS, name="a"), out(*RAMPS, name="b")]
    design = system([inp(*RAMPS)], outputs, [rule([0], 0, 0, 0), rule([1], 1, 1, 1)])
    assert only(design, "leaves_range").at == (1,)
    assert only(design, "short_of_range").message.count("from 0.333 to 0.667") == 2


@pytest.mark.parametrize("seed", range(80))
def test_findings_are_true_of_random_designs(seed):
    design = random_design(seed).with_centroid(101)
    found, area = findings(design), Regions(design)
    x = np.concatenate([random_points(design, 2000), list(itertools.product(*area.stations))])
    holes = [finding.at for finding in found if finding.kind == "hole"]
    assert bool(holes) == (not infer(design, x).fired.all())
    assert not any(infer(design, at).fired.all() for at in holes)
    fires = strengths(design, x) > 0
    assert not fires[:, [not region for region in area.of_rule]].any()
    # The search alone, without the sampling that goes before it in a small design.
    gap = area.gap([box for region in area.of_rule for box in region])
    assert gap is None or not strengths(design, gap).any()
    if "bounded" not in repr(design.rules):
        assert (gap is None) == fires.any(axis=1).all()
