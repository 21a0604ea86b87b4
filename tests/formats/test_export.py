"""Exports give the same answers, here and in fuzzylite and Octave, or are refused by name."""

import numpy as np
import pytest

from fnc.base.errors import InputError
from fnc.formats import load, save, to_text
from fnc.formats.designing import design
from fnc.models.inference import infer, strengths
from fnc.training.fitting import fit
from fnc.training.options import TrainOptions
from tests import corpus
from tests.designs import random_design, random_points
from tests.formats.engines import assert_close, fuzzylite, octave
from tests.formats.samples import TEXTS, read_sample


def exported(model, path):
    """Whether the format can express the model."""
    try:
        save(model, path)
    except InputError as error:
        assert "cannot express" in str(error)
        assert not path.exists()
        return False
    return True


def sampled(model, points, sampling):
    outputs = [o.replace(points=points, sampling=sampling) for o in model.outputs]
    return model.replace(outputs=outputs)


def as_stated(model, suffix):
    """The model with the sampling that the notes of an export announce."""
    if suffix == ".fll":
        outputs = [
            o.replace(points=o.points or 1000, sampling="midpoints")
            if o.method == "bisector" or not o.points
            else o
            for o in model.outputs
        ]
        return model.replace(outputs=outputs)
    return sampled(model, 101 if suffix == ".fis" else None, "ends")


def assert_round_trip(model, path):
    x = random_points(model, 40)
    right, found = as_stated(model, path.suffix).evaluate(x), load(path).evaluate(x)
    if path.suffix == ".fis":
        right = np.where(np.isnan(right), [output.middle for output in model.outputs], right)
    assert_close(model, found, right, 1e-3)


@pytest.mark.parametrize("suffix", TEXTS)
def test_export_then_import_of_random_designs(tmp_path, suffix):
    written = 0
    for seed in range(120):
        model, path = random_design(seed, fis=seed % 2 == 0), tmp_path / f"{seed}{suffix}"
        if exported(model, path):
            assert_round_trip(model, path)
            written += 1
        else:
            has_gaps = any(len(rule.then) < len(model.outputs) for rule in model.rules)
            assert suffix != ".fis" or seed % 2 or (model.outputs[0].is_sugeno and has_gaps)
    assert written >= 60


@pytest.mark.parametrize("entry", corpus.entries("values"), ids=str)
def test_export_then_import_of_real_files(tmp_path, entry):
    model = load(entry.path)
    for suffix in TEXTS:
        if exported(model, tmp_path / f"out{suffix}"):
            assert_round_trip(model, tmp_path / f"out{suffix}")
        else:
            assert suffix != entry.path.suffix


def clear_of_fuzzylites_faults(model, x):
    """It drops strengths below 1e-6, so keep the points where each output has a strong rule."""
    levels, rows = strengths(model, x), infer(model, x).fired.all(axis=1)
    for index in range(len(model.outputs)):
        rows &= levels[:, [rule for rule, _ in model.conclusions(index)]].max(axis=1) > 0.05
    return x[rows]


@pytest.mark.parametrize("suffix", TEXTS)
def test_fuzzylite_gives_our_answers(tmp_path, suffix):
    compared = 0
    for seed in range(200):
        model, path = random_design(seed, fis=suffix == ".fis"), tmp_path / f"{seed}{suffix}"
        is_plain = all(o.is_sugeno or o.method == "centroid" for o in model.outputs)
        if not (is_plain and min(s.span for s in (*model.inputs, *model.outputs)) > 0.1):
            continue  # it has its own bisector and maxima, and compares to within 1e-6
        # What an .fll cannot express, fuzzylite also gets wrong in a .fis.
        if not (exported(model, tmp_path / f"probe{seed}.fll") and exported(model, path)):
            continue
        same = as_stated(model, suffix) if suffix == ".fll" else sampled(model, 100, "midpoints")
        x = clear_of_fuzzylites_faults(same, random_points(model, 20))
        if len(x):
            assert_close(model, fuzzylite(path, x), same.evaluate(x), 0.05)
            compared += 1
    assert compared >= 25


def trained(shape):
    x = np.random.default_rng(0).uniform(-2, 3, (200, 2))
    y = np.sin(x[:, 0]) * x[:, 1]
    options = TrainOptions(terms=3, shape=shape, epochs=5)
    return fit(x, y, inputs=["flow rate", "ΔT"], outputs=["y"], options=options).model


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize("shape", ["gauss", "gbell", "tri"])
def test_a_trained_model_opens_in_fuzzylite(tmp_path, shape, suffix):
    model = trained(shape)
    save(model, tmp_path / f"model{suffix}")
    x = random_points(model, 30)
    assert_close(model, fuzzylite(tmp_path / f"model{suffix}", x), model.evaluate(x), 0.01)


