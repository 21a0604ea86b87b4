"""How much the blocks after a static model magnify its errors, at worst over sampled steps."""

from dataclasses import dataclass

import numpy as np

from fnc.base.arrays import Floats
from fnc.compiler.accuracy.dynamic.moments import Moments, StateMap, StepResult
from fnc.compiler.ports import STEPS
from fnc.models.dynamic.blocks import Static
from fnc.models.dynamic.stepping import Step

_NUDGE = 1e-7  # of a span: small enough that a jump is seldom crossed
_MOST_GAIN = 1e5  # more than this was a jump


@dataclass(frozen=True)
class Leverage:
    of_outputs: float  # the error after a step, for an error in the block, both as shares of spans
    input_rounding: float  # the error after a step, if the block's inputs have 15 bits


def leverage(state_map: StateMap, runs: list[Moments], block: Static) -> Leverage:
    gains = np.hstack([_gains(state_map, moments, block) for moments in runs])
    gains[gains > _MOST_GAIN] = 0
    inputs, outputs = (float(part.sum(axis=0).max()) for part in np.split(gains, [len(block.of)]))
    return Leverage(outputs, inputs / (2 * STEPS))


def nudged(state_map: StateMap, moments: Moments, block: Static, nudges: Floats) -> StepResult:
    """The float steps, with these amounts added to a block's inputs and then to its outputs."""

    class Nudged(Step):
        def static(self, given: Static, x: Floats) -> Floats:
            if given.name != block.name:
                return super().static(given, x)
            return super().static(given, x + nudges[: x.shape[1]]) + nudges[x.shape[1] :]

    return state_map.expected(moments, Nudged)[0]


def _gains(state_map: StateMap, moments: Moments, block: Static) -> Floats:
    """As (the block's inputs and then its outputs, steps)."""
    plain = state_map.expected(moments)[0]
    spans = np.array([output.span for output in state_map.wiring.model.outputs])
    signals = (*block.model.inputs, *block.model.outputs)

    def gain(nudges: Floats) -> Floats:
        moved = nudged(state_map, moments, block, nudges)
        gaps = [np.abs(moved.outputs - plain.outputs) / spans, state_map.state_gaps(moved, plain)]
        return np.column_stack(gaps).max(axis=1) / _NUDGE

    return np.array([gain(row) for row in np.diag([_NUDGE * signal.span for signal in signals])])
