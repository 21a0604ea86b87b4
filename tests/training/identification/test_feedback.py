"""A log that shows only its controller is neither tuned nor built. One that shows the plant is."""

import numpy as np
import pytest
from scipy.signal import chirp, lfilter

import fnc
from fnc.data import read_table
from fnc.training.identification.feedback import feedback_to
from tests.loop.test_loop import command
from tests.support import shared
from tests.training.identification import plants

ROWS = 1000


def hides_plant(logs, input):
    found = feedback_to(logs, input)
    return found is not None and found.excited is None


def loop(seed, gain, kp=10, ki=0, step=0, late=0, every=1, sensor=0.01, relay=False, load=0.1):
    """A heater with a drifting load. The set point swings by `step`, and the command is whole."""
    random = np.random.default_rng(seed)
    drift = lfilter([1], [1, -0.97], random.normal(0, load, ROWS)) + random.normal(0, 0.02, ROWS)
    u, y, heat, integral = np.full(ROWS, 50.0), np.zeros(ROWS), 0.0, 50.0
    for n in range(ROWS):
        heat += 0.05 * (gain * (u[n - 2] - 50) - heat)
        y[n] = round((heat + drift[n]) / sensor) * sensor
        error = step * (n // 150 % 2 * 2 - 1) - y[n - late]
        integral = min(max(integral + ki * error, 0), 100)
        if relay:
            u[n] = 100 * (error > (-0.2 if u[n - 1] else 0.2))
        else:
            u[n] = u[n - 1] if n % every else round(min(max(integral + kp * error, 0), 100))
    return np.column_stack([u, 20 + y])


LAWS = {
    "P": {},
    "PI": {"ki": 0.3},
    "logged a row late": {"late": 1},
    "slower than the log": {"every": 5},
    "with a coarse sensor": {"sensor": 0.25},
}


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize(
    ("gain", "step", "hidden"), [(0, 0, True), (0.3, 0, True), (0, 1, True), (0.3, 1, False)]
)
def test_only_set_point_steps_that_move_the_output_show_the_plant(law, gain, step, hidden):
    for seed in range(3):
        assert hides_plant([loop(seed, gain, step=step, **LAWS[law])], 0) == hidden


def test_a_cooling_loop_hides_its_plant_too():
    assert hides_plant([loop(0, 0, kp=-10)], 0) and hides_plant([loop(0, -0.3, kp=-10)], 0)


def test_a_thermostat_shows_the_plant_if_its_heater_works():
    for seed in range(3):
        assert hides_plant([loop(seed, 0, relay=True)], 0)
        assert not hides_plant([loop(seed, 0.1, relay=True, load=0.05)], 0)


INPUTS = {
    "steps": lambda random: plants.steps(random, ROWS, 15),
    "quick steps": lambda random: plants.steps(random, ROWS, 3),
    "measured steps": lambda random: plants.steps(random, ROWS, 15) + random.normal(0, 0.01, ROWS),
    "on and off": lambda random: np.sign(plants.steps(random, ROWS, 15)),
    "a square wave": lambda random: np.arange(ROWS) // 20 % 2.0,
    "a PRBS": lambda random: random.integers(0, 2, ROWS) * 1.0,
    "white noise": lambda random: random.standard_normal(ROWS),
    "a sweep": lambda random: np.round(50 * chirp(np.arange(ROWS), 0.001, ROWS, 0.03)),
}


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("noise", [0, 0.05, 0.5])
def test_an_open_loop_is_not_taken_for_feedback(kind, noise):
    random = np.random.default_rng(0)
    u = INPUTS[kind](random)
    lags = plants.lag(u, 0.9), plants.lag(u, 0.8, delay=0), -plants.lag(u, 0.5, delay=0)
    for y in (*lags, 2 * u, u - lags[0]):
        log = np.column_stack([u, y + noise * y.std() * random.standard_normal(ROWS)])
        assert not hides_plant([log], 0)


@pytest.mark.parametrize(
    ("path", "columns"),
    [
        ("faults/oven/closed.csv", ["pwm", "temp"]),
        ("faults/direct-term/rc-current.csv", ["u", "y"]),
        ("logs/heat-exchanger.csv", ["q", "th"]),
        ("logs/ball-and-beam.csv", ["u", "y"]),
    ],
)
def test_logs_that_show_their_plant(path, columns):
    assert not hides_plant([read_table(shared(path)).columns(columns)], 0)


@pytest.mark.parametrize("step", [0.3, 0.5, 1])
def test_small_set_point_steps_give_no_model_of_the_wrong_sign(step):
    model = fnc.identify(loop(0, 0.3, step=step), input=1, output=2, rules=1).model
    low, high = (model.evaluate(np.full((600, 1), u))[-1, 0] for u in (45, 55))
    assert step < 1 or not model.logged.feedback
    assert model.logged.feedback or (high - low) / 10 == pytest.approx(0.3, rel=0.2)


def test_a_stated_direct_term_decides_an_exact_relation():
    u = plants.lag(np.random.default_rng(0).standard_normal(300), 0.9)
    options = {"input": "u", "output": "y", "rules": 1}
    assert fnc.identify({"u": u, "y": -2 * u}, **options).model.logged.feedback == (0,)
    assert not fnc.identify({"u": u, "y": -2 * u}, delay=0, **options).poor


def test_every_command_refuses_with_status_1(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("log.csv", loop(0, 0.3), delimiter=",", header="u,y", comments="")
    settings = 'log = "log.csv"\ninput = "u"\noutput = "y"\nperiod = 1\nrules = 1'
    (tmp_path / "fnc.toml").write_text(f"[identify]\n{settings}\n[tune]\n")
    result = fnc.identify("log.csv", input="u", output="y", period=1, rules=1, to="p.json")
    assert result.poor and "cannot tell the plant" in result.notes[-1]
    for line in ("tune p.json -o c.json", "build .", "build p.json", "generate . -o c"):
        status, _, error = command(capsys, *line.split())
        assert status == 1 and "steps of the set point" in error, line
