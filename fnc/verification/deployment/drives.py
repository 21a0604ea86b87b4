"""Flashing by a copy to the drive that a bootloader shows, as a Pico's does."""

import os
import re
from contextlib import suppress
from pathlib import Path

from fnc.base.errors import InputError, VerificationError
from fnc.verification.deployment.firmware import Built
from fnc.verification.deployment.ports import await_new_port, known_ports, ports_with
from fnc.verification.toolchain.boards import Uf2

SERIAL_NUMBER = "FNCTEST"  # of the test firmware's USB port: templates/firmware/rp2040_usb.h
_INFO_BYTES = 1000


def require_drive(place: str, flasher: Uf2) -> Path:
    """Only a bootloader's own drive is written to."""
    drive, info = Path(place + "\\" if re.fullmatch(r"[A-Za-z]:", place) else place), b""
    with suppress(OSError), (drive / "INFO_UF2.TXT").open("rb") as file:
        info = file.read(_INFO_BYTES)
    found = re.search(r"^Board-ID: *(\S+)", info.decode("ascii", "replace"), re.MULTILINE)
    if found is None:
        raise InputError(
            f"{place}: this is not a bootloader's drive. Hold BOOTSEL while you plug the board in, "
            f"and give the drive {flasher.board_id} as --port, such as E:, "
            f"/Volumes/{flasher.board_id} or /media/YOU/{flasher.board_id}. A serial port goes "
            "with --no-flash"
        )
    if found[1] != flasher.board_id:
        raise InputError(
            f"{place}: this drive's board is {found[1]}, and the firmware is for {flasher.board_id}"
        )
    return drive


def flash_drive(drive: Path, built: Built) -> str:
    """Gives the serial port that the firmware then opens."""
    before, failure = ports_with(SERIAL_NUMBER), ""
    try:
        with (drive / "firmware.uf2").open("wb") as file:
            file.write(built.file("uf2"))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:  # also when all is well: the drive goes away at the last block
        failure = f"the copy failed ({error.strerror}), and "
    if port := await_new_port(SERIAL_NUMBER, before):
        return port
    raise VerificationError(
        f"{drive}: {failure}the test firmware's serial port did not appear. If it does, test it "
        f"with --no-flash and that --port. {known_ports()}"
    )
