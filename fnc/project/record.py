"""The [record] table: the limits of an experiment on a real plant."""

from pydantic import Field

from fnc.base.settings import Settings
from fnc.models.dynamic.blocks import Positive, Range

SHORTEST_PERIOD_S, LONGEST_PERIOD_S = 0.001, 1800.0


class RecordKeys(Settings):
    """Where several signals take a range, each stands under its name."""

    period_s: float | None = Field(None, ge=SHORTEST_PERIOD_S, le=LONGEST_PERIOD_S)
    limits: Range | dict[str, Range] | None = None
    window: Range | dict[str, Range] | None = None
    references: Range | dict[str, Range] | None = None
    duration_s: Positive | None = None
    response_s: Positive | None = None
    seed: int = Field(0, ge=0)
