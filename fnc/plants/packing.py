"""A plant as the arrays that `fnc.plants.stepping` runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from weakref import finalize

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.models.narx_arrays import NarxArrays
from fnc.plants import stepping
from fnc.plants.curves import tabulated, through
from fnc.plants.interpreter import encoded
from fnc.plants.plant import Plant
from fnc.plants.stepping import PlantArrays

_keys = count(1)
_NO_NARX = NarxArrays._make(
    [
        *np.zeros((2, 0), np.int64),
        *np.zeros((5, 0, 0)),
        np.zeros((0, 0), np.int64),
        np.zeros((0, 0)),
    ]
)


@dataclass(frozen=True)
class Packed:
    """A plant at its start. It serves for one run."""

    arrays: PlantArrays
    slots: Floats
    rest_row: Floats  # of the history
    rest_state: Floats
    rest_outputs: Floats  # in equilibrium, wherever it starts

    @property
    def rest_output(self) -> float:
        return float(self.rest_outputs[0])


def pack(stages: Sequence[Plant], start: Mapping[str, float] | None = None) -> Packed:
    """`stages` are one plant as it is at first, and after each change of its parameters."""
    plant, signals = stages[0], stages[0].signals
    state = list((plant.rest.states | {**(start or {})}).values())
    delays = np.array([stage.whole_delays for stage in stages], np.int64)
    kind, key, narx = stepping.LISTED, 0, _NO_NARX
    words, constants = np.zeros(0, np.int64), np.zeros((len(stages), 0))
    if plant.narx:
        if (delays != delays[0]).any():
            raise InputError("only the gain of an identified plant can change in mid-run")
        kind, narx = stepping.NARX, plant.narx.arrays()
        for column, delay in zip(plant.columns, delays[0], strict=True):
            narx.lags[narx.signals == column] += delay
        slots = np.zeros(len(narx.limits))
        results = np.arange(len(narx.lags), len(slots))
    elif plant.function:
        kind, key, slots = stepping.FUNCTION, next(_keys), np.zeros(len(state) + 2 * len(delays[0]))
        results = np.array([*range(len(state)), *range(len(signals.outputs))])
        stepping.FUNCTIONS[key] = _Running(plant, slots)
        finalize(delays, stepping.FUNCTIONS.pop, key)
    else:
        if any(stage.motion.step is not plant.motion.step for stage in stages):
            raise InputError(
                "a change in mid-run must keep the plant's order"
                + ", and cannot give equations their first dead time" * bool(plant.equations)
            )
        words, results, blank = encoded(plant.motion.step)
        slots, constants = blank.copy(), np.array([stage.motion.constants for stage in stages])
    turns = [
        each.range if each.wraps and each.range else (0, 0) for each in signals.outputs.values()
    ]
    arrays = PlantArrays(
        kind,
        key,
        int(max(delays.max() + 1, narx.lags.max(initial=0))),
        len(state),
        np.array(plant.columns, np.int64),
        np.ascontiguousarray(plant.input_table()),
        output_table(plant),
        np.array([(low, high - low) for low, high in turns], float),
        np.array([(stage.input_offset, stage.output_offset) for stage in stages], float),
        np.array([[each.dead_zone for each in stage.signals.inputs.values()] for stage in stages]),
        delays,
        constants,
        words,
        results.astype(np.int64),
        narx,
    )
    rest = through(arrays.output_table, np.array(list(plant.rest.outputs.values()), float))
    row = np.array(plant.first_row(state), float)
    return Packed(arrays, slots, row, np.array(state, float), rest + plant.output_offset)


def output_table(plant: Plant) -> Floats:
    reach = _inner_reach(plant) if plant.output_curve else (0, 1)
    return np.ascontiguousarray(tabulated(plant.output_curve, "y", *reach))


def _inner_reach(plant: Plant) -> tuple[float, float]:
    """About where the dynamics' output moves, which is where its curve is tabulated finely."""
    if plant.narx:
        return plant.narx.logged.output_range
    if plant.is_linear and plant.input_range:
        sampled = plant.sampled()
        v = through(plant.input_table(), np.linspace(*plant.input_range)) - plant.input_offset
        steady = (sampled.c @ sampled.rest(1.0) + sampled.d) * v
        if np.ptp(steady):
            return steady.min(), steady.max()
    (rest,) = plant.rest.outputs.values()
    return rest - 1e-3, rest + 1e-3


class _Running:
    """It reads the state and the channels from their slots, and leaves the next state there."""

    def __init__(self, plant: Plant, slots: Floats) -> None:
        assert plant.function
        self.function, order = plant.function, len(plant.initial_state)
        self.state, self.channels = slots[:order], slots[order : order + len(plant.columns)]

    def __call__(self) -> None:
        u = self.channels.copy() if len(self.channels) > 1 else float(self.channels[0])
        state = np.array(self.function(self.state.copy(), u), float).ravel()
        if len(state) != len(self.state):
            raise InputError(
                f"the plant's function returned {len(state)} values, "
                f"but initial_state has {len(self.state)}"
            )
        self.state[:] = state
