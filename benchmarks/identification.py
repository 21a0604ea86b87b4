"""Identification's accuracy, time and memory.

python benchmarks/identification.py [logs] [experiments] [simulated] [thin] [time] [million]
"""

import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import fnc
from fnc.data import read_table
from tests.support import SHARED
from tests.training.identification import plants
from tests.training.identification.plants import rmse

# The file, columns and rows that train; those that test; and the target.
LOGS = (
    ("motor-run1.csv pwm speed :", "motor-run2.csv pwm speed :", 2.5),
    ("heat-exchanger.csv q th :3000", "heat-exchanger.csv q th 3000:", 0.16),
    ("hair-dryer.dat 1 2 :500", "hair-dryer.dat 1 2 500:", 0.115),
    ("silverbox.csv V1 V2 40650:105712", "silverbox.csv V1 V2 105712:127400", 0.00028),
    ("cascaded-tanks.csv uEst yEst :", "cascaded-tanks.csv uVal yVal :", 0.25),
    ("emps.mat vir qm :", "emps-pulses.mat vir qm :", 0.004),
    ("tclab-2x2-a.txt 2,3 4,5 ::3", "tclab-2x2-b.txt 2,3 4,5 :", "1.4 for the first"),
    ("ball-and-beam.csv u y :500", "ball-and-beam.csv u y 500:", "poor"),
    ("tclab-step.csv Q1 T1 :", "tclab-step.csv Q1 T1 :", "usable (no test rows)"),
)


def command(log, u, y, rows, folder):
    """The model that the command writes, and a line on what it cost."""
    to = Path(folder, "model.json")
    words = ["identify", log, "--input", u, "--output", y, "--rows", rows, "-o", to]
    child = subprocess.Popen(
        [sys.executable, "-m", "fnc", *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, words
    model = fnc.load(to)
    return model, (
        f"{len(model.system.rules)} rules, {len(model.regressors)} regressors, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB"
        + ", poor"
        * model.logged.poor
    )


def logs():
    for training, testing, target in LOGS:
        (file, *choices), (test_file, u, y, rows) = training.split(), testing.split()
        with tempfile.TemporaryDirectory() as folder:
            model, cost = command(SHARED / "logs" / file, *choices, folder)
        test = read_table(SHARED / "logs" / test_file, rows).columns(f"{u},{y}".split(","))
        pairs = zip(model.follow(test, free_run=True).T, test.T[len(model.inputs) :], strict=True)
        errors = [f"{rmse(*pair, 10 if model.others else 50):.4g}" for pair in pairs]
        print(f"{file:20} {' and '.join(errors)} (target {target}); {cost}", flush=True)


def experiments():
    """One-step checking RMSE on the third-order plant. The checking rows choose nothing."""

    def noisy(rng, u, period, pole=2.0):
        clean = np.column_stack([u, plants.third_order(u, period, pole)])
        return clean + rng.uniform(-0.01, 0.01, clean.shape)

    def step(rng):
        return [noisy(rng, np.ones(26), 0.6, pole) for pole in (2.0, 2.05)]

    def prbs(rng):
        from scipy.signal import max_len_seq

        bits = np.roll(max_len_seq(9)[0], rng.integers(511)).astype(float)
        return np.split(noisy(rng, bits, 1.0), [256])

    classic = {"delay": 0, "input_lags": 1, "output_lags": 3, "one_step": True}
    for make, seeds in ((step, 100), (prbs, 10)):
        for title, options in (("no options", {}), ("u(n), y(n-1..3)", classic)):
            errors = []
            for seed in range(seeds):
                log, check = make(np.random.default_rng(seed))
                model = fnc.identify(log, input=1, output=2, **options).model
                errors.append(rmse(model.follow(check, False), check[:, 1], max(model.depth, 3)))
            print(f"{make.__name__}, {title}: median of {seeds}: {np.median(errors):.4f}")


def simulated():
    """Free-run RMSE on an unseen log, over that of least-squares ARX."""
    for rows, noise in ((1500, 0.02), (600, 0.2), (300, 0.05)):
        ratios = {}
        for number, plant in enumerate([*plants.PLANTS, "closed loop", "drifting"]):
            rng = np.random.default_rng([100, number, rows])
            log, unseen = (plants.any_log(plant, rng, size, noise) for size in (rows, 1500))
            model = fnc.identify(log, input=1, output=2).model
            error = rmse(model.follow(unseen, True), unseen[:, 1])
            ratios[plant] = error / plants.arx_rmse(log, unseen)
        print(f"{rows} rows, {noise:.0%} noise:", *(f"{p} {r:.2f};" for p, r in ratios.items()))


def thin():
    """Two heaters, logged for 200 rows with three steps each, against an unseen log."""
    ratios = []
    for seed in range(100, 120):
        rng = np.random.default_rng(seed)
        log, unseen = (plants.two_heaters(rng, 200, moves)[:, :3] for moves in (3, 6))
        result = fnc.identify(log, input=[1, 2], output=3)
        runs = result.model.follow(unseen, True), plants.plain_arx_run(log, unseen)
        own, arx = (rmse(run, unseen[:, -1], 10) for run in runs)
        ratios.append((own / arx, result.poor))
    misses = sum(ratio > 1.15 and not poor for ratio, poor in ratios)
    median = np.median([ratio for ratio, _ in ratios])
    print(f"thin logs: median {median:.2f} of ARX's error; {misses} of 20 over 1.15 and not poor")


def time():
    for plant in ("first order", "valve", "tank", "integrating"):
        with tempfile.TemporaryDirectory() as folder:
            log = plants.log(plant, np.random.default_rng(0), 5000)
            np.savetxt(Path(folder, "log.csv"), log, "%.6f", ",")
            print(
                f"5,000 rows, {plant}:", command(Path(folder, "log.csv"), "1", "2", ":", folder)[1]
            )


def million():
    rng = np.random.default_rng(0)
    log, unseen = (plants.log("valve", rng, rows) for rows in (1_000_000, 5000))
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "log.csv"), log, "%.6f", ",")
        model, cost = command(Path(folder, "log.csv"), "1", "2", ":", folder)
    share = rmse(model.follow(unseen, True), unseen[:, 1]) / unseen[:, 1].std()
    print(f"a million samples, 2% noise: error {share:.1%}; {cost}")


if __name__ == "__main__":
    logging.disable()
    for part in (logs, experiments, simulated, thin, time, million):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
