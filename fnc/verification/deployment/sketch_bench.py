"""The test firmware as a sketch, for any board with an Arduino core."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from fnc.base.errors import InputError, MissingToolError
from fnc.base.files import read_bytes
from fnc.base.templating import render
from fnc.base.text import duration
from fnc.base.version import __version__
from fnc.compiler.library.folder import LARGEST_FILE
from fnc.verification.deployment.bench import BaseBench
from fnc.verification.deployment.firmware import SOURCES, link_macros, timed_driver
from fnc.verification.deployment.link import Link
from fnc.verification.deployment.ports import open_port, reopen_port
from fnc.verification.deployment.simulators import as_simulated, simulated_board
from fnc.verification.deployment.sketches import (
    BuiltSketch,
    SketchBoard,
    built_sketch,
    by_hand,
    can_build,
)
from fnc.verification.toolchain.boards import SimulatedArduino
from fnc.verification.toolchain.compilers import HARNESS
from fnc.verification.toolchain.processes import scratch_folder

_BAUD = 115200
_SECONDS_PER_CASE = 0.01  # a guess, which only sets when to ask again
_THEN = "then test it with --no-flash and the board's --port"


class SketchBench(BaseBench):
    """The sketch holds its own copy of the C, so no installed library can stand in for that."""

    warms_up = True  # most 32-bit boards run from a cache

    def __init__(self, folder: Path, board: SketchBoard, simulate: bool = False) -> None:
        super().__init__(folder, board.name, f"a sketch for {board.name}", simulate)
        self.board, self._sketch = board, f"{self.library.name}_test"
        target = board.target
        if simulate and not (target and isinstance(target.simulator, SimulatedArduino)):
            raise InputError(
                f"a sketch for {board.name} cannot be simulated. Those for an Uno, a Nano and a "
                "Mega can: try --target arduino:avr:uno"
            )
        self._simulated = as_simulated(target) if simulate and target else None
        self._compiler: str | None = None

    @cached_property
    def files(self) -> dict[str, bytes]:
        macros = link_macros(self.layout) | {"SKETCH": "1"}
        settings = "".join(f"#define {key} {value}\n" for key, value in macros.items())
        context = {"name": self.library.name, "version": __version__, "baud": _BAUD}
        link = (SOURCES / "link.c").read_text("utf-8")
        for header in (SOURCES / "board.h", HARNESS / "harness.h"):  # a core may have its own
            link = link.replace(f'#include "{header.name}"\n', header.read_text("utf-8"))
        texts = {
            f"{self._sketch}.ino": render("firmware/sketch.ino.j2", **context),
            "link.c": f"{settings}\n{link}",
            "src/test-driver.c": timed_driver(
                self.job, self.header
            ),  # no library can have this name
        }
        files = {path: text.encode() for path, text in texts.items()}
        for path in (*self.job.sources, self.header):
            files[f"src/{path.name}"] = read_bytes(path, LARGEST_FILE)
        return {f"{self._sketch}/{path}": content for path, content in files.items()}

    def prepared(self) -> dict[str, Any]:
        return {} if self.simulate else {"files": self.save()}

    def dry_run(self, port: str | None, probe: str | None) -> dict[str, Any]:
        if not can_build(self.board):
            return {"by_hand": self._by_hand()}
        with self._built() as built:
            return {"by_hand": self._by_hand(), "compiler": built.tool.name}

    @contextmanager
    def connected(
        self, port: str | None, probe: str | None = None, flashes: bool = True
    ) -> Iterator[Link]:
        with ExitStack() as stack:
            if flashes and port:
                self._require_builder()
                open_port(port, _BAUD).close()  # no board is flashed that cannot be tested
            built = stack.enter_context(self._built()) if flashes else None
            if port is None:
                assert self._simulated
                port = stack.enter_context(simulated_board(self._simulated))
            if built:
                self._announce(port)
                built.upload(port)
                self._compiler = built.tool.name
            serial = stack.enter_context((reopen_port if built else open_port)(port, _BAUD))
            yield self._started(Link(serial, self.layout, _SECONDS_PER_CASE), may_reset=True)

    def measured(self, link: Link, worst: int, cold: int | None) -> dict[str, Any]:
        """The stopwatch is micros()."""
        found = {"compiler": self._compiler, "microseconds": worst, "cold_microseconds": cold}
        if not (period := self.library.manifest.period_s):
            return found
        took = f"a step takes up to {duration(worst / 1e6)} (measured on the chip)"
        late = (
            f"the controller cannot meet its period of {duration(period)} on {self.name}: {took}. "
            "A looser --tolerance, a smaller model, a longer period or a faster chip would help"
        )
        problems = (late,) if worst > 1e6 * period else ()
        return found | {"period": f"{duration(period)}; {took}", "problems": problems}

    def _by_hand(self) -> str:
        return f"{by_hand(self.folder / self.place / self._sketch, [], self.board)}; {_THEN}"

    def _require_builder(self) -> None:
        if not can_build(self.board):
            raise MissingToolError(
                f"found no arduino-cli or PlatformIO that could build for '{self.name}' (see "
                f"'fnc doctor'). By hand: {self._by_hand()}"
            )

    @contextmanager
    def _built(self) -> Iterator[BuiltSketch]:
        """From a fresh copy, since the user may have added files to the saved one."""
        with scratch_folder() as scratch:
            for path, content in self.files.items():
                (scratch / path).parent.mkdir(parents=True, exist_ok=True)
                (scratch / path).write_bytes(content)
            with built_sketch(scratch / self._sketch, [], self.board) as built:
                yield built
