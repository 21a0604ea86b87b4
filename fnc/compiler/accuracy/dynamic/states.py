"""Single steps taken out of a run: the state before each in physical units, and what follows."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.base.errors import InputError
from fnc.compiler.accuracy.vectors import meant_by, to_values
from fnc.compiler.lower.dynamic.state import WEIGHT_BOUNDS, WEIGHTS, field_names, is_ring
from fnc.compiler.lower.interface import Lowered
from fnc.models.dynamic import DynamicModel
from fnc.models.dynamic.stepping import State, Step
from fnc.models.dynamic.wiring import AFTER_INIT, AFTER_START, KNOB, RUNNING, Wiring

Cells = dict[tuple[str, str], Floats]


@dataclass(frozen=True)
class Snapshots:
    x: Floats
    phases: Ints
    before: Cells

    def __getitem__(self, rows: Ints) -> "Snapshots":
        cells = {key: cell[rows] for key, cell in self.before.items()}
        return Snapshots(self.x[rows], self.phases[rows], cells)


class SingleSteps(NamedTuple):
    """Input codes, each after a step that gave a row of `earlier`."""

    codes: Ints
    earlier: Ints


@dataclass(frozen=True)
class StepResult:
    outputs: Floats
    after: Cells


class StateMap:
    """Where a model's state lies in a row of results."""

    def __init__(self, model: DynamicModel, lowered: Lowered) -> None:
        self.wiring, self.lowered = Wiring(model.as_controller()), lowered
        self.cells = [*self.wiring.cells, *self.wiring.weights]
        self._indices: dict[str, int] = {}  # the column of each ring's index
        self._places = self._find_cells()

    def outcome(self, results: Ints) -> StepResult:
        cells = {}
        for cell, (columns, (low, high)) in zip(self.cells, self._places, strict=True):
            codes = results[:, columns]
            if is_ring(cell):
                oldest, size = results[:, [self._indices[cell.owner]]], len(cell.initial)
                codes = np.take_along_axis(codes, (oldest - 1 - np.arange(size)) % size, axis=1)
            share = (codes.clip(low, high) - low) / (high - low)
            cells[cell.key] = cell.extent[0] + share * cell.span
        return StepResult(to_values(self.lowered.outputs, results), cells)

    def snapshots(self, cases: Ints, results: Ints) -> Snapshots:
        """`cases` ran from init. First steps begin from the float model's own first state."""
        width, after = len(self.lowered.inputs), self.outcome(results).after
        phases = np.where(cases[:, width], AFTER_START, RUNNING)
        phases[0] = phases[0] or AFTER_INIT
        before = {key: np.roll(cell, 1, axis=0) for key, cell in after.items()}
        for cell in self.cells:
            if cell.role == KNOB:  # it is set before its step, which leaves it alone
                before[cell.key] = after[cell.key]
            else:
                before[cell.key][phases != RUNNING] = cell.initial
        rows, now = phases == AFTER_START, to_values(self.lowered.outputs, cases[:, width + 1 :])
        for output, column in zip(self.wiring.model.outputs, now.T, strict=True):
            before[output.name, "now"][rows, 0] = column[rows].clip(*output.range)
        return Snapshots(meant_by(self.lowered.inputs, cases[:, :width]), phases, before)

    def running(self, codes: Ints, earlier: Ints) -> Snapshots:
        phases = np.full(len(codes), RUNNING)
        return Snapshots(meant_by(self.lowered.inputs, codes), phases, self.outcome(earlier).after)

    def cell_shares(self, results: Ints) -> Floats:
        """Where the first word of each cell stands within its extent. Weights are left out."""
        places = self._places[: len(self.wiring.cells)]
        return np.column_stack(
            [(results[:, columns.start] - low) / (high - low) for columns, (low, high) in places]
        )

    def with_cells(self, results: Ints, shares: Floats) -> Ints:
        """The results with every word of those cells at such a share."""
        changed = results.copy()
        for (columns, (low, high)), share in zip(self._places, shares.T, strict=False):
            changed[:, columns] = np.rint(low + share * (high - low))[:, None]
        return changed

    def expected(
        self, snapshots: Snapshots, step: Callable[[Wiring, State, Floats], Step] = Step
    ) -> tuple[StepResult, dict[str, Floats]]:
        """What the float model does, and every signal on the way."""
        after = {key: np.empty_like(cell) for key, cell in snapshots.before.items()}
        values: dict[str, Floats] = defaultdict(lambda: np.empty(len(snapshots.x)))
        for phase in np.unique(snapshots.phases).tolist():
            some = snapshots[rows := np.flatnonzero(snapshots.phases == phase)]
            state = State(some.before, phase)
            for name, value in step(self.wiring, state, some.x).values.items():
                values[name][rows] = value
            for key, cell in state.cells.items():
                after[key][rows] = cell
        outputs = np.column_stack([values[name] for name in self.wiring.outputs])
        return StepResult(outputs, after), values

    def state_gaps(self, first: StepResult, second: StepResult) -> Floats:
        """As (rows, cells), in shares of each cell's span."""
        gaps = (np.abs(first.after[c.key] - second.after[c.key]) / c.span for c in self.cells)
        return np.column_stack([gap.max(axis=1) for gap in gaps])

    def _find_cells(self) -> list[tuple[slice, tuple[int, int]]]:
        """Each cell's columns in a row of results, and its codes at the ends of its extent."""
        program, column = self.lowered.program, len(self.lowered.outputs) + 1
        fields = {}
        for variable in map(program.variables.__getitem__, program.stored("state")):
            fields[variable.name] = column, variable.bounds or (0, 1)
            column += variable.size or 1
        names = field_names(self.wiring)
        needed = {*names.values(), WEIGHTS} if self.wiring.weights else {*names.values()}
        if not fields.keys() >= needed:
            raise InputError("the program's state is not the model's; generate the folder again")
        self._indices = {
            owner: fields[name][0] for (owner, role), name in names.items() if role == "oldest"
        }
        starts = [fields[names[cell.key]] for cell in self.wiring.cells]
        column = fields[WEIGHTS][0] if self.wiring.weights else 0
        for cell in self.wiring.weights:
            starts.append((column, WEIGHT_BOUNDS))
            column += len(cell.initial)
        return [
            (slice(start, start + len(cell.initial)), bounds)
            for cell, (start, bounds) in zip(self.cells, starts, strict=True)
        ]
