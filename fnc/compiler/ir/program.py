"""Statements, storage and functions. Every loop has a fixed count, and nothing recurses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from fnc.base.arrays import Ints
from fnc.compiler.ir.expressions import Call, Condition, Expr, Node, Op, Ref
from fnc.compiler.ir.intervals import Interval, capacity

# Fields of the structs that entry points take; the rest are "local", or "trace" in test code.
STRUCTS = ("state", "in", "now", "out")
GIVEN = ("state", "in", "now")  # the caller fills these, with any bytes
Storage = Literal["local", "state", "in", "now", "out", "trace"]


@dataclass(frozen=True)
class Variable:
    name: str
    size: int | None = None  # None for a scalar
    storage: Storage = "local"
    bounds: Interval | None = None  # declared by struct fields, inferred for locals
    note: str = ""

    @property
    def capacity(self) -> Interval | None:
        """What a field's C type can hold."""
        return self.bounds and capacity(self.bounds)


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    values: Ints
    note: str = ""
    row_notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Comment:
    text: str


@dataclass(frozen=True)
class Declare:
    """Opens a variable's scope, which lasts to the end of the block."""

    key: str
    value: Expr | None = None


@dataclass(frozen=True)
class Assign:
    target: Ref
    value: Expr

    @property
    def is_move(self) -> bool:
        """Whether it only moves a value within one array, as a delay line's shift does."""
        return isinstance(self.value, Ref) and self.value.key == self.target.key


@dataclass(frozen=True)
class Invoke:
    """A call made for what it writes."""

    call: Call


@dataclass(frozen=True)
class For:
    counter: str
    count: int
    body: Block


@dataclass(frozen=True)
class If:
    condition: Condition
    body: Block
    otherwise: Block = ()


@dataclass(frozen=True)
class Locate:
    """Declares `segment`, the last knot at or below x, and `along`, the way through it.

    along = (x - knots[segment]) * gains[segment] >> shift. The knots of several curves can share
    a table: curve `group` then runs from starts[group] to before starts[group + 1].
    """

    segment: str
    x: Expr
    knots: str
    along: str | None = None
    gains: str | None = None
    shift: int = 0
    starts: str | None = None
    group: Expr | None = None


Statement = Comment | Declare | Assign | Invoke | For | If | Locate
Block = tuple[Statement, ...]


@dataclass(frozen=True)
class Function:
    """It may use its callers' variables; in C those become further parameters."""

    note: str
    params: tuple[str, ...]
    body: Block
    result: Expr | None = None


@dataclass(frozen=True)
class Program:
    """Entry points are the function "eval" or, with memory, "init", "step" and "start"."""

    variables: dict[str, Variable]
    tables: dict[str, Table]
    functions: dict[str, Function]  # callees come before their callers
    # Only in a folder of the first release, whose C takes its state to be within bounds.
    trusts_state: bool = False

    @property
    def entries(self) -> list[str]:
        return [name for name in ("eval", "init", "step", "start") if name in self.functions]

    @property
    def has_memory(self) -> bool:
        return "step" in self.functions

    @property
    def main(self) -> str:
        return "step" if self.has_memory else "eval"

    def stored(self, storage: Storage) -> list[str]:
        return [key for key, variable in self.variables.items() if variable.storage == storage]

    def words(self, storage: Storage) -> int:
        return sum(self.variables[key].size or 1 for key in self.stored(storage))

    def knot_groups(self, locate: Locate) -> list[int]:
        """Where each curve's knots start, and where the last one ends."""
        if locate.starts is None:
            return [0, len(self.tables[locate.knots].values)]
        return self.tables[locate.starts].values.tolist()


def statements(block: Block) -> Iterator[Statement]:
    """Every statement of a block, nested ones too."""
    for statement in block:
        yield statement
        if isinstance(statement, For | If):
            yield from statements(statement.body)
        if isinstance(statement, If):
            yield from statements(statement.otherwise)


def operands(statement: Statement) -> Iterable[Node | None]:
    """The expressions that a statement itself evaluates."""
    match statement:
        case Declare(_, value):
            return (value,)
        case Assign(target, value):
            return (*target.index, value)
        case Invoke(call):
            return (call,)
        case If(condition):
            return (condition,)
        case Locate():
            return (statement.x, statement.group)
    return ()


def nodes(roots: Iterable[Node | None]) -> Iterator[Node]:
    """Every node of some expressions."""
    for root in roots:
        if root is not None:
            yield root
        if isinstance(root, Op | Condition | Call):
            yield from nodes(root.args)
        elif isinstance(root, Ref):
            yield from nodes(root.index)
