"""What a user can say about identification: the command's options, and [identify] in fnc.toml."""

from collections.abc import Sequence
from typing import Annotated, Self, TypedDict

from pydantic import Field, model_validator

from fnc.base.schema import OneOrMore, Schema

MAX_INPUTS = 8
MAX_LAGS = 16  # of one signal
MAX_DELAY = 500
MAX_RULES = 25

Delay = Annotated[int, Field(ge=0, le=MAX_DELAY)]
LagCount = Annotated[int, Field(ge=1, le=MAX_LAGS)]


class IdentifyOptions(Schema):
    """Every option may be left out. Validation then chooses it.

    Args:
        period: Seconds from one row to the next.
        time: The column of time stamps, which give the period.
        delay: The lag, in samples, at which an input first acts: one number, or one for each.
        input_lags: How many lags of an input, from its delay on: one number, or one for each.
        output_lags: How many past outputs.
        rules: So many rules. 1 is a linear model.
        rules_on: The column, an input or the output, that the rules test.
        ridge: How strongly rules are drawn toward one linear model.
        one_step: Train and choose on the one-step error.
    """

    period: float | None = Field(None, gt=0)
    time: str | int | None = None
    delay: OneOrMore[Delay] = ()
    input_lags: OneOrMore[LagCount] = ()
    output_lags: int | None = Field(None, ge=0, le=MAX_LAGS)
    rules: int | None = Field(None, ge=1, le=MAX_RULES)
    rules_on: str | int | None = None
    ridge: float | None = Field(None, ge=0, le=1e6)
    one_step: bool = False

    @model_validator(mode="after")
    def _check_agreement(self) -> Self:
        if self.rules == 1 and self.rules_on is not None:
            raise ValueError("a single rule tests nothing, so leave out 'rules_on'")
        return self


class IdentifyKeywords(TypedDict, total=False):
    period: float | None
    time: str | int | None
    delay: int | Sequence[int]
    input_lags: int | Sequence[int]
    output_lags: int | None
    rules: int | None
    rules_on: str | int | None
    ridge: float | None
    one_step: bool
