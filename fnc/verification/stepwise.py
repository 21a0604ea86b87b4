"""The compiled C in a loop with a plant."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from fnc.base.templating import render
from fnc.compiler.library.contents import Library
from fnc.loop.controllers import learns, port_table
from fnc.loop.running import Trace, trace_of
from fnc.plants import Plant, Scenario
from fnc.verification.cases import job_for
from fnc.verification.toolchain import find_target
from fnc.verification.toolchain.compilers import Compiler, choose_compiler
from fnc.verification.toolchain.native import link_native
from fnc.verification.toolchain.processes import scratch_folder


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
