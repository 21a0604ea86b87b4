"""Counts and sizes are deterministic, so none may grow by more than 5% unnoticed.

After a change that is meant, run `python -m benchmarks.chip --record`.
"""

import json

import pytest

from benchmarks import chip
from tests.compiler.support import target
from tests.support import shared, unavailable


@pytest.mark.parametrize("name", chip.WORKLOADS)
def test_nothing_has_grown(name):
    shared("benchmarks")
    for core in chip.CORES:
        target(core)
    recorded = json.loads(chip.RECORD.read_text())[name]
    for build, figures in chip.recorded_figures(name).items():
        if (compiler := recorded[build]["compiler"]) != figures["compiler"]:
            unavailable(f"the figures were recorded with {compiler}")
        for key in ("cost", "flash", "ram"):
            assert figures[key] <= 1.05 * recorded[build][key], (build, key)
