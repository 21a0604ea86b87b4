"""What one call of a library costs on a target: as measured, and as proved."""

from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path

from fnc.base.defaults import OPTIMISE
from fnc.compiler.emit.source import Source
from fnc.compiler.library.contents import Library
from fnc.compiler.library.folder import is_as_printed
from fnc.verification.slowest import slowest
from fnc.verification.toolchain import Costs, Count, Machine, Target, call_time, load
from fnc.verification.toolchain.cycles import EXACTLY_TIMED
from fnc.verification.wcet import CallBounds, bound_call

_ARDUINO_LEVEL = "-Os"
_ARDUINO = "an Arduino build adds link-time optimisation, and so is other machine code"
_LONGEST_ON_AVR = 500_000  # cycles: the analysis would give up, but only after a minute
_REFUTED = "a measurement passed the bound, which is a fault in fnc: please report it"


@dataclass(frozen=True)
class CallCost:
    target: Target
    costs: Costs | None  # None if the code was compiled but not run
    bounds: CallBounds
    optimise: str = OPTIMISE
    others: tuple["CallCost", ...] = ()  # at other levels, which must be in time too

    @property
    def problems(self) -> list[str]:
        return [_REFUTED] if any(c.bounds.refusal == _REFUTED for c in (self, *self.others)) else []

    @property
    def worst(self) -> int | None:
        """In the target's own unit."""
        return int(self.costs.per_case.max()) if self.costs else None

    @property
    def counted(self) -> int | None:
        """What a budget of cost is held against: with no measurement, the bound."""
        return self.worst if self.costs or not self.proved else self.proved.figure

    @property
    def cycles(self) -> int | None:
        """The worst that was measured, where a simulator can count cycles."""
        if self.target.cost_unit == "cycles" or not self.costs:
            return self.worst
        return self.costs.most_cycles if self.target.processor.zig_cpu in EXACTLY_TIMED else None

    @property
    def measured(self) -> Count | None:
        if not self.costs:
            return None
        cycles = self.cycles or self.costs.most_cycles
        unit = "cycles" if cycles else "instructions"
        return Count(cycles or self.worst or 0, unit, "measured in a simulator")

    @property
    def proved(self) -> Count | None:
        time = self.bounds.time
        return Count(time.figure, time.unit, "proved") if time else None

    @property
    def judged(self) -> Count | None:
        """What a period or a budget of time is held against. None if some level has no figure."""
        counts = {}
        for cost in (self, *self.others):
            if not (count := cost.proved or cost.measured):
                return None
            counts[cost.optimise] = count
        level, count = max(counts.items(), key=lambda pair: pair[1].figure)
        built = f"compiled at {level}"
        if self.others:
            built += f" (the slowest of {', '.join(counts)})"
        if self.target.is_arduino:
            built += f"; {_ARDUINO}"
        if any(each.basis != "proved" for each in counts.values()):
            count = count._replace(basis="measured in a simulator")
        return count._replace(built=built)

    @property
    def stack_bytes(self) -> int | None:
        if self.bounds.stack:
            return self.bounds.stack.figure
        return self.costs.stack_bytes if self.costs else None

    def microseconds(self, count: Count | None) -> float | None:
        """None without a clock, and for a count of instructions."""
        time = call_time(self.target, count)
        if not (time and count) or count.unit != "cycles":
            return None
        return ceil(round(1e12 * time.seconds, 3)) / 1e6  # up, but not for a float's last bit


def call_cost(machine: Machine, folder: Path, library: Library, costs: Costs | None) -> CallCost:
    """`machine` runs the C in `folder`, which may have been edited since the program was proved."""
    source = library.source
    is_proved = not source.program.trusts_state and is_as_printed(folder, library.name)
    if costs and machine.target.cost_unit == "cycles" and costs.per_case.max() > _LONGEST_ON_AVR:
        bounds = CallBounds(refusal="the code is too long to follow")
    else:
        bounds = bound_call(machine, struct_bytes(source, machine.target), is_proved)
    cost = CallCost(machine.target, costs, bounds, machine.job.optimise)
    found, proved, stack = cost.measured, cost.proved, bounds.stack
    is_slower = found and proved and found.figure > proved.figure
    if is_slower or (costs and stack and costs.stack_bytes > stack.figure):
        return replace(cost, bounds=CallBounds(refusal=_REFUTED))
    return cost


def with_other_levels(cost: CallCost, machine: Machine, folder: Path, library: Library) -> CallCost:
    """For a deadline. The Arduino IDE takes no level from a library, and compiles for size."""
    others = []
    for level in (OPTIMISE, _ARDUINO_LEVEL):
        if machine.target.is_arduino and level != cost.optimise:
            with load(replace(machine.job, optimise=level), machine.target, machine.runs) as other:
                others.append(call_cost(other, folder, library, slowest(other, library)))
    return replace(cost, others=tuple(others))


def struct_bytes(source: Source, target: Target) -> list[int]:
    """The size of each struct that the call is given, in order."""
    sizes = []
    for storage in ("state", "in", "out"):
        size, alignment = 0, 1
        for field in source.fields(storage):
            each = field["ctype"].bits // 8
            step = 1 if target.processor.architecture == "avr" else each
            size += -size % step + each * (field["size"] or 1)
            alignment = max(alignment, step)
        sizes.append(size + -size % alignment)
    return sizes if source.program.has_memory else sizes[1:]
