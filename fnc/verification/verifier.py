"""The two checks: the C against the reference, bit for bit, and against the float model."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from fnc.compiler.accuracy.audit import audit
from fnc.compiler.library.contents import Library
from fnc.verification.cases import job_for
from fnc.verification.comparison import Comparison
from fnc.verification.endurance import STEPS, endure
from fnc.verification.exhaustive import field_codes
from fnc.verification.result import Verification
from fnc.verification.toolchain import Target, find_target, load


def verify_library(
    folder: Path, library: Library, target: Target, optimise: str = "-O2", exhaustive: bool = False
) -> Verification:
    box = field_codes(library.lowered) if exhaustive else None
    job, comparison = job_for(folder, library.source, optimise), Comparison(folder, library)
    with ExitStack() as stack:
        machine = stack.enter_context(load(job, target))
        is_host = target.cost_unit is None
        host = machine if is_host else stack.enter_context(load(job, find_target("host")))
        accuracy = audit(
            library.model,
            library.lowered,
            library.manifest.tolerance_percent / 100,
            library.data,
            partial(comparison.compare, host),
            partial(comparison.sweep, host),
            box,
        )
        comparison.problems += accuracy.problems
        long_run = None
        if library.model.is_dynamic:
            long_run = 0
            if not comparison.mismatches:
                comparison.mismatches, problems = endure(job, library, np.random.default_rng(1))
                comparison.problems += problems
                long_run = STEPS
        return comparison.concluded(machine, accuracy, long_run)
