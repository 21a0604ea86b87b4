"""What a controller is made of: blocks, wired by the names of their signals."""

from collections.abc import Sequence
from typing import Annotated, Self, get_args

from pydantic import Field, model_validator

from fnc.base.schema import Schema
from fnc.models.dynamic.blocks import Basic, nearest_zero
from fnc.models.dynamic.composites import Blend, Change, Composite, Cosine, DeadZone, Pid, RateLimit
from fnc.models.dynamic.guards import Guard
from fnc.models.dynamic.knobs import MAX_KNOBS, Knob, MovingLimits
from fnc.models.dynamic.learners import AdaptiveRules, NeuronPid, PidNetwork
from fnc.models.fuzzy import Input
from fnc.models.signals import Signal

MAX_BLOCKS = 1000

Block = Annotated[
    Basic
    | Change
    | Cosine
    | RateLimit
    | DeadZone
    | Blend
    | Pid
    | AdaptiveRules
    | NeuronPid
    | PidNetwork,
    Field(discriminator="block"),
]
BLOCKS = {kind.model_fields["block"].default: kind for kind in get_args(get_args(Block)[0])}


class Command(Signal):
    """An output: the block of the same name, kept within `range`.

    If that block cannot take over from a given value by itself, `handover` adds the gap to it, and
    lets that fade.

    Args:
        initial: Its value before the first step. By default the one nearest to zero.
        handover: Whether to take over without a bump.
    """

    initial: float | None = None
    handover: bool = True

    _check_side = model_validator(mode="after")(Signal.check_as_output)

    @model_validator(mode="after")
    def _check_initial(self) -> Self:
        if not self.range[0] <= self.at_rest <= self.range[1]:
            raise ValueError(f"the initial value of '{self.name}' is outside its range")
        return self

    @property
    def at_rest(self) -> float:
        return nearest_zero(self.range) if self.initial is None else self.initial


class BlockDiagram(Schema):
    """The signals and the blocks: all that wiring and stepping read of a `Controller`."""

    name: str
    period_s: float | None = Field(None, gt=0)  # without one, time counts in samples
    inputs: tuple[Input, ...] = Field(min_length=1)
    outputs: tuple[Command, ...] = Field(min_length=1)
    blocks: tuple[Block, ...] = Field(min_length=1, max_length=MAX_BLOCKS)
    knobs: tuple[Knob, ...] = Field((), max_length=MAX_KNOBS)
    moving_limits: tuple[MovingLimits, ...] = Field((), max_length=MAX_KNOBS)
    guards: tuple[Guard, ...] = Field((), max_length=MAX_BLOCKS)

    @property
    def period(self) -> float:
        return self.period_s or 1.0

    def basic_blocks(self) -> list[Basic]:
        return basic_parts(self.blocks, self.period)


def basic_parts(blocks: Sequence[Block], period: float) -> list[Basic]:
    """What these blocks are short for, in the order in which it runs."""
    first: list[Basic] = []
    last: list[Basic] = []
    for block in blocks:
        if isinstance(block, Composite):
            first += block.parts(period)
            last += block.last_parts(period)
        else:
            first.append(block)
    return first + last
