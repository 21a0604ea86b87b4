"""The audit of a static model, on single points."""

from collections.abc import Callable, Iterator

import numpy as np

from fnc.base.arrays import Ints
from fnc.compiler.accuracy import vectors
from fnc.compiler.accuracy.dynamic.sequences import cases_for
from fnc.compiler.accuracy.exhaustive import Box, size_of
from fnc.compiler.accuracy.judge import MOST_JUMPS, Errors, Judge
from fnc.compiler.accuracy.result import SEED, Accuracy
from fnc.compiler.accuracy.spots import around
from fnc.compiler.accuracy.study import JUMPS
from fnc.compiler.lower.interface import Lowered
from fnc.compiler.reference import Reference

_RANDOM, _FEWEST = 30_000, 300  # random points, for a quick program and for the slowest
_WORK = 3e8  # operations of the reference that the random points may take
_SAMPLE = 4000  # of the random points, for figures that are reported and decide nothing


class PointAudit:
    def __init__(
        self, judge: Judge, lowered: Lowered, reference: Reference, run: Callable[[Ints], Ints]
    ) -> None:
        self.judge, self.lowered, self.reference, self.run = judge, lowered, reference, run
        self.ports, self.rng = lowered.inputs, np.random.default_rng(SEED)

    def audit(self, data: Ints, sweep: Callable[[Judge, Box], Errors], box: Box | None) -> Accuracy:
        judge, ports, rng, tolerance = self.judge, self.ports, self.rng, self.judge.gauge.tolerance
        before = self.reference.work
        self.reference.run_fresh(vectors.random_codes(ports, 8, rng))
        affordable = _WORK / ((self.reference.work - before) / 8)  # a slow design gets fewer
        random = vectors.random_codes(ports, int(np.clip(affordable, _FEWEST, _RANDOM)), rng)
        special = [
            vectors.special_codes(judge.study.marks(), ports, len(random) * 2 // 3, rng),
            around(judge.study.spots(), ports, len(random) // 3, rng),
            data,
        ]
        chosen = rng.permutation(np.unique(np.concatenate(special), axis=0))
        on_random, problems = self._errors(random), []
        if (excused := (on_random.jumps > 0).any(axis=1).mean()) > 2 * MOST_JUMPS:
            problems.append(f"{excused:.1%} of random inputs lie at jumps of the float model")
        found = [on_random.worst(), self._errors(chosen).worst()]
        if box:
            found.append(sweep(judge, box))
        else:
            rounds = 30 if affordable > _RANDOM else 3
            searched = judge.search(self.reference.run_fresh, Errors.joined(found), rounds, rng)
            found.append(self._errors(searched.codes))
        errors = Errors.joined(found).worst()
        if (worst := float(errors.errors.max())) > tolerance:
            at = vectors.place_of(ports, errors.codes[0])
            problems.append(
                f"the error is {100 * worst:.4f}% at {at}, "
                f"above the tolerance of {100 * tolerance:g}%"
            )
        mixed = rng.permutation(np.concatenate([chosen, random[: max(len(chosen), _SAMPLE)]]))
        return Accuracy(
            error=worst,
            chip_error=self._chip_error(np.concatenate([errors.codes, random[:_SAMPLE]]), worst),
            input_rounding=self._input_rounding(random[:_SAMPLE]),
            worst=errors.codes,
            mixed=np.concatenate([errors.codes, mixed]),
            count=len(random) + len(chosen) + (size_of(box) if box else len(found[-1].codes)),
            exhaustive=bool(box),
            jumps=(*self._jumps(errors), *self._beyond_counts(mixed)),
            problems=tuple(problems),
        )

    def _errors(self, codes: Ints) -> Errors:
        """Where an output holds, each row is judged as a first step, and so on the reference."""
        given = self.run(cases_for(self.lowered, codes, takes_over=True))
        if self.lowered.program.has_memory:
            given = self.reference.run_fresh(codes)
        return self.judge.errors(codes, given)

    def _chip_error(self, codes: Ints, worst: float) -> float:
        outputs = self.lowered.outputs
        given = vectors.to_values(outputs, self.reference.run_fresh(codes)[:, : len(outputs)])
        return self.judge.gauge.whole_error(given, self.judge.expected(codes), worst)

    def _input_rounding(self, codes: Ints) -> float:
        gauge, study, x = self.judge.gauge, self.judge.study, vectors.meant_by(self.ports, codes)
        return gauge.input_rounding(
            lambda x: gauge.delivered(study.values(x)), x, self.ports, self.rng
        )

    def _jumps(self, errors: Errors) -> Iterator[str]:
        for kind, row in zip(*np.unique(errors.jumps.max(axis=1), return_index=True), strict=True):
            if kind:
                yield f"{JUMPS[kind]}, such as at {vectors.place_of(self.ports, errors.codes[row])}"

    def _beyond_counts(self, codes: Ints) -> Iterator[str]:
        """The error is measured against the end of a stated port, so say what lies past it."""
        gauge, outputs = self.judge.gauge, self.lowered.outputs
        codes = codes[~vectors.have_failed(self.ports, codes)]
        if not (len(codes) and any(port.stated for port in outputs)):
            return
        values = self.judge.study.values(vectors.meant_by(self.ports, codes))
        ends = gauge.delivered(values)
        excess = np.nan_to_num(np.abs(values - ends) / gauge.spans)
        for k, (port, row) in enumerate(zip(outputs, excess.argmax(axis=0), strict=True)):
            if excess[row, k] > gauge.tolerance:
                yield (
                    f"{port.name} beyond its counts: the model reaches {values[row, k]:.4g} at "
                    f"{vectors.place_of(self.ports, codes[row])}, and the C stops at "
                    f"{ends[row, k]:.4g} with OUTPUT_SATURATED"
                )
