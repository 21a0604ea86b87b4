import itertools
from math import e, log2

import numpy as np
import pytest

from fnc.models.norms import DUAL, HEDGES, LOG_NORMS, NORMS
from fnc.models.shapes import (
    SHAPES,
    Role,
    breakpoints,
    grade,
    is_piecewise_linear,
    log_grade,
    reaches_zero,
    roles,
    singleton_at,
)
from fnc.training.autodiff.graph import Graph
from tests.models import naive
from tests.models.build import term

TERMS = [
    term("tri", -1, 0.5, 2),
    term("tri", 0, 0, 2),
    term("trap", -2, -1, 1, 1),
    term("trap", -2, -1, 0, 1, height=0.5),
    term("lins", -1, 1),
    term("lins", 1, 1),
    term("linz", -1, 1),
    term("linz", 1, 1),
    term("points", -2, 0.25, 0, 1, 1, 0),
    term("singleton", 1),
    term("gauss", -0.7, 0.5),
    term("gauss2", 0.5, -1, 1, 1),
    term("gauss2", 0.5, 1, 1, -1),
    term("gbell", -1, 1.5, 0.5),
    term("gbell", 1, -2, 0.5),
    term("gbell", 1, 0, 0.5),
    term("sig", -3, 1),
    term("dsig", 5, -1, 2, 1),
    term("psig", 5, -1, -2, 1),
    term("s", -1, 2),
    term("z", -1, 2),
    term("pi", -2, -1, 0, 2),
    term("concave", 0, 1),
    term("concave", 1, 0),
    term("cosine", 0.5, 3),
    term("spike", 0.5, 6),
]
each_term = pytest.mark.parametrize("t", TERMS, ids=lambda t: f"{t.shape}{t.params}")
X = np.arange(-3 * 64, 3 * 64 + 1) / 64
STEPS = (1e-7, -1e-7)


def test_every_shape_is_tried():
    assert {t.shape for t in TERMS} == set(SHAPES)


@each_term
def test_grades_and_their_logs_follow_the_textbook_under_any_hedges(t):
    for hedges in [(), *((h,) for h in HEDGES), *itertools.product(HEDGES, repeat=2)]:
        # Roots magnify the textbook's own rounding near a grade of 1.
        close = {"abs": 1e-8 if {"somewhat", "seldom"} & set(hedges) else 1e-12}
        expected = pytest.approx(naive.grade(t, X.astype(np.longdouble), hedges) * 1.0, **close)
        assert grade(t, X, hedges) == expected
        assert np.exp2(log_grade(t, X, hedges)) == expected


@pytest.mark.parametrize("t", [t for t in TERMS if SHAPES[t.shape].formula], ids=lambda t: t.shape)
def test_a_formula_gives_the_textbook_grade_and_its_gradient_in_a_graph(t):
    graph, t, x = Graph(1), t.replace(height=1), X + 0.003  # off every kink
    start, moves = np.array(t.params), {p: graph.parameter(p, -9, 9) for p in t.params}
    tape = graph.tape([SHAPES[t.shape].formula(graph.inputs[0], *map(moves.get, t.params))])
    grades, slopes = tape.slopes(tape.start, x[:, None])
    assert grades[:, 0] == pytest.approx(naive.grade(t, x), abs=1e-12)
    for value, node in moves.items():  # equal parameters move together, as a vertical edge must
        nudged = (t.replace(params=(start + h * (start == value)).tolist()) for h in STEPS)
        ahead, behind = (naive.grade(one, x) for one in nudged)
        slope = slopes[:, 0, tape.nodes.parameters.tolist().index(node.index)]
        assert slope == pytest.approx((ahead - behind) / (2 * STEPS[0]), abs=1e-5)


