"""What a verification found."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from decimal import ROUND_CEILING, Context
from math import ceil
from typing import Any

from fnc.base.text import Lines, Result, duration
from fnc.compiler.library.evidence import Evidence
from fnc.verification.costing import CallCost
from fnc.verification.wcet import CallBounds

_UNSEEN = 5e-5  # percent: too little to show in four decimals
_SHOWN_UP = Context(prec=4, rounding=ROUND_CEILING)  # the digits that `duration` shows
_PROVED = "no overflow, division by zero or index out of range, for any input code"
_STATES = {
    None: "",
    True: " and any bytes in the state",
    False: ", but only for a state within its bounds, as init, start and step leave it",
}
_UNGUARDED = "NO GUARD: a NaN counts as a reading, and no output is safe. Generate the folder again"
_EDITED = "of the integer program only, and NOT of the C, since one of them has been edited"


def overflow_text(any_state: bool | None, as_printed: bool = True) -> str:
    return _PROVED + _STATES[any_state] + ("" if as_printed else f"; {_EDITED}")


@dataclass(frozen=True)
class Verification(Result):
    """Errors are in percent of what the tolerance refers to. The host has no sizes and no cost."""

    ok: bool
    name: str
    target: str
    compiler: str
    vectors: int  # on the host, which runs all of the target's too
    target_vectors: int
    mismatches: int  # on both
    exhaustive: bool  # the host ran every input code
    max_error_percent: float  # less the half count of a stated port, as the tolerance is
    chip_error_percent: float  # with that half count
    worst_input: dict[str, float]
    tolerance_percent: float
    input_rounding_percent: float  # how far rounding the inputs moves the model, at 99% of them
    jumps: tuple[str, ...]  # where the float model itself jumps, and so was not judged
    flash_bytes: int | None
    ram_bytes: int | None  # static data, state and the deepest stack
    cost: int | None  # the worst that was measured
    cost_unit: str | None
    problems: tuple[str, ...]
    proved_error_percent: float | None = None  # as max_error_percent, but that no input can pass
    proved_chip_error_percent: float | None = None
    error_basis: str = ""  # what that covers, or why there is no such figure
    left_out: tuple[str, ...] = ()  # the jumps that it does not cover
    stack_bytes: int | None = None  # the deepest that was measured
    as_printed: bool = True  # the C is what fnc printed from the proved program
    evidence: Evidence = field(default_factory=Evidence)
    changed: tuple[str, ...] = ()  # since the claims in the folder's fnc.json were made
    not_compared: tuple[str, ...] = ()  # with what those claims were made for
    long_run_steps: int | None = None  # with memory: the host's longest unbroken run
    free_run_error_percent: float | None = None  # of a soft sensor, against the float model's run
    period: str | None = None  # how the sample period was judged, and what that assumes
    deadline_not_judged: str | None = None  # why, and which target would
    budget_not_judged: str | None = None
    on_fault: str | None = None  # the safe outputs, and when they are given; None with no guard
    any_state: bool | None = None  # with memory: whether the proof holds for any bytes in the state
    target_not_run: str | None = None  # why: the code was only compiled for the target
    call: CallCost | None = field(default=None, repr=False, compare=False)

    @property
    def bounds(self) -> CallBounds:
        """On the time and the stack of a call, each with its basis and what it assumes."""
        return self.call.bounds if self.call else CallBounds(refusal="the host has no timing model")

    @property
    def proved_cycles(self) -> int | None:
        time = self.bounds.time
        return time.figure if time and time.unit == "cycles" else None

    @property
    def proved_stack_bytes(self) -> int | None:
        return self.bounds.stack.figure if self.bounds.stack else None

    def as_json(self) -> dict[str, Any]:
        content, call, time = asdict(replace(self, call=None)), self.call, self.bounds.time
        cost, unit, _ = (content.pop(key) for key in ("cost", "cost_unit", "call"))
        content[unit or "instructions"] = cost
        content["evidence"] = self.evidence.model_dump(mode="json", exclude_none=True)
        if call and call.cycles:
            content["cycles"] = call.cycles
        return content | {
            "microseconds": call.microseconds(call.measured) if call else None,
            "proved_cycles": self.proved_cycles,
            "proved_instructions": time.figure if time and not self.proved_cycles else None,
            "proved_microseconds": call.microseconds(call.proved) if call and call.proved else None,
            "proved_stack_bytes": self.proved_stack_bytes,
            "bounds": asdict(self.bounds),
        }

    def verdict(self, problems: Sequence[str] = ()) -> tuple[str, str]:
        """The first line of a summary. `problems` are those that other checks found."""
        place = f"on {self.target} ({self.compiler})"
        if failed := (*self.problems, *problems):
            first_sentence = failed[0].partition(". ")[0]
            return "Result", f"{self.name} FAILED {place}: {first_sentence}"
        doubt = "; its error is tested, not proved" if self.proved_error_percent is None else ""
        if self.call and not self.call.judged:
            doubt += "; its time is not known"
        elif self.call and self.call.judged and self.call.judged.basis != "proved":
            doubt += "; its time is tested, not proved"
        if self.target_not_run:
            place = f"on the host; compiled for {self.target} ({self.compiler}), but NOT RUN there"
        return "Result", f"{self.name} verified {place}{doubt}"

    def lines(self) -> Lines:
        stale = "what the folder records is about what was there before, so build it again"
        return [
            self.verdict(),
            *(("Changed", text) for text in self.changed),
            *([("", stale)] if self.changed else []),
            *(("Not compared", text) for text in self.not_compared),
            *self.figures(),
        ]

    def figures(self) -> Lines:
        cover = "every input code" if self.exhaustive else "sampled"
        where = "" if self.target == "host" else f"; {self.target_vectors:,} on {self.target}"
        if self.target_not_run:
            where = f"; none on {self.target}: {self.target_not_run}"
        basis = "exhaustive, on the host" if self.exhaustive else "sampled and searched"
        if self.long_run_steps is not None:
            basis = "sampled and searched: each step, from the same state"
        lines = [
            ("Proved", overflow_text(self.any_state, self.as_printed)),
            ("Vectors", f"{self.vectors:,} on the host ({cover}){where}"),
            ("Mismatches", f"{self.mismatches:,} against the integer reference"),
            *(self.evidence.coverage.lines() if self.evidence.coverage else ()),
            *self._error_lines(basis),
            *self._bound_lines(),
            *(("Not judged", jump) for jump in self.jumps),
        ]
        if self.long_run_steps:
            run = f"{self.long_run_steps:,} unbroken steps on the host, outputs and state compared"
            lines.insert(2, ("Long run", run))
        if self.free_run_error_percent is not None:
            gap = f"{self.free_run_error_percent:.4f}% from the float model's own run (sampled)"
            lines.append(("Free run", f"at most {gap}"))
        if self.call:
            stack = "without the stack" if self.call.stack_bytes is None else "stack included"
            lines += [
                *self._cost_lines(self.call),
                ("Flash", f"{self.flash_bytes:,} bytes"),
                ("RAM", f"{self.ram_bytes:,} bytes, {stack}"),
            ]
        optional = (
            ("Deadline", self.period),
            ("Deadline", self.deadline_not_judged and f"not judged: {self.deadline_not_judged}"),
            ("Budgets", self.budget_not_judged),
            ("Failed sensor", self.on_fault or _UNGUARDED),
        )
        return lines + [(label, text) for label, text in optional if text]

    def _cost_lines(self, call: CallCost) -> Iterator[tuple[str, str]]:
        def lasting(microseconds: float | None) -> str:
            return f", {duration(microseconds / 1e6)}" if microseconds else ""

        if self.cost is not None:
            cost = f"{self.cost:,} {self.cost_unit}"
            if call.cycles:
                cost += f", {call.cycles:,} cycles" if self.cost_unit != "cycles" else ""
                cost += lasting(call.microseconds(call.measured))
            yield "Cost", f"{cost} (the worst found, in a simulator)"
        time, stack, proved = call.bounds.time, call.bounds.stack, call.proved
        if not (time and stack and proved):
            known = "tested, not proved" if call.costs else "neither tested nor proved"
            yield "Time and stack", f"{known}: {call.bounds.refusal}"
            return
        longest = float(_SHOWN_UP.create_decimal(str(call.microseconds(proved) or 0)))
        most = f"at most {time.figure:,} {time.unit}{lasting(longest)}"
        yield "Proved time", f"{most} ({time.grounds})"
        yield "Proved stack", f"at most {stack.figure:,} bytes"

    def _bound_lines(self) -> Iterator[tuple[str, str]]:
        if self.proved_chip_error_percent is None:
            yield "Proved error", f"none: tested, not proved, as {self.error_basis}"
            return
        most = ceil(self.proved_chip_error_percent * 1e4) / 1e4
        yield "Proved error", f"at most {most:.4f}%, {self.error_basis}"
        yield from (("Left out", text) for text in self.left_out if text not in self.jumps)

    def _error_lines(self, basis: str) -> Iterator[tuple[str, str]]:
        worst = f"{self.chip_error_percent:.4f}% against the float model"
        tolerance = f"tolerance {self.tolerance_percent:g}%"
        if (rounding := self.chip_error_percent - self.max_error_percent) > _UNSEEN:
            part = f"{rounding:.4f}% of that is from rounding to whole counts of the output"
            yield "Worst error", f"{worst} ({basis})"
            yield (
                "Output rounding",
                f"{part}; the rest is {self.max_error_percent:.4f}% ({tolerance})",
            )
        else:
            yield "Worst error", f"{worst} ({basis}; {tolerance})"
        cause = "a reading is only known to its nearest count, which can move the answer"
        moved = f"by a further {self.input_rounding_percent:.4f}% (at 99% of inputs)"
        yield "Input rounding", f"{cause} {moved}"
