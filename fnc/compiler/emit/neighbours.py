"""Finds reads of neighbouring table rows, which are cheaper through one pointer."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from fnc.compiler.ir.expressions import Call, Const, Node, Op, Operation, Ref
from fnc.compiler.ir.program import Block, Program, nodes, operands


@dataclass(frozen=True)
class Neighbours:
    """Each read is `rows` further on than `first` along `axis`. `first` is itself one of them."""

    statement: int  # the first that reads any
    first: Ref
    axis: int
    rows: dict[Ref, int]


def neighbours(
    block: Block, program: Program, changing: set[str], text: Callable[[Node], str]
) -> list[Neighbours]:
    """Among a block's own statements. Indices must not depend on `changing` variables."""
    groups: dict[tuple[str, ...], list[tuple[int, Ref, int]]] = defaultdict(list)
    for number, statement in enumerate(block):
        for node in nodes(operands(statement)):
            if isinstance(node, Ref) and node.key in program.tables and _is_steady(node, changing):
                axes = [i for i, index in enumerate(node.index) if not isinstance(index, Const)]
                if axes:
                    base, offset = _split(node.index[axes[-1]])
                    key = node.key, *map(text, node.index[: axes[-1]]), text(base)
                    groups[key].append((number, node, offset))
    found = []
    for key, reads in groups.items():
        rows = {node: offset for _, node, offset in reads}
        first = next((node for node, offset in rows.items() if offset == 0), None)
        if first is not None and any(rows.values()):
            found.append(Neighbours(reads[0][0], first, len(key) - 2, rows))
    return found


def _is_steady(ref: Ref, changing: set[str]) -> bool:
    return not any(
        isinstance(node, Call) or (isinstance(node, Ref) and (node.index or node.key in changing))
        for node in nodes(ref.index)
    )


def _split(index: Node) -> tuple[Node, int]:
    if isinstance(index, Op) and index.name == Operation.ADD and isinstance(index.args[1], Const):
        base, offset = _split(index.args[0])
        return base, offset + index.args[1].value
    return index, 0
