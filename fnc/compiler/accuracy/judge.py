"""How far output codes are from the float model, at the exact value of each input code."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fnc.base.arrays import Bools, Floats, Ints
from fnc.compiler.accuracy.gauge import Gauge
from fnc.compiler.accuracy.study import Study
from fnc.compiler.accuracy.vectors import climb_codes, have_failed, meant_by, to_values
from fnc.compiler.lower.interface import Lowered
from fnc.compiler.ports import INPUT_FAULT, NO_RESPONSE
from fnc.compiler.reference import Reference
from fnc.models.signals import HasPorts

MOST_JUMPS = 0.01  # of random points. Jumps are thin; excuses over a wide area would hide a fault
UNSAFE = 1.0  # the error that a wrong answer to a failed sensor counts as: the whole span
_STARTS = 24  # of the climb: the error has many local peaks
_MOST_PROBED = 400  # or an eighth of the points; with more misses the program is at fault anyway


@dataclass(frozen=True)
class Errors:
    """`errors` and `jumps` are (rows, outputs). An error is a share, as the tolerance is."""

    codes: Ints
    errors: Floats  # zero at a jump
    jumps: Ints  # an index into JUMPS

    @staticmethod
    def joined(parts: Sequence["Errors"]) -> "Errors":
        columns = zip(*((part.codes, part.errors, part.jumps) for part in parts), strict=True)
        return Errors(*map(np.concatenate, columns))

    def worst(self) -> "Errors":
        """The rows with the largest errors, worst first; then each output's, and each jump's."""
        rows = np.argsort(-self.errors.max(axis=1), kind="stable")[:_STARTS].tolist()
        rows += self.errors.argmax(axis=0).tolist()
        rows += np.unique(self.jumps.max(axis=1), return_index=True)[1].tolist()
        return Errors(self.codes[rows], self.errors[rows], self.jumps[rows])


def tripped(lowered: Lowered, results: Ints) -> Bools:
    """The rows in which a guard holds the outputs safe."""
    has_tripped: Bools = results[:, len(lowered.outputs)] & NO_RESPONSE != 0
    return has_tripped


def unsafe(model: HasPorts, lowered: Lowered, codes: Ints, results: Ints) -> Bools:
    """As (rows, outputs): where a fault goes unflagged, is made up, or leaves an output unsafe.

    No tolerance applies. The safe value is the model's, and only its rounding to a code is allowed.
    """
    ports, failed = lowered.outputs, have_failed(lowered.inputs, codes)
    flags, has_tripped = results[:, len(ports)] & ~NO_RESPONSE, tripped(lowered, results)
    is_misflagged = np.where(failed, flags != INPUT_FAULT, (flags & INPUT_FAULT) != 0)
    gaps = to_values(ports, results) - [o.safe_value for o in model.outputs]
    # A port that fnc chose may end just inside the range.
    allowed = [abs(port.scale) * (0.501 if port.stated else 1) for port in ports]
    return is_misflagged[:, None] | ((failed | has_tripped)[:, None] & (np.abs(gaps) > allowed))


class Judge:
    def __init__(self, study: Study, lowered: Lowered, tolerance: float) -> None:
        self.study, self.inputs, self.outputs = study, lowered.inputs, lowered.outputs
        self.lowered, self.reference = lowered, Reference(lowered.program)
        self.gauge = Gauge(study.model, lowered.outputs, tolerance)

    def expected(self, codes: Ints) -> Floats:
        values = self.gauge.delivered(self.study.values(meant_by(self.inputs, codes)))
        values[have_failed(self.inputs, codes)] = [o.safe_value for o in self.study.model.outputs]
        return values

    def errors(self, codes: Ints, results: Ints, expected: Floats | None = None) -> Errors:
        expected = self.expected(codes) if expected is None else expected
        given = to_values(self.outputs, results)
        errors = self.gauge.errors(given, expected)
        errors[have_failed(self.inputs, codes)] = 0

        def jumps_at(rows: Ints) -> Ints:
            return self.study.jumps(meant_by(self.inputs, codes[rows]), given[rows], self.gauge)

        jumps = self.gauge.excuses(errors, jumps_at, max(_MOST_PROBED, len(codes) // 8))
        is_unsafe = unsafe(self.study.model, self.lowered, codes, results)
        return Errors(codes, np.select([is_unsafe, jumps > 0], [UNSAFE, 0], errors), jumps)

    def search(self, known: Errors, rounds: int, rng: np.random.Generator) -> Errors:
        """Climb on the reference from the worst known points, and return the worst seen."""
        seen = [known.worst()]

        def score(codes: Ints) -> Floats:
            seen.append(self.errors(codes, self.reference.run_fresh(codes)))
            return seen[-1].errors.max(axis=1)

        climb_codes(score, seen[0].codes, self.inputs, rounds, rng)
        return Errors.joined(seen).worst()
