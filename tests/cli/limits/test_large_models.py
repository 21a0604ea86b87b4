"""Models that are large, but within the limits, are generated under the same cap on memory."""

import itertools
import resource

import numpy as np
import pytest

import fnc
from tests.cli.limits.support import capped

CAPS = {resource.RLIMIT_DATA: 1_000_000_000, resource.RLIMIT_CPU: 120}  # with numba's compiling


def design(inputs, terms, premises, **options):
    names = [f"t{k}" for k in range(terms)]
    random = np.random.default_rng(0)
    conditions = [" and ".join(f"x{i} is t{k}" for i, k in enumerate(row)) for row in premises]
    variable = {"range": (0, 1), "terms": names}
    return fnc.design(
        inputs={f"x{i}": variable | options for i in range(inputs)},
        outputs={"y": variable},
        rules=[f"if {when} then y is {random.choice(names)}" for when in conditions],
        inference="sugeno" if options else "mamdani",
    )


MODELS = {
    "1000-rules": lambda: design(3, 10, itertools.product(range(10), repeat=3)),
    "60-inputs": lambda: design(
        60, 3, np.random.default_rng(0).integers(3, size=(20, 60)), shape="gauss"
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_is_generated_and_verifies(name, tmp_path):
    fnc.export(MODELS[name](), tmp_path / "large.fis")
    done = capped(["generate", "large.fis", "-o", "out"], tmp_path, CAPS)
    assert done.returncode == 0, done.stderr
    assert fnc.verify(tmp_path / "out", target="host").ok
