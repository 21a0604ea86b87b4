"""What a user can say about identification: the command's options, and [identify] in fnc.toml."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import BeforeValidator, Field, model_validator

from fnc.base.schema import OneOrMore, Schema

MAX_INPUTS = 8
MAX_OUTPUTS = 8
MAX_LAGS = 16  # of one signal
MAX_DELAY = 500
MAX_RULES = 25

Delay = Annotated[int, Field(ge=0, le=MAX_DELAY)]
LagCount = Annotated[int, Field(ge=1, le=MAX_LAGS)]
Dynamics = Literal["stable", "integrating", "unstable"]


def _pairs(given: Any) -> Any:
    """From one pair or several, each as two numbers or as "LOW:HIGH"."""
    given = [given] if isinstance(given, str) else given
    if not isinstance(given, list | tuple):
        return given
    if given and all(isinstance(each, int | float) for each in given):
        given = [given]
    try:
        pairs = [tuple(map(float, e.split(":") if isinstance(e, str) else e)) for e in given]
    except (TypeError, ValueError):
        pairs = [()]
    if not all(len(pair) == 2 and -1e300 < pair[0] < pair[1] < 1e300 for pair in pairs):
        raise ValueError("give LOW:HIGH, such as 0:255 or [0, 255], with the lower end first")
    return tuple(pairs)


class IdentifyOptions(Schema):
    """Every option may be left out. Validation then chooses it.

    Args:
        period: Seconds from one row to the next.
        time: The column of time stamps, which give the period.
        resample: The model's period, in seconds, if it is to differ from the log's.
        reference: The set point's column, in a log from a closed loop, or several.
        limits: The inputs' full scale, as LOW:HIGH: one for all, or one for each.
        dynamics: Whether the plant settles, integrates or runs away.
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
    resample: float | None = Field(None, gt=0)
    reference: OneOrMore[str | int] = ()
    limits: Annotated[tuple[tuple[float, float], ...], BeforeValidator(_pairs)] = ()
    dynamics: Dynamics | None = None
    delay: OneOrMore[Delay] = ()
    input_lags: OneOrMore[LagCount] = ()
    output_lags: int | None = Field(None, ge=0, le=MAX_LAGS)
    rules: int | None = Field(None, ge=1, le=MAX_RULES)
    rules_on: str | int | None = None
    ridge: float | None = Field(None, ge=0, le=1e6)
    one_step: bool = False

    @property
    def has_structure(self) -> bool:
        """Whether it states any lags, or asks for rules."""
        lags = self.delay or self.input_lags or self.output_lags is not None
        return bool(lags or (self.rules or 0) > 1 or self.rules_on is not None)

    @model_validator(mode="after")
    def _check_agreement(self) -> Self:
        if self.rules == 1 and self.rules_on is not None:
            raise ValueError("a single rule tests nothing, so leave out 'rules_on'")
        if self.one_step and self.dynamics not in (None, "stable"):
            raise ValueError(f"an {self.dynamics} plant is not fitted by 'one_step'")
        return self


class IdentifyKeywords(TypedDict, total=False):
    period: float | None
    time: str | int | None
    resample: float | None
    reference: str | int | Sequence[str | int]
    limits: str | Sequence[Any]
    dynamics: Dynamics | None
    delay: int | Sequence[int]
    input_lags: int | Sequence[int]
    output_lags: int | None
    rules: int | None
    rules_on: str | int | None
    ridge: float | None
    one_step: bool
