"""Rebuilds every expression of a program, from the leaves up."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fnc.compiler.ir.expressions import Call, Condition, Node, Op, Ref
from fnc.compiler.ir.program import (
    Assign,
    Block,
    Declare,
    For,
    If,
    Invoke,
    Locate,
    Program,
    Statement,
)


def rewritten(program: Program, rule: Callable[[Node], Node]) -> Program:
    """`rule` is given a fresh copy of each node that is evaluated, and says what replaces it.

    What is only moved within one array is not evaluated.
    """

    def copied(node: Any) -> Any:
        if isinstance(node, Op | Condition | Call):
            return replace(node, args=tuple(map(value, node.args)))
        if isinstance(node, Ref):
            return Ref(node.key, tuple(map(value, node.index)))
        return replace(node)

    def value(node: Node | None) -> Any:
        return None if node is None else rule(copied(node))

    def block(statements: Block) -> Block:
        return tuple(map(statement, statements))

    def statement(old: Statement) -> Statement:
        match old:
            case Declare():
                return Declare(old.key, value(old.value))
            case Assign():
                return Assign(copied(old.target), (copied if old.is_move else value)(old.value))
            case Invoke():
                return Invoke(copied(old.call))
            case For():
                return replace(old, body=block(old.body))
            case If():
                return If(value(old.condition), block(old.body), block(old.otherwise))
            case Locate():
                return replace(old, x=value(old.x), group=value(old.group))
        return old

    functions = {
        name: replace(function, body=block(function.body), result=value(function.result))
        for name, function in program.functions.items()
    }
    return replace(program, functions=functions)
