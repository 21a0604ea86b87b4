"""The choices that the lowering of a controller is given."""

from dataclasses import dataclass, field

from fnc.compiler.lower.plan import Plan
from fnc.compiler.ports import Port
from fnc.models.kinds import StaticModel


@dataclass(frozen=True)
class SizedBlock:
    """A static model as it was sized on its own."""

    model: StaticModel
    inputs: tuple[Port, ...]
    plan: Plan


@dataclass(frozen=True)
class DiagramPlan(Plan):
    """Wide grades stand for wide arithmetic."""

    blocks: dict[str, SizedBlock] = field(default_factory=dict)
