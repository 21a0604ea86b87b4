"""A controller with memory. Every other model with a state lowers as one."""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

from numpy.typing import ArrayLike
from pydantic import ValidationInfo, field_validator, model_validator

from fnc.base.arrays import Floats
from fnc.models.dynamic.blocks import Static
from fnc.models.dynamic.diagram import Block as Block
from fnc.models.dynamic.diagram import BlockDiagram
from fnc.models.dynamic.diagram import Command as Command
from fnc.models.dynamic.record import TuningRecord
from fnc.models.dynamic.stepping import Running
from fnc.models.dynamic.wiring import check_wiring
from fnc.models.kinds import Model, StaticModel


class DynamicModel(Model):
    """A model with a state of its own, which is audited step by step."""

    label: ClassVar[str] = "blocks"
    is_dynamic: ClassVar[bool] = True
    # Whether it feeds on its own outputs with no loop to correct it, so that errors add up.
    runs_free: ClassVar[bool] = False

    @abstractmethod
    def as_controller(self) -> "Controller":
        """The blocks that compute the same. The C is made from these, and judged against them."""

    def evaluate(self, x: ArrayLike) -> Floats:
        """The outputs, as (rows, outputs), for rows that follow in time from `init`."""
        return Running(self.as_controller()).run(x)


class Controller(BlockDiagram, DynamicModel):
    """A controller with memory: blocks wired by the names of their signals.

    Args:
        name: The model's, which is also the default prefix in C.
        period_s: The sample period, in seconds. Without one, times and rates count in samples.
        inputs: The signals that it reads.
        outputs: Each is the block of the same name.
        blocks: In the order in which they run.
        knobs, moving_limits: What `fnc.control.calibrated` adds.
        guards: Against a stuck sensor. `fnc.tune` adds them.
        tuning: What `fnc.tune` found. It is dropped if the period, a range or a block changes.
    """

    kind: Literal["controller"] = "controller"
    tuning: TuningRecord | None = None

    @field_validator("tuning")
    @classmethod
    def _drop_stale(cls, record: TuningRecord | None, info: ValidationInfo) -> TuningRecord | None:
        return record if record and record.holds_for(info.data) else None

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        check_wiring(self)
        for block in self.blocks:
            if isinstance(block, Static):
                _check_has_no_ports(block)
        return self

    def as_controller(self) -> "Controller":
        return self

    def parts(self) -> tuple[StaticModel, ...]:
        return tuple(block.model for block in self.blocks if isinstance(block, Static))

    def with_centroid(self, centroid: int | Literal["exact"]) -> Self:
        blocks = [
            b.replace(model=b.model.with_centroid(centroid)) if isinstance(b, Static) else b
            for b in self.blocks
        ]
        return self.replace(blocks=tuple(blocks))


def _check_has_no_ports(block: Static) -> None:
    """To drop these silently would leave a sensor unguarded."""
    for signal in (*block.model.inputs, *block.model.outputs):
        if signal.valid or signal.safe is not None:
            raise ValueError(
                f"'{signal.name}' is inside the controller, where it has no port: state "
                f"'{'valid' if signal.valid else 'safe'}' on the controller's own "
                f"{'inputs' if signal.valid else 'outputs'}"
            )
