"""The guard against a stuck sensor, in the float model and in the integer program."""

import numpy as np
import pytest

import fnc
from fnc import control
from fnc.compiler.reference import Reference
from fnc.plants import as_plant, respond
from fnc.training.tuning.guarding import guards_for
from tests.compiler.any_state import assert_any_state_is_safe
from tests.support import ROOT

KEYS = {"numerator": [2.63], "denominator": [60, 1], "period_s": 1, "dead_time_s": 3}
OVEN = as_plant(KEYS, output_offset=20, input_range=(0, 100))
PROJECT = """[controller]
type = "pid"
kp = 3
ki = 0.05
measurement = [0, 400]
[plant]
numerator = [2.63]
denominator = [60, 1]
period_s = 1
dead_time_s = 10
input_range = [0, 100]
"""


@pytest.fixture(scope="module", params=[None, (1023, 0)], ids=["plain", "falling counts"])
def library(request, tmp_path_factory):
    model = control.pid(control.Ports(period_s=1, measurement=(0, 400), limits=(0, 100)), 3, 0.05)
    inputs, outputs = (
        [each.replace(counts=request.param) for each in side]
        for side in (model.inputs, model.outputs)
    )
    model = model.replace(inputs=inputs, outputs=outputs, guards=guards_for(model, OVEN, 0.2))
    found = fnc.generate(model, folder := tmp_path_factory.mktemp("oven"))
    assert fnc.verify(folder, target="host").ok
    assert_any_state_is_safe(folder, found)
    return found


def trip(library, reference, sensor=lambda k, y: y, load=lambda k: 0, start=20.0):
    """The sample at which the guard trips, or None, and the hottest that the oven gets."""
    program, running = Reference(library.lowered.program), control.Running(library.model)
    rng, y, line, hottest, trips = np.random.default_rng(0), start, [0.0] * 3, 0, [[], []]
    for k in range(1500):
        read = [reference(k), sensor(k, y) + rng.normal(0, 0.2)]
        codes = [int(port.code(x)) for port, x in zip(library.lowered.inputs, read, strict=True)]
        code, flags = program.run([codes])[0, :2]
        line.append(float(library.lowered.outputs[0].value(code)))
        running(*read)
        trips[0] += [k] * bool(flags & 16)
        trips[1] += [k] * running.no_response
        assert not (flags & 16 and line[-1] > 1e-9)
        y += (20 + 2.63 * (line[-4] - load(k)) - y) * -np.expm1(-1 / 60)
        hottest = max(hottest, y)
    assert abs(len(trips[0]) - len(trips[1])) <= 30 and bool(trips[0]) == bool(trips[1])
    assert not trips[0] or trips[0] == list(range(trips[0][0], 1500))
    return (trips[0] or [None])[0], hottest


@pytest.mark.parametrize(("stuck_at", "value"), [(0, 0), (30, 0), (600, 0), (600, 25), (600, 150)])
def test_a_stuck_sensor_trips_it(library, stuck_at, value):
    when, hottest = trip(library, lambda k: 200, lambda k, y: y if k < stuck_at else value)
    assert stuck_at + 20 < when < stuck_at + 45 and hottest < 240


@pytest.mark.parametrize(
    "keys",
    [
        {"reference": lambda k: 380},
        {"reference": lambda k: 380, "start": 283.0},
        {"reference": lambda k: 282 if k < 900 else 380},
        {"reference": lambda k: 20 + k / 4},
        {"reference": lambda k: 0 if k > 300 else 200},
        {"reference": lambda k: 380, "load": lambda k: 50},
        {"reference": lambda k: 200, "load": lambda k: 55 * (k > 500)},
    ],
    ids=["high", "hot already", "nearly reached", "ramp", "low", "weak", "heavy load"],
)
def test_an_unreachable_set_point_does_not(library, keys):
    assert trip(library, **keys)[0] is None


