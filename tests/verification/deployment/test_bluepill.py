"""stm32flash, against a stand-in for the ROM's bootloader that follows ST's AN3155."""

import subprocess
import threading
from contextlib import suppress
from functools import reduce
from operator import xor

import fnc
from fnc.verification.deployment.simulators import pty
from tests.compiler.library.samples import copy_of
from tests.support import tool

ACK, START = b"\x79", 0x0800_0000
GET, VERSION, IDENTITY, READ, GO, WRITE, ERASE = 0x00, 0x01, 0x02, 0x11, 0x21, 0x31, 0x43


def bootloader(line, flash, jumps):
    def take(size):
        content = b""
        while len(content) < size:
            content += line.read(size - len(content))
        return content

    def address():
        content = take(5)
        assert reduce(xor, content) == 0
        line.write(ACK)
        return int.from_bytes(content[:4], "big") - START

    take(1)
    line.write(ACK)
    while not jumps:
        command = take(2)[0]
        line.write(ACK)
        if command == GET:
            known = [GET, VERSION, IDENTITY, READ, GO, WRITE, ERASE, 0x63, 0x73, 0x82, 0x92]
            line.write(bytes([len(known), 0x22, *known]) + ACK)
        elif command in (VERSION, IDENTITY):
            line.write((b"\x22\0\0" if command == VERSION else b"\x01\x04\x10") + ACK)
        elif command == ERASE:
            count = take(1)[0]
            for page in take(1) and range(64) if count == 255 else take(count + 2)[:-1]:
                flash[1024 * page : 1024 * (page + 1)] = b"\xff" * 1024
            line.write(ACK)
        elif command == WRITE:
            at, content = address(), take(take(1)[0] + 2)[:-1]
            for offset, byte in enumerate(content):
                flash[at + offset] &= byte
            line.write(ACK)
        elif command == READ:
            at = address()
            size = take(2)[0] + 1
            line.write(ACK + flash[at : at + size])
        elif command == GO:
            jumps.append(address())


def test_stm32flash_writes_the_firmware_and_starts_it(tmp_path):
    tool("stm32flash")
    flash, jumps = bytearray(65536), []

    def serve(line):
        with suppress(OSError, ValueError):  # the pty is closed if the test fails
            bootloader(line, flash, jumps)

    with pty() as (line, port):
        result = fnc.deploy(copy_of("fan", tmp_path), target="bluepill", dry_run=True, port=port)
        threading.Thread(target=serve, args=[line], daemon=True).start()
        program, *arguments = result.flash_command
        no_parity = ("-m", "8n1")  # a pty has none
        subprocess.run(
            [program, *no_parity, *arguments], cwd=result.files[0].parent, check=True, timeout=60
        )
    firmware = result.files[2].read_bytes()
    assert (flash[: len(firmware)], jumps) == (firmware, [0])
