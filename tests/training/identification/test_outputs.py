"""Several outputs as one plant, an actuator's limits, and the report."""

from functools import cache

import numpy as np
import pytest

import fnc
from fnc.formats import save
from fnc.plants import Scenario, as_plant, simulated_log
from fnc.plants.plant import standing_in
from fnc.training.autodiff.graph import Graph
from fnc.training.autodiff.plants import recorded_plant
from fnc.training.autodiff.recurrence import Cases, Recurrence
from tests.loop.test_loop import command
from tests.training.identification import plants

NAMES = {"input": ["a", "b"], "output": ["level", "place"]}


def coupled(seed, rows=400):
    """One output settles and the other integrates."""
    rng = np.random.default_rng(seed)
    a, b = plants.steps(rng, rows, 12), plants.steps(rng, rows, 12)
    level, place = plants.lag(a + b / 2, 0.8), 0.1 * plants.lag(b - a / 3, 0.6).cumsum()
    noise = 0.003 * rng.standard_normal((2, rows))
    return {"a": a, "b": b, "level": level + noise[0], "place": place + noise[1]}


@cache
def identified():
    return fnc.identify(coupled(0), **NAMES, period=0.1, rules=1, limits=(-1, 1))


def test_each_output_is_predicted(tmp_path):
    save(identified().model, tmp_path / "m.json")
    test = coupled(1)
    run = fnc.eval(tmp_path / "m.json", test, free_run=True)
    assert [each.integrates for each in identified().model.equations] == [False, True]
    assert plants.rmse(run[:, 0], test["level"]) < 0.005
    assert plants.rmse(run[:, 1], test["place"]) < 0.05


def test_it_is_one_soft_sensor_and_one_plant():
    model, test = identified().model, coupled(2, 100)
    u = np.column_stack([test["a"], test["b"]])
    run, plant = model.evaluate(u), as_plant(model)
    assert fnc.eval(model, {"a": u[:, 0], "b": u[:, 1]}, fixed=True) == pytest.approx(run, abs=0.02)
    assert list(plant.signals.references) == ["level_reference", "place_reference"]
    held = simulated_log(plant, Scenario(duration_s=3, references={"a": 0.5, "b": -0.2}, noise=0))
    wanted = model.evaluate(np.tile([0.5, -0.2], (len(held["level"]), 1)))
    assert np.column_stack([held["level"], held["place"]]) == pytest.approx(wanted)
    recorded = recorded_plant(graph := Graph(2), plant)
    recorded.drive(dict(zip("ab", graph.inputs, strict=True)))
    loop = Recurrence(graph, list(recorded.outputs.values()))
    assert loop.traces(np.empty(0), Cases.of(u[None]))[0] == pytest.approx(run)


def test_a_plant_table_may_name_only_some_signals():
    keys = {"inputs": {"b": [-1, 1]}, "outputs": {"place": [-9, 9]}, "references": {"to": [-1, 1]}}
    signals = as_plant(identified().model, **keys).signals
    assert signals.references["to"].of == "place" and list(signals.outputs) == ["level", "place"]
    with pytest.raises(fnc.InputError, match="no output 'height'"):
        as_plant(identified().model, outputs={"height": [0, 1]})


def test_the_true_plant_lends_its_limits_and_references():
    true = as_plant(
        {"equations": "level' = a - level\nplace' = b", "period_s": 0.1},
        inputs={"a": [-3, 3], "b": [-2, 2]},
        outputs={"level": [-4, 4], "place": [-9, 9]},
        references={"height": [0, 1], "to": [-1, 1]},
    )
    signals = standing_in(identified().model, true).signals
    assert signals.inputs["a"].range == (-3, 3) and list(signals.references) == ["height", "to"]


@pytest.mark.parametrize(
    ("name", "low", "high", "stated", "limits"),
    [
        ("pwm", 60, 230, None, (0, 255)),
        ("pwm", -200, 230, None, (-255, 255)),
        ("duty", 30, 80, None, (0, 100)),
        ("heater (%)", 30, 80, None, (0, 100)),
        ("pwm", 1100, 1900, None, (1100, 1900)),
        ("volts", 3, 9, None, (3, 9)),
        ("pwm", 60, 230, "0:1023", (0, 1023)),
    ],
)
def test_limits_come_from_the_full_scale_before_the_log(name, low, high, stated, limits):
    u = np.repeat(np.linspace(low, high, 4).round()[[0, 3, 1, 2]], 15)
    model = fnc.identify({name: u, "y": plants.lag(u, 0.5)}, input=1, output=2, limits=stated).model
    assert as_plant(model).limits == limits and model.logged.input_limits == ((low, high),)
    assert model.evaluate(np.full(50, limits[1]))[-1, 0] > 0.99 * high


@pytest.mark.parametrize(
    ("limits", "message"),
    [("0:0.5", "beyond its limits"), ("5", "LOW:HIGH"), ((1, 0), "lower end")],
)
def test_wrong_limits_are_refused(limits, message):
    with pytest.raises(fnc.InputError, match=message):
        fnc.identify(coupled(0), **NAMES, limits=limits)


def test_the_command_writes_a_report_over_nothing_but_its_own(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = np.column_stack(list(coupled(0, 250).values()))
    np.savetxt("log.csv", table, delimiter=",", header="a,b,<b>,place", comments="")
    line = "identify log.csv --input a,b --output <b>,place --rules 1 -o m.json --report r.html"
    assert command(capsys, *line.split())[0] == 0
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count("<figure>") == 4 and "time constant" in page and "<b>" not in page
    (tmp_path / "r.html").write_text("mine")
    status, _, error = command(capsys, *line.split())
    assert status == 2 and "did not write" in error and (tmp_path / "r.html").read_text() == "mine"
