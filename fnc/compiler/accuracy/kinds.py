"""The study for each kind of model."""

from fnc.compiler.accuracy import dynamic, neural
from fnc.compiler.accuracy.fuzzy import FuzzyStudy
from fnc.compiler.accuracy.study import Study
from fnc.models.kinds import Model

_STUDIES: dict[str, type[Study]] = {"fuzzy": FuzzyStudy} | neural.STUDIES | dynamic.STUDIES


def study_of(model: Model) -> Study:
    return _STUDIES.get(model.kind, Study)(model)
