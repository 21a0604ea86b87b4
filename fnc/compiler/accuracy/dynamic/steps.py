"""Judges each step of a run against the float step from the same state and the same inputs.

Whole runs cannot be compared like this, since an integrator with no loop around it adds up any
rounding. Outputs and the new state must each be within the tolerance. That would miss a fault in a
state that moves slowly, so the larger moves of each field must also be right in proportion.
A step with a failed sensor must give the safe outputs and change nothing; it is then left out.
Behind a guard that has tripped, what is judged is the output that the law would have given.
"""

from dataclasses import dataclass, replace

import numpy as np

from fnc.base.arrays import Bools, Floats, Ints
from fnc.compiler.accuracy.dynamic.states import SingleSteps, Snapshots, StateMap, StepResult
from fnc.compiler.accuracy.dynamic.statics import nudged, steered
from fnc.compiler.accuracy.gauge import Gauge
from fnc.compiler.accuracy.judge import UNSAFE, tripped, unsafe
from fnc.compiler.accuracy.study import study_of
from fnc.compiler.accuracy.vectors import climb_codes, have_failed
from fnc.compiler.lower.dynamic.guards import guard_keys
from fnc.compiler.lower.interface import Lowered
from fnc.compiler.ports import STEPS
from fnc.compiler.reference import Reference
from fnc.models.dynamic import DynamicModel
from fnc.models.dynamic.blocks import Static, Switch
from fnc.models.dynamic.stepping import Step
from fnc.models.dynamic.wiring import RUNNING, Cell
from fnc.models.signals import Extent

MOST_DRIFT = 20  # tolerances, by which the moves of a field may typically be off
_CLEAR_MOVE = 2**-22  # of a field's extent; smaller moves are mostly rounding
_JUMP = 0.01  # of a block's span, within a code or two of its inputs
_STARTS, _ROUNDS = 64, 12  # of the climb from the worst steps, which few runs meet
_TO_WRAP = ""  # no signal has this name
_TARGETS = 32  # of each group of a block's spots


@dataclass(frozen=True)
class StepErrors:
    worst: float  # a share of the span
    place: str  # the output or the state that has it
    inputs: Ints  # the codes of that step
    drift: float = 0.0  # the median error in the larger moves of a field, as a share of those
    drifting: str = ""
    at_jumps: float = 0.0  # the share of steps that were not judged

    def miss(self, tolerance: float) -> float:
        """In tolerances."""
        return max(self.worst / tolerance, self.drift / (MOST_DRIFT * max(tolerance, 1e-3)))


class _WatchedStep(Step):
    """Among its values is how near anything came to a wrap, as a share of that turn."""

    def wrap(self, x: Floats, ends: Extent) -> Floats:
        found = super().wrap(x, ends)
        away = np.minimum(found - ends[0], ends[1] - found) / (ends[1] - ends[0])
        self.values[_TO_WRAP] = np.minimum(away, self.values.get(_TO_WRAP, 1.0))
        return found


