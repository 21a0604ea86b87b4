"""Whether a call keeps to a folder's budgets, and which of its limits a target cannot judge."""

from fnc.base.text import duration
from fnc.compiler.library.manifest import Manifest
from fnc.verification.costing import CallCost
from fnc.verification.toolchain import Machine, Target, all_targets


def over_budget(manifest: Manifest, machine: Machine, cost: CallCost) -> list[str]:
    """Time means the same on every board. A count or a size is for the folder's own target."""
    budget, judged = manifest.budget, cost.judged
    figures: list[tuple[float | None, float | None, str, str]] = []
    if judged:
        timed, built = f"microseconds ({judged.basis})", f", {judged.built}"
        figures += [(cost.microseconds(judged), budget.max_microseconds, timed, built)]
    if machine.target.name == manifest.target:
        figures += [
            (cost.counted, budget.max_cost, str(machine.target.cost_unit), ""),
            (machine.flash_bytes, budget.max_flash, "bytes of flash", ""),
        ]
    return [
        f"the library takes {found:,} {unit}, above its budget of {limit:,}{built}"
        for found, limit, unit, built in figures
        if found and limit and found > limit
    ]


def unjudged_deadline(manifest: Manifest, target: Target, cost: CallCost | None) -> str | None:
    """The period and the budget in microseconds, if they could not be judged, and what would."""
    period, most, missed = manifest.period_s, manifest.budget.max_microseconds, []
    if period and not (cost and cost.judged and target.clock_hz):
        missed.append(f"the period of {duration(period)}")
    if most and not (cost and cost.microseconds(cost.judged)):
        missed.append(f"the budget of {most:g} microseconds")
    if not missed:
        return None
    if cost and not cost.judged:
        lack = "its time was neither proved nor measured"
        return (
            f"{' and '.join(missed)} cannot be judged on {target.name}, as {lack}: use fnc deploy"
        )
    clockless = {target.name, *(each.name for each in all_targets() if not each.clock_hz)}
    advice = f"--target {manifest.target}"
    if manifest.target in clockless:
        advice = "a board, such as --target uno"
    lack = "its cycles are not known" if target.clock_hz else "it has no clock"
    return f"{' and '.join(missed)} cannot be judged on {target.name}, as {lack}: use {advice}"


def unjudged_budgets(manifest: Manifest, target: Target) -> str | None:
    if target.name == manifest.target or not (
        manifest.budget.max_cost or manifest.budget.max_flash
    ):
        return None
    return f"not judged: those of cost and flash are for --target {manifest.target}"
