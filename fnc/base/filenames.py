"""What a library's files are called. Its C symbols always keep the library's own name."""

import re
from pathlib import Path
from typing import NamedTuple

# Windows takes these for devices, whatever follows the dot.
_DEVICE = re.compile(r"aux|con|nul|prn|com\d|lpt\d")
# Libraries that come with the Arduino IDE or with common cores. Where case is ignored, as on
# Windows and macOS, a header of the same name would be included in place of theirs.
_ARDUINO_HEADERS = """
    eeprom esp ethernet firmata fs hid keyboard liquidcrystal littlefs mouse network preferences
    scheduler sd servo softwareserial spi spiffs stepper tft ticker update usb wifi wire
"""


class FileNames(NamedTuple):
    stem: str  # of the C file, and of any other file or folder that is named after the library
    arduino: str  # of the header, the ZIP file, and the library in Arduino and PlatformIO

    @property
    def source(self) -> str:
        return f"{self.stem}.c"

    @property
    def header(self) -> str:
        return f"{self.arduino}.h"

    @property
    def paths(self) -> tuple[str, str]:
        """Of the C file and the header, in a generated folder."""
        return f"src/{self.source}", f"src/{self.header}"


def file_names(name: str) -> FileNames:
    other = f"{name}_controller"
    if _DEVICE.fullmatch(name.lower()):
        return FileNames(other, other)
    return FileNames(name, other if name.lower() in _ARDUINO_HEADERS.split() else name)


def names_in(folder: Path, name: str) -> FileNames:
    """Those of a folder on disk. The first release named every file as the library is named."""
    names, plain = file_names(name), FileNames(name, name)
    is_older = not (folder / names.paths[1]).is_file() and (folder / plain.paths[1]).is_file()
    return plain if is_older else names
