"""What a program means, on Python's own integers. It shares no arithmetic with fnc."""

import operator

from fnc.compiler.ir.expressions import Call, Const, Ref
from fnc.compiler.ir.program import Assign, Declare, For, If, Invoke, Locate

MEANINGS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")},
    "shr": lambda a, bits: a // 2**bits,
    "shl": lambda a, bits: a * 2**bits,
    "and": operator.and_,
    "or": operator.or_,
    "min": min,
    "max": max,
    "distance": lambda a, b: abs(a - b),
    "excess": lambda a, b: max(a - b, 0),
    "lerp": lambda a, b, t, bits: (2 * (a * (2**bits - t) + b * t) + 2**bits) // 2 ** (bits + 1),
    "fraction": lambda a, b, bits: 2**bits - 1 if a >= b else a * 2**bits // b,
    "divide": lambda a, b: min(a // b, 32767) if b else 32767,
    "select": lambda truth, a, b: a if truth else b,
}


class Interpreter:
    """It also asserts that every value that it meets is within the proof's interval."""

    def __init__(self, program, proof):
        self.program, self.proof = program, proof
        self.cells = {}
        self.tables = {key: table.values.tolist() for key, table in program.tables.items()}

    def run(self, codes, state=()):
        """The outputs, the result and the new state."""
        self.fill("in", codes)
        self.fill("state", state)
        self.fill("out", [None] * self.program.words("out"))
        result = self.call(Call(self.program.main))
        return [*self.words("out"), result, *self.words("state")]

    def initial_state(self):
        self.fill("state", [None] * self.program.words("state"))
        if self.program.has_memory:
            self.call(Call("init"))
        return self.words("state")

    def fill(self, storage, words):
        rest = iter(words)
        for key in self.program.stored(storage):
            self.cells[key] = [next(rest) for _ in range(self.program.variables[key].size or 1)]

    def words(self, storage):
        return [word for key in self.program.stored(storage) for word in self.cells[key]]

    def value(self, node):
        if isinstance(node, Const):
            found = node.value
        elif isinstance(node, Ref):
            found = self.tables[node.key] if node.key in self.tables else self.cells[node.key]
            for index in self.indices(node):
                found = found[index]
        elif isinstance(node, Call):
            found = self.call(node)
        else:
            found = MEANINGS[node.name](*[self.value(arg) for arg in node.args])
        low, high = self.proof.nodes[node]
        assert low <= found <= high, node
        return found

    def indices(self, ref):
        found = [self.value(index) for index in ref.index] or [0]
        assert min(found) >= 0, ref
        return found

    def call(self, node):
        function = self.program.functions[node.function]
        for key, argument in zip(function.params, [*map(self.value, node.args)], strict=True):
            self.declare(key, argument)
        self.block(function.body)
        return None if function.result is None else self.value(function.result)

    def declare(self, key, value=None):
        self.cells[key] = [None] * (self.program.variables[key].size or 1)
        if value is not None:
            for index in range(len(self.cells[key])):
                self.store(key, index, value)

    def store(self, key, index, value):
        low, high = self.proof.variables[key]
        assert low <= value <= high, key
        self.cells[key][index] = value

    def block(self, block):
        for statement in block:
            match statement:
                case Declare(key, value):
                    self.declare(key, None if value is None else self.value(value))
                case Assign(target, value):
                    self.store(target.key, *self.indices(target), self.value(value))
                case Invoke(call):
                    self.call(call)
                case For(counter, count, body):
                    for i in range(count):
                        self.declare(counter, i)
                        self.block(body)
                case If(condition, body, otherwise):
                    self.block(body if self.value(condition) else otherwise)
                case Locate():
                    self.locate(statement)

    def locate(self, statement):
        x, knots = self.value(statement.x), self.tables[statement.knots]
        segments = range(len(knots))
        if statement.starts:
            group = self.value(statement.group)
            segments = range(*self.tables[statement.starts][group : group + 2])
        segment = max(i for i in segments if knots[i] <= x)
        self.declare(statement.segment, segment)
        if statement.along:
            product = (x - knots[segment]) * self.tables[statement.gains][segment]
            self.declare(statement.along, product // 2**statement.shift)
