"""Angles that wrap and counters that roll over, in the float model, the graph and the C."""

from math import pi, tau

import numpy as np
import pytest

import fnc
from fnc import control
from fnc.compiler.accuracy.dynamic.sequences import cases_for, random_run, reference_results
from fnc.compiler.accuracy.dynamic.steps import StepJudge
from fnc.compiler.accuracy.sizing import size
from fnc.compiler.accuracy.vectors import to_codes
from fnc.compiler.bounding import prove_error
from fnc.compiler.ir.expressions import clamp
from fnc.compiler.lower.dynamic import turns
from fnc.control import Change, Command, Filter, Input, Limit, Sum, Wrap
from fnc.training.autodiff.blocks import TrainableController
from fnc.training.autodiff.graph import Graph
from fnc.training.autodiff.recurrence import Cases, Recurrence
from tests.compiler.library.test_sketch import ran
from tests.compiler.test_failed_sensors import printed
from tests.control.cases import Fixed, plane

ANGLE = {"range": (-pi, pi), "wraps": True}
COUNT = tau / 4000


def wired(blocks, outputs, **inputs):
    return control.Controller(
        name="servo",
        period_s=0.01,
        inputs=[Input(name=name, **keys) for name, keys in inputs.items()],
        outputs=[Command(name=name, range=(-most, most)) for name, most in outputs.items()],
        blocks=blocks,
    )


def servo(**keys):
    blocks = [Sum(name="e", of={"r": 1, "y": -1}), Change(name="speed", of="y", gain=100)]
    return wired(blocks, {"e": 4, "speed": 50}, r=keys, y=keys)


def encoder(bits):
    return {"range": (-2, 2), "counter": bits, "per_count": COUNT}


def recorded(model, x):
    graph = Graph(x.shape[1])
    found = TrainableController.of(graph, model).step(graph.inputs)
    loop = Recurrence(graph, [found[output.name] for output in model.outputs])
    return loop.traces(loop.start, Cases.of(x[None]))[0]


def forms(model, x):
    return model.evaluate(x), recorded(model, x), Fixed(model).run(x)


def short(x):
    return np.angle(np.exp(1j * x))


@pytest.mark.parametrize("counts", [None, (0, 4096), (0, 4000), (1023, 0)])
@pytest.mark.parametrize("low", [-pi, 0, 1])
def test_errors_and_rates_go_the_short_way_through_many_turns(low, counts):
    model = servo(range=(low, low + tau), wraps=True, counts=counts)
    step = tau / (abs(counts[1] - counts[0]) if counts else 2**15)
    y = low + step * round(0.3 / step) * np.arange(-60, 60)
    r = y + step * np.rint(np.linspace(-3, 3, len(y)) / step)
    expected = np.column_stack([r - y, 100 * np.diff(y, prepend=y[0])])
    for found in forms(model, np.column_stack([r, y])):
        assert found == pytest.approx(expected, abs=0.004)


@pytest.mark.parametrize("counts", [None, (0, 4000), (1023, 0)])
def test_any_code_of_an_angle_is_wrapped_and_raises_no_flag(counts):
    fixed = Fixed(wired([Sum(name="u", of={"y": 1})], {"u": 4}, y=ANGLE | {"counts": counts}))
    (port,), (out,) = fixed.lowered.inputs, fixed.lowered.outputs
    codes = np.arange(port.no_reading + 1, 2**15)
    results = fixed.reference.run(codes[:, None])
    assert short(out.value(results[:, 0]) - port.value(codes)) == pytest.approx(0, abs=3e-4)
    assert not results[:, 1].any()


@pytest.mark.parametrize("bits", [16, 32])
@pytest.mark.parametrize("way", [1, -1])
def test_a_counter_rolls_over_and_loses_no_count(bits, way):
    model = servo(**encoder(bits))
    y = 2 ** (bits - 1) + way * np.arange(-50, 50)  # one is the least value of its field
    x = np.column_stack([y + 7, y]) * COUNT
    for found in forms(model, x):
        assert found[1:] == pytest.approx(np.tile([7, 100 * way], (99, 1)) * COUNT, rel=0.02)
    fixed = Fixed(model)
    assert not fixed.reference.run(to_codes(fixed.lowered.inputs, x))[:, 2].any()


def test_a_difference_of_counters_beyond_the_span_is_clamped_and_flagged():
    model = wired([Sum(name="e", of={"r": 1, "y": -1})], {"e": 9}, r=encoder(32), y=encoder(32))
    fixed = Fixed(model)
    results = fixed.reference.run([[10**9, 0], [0, 10**9], [2546, 0], [2547, 0]])
    assert fixed.lowered.outputs[0].value(results[:2, 0]) == pytest.approx([4, -4], abs=1e-3)
    assert results[:, 1].tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize("ends", [(-pi, pi), (1, 1 + tau)])
