"""The outside tools: where each one is, and how to get it."""

import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from fnc.base.errors import MissingToolError
from fnc.verification.toolchain.installs import in_arduino_data, install_folders
from fnc.verification.toolchain.processes import run_program
from fnc.verification.toolchain.targets import Architecture

SYSTEMS = ("Debian", "macOS", "Windows")
_NOT_ON_WINDOWS = "fnc cannot use it; 'fnc deploy --port' tests the code on a board instead"
_WITH_AVR_BOARDS = "install the Arduino IDE, and open it once with an Uno chosen"


@dataclass(frozen=True)
class Tool:
    name: str
    purpose: str
    install: tuple[str, str, str]  # on each of SYSTEMS
    other_names: tuple[str, ...] = ()

    @property
    def ways(self) -> dict[str, str]:
        return dict(zip(SYSTEMS, self.install, strict=True))

    def missing(self, needed_by: str) -> MissingToolError:
        how = "".join(f"\n  {system}: {way}" for system, way in self.ways.items())
        if len(set(self.install)) == 1:
            how = f" {self.install[0]}"
        return MissingToolError(
            f"{needed_by} needs {self.name}, which was not found. To get it:{how}"
        )


@dataclass(frozen=True)
class Executable:
    path: Path
    name: str
    version: str


@dataclass(frozen=True)
class Simavr:
    headers: Path
    library: Path

    @property
    def version(self) -> str | None:
        """Only its pkg-config file says."""
        record = self.library.parent / "pkgconfig" / "simavr.pc"
        text = record.read_text("utf-8", "replace") if record.is_file() else ""
        match = re.search(r"^Version: *(\S+)", text, re.MULTILINE)
        return match[1] if match else None


def _from_pip(package: str) -> tuple[str, str, str]:
    command = f"pip install {package}"
    return command, command, command


ZIG = Tool("zig", "compiles for the host, Cortex-M and RISC-V", _from_pip("ziglang"))
UNICORN = Tool("unicorn", "runs Cortex-M and RISC-V code", _from_pip("unicorn"))
SIMAVR = Tool(
    "simavr",
    "runs AVR code and counts its cycles",
    (
        "sudo apt install simavr libsimavr-dev",
        "brew tap osx-cross/avr && brew install simavr",
        "do without: 'fnc build' still gives sizes and the proved time, and 'fnc deploy' tests "
        "the code on a board",
    ),
)
GCC: dict[Architecture, Tool] = {
    "host": Tool(
        "gcc",
        "compiles for the host, in place of zig",
        ("sudo apt install gcc", "xcode-select --install", "install MSYS2's 64-bit GCC"),
    ),
    "arm": Tool(
        "arm-none-eabi-gcc",
        "compiles for Cortex-M, in place of zig",
        (
            "sudo apt install gcc-arm-none-eabi",
            "brew install --cask gcc-arm-embedded",
            "install the Arm GNU Toolchain and put it on PATH",
        ),
    ),
    "riscv": Tool(
        "riscv64-unknown-elf-gcc",
        "compiles for RISC-V, in place of zig",
        (
            "sudo apt install gcc-riscv64-unknown-elf",
            "brew tap riscv-software-src/riscv && brew install riscv-gnu-toolchain",
            "install xPack's riscv-none-elf-gcc and put it on PATH",
        ),
        other_names=("riscv-none-elf-gcc", "riscv32-unknown-elf-gcc"),
    ),
    "avr": Tool(
        "avr-gcc",
        "compiles for AVR",
        (
            "sudo apt install gcc-avr avr-libc",
            "brew tap osx-cross/avr && brew install avr-gcc; or " + _WITH_AVR_BOARDS,
            _WITH_AVR_BOARDS,
        ),
    ),
}

FLASHERS = {
    "avrdude": Tool(
        "avrdude",
        "flashes AVR boards",
        ("sudo apt install avrdude", "brew install avrdude", _WITH_AVR_BOARDS),
    ),
    "openocd": Tool(
        "openocd",
        "flashes Nucleo and HiFive boards",
        ("sudo apt install openocd", "brew install open-ocd", "install xPack's OpenOCD"),
    ),
    "pyocd": Tool("pyocd", "flashes the micro:bit", _from_pip("pyocd")),
    "stm32flash": Tool(
        "stm32flash",
        "flashes the Blue Pill",
        (
            "sudo apt install stm32flash",
            "brew install stm32flash",
            "install stm32flash and put it on PATH",
        ),
    ),
    "esptool": Tool("esptool", "flashes the ESP32-C3", _from_pip("esptool"), ("esptool.py",)),
}
QEMU: dict[Architecture, Tool] = {
    "arm": Tool(
        "qemu-system-arm",
        "simulates Cortex-M boards, for deploy --simulate",
        ("sudo apt install qemu-system-arm", "brew install qemu", _NOT_ON_WINDOWS),
    ),
    "riscv": Tool(
        "qemu-system-riscv32",
        "simulates RISC-V boards, for deploy --simulate",
        ("sudo apt install qemu-system-misc", "brew install qemu", _NOT_ON_WINDOWS),
    ),
}
NODE = Tool(
    "node", "runs rp2040js", ("sudo apt install nodejs npm", "brew install node", _NOT_ON_WINDOWS)
)
RP2040JS = Tool(
    "rp2040js",
    "simulates the Pico, for deploy --simulate",
    (
        "sudo apt install nodejs npm && sudo npm install --global rp2040js",
        "brew install node && npm install --global rp2040js",
        _NOT_ON_WINDOWS,
    ),
)
ARDUINO_CORE = Tool(
    "arduino-core-avr",
    "has the bootloaders of simulated Arduinos, for deploy --simulate",
    ("sudo apt install arduino-core-avr", "arduino-cli core install arduino:avr", _NOT_ON_WINDOWS),
)


