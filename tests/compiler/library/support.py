"""Building what a generated folder holds."""

import subprocess
from pathlib import Path
from zipfile import ZipFile

from tests.support import tool, unavailable

ARDUINO = Path("/usr/share/arduino/hardware")


def run(*command, cwd=None):
    done = subprocess.run(
        [tool(command[0]), *command[1:]], cwd=cwd, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built_for_uno(library_zip, sketch, scratch):
    """The HEX file of one of a library's examples, built on Debian's AVR core."""
    if not ARDUINO.is_dir():
        unavailable("arduino-core-avr is not installed")
    with ZipFile(library_zip) as archive:
        archive.extractall(scratch / "libraries")
    (scratch / sketch).mkdir()
    run(
        *("arduino-builder", "-compile", "-fqbn", "arduino:avr:uno", "-hardware", ARDUINO),
        *("-hardware", "/usr/share/arduino-builder", "-tools", "/usr/bin"),
        *("-libraries", scratch / "libraries", "-build-path", scratch / sketch),
        *("-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"),
        scratch / f"libraries/{library_zip.stem}/examples/{sketch}/{sketch}.ino",
    )
    return scratch / sketch / f"{sketch}.ino.hex"
