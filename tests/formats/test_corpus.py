"""Every file of the index does what its row says."""

import re

import numpy as np
import pytest

from fnc.base.errors import InputError
from fnc.formats import load
from fnc.models.inference import infer
from tests import corpus
from tests.designs import random_points
from tests.formats.engines import assert_close

FILLER = {"a", "the"}


def answers(model, x):
    """NaN where no rule fires, as in the tables."""
    result = infer(model, x)
    return np.where(result.fired, result.values, np.nan)


@pytest.mark.parametrize("entry", corpus.entries("values"), ids=str)
def test_values(entry):
    model = load(entry.path)
    x, right = entry.answers("exact")
    assert_close(model, answers(model.with_centroid("exact"), x), right, 0.05)
    if entry.has_answers("sampled"):
        x, right = entry.answers("sampled")
        assert_close(model, answers(model, x), right, 0.05)


@pytest.mark.parametrize("entry", corpus.entries("refuse"), ids=str)
def test_refusal_names_its_cause(entry):
    path = entry.path
    with pytest.raises(InputError) as refusal:
        load(path)
    place, _, cause = str(refusal.value).partition(": ")
    assert place == str(path)
    wanted = set(entry.expect.split()[1:]) - FILLER
    assert wanted <= set(re.findall(r"[\w-]+", cause))


@pytest.mark.parametrize("entry", corpus.entries("no reference"), ids=str)
def test_loads_or_is_refused_clearly(entry):
    path = entry.path
    try:
        model = load(path)
    except InputError as error:
        assert re.match(rf"{re.escape(str(path))}: (line \d+: |this is a type-2)", str(error))
    else:
        assert np.isfinite(model.evaluate(random_points(model, 200))).any()
