"""The float blocks against scipy, and against each method's formulas written out plainly."""

import numpy as np
import pytest
from scipy.signal import lfilter

import fnc
from fnc import control
from fnc.control import Running
from fnc.formats import save
from tests.control.cases import PORTS, line, plane, wander

WIDE = PORTS.replace(limits=(-500, 500))
X = wander()
E = X[:, 0] - X[:, 1]
DE = np.diff(E, prepend=E[0])


def test_a_pid_is_its_transfer_function():
    model = control.pid(WIDE, 2, 1.5, 0.3, reference_weight=0.7, derivative_filter=0.25)
    pole = np.exp(-0.1 / 0.25)
    slope = lfilter([1 - pole], [1, -pole], np.diff(X[:, 1], prepend=X[0, 1]) / 0.1)
    expected = 2 * (0.7 * X[:, 0] - X[:, 1]) + lfilter([0.15], [1, -1], E) - 0.3 * slope
    assert model.evaluate(X)[:, 0] == pytest.approx(expected)


def test_fuzzy_controllers_of_a_plane_are_linear():
    f = (0.5 * E + 0.8 * DE) / 2
    found = [
        make(WIDE, plane(), ke=0.5, kde=0.8, ku=3).evaluate(X)[:, 0]
        for make in (control.fuzzy_pd, control.fuzzy_pi, control.fuzzy_pid)
    ]
    assert np.array(found) == pytest.approx(np.array([3 * f, 3 * f.cumsum(), 3 * f.cumsum() + f]))


def test_scheduled_gains_follow_their_rules():
    model = control.gain_scheduled(WIDE, line(1, 5, "kp"), ki=0.5)
    assert model.evaluate(X)[:, 0] == pytest.approx((3 + X[:, 1]) * E + 0.05 * E.cumsum())


def test_the_four_combinations():
    f, small, large = (E + DE) / 2, line(-2, 2), line(-6, 6)
    pair = control.loose(WIDE, plane(), large, second_of=["reference"])
    assert pair.evaluate(X) == pytest.approx(np.column_stack([f, 3 * X[:, 0]]))
    wiring = {"first_of": ["error"], "second_of": ["error"]}
    blend = control.complementary(WIDE, small, large, (0.1, 0.2), **wiring)
    assert blend.evaluate(X)[:, 0] == pytest.approx(E * np.interp(abs(E), (0.1, 0.2), (1, 3)))
    switch = control.complementary(WIDE, small, large, (0.1, 0.1), **wiring)
    assert switch.evaluate(X)[:, 0] == pytest.approx(E * np.where(abs(E) > 0.1, 3, 1))
    helped = control.master_slave(WIDE, plane(), large, ku=0.5)
    assert helped.evaluate(X)[:, 0] == pytest.approx(0.5 * f.cumsum() + 3 * X[:, 0])
    assert control.serial(WIDE, plane(), large).evaluate(X)[:, 0] == pytest.approx(3 * f)


def shrunk(e, width):
    return np.sign(e) * max(abs(e) - width, 0)


def test_the_neuron_follows_its_rule():
    first, rates = np.array([0.5, 0.05, 0.1]), np.array([20, 2, 20])
    options = {"learning_rates": tuple(rates), "retention": 0.999, "dead_zone": 0.02}
    running = Running(control.neuron_pid(PORTS, 1.5, **options))
    w, u, expected = first, 0.0, []
    for b in np.column_stack([DE, E, np.diff(DE, prepend=0)]):
        u = np.clip(u + 1.5 * w @ b / w.sum(), -5, 5)
        lesson = shrunk(b[1], 0.02)
        forgotten = 0.001 * min(abs(lesson) / 0.02, 1) * w
        w = np.clip(w - forgotten + rates / (4**2 * 5) * lesson * abs(u) * b, first / 2, first * 2)
        expected.append(u)
    assert running.run(X)[:, 0] == pytest.approx(expected)
    assert running.weights == pytest.approx(w) and np.abs(w / first - 1).min() > 0.01


