"""Where the Arduino IDE and PlatformIO keep their programs, which they do not put on PATH."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

# Below each kind of root, the folders that may hold a program.
_IN_ARDUINO_DATA = {
    "avr-gcc": "packages/arduino/tools/avr-gcc/*/bin",
    "avrdude": "packages/arduino/tools/avrdude/*/bin",
    "esptool": "packages/esp32/tools/esptool_py/*",
}
_IN_PLATFORMIO = {
    "avr-gcc": ("packages/toolchain-atmelavr*/bin",),
    "avrdude": ("packages/tool-avrdude*/bin", "packages/tool-avrdude*"),
    "platformio": ("penv/bin", "penv/Scripts"),
}
_IDE_2 = "app/lib/backend/resources"
_IDE_1 = "hardware/tools/avr/bin"
_IN_APPLICATIONS = {
    "arduino-cli": (
        f"Arduino IDE/resources/{_IDE_2}",
        f"arduino-ide*/resources/{_IDE_2}",
        f"Arduino IDE.app/Contents/Resources/{_IDE_2}",
    ),
    **dict.fromkeys(
        ("avr-gcc", "avrdude"), (f"Arduino/{_IDE_1}", f"Arduino.app/Contents/Java/{_IDE_1}")
    ),
}


def install_folders(program: str) -> Iterator[Path]:
    """The IDE's before PlatformIO's, and the newest version first."""
    if pattern := _IN_ARDUINO_DATA.get(program):
        yield from in_arduino_data(pattern)
    roots = _roots("$PLATFORMIO_CORE_DIR", "~/.platformio")
    yield from _matches(roots, *_IN_PLATFORMIO.get(program, ()))
    roots = _roots(
        *("$LOCALAPPDATA/Programs", "$PROGRAMFILES", "$PROGRAMFILES(X86)"),
        *("/Applications", "~/Applications", "/opt"),
    )
    yield from _matches(roots, *_IN_APPLICATIONS.get(program, ()))


def in_arduino_data(pattern: str) -> Iterator[Path]:
    """Folders in the one that the Boards Manager fills."""
    roots = _roots(
        *("$ARDUINO_DIRECTORIES_DATA", "$LOCALAPPDATA/Arduino15"),
        *("~/Library/Arduino15", "~/.arduino15"),
    )
    return _matches(roots, pattern)


def _roots(*places: str) -> list[Path]:
    """A place whose variable is not set is left out: nothing is run from the current folder."""
    roots = []
    for place in places:
        head, _, rest = place.partition("/")
        if head.startswith("$"):
            roots.append(Path(os.environ.get(head[1:], ""), rest))
        else:
            roots.append(Path(os.path.expanduser(place)))  # noqa: PTH111 (there may be no home)
    return [root for root in roots if root.is_absolute()]


def _matches(roots: list[Path], *patterns: str) -> Iterator[Path]:
    for root in filter(os.path.isdir, roots):
        for pattern in patterns:
            yield from sorted(root.glob(pattern), key=_version_key, reverse=True)


def _version_key(folder: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", str(folder))]
