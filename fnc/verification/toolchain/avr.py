"""Running a job on an AVR, through simavr's library.

The simavr program cannot be fed inputs or asked for cycles, so templates/harness/simavr.c drives
the library. That file is compiled against the installed headers, by zig if there is no GCC.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fnc.base.arrays import Ints
from fnc.base.errors import InputError, VerificationError
from fnc.verification.toolchain.compilers import HARNESS, Compiler, choose_compiler, defines
from fnc.verification.toolchain.images import Linker
from fnc.verification.toolchain.machine import Job, Machine, Words
from fnc.verification.toolchain.native import Stopped, call_native, link_native
from fnc.verification.toolchain.targets import find_target
from fnc.verification.toolchain.tools import Simavr

_CYCLE_LIMIT = 50_000_000  # three seconds at 16 MHz: no controller takes so long
_SECONDS_PER_CASE = 20  # only a backstop: the limit on cycles comes first

_FLASH_START = 2  # a return to address 0 ends a call
_LEAST_FLASH = 0x10000  # the simulated chip is enlarged, to hold the driver too
_DATA_SPACE = 0x80_0000  # where avr-ld puts RAM
_RAM_START = 0x200  # above the I/O registers of every ATmega
_RAM_END = 0x7FFF  # likewise; the real limits are checked apart
_LEAST_STACK = 256

_CRASHED, _ENDLESS, _STACK_OVERFLOW, _UNKNOWN_CHIP = range(1, 5)


def build_runner(name: str, macros: Mapping[str, object], folder: Path, simavr: Simavr) -> Path:
    """Make a shared library of a file in templates/harness that drives simavr."""
    host = find_target("host")
    compiler = Compiler(choose_compiler(host), host, folder)
    flags = ("-O2", f"-I{simavr.headers}", *defines(macros))
    runner = compiler.compile(HARNESS / f"{name}.c", name, flags)
    return link_native(compiler, [runner], simavr.library)


class AvrMachine(Machine):
    def __init__(self, job: Job, compiler: Compiler, simavr: Simavr | None) -> None:
        super().__init__(job, compiler.target)
        self.compiler = compiler.name
        library = compiler.compile_library(job.sources, job.include, job.optimise)
        linker = Linker(compiler, job, _FLASH_START, _DATA_SPACE + _RAM_START)
        self._set_footprint(linker.footprint(library))
        roots = ["harness_case", "harness_reset", *([job.entry] if job.entry else [])]
        self._image = linker.link([*library, compiler.compile_driver(job)], roots)
        self.image_file = self._image.file
        self._flash = bytes(_FLASH_START) + self._image.flash
        words = {"WORDS_IN": job.words_in, "WORDS_OUT": job.words_out}
        self.runs = simavr is not None
        if simavr:
            self._runner = build_runner("simavr", self._layout() | words, compiler.folder, simavr)

    def _layout(self) -> dict[str, int | str]:
        """RAM holds the statics, then one case's inputs and outputs, then the stack."""
        addresses = self._image.addresses
        inputs = _RAM_START + len(self._image.ram)
        outputs = inputs + 4 * self.job.words_in
        floor = outputs + 4 * self.job.words_out
        flash = max(_LEAST_FLASH, 2 * (self.target.flash_bytes or 0))
        for needed, limit, memory in (
            (len(self._flash), flash, "flash"),
            (floor - _RAM_START + _LEAST_STACK, _RAM_END - _RAM_START, "RAM"),
        ):
            if needed > limit:
                raise VerificationError(
                    f"the code and its driver need {needed:,} bytes of {memory}, "
                    f"and the simulator has {limit:,}"
                )
        for function in ("harness_reset", "harness_case"):
            if function not in addresses:
                raise VerificationError(f"the driver does not define {function}")
        return {
            "CHIP": f'"{self.target.processor.model}"',
            "CYCLE_LIMIT": _CYCLE_LIMIT,
            "FLASH_END": (flash - 1) | 1,
            "CODE_END": len(self._flash),
            "RESET_ADDRESS": addresses["harness_reset"],
            "CASE_ADDRESS": addresses["harness_case"],
            "ENTRY_ADDRESS": addresses[self.job.entry] if self.job.entry else 0,
            "RAM_START": _RAM_START,
            "IN_ADDRESS": inputs,
            "OUT_ADDRESS": outputs,
            "STACK_FLOOR": floor,
            "RAM_END": _RAM_END,
        }

    def _run(self, cases: Words) -> Words:
        outputs, rows = self._execute(cases)
        self._check_stack(rows[:, 1])
        return outputs

    def _measure(self, cases: Words) -> Ints:
        return self._execute(cases)[1]

    def _execute(self, cases: Words) -> tuple[Words, Ints]:
        assert self.runs
        outputs = self._blank_outputs(cases)
        rows = np.zeros((len(cases), 3), np.int64)
        fault = np.zeros(1, np.int32)
        memories = [np.frombuffer(content, np.uint8) for content in (self._flash, self._image.ram)]
        try:
            results = (outputs, rows, fault)
            call_native(self._runner, len(cases), [*memories, cases], results, _SECONDS_PER_CASE)
        except Stopped as stop:
            raise self._failure(self._cause(fault[0]) or stop.cause, cases, stop.case) from None
        return outputs, rows

    def _cause(self, fault: int) -> str | None:
        if fault == _UNKNOWN_CHIP:
            model = self.target.processor.model
            raise InputError(f"{self.target.folder}: processor.model: simavr has no '{model}'")
        room = _RAM_END - int(self._layout()["STACK_FLOOR"])
        return {
            _CRASHED: "crashed: it met a bad instruction, or used an address with no memory",
            _ENDLESS: f"did not return in {_CYCLE_LIMIT:,} cycles: it may hold an endless loop",
            _STACK_OVERFLOW: f"overflowed a stack of {room:,} bytes",
        }.get(fault)
