"""The lowering of each dynamic kind of model."""

from fnc.compiler.lower.context import Lowering
from fnc.compiler.lower.dynamic.diagram import lower_dynamic

LOWERINGS: dict[str, Lowering] = {"controller": lower_dynamic, "narx": lower_dynamic}
