"""The test firmware as a sketch. Scripts stand in for arduino-cli and PlatformIO."""

import json
import sys
from pathlib import Path

import pytest

import fnc
from fnc.verification.deployment import sketches
from fnc.verification.deployment.ports import open_port
from fnc.verification.deployment.simulators import pty, simulated_board
from fnc.verification.deployment.sketches import built_sketch, sketch_board
from fnc.verification.toolchain import find_target
from fnc.verification.toolchain.compilers import Compiler, choose_compiler
from fnc.verification.toolchain.tools import ARDUINO_BUILDER
from tests.compiler.library.samples import copy_of, pid, sample
from tests.support import tool
from tests.verification.deployment.support import board


@pytest.fixture
def only(monkeypatch):
    """Leaves only these of the tools that build sketches."""

    def leave(**programs):
        monkeypatch.setattr(sketches, "find_program", lambda tool: programs.get(tool.name))

    return leave


@pytest.fixture
def debian(only):
    board("uno")
    only(**{"arduino-builder": Path(tool("arduino-builder"))})


def test_a_sketch_verifies_on_the_real_core(debian):
    result = fnc.deploy(sample("pid"), target="arduino:avr:uno", simulate=True, vectors=50)
    assert (result.verified, result.vectors, result.compiler) == (True, 50, ARDUINO_BUILDER.name)
    assert (result.cycles, result.stack_bytes) == (None, None)
    cycles = fnc.deploy(sample("pid"), target="uno", simulate=True, vectors=50).cycles
    assert result.microseconds == pytest.approx(cycles / 16, rel=0.5)
    assert "by micros()" in str(result)


def test_a_sketch_that_is_uploaded_by_hand_shows_wrong_c_and_a_missed_period(
    debian, deploy, tmp_path
):
    fnc.generate(pid(period_s=2e-5), folder := tmp_path / "fast", name="link")
    source = folder / "src/link.c"
    source.write_text(source.read_text().replace("return flags;", "return flags ^ 64U;"))
    status, out, _ = deploy(folder, "arduino", "--dry-run", "--json")
    report = json.loads(out)
    assert (status, report["verified"], report["compiler"]) == (0, False, None)
    sketch = Path(report["files"][0])
    assert str(sketch) in report["by_hand"]
    with (
        built_sketch(sketch.parent, [], sketch_board("uno")) as built,
        simulated_board(board("uno")) as port,
    ):
        built.upload(port)
        status, out, err = deploy(folder, "arduino", "--no-flash", "--port", port, "--vectors", 9)
        assert (status, "FAILED" in out) == (1, True)
        assert "for the flags and the reference" in err
        assert "cannot meet its period of 20 us" in err
        # Its microseconds must not be taken for cycles.
        status, _, err = deploy(folder, "uno", "--no-flash", "--port", port)
        assert (status, "for another target" in err) == (1, True)


def test_a_librarys_example_builds_and_uploads(debian):
    folder, heard = sample("fan"), b""
    before = sorted(folder.rglob("*"))
    with (
        built_sketch(folder / "examples/SelfTest", [folder], sketch_board("mega2560")) as built,
        simulated_board(board("mega2560")) as port,
    ):
        built.upload(port)
        with open_port(port, 115200) as serial:
            serial.timeout = 60
            heard = serial.read_until(b"differ")
    assert b"fan: PASS" in heard
    assert sorted(folder.rglob("*")) == before


@pytest.mark.parametrize("core", ["cortex-m0plus", "rv32imc"])
def test_the_sketchs_c_compiles_cleanly_for_32_bit_cores(core, tmp_path):
    files = fnc.deploy(copy_of("pid", tmp_path), target="arduino", dry_run=True).files
    compiler = Compiler(choose_compiler(target := find_target(core)), target, tmp_path)
    sources = [file for file in files if file.suffix == ".c"]
    assert [compiler.diagnose(file, "x", ["-Os", "-Wall", "-Wextra"]) for file in sources] == [
        ""
    ] * 3


def recorder(folder, status=0):
    """A program that logs how it is called, and which files it could see."""
    script = folder / "tool"
    script.write_text(
        f"#!{sys.executable}\nimport json, os, pathlib, sys\n"
        "files = sorted(p.as_posix() for p in pathlib.Path().rglob('*.*'))\n"
        "settings = {k: v for k, v in os.environ.items() if k.startswith('PLATFORMIO_')}\n"
        "call = json.dumps([sys.argv[1:], files, settings]).replace(os.getcwd(), '.')\n"
        f"print(call, file=open({str(folder / 'log')!r}, 'a'))\n"
        f"print('Platform not installed')\nsys.exit({status})\n"
    )
    script.chmod(0o755)
    return script, lambda: [json.loads(line) for line in (folder / "log").read_text().splitlines()]


def test_what_arduino_cli_and_platformio_are_told(only, tmp_path):
    script, calls = recorder(tmp_path)
    only(**{"arduino-cli": script, "platformio": script})
    folder, fqbn = sample("fan"), "esp32:esp32:esp32:CPUFreq=80"
    for name in (fqbn, "platformio:esp32dev"):
        with built_sketch(folder / "examples/Control", [folder], sketch_board(name)) as built:
            built.upload("COM7")
    assert [" ".join(call[0]) for call in calls()] == [
        f"compile --fqbn {fqbn} --library=./lib/library0 --build-path ./output ./sketch/Control",
        f"upload --fqbn {fqbn} --port COM7 --input-dir ./output ./sketch/Control",
        "project init --board esp32dev --project-option framework=arduino",
        "run",
        "run --target upload --upload-port COM7",
    ]
    _, files, settings = calls()[-1]
    library = ("library.json", "library.properties", "src/fan.c", "src/fan.h")
    sketch = ("sketch/Control/Control.ino", "sketch/Control/fnc-link.h")
    assert files == [*(f"lib/library0/{each}" for each in library), *sketch]
    assert (settings["PLATFORMIO_SRC_DIR"], settings["PLATFORMIO_LIB_DIR"]) == (
        "./sketch/Control",
        "./lib",
    )


def test_a_missing_or_failing_tool_touches_no_board(only, deploy, tmp_path):
    folder = copy_of("fan", tmp_path)
    script, calls = recorder(tmp_path, status=1)
    with pty() as (_, port):
        only(platformio=script)  # which does not know this name
        status, _, err = deploy(folder, "esp32:esp32:esp32", "--port", port)
        assert (status, "By hand: in the Arduino IDE, open" in err) == (3, True)
        assert (folder / "firmware/esp32_esp32_esp32/fan_test/fan_test.ino").is_file()
        only(**{"arduino-cli": script})
        status, _, err = deploy(folder, "esp32:esp32:esp32", "--port", port)
    assert (status, "Platform not installed" in err, "replacing" in err) == (1, True, False)
    assert [call[0][0] for call in calls()] == ["compile"]


@pytest.mark.parametrize(
    ("target", "option", "message"),
    [
        ("esp32:esp32", "--dry-run", "is not a board's name"),
        ("platformio:--help", "--dry-run", "is not a board's name"),
        ("esp32:esp32:esp32", "--simulate", "cannot be simulated"),
        ("esp32c3", "--simulate", "cannot be simulated"),
        ("esp32", "--dry-run", "esp32:esp32:esp32"),
    ],
)
def test_bad_boards(target, option, message, deploy, tmp_path):
    status, _, err = deploy(copy_of("fan", tmp_path), target, option)
    assert (status, message in err) == (2, True)
