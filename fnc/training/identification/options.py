"""What a user can say about identification: the command's options, and [identify] in fnc.toml."""

from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from fnc.base.schema import Schema

MAX_INPUTS = 8
MAX_LAGS = 16  # of one signal
MAX_DELAY = 500
MAX_RULES = 25

Delay = Annotated[int, Field(ge=0, le=MAX_DELAY)]
LagCount = Annotated[int, Field(ge=1, le=MAX_LAGS)]


class IdentifyOptions(Schema):
    """Every option may be left out. Validation then chooses it."""

    period: float | None = Field(None, gt=0, description="Seconds from one row to the next.")
    time: str | int | None = Field(None, description="The column of time stamps.")
    delay: tuple[Delay, ...] = Field(
        (), description="The lag at which an input first acts: one number, or one for each."
    )
    input_lags: tuple[LagCount, ...] = Field(
        (), description="How many lags of an input, from its delay on: one number, or one for each."
    )
    output_lags: int | None = Field(None, ge=0, le=MAX_LAGS, description="How many past outputs.")
    rules: int | None = Field(
        None, ge=1, le=MAX_RULES, description="So many rules. 1 is a linear model."
    )
    rules_on: str | int | None = Field(
        None, description="The column, an input or the output, that the rules test."
    )
    ridge: float | None = Field(
        None, ge=0, le=1e6, description="How strongly rules are drawn toward one linear model."
    )
    one_step: bool = Field(False, description="Train and choose on the one-step error.")

    @field_validator("delay", "input_lags", mode="before")
    @classmethod
    def _allow_one_number(cls, value: object) -> object:
        return (value,) if isinstance(value, int | str) else value

    @model_validator(mode="after")
    def _check_agreement(self) -> Self:
        if self.rules == 1 and self.rules_on is not None:
            raise ValueError("a single rule tests nothing, so leave out 'rules_on'")
        return self
