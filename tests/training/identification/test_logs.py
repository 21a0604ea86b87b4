"""Time stamps, bad logs, and the two commands."""

import numpy as np
import pytest

import fnc
from fnc.cli import main
from fnc.data import read_table
from fnc.training.identification.timing import clock_of
from tests.training.identification import plants

RNG = np.random.default_rng(3)
U, Y = plants.log("first order", RNG, 300).T
TICKS = np.arange(300.0)


def timed(times, name="t"):
    notes = []
    return clock_of(read_table({name: times}), name, [], None, notes).period, " ".join(notes)


def changed(values, row, value):
    return np.where(np.arange(len(values)) == row, value, values)


@pytest.mark.parametrize(
    ("times", "period", "note"),
    [
        (1.7e9 + 0.1 * TICKS, 0.1, ""),
        (TICKS + RNG.uniform(-0.3, 0.3, 300), 1, "jitter"),
        (changed(TICKS, 50, 51), 1, "1 repeated time stamp, first at row 51"),
        (np.append(0, TICKS), 1, "1 repeated time stamp, first at row 1"),
        (np.floor(TICKS / 5), 0.2, "240 repeated"),
    ],
)
def test_uneven_stamps_are_accepted_and_reported(times, period, note):
    found, notes = timed(times)
    assert found == pytest.approx(period, rel=0.02)
    assert note in notes and bool(note) == bool(notes)


@pytest.mark.parametrize("name", ["time_ms", "millis", "TimeMs"])
def test_the_name_gives_the_unit(name):
    assert timed(20 * TICKS, name)[0] == 0.02


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"t": TICKS % 200}, {"time": "t"}, "row 200: time runs backwards"),
        ({"t": 0 * TICKS}, {"time": "t"}, "never advances"),
        ({"u": 0 * U + 5}, {}, "no excitation"),
        ({"u": RNG.normal(50, 0.01, 300), "y": RNG.normal(20, 0.1, 300)}, {}, "no excitation"),
        ({"y": 0 * Y}, {}, "output 'y' is constant"),
        ({"y": changed(Y, 7, np.inf)}, {}, "row 7, column 'y'"),
        ({}, {"rows": ":10"}, "too few rows"),
        ({}, {"delay": 200}, "too few rows"),
        ({}, {"delay": (1, 2)}, "one for each"),
        ({}, {"time": "t", "period": 2}, "is 2 s, but .* 1 s apart"),
        ({}, {"rules_on": "t"}, "neither an input nor the output"),
    ],
)
def test_bad_logs_are_refused(changes, options, message):
    with pytest.raises(fnc.InputError, match=message):
        fnc.identify({"t": TICKS, "u": U, "y": Y} | changes, input="u", output="y", **options)


def test_logs_must_share_a_period():
    logs = [{"t_s": period * TICKS, "u": U, "y": Y} for period in (1, 2)]
    with pytest.raises(fnc.InputError, match="need one period"):
        fnc.identify(logs, input="u", output="y", time="t_s")


def test_an_unrelated_output_is_poor():
    assert fnc.identify({"u": U, "y": RNG.standard_normal(300)}, input="u", output="y").poor


def test_identify_and_eval_commands(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        return stop.value.code, capsys.readouterr().out

    def write(name, outputs):
        rows = (f"{y},{u}" for u, y in zip(U, outputs, strict=True))
        (tmp_path / name).write_text("\n".join(["y,u", *rows]))

    write("log.csv", Y)
    write("start.csv", [*Y[:2], *[""] * 298])
    status, report = run(
        "identify log.csv --input u --output y --period 0.5 --delay 1 --input-lags 1 "
        "--output-lags 2 --rules 1 -o m.json"
    )
    assert status == 0 and "free-run RMSE" in report
    model = fnc.load("m.json")
    assert model.period_s == 0.5
    b, a1, a2, c = model.system.outputs[0].terms[0].params
    free = list(Y[:2])
    for u in U[1:-1]:
        free.append(b * u + a1 * free[-1] + a2 * free[-2] + c)
    ahead = [*Y[:2], *(b * U[1:-1] + a1 * Y[1:-1] + a2 * Y[:-2] + c)]
    for command, wanted in (("start.csv --free-run", free), ("log.csv", ahead)):
        header, *values = run(f"eval m.json {command}")[1].split()
        assert header == "y" and list(map(float, values)) == pytest.approx(wanted, abs=1e-12)
    assert run("eval m.json start.csv")[0] == 2
