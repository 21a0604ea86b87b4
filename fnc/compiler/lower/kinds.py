"""The lowering of each kind of model."""

from fnc.compiler.ir.expressions import Ref
from fnc.compiler.lower import dynamic, neural
from fnc.compiler.lower.context import Context, Lowering
from fnc.compiler.lower.fuzzy import lower_fuzzy
from fnc.compiler.lower.quantity import Quantity
from fnc.compiler.ports import Port
from fnc.models.kinds import Model

_LOWERINGS: dict[str, Lowering] = {"fuzzy": lower_fuzzy} | neural.LOWERINGS | dynamic.LOWERINGS


def lower_block(
    context: Context, model: Model, inputs: list[Quantity], fields: list[str]
) -> list[tuple[Port, Ref]]:
    return _LOWERINGS[model.kind](context, model, inputs, fields)
