"""One generated folder and one board: from building the firmware to an open link."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from fnc.base.errors import VerificationError
from fnc.base.filenames import file_names, names_in
from fnc.base.notes import tell
from fnc.compiler.accuracy.dynamic.sequences import cases_for
from fnc.compiler.library.folder import add_files, read_folder
from fnc.compiler.library.selftest import trial_codes
from fnc.verification.cases import job_for
from fnc.verification.costing import CallCost, call_cost
from fnc.verification.deployment.drives import flash_drive, require_drive
from fnc.verification.deployment.firmware import (
    Built,
    build_firmware,
    layout_of,
    settings_of,
    within,
)
from fnc.verification.deployment.flashing import (
    choose_probe,
    flash,
    flash_command,
    flash_program,
    flasher_of,
)
from fnc.verification.deployment.link import Link
from fnc.verification.deployment.ports import open_port, reopen_port
from fnc.verification.deployment.simulators import START_SECONDS, as_simulated, simulated_board
from fnc.verification.toolchain import (
    Count,
    Target,
    budget_problems,
    load,
    missing_tool,
    period_text,
)
from fnc.verification.toolchain.boards import Qemu, Rp2040Js, Uf2

BOOT_SECONDS = 8.0  # most Arduino bootloaders wait for 1 s, and one build of the Mega's for 7
_REHEARSED = 200  # vectors in the core's simulator, before a board is touched
_OWN_STACK = 112  # bytes allowed for the frames of the link and the driver
_LEAST_SPARE = 16  # bytes; a stack that overflows may skip a few without writing them
_CYCLES_PER_COST = 2  # a generous guess


class BaseBench(ABC):
    """What gives fields of a Deployment gives them as a dict."""

    warms_up: bool  # the first calls fill a cache, and so are timed apart

    def __init__(self, folder: Path, name: str, chip: str, simulate: bool) -> None:
        """`chip` goes into the hash, so that firmware for another cannot answer for this one."""
        self.folder, self.name, self.simulate = folder, name, simulate
        self.place = "firmware/" + re.sub(r"^\W|[^\w.-]", "_", name)
        self.library = read_folder(folder)
        self.job = job_for(folder, self.library.source)
        self.header = self.job.include / names_in(folder, self.library.name).header
        self.layout = layout_of(self.job, self.header, chip)

    @property
    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """The firmware."""

    @abstractmethod
    def prepared(self) -> dict[str, Any]:
        """Make the firmware, and save it unless the board is simulated."""

    @abstractmethod
    def dry_run(self, port: str | None, probe: str | None) -> dict[str, Any]:
        """How to flash it, and what is known with no board."""

    @abstractmethod
    def connected(
        self, port: str | None, probe: str | None = None, flashes: bool = True
    ) -> AbstractContextManager[Link]:
        """A started link to the board at `port`, or with no port to a simulated one."""

    @abstractmethod
    def measured(self, link: Link, worst: int, cold: int | None) -> dict[str, Any]:
        """Time, stack and their problems, from the stopwatch's worst readings."""

    def save(self) -> tuple[Path, ...]:
        """Put the firmware in the generated folder."""
        files = {f"{self.place}/{name}": content for name, content in self.files.items()}
        tell(add_files(self.folder, files))
        return tuple(self.folder / path for path in files)

    def _announce(self, port: str) -> None:
        if not self.simulate:
            tell([f"replacing the program of the {self.name} at {port} with test firmware"])

    def _started(self, link: Link, may_reset: bool) -> Link:
        if may_reset:
            link.await_boot(START_SECONDS if self.simulate else BOOT_SECONDS)
        link.start()
        return link