class StepJudge:
    def __init__(self, model: DynamicModel, lowered: Lowered, tolerance: float) -> None:
        self.state_map, self.lowered = StateMap(model, lowered), lowered
        self.wiring, self.cells = self.state_map.wiring, self.state_map.cells
        self.gauge = Gauge(self.wiring.model, lowered.outputs, tolerance)
        self.reference = Reference(lowered.program)
        self._places = [f"'{port.name}'" for port in lowered.outputs]
        self._places += [f"the state of '{cell.owner}'" for cell in self.cells]

    def errors(self, cases: Ints, results: Ints, rng: np.random.Generator) -> StepErrors:
        """`cases` ran from init, and gave `results`. The worst steps are then searched."""
        if fault := self._mishandled_fault(cases, results):
            return fault
        cases, results = self._without_faults(cases, results)
        snapshots, given = self.state_map.snapshots(cases, results), self.state_map.outcome(results)
        errors, judged, expected = self._gaps(snapshots, given)
        rows = np.flatnonzero(judged & (snapshots.phases == RUNNING))
        states = snapshots.before, expected.after, given.after, self._slack(snapshots, expected)
        drifts = [_drift(cell, *(each[cell.key][rows] for each in states)) for cell in self.cells]
        owner = self._places[len(self.lowered.outputs) + int(np.argmax(drifts))]
        steps = SingleSteps(cases[:, : len(self.lowered.inputs)], np.roll(results, 1, axis=0))
        worst = self._worst(steps, errors, rows, rng)
        return replace(worst, drift=max(drifts), drifting=owner, at_jumps=float(1 - judged.mean()))

    def hard_steps(self, cases: Ints, results: Ints, rng: np.random.Generator) -> SingleSteps:
        """Those in which static blocks are at their hardest."""
        running = self._without_faults(cases, results)[1]
        steps = [SingleSteps(cases[:0, : len(self.lowered.inputs)], results[:0])]
        for block in (each for each in self.wiring.blocks if isinstance(each, Static)):
            for spots in study_of(block.model).spots():
                targets = rng.permutation(spots)[:_TARGETS]
                steps.append(steered(self.state_map, block, targets, running, rng))
        return SingleSteps(*map(np.concatenate, zip(*steps, strict=True)))

    def errors_from(self, steps: SingleSteps, rng: np.random.Generator) -> StepErrors:
        """The same for single steps on the reference."""
        return self._worst(steps, self._step(*steps), np.arange(len(steps.codes)), rng)

    def _worst(
        self, steps: SingleSteps, errors: Floats, rows: Ints, rng: np.random.Generator
    ) -> StepErrors:
        """The worst of `errors`, or of a climb over the inputs from the worst of these rows."""
        starts = rows[np.argsort(-errors[rows].max(axis=1), kind="stable")[:_STARTS]]

        def errors_at(tried: Ints) -> Floats:
            return self._step(tried, steps.earlier[np.resize(starts, len(tried))])

        first, ports = steps.codes[starts], self.lowered.inputs
        found = climb_codes(lambda x: errors_at(x).max(axis=1), first, ports, _ROUNDS, rng)
        codes, errors = np.vstack([steps.codes, found]), np.vstack([errors, errors_at(found)])
        row, column = divmod(int(errors.argmax()), errors.shape[1])
        return StepErrors(float(errors[row, column]), self._places[column], codes[row])

    def chip_error(self, cases: Ints, results: Ints, judged: float) -> float:
        """The worst error with the outputs' rounding, where `judged` is the worst without."""
        cases, results = self._without_faults(cases, results)
        expected = self.state_map.expected(self.state_map.snapshots(cases, results))[0]
        given = self.state_map.outcome(results)
        return self.gauge.whole_error(given.outputs, expected.outputs, judged)

    def input_rounding(self, cases: Ints, results: Ints, rng: np.random.Generator) -> float:
        snapshots = self.state_map.snapshots(*self._without_faults(cases, results))

        def outputs(x: Floats) -> Floats:
            return self.state_map.expected(replace(snapshots, x=x))[0].outputs

        return self.gauge.input_rounding(outputs, snapshots.x, self.lowered.inputs, rng)

    def _mishandled_fault(self, cases: Ints, results: Ints) -> StepErrors | None:
        inputs, outputs = self.lowered.inputs, self.lowered.outputs
        codes, states = cases[:, : len(inputs)], results[:, len(outputs) + 1 :]
        has_moved = np.diff(states, axis=0, prepend=states[:1]).any(axis=1)
        has_moved &= have_failed(inputs, codes) & (cases[:, len(inputs)] == 0)  # start moves it
        is_wrong = np.column_stack(
            [unsafe(self.wiring.model, self.lowered, codes, results), has_moved]
        )
        if not is_wrong.any():
            return None
        row, column = np.argwhere(is_wrong)[0]
        place = [*(f"'{port.name}'" for port in outputs), "the state"][column]
        return StepErrors(UNSAFE, f"with a failed sensor, {place}", codes[row])

    def _without_faults(self, cases: Ints, results: Ints) -> tuple[Ints, Ints]:
        """The run as the float model sees it. A start during a fault waits for a sound step."""
        width = len(self.lowered.inputs)
        kept = np.flatnonzero(~have_failed(self.lowered.inputs, cases[:, :width]))
        starts = np.where(cases[:, width], np.arange(len(cases)), -1)
        latest = np.maximum.accumulate(starts)[kept]
        is_due = latest > np.append(-1, kept[:-1])
        sound, found = cases[kept], results[kept]
        if len(rows := np.flatnonzero(tripped(self.lowered, found))):
            outputs = slice(len(self.lowered.outputs))
            found[rows, outputs] = self._unguarded(sound[rows, :width], found[rows - 1])[:, outputs]
        sound[is_due, width:] = cases[latest[is_due], width:]
        return sound, found

    def _gaps(self, snapshots: Snapshots, given: StepResult) -> tuple[Floats, Bools, StepResult]:
        """The errors of the outputs and then of each cell, the rows judged, and the float step."""
        expected, values = self.state_map.expected(snapshots, _WatchedStep)
        of_outputs = self.gauge.errors(given.outputs, expected.outputs)
        errors = np.column_stack([of_outputs, self.state_map.state_gaps(given, expected)])

        def jumps_at(rows: Ints) -> Bools:
            return self._at_jump({name: each[rows] for name, each in values.items()})[:, None]

        judged = self.gauge.excuses(errors, jumps_at).max(axis=1) == 0
        return np.where(judged[:, None], errors, 0), judged, expected

    def _slack(self, snapshots: Snapshots, expected: StepResult) -> dict[tuple[str, str], Floats]:
        """How far each cell may be off because static blocks use their own tolerance."""
        slack = {key: np.zeros_like(cell) for key, cell in expected.after.items()}
        for block in self.wiring.blocks:
            if isinstance(block, Static):
                allowed = [self.gauge.tolerance * output.span for output in block.model.outputs]
                nudges = np.pad(allowed, (len(block.of), 0))
                moved = nudged(self.state_map, snapshots, block, nudges)
                for key, cell in moved.after.items():
                    slack[key] += np.abs(cell - expected.after[key])
        return slack

    def _unguarded(self, codes: Ints, earlier: Ints) -> Ints:
        """A step after each row of results, with the guards as after init."""
        states = earlier[:, len(self.lowered.outputs) + 1 :].copy()
        states[:, states.shape[1] - len(guard_keys(self.lowered.program)) :] = 0
        return self.reference.run_from(codes, states)

    def _step(self, codes: Ints, earlier: Ints) -> Floats:
        results = self._unguarded(codes, earlier)
        snapshots = self.state_map.running(codes, earlier)
        return self._gaps(snapshots, self.state_map.outcome(results))[0]

    def _at_jump(self, values: dict[str, Floats]) -> Bools:
        """Where a switch is at its threshold, an angle is at its wrap, or a static model jumps."""
        found = np.zeros(len(next(iter(values.values()))), bool)
        found |= values.get(_TO_WRAP, 1.0) <= self.gauge.tolerance
        for block in self.wiring.blocks:
            if isinstance(block, Switch):
                low, high = self.wiring.extents[block.by]
                near = (high - low) * self.gauge.tolerance
                found |= np.abs(values[block.by] - block.threshold) <= near
            elif isinstance(block, Static):
                found |= self._jumps(block, np.column_stack([values[name] for name in block.of]))
        return found

    def _jumps(self, block: Static, x: Floats) -> Bools:
        model, study = block.model, study_of(block.model)
        ports = tuple(self.lowered.outputs[0].replace(stated=False) for _ in model.outputs)
        gauge = Gauge(model, ports, self.gauge.tolerance)
        here = gauge.delivered(study.values(x))
        found = study.jumps(x, here, gauge) > 0
        for way in np.diag([signal.span / STEPS for signal in model.inputs]):
            low, high = (gauge.delivered(study.values(x + sign * way)) for sign in (-1, 1))
            found |= np.abs(high - low) / gauge.scales(here) > _JUMP
        return np.asarray(found.any(axis=1))


def _drift(cell: Cell, before: Floats, expected: Floats, given: Floats, slack: Floats) -> float:
    if cell.role == "past":  # a delay's value is a signal's, and adds nothing up
        return 0.0
    moves = np.abs(expected - before)
    is_clear = moves > _CLEAR_MOVE * cell.span
    if is_clear.sum() < 100:
        return 0.0
    is_large = moves >= np.quantile(moves[is_clear], 0.8)
    unexplained = np.maximum(np.abs(given - expected) - slack, 0)
    return float(np.median(unexplained[is_large] / moves[is_large]))