@each_term
def test_moving_the_places_moves_the_term_and_scaling_by_role_stretches_it(t):
    stretch = {Role.PLACE: lambda p: 2 * p + 1, Role.WIDTH: lambda p: 2 * p}
    stretch[Role.SLOPE] = lambda p: p / 2
    params = [stretch.get(role, float)(p) for role, p in zip(roles(t), t.params, strict=True)]
    assert grade(t.replace(params=params), 2 * X + 1) == pytest.approx(grade(t, X), abs=1e-12)


@each_term
def test_breakpoints_hold_the_peak_and_every_kink(t):
    marks = np.unique([-3, *breakpoints(t), 3]).clip(-3, 3)
    assert grade(t, marks).max() >= grade(t, X).max() - 1e-12
    inside = grade(t, np.linspace(marks[:-1], marks[1:], 6)[1:-1])
    assert (np.abs(np.diff(inside, 2, axis=0)).max() < 1e-12) >= is_piecewise_linear(t)


@pytest.mark.parametrize(
    ("t", "x", "hedges", "expected"),
    [
        (term("gauss", 1, 0), 100, (), -5000 * log2(e)),
        (term("gauss", 1, 0), 100, ("very",), -10000 * log2(e)),
        (term("gauss", 1, 0), 1e-20, ("not",), log2(0.5e-40)),
        (term("sig", 1, 0), 2000, ("not",), -2000 * log2(e)),
        (term("sig", 1, 0), 2000, ("not", "very"), 1 - 2000 * log2(e)),
        (term("gbell", 1, 100, 0), 1024, (), -2000),
        (term("dsig", 1, -1, 1, 1), 2000, (), log2(e - 1 / e) - 2000 * log2(e)),
        (term("tri", -1, 0, 1), 1e-30, ("not",), log2(1e-30)),
        (term("tri", -1, 0, 1), 1, (), -np.inf),
    ],
)
def test_logs_are_accurate_far_down_the_tails(t, x, hedges, expected):
    assert log_grade(t, x, hedges) == pytest.approx(expected, rel=1e-12)


def test_a_vertical_edge_in_a_point_list_belongs_to_its_top():
    t = term("points", 0, 0, 0, 1, 1, 1, 1, 0.25)
    assert grade(t, [-1, 0, 1, 2]).tolist() == [0, 1, 1, 0.25]
    assert np.exp2(log_grade(t, [-1, 0, 1, 2], ["not"])) == pytest.approx([1, 0, 0, 0.75])


@pytest.mark.parametrize(
    "t",
    [
        term("singleton", 3),
        term("tri", 3, 3, 3),
        term("trap", 3, 3, 3, 3),
        term("gauss", 0, 3),
        term("gbell", 0, 2, 3),
        term("points", 0, 0, 3, 0, 3, 1, 3, 0),
        term("cosine", 3, 0),
    ],
)
def test_any_term_of_zero_width_is_a_singleton(t):
    assert singleton_at(t) == 3
    assert reaches_zero(t)
    assert grade(t, [3, 3 + 1e-9, 3 + 1e-8]).tolist() == [1, 1, 0]


def test_steps_and_tails_are_not_singletons():
    assert singleton_at(term("lins", 1, 1)) is None
    assert singleton_at(term("points", 1, 0, 1, 1)) is None
    assert not reaches_zero(term("gauss", 1, 0))
    assert reaches_zero(term("gauss", 1, 0), ["not"])
    assert not reaches_zero(term("points", 0, 0.1, 1, 1))


@pytest.mark.parametrize("name", NORMS)
def test_norms_agree_with_their_logs_and_their_duals(name):
    a, b = np.meshgrid(*[np.arange(9) / 8] * 2)
    expected = pytest.approx(naive.NORMS[name](a, b), abs=1e-12)
    assert NORMS[name](a, b) == expected
    with np.errstate(divide="ignore"):
        assert np.exp2(LOG_NORMS[name](np.log2(a), np.log2(b))) == expected
    if name in DUAL:
        assert 1 - NORMS[DUAL[name]](1 - a, 1 - b) == expected
