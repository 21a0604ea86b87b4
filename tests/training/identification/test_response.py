"""A model that shows no response is neither tuned nor built, and a weak response is enough."""

import shutil

import numpy as np
import pytest

import fnc
from fnc.data import read_table
from fnc.formats import save
from fnc.plants import Plant
from fnc.training.identification.dataset import make_dataset
from fnc.training.identification.evidence import Evidence, evidence
from fnc.training.identification.logs import read_logs
from fnc.training.identification.options import IdentifyOptions
from tests.loop.test_loop import command
from tests.support import shared
from tests.training.identification import plants

UNRELATED = {
    "white noise": lambda e, t: e[0],
    "a drift": lambda e, t: 5 * t + 0.3 * e[0],
    "a random walk": lambda e, t: e[0].cumsum(),
    "a noisy random walk": lambda e, t: e[0].cumsum() + 2 * e[1],
    "a slow disturbance": lambda e, t: plants.lag(e[0], 0.97, 0.9) + 0.01 * e[1],
    "a warm-up": lambda e, t: 1 - np.exp(-4 * t) + 0.02 * e[0],
    "rare jumps": lambda e, t: (e[0] * (e[1] > 2)).cumsum() + 0.03 * e[2],
}


def unrelated(kind, seed, rows):
    random = np.random.default_rng([seed, rows])
    y = UNRELATED[kind](random.standard_normal((3, rows)), np.linspace(0, 1, rows))
    return plants.steps(random, rows, rows // 15), y


def shown(u, y):
    logs = read_logs([read_table({"u": u, "y": y})], [], ["u"], ["y"], IdentifyOptions(), [])
    return evidence(make_dataset(logs, 5, True), 0)


def identified(u, y, **options):
    return fnc.identify({"u": u, "y": y}, input="u", output="y", **{"rules": 1} | options)


@pytest.mark.parametrize("kind", UNRELATED)
def test_chance_is_seldom_taken_for_a_response(kind):
    found = [shown(*unrelated(kind, seed, rows)) for seed in range(20) for rows in (60, 400)]
    assert found.count(Evidence.CLEAR) <= 1


@pytest.mark.parametrize("plant", ["first order", "dead time", "valve"])
def test_a_response_far_below_the_noise_is_seen(plant):
    for seed in range(5):
        assert shown(*plants.log(plant, np.random.default_rng(seed), 2000, 4).T) is Evidence.CLEAR


@pytest.mark.parametrize(("kind", "rows"), [("a random walk", 300), ("a warm-up", 40)])
def test_no_method_tunes_it(kind, rows):
    result = identified(*unrelated(kind, 0, rows))
    assert result.poor
    for method in ("backprop", "search", "inverse"):
        with pytest.raises(fnc.VerificationError, match="y does not depend on u"):
            fnc.tune(result, method=method)


@pytest.mark.parametrize("before", [1, 20])
def test_one_noisy_step_shows_a_response(before):
    u = 1.0 * (np.arange(200) >= before)
    y = plants.lag(u, 0.95, 0.5) + np.random.default_rng(0).normal(0, 0.1, 200)
    assert identified(u, y).model.logged.responds == (True,)


def test_a_noisy_response_is_tuned():
    result = identified(*plants.log("first order", np.random.default_rng(0), 1000, 2).T)
    assert result.poor and fnc.tune(result, iterations=5).pid.ki > 0


def test_it_is_the_driven_input_that_counts():
    u, y = plants.log("first order", np.random.default_rng(0), 400).T
    log = {"idle": plants.steps(np.random.default_rng(1), 400, 15), "u": u, "y": y}
    model = fnc.identify(log, input=["idle", "u"], output="y", rules=1).model
    assert model.logged.responds == (False, True)
    with pytest.raises(fnc.VerificationError, match="y does not depend on idle"):
        fnc.tune(Plant(model=model, control="idle"))


def test_every_command_refuses_with_status_1(tmp_path, capsys, monkeypatch):
    for name in ("fnc.toml", "log.csv"):
        shutil.copyfile(shared(f"faults/no-response/{name}"), tmp_path / name)
    monkeypatch.chdir(tmp_path)
    model = fnc.identify("log.csv", input="u", output="y", to="new.json").model
    save(model.replace(logged=model.logged.replace(responds=())), "untested.json")
    tuning = [f"tune {plant} -o c.json" for plant in (".", "new.json", "untested.json")]
    for line in ("build .", "build new.json", "generate untested.json -o c", *tuning):
        status, _, error = command(capsys, *line.split())
        assert status == 1 and "y does not depend on u" in error, line


def test_rules_that_lose_to_the_linear_model_are_not_returned():
    u = plants.steps(np.random.default_rng(2), 300, 10)
    check = {"u": u, "y": plants.lag(u + 0.1, 0.8)}  # the curve of the first log is gone
    result = identified(u, plants.lag(u + 0.3 * u**2, 0.8), rules=2, rules_on="u", check=check)
    assert result.checking.free_run == result.checking.linear_free_run
    assert result.structure == "linear (1 rule)" and "validate worse" in result.notes[0]
