"""Exact integers, and conditions on them. Nothing wraps: the proof finds a C type for each node."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum, auto
from functools import reduce
from operator import index


class Operation(StrEnum):
    """A stored program holds these names in lower case."""

    ADD = auto()
    SUB = auto()
    MUL = auto()
    NEG = auto()
    SHR = auto()
    SHL = auto()
    AND = auto()
    OR = auto()
    MIN = auto()
    MAX = auto()
    DISTANCE = auto()
    EXCESS = auto()
    LERP = auto()
    FRACTION = auto()
    DIVIDE = auto()
    SELECT = auto()
    LT = auto()
    LE = auto()
    GT = auto()
    GE = auto()
    EQ = auto()
    NE = auto()


class Expr:
    """An integer. Nodes compare by identity, so that the proof can keep an interval for each."""

    def __add__(self, other: Operand) -> Expr:
        if isinstance(other, int) and other <= 0:
            return self - -other if other else self
        return op(Operation.ADD, self, other)

    def __radd__(self, other: int) -> Expr:
        return self + other

    def __sub__(self, other: Operand) -> Expr:
        if isinstance(other, int) and other <= 0:
            return self + -other if other else self
        return op(Operation.SUB, self, other)

    def __rsub__(self, other: int) -> Expr:
        return op(Operation.SUB, other, self)

    def __mul__(self, other: Operand) -> Expr:
        return self if other == 1 else op(Operation.MUL, self, other)

    def __neg__(self) -> Expr:
        return op(Operation.NEG, self)

    def __rshift__(self, bits: Operand) -> Expr:
        """Division by a power of two, rounded down."""
        return self if bits == 0 else op(Operation.SHR, self, bits)

    def __lshift__(self, bits: Operand) -> Expr:
        return self if bits == 0 else op(Operation.SHL, self, bits)

    def __and__(self, other: Operand) -> Expr:
        return op(Operation.AND, self, other)

    def __or__(self, other: Operand) -> Expr:
        return op(Operation.OR, self, other)

    def __lt__(self, other: Operand) -> Condition:
        return Condition(Operation.LT, (self, expr(other)))

    def __le__(self, other: Operand) -> Condition:
        return Condition(Operation.LE, (self, expr(other)))

    def __gt__(self, other: Operand) -> Condition:
        return Condition(Operation.GT, (self, expr(other)))

    def __ge__(self, other: Operand) -> Condition:
        return Condition(Operation.GE, (self, expr(other)))

    def equals(self, other: Operand) -> Condition:
        return Condition(Operation.EQ, (self, expr(other)))

    def differs(self, other: Operand) -> Condition:
        return Condition(Operation.NE, (self, expr(other)))

    def __bool__(self) -> bool:
        raise TypeError("an expression has no value until the program runs")


@dataclass(frozen=True, eq=False)
class Condition:
    """True or false: a comparison of two integers, or "or" of two conditions.

    It is no integer: `select(condition, 1, 0)` makes one, and `integer.differs(0)` goes back.
    """

    name: Operation
    args: tuple[Node, ...]

    def __or__(self, other: Condition) -> Condition:
        return Condition(Operation.OR, (self, other))

    def __bool__(self) -> bool:
        raise TypeError("a condition has no value until the program runs")


Node = Expr | Condition
Operand = Expr | int


@dataclass(frozen=True, eq=False)
class Const(Expr):
    value: int
    label: str = ""  # printed as a macro of this name


@dataclass(frozen=True, eq=False)
class Ref(Expr):
    """A variable, or an element of an array or a table."""

    key: str
    index: tuple[Expr, ...] = ()

    def __getitem__(self, position: Operand) -> Ref:
        return Ref(self.key, (*self.index, expr(position)))


@dataclass(frozen=True, eq=False)
class Op(Expr):
    name: Operation
    args: tuple[Node, ...]  # integers, but for the condition of SELECT


@dataclass(frozen=True, eq=False)
class Call(Expr):
    function: str
    args: tuple[Expr, ...] = ()


COMPARISONS = (Operation.LT, Operation.LE, Operation.GT, Operation.GE, Operation.EQ, Operation.NE)


def expr(operand: Operand) -> Expr:
    return operand if isinstance(operand, Expr) else Const(index(operand))


def op(name: Operation, *args: Operand) -> Expr:
    return Op(name, tuple(map(expr, args)))


def minimum(*args: Operand) -> Expr:
    return reduce(lambda a, b: op(Operation.MIN, a, b), map(expr, args))


def maximum(*args: Operand) -> Expr:
    return reduce(lambda a, b: op(Operation.MAX, a, b), map(expr, args))


def clamp(value: Operand, low: Operand, high: Operand) -> Expr:
    return minimum(maximum(value, low), high)


def select(condition: Condition, if_true: Operand, if_false: Operand) -> Expr:
    return Op(Operation.SELECT, (condition, expr(if_true), expr(if_false)))


def distance(a: Operand, b: Operand) -> Expr:
    """|a - b|"""
    return op(Operation.DISTANCE, a, b)


def excess(a: Operand, b: Operand) -> Expr:
    """a - b, or 0 where b is the larger."""
    return op(Operation.EXCESS, a, b)


def lerp(a: Operand, b: Operand, t: Operand, bits: int) -> Expr:
    """From a toward b by t / 2^bits, rounded to nearest. Never leaves [a, b]."""
    return op(Operation.LERP, a, b, t, bits)


def fraction(part: Operand, whole: Operand, bits: int) -> Expr:
    """part * 2^bits / whole, rounded down. From part = whole on, 0/0 included, it is 2^bits - 1."""
    return op(Operation.FRACTION, part, whole, bits)


def divide(dividend: Operand, divisor: Operand) -> Expr:
    """The quotient rounded down, but at most 32767, which x/0 also is. The divisor has 16 bits."""
    return op(Operation.DIVIDE, dividend, divisor)


def rounded_shift(value: Expr, bits: int) -> Expr:
    """value / 2^bits, to nearest; a negative count multiplies."""
    return (value + (1 << bits - 1)) >> bits if bits > 0 else value * (1 << -bits)
