"""The integer program: limits, take-overs, slow state, random wirings, and faults being seen."""

import numpy as np
import pytest

import fnc
from fnc import control
from fnc.compiler.accuracy.sizing import size
from fnc.compiler.lower.dynamic.learning import WeightUpdates
from fnc.compiler.lower.dynamic.memory import Memory
from fnc.control import Running
from tests.control.cases import PORTS, Fixed, line, plane, wander

SLEWED = PORTS.replace(rate=4)
CONTROLLERS = {
    "pid": lambda p: control.pid(p, 2, 1, 0.2),
    "pd": lambda p: control.pid(p, 2, 0, 0.2),
    "fuzzy_pd": lambda p: control.fuzzy_pd(p, plane(), ku=8),
    "fuzzy_pid": lambda p: control.fuzzy_pid(p, plane()),
    "scheduled": lambda p: control.gain_scheduled(p, line(1, 5, "kp"), ki=1),
    "neuron": lambda p: control.neuron_pid(p, 2),
    "network": lambda p: control.pid_network(p, 2, 1, 0.1, lag=5),
    "adaptive": lambda p: control.adaptive(p, 0.5, 1, 0.3),
}


@pytest.mark.parametrize("ports", [PORTS, SLEWED], ids=["free", "slewed"])
@pytest.mark.parametrize("name", CONTROLLERS)
def test_it_takes_over_without_a_bump_and_follows_the_float_model(name, ports):
    model, x = CONTROLLERS[name](ports), wander(120)
    fixed, floating = Fixed(model), Running(model)
    fixed.start(x[0], [3.2])
    floating.start([3.2])
    found = fixed.run(x)[:, 0]
    assert found[0] == pytest.approx(3.2, abs=2e-4)
    assert found == pytest.approx(floating.run(x)[:, 0], abs=0.02)
    if ports.rate:
        assert np.abs(np.diff(found)).max() <= 0.4 + 4e-4


@pytest.mark.parametrize("name", ["pid", "fuzzy_pid", "neuron", "network"])
def test_nothing_winds_up(name):
    fixed = Fixed(CONTROLLERS[name](PORTS))
    assert fixed.run([[1, 0]] * 5000)[-1, 0] == 5
    assert fixed.run([[1, 1.1]] * 3)[-1, 0] < 4.99


def test_a_slow_integral_loses_nothing():
    """One count of error adds 2e-10 of the output's span a step."""
    fixed = Fixed(control.pid(PORTS, 50, 1.6e-4))
    count = fixed.lowered.inputs[0].scale
    found = fixed.run(np.tile([count, 0], (2_000_000, 1)))[:, 0]
    assert found[-1] - found[0] == pytest.approx(1.6e-5 * count * 2e6, abs=4e-4)


def test_errors_inside_the_dead_zone_teach_nothing():
    fixed = Fixed(control.neuron_pid(PORTS, 2, dead_zone=0.05, retention=0.99))
    weights = slice(4, 7)  # after the output, the flags, the phase and the switch that freezes
    codes = np.random.default_rng(0).integers(-200, 200, (500, 2))
    assert len(np.unique(fixed.reference.run(codes)[:, weights], axis=0)) == 1
    assert len(np.unique(fixed.reference.run(codes * 20)[:, weights], axis=0)) > 100


def random_wiring(seed):
    rng = np.random.default_rng(seed)

    def bounds():
        width = 10 ** rng.uniform(-2, 3)
        low = width * rng.choice([-0.5, 0, rng.uniform(-3, 3)])
        return float(low), float(low + width)

    def port(kind, name):
        counts = [None, None, (0, 1023), (4095, 0)][rng.integers(4)]
        return kind(name=name, range=bounds(), counts=counts)

    inputs, blocks = [port(control.Input, name) for name in "ab"], []
    # Every block reads signals that are scaled to about 1, as a real design's are.
    for signal in inputs:
        gain = 2 / signal.span
        blocks.append(
            control.Sum(
                name=f"{signal.name}1", of={signal.name: gain}, offset=-gain * signal.middle
            )
        )
    for number in range(8):
        a, b, c = (blocks[i].name for i in rng.integers(len(blocks), size=3))
        gain, (low, high) = (
            rng.uniform(-2, 2),
            np.sort(rng.uniform(-2, 2, 2)) + np.array([-0.1, 0.1]),
        )
        rate, span = [None, 10 ** rng.uniform(-3, 1)][rng.integers(2)], {"range": (low, high)}
        grid = {"of": (a, b), "ranges": ((low, high), (-1, 1)), "terms": (3, 4)}
        kind, keys = [
            (control.Sum, {"of": {a: gain, b: rng.uniform(-2, 2)}, "offset": low}),
            (control.Product, {"of": (a, b)}),
            (control.Magnitude, {"of": a}),
            (control.Limit, {"of": a} | span),
            (control.Switch, {"by": "a1", "threshold": gain / 3, "below": b, "above": c}),
            (control.Blend, {"by": a, "across": (low, high), "below": b, "above": c}),
            (control.Delay, {"of": a, "steps": int(rng.integers(1, 7))}),
            (control.Filter, {"of": a, "time_constant": 10 ** rng.uniform(-1, 5), "rate": rate}),
            (control.DeadZone, {"of": a, "width": abs(gain) / 9}),
            (control.Integrator, {"of": a, "gain": gain**9, "plus": b, "rate": rate} | span),
            (control.Weight, {"by": a, "rate": gain**5, "initial": low} | span),
            (control.AdaptiveRules, {"by": c, "rate": gain**5} | grid | span),
        ][rng.integers(12)]
        blocks.append(kind(name=f"s{number}", **keys))
    output = port(control.Command, "u")
    mix = {block.name: output.span / 8 for block in blocks[-3:]}
    blocks.append(control.Sum(name="u", of=mix, offset=output.middle))
    return control.Controller(name="random", inputs=inputs, outputs=[output], blocks=blocks)


@pytest.mark.parametrize("seed", range(30))
def test_a_random_wiring_is_proved_and_follows_the_float_model(seed):
    model = random_wiring(seed)
    fixed, rng = Fixed(model), np.random.default_rng(seed)
    x = np.column_stack([p.meaning(rng.integers(*p.codes, 6)) for p in fixed.lowered.inputs])
    assert fixed.run(x) == pytest.approx(model.evaluate(x), abs=0.003 * model.outputs[0].span)


def test_a_fault_in_a_slow_state_is_seen(monkeypatch):
    """The wrong gain moves the integral by under 0.01% of the span a step."""
    right = Memory.integrator
    monkeypatch.setattr(Memory, "integrator", lambda m, b: right(m, b.replace(gain=1.1 * b.gain)))
    with pytest.raises(fnc.VerificationError, match=r"typically moves (9|10)\.\d% more or less"):
        size(control.pid(PORTS, 1, 0.01), 0.001)


def test_a_fault_in_learning_is_seen(monkeypatch):
    right = WeightUpdates.update
    monkeypatch.setattr(WeightUpdates, "update", lambda m, b: right(m, b.replace(rate=0)))
    with pytest.raises(fnc.VerificationError, match="the state of 'command"):
        size(control.neuron_pid(PORTS, 1, learning_rates=(1e-3,) * 3), 0.001)


def test_a_fine_tolerance_widens_the_output():
    assert size(control.pid(PORTS, 2, 1), 1e-6).lowered.outputs[0].bits == 32
