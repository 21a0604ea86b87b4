"""Plants that integrate, run away or answer at once, and logs from closed loops."""

import re
from functools import cache

import numpy as np
import pytest

import fnc
from fnc.data import read_table
from fnc.plants import as_plant, respond
from fnc.training.autodiff.graph import Graph
from fnc.training.autodiff.plants import recorded_plant
from fnc.training.autodiff.recurrence import Cases, Recurrence
from fnc.training.identification.operating import linearised, poles
from tests.support import shared
from tests.training.identification import plants

UNSTABLE = [0.01], [1, -2.01, 1], (4, 0.05, 35)


@cache
def servo():
    rng = np.random.default_rng(1)
    u = plants.steps(rng, 700, 20)
    log = {"u": u, "y": plants.servo(u) + 0.02 * rng.standard_normal(700)}
    return fnc.identify(log, input="u", output="y", period=0.01)


def test_a_servo_is_an_integrator_behind_a_dead_zone_and_friction():
    model, (step,) = servo().model, servo().behaviours
    assert model.integrates and not servo().poor
    assert model.regressors[0].dead_zone == pytest.approx((-0.1, 0.1), abs=0.03)
    assert step.gain == pytest.approx(100, rel=0.03)
    assert step.time_constants == pytest.approx((0.095,), rel=0.05)
    assert all(words in str(servo()) for words in ("integrates", "dead zone", "friction: it"))
    u = plants.steps(np.random.default_rng(2), 700, 20)
    y = plants.servo(u)
    assert plants.rmse(model.follow(np.column_stack([u, y]), True), y) < 0.05 * y.std()
    assert np.ptp(model.evaluate(np.full(5000, 0.12))) == 0  # it sticks


def test_every_form_of_a_servo_runs_alike():
    model, u = servo().model, plants.steps(np.random.default_rng(3), 300, 20).clip(-0.9, 0.9)
    run, span = model.evaluate(u)[:, 0], model.outputs[0].span
    assert model.as_controller().evaluate(u[:, None])[:, 0] == pytest.approx(run, abs=1e-9)
    assert fnc.eval(model, {"u": u}, fixed=True)[:, 0] == pytest.approx(run, abs=1e-3 * span)
    assert respond(as_plant(model), u)[:300] == pytest.approx(run, abs=1e-9)
    recorded = recorded_plant(graph := Graph(1), as_plant(model))
    recorded.drive(graph.inputs[0])
    traces = Recurrence(graph, [recorded.output]).traces(np.empty(0), Cases.of(u[None, :, None]))
    assert traces[0, :, 0] == pytest.approx(run, abs=1e-9)


def test_a_slow_lag_is_not_taken_for_an_integrator():
    log = plants.log("slow", np.random.default_rng(4), 500)
    assert not fnc.identify(log, input=1, output=2, rules=1).model.integrates


def test_an_unstable_plant_is_found_under_its_controller():
    result = fnc.identify(shared("faults/unstable/balance.csv"), input="u", output="y", rules=1)
    model = result.model
    assert sorted(poles(model, np.array(model.rest)).real) == pytest.approx(
        [0.905, 1.105], abs=2e-3
    )
    rise = model.evaluate(np.full(16, model.rest[0] + 0.05)) - model.rest[1]
    assert rise[15, 0] == pytest.approx(0.073, rel=0.1)
    assert "UNSTABLE" in str(result) and model.logged.horizon and not result.poor
    with pytest.raises(fnc.VerificationError, match="soft sensor"):
        fnc.generate(model, "never written")


def test_noise_does_not_turn_an_unstable_plant_into_a_stable_one():
    log = plants.controlled(np.random.default_rng(5), 800, *UNSTABLE, noise=0.003, size=0.1)
    result = fnc.identify(log, input="u", output="y", rules=1)
    rest = np.array(result.model.rest)
    assert np.abs(poles(result.model, rest)).max() == pytest.approx(1.105, abs=0.01)
    assert linearised(result.model, rest)[0].sum() == pytest.approx(0.01, rel=0.1)
    assert "set point in 'r'" in result.notes[0]


def test_the_set_point_tells_the_plant_from_a_load_that_steps():
    rng = np.random.default_rng(9)
    r, load = plants.steps(rng, 1500, 30), 0.5 * np.sign(plants.steps(rng, 1500, 50))
    u, y, level, integral = np.zeros(1500), np.zeros(1500), 0.0, 0.0
    for n in range(1500):
        y[n] = level + load[n] + 0.01 * rng.standard_normal()
        integral += 0.1 * (r[n] - y[n])
        u[n] = integral - 1.5 * y[n] + 0.3 * r[n]
        level = 0.9 * level + 0.1 * u[n]
    result = fnc.identify({"setpoint": r, "u": u, "y": y}, input="u", output="y", rules=1)
    assert result.behaviours[0].gain == pytest.approx(1, abs=0.25)


def test_a_regulator_left_alone_is_refused_with_what_to_log():
    log = plants.controlled(np.random.default_rng(6), 400, *UNSTABLE, 0.001, load=0.05, size=0)
    result = fnc.identify(log, input="u", output="y", rules=1)
    assert result.poor and result.model.logged.feedback == (0,)
    with pytest.raises(fnc.VerificationError, match="steps of the set point"):
        fnc.tune(result)


def test_a_direct_term_against_the_later_lags():
    folder = "faults/direct-term"
    result = fnc.identify(shared(f"{folder}/rc-current.csv"), input="u", output="y", rules=1)
    test = read_table(shared(f"{folder}/rc-current-test.csv")).values
    assert plants.rmse(result.model.follow(test, True), test[:, 1]) < 3e-7


@pytest.mark.parametrize(
    ("lags", "delay", "words"),
    [
        ((np.exp(-0.1),), 1, "gain 1, time constant 5 s, no dead time"),
        ((np.exp(-0.1),), 13, "gain 1, time constant 5 s, dead time 6 s"),
        (np.exp(0.2 * (-0.3 + 0.954j * np.array([1, -1]))), 1, "period of 15.7 s with damping 0.3"),
    ],
)
def test_what_was_found_is_said_in_words(lags, delay, words):
    u = plants.steps(np.random.default_rng(7), 500, 20)
    log = {"u": u, "y": plants.lag(u, *lags, delay=delay)}
    found = fnc.identify(log, input="u", output="y", period=0.5, rules=1)
    (step,), figures = found.behaviours, re.findall(r"[\d.]+", words)
    shown = [step.cycle, step.damping] if step.cycle else [step.gain, *step.time_constants]
    shown += [step.dead_time] * (delay > 1)
    assert shown == pytest.approx(list(map(float, figures)), rel=0.04)
    assert re.search(re.sub(r"[\d.]+", r"[\\d.]+", words), str(found))


def test_a_short_log_with_many_inputs_does_as_well_as_arx():
    rng = np.random.default_rng(8)
    u = np.column_stack([plants.lag(rng.standard_normal(450), 0.9) for _ in range(5)])
    u += plants.lag(rng.standard_normal(450), 0.95)[:, None]
    y = plants.lag(u[:, 0] - u[:, 1] / 2, 0.8) + 0.3 * plants.lag(rng.standard_normal(450), 0.9)
    log, test = np.split(np.column_stack([u, y]), [150])
    result = fnc.identify(log, input=[1, 2, 3, 4, 5], output=6)
    runs = result.model.follow(test, True), plants.plain_arx_run(log, test)
    own, arx = (plants.rmse(run, test[:, -1]) for run in runs)
    assert own < 1.15 * arx and "few rows" in result.notes[0]
