"""A controller with memory: blocks wired by the names of their signals."""

from typing import Annotated, Literal, Self

from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from fnc.base.arrays import Floats
from fnc.base.schema import Schema
from fnc.models.dynamic.blocks import Basic, Static, nearest_zero
from fnc.models.dynamic.composites import Blend, Change, Composite, DeadZone, Pid, RateLimit
from fnc.models.dynamic.learners import AdaptiveRules, NeuronPid, PidNetwork
from fnc.models.fuzzy import FuzzySystem, Input
from fnc.models.signals import Signal

MAX_BLOCKS = 1000

Block = Annotated[
    Basic | Change | RateLimit | DeadZone | Blend | Pid | AdaptiveRules | NeuronPid | PidNetwork,
    Field(discriminator="block"),
]


class Command(Signal):
    """An output: the block of the same name, kept within `range`.

    If that block cannot take over from a given value by itself, `handover` adds the gap to it, and
    lets that fade.
    """

    initial: float | None = None  # before the first step; by default the value nearest to zero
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


class Controller(Schema):
    kind: Literal["controller"] = "controller"
    name: str
    period_s: float | None = Field(None, gt=0)  # without one, time counts in samples
    inputs: tuple[Input, ...] = Field(min_length=1)
    outputs: tuple[Command, ...] = Field(min_length=1)
    blocks: tuple[Block, ...] = Field(min_length=1, max_length=MAX_BLOCKS)

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        from fnc.models.dynamic.wiring import check_wiring

        check_wiring(self)
        for block in self.blocks:
            if isinstance(block, Static):
                _check_has_no_ports(block)
        return self

    @property
    def has_memory(self) -> bool:
        return True

    @property
    def period(self) -> float:
        return self.period_s or 1.0

    def basic_blocks(self) -> list[Basic]:
        first: list[Basic] = []
        last: list[Basic] = []
        for block in self.blocks:
            if isinstance(block, Composite):
                first += block.parts(self.period)
                last += block.last_parts(self.period)
            else:
                first.append(block)
        return first + last

    def fuzzy_systems(self) -> tuple[FuzzySystem, ...]:
        models = [block.model for block in self.blocks if isinstance(block, Static)]
        found = ([m] if isinstance(m, FuzzySystem) else m.fuzzy_systems() for m in models)
        return tuple(system for systems in found for system in systems)

    def with_centroid(self, centroid: int | Literal["exact"]) -> Self:
        blocks = [
            b.replace(model=b.model.with_centroid(centroid)) if isinstance(b, Static) else b
            for b in self.blocks
        ]
        return self.replace(blocks=tuple(blocks))

    def evaluate(self, x: ArrayLike) -> Floats:
        """The outputs, as (rows, outputs), for rows that follow in time from `init`."""
        from fnc.models.dynamic.stepping import Running

        return Running(self).run(x)


def _check_has_no_ports(block: Static) -> None:
    """To drop these silently would leave a sensor unguarded."""
    for signal in (*block.model.inputs, *block.model.outputs):
        if signal.valid or signal.safe is not None:
            raise ValueError(
                f"'{signal.name}' is inside the controller, where it has no port: state "
                f"'{'valid' if signal.valid else 'safe'}' on the controller's own "
                f"{'inputs' if signal.valid else 'outputs'}"
            )
