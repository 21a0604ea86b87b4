"""The whole walk on a simulated Uno, whose ADC and PWM are wired to a simulated heater."""

import numpy as np
import pytest

import fnc
from fnc.commissioning.boards import connected
from fnc.commissioning.monitoring import Monitor, Orders
from fnc.commissioning.recorder import recorder_of
from fnc.commissioning.recording import OpenLoop
from fnc.commissioning.running import read_built
from fnc.commissioning.session import Kind, floats
from fnc.commissioning.writing_back import write_back
from fnc.data import read_table
from fnc.plants import respond
from fnc.project import read_project
from fnc.verification.deployment.simulators import as_simulated, simulated_board
from tests.cli.support import run
from tests.commissioning.support import HEATER, PID, project
from tests.compiler.support import target
from tests.support import tool

pytestmark = pytest.mark.usefixtures("uno")

TUNED = """[identify]
log = "log.csv"
time = "time_s"
input = "command"
output = "measurement"
[tune]
iterations = 30
limits = [0, 80]
[calibration]
gain = [0.25, 2]
"""
FAULT, NO_RESPONSE = 8, 16


class Run:
    """A monitor, with sight of the plant itself."""

    def __init__(self, built, board):
        self.board, self.orders = board, Orders(built, is_simulated=True)
        self.monitor = Monitor(built, self.orders, board, None)

    def __call__(self, seconds, *orders):
        """The true temperatures and the duties that the plant got, over the next seconds."""
        first, end = self.board.sample, self.monitor.seconds + seconds
        self.monitor.run([*map(self.orders.parsed, orders)], end, None, lambda _: None)
        world, samples = self.board.world, slice(first, self.board.sample)
        return world.outputs[samples, 0], world.commands[samples, 0]


def test_it_records_tunes_runs_trims_and_fails_safely(tmp_path):
    folder = project(tmp_path, HEATER.replace("[0, 90]", "[0, 80]") + TUNED)
    plant = read_project(folder).content.plant

    recording = fnc.record(folder, simulate=True)
    time, y, u = read_table(folder / "log.csv").columns(["time_s", "measurement", "command"]).T
    assert recording.ok and recording.good_enough
    np.testing.assert_allclose(time, 0.2 * np.arange(len(time)), atol=1e-9)
    assert u.min() == 0 and 79.5 < u.max() <= 80 and y.max() < 260
    assert np.abs(respond(plant, u) - y).max() < 0.25  # half a count: each row is what happened

    built = fnc.build(folder, target="uno")
    assert built.ok and "Stuck sensor" in str(built)

    running = read_built(folder)
    with connected(running.sketch, plant, None) as board:
        after = Run(running, board)
        assert not after(2)[1].any()  # no reference has been set
        y, _ = after(30, "reference=150")
        assert abs(y[-10:] - 150).max() < 1 and y.max() < 165

        kicks = []
        for gain in (1, 0.5):
            before = after(30, f"gain={gain}", "reference=80")[1][-5:].mean()
            kicks.append(after(0.4, "reference=83")[1].max() - before)
        assert kicks[0] > 3 and 0.35 < kicks[1] / kicks[0] < 0.75

        y, u = after(20, "gain=1", "reference=120", "cut")
        assert after.monitor.session.is_lost and abs(y[-10:] - 120).max() < 1

        y, u = after(5, "mend", "pull")
        assert after.monitor.flags == FAULT and not u[2:].any()
        assert abs(after(30, "mend")[0][-1] - 120) < 1

        y, u = after(30, "stick", "reference=200")
        assert after.monitor.flags == NO_RESPONSE and not u[-50:].any() and y.max() < 245
        assert not after(5, "mend")[1].any()  # it holds
        assert abs(after(40, "run")[0][-1] - 200) < 1

        y, u = after(60, "reference=240")  # beyond the 230 that 80% can hold
        assert not after.monitor.flags & NO_RESPONSE and u[-1] == pytest.approx(80, abs=0.3)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("is_cut", "stopped answering"), ("is_pulled", "outside its window"), ("is_stuck", "stuck")],
)
def test_an_experiment_stops_safely_and_keeps_its_log(fault, cause, tmp_path, monkeypatch):
    found = read_project(project(tmp_path))
    recorder = recorder_of(found, 0.2)
    with connected(recorder.sketch, found.content.plant, None) as board:
        advance, failed = board._advance, []

        def failing():
            advance()
            if not failed and board.clock() > 40 and board.commands()[0] > 0:
                failed.append(board.sample)
                setattr(board, fault, True)

        monkeypatch.setattr(board, "_advance", failing)
        result = OpenLoop(recorder, found.content.record).run(board, tmp_path / "log.csv")
        assert cause in result.problems[0] and not result.good_enough
        assert board.commands() == [0]
        if fault != "is_stuck":  # the board needs no help from fnc for these
            grace = 6 if fault == "is_cut" else 1
            assert not board.world.commands[failed[0] + grace : board.sample].any()
    assert len(read_table(tmp_path / "log.csv").columns(["measurement"])) >= 190


def test_ctrl_c_keeps_the_log(tmp_path, monkeypatch, capfd):
    def status(self, plan, log):
        if log.count >= 60:
            raise KeyboardInterrupt

    monkeypatch.setattr(OpenLoop, "_status", status)
    outcome = run(capfd, "record", project(tmp_path), "--simulate")
    assert outcome.status == 130 and "60 samples" in outcome.out
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 61


