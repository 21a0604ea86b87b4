"""A Sugeno rule with no term for an output: MATLAB counts it, and fuzzylite leaves it out."""

import itertools
import subprocess

import numpy as np
import pytest

import fnc
from fnc.base.errors import InputError
from fnc.formats import load, read, save
from tests.formats.engines import fuzzylite, octave
from tests.support import tool

SUFFIXES = (".fis", ".fll", ".fcl", ".json")
CORNERS = [(-1, 0, 0.4), (0.1, 0.5, 0.7), (0.8, 1, 2)]  # no term covers 0.7 to 0.8
VALUES = [(80, 20), (40, 90)]  # of each output's terms
MIDDLE = 55
X = np.array([[0], [0.15], [0.25], [0.35], [0.6], [0.75], [0.9]])
# The premise, the term of each output, and the weight.
ROWS = [(1, 1, 0, 1), (2, 0, 1, 0.5), (1, 0, 0, 0.25), (3, 2, 2, 1)]


def write_fis(folder, rows, method="wtaver"):
    lines = ["[System]", "Name='two'", "Type='sugeno'", "Version=2.0", "NumInputs=1"]
    lines += ["NumOutputs=2", f"NumRules={len(rows)}", "AndMethod='prod'", "OrMethod='max'"]
    lines += ["ImpMethod='prod'", "AggMethod='sum'", f"DefuzzMethod='{method}'"]
    lines += ["[Input1]", "Name='x'", "Range=[0 1]", "NumMFs=3"]
    lines += [f"MF{n}='t{n}':'trimf',[{a} {b} {c}]" for n, (a, b, c) in enumerate(CORNERS, 1)]
    for number, values in enumerate(VALUES, 1):
        lines += [f"[Output{number}]", f"Name='y{number}'", "Range=[10 100]", "NumMFs=2"]
        lines += [f"MF{n}='c{n}':'constant',[{value}]" for n, value in enumerate(values, 1)]
    lines += ["[Rules]", *(f"{x}, {a} {b} ({weight}) : 1" for x, a, b, weight in rows)]
    (folder / "two.fis").write_text("\n".join([*lines, ""]))
    return folder / "two.fis"


def by_formula(rows, method, *, counts_all):
    answers = np.empty((len(X), 2))
    for (point, x), output in itertools.product(enumerate(X[:, 0]), range(2)):
        total = weighted = 0
        for premise, *terms, weight in rows:
            if terms[output] or counts_all:
                strength = weight * np.interp(x, CORNERS[premise - 1], [0, 1, 0])
                total += strength
                weighted += strength * (0, *VALUES[output])[terms[output]]
        divisor = total if method == "wtaver" else 1
        answers[point, output] = weighted / divisor if total else MIDDLE
    return answers


def random_rows(seed):
    rng = np.random.default_rng(seed)
    rows = [
        (rng.integers(1, 4), *rng.integers(0, 3, 2), rng.choice([1, 1, 1, 0.5, 0]))
        for _ in range(rng.integers(1, 5))
    ]
    return [*rows, (2, 1, 2, 1)]


def as_fuzzylites(path):
    path.write_text("#Code automatically generated with fuzzylite 6.0.\n" + path.read_text())
    return path


@pytest.mark.parametrize("method", ["wtaver", "wtsum"])
def test_every_rule_counts_in_float_and_in_c(tmp_path, method):
    path, right = write_fis(tmp_path, ROWS, method), by_formula(ROWS, method, counts_all=True)
    assert "a rule with no term for 'y2' concludes 0" in read(path)[1][0]
    np.testing.assert_allclose(fnc.eval(path, X), right, atol=1e-9)
    np.testing.assert_allclose(fnc.eval(path, X, fixed=True), right, atol=0.09)
    assert fnc.build(path, tmp_path / "c").ok


def test_no_row_can_name_the_added_term(tmp_path):
    with pytest.raises(InputError, match="missing term: number 3 of 'y2'"):
        load(write_fis(tmp_path, [(1, 1, 0, 1), (2, 1, 3, 1)]))


@pytest.mark.parametrize("method", ["wtaver", "wtsum"])
@pytest.mark.parametrize("counts_all", [True, False])
def test_both_meanings_survive_any_two_exports(tmp_path, method, counts_all):
    refused = 0
    for seed in range(12):
        rows = random_rows(seed)
        path = write_fis(tmp_path, rows, method)
        source = load(path if counts_all else as_fuzzylites(path))
        right = by_formula(rows, method, counts_all=counts_all)
        for route in itertools.product(SUFFIXES, repeat=2):
            model = source
            try:
                for suffix in route:
                    save(model, tmp_path / f"out{suffix}")
                    model = load(tmp_path / f"out{suffix}")
            except InputError as error:
                assert suffix == ".fis" and "every rule counts for every Sugeno" in str(error)
                refused += 1
            np.testing.assert_allclose(model.evaluate(X), right, atol=1e-9)
    assert (refused == 0) == counts_all


def test_rules_of_equal_strength_share_a_row(tmp_path):
    rows = [(1, 1, 0, 1), (2, 2, 1, 0.5), (1, 0, 2, 1)]
    save(load(as_fuzzylites(write_fis(tmp_path, rows))), tmp_path / "out.fis")
    assert (tmp_path / "out.fis").read_text().endswith("\n1, 1 2 (1) : 1\n2, 2 1 (0.5) : 1\n")


def test_a_sum_that_always_fires_may_have_gaps(tmp_path):
    rows = [(1, 1, 1, 1), (-1, 2, 2, 1), (2, 1, 0, 1)]
    model = load(as_fuzzylites(write_fis(tmp_path, rows, "wtsum")))
    save(model, tmp_path / "out.fis")
    np.testing.assert_allclose(load(tmp_path / "out.fis").evaluate(X), model.evaluate(X))


def test_other_tools_give_matlabs_answer_for_our_exports(tmp_path):
    model, fires = load(write_fis(tmp_path, ROWS)), X[:, 0] != 0.75
    right = by_formula(ROWS, "wtaver", counts_all=True)[fires]
    for suffix in (".fis", ".fll", ".fcl"):
        save(model, tmp_path / f"out{suffix}")
        np.testing.assert_allclose(fuzzylite(tmp_path / f"out{suffix}", X[fires]), right, atol=1e-9)
    (found,) = octave(tmp_path, [(tmp_path / "out.fis", X[fires])])
    np.testing.assert_allclose(found, right, atol=1e-9)


def test_a_fis_that_fuzzylite_wrote_means_what_fuzzylite_says(tmp_path):
    rows, path = [ROWS[0], ROWS[1], ROWS[3]], tmp_path / "theirs.fis"
    ours, x = write_fis(tmp_path, rows), X[[1, 2, 3, 6]]
    command = [tool("fuzzylite"), "-i", ours, "-if", "fis", "-o", path, "-of", "fis"]
    subprocess.run(command, check=True, capture_output=True, timeout=60)
    right, written = fuzzylite(path, x), path.read_text()
    with_its_key = ours.read_text().replace("Name='y1'", "Name='y1'\nDefault=nan")
    for text in (written, written[written.index("[System]") :], with_its_key):
        path.write_text(text)
        np.testing.assert_allclose(load(path).evaluate(x), right, atol=1e-9)
