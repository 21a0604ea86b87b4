"""A variant of a program that records what each stage hands on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fnc.compiler.ir.expressions import Ref
from fnc.compiler.ir.intervals import LARGEST
from fnc.compiler.ir.program import Assign, Block, For, If, Invoke, Program, Statement, Variable
from fnc.compiler.ir.usage import usages

TRACE = Ref("trace")
_COUNTER = Ref("probe")


@dataclass(frozen=True)
class Probe:
    stage: str
    variable: Variable
    words: slice


def traced(program: Program) -> tuple[Program, list[Probe]]:
    """The program with copies into `trace` after each stage, and where each copy lands."""
    used = usages(program)
    main = program.functions[program.main]
    probes: list[Probe] = []

    def end() -> int:
        return probes[-1].words.stop if probes else 0

    def probed(block: Block) -> Iterator[Statement]:
        for statement in block:
            if isinstance(statement, If):
                sides = (tuple(probed(side)) for side in (statement.body, statement.otherwise))
                yield If(statement.condition, *sides)
                continue
            yield statement
            if not isinstance(statement, Invoke):
                continue
            stage = statement.call.function
            for key in used[stage].borrowed(program):
                if key in used[stage].writes:
                    variable, start = program.variables[key], end()
                    words = slice(start, start + (variable.size or 1))
                    probes.append(Probe(stage, variable, words))
                    yield _copy(key, variable, start)

    body = tuple(probed(main.body))
    variables = program.variables | {
        TRACE.key: Variable("trace", max(end(), 1), "trace", (-LARGEST, LARGEST)),
        _COUNTER.key: Variable("probe"),
    }
    functions = program.functions | {program.main: replace(main, body=body)}
    return replace(program, variables=variables, functions=functions), probes


def _copy(key: str, variable: Variable, start: int) -> Statement:
    if variable.size is None:
        return Assign(TRACE[start], Ref(key))
    return For(_COUNTER.key, variable.size, (Assign(TRACE[_COUNTER + start], Ref(key)[_COUNTER]),))
