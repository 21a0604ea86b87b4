"""A decision table: a controller that is worked out on a grid, and interpolated on the chip."""

from typing import Annotated, Any, ClassVar, Literal, Self

from numpy.typing import ArrayLike
from pydantic import Field, SerializeAsAny, model_validator

from fnc.base.arrays import Floats
from fnc.base.schema import checked
from fnc.models.fuzzy import Input, Output
from fnc.models.kinds import StaticModel, of_kinds

MAX_TABLE_INPUTS = 3
USUAL_BYTES = 24_000  # leaves an Uno room for a sketch
MAX_BYTES = 1_000_000

_Original = Annotated[StaticModel, SerializeAsAny(), of_kinds(lambda kind: kind.can_be_tabulated)]


class DecisionTable(StaticModel):
    """In float it is the `original` itself, so the table is judged against that."""

    kind: Literal["table"] = "table"
    label: ClassVar[str] = "a decision table"
    can_be_tabulated: ClassVar[bool] = False
    most_bytes: int = Field(USUAL_BYTES, ge=64, le=MAX_BYTES)
    original: _Original

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if (count := len(self.inputs)) > MAX_TABLE_INPUTS:
            raise ValueError(
                f"a decision table takes up to {MAX_TABLE_INPUTS} inputs, but the model has {count}"
            )
        if self.original.has_memory:
            raise ValueError("a decision table has no memory, but an output holds its last value")
        return self

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.original.inputs

    @property
    def outputs(self) -> tuple[Output, ...]:
        return self.original.outputs

    def replace(self, **changes: Any) -> Self:
        """The inputs and outputs are those of the model inside."""
        with checked(self.name):
            if signals := {k: changes.pop(k) for k in ("inputs", "outputs") if k in changes}:
                changes["original"] = self.original.replace(**signals)
            return super().replace(**changes)

    def evaluate(self, x: ArrayLike) -> Floats:
        return self.original.evaluate(x)

    def with_centroid(self, centroid: int | Literal["exact"]) -> Self:
        return self.replace(original=self.original.with_centroid(centroid))

    def parts(self) -> tuple[StaticModel, ...]:
        return (self.original,)

    def main_part(self) -> StaticModel:
        return self.original

    def surface(self, x: Floats) -> Floats:
        return self.original.surface(x)
