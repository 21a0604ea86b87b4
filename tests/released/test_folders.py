"""Folders as the first release generated them. Two lack the files that verify does not read."""

import shutil
from pathlib import Path

import pytest

import fnc
from fnc.compiler.library.folder import read_folder
from tests.compiler.support import target
from tests.verification.test_faults import plant

HERE = Path(__file__).parent
WHOLE = ["table", "narx", "neuron"]


@pytest.mark.parametrize("name", ["static", "memory"])
def test_it_still_verifies(name):
    result = fnc.verify(HERE / name, target=target("atmega328p").name)
    assert result.ok, result.problems
    said = dict(result.lines())
    assert "any bytes" not in said["Proved"]
    assert ("only for a state within its bounds" in said["Proved"]) == (name == "memory")
    assert said["Failed sensor"].startswith("NO GUARD") and "Generate" in said["Failed sensor"]


def test_an_edit_is_still_traced_to_its_stage(tmp_path):
    folder = shutil.copytree(HERE / "static", tmp_path / "fan")
    plant(folder / "src/fan.c", r"min_u16\(grade", "max_u16(grade")
    assert "first stage that differs is apply_rules" in fnc.verify(folder).problems[0]


@pytest.mark.parametrize("name", WHOLE)
def test_a_whole_folder_verifies_and_holds_the_model_that_was_saved(name):
    result = fnc.verify(HERE / name, target="host")
    assert result.ok, result.problems
    assert read_folder(HERE / name).model == fnc.load(HERE / f"models/{name}.json")


def test_generating_over_a_whole_folder_takes_no_file_for_an_edit(tmp_path):
    folder = shutil.copytree(HERE / "table", tmp_path / "table")
    fnc.generate(HERE / "models/table.json", folder)
    assert not (folder / "edited").exists()
