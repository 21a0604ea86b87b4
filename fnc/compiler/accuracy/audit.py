"""The audit of a sized program against the float model, on inputs that did not size it.

`generate` runs it on the integer reference and `verify` on the C, with the same inputs. So what
one passes, the other does.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fnc.base.arrays import Ints
from fnc.compiler.accuracy import vectors
from fnc.compiler.accuracy.dynamic.sequences import reference_results, with_handovers
from fnc.compiler.accuracy.dynamic.sizing import describe, free_run_error, trial_runs
from fnc.compiler.accuracy.dynamic.steps import StepErrors, StepJudge
from fnc.compiler.accuracy.exhaustive import Box, size_of, worst_in_box
from fnc.compiler.accuracy.judge import MOST_JUMPS, Errors, Judge
from fnc.compiler.accuracy.kinds import study_of
from fnc.compiler.accuracy.spots import around
from fnc.compiler.accuracy.study import JUMPS
from fnc.compiler.lower.interface import Lowered
from fnc.compiler.reference import Reference
from fnc.models.dynamic import DynamicModel
from fnc.models.kinds import Model

EXHAUSTIVE_CODES = 2**24
_RANDOM, _FEWEST = 30_000, 300
_LIFELIKE, _WILD = 20_000, 10_000  # steps
_WORK = 3e8  # operations of the reference
_SEED = 1  # not the one that chose the widths


@dataclass(frozen=True)
class Accuracy:
    """Errors are shares, as the tolerance is."""

    error: float  # the worst, less the half count of a stated port
    chip_error: float  # the same with that half count
    input_rounding: float
    worst: Ints  # the input codes with the largest errors, worst first
    mixed: Ints  # inputs of every kind from the first row on, for a slow simulator
    count: int  # of the inputs that were tried
    exhaustive: bool
    jumps: tuple[str, ...]
    problems: tuple[str, ...]
    free_run_error: float | None = None


def cases_for(lowered: Lowered, codes: Ints, takes_over: bool = False) -> Ints:
    """With `takes_over`, a controller with memory is now and then started from any outputs."""
    if not lowered.program.has_memory:
        return codes
    if takes_over:
        return with_handovers(codes, lowered.outputs)
    return np.pad(codes, ((0, 0), (0, 1 + len(lowered.outputs))))


def audit(
    model: Model,
    lowered: Lowered,
    tolerance: float,
    data: Ints,
    run: Callable[[Ints], Ints] | None = None,
    sweep: Callable[[Judge, Box], Errors] | None = None,
    box: Box | None = None,
) -> Accuracy:
    """`data` are input codes that the controller is known to meet.

    `run` gives the results of cases and `sweep` the worst errors in a box, both from the reference
    by default. Every code is tried within `box`, or else within the ranges if they hold few enough.
    """
    reference = Reference(lowered.program)
    run = run or partial(reference_results, reference)
    if isinstance(model, DynamicModel):
        return _of_runs(model, lowered, tolerance, data, run)
    if not lowered.program.has_memory and vectors.code_count(lowered.inputs) <= EXHAUSTIVE_CODES:
        box = box or [port.codes for port in lowered.inputs]
    points = _Points(Judge(study_of(model), lowered, tolerance), lowered, reference, run)
    return points.audit(data, sweep or partial(worst_in_box, reference), box)


class _Points:
    """The audit of a model without memory, or with none but its last outputs."""

    def __init__(
        self, judge: Judge, lowered: Lowered, reference: Reference, run: Callable[[Ints], Ints]
    ) -> None:
        self.judge, self.lowered, self.reference, self.run = judge, lowered, reference, run
        self.ports, self.rng = lowered.inputs, np.random.default_rng(_SEED)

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
            problems.append(
                f"the error is {100 * worst:.4f}% at {self._place(errors.codes[0])}, "
                f"above the tolerance of {100 * tolerance:g}%"
            )
        mixed = rng.permutation(np.concatenate([chosen, random[: max(len(chosen), 4000)]]))
        return Accuracy(
            error=worst,
            chip_error=self._chip_error(np.concatenate([errors.codes, random[:4000]]), worst),
            input_rounding=self._input_rounding(random[:4000]),
            worst=errors.codes,
            mixed=np.concatenate([errors.codes, mixed]),
            count=len(random) + len(chosen) + (size_of(box) if box else len(found[-1].codes)),
            exhaustive=bool(box),
            jumps=tuple(self._jumps(errors)),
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
        """The move of the float model within half a code: a quantile, to leave out jumps."""
        x = vectors.meant_by(self.ports, codes)
        halves = self.rng.choice([-0.5, 0.5], x.shape) * [port.scale for port in self.ports]
        gauge, values = self.judge.gauge, self.judge.study.values
        here, nearby = (gauge.delivered(values(points)) for points in (x, x + halves))
        return float(np.quantile((np.abs(nearby - here) / gauge.scales(here)).max(axis=1), 0.99))

    def _jumps(self, errors: Errors) -> Iterator[str]:
        for kind, row in zip(*np.unique(errors.jumps.max(axis=1), return_index=True), strict=True):
            if kind:
                yield f"{JUMPS[kind]}, such as at {self._place(errors.codes[row])}"

    def _place(self, codes: Ints) -> str:
        values = vectors.meant_by(self.ports, codes[None])[0]
        return ", ".join(
            f"{port.name} = {x:.6g}" for port, x in zip(self.ports, values, strict=True)
        )


def _of_runs(
    model: DynamicModel, lowered: Lowered, tolerance: float, data: Ints, run: Callable[[Ints], Ints]
) -> Accuracy:
    """A model with memory is audited on runs: recorded ones, lifelike ones and wild ones."""
    judge, rng = StepJudge(model, lowered, tolerance), np.random.default_rng(_SEED)
    calm, rough = trial_runs(lowered, _LIFELIKE, _WILD, rng)
    unbroken = np.concatenate([data, calm])
    cases = cases_for(lowered, unbroken)
    results = run(cases)
    found: list[StepErrors] = [judge.errors(cases, results, rng)]
    for codes in (calm, rough):
        broken = cases_for(lowered, codes, takes_over=True)
        found.append(judge.errors(broken, run(broken), rng))
    wild_jumps, hard = found[-1].at_jumps, judge.hard_steps(cases, results, rng)
    found += [judge.errors_from(*hard, rng)] if len(hard[0]) else []
    worst, problems = max(found, key=lambda each: each.miss(tolerance)), []
    if worst.miss(tolerance) > 1:
        cause = describe(worst, lowered, tolerance)
        problems.append(f"{cause}, and the tolerance is {100 * tolerance:g}%")
    if wild_jumps > 2 * MOST_JUMPS:
        problems.append(f"{wild_jumps:.1%} of random steps lie at jumps")
    jumped, largest = max(each.at_jumps for each in found), max(found, key=lambda each: each.worst)
    excuse = f"up to {jumped:.2%} of steps, at a switch or a jump of a block"
    return Accuracy(
        error=largest.worst,
        chip_error=judge.chip_error(cases, results, largest.worst),
        input_rounding=judge.input_rounding(cases, results, rng),
        worst=largest.inputs[None],
        mixed=np.concatenate([data[:300], calm[:800], rough[:800], unbroken[300:], rough[800:]]),
        count=len(unbroken) + len(calm) + len(rough),
        exhaustive=False,
        jumps=(excuse,) if jumped else (),
        problems=tuple(problems),
        free_run_error=free_run_error(model, lowered, unbroken, results),
    )
