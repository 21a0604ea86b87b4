"""Steps in which a static block reads chosen values: no sampled run meets its small regions."""

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.compiler.accuracy.dynamic.moments import StateMap
from fnc.compiler.accuracy.spots import offsets
from fnc.models.dynamic.blocks import Static

_ITERATIONS = 3  # of Gauss-Newton; what a block reads is mostly linear in the inputs and the state
_NUDGE = 2.0**-7  # of an extent: several codes, even of an 8-bit port
_AROUND = 40  # steps near each target


def steered(
    state_map: StateMap, block: Static, targets: Floats, results: Ints, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Input codes, and the results before them, that bring the block's inputs near each target.

    They begin from some of `results`. Each input and each cell of the state is one unknown, as a
    share of its extent, so a delay holds one value throughout.
    """
    ports, spans = state_map.lowered.inputs, [signal.span for signal in block.model.inputs]
    low, high = np.array([port.working_codes for port in ports]).T
    bases = results[rng.integers(len(results), size=len(targets))]

    def step_of(shares: Floats) -> tuple[Ints, Ints]:
        """Rows are whole copies of the targets, one after another."""
        of_inputs, of_cells = np.hsplit(shares.clip(0, 1), [len(ports)])
        earlier = np.tile(bases, (len(shares) // len(bases), 1))
        codes = np.rint(low + of_inputs * (high - low)).astype(np.int64)
        return codes, state_map.with_cells(earlier, of_cells)

    def gaps(shares: Floats) -> Floats:
        moments = state_map.running(*step_of(shares.reshape(-1, shares.shape[-1])))
        values = state_map.expected(moments)[1]
        read = np.column_stack([values[name] for name in block.of])
        return (read.reshape(-1, *targets.shape) - targets) / spans

    shares = np.column_stack([np.full((len(bases), len(ports)), 0.5), state_map.cell_shares(bases)])
    nudges = np.eye(1 + shares.shape[1], shares.shape[1], k=-1)[:, None]
    matters = np.zeros(shares.shape, bool)
    for _ in range(_ITERATIONS):
        inward = np.where(shares > 0.5, -_NUDGE, _NUDGE)
        found = gaps(shares + nudges * inward)
        slopes = (found[1:] - found[0]).transpose(1, 2, 0) / inward[:, None]
        shares = (shares - (np.linalg.pinv(slopes) @ found[0][..., None])[..., 0]).clip(0, 1)
        matters |= slopes.any(axis=1)
    matters[:, : len(ports)] = True
    near = np.tile(shares, (_AROUND, 1))
    return step_of(near + offsets(len(near), near.shape[1], rng) * np.tile(matters, (_AROUND, 1)))
