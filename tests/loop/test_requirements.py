"""Loops that meet a requirement where it is first looked at, and miss it elsewhere."""

import numpy as np
import pytest
from scipy import signal

import fnc
from fnc import control
from fnc.plants import Plant
from fnc.training.margins import actuator_margins
from tests.loop.test_named import project

LAG = """
[plant]
period_s = 0.1
equations = '''{equations}'''
inputs.u = {{ range = [-10, 10], dead_time_s = {dead_time} }}
outputs.y = [-5, 5]
references.r = [-1, 1]
"""
RINGING = "[controller]\ntype = 'pid'\nkp = 0.2\nki = 2\n"  # overshoots by 38% on y' = (u - y) / 2


def lag(rest, equations="y' = (u - y) / 2", dead_time=0):
    return LAG.format(equations=equations, dead_time=dead_time) + rest


def problems(folder, text):
    return " ".join(fnc.simulate(project(folder, text)).problems)


@pytest.mark.parametrize("seed", range(6))
def test_the_gain_margin_is_that_of_the_eigenvalues_however_sharp_a_resonance(seed):
    rng, period = np.random.default_rng(seed), 0.001
    omega, damping = rng.uniform(20, 200), 10 ** rng.uniform(-4, -2.5)
    mode = [1, 2 * damping * omega, omega**2]
    top = np.polyadd(np.multiply(5, mode), -damping * omega**2 * np.array([5, 0]) / omega / 3)
    top, bottom = np.polyadd(top, -damping * omega**2 * np.array([1, 5])), np.polymul([1, 5], mode)
    a, b, c, *_ = signal.cont2discrete(signal.tf2ss(top, bottom), period)
    gains = np.geomspace(1, 5000, 3000)
    is_stable = np.abs(np.linalg.eigvals(a - gains[:, None, None] * (b @ c))).max(axis=1) < 1
    ports = control.Ports(period_s=period, reference=(-1, 1), measurement=(-2, 2), limits=(-9, 9))
    plant = Plant(period_s=period, numerator=tuple(top), denominator=tuple(bottom))
    (margin,) = actuator_margins(control.pid(ports, 1), plant, [{"reference": 0.1}])
    assert margin.gain == pytest.approx(gains[is_stable.argmin()], rel=0.02)
    assert margin.gain < 300  # the lag alone would bear 400


def test_steps_and_margins_are_judged_at_the_ends_of_a_disturbance(tmp_path):
    rest = """disturbances.p = { range = [1, 7], rest = 1 }
        [controller]\ntype = "pid"\nkp = 1\nki = 0.5
        [requirements]\ngain_margin = 6\novershoot_percent = 2"""
    found = problems(tmp_path, lag(rest, "y' = (u * p - y) / 2", 0.35))
    assert "at most 2: 9" in found and "at least 6: 1.1" in found and found.count("p = 7") == 2


def test_a_step_is_followed_past_the_end_of_its_scenario(tmp_path):
    rest = "[scenarios.s]\nduration_s = 1.9\nreference = 1\n[requirements]\novershoot_percent = 5"
    assert "at most 5: 37." in problems(tmp_path, lag(RINGING + rest))


def test_a_loop_far_slower_than_its_plant_is_given_its_time(tmp_path):
    rest = """[requirements]\novershoot_percent = 5\n[controller]\nblocks = [
        { block = "sum", name = "e", of = { r = 1, y = -1 } },
        { block = "filter", name = "f", of = "e", time_constant = 400 },
        { block = "integrator", name = "u", of = "f", gain = 0.01, range = [-10, 10] }]"""
    assert "overshoot_percent" in problems(tmp_path, lag(rest, "y' = (u - y) / 0.2"))


def test_a_reference_that_no_scenario_steps_is_stepped(tmp_path):
    rest = """inputs.v = [-10, 10]\noutputs.z = [-5, 5]\nreferences.s = [-1, 1]
        [scenarios.one]\nduration_s = 40\nreferences.r = 1
        [requirements]\novershoot_percent = 5\n[controller]\nblocks = [
        { block = "pid", name = "u", reference = "r", measurement = "y", kp = 2, ki = 1, LIMITS },
        { block = "pid", name = "v", reference = "s", measurement = "z", kp = 0.2, ki = 2, LIMITS }]
        """.replace("LIMITS", "range = [-10, 10]")
    assert "at most 5: 37." in problems(tmp_path, lag(rest, "y' = (u - y) / 2\nz' = (v - z) / 2"))


def test_rules_that_are_flat_at_rest_get_no_margin_from_that(tmp_path):
    rest = """[design]
        table = "e/de N Z P\\nN N N Z\\nZ N Z P\\nP Z P P"
        inputs.e = { range = [-1, 1], terms = ["N", "Z", "P"] }
        inputs.de = { range = [-1, 1], terms = ["N", "Z", "P"] }
        outputs.du = { range = [-1, 1], terms = ["N", "Z", "P"] }
        [controller]\ntype = "fuzzy_pi"\nke = 0.25\nkde = 4\nku = 0.2
        [requirements]\ndelay_margin_s = 30"""
    assert "leaves the loop swinging" in problems(tmp_path, lag(rest, "y' = u - y / 2", 0.35))


def test_a_state_that_creeps_to_its_bounds_is_seen(tmp_path):
    rest = "states = { y = { start = 0 }, h = { start = 0, bounds = [-10, 10] } }\n" + RINGING
    assert "h reaches 10" in problems(tmp_path, lag(rest, "y' = (u - y) / 2\nh' = y / 999 + 5e-4"))


def test_the_jump_of_coulomb_friction_is_no_fast_mode():
    keys = {"period_s": 0.1, "inputs": {"u": [-9, 9]}, "outputs": {"y": [-5, 5]}}
    plain, rough = (
        Plant(equations=f"y'' = u - 9 * y'{more}", **keys) for more in ("", " - sign(y')")
    )
    assert rough.steps == plain.steps > 1
