"""A model in each of its forms, ready for a loop. Each run is fresh from init."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numba import int64, typeof
from numba.core.types import CompileResultWAP

from fnc.accuracy.vectors import to_codes
from fnc.arrays import Floats, Ints
from fnc.errors import InputError
from fnc.library.contents import Library
from fnc.loop.running import Control, Trace, trace_of
from fnc.lower.dynamic.state import WEIGHTS
from fnc.lower.interface import Lowered
from fnc.models.dynamic.controller import Controller
from fnc.models.dynamic.stepping import Running
from fnc.models.kinds import Model
from fnc.plants import Plant, Scenario
from fnc.ports import Port
from fnc.reference import Reference
from fnc.reference.machine import execute
from fnc.signals import are_sound
from fnc.templating import render
from fnc.toolchain import find_target
from fnc.toolchain.compilers import Compiler, choose_compiler
from fnc.toolchain.native import link_native
from fnc.toolchain.processes import scratch_folder
from fnc.verification.cases import job_for

if TYPE_CHECKING:
    from fnc.plants.stepping import World

LOOP_INPUTS = ("reference", "measurement")
_SNAPSHOTS = 16  # enough that dither does not pass for a steady drift
_BATCH = 256  # rows at once, since each result holds the whole state


def fits_a_loop(model: Model) -> bool:
    return isinstance(model, Controller) and all(s.name in LOOP_INPUTS for s in model.inputs)


def require_loop(model: Model) -> Controller:
    if not (isinstance(model, Controller) and fits_a_loop(model)):
        raise InputError(
            f"'{model.name}' is not a controller with the inputs reference and measurement; "
            "a [controller] table in fnc.toml, or fnc.control, puts a static model into one"
        )
    return model


def learns(library: Library) -> bool:
    return f"state.{WEIGHTS}" in library.lowered.program.variables


def floating(model: Model) -> Control:
    running = Running(require_loop(model))
    order = [LOOP_INPUTS.index(signal.name) for signal in model.inputs]
    return lambda *given: running(*(given[i] for i in order))


def coded(lowered: Lowered, step: Callable[[list[int]], int]) -> Control:
    """`step` takes the input codes and returns the first output's, as a board would."""
    ports = [(LOOP_INPUTS.index(port.name), port) for port in lowered.inputs]
    scale, offset = lowered.outputs[0].scale, lowered.outputs[0].offset
    return lambda *given: step([_code(port, given[i]) for i, port in ports]) * scale + offset


def fixed(lowered: Lowered) -> Control:
    reference = Reference(lowered.program)
    return coded(lowered, lambda codes: int(reference.run([codes])[0, 0]))


def input_codes(lowered: Lowered, trace: Trace) -> Ints:
    columns = [getattr(trace, port.name) for port in lowered.inputs]
    return to_codes(lowered.inputs, np.column_stack(columns))


def port_table(lowered: Lowered) -> Floats:
    """The ports as the kernels of `fnc.plants.stepping` take them."""
    return np.array(
        [
            (p.offset, p.scale, *p.working_codes, *_valid(p), p.no_reading, p.name == "measurement")
            for p in (*lowered.inputs, lowered.outputs[0])
        ],
        float,
    )


class FixedLoop:
    """The integer reference as a controller, stepped in numba. It keeps its state between runs."""

    def __init__(self, lowered: Lowered, period: float) -> None:
        self.lowered, self.period, self._ports = lowered, period, port_table(lowered)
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

    def run(self, world: "World") -> Trace:
        from fnc.plants.stepping import close_fixed

        seen = np.empty(len(world.reference))
        end = close_fixed(world, self._execute, self._arguments, self._ports, seen, self.states)
        return trace_of(world, seen[:end], self.period)

    def has_failed(self, measurement: Floats) -> bool:
        """Whether the controller takes any of these for a failed sensor."""
        sensors = [port for port in self.lowered.inputs if port.name == "measurement"]
        return any(not are_sound(measurement, port.valid).all() for port in sensors)

    def answer(self, reference: float, measurement: float, samples: int) -> float:
        """The mean command, late in a run on these inputs alone. The state is left as it was."""
        given = {"reference": reference, "measurement": measurement}
        codes = [_sound_code(port, given[port.name]) for port in self.lowered.inputs]
        memory, port = self._arguments[1], self.lowered.outputs[0]
        saved, batch = memory.copy(), np.tile(codes, (_BATCH, 1))
        for _ in range(0, samples, _BATCH):
            results = self._reference.run(batch)
            if (results == results[0]).all():
                break
        memory[:] = saved
        return float(port.value(results[:, 0].mean()))


@contextmanager
def compiled(folder: Path, library: Library) -> Iterator[Callable[..., Trace]]:
    """The C in a folder, compiled and loaded into this process, as a function that runs its loop.

    That takes a plant, a scenario and, if the weights are to be frozen, the sample to do so from.
    """
    from fnc.plants.stepping import close_coded  # numba is slow to import

    job, host = job_for(folder, library.source), find_target("host")
    job = replace(job, driver=render("harness/stepwise.c.j2", job=job, learns=learns(library)))
    words = np.zeros((2, max(job.words_in, job.words_out)), np.int32)
    ports = port_table(library.lowered)
    with scratch_folder() as scratch:
        compiler = Compiler(choose_compiler(host), host, scratch)
        objects = compiler.compile_library(job.sources, job.include, job.optimise)
        objects += [compiler.compile_driver(job), compiler.compile_harness("loop", job)]
        loaded = ctypes.CDLL(str(link_native(compiler, objects)))
        case = ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_size_t)(("stepwise_case", loaded))

        def run(plant: Plant, scenario: Scenario, frozen_from: int | None = None) -> Trace:
            world = scenario.world(plant)
            seen = np.empty(len(world.reference))
            pause = len(seen) if frozen_from is None else min(frozen_from, len(seen))
            loaded.stepwise_reset()
            end = close_coded(world, case, ports, words, seen, 0, pause)
            if end == frozen_from:
                loaded.stepwise_freeze()
                end = close_coded(world, case, ports, words, seen, end, len(seen))
            return trace_of(world, seen[:end], plant.period)

        yield run


def _code(port: Port, value: float) -> int:
    """As the header's _CODE macro gives it, but within the range. Port.code is slow for one."""
    low, high = _valid(port)
    return _sound_code(port, value) if low <= value <= high else port.no_reading


def _sound_code(port: Port, value: float) -> int:
    low, high = port.working_codes
    return round(min(max((value - port.offset) / port.scale, low), high))


def _valid(port: Port) -> tuple[float, float]:
    return port.valid or (-np.inf, np.inf)