class Bench(BaseBench):
    """A target's own firmware, which needs no Arduino core."""

    def __init__(self, folder: Path, board: Target, simulate: bool = False) -> None:
        self.settings, self.board = settings_of(board), board
        self.target = within(as_simulated(board) if simulate else board, self.settings)
        chip = f"{board.processor.gcc_flags} at {self.settings.clock_hz}"
        super().__init__(folder, board.name, chip, simulate)
        self._stem = file_names(self.library.name).stem
        simulator = board.simulator if simulate else None
        self._is_timed = not isinstance(simulator, Qemu)
        self._is_preloaded = isinstance(simulator, Qemu | Rp2040Js)
        self.warms_up = board.cached_flash and self._is_timed

    @property
    def files(self) -> dict[str, bytes]:
        return self.built.files

    @cached_property
    def built(self) -> Built:
        """The firmware. It is refused if it cannot fit the board or keep the period."""
        cost = self._cost
        built = build_firmware(self.job, self.header, self.layout, self._stem, self.target)
        stack = _OWN_STACK + 4 * self.layout.words_in + ((cost.stack_bytes or 0) if cost else 0)
        ram = built.static_ram_bytes + stack
        count = cost.judged if cost else None
        period, what = self.library.manifest.period_s, "the test firmware"
        if problems := budget_problems(
            self.target, period, built.flash_bytes, ram, count, what=what
        ):
            raise VerificationError("; ".join(problems))
        return built

    def prepared(self) -> dict[str, Any]:
        sizes = ("compiler", "flash_bytes", "static_ram_bytes")
        found = {key: getattr(self.built, key) for key in sizes}
        return found if self.simulate else found | {"files": self.save()}

    def dry_run(self, port: str | None, probe: str | None) -> dict[str, Any]:
        command = flash_command(self.board, self._stem, port, probe) if self.board.flash else []
        return {"flash_command": tuple(command), "period": self.period(None)}

    def measured(self, link: Link, worst: int, cold: int | None) -> dict[str, Any]:
        cycles = worst if self._is_timed else None
        count = Count(cycles, "cycles", "measured on the chip") if cycles else None
        problems = budget_problems(self.target, self.library.manifest.period_s, None, None, count)
        stack, spare = link.stack()
        if spare < _LEAST_SPARE:
            problems.append(
                f"the test firmware does not fit: its stack took {stack:,} bytes, all the free RAM "
                f"of {self.target.name}. Fewer terms or rules, or a larger chip would help"
            )
        return {
            "cycles": cycles,
            "cold_cycles": cold,
            "clock_hz": self.settings.clock_hz,
            "stack_bytes": stack,
            "period": self.period(cycles),
            "problems": tuple(problems),
        }

    def period(self, cycles: int | None) -> str | None:
        """How the period was judged: on the bound, unless the chip's own count is above it."""
        if not (period := self.library.manifest.period_s):
            return None
        count = self._cost.judged if self._cost else None
        if cycles and not (count and count.basis == "proved" and count.figure >= cycles):
            count = Count(cycles, "cycles", "measured on the chip")
        return period_text(self.target, period, count)

    @cached_property
    def _cost(self) -> CallCost | None:
        """A real board needs no simulator. Without one, the bounds are all that is known."""
        if missing_tool(self.target, must_run=False):
            return None
        codes = trial_codes(self.library.model, self.library.lowered.inputs, _REHEARSED)
        with load(self.job, self.target, must_run=False) as machine:
            cases = cases_for(self.library.lowered, codes)
            costs = machine.measure(cases) if machine.runs else None
            return call_cost(machine, self.folder, self.library, costs)

    @contextmanager
    def connected(
        self, port: str | None, probe: str | None = None, flashes: bool = True
    ) -> Iterator[Link]:
        flashes = flashes and not self._is_preloaded
        with ExitStack() as stack:
            if port is None:
                port = stack.enter_context(simulated_board(self.target, self.built))
            if flashes:
                port = self._flash(port, probe)
            opened = (reopen_port if flashes else open_port)(port, self.settings.baud)
            serial = stack.enter_context(opened)
            cost = self._cost.judged.figure if self._cost and self._cost.judged else 0
            link = Link(serial, self.layout, _CYCLES_PER_COST * cost / self.settings.clock_hz)
            yield self._started(link, self.settings.resets_on_open)

    def _flash(self, port: str, probe: str | None) -> str:
        """Gives the port of the firmware."""
        if isinstance(flasher := flasher_of(self.board), Uf2):
            drive, built = require_drive(port, flasher), self.built
            self._announce(port)
            return flash_drive(drive, built)
        flash_program(self.board)
        built = self.built
        open_port(port, self.settings.baud).close()  # no board is flashed that cannot be tested
        probe = choose_probe(self.board, port, probe)
        command = flash_command(self.board, self._stem, port, probe)
        self._announce(port)
        flash(self.board, built, command)
        return port
