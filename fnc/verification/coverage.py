"""Which branches of the C the vectors take, and the vectors that corrupt its state.

Both run on an instrumented copy on the host. Its results are compared with the reference, so a
branch counts only under a vector that was checked.
"""

from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Ints
from fnc.base.errors import VerificationError
from fnc.base.filenames import names_in
from fnc.base.files import read_bytes
from fnc.base.templating import render
from fnc.compiler.accuracy.dynamic.sequences import cases_for, random_run
from fnc.compiler.library.contents import Library
from fnc.compiler.library.evidence import Branch, Coverage
from fnc.compiler.library.folder import LARGEST_FILE
from fnc.compiler.reference import Reference
from fnc.verification.branches import Decision, decisions, instrumented
from fnc.verification.cases import compared, job_for
from fnc.verification.toolchain import Job, Machine, find_target, load

_TRUE, _FALSE, _NOT_COMPILED = 1, 2, 4  # what the driver tells of a condition
_NO_EDIT, _ASK = (-1, 0, 0), -2  # in place of a word of the state, and its value's two halves
_MOST_IN_THE_REFERENCE = 2**63 - 1
_CORRUPT_STEPS = 4000  # so that each field of a large state meets each end of its type
_MOST_NAMED = 1000  # keeps fnc.json far below the size that is read back
_LONGEST_CONDITION = 80  # characters: enough to find it in its line
_OPTIMISE = "-O1"  # at -O0, zig adds checks that need a run-time


class Covered(NamedTuple):
    coverage: Coverage
    added: int = 0  # vectors, beyond those that were given
    mismatches: int = 0
    problems: tuple[str, ...] = ()


def cover(folder: Path, library: Library, host: Machine, runs: tuple[Ints, ...]) -> Covered:
    """`runs` are cases, each from a reset, on which `host` has matched the reference."""
    file = names_in(folder, library.name).paths[0]
    text = read_bytes(folder / file, LARGEST_FILE).decode("utf-8-sig", "replace")
    text = text.replace("\r\n", "\n")
    found, program = decisions(text), library.lowered.program
    with ExitStack() as stack:
        try:
            job = _job(folder, library, text, found)
            copy = _Copy(stack.enter_context(load(job, find_target("host"))), library, len(found))
        except VerificationError:
            return Covered(Coverage(not_measured="an instrumented copy of the C does not compile"))
        for cases in runs:
            copy.compare(cases, host.run(cases).astype(np.int64))  # quicker than the reference
        added = copy.corrupt() if program.has_memory and not program.trusts_state else 0

    def named(way: int, outcome: bool) -> list[Branch]:
        return [
            Branch(file=file, line=each.line, condition=_condition(text, each), outcome=outcome)
            for each, ways in zip(found, copy.ways, strict=True)
            if not ways & (way | _NOT_COMPILED)
        ]

    untaken = sorted(named(_TRUE, True) + named(_FALSE, False), key=lambda branch: branch.line)
    left_out = [found[k].line for k in np.flatnonzero(copy.ways & _NOT_COMPILED)]
    branches = 2 * (len(found) - len(left_out))
    coverage = Coverage(
        branches=branches,
        taken=branches - len(untaken),
        vectors=added + sum(map(len, runs)),
        untaken=untaken[:_MOST_NAMED],
        lines_left_out=sorted(set(left_out)),
    )
    return Covered(coverage, added, copy.mismatches, copy.problems[:1])


def _condition(text: str, decision: Decision) -> str:
    words = " ".join(text[decision.start : decision.end].split())
    return words if len(words) <= _LONGEST_CONDITION else f"{words[:_LONGEST_CONDITION]}..."


