"""Building an Arduino sketch with its libraries, and uploading it, through the user's own tool.

    board = sketch_board("uno")  # or "esp32:esp32:esp32", or "platformio:esp32dev"
    with built_sketch(folder / "examples/Control", [folder], board) as sketch:
        sketch.upload(port)

With no tool that knows the board, the MissingToolError says how to do it by hand.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from pydantic import ValidationError

from fnc.base.errors import InputError, MissingToolError, VerificationError, quoted
from fnc.base.notes import tell
from fnc.verification.deployment.firmware import Built
from fnc.verification.deployment.flashing import flash, flash_command, last_lines
from fnc.verification.toolchain import Target, all_targets, find_target
from fnc.verification.toolchain.boards import Arduino
from fnc.verification.toolchain.processes import run_program, scratch_folder
from fnc.verification.toolchain.targets import ANY_ARDUINO, is_sketch_name
from fnc.verification.toolchain.tools import (
    ARDUINO_BUILDER,
    ARDUINO_CLI,
    DEBIAN_ARDUINO,
    PLATFORMIO,
    Tool,
    find_program,
)

_copy_tree = partial(shutil.copytree, copy_function=shutil.copyfile)  # with no read-only modes
_SECONDS = 1800  # only a backstop: PlatformIO's first build for a board fetches its compiler
_OF_A_LIBRARY = ("src", "library.properties", "library.json")
_PLATFORMIO_PREFIX = "platformio:"
_HOW_TO_NAME = (
    "Name the board as 'arduino-cli board listall' does, such as esp32:esp32:esp32, or by its ID "
    "in PlatformIO, such as platformio:esp32dev"
)


@dataclass(frozen=True)
class SketchBoard:
    name: str  # as the user gave it
    arduino: Arduino
    target: Target | None = None  # if fnc knows the board itself


def sketch_board(board: str | Target) -> SketchBoard:
    """From a target, a fully qualified board name (FQBN), `platformio:ID`, or `arduino`."""
    if isinstance(board, str) and is_sketch_name(board):
        if board == ANY_ARDUINO:
            return SketchBoard(board, Arduino())
        key = "platformio" if board.startswith(_PLATFORMIO_PREFIX) else "fqbn"
        name = board.removeprefix(_PLATFORMIO_PREFIX)
        try:
            names = Arduino.model_validate({key: name})
        except ValidationError:
            raise InputError(f"{quoted(board)} is not a board's name. {_HOW_TO_NAME}") from None
        known = (each for each in all_targets() if getattr(each.arduino, key, None) == name)
        return SketchBoard(board, names, next(known, None))
    target = find_target(board) if isinstance(board, str) else board
    if target.arduino is None:
        raise InputError(
            f"{target.name} has no [arduino] table, so fnc cannot build a sketch for it. "
            + _HOW_TO_NAME
        )
    return SketchBoard(target.name, target.arduino, target)


class BuiltSketch:
    """One tool's build, from copies of the sketch and the libraries in a folder of its own."""

    tool: ClassVar[Tool]

    def __init__(self, program: Path, board: SketchBoard, folder: Path, name: str) -> None:
        self.board, self._program, self._folder = board, program, folder
        self._sketch, self._libraries = folder / "sketch" / name, folder / "lib"
        self._output = folder / "output"

    @staticmethod
    def knows(board: SketchBoard) -> bool:
        raise NotImplementedError

    def build(self) -> None:
        raise NotImplementedError

    def upload(self, port: str) -> None:
        """Replace the program of the board at `port`, a name from `ports.device_of`."""
        raise NotImplementedError

    def file(self, suffix: str) -> Path | None:
        """The build's "elf", "hex", "bin" or "uf2" file, if this board's core makes one."""
        return min(self._output.rglob(f"*.{suffix}"), key=lambda path: len(str(path)), default=None)

    def _run(self, task: str, *arguments: str | Path) -> None:
        outcome = run_program([self._program, *arguments], self._folder, _SECONDS, self._settings())
        if outcome.status != 0:
            late = f" in {_SECONDS} s" if outcome.timed_out else ""
            raise VerificationError(
                f"{self.tool.name} could not {task} {self._sketch.name} for {self.board.name}"
                f"{late}:{last_lines(outcome.output)}"
            )

    def _settings(self) -> dict[str, str]:
        return {}


