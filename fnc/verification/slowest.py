"""A search for the inputs that cost the most. What it finds is measured, not a proved bound."""

import numpy as np

from fnc.base.arrays import Ints
from fnc.compiler.accuracy import vectors
from fnc.compiler.accuracy.dynamic.sequences import cases_for
from fnc.compiler.accuracy.study import study_of
from fnc.compiler.library.contents import Library
from fnc.verification.toolchain import Costs, Machine

_WORK = 3e7  # cycles or instructions, for the starting points and for the search each
_MOST_CASES, _FEWEST_CASES = 4000, 40  # that are sampled, for a quick program and the slowest
_STARTS, _MOST_ROUNDS = 12, 8  # of the climb, which is short since each round is simulated
_SAME_EVERY_TIME = 2  # a seed


def slowest(machine: Machine, library: Library) -> Costs | None:
    """The costs of all that was tried, if it runs. A library always gets the same inputs."""
    if not machine.runs:
        return None
    ports, rng = library.lowered.inputs, np.random.default_rng(_SAME_EVERY_TIME)
    seen: list[Costs] = []

    def measure(codes: Ints) -> Ints:
        seen.append(machine.measure(cases_for(library.lowered, codes, takes_over=True)))
        return seen[-1].per_case

    special = vectors.special_codes(study_of(library.model).marks(), ports, _MOST_CASES // 2, rng)
    codes = rng.permutation(np.vstack([special, vectors.random_codes(ports, len(special), rng)]))
    affordable = int(_WORK / (measure(codes[:8]).mean() + 200))
    codes = codes[: max(affordable, _FEWEST_CASES)]
    starts = codes[np.argsort(-measure(codes), kind="stable")[:_STARTS]]
    rounds = min(affordable // 100, _MOST_ROUNDS)
    vectors.climb_codes(lambda tried: measure(tried).astype(float), starts, ports, rounds, rng)
    return Costs.joined(seen)
