"""Targets are data: one folder each, with a target.toml."""

import os
import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fnc.base.errors import InputError, suggest
from fnc.base.files import DATA_ROOT, MEGABYTE, read_text
from fnc.base.schema import Schema, checked
from fnc.verification.toolchain.boards import (
    Arduino,
    Avrdude,
    Firmware,
    Flasher,
    Positive,
    Simulator,
    Word,
)

_BUILT_IN = DATA_ROOT / "targets"
ANY_ARDUINO = "arduino"  # a board to which the user uploads a sketch by hand
_ESP32_HINT = " Any other ESP32 is deployed to by its Arduino name, such as esp32:esp32:esp32"
_FILE = "target.toml"
_BOARD_SOURCE = "board.c"
_IMAGES = {"uf2": "rp2040", "rp2040js": "rp2040", "esptool": "esp32c3"}  # what each takes

Architecture = Literal["host", "arm", "riscv", "avr"]
CostUnit = Literal["cycles", "instructions"]

# Only machine options: others, such as -wrapper, would let a target file run a program.
_MachineFlag = Annotated[str, Field(pattern=r"^-m[a-z0-9-]+(=[A-Za-z0-9_.+-]+)?$")]


class Processor(Schema):
    """How to compile for a core, and what its simulator calls it."""

    architecture: Architecture
    model: Word | None = None
    gcc_flags: tuple[_MachineFlag, ...] = ()
    zig_cpu: Word | None = None  # it also names the core's timings
    multiply_cycles: Literal[1, 32] = 1  # which of its two multipliers a Cortex-M0 or M0+ has

    @model_validator(mode="after")
    def _complete(self) -> Self:
        emulated = ("model", "gcc_flags", "zig_cpu")
        needs = {"host": (), "avr": ("model", "gcc_flags")}.get(self.architecture, emulated)
        for key in needs:
            if not getattr(self, key):
                raise ValueError(f"the architecture '{self.architecture}' needs '{key}'")
        return self


class _TargetFile(Schema):
    description: str
    core: str | None = None
    processor: Processor | None = None
    flash_bytes: Positive | None = None
    ram_bytes: Positive | None = None
    clock_hz: Positive | None = None
    zero_wait_hz: Positive | None = None
    cached_flash: bool = False
    firmware: Firmware | None = None
    flash: Flasher | None = None
    simulator: Simulator | None = None
    arduino: Arduino | None = None

    @model_validator(mode="after")
    def _core_or_board(self) -> Self:
        if (self.core is None) == (self.processor is None):
            raise ValueError("give either 'core' (for a board) or a [processor] table")
        return self


@dataclass(frozen=True)
class Target:
    """A core, or a board that carries one. A limit of None means that there is none."""

    name: str
    description: str
    folder: Path
    core: str
    processor: Processor
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    clock_hz: int | None = None  # the fastest that it runs
    zero_wait_hz: int | None = None  # the fastest at which its flash needs no wait states
    cached_flash: bool = False  # a serial chip behind a cache, and so with no fixed wait
    firmware: Firmware | None = None
    board_source: Path | None = None
    flash: Flasher | None = None
    simulator: Simulator | None = None
    arduino: Arduino | None = None

    @property
    def is_arduino(self) -> bool:
        """Whether it has an Arduino's bootloader, and so is likely to be built by that IDE."""
        return isinstance(self.flash, Avrdude) and self.flash.programmer in ("arduino", "wiring")

    @property
    def cost_unit(self) -> CostUnit | None:
        if self.processor.architecture == "host":
            return None
        return "cycles" if self.processor.architecture == "avr" else "instructions"


def all_targets() -> list[Target]:
    """The targets that come with fnc, by name."""
    return [_read(_BUILT_IN / name) for name in _built_in_names()]


def find_target(name: str | Path) -> Target:
    """A target that comes with fnc, or the one in a user's own folder."""
    names = _built_in_names()
    if name in names:
        return _read(_BUILT_IN / name)
    try:
        is_folder = bool(name) and Path(name).is_dir()
    except OSError:
        is_folder = False
    if is_folder:
        return _read(Path(name))
    if is_sketch_name(str(name)):
        raise InputError(
            f"'{name}' names a board for a sketch, which only runs on the board itself. Here, "
            "name a target with a like core, or host: see 'fnc targets'"
        )
    raise InputError(
        f"there is no target or target folder '{name}': {suggest(str(name), names)}"
        + (_ESP32_HINT if str(name).startswith("esp") else "")
    )


def is_sketch_name(name: str) -> bool:
    """Whether this names a board by its Arduino core, and not a target or a folder."""
    is_like = name == ANY_ARDUINO or re.match(r"[\w.-]{2,}:[^\\/]*$", name)
    return bool(is_like) and not os.path.isdir(name)  # noqa: PTH112 (it may be too long)


def _built_in_names() -> list[str]:
    return sorted(path.parent.name for path in _BUILT_IN.glob(f"*/{_FILE}"))


def _read(folder: Path) -> Target:
    path = folder / _FILE
    try:
        with checked(path):
            file = _TargetFile.model_validate(tomllib.loads(read_text(path, MEGABYTE)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from None
    folder = folder.resolve()
    if file.processor:
        base = Target(folder.name, file.description, folder, folder.name, file.processor)
    elif file.core in (names := _built_in_names()):
        base = replace(find_target(file.core), name=folder.name, folder=folder)
    else:
        raise InputError(
            f"{path}: core: there is no target '{file.core}': {suggest(str(file.core), names)}"
        )
    # Whatever the folder does not give comes from the target that it builds on.
    own = {key: getattr(file, key) for key in file.model_fields_set - {"core"}}
    if (folder / _BOARD_SOURCE).is_file():
        own["board_source"] = folder / _BOARD_SOURCE
    target = replace(base, **own)
    if cause := _board_fault(target):
        raise InputError(f"{path}: {cause}")
    return target


def _board_fault(target: Target) -> str | None:
    firmware, architecture = target.firmware, target.processor.architecture
    if firmware is None:
        return (
            "[flash] and [simulator] need [firmware]" if target.flash or target.simulator else None
        )
    if architecture == "host":
        return "firmware: the host runs no firmware"
    if target.board_source is None:
        return f"firmware: it needs a {_BOARD_SOURCE} in the same folder"
    if not (target.flash_bytes and target.ram_bytes):
        return "firmware: it needs 'flash_bytes' and 'ram_bytes'"
    is_avr = architecture == "avr"
    if not is_avr and None in (firmware.flash_start, firmware.ram_start):
        return "firmware: it needs 'flash_start' and 'ram_start'"
    if target.flash and (target.flash.tool == "avrdude") != is_avr:
        return f"flash: {target.flash.tool} is not for the architecture '{architecture}'"
    if target.simulator and (target.simulator.program == "simavr") != is_avr:
        return f"simulator: {target.simulator.program} is not for the architecture '{architecture}'"
    users = (target.flash and target.flash.tool, target.simulator and target.simulator.program)
    for user, image in _IMAGES.items():
        if user in users and firmware.image != image:
            return f'firmware: {user} needs image = "{image}"'
    return None
