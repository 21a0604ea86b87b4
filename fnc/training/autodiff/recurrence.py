"""A graph with memories, run over time on many cases: backpropagation through time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fnc.base.arrays import Floats
from fnc.training.autodiff import kernels
from fnc.training.autodiff.graph import Graph, Node, Value, indices
from fnc.training.autodiff.kernels import DIVIDE, DOT, Memories
from fnc.training.autodiff.lanes import LANES
from fnc.training.autodiff.tape import Operation, Tape, needed, schedule, words


class Cases(NamedTuple):
    """What a `Recurrence` runs on, laid out once for many runs. Make it with `Cases.of`."""

    inputs: Floats  # (groups, steps, inputs, LANES)
    settings: Floats  # (cases, settings)

    @classmethod
    def of(cls, inputs: ArrayLike, settings: ArrayLike = ()) -> "Cases":
        """From (cases, steps, inputs) and (cases, settings). Time is spent on LANES at a time."""
        inputs = np.asarray(inputs, float)
        return cls(_grouped(inputs), np.reshape(settings, (len(inputs), -1)).astype(float))

    def taken(self, cases: np.ndarray) -> "Cases":
        """One group, of the LANES cases with these numbers."""
        inputs = self.inputs[cases // LANES, :, :, cases % LANES].transpose(1, 2, 0)
        return Cases(np.ascontiguousarray(inputs)[None], self.settings[cases])


class Linearisation(NamedTuple):
    """One step, for each row. It reads the memories and then the inputs.

    It gives what it feeds to each memory, and then the outputs.
    """

    values: Floats  # (rows, memories + outputs)
    jacobian: Floats  # (rows, memories + outputs, memories + inputs)


class Recurrence:
    """A step that is recorded once. Its first output is the cost of a step.

    A `point` has a value for each parameter, or a row of them for each case. `memories` are the
    indices of those that the outputs depend on, and `lags` their delays in steps. It holds only
    arrays, so threads can share it and joblib can send it.
    """

    def __init__(self, graph: Graph, outputs: Sequence[Value]) -> None:
        given = indices(map(graph.node, outputs))
        self.memories = _memories_behind(graph, given)
        self.lags = [graph.lags[memory] for memory in self.memories]
        sources = [graph.sources[memory] for memory in self.memories]
        operations = _fused(graph, [*given, *sources])
        inputs, parameters = indices(graph.inputs), graph.parameters
        leaves, read = [*parameters, *indices(graph.settings)], [*self.memories, *inputs]
        ends = [*sources, *given]
        self.start, self.low, self.high = bounds = graph.bounds()
        self._values = graph.values()
        self._step = Tape(*schedule(operations, read, leaves, read, ends), self._values, *bounds)

        # Every memory passes errors back, as it may hold the effect of a parameter.
        by = [*parameters, *self.memories]
        self._operations, later = schedule(operations, read, leaves, by, ends)
        used = needed(operations, [*ends, *self.memories], ())
        first = sorted(used & graph.varying - set(inputs))
        fixed = [index for index in later.fixed.tolist() if index in used]
        self._nodes = later._replace(
            fixed=words(fixed),
            live=words(index for index in later.live.tolist() if index in graph.varying),
            inputs=words(inputs),
            by=words(parameters),
            outputs=words(given),
        )
        # Memories of one signal with one start are taps on one line.
        lines = [(graph.sources[memory], operations[memory]) for memory in self.memories]
        channels = {line: channel for channel, line in enumerate(dict.fromkeys(lines))}
        kept, taps = [source for source, _ in channels], [channels[line] for line in lines]
        lists = self.memories, taps, self.lags, kept, first, fixed + first
        self._memories = Memories(*map(words, lists))

    @property
    def operands(self) -> int:
        """Of all the operations of a step, each with two more for itself: a measure of its time."""
        return int((np.diff(self._operations.starts)[self._nodes.varying] + 2).sum())

    def totals(self, point: Floats, cases: Cases) -> Floats:
        """Each output's sum over time, as (cases, outputs)."""
        return self._run(point, cases)[0]

    def traces(self, point: Floats, cases: Cases) -> Floats:
        """The outputs, as (cases, steps, outputs)."""
        return self._run(point, cases, has_traces=True)[1]

    def gradients(self, point: Floats, cases: Cases) -> tuple[Floats, Floats]:
        """The totals, and the gradient of each case's cost, as (cases, parameters)."""
        totals, _, gradients = self._run(point, cases, has_gradients=True)
        return totals, gradients

    def linearised(self, point: Floats, settings: ArrayLike, rows: Floats) -> Linearisation:
        """A step after the first, at rows of the memories' values and then the inputs."""
        step = replace(self._step, values=self._values.copy())
        return Linearisation(*step.slopes(np.append(point, settings), rows))

    def _run(
        self, point: Floats, cases: Cases, has_traces: bool = False, has_gradients: bool = False
    ) -> list[Floats]:
        nodes, count = self._nodes, len(cases.settings)
        groups, steps, inputs, _ = cases.inputs.shape
        points = np.hstack([np.broadcast_to(point, (count, len(self.start))), cases.settings])
        if (inputs, points.shape[1]) != (len(nodes.inputs), len(nodes.parameters)):
            raise ValueError("the cases do not have the graph's inputs and settings")
        results = (
            np.zeros((groups, len(nodes.outputs), LANES)),
            np.empty((groups, steps * has_traces, len(nodes.outputs), LANES)),
            np.zeros((groups, len(nodes.by) * has_gradients, LANES)),
        )
        depth = max(self.lags, default=0)
        rings = 1 << (depth + steps * has_gradients).bit_length(), 1 << depth.bit_length()
        program = self._operations, nodes, self._memories, self._values
        for own_point, own_inputs, *own in zip(
            _grouped(points), cases.inputs, *results, strict=True
        ):
            kernels.unroll(*program, own_point, own_inputs, rings, *own)
        return [
            np.moveaxis(each, -1, 1).reshape(groups * LANES, *each.shape[1:-1])[:count]
            for each in results
        ]


