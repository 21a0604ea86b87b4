"""People's real designs, through to C."""

from contextlib import suppress

import numpy as np
import pytest

import fnc
from tests import corpus
from tests.compiler.support import Compiled, assert_bit_exact, assert_nothing_undefined
from tests.support import shared


def assert_within_tolerance(compiled, model, x):
    """Judged from fnc.json and the float model alone, with no excuses."""
    low, high = np.array([signal.range for signal in model.inputs]).T
    codes = compiled.codes(x.clip(low, high))
    given, _ = compiled.run(codes)
    right = model.evaluate(compiled.values("inputs", codes))
    middles, spans = np.array([(output.middle, output.span) for output in model.outputs]).T
    right = np.where(np.isnan(right), middles, right)
    assert (np.abs(given - right) / np.maximum(spans, np.abs(right - middles))).max() <= 1e-3


@pytest.mark.parametrize("entry", corpus.entries("values"), ids=str)
def test_as_its_own_tool_means_it(entry, tmp_path):
    model = fnc.load(entry.path)
    compiled = Compiled(model, tmp_path)
    assert_within_tolerance(compiled, model, entry.answers("exact")[0])
    assert_bit_exact(tmp_path, compiled.library, ["cortex-m0", "atmega328p"])
    assert_nothing_undefined(tmp_path, compiled.library)


def test_those_with_no_answers_do_nothing_undefined(tmp_path):
    models = []
    for entry in corpus.entries("no reference"):
        with suppress(fnc.InputError):  # a file that is refused gives no C
            models.append(fnc.load(entry.path))
    assert models
    for model in models:
        assert_nothing_undefined(tmp_path, fnc.generate(model, tmp_path))


@pytest.mark.parametrize("entry", corpus.entries("values"), ids=str)
def test_with_an_exact_universe(entry, tmp_path):
    model = fnc.load(entry.path)
    exact = model.with_centroid("exact")
    if exact != model:
        compiled = Compiled(exact, tmp_path)
        assert_within_tolerance(compiled, exact, entry.answers("exact")[0])
        assert_bit_exact(tmp_path, compiled.library, ["atmega328p"])
        assert_nothing_undefined(tmp_path, compiled.library)


@pytest.mark.parametrize(
    "file", ["oter__inventory_control_models.fis", "systemrozmyty__untitled.fis"]
)
def test_maxima_tie_as_the_model_does_at_round_inputs(file, tmp_path):
    model = fnc.load(shared(f"controllers/public/{file}"))
    axes = np.meshgrid(*(np.linspace(*signal.range, 41) for signal in model.inputs))
    assert_within_tolerance(Compiled(model, tmp_path), model, np.reshape(axes, (2, -1)).T)
