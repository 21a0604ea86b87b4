"""Folders as the first release generated them, less the files that verification does not read."""

import shutil
from pathlib import Path

import pytest

import fnc
from tests.compiler.support import target
from tests.verification.test_faults import plant

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["static", "memory"])
def test_it_still_verifies(name):
    result = fnc.verify(HERE / name, target=target("atmega328p").name)
    assert result.ok, result.problems


def test_an_edit_is_still_traced_to_its_stage(tmp_path):
    folder = shutil.copytree(HERE / "static", tmp_path / "fan")
    plant(folder / "src/fan.c", r"min_u16\(grade", "max_u16(grade")
    assert "first stage that differs is apply_rules" in fnc.verify(folder).problems[0]
