"""Libraries whose names would hide one of Arduino's headers, or cannot be files on Windows."""

import json
import re
from pathlib import PureWindowsPath
from zipfile import ZipFile

import pytest

import fnc
from fnc.base import filenames
from fnc.base.filenames import FileNames, file_names
from tests.compiler.library.samples import pid
from tests.compiler.library.support import ARDUINO, built_for_uno
from tests.support import unavailable


def test_no_header_of_arduinos_avr_libraries_is_hidden():
    if not (headers := list(ARDUINO.glob("arduino/avr/libraries/*/src/*.h"))):
        unavailable("arduino-core-avr is not installed")
    for header in headers:
        for name in (header.stem, header.stem.lower()):
            assert file_names(name).header.lower() != header.name.lower()


@pytest.mark.parametrize(("name", "source"), [("Servo", "Servo.c"), ("aux", "aux_controller.c")])
def test_the_files_are_renamed_and_the_symbols_are_not(name, source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = fnc.build(pid(), name=name, target="host").folder
    other = f"{name}_controller"
    assert sorted(file.name for file in (folder / "src").iterdir()) == [source, f"{other}.h"]
    assert f" {name}_step(" in (folder / f"src/{other}.h").read_text("utf-8")
    assert f"name={other}\n" in (folder / "library.properties").read_text("utf-8")
    assert json.loads((folder / "library.json").read_text("utf-8"))["name"] == other
    verification = fnc.verify(folder, target="host")
    assert verification.ok and verification.as_printed
    for target in ("microbit", "arduino"):
        fnc.deploy(folder, target=target, dry_run=True)
    with ZipFile(folder / f"{other}.zip") as archive:
        paths = [*tmp_path.rglob("*"), *archive.namelist()]
    parts = {part for path in paths for part in PureWindowsPath(path).parts}
    assert not any(re.match(r"aux(\.|$)|servo\.h$", part.lower()) for part in parts)
    for file in folder.rglob("*"):
        if file.suffix in (".c", ".ino", ".md", ".txt", ".json", ".properties"):
            named = re.findall(rf"\b{name}\.(?:h|zip|c)\b", file.read_text("utf-8"))
            assert set(named) <= {source}, file


def test_a_sketch_builds_with_it(tmp_path):
    fnc.generate(pid(), tmp_path / "wire", name="wire")
    assert built_for_uno(tmp_path / "wire/wire_controller.zip", "Control", tmp_path).is_file()


def test_a_folder_with_the_plain_names_opens_and_is_renamed_when_generated(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(filenames, "_ARDUINO_HEADERS", "")
        fnc.generate(pid(), tmp_path, name="servo")
    assert filenames.names_in(tmp_path, "servo") == FileNames("servo", "servo")
    verification = fnc.verify(tmp_path, target="host")
    assert verification.ok and verification.as_printed and not verification.changed
    assert fnc.deploy(tmp_path, target="microbit", dry_run=True).ok
    fnc.generate(pid(), tmp_path, name="servo")
    assert not (tmp_path / "src/servo.h").exists() and not (tmp_path / "servo.zip").exists()
