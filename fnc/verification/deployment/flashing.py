"""Flashing with the board's own tool."""

import re
import shutil
import sys
from pathlib import Path

from fnc.base.errors import InputError, VerificationError
from fnc.verification.deployment.firmware import Built, settings_of
from fnc.verification.deployment.ports import probe_of
from fnc.verification.toolchain import Target
from fnc.verification.toolchain.boards import (
    Avrdude,
    Esptool,
    Flasher,
    OpenOcd,
    PyOcd,
    Stm32Flash,
    Uf2,
)
from fnc.verification.toolchain.processes import run_program, scratch_folder
from fnc.verification.toolchain.tools import FLASHERS, Tool, find_program

FLASH_SECONDS = 180  # only a backstop: a full flash takes well under this
_SHOWN_LINES = 12  # from the end, where the tools give their cause
_INTO_BOOTLOADER = {
    "stm32flash": ". Its BOOT0 jumper must be at 1, and RESET pressed before each flashing",
    "esptool": ". If it does not enter its bootloader, hold BOOT while you press RESET",
}


def flasher_of(target: Target) -> Flasher:
    if target.flash is None:
        raise InputError(
            f"{target.folder}: it has no [flash] table. Build with --dry-run, flash the firmware "
            "yourself, and then use --no-flash"
        )
    return target.flash


def flash_program(target: Target) -> Path:
    tool = FLASHERS[flasher_of(target).tool]
    if program := find_program(tool):
        return program
    raise tool.missing(f"flashing {target.name}")


def choose_probe(target: Target, port: str, given: str | None) -> str | None:
    """The probe on the port's own USB device. Left to themselves, the tools would take any."""
    if not isinstance(flasher_of(target), OpenOcd | PyOcd):
        return None
    if probe := given or probe_of(port):
        return probe
    raise InputError(
        f"{port}: this port has no USB serial number, so fnc cannot tell which debug probe is the "
        "board's. Give the probe's serial number with --probe"
    )


def flash_command(target: Target, name: str, port: str | None, probe: str | None) -> list[str]:
    """To be run in the folder that holds the firmware. What is not known is a word in capitals."""
    flasher, port, probe = flasher_of(target), port or "PORT", probe or "PROBE"
    if not re.fullmatch(r"[A-Za-z0-9][\w.:-]*", probe):
        raise InputError(f"'{probe}' is not the serial number of a probe")
    if isinstance(flasher, Uf2):
        copy = "copy" if sys.platform == "win32" else "cp"
        return [copy, f"{name}.uf2", "DRIVE" if port == "PORT" else port]
    return [*_called(FLASHERS[flasher.tool]), *_arguments(target, name, port, probe)]


def _called(tool: Tool) -> list[str]:
    """A copy that came with an IDE is not on PATH, and its avrdude finds no configuration."""
    program = find_program(tool)
    if program is None or shutil.which(tool.name):
        return [tool.name]
    places = (program.parent, program.parent.parent, program.parent.parent / "etc")
    files = [each / "avrdude.conf" for each in places if tool.name == "avrdude"]
    return [str(program), *next((["-C", str(file)] for file in files if file.is_file()), [])]


def _arguments(target: Target, name: str, port: str, probe: str) -> list[str]:
    flasher = flasher_of(target)
    if isinstance(flasher, Avrdude):
        line = ["-c", flasher.programmer, "-P", port, "-b", str(flasher.baud)]
        return ["-p", str(target.processor.model), *line, "-D", "-U", f"flash:w:{name}.hex:i"]
    if isinstance(flasher, Stm32Flash):
        start = f"{settings_of(target).flash_start:#x}"
        return ["-f", "-w", f"{name}.bin", "-S", start, "-v", "-g", start, port]
    if isinstance(flasher, Esptool):
        # Version 5 prefers write-flash, which older ones do not know.
        return ["--chip", flasher.chip, "--port", port, "write_flash", "0x0", f"{name}.img"]
    if isinstance(flasher, OpenOcd):
        # It would otherwise listen on three TCP ports.
        servers = "gdb_port disabled; tcl_port disabled; telnet_port disabled"
        scripts = [word for script in flasher.scripts for word in ("-f", script)]
        program = f"program {name}.hex verify reset exit"
        return ["-c", f"adapter serial {probe}; {servers}", *scripts, "-c", program]
    assert isinstance(flasher, PyOcd)
    return ["flash", "--no-wait", "--target", flasher.chip, "--uid", probe, f"{name}.hex"]


def flash(target: Target, built: Built, command: list[str]) -> None:
    # In a folder of its own, since OpenOCD and pyocd run any scripts that they find there.
    with scratch_folder() as folder:
        for name, content in built.files.items():
            (folder / name).write_bytes(content)
        outcome = run_program([flash_program(target), *command[1:]], folder, FLASH_SECONDS)
    if outcome.status != 0:
        how = f"did not finish in {FLASH_SECONDS} s" if outcome.timed_out else "failed"
        tool = flasher_of(target).tool
        raise VerificationError(
            f"{tool} {how}, so {target.name} may not have been flashed. Check that the board "
            "is plugged in at this port, and that it is the one that --target names"
            + _INTO_BOOTLOADER.get(tool, "")
            + last_lines(outcome.output)
        )


def last_lines(output: str) -> str:
    """The end of a tool's output, to follow a message."""
    lines = [line for line in output.splitlines() if line.strip()]
    return "".join(f"\n  {line}" for line in lines[-_SHOWN_LINES:])
