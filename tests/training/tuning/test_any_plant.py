"""The tuner with no structure given, on plants with named signals."""

import runpy
from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

import fnc
from fnc.api.sources import find_plant
from fnc.loop.controllers import run_float
from fnc.plants import Plant, Requirements, Scenario
from fnc.training.autodiff.graph import Graph
from fnc.training.tuning import growth, thinning, tuner
from fnc.training.tuning.options import TuneOptions
from fnc.training.tuning.problem import Problem
from fnc.training.tuning.ramps import RampLaw, first_design
from fnc.training.tuning.saving import restored
from tests.plants.tasks import LEVITATOR, PENDULUM, TANKS
from tests.support import ROOT, shared

QUICK = {"iterations": 150}
MASS = {
    "period_s": 0.1,
    "equations": "next(x) = x + 0.1 * v\nnext(v) = v + 0.1 * u",
    "inputs": {"u": [-9, 9]},
    "outputs": {"x": [-4, 4], "v": [-4, 4]},
    "states": {"x": {"start": [-1, 1]}, "v": {"start": [-1, 1]}},
}


def test_on_a_linear_plant_it_finds_the_gains_of_the_riccati_equation():
    tuning = fnc.tune(Plant(**MASS), cost="x^2 + v^2 + 0.5 * u^2", hold_s=8, iterations=400)
    a, b = np.array([[1, 0.1], [0, 1]]), np.array([[0], [0.1]])
    p = solve_discrete_are(a, b, np.eye(2), 0.5)
    gains = np.linalg.solve(0.5 + b.T @ p @ b, b.T @ p @ a)[0]
    for state in ([0.5, 0], [0, 0.5], [-0.4, -0.3]):
        assert tuning.model.evaluate([state])[0, 0] == pytest.approx(-gains @ state, rel=0.05)
    least = np.trace(p - np.eye(2)) / 3 / 80  # a start's variance is 1/3, and a run 80 samples
    assert tuning.linear_trial.cost == pytest.approx(least, rel=0.06)


@pytest.fixture(scope="module")
def levitator():
    return fnc.tune(Plant(**LEVITATOR), hold_s=0.16, iterations=400, rules=5)


def test_rules_beat_the_linear_law_and_fail_no_more(levitator):
    ours, linear = levitator.trial, levitator.linear_trial
    assert ours.runs == 1000 and ours.cost < 0.96 * linear.cost
    assert ours.failures <= linear.failures
    assert {each.input for each in ours.margins} == {"current"}


def test_its_c_beats_the_baseline_of_a_judge_that_is_not_ours(levitator, tmp_path):
    from benchmarks.loops import compiled

    task = runpy.run_path(str(shared("loops/tasks.py")))["Levitator"]()
    library = fnc.generate(levitator.model, tmp_path / "c")
    assert task.gap_closed(task.score(compiled(library, tmp_path / "c"))) > 0


def test_its_figures_are_saved_with_it(levitator, tmp_path):
    fnc.export(levitator, tmp_path / "ball.json")
    model = fnc.load(tmp_path / "ball.json")
    assert restored(model, model.tuning) == levitator
    assert f"({levitator.linear_trial.cost:.4g})" in str(levitator)


def test_two_coupled_loops_leave_no_offset_under_a_load():
    plant = Plant(**TANKS)
    model = fnc.tune(plant, hold_s=1000, headroom=0.3, **QUICK).model
    levels = {"reference1": 14.0, "reference2": 15.0}
    scenario = Scenario(references=levels, disturbances={"leak1": 0.3}, duration_s=30_000, noise=0)
    outputs = run_float(model, plant, scenario).outputs
    assert [outputs["level1"][-1], outputs["level2"][-1]] == pytest.approx([14, 15], abs=0.01)


def test_a_swing_up_turns_to_value_iteration():
    plant, cost = Plant(**PENDULUM), "angle^2 + 0.1 * spin^2 + 0.001 * torque^2"
    tuning = fnc.tune(plant, cost=cost, hold_s=10, **QUICK)
    assert "value iteration" in tuning.structure
    assert 200 * tuning.trial.cost < 150 < 600 < 200 * tuning.linear_trial.cost
    hanging = Scenario(start={"angle": 3.1, "spin": 0}, duration_s=10)
    assert np.abs(run_float(tuning.model, plant, hanging).outputs["angle"][-50:]).max() < 0.1


def test_a_motor_behind_a_dead_zone_is_tuned_and_holds():
    folder = shared("faults/dead-zone/fnc.toml").parent
    scenario = Scenario(reference={"levels": (9000, -4000), "hold_s": 3})
    simulation = fnc.simulate(fnc.tune(folder, **QUICK), plant=folder, scenarios=scenario)
    trace = simulation.runs[0].traces["c"]
    assert simulation.ok and trace.output[[599, -1]] == pytest.approx((9000, -4000), abs=100)


