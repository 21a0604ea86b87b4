"""Training's accuracy, time and memory, and its speed beside the peers that are installed.

python benchmarks/desktop_training.py [accuracy] [epochs] [race_small] [race_large] [scale]
"""

import tempfile
from pathlib import Path

import numpy as np
from desktop_peers import anfis_toolbox, highfis, installed, torchanfis
from desktop_timing import in_new_process, run_parts, timed
from workloads import large, mackey_glass, river

from fnc.base.threads import one_blas_thread
from fnc.data import read_table
from fnc.training.learners import LEARNERS
from fnc.training.options import TrainOptions
from fnc.training.problem import make_problem
from fnc.training.structures import Structures

_MOST_EPOCHS = 100


def show(title, workload, repeats=1, unit=1, **options):
    training, seconds = timed(lambda: workload.fit(**options), repeats)
    error = workload.test_rmse(training.model.evaluate(workload.test_x)) / unit
    print(f"{title:34} test RMSE {error:.5f}  {seconds:6.3f} s  {training.structure}")


def accuracy():
    series = mackey_glass()
    shifted = series.rescaled(300, 4000)
    show("Mackey-Glass, terms=2", series, 5, terms=2)
    show("  x 300 + 4000 (RMSE / 300)", shifted, 5, 300, terms=2)
    show("Mackey-Glass, no options", series)
    show("  x 300 + 4000 (RMSE / 300)", shifted, 1, 300)
    show("river, increasing", river(), 3, increasing="stage")
    show("river, increasing, terms=7", river(), 3, increasing="stage", terms=7)
    show("Large, terms=3", large(), terms=3)
    show("Large, no options", large())


def learn(workload, terms, epochs, method="hybrid"):
    """The learning rule alone, as a peer runs it: `fit` would also validate the ridge.

    Returns what gives the test RMSE.
    """
    with one_blas_thread():
        names = [*workload.inputs, workload.output]
        problem = make_problem(workload.x, workload.y[:, None], names, [""] * len(names), order=1)
        network = Structures(problem, TrainOptions(terms=terms)).asked_for()
        learner = LEARNERS[method](network, problem.rows, None, network.partition.start, 1e-8)
        for _ in range(epochs):
            learner.step()

    def test_rmse():
        rows = problem.scaled(workload.test_x, workload.test_y[:, None])
        return problem.physical(network.errors(learner.theta, learner.offsets, rows))[0]

    return test_rmse


def epoch_seconds(train, workload, terms, count, repeats):
    """From the difference of two runs, which leaves set-up out."""
    short = timed(lambda: train(workload, terms, 1), 2)[1]
    long = timed(lambda: train(workload, terms, 1 + count), repeats)[1]
    return (long - short) / count


def epochs():
    for title, workload, terms, own_count, count, repeats in (
        ("Mackey-Glass, 16 rules", mackey_glass(), 2, 1000, 100, 5),
        ("Large, 81 rules", large(), 3, 30, 3, 2),
    ):
        own = epoch_seconds(learn, workload, terms, own_count, 5)
        print(f"{title}: fnc {1e3 * own:.3f} ms per hybrid epoch")
        for train in installed(torchanfis, anfis_toolbox, highfis):
            peer = epoch_seconds(train, workload, terms, count, repeats)
            print(f"  {train.__name__} {1e3 * peer:.2f} ms: {peer / own:.1f} times as long")


def time_to(workload, terms, rmse):
    """The fewest epochs of variable projection that reach a test RMSE, and their time."""
    for count in range(_MOST_EPOCHS):
        if learn(workload, terms, count, "varpro")() <= rmse:
            return count, timed(lambda n=count: learn(workload, terms, n, "varpro"), 5)[1]
    return _MOST_EPOCHS, np.inf


def peer_result(train, workload, terms, count):
    predict, seconds = timed(lambda: train(workload, terms, count))
    return workload.test_rmse(predict(workload.test_x)), seconds, count


def race(title, workload, terms, budgets):
    """Each peer's best test RMSE among its budgets of epochs, and how soon fnc gets there."""
    training, whole = timed(lambda: workload.fit(terms=terms), 3)
    error = workload.test_rmse(training.model.evaluate(workload.test_x))
    print(f"{title}: fnc's whole fit, with validation, reaches {error:.5f} in {whole:.3f} s")
    for train in installed(*budgets):
        train(mackey_glass(), 2, 1)  # its imports are not timed
        rmse, peer, count = min(peer_result(train, workload, terms, n) for n in budgets[train])
        own_count, own = time_to(workload, terms, rmse)
        print(
            f"  {train.__name__} {rmse:.5f} in {count} epochs, {peer:.2f} s; "
            f"fnc in {own_count} epochs, {1e3 * own:.1f} ms: {peer / own:.0f} times as long"
        )


def race_small():
    budgets = {torchanfis: (250, 500, 1000), anfis_toolbox: (25, 50, 100), highfis: (250, 1000)}
    race("Mackey-Glass, 16 rules", mackey_glass(), 2, budgets)


def race_large():
    budgets = {torchanfis: (30, 60), anfis_toolbox: (20,), highfis: (5, 50)}
    race("Large, 81 rules", large(), 3, budgets)


def scale():
    for code in (
        "show('200,000 rows, terms=3', large(200_000), terms=3)",
        "show('200,000 rows, no options', large(200_000))",
        "show('1,000 rules', large(), terms=(10, 5, 5, 4))",
    ):
        arguments = ["-c", f"from desktop_training import *; {code}"]
        output, _, cpu, megabytes = in_new_process(arguments, Path(__file__).parent)
        print(f"{output}{'':34} {cpu:.1f} s of CPU, peak memory {megabytes:.0f} MB")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log.csv"
        values = np.random.default_rng(0).normal(size=(1_000_000, 3))
        np.savetxt(log, values, "%.6f", ",", header="a,b,c", comments="")
        print(f"reading 1,000,000 rows of 3 columns: {timed(lambda: read_table(log))[1]:.2f} s")


if __name__ == "__main__":
    run_parts(scale, accuracy, epochs, race_small, race_large)  # a child inherits our peak memory
