"""The user's serial port: opening it, and telling which debug probe it belongs to."""

import errno
import os
import re
import sys
import time
from collections.abc import Set
from pathlib import Path

from serial import Serial, SerialException
from serial.tools.list_ports_common import ListPortInfo

from fnc.base.errors import InputError

APPEAR_SECONDS = 20.0  # for a board's own USB port: Windows sets a new device up first
_TICK_SECONDS = 0.02  # the longest that a read blocks
_WRITE_SECONDS = 5  # a port that takes no more bytes must not hang us
_POLL_SECONDS = 0.2

_BUSY = "another program is using this port; close its serial monitor"
_CAUSES = {
    errno.EBUSY: _BUSY,
    errno.EAGAIN: _BUSY,
    errno.EACCES: "you may not use this port; on Linux, join the group that owns it (dialout)",
}


def device_of(port: str) -> str:
    """A name that no tool can take for an option or a network address, in any folder."""
    return port if sys.platform == "win32" else str(Path(port).absolute())


def open_port(port: str, baud: int) -> Serial:
    try:
        return Serial(
            port, baud, timeout=_TICK_SECONDS, write_timeout=_WRITE_SECONDS, exclusive=True
        )
    except (SerialException, ValueError) as error:
        number = _error_number(error)
        cause = _CAUSES.get(number, f"cannot use it as a serial port ({error})")
        if number == errno.ENOENT:
            cause = f"there is no such port; is the board plugged in? {known_ports()}"
        raise InputError(f"{port}: {cause}") from None


def reopen_port(port: str, baud: int) -> Serial:
    """After flashing, when a port that is the chip's own USB goes away and comes back."""
    deadline = time.monotonic() + APPEAR_SECONDS
    while True:
        try:
            return open_port(port, baud)
        except InputError as error:
            if time.monotonic() > deadline:
                again = (
                    "The board was flashed: test it with --no-flash, at the port that it has now"
                )
                raise InputError(f"{error}. {again}") from None
        time.sleep(_POLL_SECONDS)


def _error_number(error: Exception) -> int:
    """On Windows, pyserial leaves it only in its text, and a busy port is a denied one."""
    if sys.platform != "win32":
        return getattr(error, "errno", None) or 0
    number = int(found[1]) if (found := re.search(r": \w+Error\((\d+), ", str(error))) else 0
    return errno.EBUSY if number == errno.EACCES else number


def comports() -> list[ListPortInfo]:
    try:
        from serial.tools import list_ports
    except AttributeError:  # Wine lacks a call that it needs
        return []
    return list(list_ports.comports())


def known_ports() -> str:
    found = [f"{each.device} ({each.description})" for each in comports() if each.vid is not None]
    return f"USB serial ports here: {', '.join(sorted(found)) or 'none'}"


def probe_of(port: str) -> str | None:
    """The serial number of the port's USB device, which on these boards is also their probe."""
    owners = (each for each in comports() if _listed_as(each.device) == _listed_as(port))
    return next((each.serial_number for each in owners), None)


def ports_with(serial_number: str) -> set[str]:
    return {each.device for each in comports() if each.serial_number == serial_number}


def await_new_port(serial_number: str, before: Set[str]) -> str | None:
    deadline = time.monotonic() + APPEAR_SECONDS
    while not (new := ports_with(serial_number) - before) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return min(new, default=None)


def _listed_as(port: str) -> str:
    """One spelling for a port. macOS has a tty and a cu for each, and pyserial lists the cu."""
    if sys.platform == "win32":
        return port.removeprefix("\\\\.\\").upper()
    return re.sub(r"^/dev/tty\.", "/dev/cu.", os.path.realpath(port))
