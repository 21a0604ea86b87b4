"""Building the test firmware: the library as it is on disk, verification's driver, and the link."""

from dataclasses import dataclass, replace
from hashlib import sha256
from io import BytesIO, StringIO
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from intelhex import IntelHex

from fnc.base.errors import InputError
from fnc.base.files import DATA_ROOT, MEGABYTE, read_bytes
from fnc.base.templating import render
from fnc.verification.deployment.link import WireLayout
from fnc.verification.toolchain import Job, Target, all_targets
from fnc.verification.toolchain.boards import Firmware
from fnc.verification.toolchain.compilers import HARNESS, Compiler, choose_compiler, defines
from fnc.verification.toolchain.images import allocated, bare_runtime, symbols_of
from fnc.verification.toolchain.processes import scratch_folder

_SOURCES = DATA_ROOT / "templates" / "firmware"
_FROM_THE_LINKER = {"__data_load", "__data_start", "__data_end", "_end", "__stack"}


@dataclass(frozen=True)
class Built:
    """Sizes are the linker's: flash holds code and initial values, and RAM leaves out the stack."""

    files: dict[str, bytes]  # NAME.elf, NAME.hex and NAME.bin
    compiler: str
    flash_bytes: int = 0
    static_ram_bytes: int = 0

    def file(self, suffix: str) -> bytes:
        return next(content for name, content in self.files.items() if name.endswith(suffix))


def settings_of(target: Target) -> Firmware:
    if target.firmware is None:
        boards = ", ".join(each.name for each in all_targets() if each.firmware)
        raise InputError(f"{target.name} is not a board: it has no [firmware]. Boards are {boards}")
    return target.firmware


def layout_of(job: Job) -> WireLayout:
    """The hash covers the library's C as it is on disk, and the driver that calls it."""
    digest = sha256(job.driver.encode())
    for source in job.sources:
        for path in (source, source.with_suffix(".h")):
            digest.update(read_bytes(path, 64 * MEGABYTE).replace(b"\r\n", b"\n"))
    return WireLayout(int.from_bytes(digest.digest()[:4], "big"), job.words_in, job.words_out)


def build_firmware(job: Job, name: str, target: Target) -> Built:
    with scratch_folder() as folder:
        compiler = Compiler(choose_compiler(target), target, folder)
        objects = _compile(compiler, job, name)
        flags = ["-Wl,--gc-sections"]
        if target.processor.architecture != "avr":
            context = {"firmware": target.firmware, "ram_bytes": target.ram_bytes}
            (folder / "firmware.ld").write_text(render("firmware/firmware.ld.j2", **context))
            runtime = bare_runtime(compiler, symbols_of(objects)[1] - _FROM_THE_LINKER)
            flags += ["-Wl,-T,firmware.ld", "-Wl,-e,reset", *runtime]
        return _read(compiler.link(objects, "firmware.elf", flags).read_bytes(), name, compiler)


def _compile(compiler: Compiler, job: Job, name: str) -> list[Path]:
    settings, layout = settings_of(compiler.target), layout_of(job)
    assert compiler.target.board_source
    macros = {
        "CLOCK_HZ": f"{settings.clock_hz}UL",
        "BAUD": f"{settings.baud}UL",
        "MODEL": f"{layout.model:#x}UL",
        "BATCH": layout.batch,
        "WORDS_IN": layout.words_in,
        "WORDS_OUT": layout.words_out,
    }
    flags = ("-Os", f"-I{_SOURCES}", f"-I{HARNESS}", *defines(macros))
    timed = replace(job, driver=render("firmware/timed.c.j2", name=name, job=job))
    return [
        *compiler.compile_library(job.sources, job.include, job.optimise),
        compiler.compile_driver(timed),
        compiler.compile(_SOURCES / "link.c", "link", flags),
        compiler.compile(compiler.target.board_source, "board", flags),
    ]


def _read(elf_bytes: bytes, name: str, compiler: Compiler) -> Built:
    elf, image, ram = ELFFile(BytesIO(elf_bytes)), IntelHex(), 0
    segments = list(elf.iter_segments("PT_LOAD"))
    for section in allocated(elf):
        if section["sh_flags"] & SH_FLAGS.SHF_WRITE:
            ram += section["sh_size"]
        if section["sh_type"] != "SHT_NOBITS":
            segment = next(each for each in segments if each.section_in_segment(section))
            address = segment["p_paddr"] + section["sh_offset"] - segment["p_offset"]
            image.puts(address, section.data())
    text = StringIO()
    image.write_hex_file(text)
    contents = {"elf": elf_bytes, "hex": text.getvalue().encode(), "bin": image.tobinstr()}
    files = {f"{name}.{suffix}": content for suffix, content in contents.items()}
    return Built(files, compiler.name, len(image), ram)