def _grouped(cases: Floats) -> Floats:
    """From (cases, ...) to (groups, ..., LANES). Spare lanes repeat the first cases."""
    groups = -(-len(cases) // LANES)
    places = np.arange(groups * LANES).reshape(groups, LANES) % len(cases)
    return np.ascontiguousarray(np.moveaxis(cases[places], 1, -1))


def _memories_behind(graph: Graph, outputs: list[int]) -> list[int]:
    found: list[int] = []
    while True:
        reached = needed(graph.operations, [*outputs, *(graph.sources[m] for m in found)], ())
        if len(more := sorted(reached & graph.lags.keys())) == len(found):
            return found
        found = more


def _fused(graph: Graph, outputs: list[int]) -> list[Operation]:
    """The operations, with each sum that only one other sum reads merged into that one.

    Factors that stay the same at each step are multiplied once, as are the inverses of divisors.
    """
    used = needed(graph.operations, outputs, ())
    readers = Counter([*outputs, *(arg for index in used for arg in graph.operations[index][1])])
    varying, one = graph.varying, graph.node(1).index
    sums: dict[int, list[tuple[int, int]]] = {}  # in each pair, a varying factor comes first

    def constant(code: int, *args: int) -> int:
        return graph.apply(code, *(Node(graph, arg) for arg in args)).index

    for index in sorted(used & varying - graph.lags.keys()):
        code, args = graph.operations[index]
        if code == DIVIDE and args[1] not in varying:
            code, args = DOT, (args[0], constant(DIVIDE, one, args[1]))
        if code != DOT:
            continue
        terms = sums[index] = []
        for pair in zip(args[::2], args[1::2], strict=True):
            value, factor = pair if pair[0] in varying else pair[::-1]
            inner = sums.get(value) if readers[value] == 1 and factor not in varying else None
            if inner and factor == one:
                terms += inner
            elif inner and all(own not in varying for _, own in inner):
                terms += [(part, constant(DOT, own, factor)) for part, own in inner]
            elif 0 not in (graph.numbers.get(value), graph.numbers.get(factor)):
                terms.append((value, factor))
        if all(value not in varying for value, _ in terms):  # it must stay among the varying
            sums[index] = list(zip(args[::2], args[1::2], strict=True))
    operations = graph.operations.copy()
    for index, terms in sums.items():
        operations[index] = DOT, tuple(arg for pair in terms for arg in pair)
    return operations
