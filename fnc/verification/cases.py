"""One layout of cases and results, which the C driver and the reference both follow.

A case is the input codes; with memory, also a switch and the outputs for NAME_start. A result is
the outputs, the flags, the state and any trace.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Bools, Ints
from fnc.base.defaults import OPTIMISE
from fnc.base.filenames import names_in
from fnc.base.templating import render
from fnc.compiler.accuracy.dynamic.sequences import drawn_knobs
from fnc.compiler.emit.source import Source
from fnc.verification.toolchain import Job
from fnc.verification.toolchain.machine import Words


def job_for(folder: Path, source: Source, optimise: str = OPTIMISE) -> Job:
    """A traced program's driver includes the library's own source, to call its stages."""
    program, name = source.program, source.name
    traced = bool(program.stored("trace"))
    start_words = 1 + program.words("now") if program.has_memory else 0
    files = names_in(folder, name)
    return Job(
        sources=() if traced else (folder / "src" / files.source,),
        include=folder / "src",
        driver=render(
            "controller/driver.c.j2",
            name=name,
            files=files,
            source=source,
            traced=traced,
            knobs=drawn_knobs(program),
        ),
        entry=None if traced else f"{name}_{program.main}",
        words_in=program.words("in") + start_words,
        words_out=1 + program.words("out") + program.words("state") + program.words("trace"),
        optimise=optimise,
    )


def differs(given: Ints | Words, expected: Ints) -> Bools:
    """Where words differ. The driver passes the low 32 bits of each."""
    return given.astype(np.int32) != expected.astype(np.int32)


class Mismatch(NamedTuple):
    """The first row of results that differs, and the cases up to and with that one."""

    cases: Ints
    given: Ints
    expected: Ints


def compared(cases: Ints, given: Ints | Words, expected: Ints) -> tuple[int, Mismatch | None]:
    """How many rows of results differ, and the first."""
    is_wrong = differs(given, expected)
    if not is_wrong.any():
        return 0, None
    wrong = np.flatnonzero(is_wrong.any(axis=1))
    row = wrong[0]
    return len(wrong), Mismatch(cases[: row + 1], given[row].astype(np.int64), expected[row])


def in_full(given: Ints | Words, expected: Ints) -> Ints:
    """The C's results, with the reference's high bits wherever the low ones agree."""
    return np.where(differs(given, expected), given, expected)
