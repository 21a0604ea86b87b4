"""What is run, what comes back, and the checks that are the same on every target."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fnc.base.arrays import Ints
from fnc.base.errors import VerificationError
from fnc.verification.toolchain.budget import budget_problems
from fnc.verification.toolchain.targets import Target

Words = NDArray[np.int32]


@dataclass(frozen=True)
class Job:
    """A C library, and a driver that takes it through one case at a time.

    The driver defines `void harness_reset(void)` and
    `void harness_case(const int32_t *in, int32_t *out)`; `out` arrives zeroed. `entry` is the
    function of the library that each case calls once, and whose cost is measured.
    """

    sources: tuple[Path, ...]
    include: Path
    driver: str
    entry: str | None
    words_in: int
    words_out: int
    optimise: str = "-O2"


@dataclass(frozen=True)
class Costs:
    """The entry from its first instruction to its return, in the target's cost unit."""

    per_case: Ints
    stack_bytes: int
    # Where the unit is instructions and the core's timing is known: the slowest case's cycles
    # by `thumb_cycles`.
    most_cycles: int | None = None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.per_case for part in parts]),
            max(part.stack_bytes for part in parts),
            max(part.most_cycles or 0 for part in parts) or None,
        )


class Footprint(NamedTuple):
    flash_bytes: int
    static_ram_bytes: int
    sha256: str | None  # of what both hold at the start


class Machine(ABC):
    """A compiled job. Each run starts from a fresh image. The host has no sizes and no costs."""

    compiler: str
    flags: tuple[str, ...]  # with which the library was compiled
    code_sha256: str | None = None
    flash_bytes: int | None = None
    static_ram_bytes: int | None = None
    image_file: Path | None = None  # the ELF file that a simulator runs
    runs = True  # if not, it has only its sizes and its image

    def __init__(self, job: Job, target: Target) -> None:
        self.job = job
        self.target = target

    def run(self, cases: ArrayLike) -> Words:
        """Reset once, then run every case in order. One row of outputs for each."""
        return self._run(self._words(cases))

    def measure(self, cases: ArrayLike) -> Costs:
        """Run the cases as `run` does, and give the cost of each and the deepest stack."""
        if self.job.entry is None:
            raise ValueError("a job with no entry has nothing to measure")
        words = self._words(cases)
        per_case, stack, calls, *cycles = self._measure(words).T
        if (odd := np.flatnonzero(calls != 1)).size:
            cause = f"called {self.job.entry} {calls[odd[0]]} times instead of once"
            raise self._failure(cause, words, odd[0])
        most_cycles = int(np.max(cycles, initial=0)) or None
        return Costs(per_case.copy(), self._check_stack(stack), most_cycles)

    @abstractmethod
    def _run(self, cases: Words) -> Words: ...

    def _measure(self, cases: Words) -> Ints:
        """For each case: the entry's cost, its stack depth, how often it was called and, from an
        emulator, its most cycles or 0."""
        raise ValueError(f"{self.target.name} has no measure of cost")

    def _words(self, cases: ArrayLike) -> Words:
        given = np.asarray(cases)
        if given.ndim != 2 or given.shape[1] != self.job.words_in:
            raise ValueError(f"cases have shape {given.shape}, not (n, {self.job.words_in})")
        words = np.ascontiguousarray(given, np.int32)
        if given.dtype != np.int32 and not np.array_equal(words, given):
            raise ValueError("cases must be integers that fit in int32_t")
        return words

    def _blank_outputs(self, cases: Words) -> Words:
        return np.zeros((len(cases), self.job.words_out), np.int32)

    def _failure(self, cause: str, cases: Words, index: int) -> VerificationError:
        place = "before the first case" if index < 0 else "after the last case"
        if 0 <= index < len(cases):
            shown = ", ".join(map(str, cases[index, :16]))
            more = ", ..." if cases.shape[1] > 16 else ""
            place = f"in case {index} (inputs {shown}{more})"
        return VerificationError(f"on {self.target.name}, {place}, the code {cause}")

    def _set_footprint(self, footprint: Footprint) -> None:
        self.flash_bytes, self.static_ram_bytes, self.code_sha256 = footprint
        self._check_fit(footprint.static_ram_bytes, "the library")

    def _check_stack(self, depths: Ints) -> int:
        stack, static = int(depths.max(initial=0)), self.static_ram_bytes or 0
        self._check_fit(static + stack, f"the library, with {stack:,} bytes of stack,")
        return stack

    def _check_fit(self, ram: int, what: str) -> None:
        if problems := budget_problems(self.target, None, self.flash_bytes, ram, None, what=what):
            raise VerificationError("; ".join(problems))
