"""What identification finds on simulated plants, judged on logs that it has not seen."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

import fnc
from fnc.data import read_table
from fnc.training.identification.dataset import PADDING, Dataset, Stretch, as_speed, make_dataset
from fnc.training.identification.export import to_model, to_part
from fnc.training.identification.fitting import Fitter, NarxFit
from fnc.training.identification.logs import read_logs
from fnc.training.identification.options import IdentifyOptions
from fnc.training.identification.passes import Effort, Passes, Whitening, whitening_of
from fnc.training.identification.stability import QuickMoves, RunawayTrials, stabilised
from fnc.training.identification.structure import Freedom, Lags, NarxLayout, Premise, Structure
from tests.support import shared
from tests.training.identification import plants
from tests.training.identification.plants import arx_rmse, rmse


@cache
def identified(plant):
    rng = np.random.default_rng(7)
    log, unseen = plants.log(plant, rng, 600), plants.log(plant, rng, 1000)
    return fnc.identify(log, input=1, output=2), log, unseen


def lags(model, signal):
    return [each.lag for each in model.regressors if each.signal == signal]


def gain(model, level=0.5):
    ends = [model.evaluate(np.full(2000, u))[-1, 0] for u in (-level, level)]
    return (ends[1] - ends[0]) / (2 * level)


@pytest.mark.parametrize("plant", ["first order", "resonant", "inverse response", "dead time"])
def test_a_linear_plant_gives_a_linear_model_as_good_as_arx(plant):
    result, log, unseen = identified(plant)
    assert len(result.model.system.rules) == 1 and not result.poor
    assert rmse(result.model.follow(unseen, True), unseen[:, 1]) < 1.15 * arx_rmse(log, unseen)
    assert gain(result.model) == pytest.approx(1, abs=0.02)
    assert result.model.logged.noise == pytest.approx(0.02 * log[:, 1].std(), rel=0.25)


def test_an_integrator_can_leave_its_logged_range_far_behind():
    model = identified("integrating")[0].model
    low, high = model.logged.output_range
    rows = int(4 * (high - low) / 0.02)
    assert np.ptp(model.evaluate(np.full(rows, 0.9))) > 3 * (high - low)


def test_dead_time_is_found():
    assert lags(identified("dead time")[0].model, 0)[0] == 23


@pytest.mark.parametrize("plant", ["valve", "spring"])
def test_rules_beat_arx_on_a_nonlinear_plant(plant):
    result, log, unseen = identified(plant)
    assert rmse(result.model.follow(unseen, True), unseen[:, 1]) < 0.3 * arx_rmse(log, unseen)
    assert result.validation_rmse < 0.3 * result.linear_validation_rmse


def test_the_step_agrees_with_fuzzy_inference():
    model = identified("valve")[0].model
    log = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    points = [[log[n - r.lag, r.signal] for r in model.regressors] for n in range(model.depth, 200)]
    assert model.follow(log, False)[model.depth :] == pytest.approx(model.system.evaluate(points))


def test_a_run_starts_at_a_standstill_and_stays_in_range():
    model = identified("spring")[0].model
    assert model.evaluate(np.full(300, model.rest[0])) == pytest.approx(model.rest[1], abs=1e-6)
    wild = model.evaluate(1e6 * np.random.default_rng(0).standard_normal(2000))
    assert model.outputs[0].range[0] <= wild.min() and wild.max() <= model.outputs[0].range[1]


LAGS, PREMISES = (Lags(0, 2), Lags(1, 2)), (Premise(0, 1, 2), Premise(1, 0, 3))
STRUCTURES = {
    "rules": Structure(LAGS, PREMISES),
    "free rules": Structure(LAGS, PREMISES[1:], Freedom.ALL),
    "edges": Structure(LAGS, PREMISES[:1], dead_zones=(0,), friction=True),
    "an observer": Structure(LAGS, PREMISES[1:], observed=True),
}


def at_random(kind, integrates):
    """Logs, their dataset, and a layout with any parameters."""
    rng = np.random.default_rng(0)
    table = read_table(rng.uniform(-1, 1.3, (120, 2)))
    logs = read_logs([table], [], [1], [2], IdentifyOptions(), [])
    data = make_dataset(logs, 3, True)
    data = replace(data, smooth=data.history)
    data = as_speed(data) if integrates else data
    layout = NarxLayout(STRUCTURES[kind], data.zeros)
    theta = layout.start + 0.05 * np.abs(rng.standard_normal(layout.size))
    return logs, data, layout, theta


@pytest.mark.parametrize(
    ("kind", "integrates"), [*((kind, False) for kind in STRUCTURES), ("edges", True)]
)
def test_free_run_derivatives_match_differences(kind, integrates):
    _, data, layout, theta = at_random(kind, integrates)
    data = replace(data, latest=np.arange(len(data.history)) // 2 * 2, kept=0.7)
    passes, parts = Fitter(data, None).passes(layout, Whitening((0.6, 0.2), 0.5)), data.stretches
    falls = [
        passes.squares(theta - nudge, parts) - passes.squares(theta + nudge, parts)
        for nudge in 1e-7 * np.eye(layout.size)
    ]
    assert passes.sums(theta, parts).downhill == pytest.approx(np.array(falls) / 4e-7, abs=1e-4)


@pytest.mark.parametrize("integrates", [False, True])
@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("kind", ["rules", "free rules", "edges"])
def test_identification_runs_the_model_that_the_plant_steps(kind, free, integrates):
    logs, data, layout, theta = at_random(kind, integrates)
    part = to_part("m", logs, data, NarxFit(layout, theta, None, 0.0), True)
    model, (log,), unit = to_model("m", logs, [part]), logs.training, data.signals[-1]
    rows = Stretch(PADDING + model.depth, len(data.history), PADDING + model.depth)
    passes = Passes(layout, data.history, data.history if free else None, Effort())
    found = unit.middle + passes.outputs(theta, rows) * unit.span / 2
    if integrates:
        found = (
            log[model.depth - 1, 1] + found.cumsum()
            if free
            else log[model.depth - 1 : -1, 1] + found
        )
    found = found.clip(*model.outputs[0].range)
    assert model.follow(log, free)[model.depth :, 0] == pytest.approx(found, abs=1e-9)


def test_unstable_models_are_caught_even_beyond_the_logged_range():
    linear = Structure((Lags(1, 1), Lags(1, 1)))
    assert stabilised(NarxLayout(linear), np.array([0.1, 1.2, 0.0]))[1] < 1
    trials = RunawayTrials(NarxLayout(linear), np.array([0.05, 0.9, 0.0]))
    ruled = NarxLayout(Structure(linear.lags, (Premise(1, 0, 2),)))

    def with_top_pole(pole):  # the second rule takes over above 1.5
        return np.array([0.05, 0.9, 0, pole, 0, 1, 2, -2, -2])

    assert not trials.runs_away(ruled, with_top_pole(0.8))
    assert trials.runs_away(ruled, with_top_pole(1.1))


@pytest.mark.parametrize("level", [-0.9, -0.35, 0.1, 0.6])
def test_a_model_that_sticks_at_one_level_of_the_input_is_caught(level):
    linear = Structure((Lags(1, 1), Lags(1, 1)))
    trials = RunawayTrials(NarxLayout(linear), np.array([0.05, 0.9, 0.0]))
    ruled = NarxLayout(Structure(linear.lags, (Premise(0, 0, 2), Premise(1, 0, 2))))

    def with_pole(pole):  # of the rule for an input near `level` and an output above 1.5
        factors = [[0.05, each, 0] for each in (0.9, 0.9, 0.9, pole)]
        return np.append(factors, [level, level, 1, 2, 5, -2.5, -2, -2])

    assert not trials.runs_away(ruled, with_pole(0.8))
    assert trials.runs_away(ruled, with_pole(1.3))


def test_rules_whose_factors_cancel_only_in_long_holds_are_caught():
    u = np.pad(plants.steps(np.random.default_rng(0), 3000, 300), (PADDING, 0))
    history, rows = np.column_stack([u, plants.lag(u, 0.9)]), Stretch(PADDING, len(u), PADDING)
    data = Dataset(history, history, (rows,), (), 0.0, 2, free_run=True, step_test=False)
    linear = NarxLayout(Structure((Lags(1, 1), Lags(1, 1))))
    quick = QuickMoves(data, linear, np.array([0.1, 0.9, 0.0]), error=0.03**2)
    ruled = NarxLayout(
        Structure((Lags(1, 2), Lags(1, 1)), (Premise(0, 0, 2),), Freedom.SAME_SIGNAL)
    )

    def with_kick(kick):  # of u(n-1) - u(n-2), with opposite signs in the two rules
        factors = [0.9, 0.1 - kick, kick, 0, 0.1 + kick, -kick, 0]
        return np.append(factors, ruled.grid.start)

    assert not quick.strays(ruled, with_kick(0.005))
    assert quick.strays(ruled, with_kick(0.2))


def test_whitening_finds_the_filter_that_coloured_the_errors():
    coloured = lfilter([1], [1, -0.5, -0.3], np.random.default_rng(0).standard_normal(20_000))
    whitening = whitening_of(coloured, 4)
    assert whitening.factors == pytest.approx((0.5, 0.3), abs=0.02)
    assert whitening(coloured).std() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("plant", "number", "rows", "noise"), [("slow", 4, 600, 0.2), ("closed loop", 11, 300, 0.05)]
)
def test_a_thin_log_gives_a_model_as_good_as_arx(plant, number, rows, noise):
    rng = np.random.default_rng([100, number, rows])
    log, unseen = (plants.any_log(plant, rng, size, noise) for size in (rows, 1500))
    model = fnc.identify(log, input=1, output=2, rules=1).model
    assert rmse(model.follow(unseen, True), unseen[:, 1]) < 1.15 * arx_rmse(log, unseen)


def test_a_closed_loop_log_gives_the_plant_and_not_the_controller():
    model = fnc.identify(
        plants.closed_loop(np.random.default_rng(1), 1500), input=1, output=2
    ).model
    assert lags(model, 0)[0] == 1
    assert gain(model) == pytest.approx(1, abs=0.1)


def test_several_logs_and_inputs():
    rng = np.random.default_rng(2)

    def log(rows):
        a, b = plants.steps(rng, rows, 10), plants.steps(rng, rows, 10)
        y = plants.lag(a, 0.8) - 0.5 * plants.lag(b, 0.8, delay=9)
        return {"a": a, "b": b, "y": y + 0.005 * rng.standard_normal(rows)}

    check = dict(reversed(log(300).items()))
    result = fnc.identify([log(300), log(200)], input=["a", "b"], output="y", check=check, rules=1)
    assert (lags(result.model, 0)[0], lags(result.model, 1)[0]) == (1, 9)
    assert result.checking.free_run < 0.007 and result.validation_rmse is None


def test_a_structure_set_by_hand_is_kept():
    log = identified("valve")[1]
    by_hand = {"delay": 4, "input_lags": 2, "output_lags": 2, "rules": 3, "rules_on": 1}
    model = fnc.identify(log, input=1, output=2, **by_hand).model
    assert (lags(model, 0), lags(model, 1), len(model.system.rules)) == ([4, 5], [1, 2], 3)
    assert not any(signal.terms for signal in model.system.inputs[2:])


def test_units_do_not_matter():
    result, log, unseen = identified("resonant")
    scale, offset = np.array([1e-4, -3e5]), np.array([2, 1e7])
    moved = fnc.identify(log * scale + offset, input=1, output=2).model
    run = (moved.follow(unseen * scale + offset, True) - offset[1]) / scale[1]
    assert run == pytest.approx(result.model.follow(unseen, True), abs=1e-4)


def test_ball_and_beam_is_bounded_and_called_poor():
    log = shared("logs/ball-and-beam.csv")
    result = fnc.identify(log, input="u", output="y", rows=":500")
    assert result.poor and "no model is good" in result.notes[-1]
    assert np.abs(fnc.eval(result, log, rows="500:", free_run=True)).max() < 0.5


def test_one_step_as_a_user_saved_it():
    result = fnc.identify(shared("logs/tclab-step.csv"), input="Q1", output="T1", time="Time")
    assert result.model.period_s == pytest.approx(1, abs=1e-3) and not result.poor
    assert result.training.free_run < 0.5
    ends = [result.model.evaluate(np.full(3000, heat))[-1, 0] for heat in (0, 50)]
    assert ends == pytest.approx([20.9, 55.4], abs=0.7)
