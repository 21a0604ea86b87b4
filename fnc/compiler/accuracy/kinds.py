"""The study for each kind of model."""

from fnc.compiler.accuracy.study import Study
from fnc.models.kinds import Model
from fnc.models.registry import registered


def study_of(model: Model) -> Study:
    study: type[Study] = registered(model.kind, "study")
    return study(model)
