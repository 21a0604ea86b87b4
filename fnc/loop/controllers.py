"""A model in each of its forms, ready for a loop. Each run is fresh from init."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
from numba import int64, typeof
from numba.core.types import CompileResultWAP
from numpy.typing import ArrayLike

from fnc.base.arrays import Floats, Ints
from fnc.base.errors import InputError
from fnc.compiler.accuracy.vectors import to_codes
from fnc.compiler.ir.expressions import Ref
from fnc.compiler.library.contents import Library
from fnc.compiler.lower.dynamic.guards import LATCH_KEY, guard_keys
from fnc.compiler.lower.dynamic.state import FROZEN, WEIGHTS
from fnc.compiler.lower.interface import Lowered
from fnc.compiler.ports import Port
from fnc.compiler.reference import Reference
from fnc.compiler.reference.machine import execute
from fnc.loop.running import Trace, close, trace_of
from fnc.models.dynamic.controller import Controller
from fnc.models.dynamic.stepping import Running
from fnc.models.kinds import Model
from fnc.models.signals import are_sound
from fnc.plants import Plant, Scenario
from fnc.plants.connection import Connection, connect
from fnc.plants.stepping import World, close_fixed

ControlLaw = Callable[[list[float]], Sequence[float]]  # from a controller's inputs to its outputs
_SNAPSHOTS = 16  # enough that dither does not pass for a steady drift
_BATCH = 256  # rows at once, since each result holds the whole state


def require_loop(model: Model) -> Controller:
    if not isinstance(model, Controller):
        raise InputError(
            f"'{model.name}' is not a controller, so it closes no loop; "
            "a [controller] table in fnc.toml, or fnc.control, puts a static model into one"
        )
    return model


def learns(library: Library) -> bool:
    return f"state.{WEIGHTS}" in library.lowered.program.variables


def run_law(law: ControlLaw, connection: Connection, plant: Plant, scenario: Scenario) -> Trace:
    def commands(read: dict[str, float]) -> list[float]:
        outputs = law([read[name] for name in connection.reads])
        return [outputs[place] for place in connection.drives]

    return close(commands, plant, scenario)


def run_float(model: Controller, plant: Plant, scenario: Scenario) -> Trace:
    running, can_fail = Running(model), any(signal.valid for signal in model.inputs)

    def law(values: list[float]) -> Any:
        x = np.array([values])
        return running.run(x)[0] if can_fail else running.step(x)

    return run_law(law, connect(model, plant), plant, scenario)


def coded(lowered: Lowered, step: Callable[[list[int]], Ints]) -> ControlLaw:
    """`step` takes the input codes and returns the outputs', as a board would."""

    def law(values: list[float]) -> list[float]:
        pairs = zip(lowered.inputs, values, strict=True)
        codes = step([int(_codes(port, value)) for port, value in pairs])
        return [int(c) * p.scale + p.offset for c, p in zip(codes, lowered.outputs, strict=False)]

    return law


