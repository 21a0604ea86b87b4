"""The tables of a target.toml that make a board: its test firmware, flashing and simulation.

They hold names, never commands or paths, so that a target file cannot run a program.
"""

from typing import Annotated, Literal

from pydantic import Field

from fnc.base.schema import Schema

Word = Annotated[str, Field(pattern=r"^[a-z0-9_][a-z0-9_+-]*$")]
Positive = Annotated[int, Field(gt=0, lt=2**32, strict=True)]
_Address = Annotated[int, Field(ge=0, lt=2**32, multiple_of=16, strict=True)]


class Firmware(Schema):
    """How the board.c beside it sets the chip up. AVR takes its addresses from avr-libc."""

    clock_hz: Positive
    baud: Positive = 115200
    flash_start: _Address | None = None
    ram_start: _Address | None = None
    resets_on_open: bool = False  # opening the serial port starts a bootloader
    image: Literal["rp2040", "esp32c3"] | None = None  # what the chip's boot ROM takes
    # Where the test firmware can have less than the board.
    flash_bytes: Positive | None = None
    ram_bytes: Positive | None = None


class Avrdude(Schema):
    tool: Literal["avrdude"]
    programmer: Word
    baud: Positive


class OpenOcd(Schema):
    tool: Literal["openocd"]
    # Only OpenOCD's own scripts.
    scripts: tuple[
        Annotated[str, Field(pattern=r"^(board|interface|target)(/\w[\w-]*)+\.cfg$")], ...
    ] = Field(min_length=1)


class PyOcd(Schema):
    tool: Literal["pyocd"]
    chip: Word


class Stm32Flash(Schema):
    """Through the bootloader in the chip's ROM, on the link's own port."""

    tool: Literal["stm32flash"]


class Esptool(Schema):
    tool: Literal["esptool"]
    chip: Word


class Uf2(Schema):
    """A copy to the drive that the bootloader shows."""

    tool: Literal["uf2"]
    board_id: str  # in that drive's INFO_UF2.TXT


class Arduino(Schema):
    """What arduino-cli and PlatformIO call the board."""

    fqbn: str | None = Field(None, pattern=r"^\w[\w.-]*(:[\w.-]+){2}(:[\w.=,-]+)?$")
    platformio: str | None = Field(None, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]*$")


class _Simulator(Schema):
    # Where the simulated chip has less than the board.
    flash_bytes: Positive | None = None
    ram_bytes: Positive | None = None


class SimulatedArduino(_Simulator):
    program: Literal["simavr"]
    bootloader: str = Field(pattern=r"^(\w[\w-]*/)*\w[\w-]*\.hex$")  # in the Arduino AVR core


class Qemu(_Simulator):
    program: Literal["qemu"]
    machine: str = Field(pattern=r"^\w[\w.-]*(,[\w-]+=(true|false))*$")
    serial: int = Field(default=0, ge=0, lt=16)  # which of the machine's UARTs


class Rp2040Js(_Simulator):
    program: Literal["rp2040js"]


Flasher = Annotated[
    Avrdude | OpenOcd | PyOcd | Stm32Flash | Esptool | Uf2, Field(discriminator="tool")
]
Simulator = Annotated[SimulatedArduino | Qemu | Rp2040Js, Field(discriminator="program")]
