"""What a user can say about tuning: the [tune] table of fnc.toml, and the command's options."""

from typing import Literal

from pydantic import Field

from fnc.base.settings import Settings
from fnc.models.dynamic.blocks import Range

Method = Literal["backprop", "inverse", "search"]


class TuneOptions(Settings):
    """Every option may be left out."""

    method: Method = Field("backprop", description="How the controller learns.")
    limits: Range | None = Field(None, description="The actuator's; by default the plant's.")
    references: Range | None = Field(None, description="The range of references to serve.")
    rules: int | None = Field(None, ge=2, le=15, description="Rules that schedule the gains.")
    noise: float | None = Field(None, ge=0, description="The sensor's standard deviation.")
    model_error: float = Field(
        0.2, ge=0, le=0.8, description="The share by which gain and dead time may be wrong."
    )
    sensitivity: float = Field(
        1.9, ge=1.1, le=5, description="The peak of 1 / |1 + loop gain|. Lower is more robust."
    )
    effort: float = Field(1.0, gt=0, le=1000, description="Higher gives a calmer actuator.")
    iterations: int | None = Field(None, ge=1, le=100_000, description="The most for each run.")
    restarts: int = Field(0, ge=0, le=100, description="More runs, from shifted parameters.")
    seed: int = Field(0, ge=0, description="The seed of scenarios and restarts.")
