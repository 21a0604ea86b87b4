"""What a user can say about training: the [train] table of fnc.toml, and the command's options."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self, TypedDict

from pydantic import Field, model_validator

from fnc.base.schema import OneOrMore, Schema

MAX_TERMS = 64
MAX_RULES = 1024
MAX_CLUSTERS = 128

Shape = Literal["gbell", "gauss", "tri", "trap"]
Partition = Literal["grid", "subtractive", "fcm"]
Method = Literal["varpro", "hybrid", "backprop"]
TermCount = Annotated[int, Field(ge=1, le=MAX_TERMS)]


class TrainOptions(Schema):
    """Every option may be left out. Validation then chooses the structure and the ridge.

    Args:
        terms: A grid of so many terms per input: one number, or one for each input.
        shape: Of the terms of a grid.
        partition: How rules divide the inputs.
        rules: So many rules, placed by fuzzy c-means.
        radius: Of subtractive clustering, as a share of each range.
        rule_inputs: The inputs that rules may test. Consequents use every input.
        order: Constant (0) or linear (1) consequents.
        method: The learning rule.
        epochs: The most epochs to run.
        goal: Stop at this training RMSE, in the output's unit.
        restarts: More runs, from shifted terms.
        seed: Of splits, clustering and restarts.
        ridge: How strongly rules are drawn toward one linear fit.
        increasing: Inputs along which no output may fall.
        decreasing: Inputs along which no output may rise.
    """

    terms: TermCount | tuple[TermCount, ...] | None = None
    shape: Shape | None = None
    partition: Partition | None = None
    rules: int | None = Field(None, ge=1, le=MAX_CLUSTERS)
    radius: float | None = Field(None, gt=0, le=2)
    rule_inputs: OneOrMore[str] = ()
    order: Literal[0, 1] = 1
    method: Method = "varpro"
    epochs: int | None = Field(None, ge=0, le=100_000)
    goal: float = Field(0.0, ge=0)
    restarts: int = Field(0, ge=0, le=1000)
    seed: int = Field(0, ge=0)
    ridge: float | None = Field(None, ge=0, le=1e6)
    increasing: OneOrMore[str] = ()
    decreasing: OneOrMore[str] = ()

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


class TrainKeywords(TypedDict, total=False):
    terms: int | Sequence[int] | None
    shape: Shape | None
    partition: Partition | None
    rules: int | None
    radius: float | None
    rule_inputs: str | Sequence[str]
    order: Literal[0, 1]
    method: Method
    epochs: int | None
    goal: float
    restarts: int
    seed: int
    ridge: float | None
    increasing: str | Sequence[str]
    decreasing: str | Sequence[str]
