"""Designs whose hardest inputs lie in a region too small for any sample to meet."""

import numpy as np
import pytest

import fnc
from fnc import control, neural
from fnc.compiler.accuracy import trials
from fnc.compiler.accuracy.fuzzy import FuzzyStudy
from fnc.compiler.accuracy.study import Study
from fnc.compiler.lower.plan import Plan, Survey
from fnc.models.dynamic.blocks import Delay, Static, Sum
from fnc.models.fuzzy import All, AnyOf, Is
from tests.compiler.support import Compiled
from tests.models.build import inp, out, rule, system, term
from tests.support import shared

DEPTH = 9  # the grades fall to e^-9 in the middle of a band


def terms_around(shape, middle):
    low, high = middle - 0.04, middle + 0.04
    sigma = 0.04 / np.sqrt(2 * DEPTH)
    return {
        "sig": (term("sig", -DEPTH / 0.04, low), term("sig", DEPTH / 0.04, high)),
        "gauss2": (term("gauss2", 1, -1, sigma, low), term("gauss2", sigma, high, 1, 2)),
        "spline": (term("z", low, middle + 5e-4), term("s", middle - 5e-4, high)),
    }[shape]


def banded(middles, shape, output, either=False, gated=False):
    """With `gated`, a further input leaves a large hole, which must not hide the bands."""
    count = len(middles)
    inputs = [inp(*terms_around(shape, m), name=f"x{i}") for i, m in enumerate(middles)]
    gate = [Is(variable=count, term=0)] if gated else []
    inputs += [inp(term("trap", -1, 0, 0.7, 0.9), name="gate")] if gated else []
    rules = []
    for i, k in np.ndindex(count, 2):
        parts = [Is(variable=v % count, term=k) for v in range(i, i + 1 + either)]
        rules.append(rule(All(parts=[AnyOf(parts=parts), *gate], norm="product"), (i + k) % 2))
    return system(inputs, [output], rules)


def assert_within_tolerance(model, folder, x):
    compiled = Compiled(model, folder)
    codes = compiled.codes(x)
    right = model.evaluate(compiled.values("inputs", codes))
    scales = np.maximum(1, np.abs(right - 0.5))
    assert (np.abs(compiled.run(codes)[0] - right) / scales).max() <= 1e-3


def near(middles, count=5000):
    rng = np.random.default_rng(5)
    reach = 10 ** rng.uniform(-4, -1.2, (count, 1))
    return middles + reach * rng.uniform(-1, 1, (count, len(middles)))


@pytest.mark.parametrize(
    ("design", "points", "right"), [("band.fis", "p.csv", 63.32), ("band2.fis", "p2.csv", 67.17)]
)
def test_dead_bands(design, points, right):
    folder = shared("faults/dead-bands")
    given = fnc.eval(folder / design, folder / points, fixed=True)
    assert given[0, 0] == pytest.approx(right, abs=0.1)


CONSTANTS = out(term("constant", 0.1), term("constant", 0.9))
SETS = out(term("tri", -0.1, 0.2, 0.5), term("tri", 0.5, 0.8, 1.1), points=101)


@pytest.mark.parametrize(
    ("count", "shape", "output", "options"),
    [
        (8, "gauss2", SETS, {}),
        (5, "spline", CONSTANTS, {"either": True}),
        (6, "sig", CONSTANTS, {"gated": True}),
    ],
)
def test_other_families_of_bands(count, shape, output, options, tmp_path):
    middles = np.random.default_rng(count).uniform(0.2, 0.8, count)
    model = banded(middles, shape, output, **options)
    x = near(np.append(middles, [0.3] * len(options.keys() & {"gated"})))
    assert_within_tolerance(model, tmp_path, x)


def test_weak_grades_of_many_inputs_get_more_room():
    def is_doubted(model, **choices):
        study = FuzzyStudy(model)
        return study.rounds_weak_grades(Plan(study.survey(), 1e-3, 1e-3, **choices))

    bands = banded(np.full(6, 0.5), "spline", CONSTANTS, either=True)
    assert is_doubted(bands)
    assert not is_doubted(bands, logarithmic=True)
    assert not is_doubted(fnc.load(shared("benchmarks/cluster4x8.fis")))


def test_a_narrow_rule_that_leaves_the_range(tmp_path):
    middles = 0.41 + np.arange(7) / 200
    inputs = [inp(term("tri", 0.4, m, 0.46), name=f"x{i}") for i, m in enumerate(middles)]
    outputs = [out(term("linear", *[0.1] * 7, 0), term("constant", 41))]
    model = system(inputs, outputs, [rule((), 0), rule([0] * 7, 1, norm="product")])
    assert_within_tolerance(model, tmp_path, near(middles))


def test_a_network_over_bands(tmp_path):
    middles = np.array([0.3, 0.45, 0.6, 0.7, 0.35])
    inputs = [
        inp(term("sig", -60, m - 0.1), term("sig", 60, m + 0.1), name=f"x{m}") for m in middles
    ]
    rules = [rule([None] * i + [k], (i + k) % 2) for i, k in np.ndindex(5, 2)]
    model = neural.train(system(inputs, [SETS], rules), defuzzifier="centroid").model
    assert_within_tolerance(model, tmp_path, near(middles))


def test_bands_in_a_block_of_a_controller(tmp_path):
    """The rules read the last five measurements, so only one course of them meets the bands."""
    middles = np.random.default_rng(1).uniform(0.2, 0.8, 5)
    taps = [Sum(name="d0", of={"measurement": 0.37}, offset=0.11)]
    taps += [Delay(name=f"d{i}", of=f"d{i - 1}") for i in range(1, 5)]
    rules = Static(
        name="command", of=[t.name for t in taps], model=banded(middles, "gauss2", CONSTANTS)
    )
    model = control.Ports(measurement=(0, 2.3), limits=(0, 1)).wire([*taps, rules])
    course = (near(middles, 2000)[:, ::-1].ravel() - 0.11) / 0.37
    assert_within_tolerance(model, tmp_path, np.column_stack([course, course]))


def test_a_miss_that_the_audit_finds_goes_back_into_the_sizing(tmp_path, monkeypatch):
    """The trials are blinded to the bands, so the first program that they pass is wrong."""
    middles = np.array([0.3, 0.45, 0.6, 0.7, 0.35, 0.5])
    honest, seen = trials.Trials.__init__, []

    def blinded(self, study, tolerance, misses):
        seen.append(len(misses))
        with monkeypatch.context() as patch:
            patch.setattr(FuzzyStudy, "spots", Study.spots)
            patch.setattr(trials, "_SPECIAL", 16)
            patch.setattr(FuzzyStudy, "survey", lambda _: Survey(((0.1, 0.9),), (1e-4,)))
            honest(self, study, tolerance, misses)

    monkeypatch.setattr(trials.Trials, "__init__", blinded)
    assert_within_tolerance(banded(middles, "sig", CONSTANTS), tmp_path, near(middles))
    assert seen[:2] == [0, 1]
