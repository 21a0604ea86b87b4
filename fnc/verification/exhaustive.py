"""Every input code of a controller without memory: the C's bits, and its true worst error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fnc.base.arrays import Ints
from fnc.base.errors import InputError
from fnc.compiler.accuracy.exhaustive import CHUNK, Box, in_batches, runner, worst_of
from fnc.compiler.accuracy.judge import Errors, Judge
from fnc.compiler.lower.interface import Lowered
from fnc.compiler.reference import Reference
from fnc.verification.cases import differs
from fnc.verification.toolchain import Machine
from fnc.verification.toolchain.machine import Words

MOST_CODES = 2**32
_BATCH_WORDS = 2**23  # in and out of one run of the C, which has a process to start


@dataclass(frozen=True)
class Mismatch:
    """The arguments of `describe_mismatch`: one row of codes, and the two rows of results."""

    cases: Ints
    given: Ints
    expected: Ints


@dataclass(frozen=True)
class Tally:
    count: int
    mismatches: int
    first: Mismatch | None
    errors: Errors | None  # the worst, if any code was within the ranges

    @staticmethod
    def joined(parts: Sequence["Tally"]) -> "Tally":
        errors = [part.errors for part in parts if part.errors]
        return Tally(
            sum(part.count for part in parts),
            sum(part.mismatches for part in parts),
            next((part.first for part in parts if part.first), None),
            Errors.joined(errors).worst() if errors else None,
        )


def field_codes(lowered: Lowered) -> Box:
    """All that the input fields can hold. Raises if that cannot be run."""
    if lowered.program.has_memory:
        raise InputError(
            "--exhaustive needs a controller without memory: this one's outputs also depend on "
            "its state"
        )
    bits = sum(port.bits for port in lowered.inputs)
    if 2**bits > MOST_CODES:
        raise InputError(
            f"--exhaustive runs at most 2^32 input codes, but this controller has 2^{bits}"
        )
    return [port.limits for port in lowered.inputs]


def sweep(host: Machine, reference: Reference, judge: Judge | None, box: Box) -> Tally:
    """Run every code in the box, through the C and the reference. A judge also finds the errors."""
    run = runner(reference, box)

    def batch(codes: Words) -> Tally:
        given = host.run(codes)
        chunks = (slice(first, first + CHUNK) for first in range(0, len(codes), CHUNK))
        return Tally.joined([compared(codes[c].astype(np.int64), given[c]) for c in chunks])

    def compared(codes: Ints, words: Words) -> Tally:
        results = run(codes)
        is_wrong = differs(words, results)
        mismatches, first = 0, None
        if is_wrong.any():
            wrong = np.flatnonzero(is_wrong.any(axis=1))
            row = wrong[0]
            mismatches = len(wrong)
            first = Mismatch(codes[[row]], words[row].astype(np.int64), results[row].copy())
            results = np.where(is_wrong, words, results)  # the C passes only the low 32 bits
        if judge is None:
            return Tally(len(codes), mismatches, first, None)
        inside = np.ones(len(codes), bool)
        for port, column in zip(judge.inputs, codes.T, strict=True):
            inside &= (column >= port.codes[0]) & (column <= port.codes[1])
        rows = np.flatnonzero(inside)
        errors = worst_of(judge, codes.take(rows, 0), results.take(rows, 0)) if len(rows) else None
        return Tally(len(codes), mismatches, first, errors)

    found = Tally(0, 0, None, None)
    for part in in_batches(box, _BATCH_WORDS // (host.job.words_in + host.job.words_out), batch):
        found = Tally.joined([found, part])
    return found
