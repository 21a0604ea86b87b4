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
from fnc.verification.deployment.boot_images import (
    LOADER_BYTES,
    checked_loader,
    esp32c3_image,
    rp2040_uf2,
)
from fnc.verification.deployment.link import WireLayout
from fnc.verification.toolchain import Job, Target, all_targets
from fnc.verification.toolchain.boards import Firmware, Simulator
from fnc.verification.toolchain.compilers import HARNESS, Compiler, choose_compiler, defines
from fnc.verification.toolchain.images import allocated, bare_runtime, symbols_of
from fnc.verification.toolchain.processes import scratch_folder

SOURCES = DATA_ROOT / "templates" / "firmware"
_FROM_THE_LINKER = {"__data_load", "__data_start", "__data_end", "_end", "__stack"}


@dataclass(frozen=True)
class Built:
    """Sizes are the linker's: flash holds code and initial values, and RAM leaves out the stack."""

    files: dict[str, bytes]  # NAME.elf, NAME.hex and NAME.bin, and any file for a boot ROM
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


def within(target: Target, limits: Firmware | Simulator) -> Target:
    """The board with only as much memory as `limits` allow."""
    flash = min(filter(None, (target.flash_bytes, limits.flash_bytes)))
    ram = min(filter(None, (target.ram_bytes, limits.ram_bytes)))
    return replace(target, flash_bytes=flash, ram_bytes=ram)


def layout_of(job: Job, header: Path, chip: str) -> WireLayout:
    """The hash covers the library's C as it is on disk, the driver that calls it, and `chip`."""
    digest = sha256((chip + job.driver).encode())
    for path in (*job.sources, header):
        digest.update(read_bytes(path, 64 * MEGABYTE).replace(b"\r\n", b"\n"))
    return WireLayout(int.from_bytes(digest.digest()[:4], "big"), job.words_in, job.words_out)


def build_firmware(job: Job, header: Path, layout: WireLayout, name: str, target: Target) -> Built:
    with scratch_folder() as folder:
        compiler = Compiler(choose_compiler(target), target, folder)
        objects = _compile(compiler, replace(job, driver=timed_driver(job, header)), layout)
        flags = ["-Wl,--gc-sections"]
        if target.processor.architecture != "avr":
            context = {"firmware": target.firmware, "ram_bytes": target.ram_bytes}
            (folder / "firmware.ld").write_text(render("firmware/firmware.ld.j2", **context))
            runtime = bare_runtime(compiler, symbols_of(objects)[1] - _FROM_THE_LINKER)
            flags += ["-Wl,-T,firmware.ld", "-Wl,-e,reset", *runtime]
        return _read(compiler.link(objects, "firmware.elf", flags).read_bytes(), name, compiler)


def link_macros(layout: WireLayout) -> dict[str, str]:
    """What link.c needs."""
    sizes = {"BATCH": layout.batch, "WORDS_IN": layout.words_in, "WORDS_OUT": layout.words_out}
    return {"MODEL": f"{layout.model:#x}UL"} | {key: str(size) for key, size in sizes.items()}


def timed_driver(job: Job, header: Path) -> str:
    return render("firmware/timed.c.j2", job=job, header=header.name)


def _compile(compiler: Compiler, job: Job, layout: WireLayout) -> list[Path]:
    settings = settings_of(compiler.target)
    assert compiler.target.board_source
    macros = {"CLOCK_HZ": f"{settings.clock_hz}UL", "BAUD": f"{settings.baud}UL"}
    flags = ("-Os", f"-I{SOURCES}", f"-I{HARNESS}", *defines(macros | link_macros(layout)))
    return [
        *compiler.compile_library(job.sources, job.include, job.optimise),
        compiler.compile_driver(job),
        compiler.compile(SOURCES / "link.c", "link", flags),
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
    kind, start, for_rom = settings_of(compiler.target).image, image.minaddr(), {}
    if kind == "rp2040":
        loader = image.tobinstr(start, size=LOADER_BYTES)
        image.puts(start, checked_loader(loader))
        elf_bytes = elf_bytes.replace(loader, checked_loader(loader), 1)
        for_rom["uf2"] = rp2040_uf2(image.tobinstr(), start)
    elif kind == "esp32c3":
        for_rom["img"] = esp32c3_image(image.tobinstr(), start)
    text = StringIO()
    image.write_hex_file(text)
    contents = {"elf": elf_bytes, "hex": text.getvalue().encode(), "bin": image.tobinstr()}
    files = {f"{name}.{suffix}": content for suffix, content in (contents | for_rom).items()}
    return Built(files, compiler.name, len(image), ram)