@pytest.mark.parametrize("make", [control.neuron_pid, lambda p, k: control.pid_network(p, k, k)])
def test_mirrored_references_teach_the_same_weights(make):
    plain, mirrored = Running(make(PORTS, 1.0)), Running(make(PORTS, 1.0))
    first = plain.weights
    assert plain.run(X) == pytest.approx(-mirrored.run(-X))
    assert plain.weights == pytest.approx(mirrored.weights) and (plain.weights != first).all()


def test_the_network_starts_as_its_pid_and_descends_the_gradient():
    rates = {"learning_rates": (1, 0, 1), "input_learning_rate": 1, "dead_zone": 0}
    model = control.pid_network(WIDE, 1, 0.5, 0.1, **rates)
    frozen = Running(model)
    frozen.state.frozen = True
    assert frozen.run(X)[:, 0] == pytest.approx(E + 0.05 * E.cumsum() + DE)

    def with_weights(weights, rows):
        running = Running(model)
        for cell, weight in zip(running.wiring.weights, weights, strict=True):
            running.state.cells[cell.key] = np.array([[weight]])
        running.state.frozen = True
        return running, running.run(rows)[-1, 0]

    # With kp = kd / period = 1, a weight moves by e(k) × ∂u(k − 1)/∂w / scale².
    rows, ones = X[28:32], np.ones(7)
    running, before = with_weights(ones, rows[:-1])
    slopes = np.array([with_weights(ones + h, rows[:-1])[1] - before for h in 1e-6 * np.eye(7)])
    running.state.frozen = False
    running.run(rows[-1:])
    moves = np.delete(running.weights - 1, 5)
    assert moves == pytest.approx(np.delete(E[31] * slopes / 1e-6 / 16, 5), rel=1e-4)


def test_adaptive_rules_learn_a_map():
    grid = {"of": ("reference", "measurement"), "ranges": ((-2, 2),) * 2, "terms": (3, 2)}
    blocks = [
        control.AdaptiveRules(
            name="command", **grid, range=(-5, 5), by="late", rate=0.5, dead_zone=1e-5
        ),
        control.Product(name="wanted", of=grid["of"]),
        control.Sum(name="miss", of={"wanted": 1, "command": -1}),
        control.Delay(name="late", of="miss", initial=0),
    ]
    running = Running(PORTS.wire(blocks))
    running.run(np.random.default_rng(0).uniform(-2, 2, (1500, 2)))
    assert running.weights == pytest.approx([4, -4, 0, 0, -4, 4], abs=1e-3)


def test_a_controller_survives_its_file(tmp_path):
    model = control.master_slave(PORTS.replace(rate=3), plane(), line(-1, 1))
    save(model, tmp_path / "m.json")
    assert fnc.load(tmp_path / "m.json") == model
    assert [system.name for system in model.rule_bases()] == ["plane", "line"]


@pytest.mark.parametrize(
    ("blocks", "words"),
    [
        ([control.Sum(name="command", of={"referense": 1})], "did you mean 'reference'"),
        ([control.Sum(name="u", of={"reference": 1})], "no block is named after the output"),
        ([control.Sum(name="command", of={"command": 1})], "through a delay"),
        ([control.Sum(name="command", of={})] * 2, "two signals are named 'command'"),
        ([control.Reciprocal(name="command", of="reference")], "can fall to -2"),
        ([control.Sum(name="command", of={"reference": 1e200})], "can grow beyond"),
        (
            [
                control.Delay(name="command", of="later"),
                control.Sum(name="later", of={"command": 2}),
            ],
            "needs a range of its own",
        ),
    ],
)
def test_bad_wiring_is_named(blocks, words):
    with pytest.raises(fnc.InputError, match=words):
        PORTS.wire(blocks)
