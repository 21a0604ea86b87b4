"""Models and projects as the first release saved them, against the answers that it gave."""

import json
from pathlib import Path

import numpy as np
import pytest

import fnc
from fnc.formats import read, to_text
from fnc.project import obtain, read_project

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "answers.json").read_text())
MODELS = sorted(HERE.glob("models/*.json"))


def holds(whole, part):
    """Whether all of `part` is in `whole`, which may have more keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_every_released_kind_is_here():
    kinds = {fnc.load(file).kind for file in MODELS}
    assert kinds == {"fuzzy", "network", "clusters", "table", "narx", "controller"}


@pytest.mark.parametrize("file", MODELS, ids=lambda file: file.stem)
def test_a_model_opens_whole_and_gives_the_same_answers(file):
    model, notes = read(file)
    assert not notes
    assert holds(json.loads(to_text(model, ".json")), json.loads(file.read_text(encoding="utf-8")))
    recorded = ANSWERS[file.stem]
    np.testing.assert_allclose(model.evaluate(recorded["x"]), recorded["y"], rtol=1e-9, atol=1e-9)


def test_a_project_closes_the_same_loop():
    simulation = fnc.simulate(HERE / "projects/loop")
    assert simulation.ok, simulation.problems
    traces, recorded = simulation.runs[0].traces, ANSWERS["loop"]
    np.testing.assert_allclose(traces["float"].output, recorded["float"], atol=1e-9)
    one_count = 10 / 1023  # of the command; the plant's gain is 1
    np.testing.assert_allclose(traces["c"].output, recorded["c"], atol=one_count)


def test_a_project_trains_the_same_structure_about_as_well():
    source = obtain(read_project(HERE / "projects/fit"))
    model, (x, y) = source.model, source.test_rows
    assert len(model.rules) == ANSWERS["fit"]["rules"]
    assert [(trend.input, trend.sign) for trend in model.trends] == [(0, 1)]
    assert np.sqrt(np.mean((model.evaluate(x) - y) ** 2)) < 1.1 * ANSWERS["fit"]["test_rmse"]