def test_it_meets_requirements_that_the_usual_goal_would_miss():
    keys = {"numerator": [2], "denominator": [200, 45, 1], "dead_time_s": 6, "period_s": 2}
    oven = Plant(**keys, input_range=(0, 100), output_range=(30, 130))
    unsure, needs = oven.replace(uncertainty={"gain": "25%"}), Requirements(overshoot_percent=3)
    for plant, given, is_met in ((oven, None, False), (unsure, needs, True)):
        model = tuner.tune_plant(plant, TuneOptions(iterations=120, rules=2), "oven", given).model
        assert fnc.simulate(model, plant=unsure, requirements=needs).ok == is_met


def test_references_that_no_command_holds_are_named():
    keys = {"period_s": 0.5, "equations": "x' = u - x", "inputs": {"u": [0, 6]}}
    plant = Plant(**keys, outputs={"x": [0, 10]}, references={"wanted": [1, 9]})
    assert "holds wanted at 7, 9." in "".join(fnc.tune(plant, iterations=10, rules=2).notes)


def test_a_function_is_held_to_its_recording():
    keys = {"period_s": 1, "inputs": {"u": [-3, 3]}, "outputs": {"y": [-5, 5]}}
    keys |= {"references": {"r": [-1, 1]}, "initial_state": [0.0]}
    hidden = [0.0] * 5

    def delaying(state, u):
        hidden.append(u)
        return [0.9 * state[0] + 0.1 * hidden.pop(0)]

    for function, cause in ((delaying, "recording"), (lambda state, u: [u, 0.0], "2")):
        with pytest.raises(fnc.InputError, match=cause):
            fnc.tune(Plant(function=function, **keys), iterations=10)
    plant = Plant(function=lambda state, u: [0.9 * state[0] + 0.1 * np.tanh(u)], **keys)
    assert fnc.tune(plant, iterations=10, rules=2).trial.failures == 0


def test_a_seed_fixes_the_result_of_a_search_and_its_restarts():
    keys = {"method": "search", "iterations": 30, "restarts": 1, "hold_s": 3}
    first, again, other = (fnc.tune(Plant(**MASS), seed=seed, **keys) for seed in (1, 1, 2))
    assert first.model == again.model != other.model


def test_thinning_drops_first_what_does_nothing(monkeypatch):
    features = growth.Grower(Problem(Plant(**MASS), TuneOptions()), "c").features
    design = replace(
        first_design(features),
        planes=np.array([[-0.5, -0.3, 0]]),
        sides=np.array([[2, 0, 0.1], [1, -1, 0], [1, 2, 0.5]]),
        weights=np.array([[0.2, 0, -0.1]]),
    )
    rows = np.random.default_rng(0).uniform(-0.4, 0.4, (200, 2))
    monkeypatch.setattr(thinning, "MOST_CYCLES", thinning.cycles(design) - 600)
    thin = thinning.thinned(design, rows, 1)
    assert np.isnan(thin.sides).tolist() == [[False, True, False], [False] * 3]
    laws = [RampLaw(Graph(), features, each, "c") for each in (design, thin)]
    before, after = (law.trained(law.graph.reader()).evaluate(8 * rows) for law in laws)
    assert after == pytest.approx(before, abs=1e-5)


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({}, {"cost": "x^2 + speed"}, "cost: .*'speed' is not a variable"),
        ({}, {"cost": "x"}, "never be below 0"),
        ({}, {"cost": "sqrt(x)"}, "no finite value"),
        ({}, {"hold_s": 1e6}, "hold_s"),
        ({}, {"steps": (0, 1)}, "above 0"),
        ({}, {"limits": (0, 1)}, "under plant.inputs"),
        ({}, {"sensitivity": 1.5}, "only for a single loop"),
        ({"inputs": {"u": {}}}, {}, "inputs.u: .*range"),
        ({"outputs": {"x": {}}}, {}, "outputs.x: .*range"),
        ({"equations": "next(x) = 2 * x\nnext(v) = u"}, QUICK, "no controller that was tried"),
    ],
)
def test_what_cannot_be_tuned_is_refused(changes, options, cause):
    with pytest.raises(fnc.InputError, match=cause):
        fnc.tune(Plant(**MASS | changes), **options)


@pytest.mark.parametrize(
    "name", ["pendulum", "cart-pole", "quadruple-tank", "reactor", "levitator", "servo"]
)
def test_each_example_states_a_problem(name):
    found = find_plant(ROOT / "examples" / name)
    assert 0 < Problem(found.plant, found.tune, found.requirements).failure_cost < 100
