"""What every part of one lowering shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from fnc.compiler.ir.builder import Builder
from fnc.compiler.ir.expressions import Const, Ref
from fnc.compiler.lower.plan import Plan
from fnc.compiler.lower.quantity import Quantity
from fnc.compiler.ports import FLAG_NAMES, Port
from fnc.models.kinds import Model
from fnc.models.registry import registered


class Delivered(NamedTuple):
    """An output's port, and the variable that holds its code."""

    port: Port
    code: Ref
    origin: object = None  # as a Quantity's


# Emits a model's stages, given its inputs and the C names of its inputs and then its outputs.
Lowering = Callable[["Context", Any, list[Quantity], list[str]], list[Delivered]]


def flag(bit: int) -> Const:
    return Const(bit, FLAG_NAMES[bit])


@dataclass
class Context:
    b: Builder
    plan: Plan
    flags: Ref
    # A part with memory adds what NAME_init must do, and what NAME_start must do given `now`.
    on_init: list[Callable[[], None]] = field(default_factory=list)
    on_start: list[Callable[[list[Ref]], None]] = field(default_factory=list)
    on_first_init: list[Callable[[], None]] = field(default_factory=list)  # but not on start
    # What has the last word in a call, given the outputs' fields and their ports.
    on_end: list[Callable[[Sequence[Ref], Sequence[Port]], None]] = field(default_factory=list)
    # Records of where grades and strengths are kept, for `explain`.
    stages: list[object] = field(default_factory=list)
    inputs: list[Quantity] = field(default_factory=list)  # of the model that is being lowered
    # The origins of what a step stores in the state, each with the span of its field.
    stored: list[tuple[object, float]] = field(default_factory=list)

    def lower(self, model: Model, inputs: list[Quantity], fields: list[str]) -> list[Delivered]:
        lowering: Lowering = registered(model.kind, "lowering")
        return lowering(replace(self, inputs=inputs), model, inputs, fields)

    def raise_flag(self, bit: int) -> None:
        self.b.set(self.flags, self.flags | flag(bit))

    def limit(self, variable: Ref, low: int, high: int, bit: int) -> None:
        """Keep a variable within bounds, and raise a flag when that changes it."""
        with self.b.when(variable < low):
            self.b.set(variable, low)
            self.raise_flag(bit)
        with self.b.otherwise(), self.b.when(variable > high):
            self.b.set(variable, high)
            self.raise_flag(bit)
