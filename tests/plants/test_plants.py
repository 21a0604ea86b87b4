import tomllib
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal

from fnc.base.errors import InputError
from fnc.base.schema import checked
from fnc.plants import Plant, Scenario, as_plant, measure, respond, simulated_log

COMMANDS = np.repeat(np.random.default_rng(0).uniform(0, 1, 40), 5)
LAG = {"numerator": [1], "denominator": [2, 1], "period_s": 0.1}
VALVE = """
numerator = [0.05, 0]
denominator = [1, -1.4, 0.45]
discrete = true
dead_time_s = 4
input_curve = "(50^u - 1) / 49"
input_range = [0, 1]
"""


@pytest.mark.parametrize("form", ["to_tf", "to_ss", "to_zpk"])
@pytest.mark.parametrize("seed", range(4))
def test_continuous_systems_agree_with_scipy(form, seed):
    random = np.random.default_rng(seed)
    speed = 10.0 ** random.integers(-3, 4)
    poles, zeros = -speed * random.uniform(0, 2, seed + 1), speed * random.normal(size=seed)
    system, period = signal.lti(zeros, poles, speed), 0.2 / speed
    expected = signal.lsim(system, COMMANDS, np.arange(200) * period, interp=False)[1]
    plant = as_plant(getattr(system, form)(), period_s=period)
    assert respond(plant, COMMANDS) == pytest.approx(expected, rel=1e-6, abs=1e-9)


def test_discrete_systems_agree_with_scipy():
    system = signal.dlti([1, -0.3], [2, -1.5, 0.4, 0.1], dt=0.5)
    plant = as_plant(system)
    assert plant.period == 0.5
    assert respond(plant, COMMANDS) == pytest.approx(signal.dlsim(system, COMMANDS)[1].ravel())


def test_a_system_laid_out_as_in_python_control():
    system = SimpleNamespace(num=[[np.array([1])]], den=[[np.array([2, 1])]], dt=0)
    assert as_plant(system, period_s=0.1) == Plant(**LAG)


@pytest.mark.parametrize("dead_time", [0.3, 0.37, 0.04])
def test_dead_time_is_exact_between_samples(dead_time):
    times = np.maximum(np.arange(50) * 0.1 - dead_time, 0)
    plant = Plant(**LAG, dead_time_s=dead_time)
    assert respond(plant, np.ones(50)) == pytest.approx(1 - np.exp(-times / 2))


def test_the_valve_from_toml():
    expected = signal.lfilter([0] * 5 + [0.05], [1, -1.4, 0.45], (50**COMMANDS - 1) / 49)
    assert respond(Plant(**tomllib.loads(VALVE)), COMMANDS) == pytest.approx(expected, abs=1e-7)


def test_curves_and_offsets():
    plant = Plant(**LAG, input_curve=[(0, 0), (1, 9)], output_curve="sqrt(y)", output_offset=20)
    expected = 20 + np.sqrt(respond(Plant(**LAG), 9 * COMMANDS))
    assert respond(plant, COMMANDS) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("denominator", [[2, 1], [20, 0]])
def test_an_output_curve_is_exact_at_any_scale(denominator):
    inner = Plant(numerator=[1e-9], denominator=denominator, period_s=0.1, input_range=(0, 1e4))
    expected = np.exp(1e5 * respond(inner, 1e4 * COMMANDS))
    curved = inner.replace(output_curve="exp(1e5 * y)")
    assert respond(curved, 1e4 * COMMANDS) == pytest.approx(expected, rel=1e-5)


def test_a_plant_starts_at_rest_inside_its_limits():
    assert respond(Plant(**LAG, input_range=(4, 20)), [4] * 5) == pytest.approx(4)


def test_a_python_function():
    plant = as_plant(lambda x, u: 0.8 * x + u, dead_time_s=2)
    expected = signal.lfilter([0, 0, 0, 1], [1, -0.8], COMMANDS)
    for _ in range(2):
        assert respond(plant, COMMANDS) == pytest.approx(expected)
    with pytest.raises(InputError, match="returned 2 values"):
        respond(as_plant(lambda x, u: [u, u]), COMMANDS)


def test_a_time_constant_changes_without_a_jump():
    changes = [{"at_s": 1, "denominator": [0.5, 1]}]
    log = simulated_log(Plant(**LAG), Scenario(duration_s=3, reference=1, changes=changes))
    times = log["time"]
    exponent = np.minimum(times, 1) / 2 + np.maximum(times - 1, 0) / 0.5
    assert log["y"] == pytest.approx(1 - np.exp(-exponent))


def test_loads_limits_gain_and_the_sensor():
    scenario = Scenario(
        duration_s=120,
        reference=5,
        load=[(40, 0.5)],
        limits=(0, 2),
        quantum=0.25,
        changes=[{"at_s": 80, "gain": 1.53}],
    )
    assert simulated_log(Plant(**LAG), scenario)["y"][[399, 799, 1199]].tolist() == [2, 2.5, 3.75]


def test_random_runs_follow_their_seed():
    steps = {"between": (2, 3), "hold_s": (1, 2)}
    scenario = Scenario(duration_s=500, reference=steps, noise=0.1)
    first, again, other = (simulated_log(Plant(**LAG), scenario.replace(seed=s)) for s in (1, 1, 2))
    assert (first["y"] == again["y"]).all() and (first["u"] != other["u"]).all()
    holds = np.diff(np.flatnonzero(np.diff(first["u"])))
    assert holds.min() >= 10 and holds.max() <= 20
    assert np.std(first["y"] - respond(Plant(**LAG), first["u"])) == pytest.approx(0.1, rel=0.05)


def test_metrics_of_textbook_responses():
    ones = np.ones(6000)
    lag = measure(ones, respond(Plant(**LAG | {"period_s": 0.005}), ones), ones, 0.005)
    assert (lag.rise_time_s, lag.settling_time_s, lag.iae) == pytest.approx(
        (2 * np.log(9), 2 * np.log(50), 2), rel=0.005
    )
    ringing = Plant(numerator=[1], denominator=[1, 1, 1], period_s=0.005)
    downward = measure(-ones, respond(ringing, -ones), np.array([0, 2, 1]), 0.005)
    assert downward.overshoot_percent == pytest.approx(100 * np.exp(-np.pi / 3**0.5), rel=1e-4)
    assert downward.effort == 3
    assert measure(ones, 0 * ones, ones, 1).settling_time_s == np.inf


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"period_s": None}, "needs period_s"),
        ({"numerator": [1, 2, 3]}, "higher power"),
        ({"denominator": [0]}, "neither 0"),
        ({"a": [[1]]}, "exactly one"),
        ({"deadtime_s": 1}, "did you mean 'dead_time_s'"),
        ({"dead_time_s": 1e9}, "limit of 1000 periods"),
        ({"input_curve": "__import__('os')"}, "not supported"),
        ({"input_curve": "log(u)", "input_range": (0, 1)}, "not finite"),
        ({"output_curve": "x"}, "not a variable"),
        ({"input_range": (1, 0)}, "must rise"),
    ],
)
def test_bad_plants_are_refused(keys, cause):
    with pytest.raises(InputError, match=cause), checked("plant"):
        Plant(**LAG | keys)