def test_a_shaft_keeps_its_angle_when_a_rollover_is_no_whole_turn(ends):
    blocks = [Wrap(name="angle", of="y", range=ends), Sum(name="u", of={"angle": 1})]
    y = 30_001 * np.arange(3000) * COUNT
    for found in forms(wired(blocks, {"u": 8}, y=encoder(16)), y[:, None]):
        assert short(found[:, 0] - y) == pytest.approx(0, abs=4e-4)


@pytest.mark.parametrize("keys", [{"rate": 2}, {"time_constant": 0.05}])
def test_a_filter_of_an_angle_crosses_the_wrap(keys):
    blocks = [Filter(name="smooth", of="y", **keys), Sum(name="u", of={"smooth": 1})]
    y = np.repeat([3.0, -3.0], [1, 60])[:, None]
    for found in forms(wired(blocks, {"u": 4}, y=ANGLE), y):
        assert np.abs(found).min() > 2.999
        assert found[-1, 0] == pytest.approx(-3, abs=1e-3)


def test_an_angle_that_is_an_output_still_goes_the_short_way():
    blocks = [Wrap(name="u", of="x"), Filter(name="smooth", of="u"), Change(name="v", of="smooth")]
    x = np.arange(64)[:, None] / 16
    for found in forms(wired(blocks, {"u": 5, "v": 1}, x={"range": (-4, 4)}), x):
        assert found[1:, 1] == pytest.approx(1 / 16, abs=1e-3)


@pytest.mark.parametrize(
    ("keys", "unit"),
    [({"range": (0, 360), "wraps": True, "counts": (0, 360)}, pi / 180), ({"range": (-9, 9)}, 1)],
)
def test_the_sine_and_the_cosine_are_within_their_bound_at_every_code(keys, unit):
    blocks = [control.Sine(name="s", of="x"), control.Cosine(name="c", of="x")]
    model = wired(blocks, {"s": 1, "c": 1}, x=keys)
    (port,), bound = (lowered := Fixed(model).lowered).inputs, prove_error(lowered, 0.001)
    x = port.meaning(np.arange(port.codes[0], port.codes[1] + 1))[:, None]
    expected = np.hstack([np.sin(unit * x), np.cos(unit * x)])
    assert np.abs(Fixed(model).run(x) - expected).max() / 2 <= bound.error < 0.001
    assert not bound.left_out
    for found in forms(model, x[::97])[:2]:
        assert found == pytest.approx(expected[::97], abs=1e-9)


def test_any_signal_can_be_wrapped():
    blocks = [Sum(name="far", of={"x": 7.3}, offset=0.2), Wrap(name="u", of="far")]
    x = np.arange(-64, 65)[:, None] / 16
    for found in forms(wired(blocks, {"u": 4}, x={"range": (-4, 4)}), x):
        assert found == pytest.approx(short(7.3 * x + 0.2), abs=1e-3)


@pytest.mark.parametrize("turning", [{"wraps": True}, {"counter": 32, "per_count": COUNT}])
def test_the_usual_controllers_are_the_same_anywhere_on_the_turn(turning):
    ports = control.Ports(period_s=0.1, measurement=(-pi, pi), limits=(-5, 5))
    x = np.column_stack([np.full(40, 0.1), np.linspace(-0.3, 0.3, 40)])
    wrap = pi if "wraps" in turning else 2**31 * COUNT
    for make in (
        lambda p: control.pid(p, 2, 1, 0.1),
        lambda p: control.fuzzy_pi(p, plane()),
        lambda p: control.neuron_pid(p, 2),
    ):
        model, expected = make(ports.replace(**turning)), make(ports).evaluate(x)
        assert model.evaluate(x + wrap) == pytest.approx(expected, abs=1e-6)
        assert Fixed(model).run(x + wrap) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("keys", [ANGLE, encoder(32)])
def test_the_error_is_proved_and_the_wrap_is_named(keys):
    bound = prove_error(Fixed(servo(**keys)).lowered, 0.001)
    assert bound.error < 0.001
    assert any("wrap" in text for text in bound.left_out)


def random_angles(rng):
    turn = float(rng.choice([tau, 360, 1]))

    def ends():
        low = float(rng.choice([0, -turn / 2, rng.uniform(-turn, turn)]))
        return low, low + turn

    def angle():
        counts = [None, (0, 4000), (359, -1), (0, 100_000)][rng.integers(4)]
        return {"range": ends(), "wraps": True, "counts": counts}

    names, blocks = ["a", "b"], []
    for name in "cdefgh":
        p, q = rng.choice(names, 2, replace=False).tolist()
        choices = [
            Sum(name=name, of={p: 1, q: -1}),
            control.Delay(name=name, of=p, steps=int(rng.integers(1, 6))),
            Filter(name=name, of=p, time_constant=10 ** rng.uniform(-3, 2)),
            Filter(name=name, of=p, rate=turn, start=q),
            Wrap(name=name, of=str(rng.choice(["x", "n", p])), range=ends()),
        ]
        blocks.append(choices[rng.integers(len(choices))])
        names.append(name)
    blocks += [Change(name="move", of="h"), Sum(name="u", of={"f": 0.3, "g": 0.2, "move": 0.5})]
    counter = {"range": (-turn, turn), "counter": 32, "per_count": turn / 1001}
    return wired(blocks, {"u": turn}, a=angle(), b=angle(), n=counter, x={"range": (-turn, 7)})


