"""Picks the form of a library that fits the user's budgets, by compiling and measuring each."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fnc.base.errors import InputError, VerificationError
from fnc.compiler.accuracy.forms import Form, all_forms
from fnc.compiler.library.contents import Library, library_files
from fnc.compiler.library.folder import write_folder
from fnc.compiler.library.manifest import Budget
from fnc.models.kinds import Model
from fnc.verification.cases import job_for
from fnc.verification.costing import call_cost, with_other_levels
from fnc.verification.slowest import slowest
from fnc.verification.toolchain import Target, load, missing_tool
from fnc.verification.toolchain.cycles import has_cycles
from fnc.verification.toolchain.tools import SIMAVR

_LOOSER = (4, 16)  # times the tolerance, to tell the user what would fit


class _Figures(NamedTuple):
    cost: int
    flash: int
    microseconds: float  # proved if they can be; 0 where no budget asks


def within_budget(
    model: Model,
    tolerance: float,
    budget: Budget,
    target: Target,
    assemble: Callable[[Form], Library],
    prove: bool = False,
) -> Form:
    """The first form that fits. `tolerance` is a fraction."""
    if target.cost_unit is None:
        raise InputError(f"budgets need a target whose cost can be measured, not {target.name}")
    if budget.max_microseconds and not (target.clock_hz and has_cycles(target.processor)):
        lack = "its cycles are not known" if target.clock_hz else "it has no clock"
        raise InputError(
            f"a budget in microseconds cannot be judged on {target.name}: {lack}. "
            "Name another board with --target, or use --max-cost"
        )
    if error := missing_tool(target, must_run=False):
        raise error

    def fits(found: _Figures) -> bool:
        limits = budget.max_cost, budget.max_flash, budget.max_microseconds
        return all(not most or figure <= most for figure, most in zip(found, limits, strict=True))

    def forms(within: float) -> Iterator[Form]:
        return all_forms(model, within, lambda form: assemble(form).data, prove)

    tried: list[_Figures] = []
    for form in forms(tolerance):
        if found := _measured(assemble(form), target, budget):
            if fits(found):
                return form
            tried.append(found)
    advice = "A looser tolerance would not be enough"
    for looser in (tolerance * times for times in _LOOSER if tolerance * times < 0.5):
        others = (_measured(assemble(form), target, budget) for form in forms(looser))
        if any(fits(found) for found in others if found):
            advice = f"With --tolerance {100 * looser:g} it would fit"
            break
    raise VerificationError(f"{_unmet(tried, budget, target)}. {advice}")


def _measured(library: Library, target: Target, budget: Budget) -> _Figures | None:
    """None if it does not fit the chip at all."""
    with TemporaryDirectory(prefix="fnc-") as scratch:
        write_folder(Path(scratch), library.manifest, library_files(library))
        try:
            with load(job_for(Path(scratch), library.source), target, must_run=False) as machine:
                costs, microseconds = slowest(machine, library), 0.0
                if costs and not budget.max_microseconds:
                    return _Figures(int(costs.per_case.max()), machine.flash_bytes or 0, 0)
                call = call_cost(machine, Path(scratch), library, costs)
                if budget.max_microseconds:
                    call = with_other_levels(call, machine, Path(scratch), library)
                    microseconds = call.microseconds(call.judged) or 0
                if not call.judged and (budget.max_cost or budget.max_microseconds):
                    raise SIMAVR.missing("a budget of time on code whose time cannot be proved")
                return _Figures(call.counted or 0, machine.flash_bytes or 0, microseconds)
        except VerificationError:
            return None


def _unmet(tried: list[_Figures], budget: Budget, target: Target) -> str:
    if not tried:
        return f"no form of the library fits {target.name}"
    fastest = min(tried, key=lambda m: (m.microseconds, m.cost))
    smallest = min(tried, key=lambda m: m.flash)
    if budget.max_microseconds and fastest.microseconds > budget.max_microseconds:
        unmet = f"the budget of {budget.max_microseconds:g} microseconds cannot be met"
    elif budget.max_cost and min(m.cost for m in tried) > budget.max_cost:
        unmet = f"the budget of {budget.max_cost:,} {target.cost_unit} cannot be met"
    elif budget.max_flash and smallest.flash > budget.max_flash:
        unmet = f"the budget of {budget.max_flash:,} bytes of flash cannot be met"
    else:
        unmet = "the budgets for time and for flash cannot both be met"
    figures = [
        f"the {word} form takes {found.cost:,} {target.cost_unit} in {found.flash:,} bytes"
        + (f" (up to {found.microseconds:g} microseconds)" if found.microseconds else "")
        for word, found in (("fastest", fastest), ("smallest", smallest))
    ]
    if fastest is smallest:
        del figures[1]
    return f"{unmet} on {target.name}: {', and '.join(figures)}"
