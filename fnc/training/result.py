"""What training returns."""

from dataclasses import dataclass

from fnc.base.arrays import Floats
from fnc.models.fuzzy import FuzzySystem

Errors = tuple[float, ...]  # one RMSE per output, in its own unit


@dataclass(frozen=True)
class Training:
    """A trained model, with its errors beside those of a plain linear fit.

    Validation errors come from rows held out of the training data, and are None when checking
    data took their place. Both kinds helped to choose the model, so neither is a test error.
    """

    model: FuzzySystem
    initial_model: FuzzySystem
    structure: str
    ridge: float
    training_rmse: Errors
    validation_rmse: Errors | None
    check_rmse: Errors | None
    linear_training_rmse: Errors
    linear_validation_rmse: Errors | None
    linear_check_rmse: Errors | None
    history: Floats  # training RMSE, (epochs + 1, outputs); row 0 is the initial model
    check_history: Floats | None
    held_back: tuple[str, ...] = ()  # where a stated trend keeps an output behind the linear fit
