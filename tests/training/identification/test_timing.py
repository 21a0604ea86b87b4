"""A time column is checked against the period, however it is named and written."""

from datetime import datetime, timedelta

import numpy as np
import pytest

import fnc
from fnc.cli import main
from fnc.data import read_table
from fnc.training.identification.timing import check_times, clock_of
from tests.support import shared
from tests.training.identification import plants

TICKS = np.arange(300)
RNG = np.random.default_rng(0)


def written(form, step=0.1, start=datetime(2024, 1, 31, 23, 59, 45)):
    return [form.format(start + timedelta(seconds=step * int(k))) for k in TICKS]


def checked(columns, period):
    return check_times(read_table(columns), [], period, [])


def sample_period(table, column, notes, stated=None):
    return clock_of(table, column, [], stated, notes).period


def clock(columns, stated):
    return clock_of(read_table(columns), None, [], stated, [])


SECONDS = "time t Time TIME time_s time/s timestamp elapsed Zeit seconds t_sec pc_time T"
COLUMNS = [
    *((name, 0.1 * TICKS, 0.1) for name in [*SECONDS.split(), "Time (s)", "Elapsed Time"]),
    *((name, 1232 + 20 * TICKS, 0.02) for name in ["time", "t", "millis()", "timems", "ms"]),
    *((name, 0.1 * TICKS, 0.1) for name in ["Sample time (s)", "Time (secs.)", "tout", "X_Value"]),
    *((name, 3 + 20 * TICKS, 0.02) for name in ["ticks_ms", "tick_ms", "loop (ms)", "SampleTime"]),
    ("sample_time", 0.1 * TICKS, 0.1),
    ("time", 1_500_000_000 + 50 * TICKS, 0.00005),  # micros(), where Unix time is too
    ("time_ms", 250 * TICKS % 2**16, 0.25),
    ("time", written("{:%M:%S}.0", 1), 1),  # across the hour
    ("time", written("{:%M:%S}", 1), 1),
    ("time", written("{:%I:%M:%S}", 60), 60),
    ("time", 4_294_000_000 + 5000 * TICKS, 0.005),
    ("micros", (4_294_000_000 + 5000 * TICKS) % 2**32, 0.005),
    ("timestamp", 45355.5 + TICKS / 1440, 60),
    ("time_min", 0.5 * TICKS, 30),
    ("timestamp", 1.7e9 + 5 * TICKS, 5),
    ("timestamp", 1.7e12 + 100 * TICKS, 0.1),
    ("time", written("{:%H:%M:%S.%f}"), 0.1),
    ("time", written("{:%M:%S.%f}", start=datetime(2024, 1, 1)), 0.1),
    ("time", written("{:%I:%M:%S %p}", 2), 2),
    ("time", written("{:%H:%M}", 60), 60),
    ("when", written("{:%Y-%m-%dT%H:%M:%S.%f+02:00}"), 0.1),
    ("Datum", written("{:%d.%m.%Y %H:%M:%S,%f}"), 0.1),
    ("date", written("{:%m/%d/%Y %H:%M}", 3600), 3600),
    ("date", written("{:%d/%m/%Y}", 86400), 86400),
    ("date", np.datetime64("2024-01-31T23:59") + np.timedelta64(500, "ms") * TICKS, 0.5),
]


