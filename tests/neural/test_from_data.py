"""Closed-loop logs: correlated inputs, most rows near rest, and a command that saturates."""

import json
import re

import numpy as np
import pytest

import fnc
from fnc import neural
from fnc.formats import load, save
from fnc.project import obtain, read_project
from tests.support import shared

THREE = {"terms": "sigmoid", "rules": "modules", "defuzzifier": "perceptron"}
STAGES = "".join(f'{key} = "{value}"\n' for key, value in THREE.items())
MPC_COLUMNS = 'inputs = ["x", "v", "theta", "omega"]\noutputs = ["u"]\n'


def mpc_project(folder, table, test_rows):
    data = shared("faults/constant-model/mpc.csv").as_posix()
    text = f'{table}data = "{data}"\n{MPC_COLUMNS}test_rows = "{test_rows}"\n'
    (folder / "fnc.toml").write_text(text)
    return folder


@pytest.mark.parametrize(
    ("table", "most"), [("[clusters]\n", 0.15), (f"[neural]\n{STAGES}", 0.4)], ids=["n+1", "three"]
)
def test_an_mpc_is_imitated_with_no_options(table, most, tmp_path):
    source = obtain(read_project(mpc_project(tmp_path, table, "2554:")))
    assert source.scores(source.test_rows)[0].rmse < most
    assert source.model.outputs[0].range == (-8, 8)

    build = fnc.build(mpc_project(tmp_path, table, "4::5"), target="host")
    (fit,), (x, y), (at, wanted) = build.as_json()["fit"], *rows_of(build.source)
    law = np.linalg.lstsq(np.c_[x, np.ones(len(x))], y, None)[0]
    linear = np.sqrt(np.mean((at @ law[:-1] + law[-1] - wanted) ** 2))
    assert build.ok
    assert fit["c_rmse"] < most
    assert fit["linear_rmse"] == pytest.approx(linear)
    for text in (str(build), (build.folder / "report.html").read_text("utf-8")):
        assert f"a linear fit: {linear:.4g}" in text


def rows_of(source):
    return source.training_rows, source.test_rows


def feedback(count, seed=0):
    """Two commands, each a small difference of large terms, of inputs on odd scales."""
    random = np.random.default_rng(seed)
    z = random.laplace(size=(count, 3)).clip(-4, 4) @ [[1, 0.9, 0.2], [0, 0.3, 0], [0, 0, 1]]
    y = (z @ [[3, -1], [-3, 0.5], [0.5, 1]]).clip(-2, 2)
    return z * [1e-3, 50, 1] + [2, 1e4, 0], y * [1, 20] + [0, 300]


def table_of(x, y):
    return dict(zip("abcuw", np.hstack([x, y]).T, strict=True))


def shares_of_linear(model, trained):
    x, y = feedback(500, seed=1)
    return np.sqrt(np.mean((model.evaluate(x) - y) ** 2, axis=0)) / trained.linear_check_rmse


def test_clusters_learn_two_saturating_laws():
    trained = neural.cluster_networks(table_of(*feedback(500)), list("abc"), list("uw"))
    assert shares_of_linear(trained.model, trained).max() < 0.15


def design(**options):
    ranges = {"a": (1.995, 2.005), "b": (9750, 10_250), "c": (-5, 5)}
    return fnc.design(
        inputs={name: {"range": ends, "terms": 3} for name, ends in ranges.items()},
        outputs={"u": {"range": (-2, 2), "terms": 3}, "w": {"range": (260, 340), "terms": 3}},
        rules=[f"if c is {term} then u is {term} and w is {term}" for term in ("N", "ZE", "P")],
        **options,
    )


@pytest.mark.parametrize("stages", [THREE, {"defuzzifier": "perceptron"}], ids=["three", "one"])
def test_rules_that_fall_short_give_way_to_rules_on_fused_inputs(stages, tmp_path):
    trained = neural.train(design(), feedback(400), epochs=25, **stages)
    model, x = trained.model, feedback(300, seed=2)[0]
    assert "rules on fused inputs" in trained.notes[-1]
    assert shares_of_linear(model, trained).max() < 0.15
    assert (abs(fnc.eval(model, x, fixed=True) - model.evaluate(x)) / [4, 80]).max() < 0.002
    save(model, tmp_path / "fused.json")
    assert load(tmp_path / "fused.json") == model

    content = json.loads((tmp_path / "fused.json").read_text())
    content["model"]["fused"][0]["weights"].pop()
    (tmp_path / "short.json").write_text(json.dumps(content))
    with pytest.raises(fnc.InputError, match="'fused_1' needs a weight for each input"):
        load(tmp_path / "short.json")


def test_frozen_rules_stay_alone_and_a_note_says_what_that_costs():
    trained = neural.train(design(), feedback(400), epochs=3, freeze="rules", **THREE)
    assert (len(trained.model.rules), trained.model.fused) == (3, ())
    assert re.match("u: freeze holds the model back", trained.notes[-2])


@pytest.mark.parametrize(
    "stages", [{"rules": "memory", "input_samples": 21}, {}], ids=["memory", "classical"]
)
def test_given_rules_stay_where_they_know_what_no_weighted_sum_does(stages):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (600, 3))
    zigzag = np.interp(x[:, 2], np.linspace(-1, 1, 21), np.resize([-0.3, 0.3], 21))
    start = fnc.design(
        inputs={name: {"range": (-1, 1), "terms": 21 if name == "c" else 2} for name in "abc"},
        outputs={"u": {"range": (-3, 3), "terms": 3}},
        rules=[f"if c is T{k + 1} then u is {'NP'[k % 2]}" for k in range(21)],
    )
    stages = stages | {"defuzzifier": "perceptron", "epochs": 15}
    trained = neural.train(start, (x, x[:, 0] - x[:, 1] + zigzag), **stages)
    assert "join them" in trained.notes[-1]
    assert [rule.when for rule in trained.model.rules[:21]] == [rule.when for rule in start.rules]
    assert trained.check_rmse[0] < 0.5 * trained.linear_check_rmse[0]
    errors = fnc.eval(trained.model, x, fixed=True) - trained.model.evaluate(x)
    assert abs(errors).max() < 0.002 * 6


def test_rules_that_were_drawn_from_the_rows_are_treated_as_in_a_project(tmp_path):
    x, y = feedback(300)
    np.savetxt(tmp_path / "d.csv", np.hstack([x, y]), "%.17g", ",", header="a,b,c,u,w", comments="")
    columns = 'data = "d.csv"\ninputs = ["a", "b", "c"]\noutputs = "u"\nepochs = 5\n'
    (tmp_path / "fnc.toml").write_text(f'name = "controller"\n[neural]\n{STAGES}{columns}')
    start = neural.rules_from_data(table_of(x, y), list("abc"), "u")
    model = neural.train(start, table_of(x, y), epochs=5, **THREE).model
    assert model == obtain(read_project(tmp_path)).model
    assert model.fused
