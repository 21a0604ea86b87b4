"""Processor in the loop: the chip's results against the reference's, bit for bit."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from fnc.base.arrays import Ints
from fnc.base.progress import Task
from fnc.compiler.accuracy.dynamic.sequences import cases_for, reference_results
from fnc.compiler.library.selftest import trial_codes
from fnc.compiler.reference import Reference
from fnc.loop.controllers import coded, require_loop, run_law
from fnc.loop.running import Trace
from fnc.plants import Plant, Scenario
from fnc.plants.connection import connect
from fnc.verification.cases import compared, differs
from fnc.verification.deployment.bench import BaseBench
from fnc.verification.deployment.link import Link

_BATCHES_PER_UPDATE = 8  # of the progress bar
_WARMING = 250  # vectors


class ChipCheck:
    """Runs on one link, each from a reset, and what they found."""

    def __init__(self, bench: BaseBench, link: Link) -> None:
        self._bench, self._link, self._library = bench, link, bench.library
        self._reference = Reference(bench.library.lowered.program)
        self._pending: list[tuple[Ints, Ints]] = []
        self._mismatches = self._worst_cycles = 0
        self._cold_cycles: int | None = None
        self._seconds = 0.0
        self._problems: list[str] = []
        self._loops: dict[str, Trace] = {}

    def run_vectors(self, count: int) -> None:
        library, step = self._library, self._bench.layout.batch * _BATCHES_PER_UPDATE
        codes = trial_codes(library.model, library.lowered.inputs, count)
        cases = cases_for(library.lowered, codes, takes_over=True)
        if self._bench.warms_up:
            self._warm_up(cases[:_WARMING])
        self._link.start()
        with Task("running vectors on the chip", count) as task:
            for first in range(0, count, step):
                task.advance(len(self._run(cases[first : first + step])))
        self._compare("vector")

    def close_loops(self, plant: Plant, scenarios: Mapping[str, Scenario]) -> None:
        """The plant waits for each answer, so the loop does not run in real time."""
        total = sum(scenario.samples(plant.period) for scenario in scenarios.values())
        with Task("closing the loop over the link", total) as task:

            def step(codes: list[int]) -> Ints:
                task.advance()
                return self._run(cases_for(self._library.lowered, np.array([codes]))).ravel()

            law = coded(self._library.lowered, step)
            connection = connect(require_loop(self._library.model), plant)

            for name, scenario in scenarios.items():
                self._link.start()
                self._loops[name] = run_law(law, connection, plant, scenario)
                self._compare(f"scenario '{name}', sample")

    def findings(self) -> dict[str, Any]:
        """The fields of a Deployment that runs fill."""
        found = self._bench.measured(self._link, self._worst_cycles, self._cold_cycles)
        return found | {
            "vectors": self._link.cases_run,
            "mismatches": self._mismatches,
            "link_seconds": self._seconds,
            "repeats": self._link.repeats,
            "loops": self._loops,
            "problems": (*self._problems, *found.get("problems", ())),
        }

    def _warm_up(self, cases: Ints) -> None:
        """These vectors run again, so they are counted only if they fail."""
        self._run(cases)
        self._compare("vector")
        self._cold_cycles, self._worst_cycles = self._worst_cycles, 0
        if not self._mismatches:
            self._link.cases_run, self._seconds = 0, 0.0

    def _run(self, cases: Ints) -> Ints:
        started = time.monotonic()
        results, cycles = self._link.run(cases)
        self._seconds += time.monotonic() - started
        self._worst_cycles = max(self._worst_cycles, int(cycles.max()))
        self._pending.append((cases, results))
        return results

    def _compare(self, place: str) -> None:
        """Judge all that has run since the last reset, and describe the first mismatch."""
        cases, given = map(np.concatenate, zip(*self._pending, strict=True))
        self._pending.clear()
        count, first = compared(cases, given, reference_results(self._reference, cases))
        if first and not self._mismatches:
            lowered, word = (
                self._library.lowered,
                int(differs(first.given, first.expected).argmax()),
            )
            inputs = zip(lowered.inputs, first.cases[-1], strict=False)
            at = ", ".join(f"in.{port.field} = {code}" for port, code in inputs)
            names = [*(f"out.{port.field}" for port in lowered.outputs), "the flags", "the state"]
            self._problems.append(
                f"at {place} {len(first.cases)} ({at}), the chip gives {first.given[word]} for "
                f"{names[min(word, len(names) - 1)]} and the reference {first.expected[word]}. "
                "If 'fnc verify' fails too, it names the stage"
            )
        self._mismatches += count