@pytest.mark.parametrize(("name", "stamps", "period"), COLUMNS)
def test_a_time_column_is_found_and_checked(name, stamps, period):
    assert checked({name: stamps}, period) == name
    with pytest.raises(fnc.InputError, match=f"is {period / 10:g} s, but .*{period:g} s"):
        checked({name: stamps}, period / 10)
    for stated in (period, None):
        with pytest.raises(fnc.InputError, match="row 200: a gap"):
            checked({name: np.delete(stamps, 200)}, stated)
        assert clock({name: np.delete(stamps, 200)}, stated).places.tolist() == [
            *np.delete(TICKS, 200)
        ]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sample", TICKS),
        ("t", TICKS),
        ("time_step", TICKS),
        ("T", 20 + 30 * (1 - np.exp(-TICKS / 400))),
        ("T", np.round(20 + TICKS / 40)),
        ("t", 20 + RNG.normal(0, 1, 300)),
        ("Tout", 20 + 30 * (1 - np.exp(-TICKS / 100))),
        ("loop_us", RNG.integers(900, 1100, 300)),
        ("speed (m/s)", 0.1 * TICKS),
        ("level_min", 0.1 * TICKS),
        ("on_time", np.cumsum(RNG.random(300))),
        ("sample_time", np.full(300, 0.5)),
        ("state", ["on", "off"] * 150),
    ],
)
def test_other_columns_are_not_taken_for_time(name, values):
    assert checked({name: values}, 0.25) is None


def test_a_column_of_dates_yields_to_one_of_times():
    assert checked({"date": written("{:%F}"), "clock": written("{:%T.%f}")}, 0.1) == "clock"


@pytest.mark.parametrize("share", [0.02, 0.1, 0.2, 0.3, 0.5])
@pytest.mark.parametrize("stated", [0.1, None])
@pytest.mark.parametrize("name", ["time", "t", "Sample time (s)", "tout"])
def test_rows_lost_at_random_leave_their_places(name, share, stated):
    for seed in range(20):
        kept = np.random.default_rng(seed).random(1000) > share
        rows = np.flatnonzero(kept)
        assert np.array_equal(clock({name: rows / 10}, stated).places, rows - rows[0])


@pytest.mark.parametrize("kept", ["110", "11110", "1111111110", "11100", "1" * 39 + "0"])
@pytest.mark.parametrize("jitter", [0, 0.03])
@pytest.mark.parametrize("name", ["time", "t"])
def test_rows_lost_at_regular_intervals_leave_their_places(name, jitter, kept):
    rows = np.flatnonzero(np.resize([digit == "1" for digit in kept], 400))
    times = rows / 10 + np.random.default_rng(1).uniform(0, jitter, len(rows))
    for stated in (0.1, None):
        assert np.array_equal(clock({name: times}, stated).places, rows)


@pytest.mark.parametrize("later", [0.06, 0.08, 0.125, 0.15, 0.2])
@pytest.mark.parametrize("row", [40, 150, 225, 270])
@pytest.mark.parametrize("name", ["time", "t"])
def test_a_change_of_rate_keeps_every_row_at_its_time(name, row, later):
    times = np.cumsum(np.where(row > TICKS, 0.1, later))
    scaled = (times - times[0]) / np.ptp(times)
    for stated in (0.1, None):
        found = clock({name: times}, stated)
        assert found.places / found.places[-1] == pytest.approx(scaled, abs=0.002)
        with pytest.raises(fnc.InputError, match="a controller takes one row a period"):
            checked({name: times}, stated)


@pytest.mark.parametrize("tick", [1 / 64, 0.001, 1])
@pytest.mark.parametrize("ticks", [0.1, 1 / 6, 0.64, 0.9, 1.05, 1.2, 1.28, 1.5, 1.6, 1.9, 2.5, 3.2])
@pytest.mark.parametrize("rows", [60, 1000])
def test_a_coarse_clock_agrees_with_the_true_period(rows, ticks, tick):
    rng = np.random.default_rng(2)
    for jitter in (0, 0.1):
        exact = ticks * np.arange(rows) + rng.random() + rng.uniform(0, jitter, rows)
        assert checked({"time": np.floor(exact) * tick}, ticks * tick) == "time"


@pytest.mark.parametrize("ticks", [1.1, 1.2, 1.28, 1.5, 1.6])
@pytest.mark.parametrize("row", range(150, 155))
def test_a_coarse_clock_does_not_hide_a_lost_row(row, ticks):
    with pytest.raises(fnc.InputError, match="rows are missing"):
        checked({"time": np.delete(np.floor(ticks * TICKS + 0.01), row)}, ticks)


