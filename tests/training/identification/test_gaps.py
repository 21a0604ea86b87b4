"""Missing rows, uneven sampling, resampling, and signals in separate files."""

import numpy as np
import pytest

import fnc
from tests.training.identification import plants

FINE = np.arange(60_000) / 1000  # seconds
COMMANDS = np.repeat(plants.steps(np.random.default_rng(0), 600, 20), 100)
LEVELS = 2 * plants.lag(COMMANDS, np.exp(-1e-3))  # a time constant of 1 s
EVEN = np.arange(0, 60_000, 100)


def log(rows):
    return {"time_s": FINE[rows], "u": COMMANDS[rows], "y": LEVELS[rows]}


def notes_of_a_right_model(logs, period=0.1, within=0.02, **options):
    result = fnc.identify(
        logs, **{"input": "u", "output": "y", "time": "time_s"} | options, rules=1
    )
    (step,) = result.behaviours
    assert (step.gain, sum(step.time_constants)) == pytest.approx((2, 1), rel=within)
    assert result.model.period_s == pytest.approx(period, rel=within)
    return " ".join(result.notes), result.model


def test_lost_rows_are_bridged_in_training_and_in_eval():
    kept = log(EVEN[np.random.default_rng(1).random(600) > 0.3])
    notes, model = notes_of_a_right_model(kept)
    assert "missing samples" in notes and "bridged" in notes
    assert plants.rmse(fnc.eval(model, kept, free_run=True), kept["y"]) < 0.1


def test_a_long_gap_splits_the_log():
    notes, _ = notes_of_a_right_model(log(np.delete(EVEN, np.r_[200:300, 310:400])))
    assert "split into 3 parts at long gaps, first at row 200; 1 of under 20 rows left out" in notes


def test_empty_cells_are_missing_samples(tmp_path):
    rows = [
        f"{t},{u},{'' if k % 7 == 3 else y}"
        for k, (t, u, y) in enumerate(zip(*log(EVEN).values(), strict=True))
    ]
    (tmp_path / "a.csv").write_text("\n".join(["time_s,u,y", *rows]))
    assert "86 missing samples" in notes_of_a_right_model(tmp_path / "a.csv")[0]
    (tmp_path / "a.csv").write_text("\n".join(["time_s,u,y", *rows, "60,0,fault"]))
    with pytest.raises(fnc.InputError, match="line 602, column 'y'"):
        notes_of_a_right_model(tmp_path / "a.csv")


def test_wild_readings_are_missing_samples():
    spiked = log(EVEN)
    spiked["y"][[100, 300, 301]] = -127
    assert "3 wild readings of 'y' taken as missing" in notes_of_a_right_model(spiked)[0]


def test_uneven_rows_are_resampled():
    rows = np.random.default_rng(2).integers(20, 80, 1150).cumsum()
    assert "unevenly" in notes_of_a_right_model(log(rows), period=0.05, within=0.05)[0]


def test_a_change_of_rate_is_resampled():
    notes_of_a_right_model(log(np.r_[0:40_000:100, 40_000:60_000:140]), within=0.04)


@pytest.mark.parametrize("period", [0.05, 0.25])
def test_a_stated_period_is_resampled_to(period):
    whole = log(np.arange(0, 60_000, 20))
    notes, model = notes_of_a_right_model(whole, period, resample=period)
    assert "resampled from every 0.02 s" in notes
    assert plants.rmse(fnc.eval(model, whole, free_run=True), whole["y"]) < 0.03


def test_signals_in_separate_files_are_joined_by_their_times():
    changes = np.flatnonzero(np.diff(COMMANDS, prepend=9))
    commands = {"time_s": FINE[changes], "u": COMMANDS[changes]}
    levels = {"time_s": FINE[EVEN[5:] + 30], "y": LEVELS[EVEN[5:] + 30]}
    assert "by their time stamps" in notes_of_a_right_model([commands, levels], within=0.04)[0]


def test_files_with_no_times_are_joined_row_by_row():
    u, y = COMMANDS[EVEN, None], LEVELS[EVEN, None]
    result = fnc.identify([u, y], input=1, output=2, rules=1)
    assert result.behaviours[0].gain == pytest.approx(2, rel=0.01)
    with pytest.raises(fnc.InputError, match="cannot be joined"):
        fnc.identify([u[1:], y], input=1, output=2)
