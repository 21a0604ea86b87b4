"""A simulated board, whose serial port is a pty: simavr with a bootloader, QEMU or rp2040js."""

import math
import os
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from subprocess import Popen, TimeoutExpired
from typing import BinaryIO

from intelhex import IntelHex

from fnc.base.errors import FncError, InputError, MissingToolError, VerificationError
from fnc.verification.deployment.firmware import Built, settings_of, within
from fnc.verification.toolchain import Target
from fnc.verification.toolchain.avr import build_runner
from fnc.verification.toolchain.boards import Qemu, Rp2040Js, SimulatedArduino, Simulator
from fnc.verification.toolchain.compilers import HARNESS
from fnc.verification.toolchain.loading import require_simulator
from fnc.verification.toolchain.native import worker_command
from fnc.verification.toolchain.processes import running, scratch_folder
from fnc.verification.toolchain.tools import (
    ARDUINO_CORE,
    NODE,
    QEMU,
    RP2040JS,
    find_bootloaders,
    find_program,
    find_rp2040js,
)

START_SECONDS = 60.0  # it is sure to start, however busy the computer
_NO_PTY = "a simulated board needs Linux or macOS. On Windows, use a board with --port"
_EXIT_SECONDS = 1.0  # for a simulator that is failing to end, so that its log is the cause


def as_simulated(target: Target) -> Target:
    """The board with the simulated chip's memory, where that is less."""
    simulator = _simulator_of(target)
    return replace(within(target, simulator), name=f"the simulated {target.name}")


@contextmanager
def simulated_board(target: Target, built: Built | None = None) -> Iterator[str]:
    """Gives the port. An Arduino starts with only its bootloader; the others start `built`."""
    simulator = _simulator_of(target)
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        if isinstance(simulator, Qemu):
            assert built
            command = _qemu_command(target, simulator, built, folder)
        elif isinstance(simulator, Rp2040Js):
            assert built
            command = _rp2040js_command(target, built, folder)
        else:
            command = _simavr_command(target, simulator, folder)
        master, port = stack.enter_context(pty(packets=isinstance(simulator, SimulatedArduino)))
        process = stack.enter_context(running(command, folder, master, folder / "log"))
        master.close()  # so that the port goes down at once if the simulator does
        try:
            if isinstance(simulator, SimulatedArduino):
                _await_bootloader(process, folder)
            yield port
        except FncError as error:
            try:
                process.wait(_EXIT_SECONDS)
            except TimeoutExpired:
                raise error from None
            log = (folder / "log").read_text("utf-8", "replace").strip()[-2000:]
            raise VerificationError(f"{simulator.program} stopped early: {log}") from None


@contextmanager
def pty(packets: bool = False) -> Iterator[tuple[BinaryIO, str]]:
    """The master and the name of a raw pty, which stays up while programs open and close it."""
    if sys.platform == "win32":
        raise MissingToolError(_NO_PTY)
    import fcntl
    import termios

    ends = os.openpty()
    with os.fdopen(ends[0], "r+b", 0) as master, os.fdopen(ends[1], "r+b", 0) as slave:
        # Not tty.setraw, which leaves flags that QEMU would bring back to life.
        _, _, control, _, *rest = termios.tcgetattr(slave)
        termios.tcsetattr(slave, termios.TCSANOW, [0, 0, control, 0, *rest])
        fcntl.ioctl(master, termios.TIOCPKT, struct.pack("i", packets))
        yield master, os.ttyname(slave.fileno())


def _simulator_of(target: Target) -> Simulator:
    if sys.platform == "win32":
        raise MissingToolError(_NO_PTY)
    if target.simulator is None:
        raise InputError(
            f"{target.name} cannot be simulated as a board: it has no [simulator] table. "
            f"'fnc verify --target {target.name}' runs the library on its core"
        )
    return target.simulator


def _await_bootloader(process: Popen[bytes], folder: Path) -> None:
    """avrdude loses step with a bootloader that is slow to start."""
    deadline = time.monotonic() + START_SECONDS
    while not any((folder / "progress").read_bytes()):
        if process.poll() is not None or time.monotonic() > deadline:
            raise VerificationError("the simulated bootloader did not start")
        time.sleep(0.01)


def _qemu_command(target: Target, qemu: Qemu, built: Built, folder: Path) -> list[str | Path]:
    tool = QEMU[target.processor.architecture]
    program = find_program(tool)
    if program is None:
        raise tool.missing(target.name)
    # The HEX file, since that is what a real board is given.
    (folder / "firmware.hex").write_bytes(built.file("hex"))
    return [
        *(program, "-machine", qemu.machine, "-nodefaults", "-display", "none"),
        *("-chardev", "stdio,id=link,signal=off"),
        *("-serial", "null") * qemu.serial,
        *("-serial", "chardev:link", "-device", "loader,file=firmware.hex"),
    ]


def _rp2040js_command(target: Target, built: Built, folder: Path) -> list[str | Path]:
    node, package = find_program(NODE), find_rp2040js()
    if node is None or package is None:
        raise RP2040JS.missing(target.name)
    (folder / "firmware.uf2").write_bytes(built.file("uf2"))
    return [node, HARNESS / "rp2040.js", package, "firmware.uf2"]


def _simavr_command(target: Target, arduino: SimulatedArduino, folder: Path) -> list[str | Path]:
    simavr, bootloaders = require_simulator(target), find_bootloaders()
    assert simavr
    if bootloaders is None:
        raise ARDUINO_CORE.missing(target.name)
    if not (bootloaders / arduino.bootloader).is_file():
        raise MissingToolError(f"{bootloaders}: the bootloader {arduino.bootloader} is not there")
    bootloader = IntelHex(str(bootloaders / arduino.bootloader))
    content = bootloader.tobinstr()
    macros = {
        "CHIP": f'"{target.processor.model}"',
        "CLOCK_HZ": settings_of(target).clock_hz,
        "BOOT_START": bootloader.minaddr(),
        "BOOT_BYTES": len(content),
    }
    (folder / "progress").write_bytes(bytes(8))
    (folder / "bootloader").write_bytes(content)
    runner = build_runner("simavr_board", macros, folder, simavr)
    return worker_command(runner, math.inf, [folder / "progress", folder / "bootloader"])