def test_only_the_windows_clock_is_known_to_be_coarse():
    windows = read_table({"time": np.round(np.floor(1.28 * TICKS) / 64, 3)})
    assert sample_period(windows, "time", []) == pytest.approx(0.02, rel=0.01)
    coarse = clock({"time": np.floor(1.2 * TICKS)}, None)  # taken as lost rows, at the right pace
    assert coarse.places * coarse.period == pytest.approx(1.2 * TICKS, abs=1)


@pytest.mark.parametrize(
    ("times", "period"),
    [
        (np.round(TICKS / 30, 2), 1 / 30),
        (np.round(TICKS * 0.0125, 2), 0.0125),
        (TICKS // 3 * 0.03 + TICKS % 3 * 1e-4, 0.01),  # stamped in bunches
        (written("{:%m/%d/%Y %H:%M}", 10), 10),
        (np.floor(np.floor(TICKS / 1.024 + 0.5) * 1.024), 0.001),  # Arduino's millis()
        (np.cumsum(0.1 + RNG.exponential(0.005, 300)), 0.105),  # paced by sleep()
        (np.cumsum(RNG.uniform(0.8, 1.2, 300)), 1),
    ],
)
def test_uneven_stamps_are_not_lost_rows(times, period):
    assert checked({"time": times}, period) == "time"


@pytest.mark.parametrize("step", [5, 100, 20_000])
def test_whole_counts_with_no_unit_are_asked_about(step):
    table = read_table({"time": 1232 + step * TICKS})
    with pytest.raises(fnc.InputError, match=f"no unit.*{step / 1000:g} s if it is in millis"):
        sample_period(table, "time", [])
    assert sample_period(table, "time", [], step / 1000) == step / 1000


@pytest.mark.parametrize("times", [5123 + TICKS, 5 * TICKS + RNG.uniform(0, 0.05, 300)])
def test_stamps_like_a_boards_clock_are_asked_about(times):
    with pytest.raises(fnc.InputError, match=r"no unit.*milliseconds"):
        sample_period(read_table({"time": times}), "time", [])


@pytest.mark.parametrize(("step", "rows"), [(1, ":"), (1, "200:"), (0.1, ":"), (2.5, ":")])
def test_assumed_seconds_are_reported(step, rows):
    for name, is_assumed in (("time", True), ("time (s)", False)):
        table, notes = read_table({name: step * TICKS}).pick_rows(rows), []
        assert sample_period(table, 1, notes) == step
        assert ["in seconds" in note and "--period" in note for note in notes] == [
            True
        ] * is_assumed


@pytest.mark.parametrize(
    ("log", "period", "words"),
    [
        ("whole.csv", "0.01", "is 0.01 s, but by the column 'time' rows are 0.1 s apart"),
        ("log.csv", "0.2", "The two disagree"),
    ],
)
def test_the_command_refuses_with_status_2(log, period, words, tmp_path, capsys):
    options = f"--input u --output y --period {period} -o".split()
    with pytest.raises(SystemExit) as stop:
        main(["identify", str(shared(f"faults/gaps/{log}")), *options, str(tmp_path / "p.json")])
    assert stop.value.code == 2 and words in capsys.readouterr().err


def test_a_project_and_eval_check_it_too(tmp_path):
    u, y = plants.log("first order", RNG, 300).T
    columns = np.column_stack([100 * TICKS, u, y])
    np.savetxt(tmp_path / "log.csv", columns, delimiter=",", header="Time [ms],u,y", comments="")
    table = '[identify]\nlog = "log.csv"\ninput = "u"\noutput = "y"\nperiod = 1\n'
    (tmp_path / "fnc.toml").write_text(table)
    with pytest.raises(fnc.InputError, match="disagree"):
        fnc.build(tmp_path)
    model = fnc.identify({"u": u, "y": y}, input="u", output="y", period=1, rules=1).model
    with pytest.raises(fnc.InputError, match="disagree"):
        fnc.eval(model, tmp_path / "log.csv")
