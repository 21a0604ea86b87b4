"""What differs on Windows and macOS, with their files and their errors played here."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from serial import SerialException

import fnc
from fnc.verification.deployment import ports, shells
from fnc.verification.deployment.flashing import flash_command
from fnc.verification.toolchain import find_target
from fnc.verification.toolchain.tools import ARDUINO_CLI, FLASHERS, GCC, PLATFORMIO, find_program

ARDUINO_TOOLS = "packages/arduino/tools"
WINDOWS = SimpleNamespace(platform="win32")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a program in an empty home."""
    for variable in ("HOME", "USERPROFILE", "PATH"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "Local"))
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path / "Program Files"))
    for variable in ("ARDUINO_DIRECTORIES_DATA", "PLATFORMIO_CORE_DIR"):
        monkeypatch.delenv(variable, raising=False)

    def put(path):
        file = tmp_path / (
            path + (".exe" if sys.platform == "win32" and "conf" not in path else "")
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o755)
        return file

    return put


@pytest.mark.parametrize(
    ("tool", "path"),
    [
        (GCC["avr"], f"Local/Arduino15/{ARDUINO_TOOLS}/avr-gcc/7.3.0-atmel3.6.1-arduino7/bin"),
        (GCC["avr"], f"Library/Arduino15/{ARDUINO_TOOLS}/avr-gcc/7.3.0-atmel3.6.1-arduino7/bin"),
        (GCC["avr"], ".platformio/packages/toolchain-atmelavr@1.70300.191015/bin"),
        (GCC["avr"], "Program Files/Arduino/hardware/tools/avr/bin"),
        (FLASHERS["esptool"], ".arduino15/packages/esp32/tools/esptool_py/5.1.0"),
        (ARDUINO_CLI, "Local/Programs/Arduino IDE/resources/app/lib/backend/resources"),
        (ARDUINO_CLI, "Applications/Arduino IDE.app/Contents/Resources/app/lib/backend/resources"),
        (PLATFORMIO, ".platformio/penv/Scripts"),
    ],
)
def test_a_tool_is_found_where_an_ide_put_it(tool, path, install):
    program = install(f"{path}/{tool.name}")
    assert find_program(tool) == program
    on_path = install(tool.name)
    assert find_program(tool) == on_path


def test_an_ides_newest_avrdude_is_given_its_configuration(install):
    def called():
        return [Path(word) for word in flash_command(find_target("uno"), "x", "COM3", None)[:3]]

    for folder, program, configuration in (
        (".platformio/packages/tool-avrdude", "avrdude", "avrdude.conf"),
        (".platformio/packages/tool-avrdude", "bin/avrdude", "avrdude.conf"),
        (f".arduino15/{ARDUINO_TOOLS}/avrdude/6.3.0-arduino9", "bin/avrdude", "etc/avrdude.conf"),
        (f".arduino15/{ARDUINO_TOOLS}/avrdude/6.3.0-arduino17", "bin/avrdude", "etc/avrdude.conf"),
    ):
        expected = [
            install(f"{folder}/{program}"),
            Path("-C"),
            install(f"{folder}/{configuration}"),
        ]
        assert called() == expected


def test_no_tool_is_taken_from_the_current_folder(install, tmp_path, monkeypatch):
    install(f"work/Arduino15/{ARDUINO_TOOLS}/avrdude/1/bin/avrdude")
    install("work/packages/tool-avrdude/avrdude")
    install("work/avrdude")
    monkeypatch.delenv("LOCALAPPDATA")
    monkeypatch.chdir(tmp_path / "work")
    assert find_program(FLASHERS["avrdude"]) is None


@pytest.mark.parametrize(
    ("cause", "message"),
    [
        (FileNotFoundError(2, "Das System kann die Datei nicht finden."), "there is no such port"),
        (PermissionError(13, "Access is denied."), "another program is using this port"),
        (OSError(22, "The semaphore timeout period has expired."), "semaphore timeout"),
    ],
)
def test_the_errors_of_a_port_on_windows(cause, message, monkeypatch):
    def refuse(port, *arguments, **keys):  # in the words of pyserial's serialwin32.py
        raise SerialException(f"could not open port {port!r}: {cause!r}")

    monkeypatch.setattr(ports, "sys", WINDOWS)
    monkeypatch.setattr(ports, "Serial", refuse)
    with pytest.raises(fnc.InputError, match=message):
        ports.open_port("COM3", 115200)


@pytest.mark.parametrize(
    ("platform", "listed", "given"),
    [
        ("darwin", "/dev/cu.usbmodem1103", "/dev/tty.usbmodem1103"),
        ("win32", "COM12", "com12"),
        ("win32", "COM12", "\\\\.\\COM12"),
    ],
)
def test_each_name_of_a_port_finds_its_probe(platform, listed, given, monkeypatch):
    if sys.platform == "win32" != platform:
        pytest.skip("its paths are not those of Windows")
    devices = {listed + "1": "other", listed: "ours"}
    found = [SimpleNamespace(device=name, serial_number=serial) for name, serial in devices.items()]
    monkeypatch.setattr(ports, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(ports, "comports", lambda: found)
    assert ports.probe_of(given) == "ours"


def test_a_command_is_quoted_for_windows(monkeypatch):
    monkeypatch.setattr(shells, "sys", WINDOWS)
    command = ["openocd", "-c", "adapter serial 1; exit", "-f", "board/x.cfg"]
    assert shells.typed_in(Path("D:\\R&D\\fan"), command) == [
        'pushd "D:\\R&D\\fan"',
        'openocd -c "adapter serial 1; exit" -f board/x.cfg',
    ]
    assert "PowerShell" in shells.typed_in(Path("x"), ["C:\\Program Files\\avrdude.exe"])[-1]