def _job(folder: Path, library: Library, text: str, found: list[Decision]) -> Job:
    job, wide = job_for(folder, library.source, _OPTIMISE), _wide_words(library)
    driver = render(
        "harness/coverage.c.j2",
        job=job,
        library=instrumented(text, found),
        sections=[each.section for each in found],
        state=library.source.fields("state"),
        wide_words=wide,
        true_way=_TRUE,
        false_way=_FALSE,
        not_compiled=_NOT_COMPILED,
        ask=_ASK,
    )
    words_in, words_out = job.words_in + len(_NO_EDIT), job.words_out + len(wide)
    return Job((), job.include, driver, None, words_in, words_out, job.optimise)


def _wide_words(library: Library) -> list[str]:
    """The state's 64-bit words, as C names them."""
    return [
        field["name"] + (f"[{i}]" if field["size"] else "")
        for field in library.source.fields("state")
        if field["ctype"].bits == 64
        for i in range(field["size"] or 1)
    ]


class _Copy:
    def __init__(self, host: Machine, library: Library, conditions: int) -> None:
        self.host, self.library = host, library
        self.ways = np.zeros(conditions, np.int64)
        self.mismatches = 0
        self.problems: tuple[str, ...] = ()

    def compare(self, cases: Ints, expected: Ints) -> None:
        given, _ = self._run(cases, np.tile(_NO_EDIT, (len(cases), 1)))
        count, first = compared(cases, given, expected)
        if first:
            codes = first.cases[-1, : len(self.library.lowered.inputs)].tolist()
            self._note(count, f"in its portable form, at the input codes {codes}")

    def corrupt(self) -> int:
        """Before each step but the first, one word of the state takes any value of its type."""
        lowered, rng = self.library.lowered, np.random.default_rng(0)
        fields = self.library.source.fields("state")
        sizes = np.array([field["size"] or 1 for field in fields])
        types = [field["ctype"] for field in fields]
        limits = [(each.limits[0], min(each.limits[1], _MOST_IN_THE_REFERENCE)) for each in types]
        low, high = np.repeat(limits, sizes, axis=0).T
        chosen = rng.integers(len(fields), size=_CORRUPT_STEPS)
        words = (sizes.cumsum() - sizes)[chosen] + rng.integers(sizes[chosen])
        anything = rng.integers(low[words], high[words], endpoint=True)
        smaller = anything >> rng.integers(np.array([each.bits for each in types])[chosen])
        kinds = low[words], high[words], anything, smaller
        values = np.choose(rng.integers(len(kinds), size=len(words)), kinds)
        codes = random_run(lowered.inputs, len(words) + 1, rng)
        edits = np.column_stack([words, values.astype(np.int32), values >> 32])
        given, uppers = self._run(cases_for(lowered, codes), np.vstack([_NO_EDIT, edits]))
        # Each step starts from the state that the C left, which arrives in signed 32-bit words.
        states, is_wide = given[:-1, -len(low) :].copy(), high >= 2**32
        states[:, high >= 2**31] &= 2**32 - 1
        states[:, is_wide] |= uppers[:-1] << 32
        states[np.arange(len(words)), words] = values
        expected = Reference(lowered.program).run_from(codes[1:], states)
        count, first = compared(codes[1:], given[1:], expected)
        if first:
            row = len(first.cases) - 1
            name = fields[chosen[row]]["name"]
            self._note(count, f"from a corrupt state, just after state.{name} = {values[row]}")
        return len(words)

    def _run(self, cases: Ints, edits: Ints) -> tuple[Ints, Ints]:
        """The usual results, and the upper halves of the state's 64-bit words."""
        questions = np.zeros((len(self.ways), self.host.job.words_in), np.int64)
        questions[:, -3], questions[:, -2] = _ASK, np.arange(len(self.ways))
        results = self.host.run(np.vstack([np.hstack([cases, edits]), questions]))
        self.ways |= results[len(cases) :, 0]
        given = results[: len(cases)].astype(np.int64)
        usual = given.shape[1] - len(_wide_words(self.library))
        return given[:, :usual], given[:, usual:]

    def _note(self, count: int, place: str) -> None:
        self.mismatches += count
        self.problems += (f"on the host, the C leaves the reference {place}",)