_THE_IDE = "install the Arduino IDE 2"
ARDUINO_CLI = Tool(
    "arduino-cli",
    "builds and uploads sketches",
    ("install arduino-cli and put it on PATH", _THE_IDE, _THE_IDE),
)
PLATFORMIO = Tool(
    "platformio", "builds and uploads sketches, in place of arduino-cli", _from_pip("platformio")
)
ARDUINO_BUILDER = Tool(
    "arduino-builder",
    "builds sketches for AVR boards, in place of arduino-cli",
    ("sudo apt install arduino-builder arduino-core-avr", _THE_IDE, _THE_IDE),
)
DEBIAN_ARDUINO = Path("/usr/share/arduino/hardware")


def find_program(tool: Tool) -> Path | None:
    return next(_programs(tool), None)


def _programs(tool: Tool) -> Iterator[Path]:
    """Those on PATH, and then those that came with the Arduino IDE or PlatformIO."""
    # Not shutil.which, which on Windows looks in the current folder first.
    suffix = ".exe" if sys.platform == "win32" else ""
    on_path = [Path(folder) for folder in os.get_exec_path() if folder]
    for folders in (on_path, list(install_folders(tool.name))):
        for name, folder in product((tool.name, *tool.other_names), folders):
            program = folder / (name + suffix)
            if os.access(program, os.X_OK) and program.is_file():
                yield program.absolute()


def version_of(program: Path) -> str | None:
    """avrdude has no --version, but ends its usage with one."""
    options = {"avrdude": "-?", "esptool": "version", "arduino-cli": "version"}
    output = _output(program, options.get(program.stem, "--version")) or ""
    match = re.search(r"(?:^|[Vv]ersion:? |Debugger | v)(\d+\.[\d.]+)", output)
    return match[1] if match else None


def find_bootloaders() -> Path | None:
    """The Arduino AVR core's folder of them: Debian's, or that of the IDE or arduino-cli."""
    folders = [DEBIAN_ARDUINO / "arduino/avr/bootloaders"]
    folders += in_arduino_data("packages/arduino/hardware/avr/*/bootloaders")
    return next((folder for folder in folders if folder.is_dir()), None)


def find_rp2040js() -> Path | None:
    """The package's folder: on NODE_PATH, in Python's environment, or among npm's global ones."""
    if not (node := find_program(NODE)):
        return None
    prefixes = (node.parent.parent, Path("/usr/local"))
    folders = [*map(Path, os.environ.get("NODE_PATH", "").split(os.pathsep))]
    folders += [Path(sys.prefix, "node_modules"), *(each / "lib/node_modules" for each in prefixes)]
    packages = (folder / RP2040JS.name for folder in folders if folder.is_absolute())
    return next((package for package in packages if package.is_dir()), None)


def find_gcc(architecture: Architecture) -> Executable | None:
    """The first GCC that starts and has the C library's headers where we use them."""
    tool = GCC[architecture]
    header = {"host": "stdint.h", "avr": "avr/pgmspace.h"}.get(architecture)
    for path in _programs(tool):
        version = _version(path, "--version")
        if version and (header is None or _has_header(path, header)):
            return Executable(path, path.stem, version)
    return None


def find_zig() -> Executable | None:
    """The zig inside the ziglang package. Calling it directly saves starting Python."""
    spec = find_spec("ziglang")
    if spec is None or spec.origin is None:
        return None
    path = Path(spec.origin).with_name("zig.exe" if sys.platform == "win32" else "zig")
    version = _version(path, "version")
    return Executable(path, "zig", version) if version else None


def find_simavr() -> Simavr | None:
    """simavr's library and headers: beside the simavr on PATH, or in a usual place."""
    prefixes = [Path("/usr/local"), Path("/opt/homebrew"), Path("/usr")]
    if program := shutil.which("simavr"):
        prefixes.insert(0, Path(program).resolve().parent.parent)
    folders = (f"lib/{sysconfig.get_config_var('MULTIARCH')}", "lib64", "lib")
    for prefix in prefixes:
        headers = prefix / "include" / "simavr"
        for suffix in ("so", "dylib", "a"):
            for folder in folders:
                library = prefix / folder / f"libsimavr.{suffix}"
                if library.is_file() and (headers / "sim_avr.h").is_file():
                    return Simavr(headers, library)
    return None


@cache
def _output(path: Path, option: str) -> str | None:
    try:
        outcome = run_program([path, option], seconds=20)
    except MissingToolError:
        return None
    return outcome.output if outcome.status == 0 else None


def _version(path: Path, option: str) -> str | None:
    # GCC puts its packager's version first, in brackets.
    match = re.search(r"\d+\.\d+\.\d+", re.sub(r"\(.*?\)+ ", "", _output(path, option) or ""))
    return match[0] if match else None


@cache
def _has_header(gcc: Path, header: str) -> bool:
    command: list[str | Path] = [gcc, "-fsyntax-only", "-w", "-include", header, "-x", "c", "-"]
    return run_program(command, seconds=20).status == 0