class _ByArduinoCli(BuiltSketch):
    tool = ARDUINO_CLI

    @staticmethod
    def knows(board: SketchBoard) -> bool:
        return board.arduino.fqbn is not None

    def build(self) -> None:
        # Unlike --libraries, this outranks an installed library with the same header.
        named = [f"--library={path}" for path in sorted(self._libraries.iterdir())]
        board = ("--fqbn", str(self.board.arduino.fqbn))
        self._run("build", "compile", *board, *named, "--build-path", self._output, self._sketch)

    def upload(self, port: str) -> None:
        board = ("--fqbn", str(self.board.arduino.fqbn), "--port", port)
        self._run("upload", "upload", *board, "--input-dir", self._output, self._sketch)


class _ByPlatformIo(BuiltSketch):
    tool = PLATFORMIO

    @staticmethod
    def knows(board: SketchBoard) -> bool:
        return board.arduino.platformio is not None

    def build(self) -> None:
        board = ("--board", str(self.board.arduino.platformio))
        self._run("set up", "project", "init", *board, "--project-option", "framework=arduino")
        self._run("build", "run")

    def upload(self, port: str) -> None:
        self._run("upload", "run", "--target", "upload", "--upload-port", port)

    def _settings(self) -> dict[str, str]:
        folders = {"SRC": self._sketch, "LIB": self._libraries, "BUILD": self._output}
        return {f"PLATFORMIO_{key}_DIR": str(path) for key, path in folders.items()}


class _ByArduinoBuilder(BuiltSketch):
    """Debian has no arduino-cli. This only builds, so fnc's own avrdude command uploads."""

    tool = ARDUINO_BUILDER

    @staticmethod
    def knows(board: SketchBoard) -> bool:
        is_avr = (board.arduino.fqbn or "").startswith("arduino:avr:")
        return is_avr and board.target is not None and DEBIAN_ARDUINO.is_dir()

    def build(self) -> None:
        self._output.mkdir()
        self._run(
            *("build", "-compile", "-fqbn", str(self.board.arduino.fqbn)),
            *("-hardware", DEBIAN_ARDUINO, "-hardware", "/usr/share/arduino-builder"),
            *("-tools", "/usr/bin", "-libraries", self._libraries, "-build-path", self._output),
            # Debian's avr-gcc lacks this in C++, and the core's String needs it.
            *("-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"),
            self._sketch / f"{self._sketch.name}.ino",
        )

    def upload(self, port: str) -> None:
        target, image = self.board.target, self.file("hex")
        assert target and image
        built = Built({"sketch.hex": image.read_bytes()}, self.tool.name)
        flash(target, built, flash_command(target, "sketch", port, None))


_BUILDERS = (_ByArduinoCli, _ByPlatformIo, _ByArduinoBuilder)


def by_hand(sketch: Path, libraries: Sequence[Path], board: SketchBoard) -> str:
    """What to do in the Arduino IDE."""
    archives = [next(library.glob("*.zip"), library) for library in libraries]
    steps = [f"add {each} by Sketch > Include Library > Add .ZIP Library" for each in archives]
    steps += [f"open {sketch / sketch.name}.ino", "choose the board and upload"]
    return f"in the Arduino IDE, {'; '.join(steps)}"


def can_build(board: SketchBoard) -> bool:
    return any(kind.knows(board) and find_program(kind.tool) for kind in _BUILDERS)


@contextmanager
def built_sketch(
    sketch: Path, libraries: Sequence[Path], board: SketchBoard
) -> Iterator[BuiltSketch]:
    """Build the folder `sketch` by the first tool that is present and knows the board.

    A library is a folder with `src/` and `library.properties`, such as a generated one. Nothing is
    written beside them, and the build lasts as long as the `with` block.
    """
    if not (sketch / f"{sketch.name}.ino").is_file():
        raise InputError(f"{sketch}: not a sketch: it has no {sketch.name}.ino")
    kinds = [kind for kind in _BUILDERS if kind.knows(board)]
    for kind in kinds:
        if program := find_program(kind.tool):
            break
    else:
        needs = f"building a sketch for {board.name}"
        missing = kinds[0].tool.missing(needs) if kinds else f"{needs} is up to you"
        raise MissingToolError(f"{missing}\nBy hand: {by_hand(sketch, libraries, board)}")
    with scratch_folder() as folder:
        _copy_tree(sketch, folder / "sketch" / sketch.name)
        (folder / "lib").mkdir()
        for number, library in enumerate(libraries):
            _copy_library(library, folder / "lib" / f"library{number}")
        built = kind(program, board, folder, sketch.name)
        tell([f"building {sketch.name} for {board.name} with {kind.tool.name}"])
        built.build()
        yield built


def _copy_library(library: Path, copy: Path) -> None:
    def others(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder) == library and name not in _OF_A_LIBRARY]

    _copy_tree(library, copy, ignore=others)
