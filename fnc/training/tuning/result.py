"""What tuning returns."""

from dataclasses import dataclass

from fnc.models.dynamic.controller import Controller
from fnc.plants import Metrics
from fnc.training.tuning.frequency import Margin


@dataclass(frozen=True)
class Score:
    """On the plant as it was given, in scenarios that played no part in learning or choosing."""

    step_error_s: float  # the mean IAE after a step of the reference, over the step's size
    load_error_s: float  # the same after a load, over the shift that it would have caused
    staircase: Metrics  # up the range and down again, without noise
    margins: tuple[Margin, ...]  # by rising level


@dataclass(frozen=True)
class PidGains:
    """kp (b r − y) + ∫ ki (r − y) − kd dy/dt, in the plant's units and seconds."""

    kp: float
    ki: float
    kd: float
    reference_weight: float  # b
    derivative_filter: float  # a time constant


@dataclass(frozen=True)
class Tuning:
    model: Controller
    structure: str
    references: tuple[float, float]
    score: Score
    pid: PidGains  # the best that was found for the same cost
    pid_score: Score
    notes: tuple[str, ...]