class FixedLoop:
    """The integer reference as a controller, stepped in numba. It keeps its state between runs."""

    def __init__(self, library: Library, plant: Plant) -> None:
        self.lowered = lowered = library.lowered
        self.connection = reads, drives = connect(require_loop(library.model), plant)
        self.driving = [lowered.outputs[place] for place in drives]
        columns = map(plant.signals.sensed.index, reads)
        self._ports = np.array([*map(_port_row, lowered.inputs, columns)], float)
        self._drives = np.array(
            [(p.offset, p.scale, i) for p, i in zip(self.driving, drives, strict=True)], float
        )
        self._guard_keys, model = guard_keys(lowered.program), require_loop(library.model)
        self._batch = min([_BATCH, *(guard.samples(model.period) for guard in model.guards)])
        self._reference = reference = Reference(lowered.program)
        self._arguments = reference.step_arguments()
        # By its address: a cached kernel would keep its own copy of an older `execute`.
        signature = int64(*map(typeof, self._arguments))
        self._execute = CompileResultWAP(execute.get_compile_result(signature))
        work = reference.work
        width = reference.run([[port.working_codes[0] for port in lowered.inputs]]).shape[1]
        self.work_per_step = reference.work - work + width
        self.states = np.zeros((_SNAPSHOTS, width), np.int64)  # evenly through the last run
        self.reset()

    def reset(self) -> None:
        self._reference.reset()

    def with_gain(self, place: int, gain: float, rest: float) -> "FixedLoop":
        """One actuator moves so many times as far from `rest`. The two loops share their state."""
        other = copy(self)
        other._drives = drives = self._drives.copy()
        drives[place, :2] = rest + gain * (drives[place, 0] - rest), gain * drives[place, 1]
        return other

    @property
    def has_tripped(self) -> bool:
        """Whether a guard holds the outputs safe, at the end of the last run."""
        return bool(self._guard_keys and self._reference.peek(Ref(LATCH_KEY)).any())

    def run(self, world: World, plant: Plant, frozen_from: int | None = None) -> Trace:
        """`frozen_from` is the sample from which a learner's weights stand still."""
        given = world, self._execute, self._arguments, self._ports, self._drives, self.states
        samples = len(world.sensed)
        end = close_fixed(*given, 0, samples if frozen_from is None else min(frozen_from, samples))
        if end == frozen_from:
            self._reference.poke(f"state.{FROZEN}", 1)
            end = close_fixed(*given, end, samples)
        return trace_of(world, end, plant)

    def run_from_init(
        self, plant: Plant, scenario: Scenario, frozen_from: int | None = None
    ) -> Trace:
        self.reset()
        return self.run(scenario.world(plant), plant.varied(scenario.parameters), frozen_from)

    def _read(self, trace: Trace) -> list[Floats]:
        return [trace.sensed[name] for name in self.connection.reads]

    def input_codes(self, trace: Trace) -> Ints:
        return to_codes(self.lowered.inputs, np.column_stack(self._read(trace)))

    def loop_codes(self, trace: Trace) -> Ints:
        """The input codes that the loop gave the controller: within the range, unless failed."""
        return np.column_stack([*map(_codes, self.lowered.inputs, self._read(trace))])

    def has_failed(self, trace: Trace) -> bool:
        """Whether the controller took any reading for a failed sensor."""
        pairs = zip(self._read(trace), self.lowered.inputs, strict=True)
        return any(not are_sound(values, port.valid).all() for values, port in pairs)

    def answer(self, given: Mapping[str, float], samples: int) -> float:
        """The mean first command, late in a run on these readings. The state is left as it was."""
        pairs = zip(self.lowered.inputs, self.connection.reads, strict=True)
        codes, memory = (
            [_sound_codes(port, given[name]) for port, name in pairs],
            self._arguments[1],
        )
        saved, batch = memory.copy(), np.tile(codes, (self._batch, 1))
        for _ in range(0, samples, self._batch):
            for key in self._guard_keys:  # these readings stand still on purpose
                self._reference.poke(key, 0)
            results = self._reference.run(batch)
            if (results == results[0]).all():
                break
        memory[:] = saved
        return float(self.driving[0].value(results[:, self.connection.drives[0]].mean()))


def _port_row(port: Port, column: int) -> tuple[float, ...]:
    """A port as the kernels of `fnc.plants.stepping` take it."""
    codes = (port.first_code, 0) if port.modulus else port.working_codes
    ends = *codes, *port.sound_values
    return port.offset, port.scale, *ends, port.no_reading, port.modulus or 0, column


def _codes(port: Port, values: ArrayLike) -> Ints:
    """As the header's _CODE macro gives them, but within the range."""
    values = np.asarray(values, float)
    return np.where(are_sound(values, port.valid), _sound_codes(port, values), port.no_reading)


def _sound_codes(port: Port, values: Floats | float) -> Ints:
    nearest = np.rint(np.nan_to_num((values - port.offset) / port.scale))
    codes = port.wrapped(nearest) if port.modulus else np.clip(nearest, *port.working_codes)
    return codes.astype(np.int64)
