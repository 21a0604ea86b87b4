"""What a deployment did and found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fnc.base.text import Lines, Result, duration
from fnc.loop.running import Trace
from fnc.verification.deployment.shells import typed_in


@dataclass(frozen=True)
class Deployment(Result):
    """Sizes are of the whole test firmware. What was not built, run or timed is None."""

    name: str
    target: str
    model_hash: str
    simulated: bool
    files: tuple[Path, ...] = ()
    flash_command: tuple[str, ...] = ()  # for the folder that holds the files
    compiler: str | None = None
    flash_bytes: int | None = None
    static_ram_bytes: int | None = None
    stack_bytes: int | None = None
    vectors: int = 0  # with the samples of any loops
    mismatches: int | None = None
    cycles: int | None = None  # the worst, by the chip's own timer
    clock_hz: int | None = None
    link_seconds: float | None = None
    repeats: int | None = None  # requests that had to be sent again
    loops: Mapping[str, Trace] = field(default_factory=dict)  # by scenario
    problems: tuple[str, ...] = ()
    period: str | None = None  # how it was judged, with what was assumed
    cold_cycles: int | None = None  # the worst while a cache filled, which `cycles` leaves out
    microseconds: int | None = None  # a sketch has these in place of cycles
    cold_microseconds: int | None = None
    by_hand: str | None = None  # how to upload a sketch that a dry run wrote

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def verified(self) -> bool:
        """A dry run can be ok, but verifies nothing."""
        return self.ok and self.vectors > 0

    def as_json(self) -> dict[str, Any]:
        files = [str(path) for path in self.files]
        loops = {name: {"samples": len(t.output)} | t.figures() for name, t in self.loops.items()}
        verdict = {"ok": self.ok, "verified": self.verified}
        return verdict | vars(self) | {"files": files, "loops": loops}

    def lines(self) -> Lines:
        lines = [("Model hash", self.model_hash)]
        if self.files and self.files[0].suffix == ".ino":
            lines += [("Sketch", str(self.files[0]))]
        elif self.files:
            *others, last = (file.suffix for file in self.files)
            lines += [
                ("Firmware", f"{self.files[0].with_suffix('')}{', '.join(others)} and {last}")
            ]
        if self.flash_bytes:
            lines += [
                ("Flash", f"{self.flash_bytes:,} bytes, for the whole test firmware"),
                ("Static RAM", f"{self.static_ram_bytes:,} bytes"),
            ]
        if self.period:
            lines += [("Deadline", self.period)]
        if self.vectors:
            return lines + self._run_lines()
        if self.flash_command:
            first, *rest = typed_in(self.files[0].parent, self.flash_command)
            lines += [("Flash command", first), *(("", line) for line in rest)]
        if self.by_hand:
            lines += [("To upload", self.by_hand)]
        if self.flash_command or self.by_hand:
            lines += [("", "That replaces the board's program with the test firmware.")]
        made = "built" if self.compiler else "written, but not compiled,"
        return [*lines, ("Result", f"{made} for {self.target}; nothing was flashed or run")]

    def _time_lines(self) -> Lines:
        if self.microseconds is not None:
            worst, cold = duration(self.microseconds / 1e6), self.cold_microseconds or 0
            worst += " (the worst, by micros(), with the core's interrupts)"
            # micros() steps by up to 8, and an interrupt may fall in either run.
            first = duration(cold / 1e6) if cold > 1.1 * self.microseconds + 8 else None
        elif self.cycles is not None and self.clock_hz:
            took = f"{duration(self.cycles / self.clock_hz)} at {self.clock_hz / 1e6:g} MHz"
            worst = f"{self.cycles:,} cycles, or {took} (the worst, by the chip's timer)"
            first = (
                f"{self.cold_cycles:,} cycles" if (self.cold_cycles or 0) > self.cycles else None
            )
        else:
            return [("Time", "not measured: QEMU does not count cycles")]
        cause = "while the flash's cache filled; the time above is of warm calls"
        return [("Time", worst), *([("First calls", f"up to {first}, {cause}")] if first else [])]

    def _run_lines(self) -> Lines:
        repeats = f"; {self.repeats:,} requests were sent again" if self.repeats else ""
        place = f"a simulated {self.target}, not a board" if self.simulated else self.target
        stack = []
        if self.stack_bytes:
            stack = [("Stack", f"{self.stack_bytes:,} bytes, measured on the chip")]
        return [
            *stack,
            ("Vectors", f"{self.vectors:,} (sampled) in {self.link_seconds:.1f} s{repeats}"),
            *(
                ("Closed loop", f"{name}: {len(t.output):,} of them, IAE {t.metrics.iae:.4g}")
                for name, t in self.loops.items()
            ),
            ("Mismatches", f"{self.mismatches:,} against the integer reference"),
            *self._time_lines(),
            ("Result", f"{self.name} {'verified' if self.ok else 'FAILED'} on {place}"),
        ]
