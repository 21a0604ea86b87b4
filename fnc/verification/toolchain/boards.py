"""The tables of a target.toml that make a board: its test firmware, flashing and simulation.

They hold names, never commands or paths, so that a target file cannot run a program.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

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


class Arduino(Schema):
    """What arduino-cli and PlatformIO call the board."""

    fqbn: str | None = Field(None, pattern=r"^\w[\w.-]*(:[\w.-]+){2}(:[\w.=,-]+)?$")
    platformio: str | None = Field(None, pattern=r"^\w[\w.+-]*$")

    @model_validator(mode="after")
    def _named(self) -> Self:
        if not (self.fqbn or self.platformio):
            raise ValueError("give 'fqbn', 'platformio' or both")
        return self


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


Flasher = Annotated[Avrdude | OpenOcd | PyOcd, Field(discriminator="tool")]
Simulator = Annotated[SimulatedArduino | Qemu, Field(discriminator="program")]
