"""Input codes around the places where a model is hardest to follow."""

from collections.abc import Sequence

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.compiler.accuracy.vectors import to_codes
from fnc.compiler.ports import Port

_NEAREST, _FARTHEST = -16, -3  # log2 of a distance, as a share of the range
_ON_THE_SPOT = 4  # of the rows, one in so many at most


def around(
    groups: Sequence[Floats], ports: Sequence[Port], count: int, rng: np.random.Generator
) -> Ints:
    """Up to `count` rows, shared equally among groups of spots: on them, and at every distance."""
    low, high = np.array([port.working_codes for port in ports]).T
    rows = [np.empty((0, len(ports)), np.int64)]
    valid = np.array([port.sound_values for port in ports]).T
    for spots in (group.clip(*valid) for group in groups):
        each = count // len(groups)
        exact = to_codes(ports, spots)[: each // _ON_THE_SPOT]
        centres = to_codes(ports, spots[rng.integers(len(spots), size=each - len(exact))])
        moves = np.rint((high - low) * offsets(len(centres), len(ports), rng))
        rows += [exact, centres + moves.astype(np.int64)]
    return np.concatenate(rows).clip(low, high)


def offsets(count: int, width: int, rng: np.random.Generator) -> Floats:
    """Random moves as shares of the ranges, with as many at each scale of distance."""
    reach = np.exp2(rng.uniform(_NEAREST, _FARTHEST, (count, 1)))
    return reach * rng.uniform(-1, 1, (count, width))
