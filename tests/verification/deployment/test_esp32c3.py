"""The ESP32-C3: its image by esptool's judgement, and its firmware on a model of its ports.

The model follows ESP-IDF's register headers. It is ours, and so shows less than a simulator would.
"""

import re
import struct
import subprocess

import numpy as np
import pytest
import unicorn
from unicorn import riscv_const

import fnc
from fnc.compiler.accuracy.dynamic.sequences import cases_for, reference_results
from fnc.compiler.library.selftest import trial_codes
from fnc.compiler.reference import Reference
from fnc.verification.deployment.bench import Bench
from fnc.verification.deployment.link import Link
from fnc.verification.toolchain import find_target
from tests.compiler.library.samples import copy_of, sample
from tests.support import tool

CODE_BUS, DATA_BUS, SRAM_BYTES = 0x4038_0000, 0x3FC8_0000, 0x4AE00  # below the ROM's own data
UART, UART_STATUS, USB, USB_CONF = 0x0, 0x1C, 0x43000, 0x43004
# Each watchdog's register, with the one that guards it and the key to that.
WATCHDOGS = {
    0x8090: (0x80A8, 0x50D83AA1),
    0x80AC: (0x80B0, 0x8F1D312A),
    0x1F048: (0x1F064, 0x50D83AA1),
}


class Chip:
    """It passes for a serial port, and runs while it is read."""

    baudrate, port, in_waiting = 115200, "the model", 0

    def __init__(self, image, by_usb):
        self.by_usb, self.registers, self.counter_setup = by_usb, {}, {}
        self.given, self.packet, self.sent = bytearray(), bytearray(), bytearray()
        self.memory = np.zeros(0x4B000, np.uint8)
        self.cpu = cpu = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        for bus in (CODE_BUS, DATA_BUS):
            cpu.mem_map_ptr(bus, len(self.memory), unicorn.UC_PROT_ALL, self.memory.ctypes.data)
        cpu.mmio_map(0x6000_0000, 0x44000, self._load, None, self._store, None)
        start, size = struct.unpack_from("<2I", image, 24)
        cpu.mem_write(start, image[32 : 32 + size])
        self.pc, self.narrow_reads = struct.unpack_from("<I", image, 4)[0], 0
        cpu.hook_add(unicorn.UC_HOOK_MEM_READ, self._code_read, None, CODE_BUS, CODE_BUS + size)
        for at in range(0, size - 2, 2):  # unicorn has no such CSRs
            word = struct.unpack_from("<I", image, 32 + at)[0]
            if word & 0x7F == 0x73 and 0x7E0 <= word >> 20 <= 0x7E2:
                cpu.mem_write(start + at, struct.pack("<I", 0x13))
                cpu.hook_add(unicorn.UC_HOOK_CODE, self._counter, word, start + at, start + at)
        self.ticks = 0

    def _counter(self, cpu, address, size, word):
        self.ticks = self.ticks + 7 + self.ticks % 5
        if word >> 20 == 0x7E2:
            cpu.reg_write(riscv_const.UC_RISCV_REG_X0 + (word >> 7 & 31), self.ticks)
        else:
            self.counter_setup[word >> 20] = word >> 15 & 31

    def _code_read(self, cpu, access, address, size, value, data):
        self.narrow_reads += size != 4 or address % 4 != 0

    def _load(self, cpu, offset, size, data):
        if offset == (USB if self.by_usb else UART):
            return self.given.pop(0)
        waiting = {UART_STATUS: 0 if self.by_usb else len(self.given)}
        waiting[USB_CONF] = 2 | (4 if self.by_usb and self.given else 0)
        return waiting.get(offset, 0)

    def _store(self, cpu, offset, size, value, data):
        if offset == UART and not self.by_usb:
            self.sent.append(value)
        elif offset == USB:
            self.packet.append(value)
        elif offset == USB_CONF and value & 1 and len(self.packet) < 64:
            self.sent += self.packet
            self.packet.clear()
        elif (
            offset not in WATCHDOGS
            or self.registers.get(WATCHDOGS[offset][0]) == WATCHDOGS[offset][1]
        ):
            self.registers[offset] = value

    def write(self, content):
        self.given += content

    def read(self, size):
        self.cpu.emu_start(self.pc, 0, count=50_000)
        self.pc = self.cpu.reg_read(riscv_const.UC_RISCV_REG_PC)
        sent, self.sent = bytes(self.sent), bytearray()
        return sent


@pytest.mark.parametrize(
    ("model", "by_usb", "compiler"), [("fan", True, "zig"), ("pid", False, "gcc")]
)
def test_the_image_runs_and_answers_on_the_port_that_asked(model, by_usb, compiler, monkeypatch):
    monkeypatch.setenv("FNC_COMPILER", compiler)
    if compiler == "gcc":
        tool("riscv64-unknown-elf-gcc")
    bench = Bench(sample(model), find_target("esp32c3"))
    lowered, chip = bench.library.lowered, Chip(bench.built.file("img"), by_usb)
    cases = cases_for(lowered, trial_codes(bench.library.model, lowered.inputs, 30))
    link = Link(chip, bench.layout)
    link.start()
    assert np.array_equal(link.run(cases)[0], reference_results(Reference(lowered.program), cases))
    assert bench.built.static_ram_bytes + sum(link.stack()) + 0x20000 <= SRAM_BYTES
    assert [chip.registers[each] for each in WATCHDOGS] == [0, 1 << 31, 1 << 22]
    assert (chip.counter_setup, chip.narrow_reads) == ({0x7E0: 1, 0x7E1: 1}, 0)


def test_esptool_takes_the_image_and_the_command_up_to_where_it_opens_the_port(tmp_path):
    esptool, port = tool("esptool"), str(tmp_path / "no port")
    result = fnc.deploy(copy_of("fan", tmp_path), target="esp32c3", dry_run=True, port=port)
    image = result.files[-1]
    told = subprocess.check_output([esptool, "image_info", image], text=True, timeout=60)
    for line in ("Chip ID: 5 ", "Entry point: 0x40380000", "Flash mode: DIO", "Segments: 1"):
        assert line in told
    assert len(re.findall(r"^(Checksum|Validation hash): \w+ \(valid\)", told, re.MULTILINE)) == 2
    done = subprocess.run(
        result.flash_command, cwd=image.parent, capture_output=True, text=True, timeout=60
    )
    assert f"Could not open {port}" in " ".join((done.stdout + done.stderr).split())
