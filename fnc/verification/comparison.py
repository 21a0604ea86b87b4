"""The two checks: the C against the reference, bit for bit, and against the float model."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fnc.base.arrays import Ints
from fnc.base.defaults import OPTIMISE
from fnc.compiler.accuracy.audit import Accuracy, audit
from fnc.compiler.accuracy.dynamic.sequences import cases_for, reference_results
from fnc.compiler.accuracy.exhaustive import Box
from fnc.compiler.accuracy.judge import Errors, Judge
from fnc.compiler.accuracy.vectors import meant_by
from fnc.compiler.library.contents import Library
from fnc.compiler.library.evidence import Coverage
from fnc.compiler.library.folder import is_as_printed
from fnc.compiler.reference import Reference
from fnc.verification.blame import describe_mismatch
from fnc.verification.cases import Mismatch, compared, differs, in_full, job_for
from fnc.verification.claims import with_evidence
from fnc.verification.costing import call_cost, struct_bytes, with_other_levels
from fnc.verification.coverage import cover
from fnc.verification.endurance import STEPS, endure
from fnc.verification.exhaustive import field_codes, sweep
from fnc.verification.limits import over_budget, unjudged_budgets, unjudged_deadline
from fnc.verification.result import Verification
from fnc.verification.slowest import slowest
from fnc.verification.toolchain import (
    Costs,
    Machine,
    Target,
    budget_problems,
    find_target,
    load,
    period_text,
)

_TARGET_WORK = 1e8  # cycles or instructions, which set how many vectors a simulator is given
_FEWEST_ON_TARGET, _MOST_MEASURED = 200, 2000  # vectors; measuring is slower than running
_NO_SIMAVR = "simavr was not found; 'fnc deploy' tests the code on a board"


def verify_library(
    folder: Path,
    library: Library,
    target: Target,
    optimise: str = OPTIMISE,
    exhaustive: bool = False,
    must_run: bool = True,
) -> Verification:
    box = field_codes(library.lowered) if exhaustive else None
    job, comparison = job_for(folder, library.source, optimise), Comparison(folder, library)
    with ExitStack() as stack:
        machine = stack.enter_context(load(job, target, must_run))
        is_host = target.cost_unit is None
        host = machine if is_host else stack.enter_context(load(job, find_target("host")))
        accuracy = comparison.audited(host, box)
        comparison.problems += accuracy.problems
        long_run = None
        if library.model.is_dynamic:
            long_run = 0
            if not comparison.mismatches:
                comparison.mismatches, problems = endure(job, library, np.random.default_rng(1))
                comparison.problems += problems
                long_run = STEPS
        coverage = Coverage(not_measured="the C differs from the reference")
        if not comparison.mismatches:
            covered = cover(folder, library, host, accuracy.cases)
            coverage, comparison.mismatches = covered.coverage, covered.mismatches
            comparison.problems += covered.problems
            accuracy = replace(accuracy, count=accuracy.count + covered.added)
        found = comparison.concluded(machine, accuracy, long_run)
        return with_evidence(found, folder, library, machine, coverage)


class Comparison:
    def __init__(self, folder: Path, library: Library) -> None:
        self.folder, self.library, self.ports = folder, library, library.lowered.inputs
        self.reference = Reference(library.lowered.program)
        self.mismatches = 0
        self.problems: list[str] = []

    def audited(self, host: Machine, box: Box | None) -> Accuracy:
        """The audit of the C. If it gives the bits that were audited, it has the same errors."""
        library, known = self.library, self.library.accuracy
        if known and not box and self._agrees(host, known):
            return known
        run, swept = partial(self._compare, host), partial(self._sweep, host)
        tolerance = library.manifest.tolerance_percent / 100
        prove = bool(library.manifest.prove)
        return audit(
            library.model, library.lowered, tolerance, library.data, run, swept, box, prove
        )

    def _agrees(self, host: Machine, known: Accuracy) -> bool:
        for cases in known.cases:
            if differs(host.run(cases), reference_results(self.reference, cases)).any():
                return False
        return not (known.box and sweep(host, self.reference, None, known.box).mismatches)

    def _compare(self, machine: Machine, cases: Ints) -> Ints:
        """Returns what the C gave."""
        given, expected = machine.run(cases), reference_results(self.reference, cases)
        self._note(machine, *compared(cases, given, expected))
        return in_full(given, expected)

    def _sweep(self, host: Machine, judge: Judge, box: Box) -> Errors:
        """Compare on every code in the box, and return the C's worst errors."""
        swept = sweep(host, self.reference, judge, box)
        self._note(host, swept.mismatches, swept.first)
        assert swept.errors  # the box holds the ranges
        return swept.errors

    def _note(self, machine: Machine, count: int, first: Mismatch | None) -> None:
        if first and not self.mismatches:
            self.problems.append(
                describe_mismatch(self.folder, self.library, machine.target, first)
            )
        self.mismatches += count

    def concluded(self, machine: Machine, accuracy: Accuracy, long_run: int | None) -> Verification:
        """Run some of the audit's inputs on a target that has a cost, and gather the result."""
        vectors, free_run = accuracy.count + (long_run or 0), accuracy.free_run_error
        program, manifest = self.library.lowered.program, self.library.manifest
        count, cost, ram, period = vectors, None, None, manifest.period_s
        if machine.target.cost_unit:
            count, costs = self._on_target(machine, accuracy.mixed)
            cost = call_cost(machine, self.folder, self.library, costs)
            if period or manifest.budget.max_microseconds:
                cost = with_other_levels(cost, machine, self.folder, self.library)
            state = (
                struct_bytes(self.library.source, machine.target)[0] if program.has_memory else 0
            )
            ram = (machine.static_ram_bytes or 0) + state + (cost.stack_bytes or 0)
            self.problems += budget_problems(machine.target, period, None, ram, cost.judged)
            self.problems += over_budget(manifest, machine, cost) + cost.problems
        as_printed = is_as_printed(self.folder, self.library.name)
        if not as_printed:  # even after a sweep: an edit may wrap only where int has 16 bits
            accuracy = replace(
                accuracy, bound=None, no_bound="the C or its program has been edited"
            )
        elif self.mismatches:
            accuracy = replace(
                accuracy, bound=None, no_bound="the C is not the program that was proved"
            )
        bound, basis = accuracy.bound, accuracy.basis(program.has_memory)
        if manifest.prove and (shortfall := accuracy.unproved(manifest.tolerance_percent / 100)):
            self.problems.append(f"the tolerance was to be proved, but {shortfall}")
        worst_input = meant_by(self.ports, accuracy.worst)[0].tolist()
        return Verification(
            ok=not self.problems,
            name=self.library.name,
            target=machine.target.name,
            compiler=machine.compiler,
            vectors=vectors,
            target_vectors=count,
            mismatches=self.mismatches,
            worst_input={port.field: x for port, x in zip(self.ports, worst_input, strict=True)},
            tolerance_percent=self.library.manifest.tolerance_percent,
            flash_bytes=machine.flash_bytes,
            ram_bytes=ram,
            cost=cost.worst if cost else None,
            stack_bytes=cost.costs.stack_bytes if cost and cost.costs else None,
            cost_unit=machine.target.cost_unit,
            problems=tuple(self.problems),
            exhaustive=bool(accuracy.box),
            max_error_percent=100 * accuracy.error,
            chip_error_percent=100 * accuracy.chip_error,
            input_rounding_percent=100 * accuracy.input_rounding,
            jumps=accuracy.jumps,
            proved_error_percent=100 * bound.error if bound else None,
            proved_chip_error_percent=100 * bound.chip_error if bound else None,
            error_basis=basis,
            left_out=bound.left_out if bound else (),
            period=period_text(machine.target, period, cost.judged if cost else None),
            deadline_not_judged=unjudged_deadline(manifest, machine.target, cost),
            budget_not_judged=unjudged_budgets(manifest, machine.target),
            call=cost,
            target_not_run=None if machine.runs else _NO_SIMAVR,
            as_printed=as_printed,
            on_fault=_on_fault(self.library),
            any_state=not program.trusts_state if program.has_memory else None,
            long_run_steps=long_run,
            free_run_error_percent=None if free_run is None else 100 * free_run,
        )

    def _on_target(self, machine: Machine, codes: Ints) -> tuple[int, Costs | None]:
        """How many vectors ran, and the costs."""
        if not machine.runs:
            return 0, None
        cases = cases_for(self.library.lowered, codes, takes_over=True)
        typical = machine.measure(cases[:16]).per_case.mean()
        cases = cases[: max(int(_TARGET_WORK / (typical + 200)), _FEWEST_ON_TARGET)]
        self._compare(machine, cases)
        costs = [machine.measure(cases[:_MOST_MEASURED]), slowest(machine, self.library)]
        return len(cases), Costs.joined([each for each in costs if each])


def _on_fault(library: Library) -> str | None:
    inputs, outputs = library.manifest.inputs, library.manifest.outputs
    if any(p.valid_codes is None for p in inputs) or any(p.safe is None for p in outputs):
        return None
    safe = [f"{p.name} = {p.safe:g} {p.unit}".rstrip() for p in outputs]
    windows = [
        f"{p.name} is outside {p.valid[0]:g} to {p.valid[1]:g}"
        for p in inputs
        if p.valid and not p.modulus
    ]
    if all(p.is_counter for p in inputs):
        return "a counter cannot report one, so your firmware must"
    but = " (a counter cannot be)" if any(p.is_counter for p in inputs) else ""
    causes = ", or ".join([f"a reading is NaN{but}", *windows])
    return f"{', '.join(safe)} while {causes}"
