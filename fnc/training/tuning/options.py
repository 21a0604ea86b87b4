"""What a user can say about tuning: the [tune] table of fnc.toml, and the command's options."""

from typing import Literal, TypedDict

from pydantic import Field

from fnc.base.settings import Settings
from fnc.models.dynamic.blocks import Range

Method = Literal["backprop", "inverse", "search"]


class TuneOptions(Settings):
    """Every option may be left out.

    Args:
        method: How the controller learns.
        limits: The actuator's, in the command's unit. By default the plant's, or its log's.
        references: The range to serve, in the output's unit. By default all that the actuator can
            hold.
        rules: So many rules schedule the gains. By default 5, or 2 for a linear plant.
        noise: The sensor's standard deviation, in the output's unit. By default the log's.
        model_error: The share by which gain and dead time may be wrong.
        sensitivity: The peak of 1 / |1 + loop gain|. Lower is more robust.
        effort: The weight of the command's travel. Higher gives a calmer actuator.
        iterations: The most for each run.
        restarts: More runs, from shifted parameters.
        seed: Of scenarios and restarts.
    """

    method: Method = "backprop"
    limits: Range | None = None
    references: Range | None = None
    rules: int | None = Field(None, ge=2, le=15)
    noise: float | None = Field(None, ge=0)
    model_error: float = Field(0.2, ge=0, le=0.8)
    sensitivity: float = Field(1.9, ge=1.1, le=5)
    effort: float = Field(1.0, gt=0, le=1000)
    iterations: int | None = Field(None, ge=1, le=100_000)
    restarts: int = Field(0, ge=0, le=100)
    seed: int = Field(0, ge=0)


class TuneKeywords(TypedDict, total=False):
    method: Method
    limits: tuple[float, float] | None
    references: tuple[float, float] | None
    rules: int | None
    noise: float | None
    model_error: float
    sensitivity: float
    effort: float
    iterations: int | None
    restarts: int
    seed: int
