"""What a plant model holds for each of its outputs."""

from pydantic import Field

from fnc.base.schema import Schema
from fnc.models.dynamic.blocks import Range
from fnc.models.fuzzy import FuzzySystem

MAX_LAG = 1000


class Regressor(Schema):
    """A signal's value `lag` samples ago. Signals count from 0: the inputs, then the outputs."""

    signal: int = Field(ge=0)
    lag: int = Field(ge=0, le=MAX_LAG)
    change: bool = False  # from the sample before, of an output that integrates
    dead_zone: Range | None = None  # only what lies beyond it counts


class Logged(Schema):
    """What the log showed, for whoever designs a controller. Errors are in the output's unit."""

    input_limits: tuple[tuple[float, float], ...]  # the least and the most of each input
    output_range: tuple[float, float]
    noise: float = Field(ge=0)  # the standard deviation of the sensor's noise, estimated
    error: float = Field(ge=0)  # the free-run RMSE on validation rows, or that over `horizon`
    poor: bool = False
    responds: tuple[bool, ...] = ()  # whether the output depends on each input, if that was tested
    feedback: tuple[int, ...] = ()  # the inputs, from 0, that a controller set from the output
    horizon: int = Field(0, ge=0)  # samples ahead that judged it, if it is too unstable to run free
    resampled: bool = False  # its period is not the log's own


class Equation(Schema):
    """How one output follows from the regressors."""

    regressors: tuple[Regressor, ...] = Field(min_length=1)
    system: FuzzySystem
    logged: Logged
    integrates: bool = False  # the system gives the output's change, and not its value
    friction: float = Field(0.0, ge=0)  # takes so much off the system's result, but not past zero
