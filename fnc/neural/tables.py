"""Asks for a model to be emitted as a decision table."""

from fnc.formats.reading import located
from fnc.models.kinds import StaticModel
from fnc.models.neural.table import USUAL_BYTES, DecisionTable
from fnc.neural.given import model_of


def decision_table(model: object, *, most_bytes: int = USUAL_BYTES) -> DecisionTable:
    """The same controller, whose C is an interpolated table that meets the tolerance.

    Args:
        model: A fuzzy system or a network without memory, its file, or a result of training.
        most_bytes: The most flash that the table may take.
    """
    with located("decision_table"):
        return tabulated(model_of(model), most_bytes)


def tabulated(model: object, most_bytes: int) -> DecisionTable:
    model = model.original if isinstance(model, DecisionTable) else model
    if not (isinstance(model, StaticModel) and model.can_be_tabulated):
        kind = getattr(model, "kind", type(model).__name__)
        raise ValueError(f"a table is made from a model without memory, not from '{kind}'")
    return DecisionTable(name=model.name, original=model, most_bytes=most_bytes)
