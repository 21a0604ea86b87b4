"""Models with memory against their float form: one step at a time, from the same state."""

from fnc.compiler.accuracy.dynamic.sizing import DynamicStudy
from fnc.compiler.accuracy.study import Study

STUDIES: dict[str, type[Study]] = {"controller": DynamicStudy, "narx": DynamicStudy}