@pytest.mark.parametrize("seed", range(6))
def test_no_step_of_a_random_wiring_of_angles_exceeds_the_bound(seed):
    model = random_angles(rng := np.random.default_rng(seed))
    lowered = Fixed(model).lowered
    judge = StepJudge(model, lowered, 0.001)
    cases = cases_for(lowered, random_run(lowered.inputs, 3000, rng), takes_over=True)
    found = judge.errors(cases, reference_results(judge.reference, cases), rng)
    assert found.worst <= prove_error(lowered, 0.001).error < 0.001
    assert found.at_jumps < 0.01


@pytest.mark.parametrize("keys", [ANGLE, encoder(32)])
def test_the_audit_sees_a_lowering_that_goes_the_long_way(monkeypatch, keys):
    def clamped(b, name, code, bounds, first, turn):
        return clamp(code, first, first + turn - 1)

    monkeypatch.setattr(turns, "modulo", clamped)
    with pytest.raises(fnc.VerificationError, match="cannot meet"):
        size(servo(**keys), 0.001)


@pytest.mark.parametrize("counts", [None, (0, 4000), (1023, 0)])
def test_the_header_takes_whole_turns_off_an_angle(counts, tmp_path):
    model = servo(range=(0, 360), wraps=True, counts=counts)
    port = fnc.generate(model, tmp_path, name="h").lowered.inputs[1]
    values = [10, 370, -350, -0.4, 720.3, 180, -180, 3.6e8 + 90]
    main = f"""
        volatile double x[] = {{{", ".join(map(str, values))}, NAN, INFINITY, -1e300}};
        for (int i = 0; i < 11; i++) SHOW(H_Y_CODE(x[i]));
    """
    codes = printed(tmp_path, main)
    assert port.meaning(codes[:-3]) == pytest.approx(np.mod(values, 360), abs=abs(port.scale))
    assert codes[-3:] == [port.no_reading] * 3


def test_the_c_of_counters_verifies_and_has_no_code_for_a_failed_sensor(tmp_path):
    fnc.generate(servo(**encoder(32)), tmp_path)
    assert fnc.verify(tmp_path, target="host").ok
    header = (tmp_path / "src/servo_controller.h").read_text()
    assert "NO_READING" not in header and "SERVO_Y_CODE" not in header
    sketch = ran(tmp_path, [0] * 60, tmp_path)
    assert set(sketch.duties) == {128} and "readCounters" in sketch.messages[0]


def test_an_infinite_angle_is_a_failed_sensor():
    model, x = servo(**ANGLE), [[1, 0], [1, np.inf], [1, 0]]
    for found in (model.evaluate(x), Fixed(model).run(x)):
        assert found == pytest.approx(np.array([[1, 0], [0, 0], [1, 0]]), abs=1e-3)


@pytest.mark.parametrize(
    ("block", "inputs", "words"),
    [
        (Sum(name="u", of={"r": 1, "y": -1}), ({"range": (-1, 1)}, ANGLE), "'r' must too"),
        (Sum(name="u", of={"r": 1, "y": -1}), (encoder(16), encoder(32)), "the same bits"),
        (Sum(name="u", of={"r": 2, "y": -2, "z": 1}), (ANGLE, ANGLE), "the long way round"),
        (Filter(name="u", of="y", rate=1), (ANGLE, encoder(32)), "jumps as it rolls over"),
        (Wrap(name="u", of="y", range=(0, 6.28)), (ANGLE, encoder(32)), "give per_count"),
        (Limit(name="u", of="y", range=(0, 1)), (ANGLE, encoder(16) | ANGLE), "takes no 'wraps'"),
        (
            control.Pid(
                name="u", reference="r", measurement="y", kp=1, reference_weight=0.5, range=(0, 1)
            ),
            (ANGLE, ANGLE),
            "only their difference",
        ),
    ],
)
def test_a_wiring_that_would_jump_is_refused(block, inputs, words):
    with pytest.raises(ValueError, match=words):
        wired([block], {"u": 1}, r=inputs[0], y=inputs[1], z={"range": (0, 1)})


def test_a_static_model_does_not_wrap():
    model = plane()
    with pytest.raises(ValueError, match="only a controller's"):
        model.replace(inputs=[signal.replace(wraps=True) for signal in model.inputs])