def test_a_signed_drive_is_recorded_every_millisecond(tmp_path):
    text = """[signals]
    speed = { adc = 2, full_scale = [-4000, 4000], valid = [-3500, 3500] }
    volts = { pwm = 5, direction = 4, full_scale = [-12, 12] }
    [record]
    limits = [-9, 6]
    [plant]
    numerator = [250]
    denominator = [0.02, 1]
    period_s = 0.001
    """
    result = fnc.record(project(tmp_path, text), simulate=True)
    time, speed, volts = result.columns.values()
    assert result.ok and result.good_enough and np.allclose(np.diff(time), 0.001)
    assert -9 <= volts.min() < -8.9 and 5.9 < volts.max() <= 6
    assert np.abs(respond(read_project(tmp_path).content.plant, volts) - speed).max() < 4


@pytest.fixture(scope="module")
def trimmed(tmp_path_factory):
    folder = project(tmp_path_factory.mktemp("pid"), HEATER + PID)
    fnc.generate(folder, folder / "build")
    return folder


def test_a_closed_loop_experiment_moves_the_reference(trimmed, tmp_path):
    result = fnc.record(trimmed, closed_loop=True, simulate=True, to=tmp_path / "log.csv")
    assert result.ok and result.good_enough
    assert {60, 180} == {result.columns["reference"].min(), result.columns["reference"].max()}


def test_a_lent_reference_goes_back_and_saved_knobs_outlive_a_restart(trimmed):
    built = read_built(trimmed)
    with connected(built.sketch, read_project(trimmed).content.plant, None) as board:
        after = Run(built, board)
        after(1, "reference=100", "kp=1.5", "save", "command.max=70")
        after.monitor.session.ask(Kind.LEND_INPUT, 0, floats(170))
        assert after(40)[0][-1] == pytest.approx(170, abs=1)
        assert after(40, "cut")[0][-1] == pytest.approx(100, abs=1)
        after(1, "mend")
        assert not after(3, "reset")[1][2:].any()
        assert after.monitor.calibration == {"kp": 1.5, "command.max": 80}


def test_the_command_keeps_values_and_saves_a_log(trimmed, tmp_path, capfd):
    folder, log = project(tmp_path, HEATER + PID), tmp_path / "run.csv"
    fnc.generate(folder, folder / "build")
    orders = ["reference=200", "1: kp=1.25", "1: command.max=50", "2: keep"]
    flags = [word for order in orders for word in ("--do", order)]
    outcome = run(capfd, "monitor", folder, "--simulate", "--duration-s", 20, "-o", log, *flags)
    assert outcome.status == 0 and "kp = 1.25, command.max = 50" in outcome.out
    assert read_table(log).columns(["command"])[10:].max() == pytest.approx(50, abs=0.01)
    text = (folder / "fnc.toml").read_text()
    assert "kp = { range = [0.5, 2], value = 1.25 }  # by hand" in text
    assert [k.value for k in fnc.generate(folder, folder / "build").model.knobs] == [1.25, 50]


def test_keeping_again_before_a_build_writes_what_was_set_and_no_more(tmp_path):
    fnc.generate(project(tmp_path, HEATER + PID), tmp_path / "build")
    write_back(tmp_path / "fnc.toml", {"kp": 1.25, "command.max": 50.0})
    fnc.monitor(tmp_path, simulate=True, duration_s=2, do=["kp=1", "keep", "1: keep"])
    assert [k.value for k in fnc.generate(tmp_path, tmp_path / "build").model.knobs] == [1, 50]


def test_the_window_plots_and_its_controls_give_orders(trimmed):
    import matplotlib
    from matplotlib.backend_bases import MouseEvent

    from fnc.commissioning.views import Window

    matplotlib.use("agg")
    built = read_built(trimmed)
    with connected(built.sketch, read_project(trimmed).content.plant, None) as board:
        after = Run(built, board)
        window = Window(after.monitor)
        canvas = window.figure.canvas

        def click(axes):
            x, y = axes.transAxes.transform((0.5, 0.5))
            for name in ("button_press_event", "button_release_event"):
                canvas.callbacks.process(name, MouseEvent(name, canvas, x, y, 1))

        click(window.sliders["reference"].ax)
        assert after(40)[0][-1] == pytest.approx(150, abs=2)
        click(window.buttons["halt"].ax)
        assert not after(2)[1][2:].any()
        window(after.monitor)
        reference, measurement = window.figure.axes[0].lines
        assert reference.get_ydata()[-1] == window.sliders["reference"].val
        assert measurement.get_ydata().max() > 148 and "halted" in window.figure.axes[0].get_title()
        window.close()


def test_it_uploads_through_a_serial_port_and_refuses_another_sketch(trimmed, tmp_path):
    tool("avrdude")
    with simulated_board(as_simulated(target("uno"))) as port:
        result = fnc.monitor(trimmed, port=port, upload=True, target="uno", do="kp=2", duration_s=2)
        assert result.ok and result.calibration["kp"] == 2 and len(result.columns["time_s"])
        with pytest.raises(fnc.VerificationError, match="holds another sketch"):
            fnc.record(trimmed, port=port, flash=False, to=tmp_path / "log.csv")
