"""A caller's struct may hold any bytes, so each read of one is clamped to its field's bounds.

A value that only moves along a delay line is left as it is. The simplifier drops the clamps on
what the same call has already written.
"""

from fnc.compiler.ir.expressions import Node, Ref, clamp
from fnc.compiler.ir.program import GIVEN, Program
from fnc.compiler.ir.rewriting import rewritten


def guarded(program: Program) -> Program:
    fields = {
        key: variable.bounds
        for key, variable in program.variables.items()
        if variable.storage in GIVEN and variable.bounds and variable.bounds != variable.capacity
    }

    def guard(node: Node) -> Node:
        if isinstance(node, Ref) and node.key in fields:
            return clamp(node, *fields[node.key])
        return node

    return rewritten(program, guard) if fields else program