def test_it_holds_through_a_fault_until_start(library):
    program, (reference, measurement) = Reference(library.lowered.program), library.lowered.inputs
    stuck = [int(reference.code(200)), int(measurement.code(0))]
    assert program.run([stuck] * 60)[-1, 1] == 16
    assert program.run([[stuck[0], measurement.no_reading], stuck[::-1]])[:, 1].tolist() == [24, 16]
    program.start(stuck, [library.lowered.outputs[0].safe_code])
    assert not (program.run([stuck] * 10)[:, 1] & 16).any()


def test_a_cold_start_from_outside_the_log_does_not_trip_it(tmp_path):
    u = np.repeat(np.random.default_rng(0).uniform(55, 75, 30), 40)
    log = {"u": u, "y": respond(OVEN, np.append(np.full(600, 65.0), u))[600:]}
    plant = as_plant(fnc.identify(log, input="u", output="y", period=1, rules=1))
    ports = control.Ports(period_s=1, measurement=(150, 230), limits=(55, 75), safe=0)
    model = control.pid(ports, 3, 0.05)
    library = fnc.generate(model.replace(guards=guards_for(model, plant)), tmp_path)
    assert trip(library, lambda k: 200)[0] is None
    assert 200 < trip(library, lambda k: 200, lambda k, y: 0)[0] < 500


def test_a_pendulum_gets_none():
    plant = fnc.project.read_project(ROOT / "examples/pendulum").content.plant
    model = control.Controller(
        name="m",
        period_s=0.05,
        inputs=[control.Input(name="spin", range=(-8, 8))],
        outputs=[control.Command(name="torque", range=(-2, 2))],
        blocks=[control.Sum(name="torque", of={"spin": 1})],
    )
    assert guards_for(model, plant) == ()


def test_the_project_asks_for_it_sets_its_time_or_turns_it_off(tmp_path):
    def guards(table):
        (tmp_path / "fnc.toml").write_text(PROJECT + table, encoding="utf-8")
        return fnc.project.obtain(fnc.project.read_project(tmp_path)).model.guards

    assert not guards("") and not guards("[guard]\nenabled = false")
    assert 4 * 10 < guards("[guard]")[-1].time_s < 100
    assert guards("[guard]\ntime_s = 5")[-1].time_s == 5
    with pytest.raises(fnc.VerificationError, match="the guard trips"):
        fnc.generate(tmp_path, tmp_path / "c")


def run_off(leak, disturbance, start, reference, stuck_at):
    """Whether a guarded PID trips under the heaviest load, and where x then is."""
    keys = {"period_s": 0.1, "equations": f"x' = 0.05 * u - {leak} * x - q"}
    keys["states"] = {"x": {"start": start}}
    signals = {"inputs": {"u": [0, 1]}, "outputs": {"x": [0, 2]}, "references": {"r": [0, 1.9]}}
    plant = as_plant(keys | signals | {"disturbances": {"q": disturbance}})
    model = control.pid(control.Ports(period_s=0.1, measurement=(0, 2), limits=(0, 1)), 50, 1)
    running, x = control.Running(model.replace(guards=guards_for(model, plant))), start
    for _ in range(4000):
        u = np.ravel(running(reference, min(x, stuck_at)))[0]
        if running.no_response:
            break
        x += 0.1 * (0.05 * u - leak * x - disturbance[1])
    return running.no_response, x


@pytest.mark.parametrize("leak", [0, 0.00125], ids=["tank", "heater"])
@pytest.mark.parametrize("stuck_at", [1.3, 1.8])
def test_a_plant_that_goes_far_past_its_range_cannot_rightly_stop_within_it(leak, stuck_at):
    has_tripped, x = run_off(leak, [0.001, 0.004], 0.2, 1.9, stuck_at)
    assert has_tripped and x < stuck_at + 0.3
    assert run_off(leak, [0.001, 0.004], 0.2, 1.9, 9) == (False, pytest.approx(1.9, abs=0.01))


def test_it_waits_for_the_heaviest_load_though_each_leaves_the_range():
    assert not run_off(0, [0, 0.048], 0.2, 1.5, 9)[0]