def test_octave_gives_our_answers(tmp_path):
    shoulders = {"low": {"linz": [0, 8]}, "mid": [2, 5, 8], "high": [4, 9, 10, 10]}
    by_hand = [
        design(
            inputs={
                "a b": {"range": (0, 10), "terms": shoulders},
                "c": {"range": (-1, 1), "terms": 3, "shape": "gauss"},
            },
            outputs={"u": {"range": (0, 10), "terms": {"lo w": [0, 0, 5], "high": [3, 10, 10]}}},
            rules=[
                "if 'a b' is low and c is not P then u is 'lo w'",
                "if 'a b' is high or c is P then u is high with 0.7",
                "if c is ZE then u is not high with 0.2",
            ],
            **operators,
        )
        for operators in (
            {},
            {"conjunction": "product", "implication": "product", "aggregation": "sum"},
        )
    ]
    models = [*by_hand, trained("gauss"), trained("tri"), trained("trap")]
    jobs = [(tmp_path / f"m{n}.fis", random_points(model, 6)) for n, model in enumerate(models)]
    for model, (path, _) in zip(models, jobs, strict=True):
        save(model, path)
    # Octave integrates by trapezoids, so with many points it gives the exact centroid.
    for model, (_, x), found in zip(models, jobs, octave(tmp_path, jobs, 1001), strict=True):
        assert_close(model, found, model.evaluate(x), 0.01)


@pytest.mark.parametrize("suffix", [".fll", ".fcl"])
def test_formulas_holding_clamping_and_odd_names_reach_fuzzylite(tmp_path, suffix):
    terms = {"if": {"formula": "-ток^2 + max(ток, 1e-05) / abs(-2)"}, "a */ b": 30, "a__b": -1}
    model = design(
        inputs={"ток": {"range": (0, 4), "terms": {"мало": [0, 1, 2], "много": [2.5, 3, 4]}}},
        outputs={"rule": {"range": (-3, 3), "terms": terms, "hold": True, "clamp": True}},
        rules=["if ток is мало then rule is 'if'", "if ток is много then rule is 'a */ b'"],
        inference="sugeno",
    )
    path, x = tmp_path / f"odd{suffix}", np.array([[2.2], [0.5], [2.3], [1.9], [3], [2.1]])
    assert "'ток' to 'tok'" in save(model, path)[0]
    assert_close(model, fuzzylite(path, x), model.evaluate(x), 1e-6)
    assert_close(model, load(path).evaluate(x), model.evaluate(x), 1e-6)


def test_a_change_of_sampling_is_noted(tmp_path):
    model, _ = read_sample(tmp_path, ".fll")
    assert save(model, tmp_path / "out.fll") == []
    assert "200 midpoints, and MATLAB takes it over 101" in save(model, tmp_path / "out.fis")[0]
    assert "200 midpoints, and is now exact" in save(model, tmp_path / "out.fcl")[0]


@pytest.mark.parametrize("suffix", TEXTS)
def test_the_loss_of_a_safe_output_is_noted(tmp_path, suffix):
    model, _ = read_sample(tmp_path, suffix)
    guarded = model.replace(outputs=[model.outputs[0].replace(safe=2)])
    assert "the safe outputs are left out" in " ".join(save(guarded, tmp_path / f"out{suffix}"))


def test_a_default_stops_a_fis_only_where_it_can_matter(tmp_path):
    covered = {"default: nan": "default: 1"}
    assert to_text(read_sample(tmp_path, ".fll", covered)[0], ".fis")
    # No rule fires where e is exactly 0.5 and d is 0.
    pinhole = covered | {"Triangle -1 0 1": "Ramp 0.5 0", "Triangle 0 1 2": "Ramp 0.5 1"}
    with pytest.raises(InputError, match="cannot express the default of 'u'"):
        to_text(read_sample(tmp_path, ".fll", pinhole)[0], ".fis")


@pytest.mark.parametrize(
    ("changes", "suffix", "what"),
    [
        ({"e is low": "e is very low"}, ".fis", "the hedge 'very' in rule 1"),
        ({"e is low": "(e is low or d is high)"}, ".fis", "the nested condition of rule 1"),
        ({"d is low": "e is high"}, ".fis", "two tests of one input in rule 1"),
        ({"Triangle -1 0 1": "Spike 0 1"}, ".fis", "the shape 'spike' of the term 'low' of 'e'"),
        ({"Triangle -1 0 1": "Triangle -1 0 1 0.5"}, ".fis", "the height of the term 'low'"),
        ({"u is off": "u is not off"}, ".fll", "'not' in the conclusion of rule 1"),
        ({"Triangle 0 2.5 5": "Triangle 2 2 2"}, ".fcl", "the singleton 'off'"),
    ],
)
def test_refusals_name_the_feature(tmp_path, changes, suffix, what):
    with pytest.raises(InputError, match=f"cannot express {what}"):
        to_text(read_sample(tmp_path, ".fll", changes)[0], suffix)
