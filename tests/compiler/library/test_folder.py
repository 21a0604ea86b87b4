import json
import os
import subprocess
import sys
from types import SimpleNamespace
from zipfile import ZipFile

import pytest

import fnc
from fnc.compiler.library.contents import library_files
from fnc.compiler.library.folder import add_files, read_folder
from tests.compiler.library.samples import FAN, copy_of, sample


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_another_process_with_no_compiler_writes_the_same_bytes(tmp_path):
    model = sample("hold").with_suffix(".fll")
    elsewhere = {"PATH": "", "PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}
    command = [sys.executable, "-m", "fnc", "generate", model, "-o", tmp_path]
    subprocess.run(command, env=os.environ | elsewhere, check=True)
    assert contents(tmp_path) == contents(sample("hold"))


def test_src_holds_only_the_controller_and_the_zip_is_the_arduino_library():
    files = contents(sample("fan"))
    assert sorted(path for path in files if path.startswith("src/")) == ["src/fan.c", "src/fan.h"]
    with ZipFile(sample("fan") / "fan.zip") as archive:
        assert {"fan/library.properties", "fan/src/fan.c"} <= set(archive.namelist())
        for entry in archive.infolist():
            assert archive.read(entry) == files[entry.filename.removeprefix("fan/")]
            assert entry.date_time == (1980, 1, 1, 0, 0, 0)


def test_the_manifests_have_the_fields_that_their_tools_require():
    lines = (sample("fan") / "library.properties").read_text().splitlines()
    arduino = dict(line.split("=", 1) for line in lines)
    required = {"name", "version", "author", "maintainer", "sentence", "paragraph", "url"}
    assert required <= arduino.keys()
    platformio = json.loads((sample("fan") / "library.json").read_text())
    assert (platformio["name"], platformio["version"]) == (arduino["name"], arduino["version"])
    assert platformio["headers"] == arduino["includes"] == "fan.h"


def test_the_readme_has_the_ports_the_period_and_any_measured_cost():
    library = read_folder(sample("pid"))
    readme = library_files(library)["README.md"]
    assert "| `in.reference` | reference |  | 0 to 10 | `int16_t` |" in readme
    assert "every 20 ms" in readme
    figures = {"cost": 1234, "cost_unit": "cycles", "flash_bytes": 2345, "ram_bytes": 56}
    measured = SimpleNamespace(target="uno", compiler="avr-gcc 5", **figures)
    measured.call = SimpleNamespace(optimise="-O2")
    row = "| 1,234 cycles | 2,345 bytes | 56 bytes |"
    assert row in library_files(library, measured)["README.md"]
    assert "cycles" not in readme


def test_names_stay_text(tmp_path):
    model = fnc.load(sample("fan").with_suffix(".fll"))
    first = model.inputs[0].replace(name="a|b <i>*/\n#error", unit="`m`\\")
    fnc.generate(model.replace(inputs=(first, model.inputs[1])), tmp_path)
    assert r"| a\|b \<i\>\* / #error | \`m\` |" in (tmp_path / "README.md").read_text()
    sketch = (tmp_path / "examples/Control/Control.ino").read_text()
    assert "//   A0, a|b <i>* / #error: 0 V is 0 `m`, and full scale is 40 `m`.\n" in sketch


def test_a_readme_of_the_users_is_not_replaced(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    (tmp_path / "fan.fll").write_bytes(FAN.encode())
    with pytest.raises(fnc.InputError, match=r"README\.md: fnc did not write"):
        fnc.generate(tmp_path / "fan.fll", tmp_path)
    assert contents(tmp_path) == {"README.md": b"mine", "fan.fll": FAN.encode()}


def test_edited_files_of_one_name_are_all_kept(tmp_path):
    folder = copy_of("fan", tmp_path)
    (folder / "CMakeLists.txt").write_text("one")
    (folder / "zephyr/CMakeLists.txt").write_text("two")
    fnc.generate(sample("fan").with_suffix(".fll"), folder)
    assert sorted(contents(folder / "edited").values()) == [b"one", b"two"]


def test_added_files_last_until_the_folder_is_generated_again(tmp_path):
    folder = copy_of("fan", tmp_path)
    (folder / "README.md").write_text("edited")
    assert add_files(folder, {"firmware/uno/fan.hex": b"old"}) == []
    assert add_files(folder, {"firmware/uno/fan.hex": b"new"}) == []
    assert (folder / "firmware/uno/fan.hex").read_bytes() == b"new"
    assert (folder / "README.md").read_text() == "edited"
    (folder / "mine.hex").write_text("mine")
    with pytest.raises(fnc.InputError, match="did not write"):
        add_files(folder, {"mine.hex": b""})
    fnc.generate(sample("fan").with_suffix(".fll"), folder)
    assert not (folder / "firmware").exists()
    assert (folder / "edited/README.md.old").read_text() == "edited"


def test_an_edited_listing_is_kept(tmp_path):
    folder = copy_of("fan", tmp_path)
    edited = (folder / "fnc.json").read_text().replace('"name": "fan"', '"name":  "fan"')
    (folder / "fnc.json").write_bytes(edited.encode())
    fnc.generate(sample("fan").with_suffix(".fll"), folder)
    assert contents(folder / "edited") == {"fnc.json.old": edited.encode()}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_links_and_modes_stay(tmp_path):
    folder, model = copy_of("fan", tmp_path), sample("fan").with_suffix(".fll")
    for path in ("README.md", "src/fan.c"):
        (folder / path).symlink_to((folder / path).rename(tmp_path / path.replace("/", "_")))
    (folder / "library.json").chmod(0o600)
    fnc.generate(model, folder, name="other")
    assert (folder / "README.md").is_symlink() and (folder / "src/fan.c").is_symlink()
    assert "other.h" in (tmp_path / "README.md").read_text()
    assert (folder / "library.json").stat().st_mode & 0o777 == 0o600
    (tmp_path / "README.md").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(fnc.InputError, match=r"README\.md: this is a link"):
        fnc.generate(model, folder)
    assert contents(tmp_path) == before
