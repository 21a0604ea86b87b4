"""What a user can say about training: the [train] table of fnc.toml, and the command's options."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from fnc.base.schema import Schema

MAX_TERMS = 64
MAX_RULES = 1024
MAX_CLUSTERS = 128

Shape = Literal["gbell", "gauss", "tri", "trap"]
Partition = Literal["grid", "subtractive", "fcm"]
Method = Literal["varpro", "hybrid", "backprop"]
TermCount = Annotated[int, Field(ge=1, le=MAX_TERMS)]


class TrainOptions(Schema):
    """Every option may be left out. Validation then chooses the structure and the ridge."""

    terms: TermCount | tuple[TermCount, ...] | None = Field(
        None, description="A grid of so many terms per input: one number, or one for each input."
    )
    shape: Shape | None = Field(None, description="The shape of the terms of a grid.")
    partition: Partition | None = Field(None, description="How rules divide the inputs.")
    rules: int | None = Field(
        None, ge=1, le=MAX_CLUSTERS, description="So many rules, placed by fuzzy c-means."
    )
    radius: float | None = Field(
        None, gt=0, le=2, description="Subtractive clustering's radius, as a share of each range."
    )
    rule_inputs: tuple[str, ...] = Field(
        (), description="The inputs that rules may test. Consequents use every input."
    )
    order: Literal[0, 1] = Field(1, description="Constant (0) or linear (1) consequents.")
    method: Method = Field("varpro", description="The learning rule.")
    epochs: int | None = Field(None, ge=0, le=100_000, description="The most epochs to run.")
    goal: float = Field(0.0, ge=0, description="Stop at this training RMSE, in the output's unit.")
    restarts: int = Field(0, ge=0, le=1000, description="More runs, from shifted terms.")
    seed: int = Field(0, ge=0, description="The seed of splits, clustering and restarts.")
    ridge: float | None = Field(
        None, ge=0, le=1e6, description="How strongly rules are drawn toward one linear fit."
    )
    increasing: tuple[str, ...] = Field((), description="Inputs along which no output may fall.")
    decreasing: tuple[str, ...] = Field((), description="Inputs along which no output may rise.")

    @field_validator("rule_inputs", "increasing", "decreasing", mode="before")
    @classmethod
    def _allow_one_name(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_agreement(self) -> Self:
        asked = self._partitions_asked()
        if len(set(asked.values())) > 1:
            wishes = ", ".join(f"'{option}' means {kind}" for option, kind in asked.items())
            raise ValueError(f"these options ask for different partitions: {wishes}")
        if self.order == 0 and self.shape == "gbell" and (self.increasing or self.decreasing):
            raise ValueError(
                "bells with constant consequents turn back in their tails, so they cannot hold "
                "a trend: use order 1, or the shape gauss, tri or trap"
            )
        return self

    @property
    def fixes_structure(self) -> bool:
        return bool(self.terms or self.rules or self.radius)

    @property
    def implied_partition(self) -> Partition | None:
        """The partition that the options name or imply, or None if any would do."""
        return next(iter(self._partitions_asked().values()), None)

    def _partitions_asked(self) -> dict[str, Partition]:
        wishes: dict[str, tuple[object, Partition]] = {
            "partition": (self.partition, self.partition or "grid"),
            "terms": (self.terms, "grid"),
            "shape": (self.shape not in (None, "gauss"), "grid"),
            "increasing": (self.increasing, "grid"),
            "decreasing": (self.decreasing, "grid"),
            "rules": (self.rules, "fcm"),
            "radius": (self.radius, "subtractive"),
        }
        return {option: kind for option, (given, kind) in wishes.items() if given}
