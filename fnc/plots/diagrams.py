"""A model's structure: layers of neurons, or a controller's blocks and what each one reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, product
from typing import NamedTuple

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from fnc.compiler.lower.premises import literals, rows_of
from fnc.models.dynamic import Controller
from fnc.models.dynamic.blocks import reads, signals
from fnc.models.dynamic.diagram import basic_parts
from fnc.models.fuzzy import FuzzySystem
from fnc.models.kinds import Model
from fnc.models.neural import ClusterNetworks, FuzzyNetwork
from fnc.models.neural.layers import Perceptron
from fnc.models.registry import registered
from fnc.plots.canvas import BLUE, GREEN, INK, MUTED, ORANGE, blank, colour, plain
from fnc.plots.parts import require_static

_MOST_NODES, _MOST_BLOCKS = 25, 48  # what fits one screen


@dataclass(frozen=True)
class Column:
    """The nodes of one layer."""

    title: str
    count: int
    links: set[tuple[int, int]] | None = None  # (earlier node, own node); by default, all
    names: Sequence[str] = ()


class Drawing(NamedTuple):
    figure: Figure
    caption: str


def structure(model: Model) -> Figure:
    """The model as a network or, for a controller with memory, as wired blocks.

    Args:
        model: A model of any kind.
    """
    return drawing(model).figure


def drawing(model: Model) -> Drawing:
    draw: Callable[[Model], Drawing] = registered(model.kind, "diagram")
    return draw(model)


def of_main_part(model: Model) -> Drawing:
    return drawing(require_static(model))


def of_rules(system: FuzzySystem) -> Drawing:
    return as_network(system, _fuzzy(system))


def as_network(model: Model, inner: list[Column]) -> Drawing:
    """`inner` holds every layer after the inputs. The last is that of the outputs."""
    inputs, outputs = ([signal.name for signal in side] for side in (model.inputs, model.outputs))
    first, last = Column("inputs", len(inputs), names=inputs), replace(inner[-1], names=outputs)
    return Drawing(_layers([first, *inner[:-1], last]), "The model as a network.")


def _fuzzy(system: FuzzySystem) -> list[Column]:
    """Every layer after the inputs."""
    terms = [(i, k) for i, signal in enumerate(system.inputs) for k in range(len(signal.terms))]
    sets = [(i, k) for i, signal in enumerate(system.outputs) for k in range(len(signal.terms))]
    term_at, set_at = ({key: n for n, key in enumerate(keys)} for keys in (terms, sets))
    rows = rows_of(system)
    tests = {
        (term_at[literal.variable, literal.term], row.rule)
        for row in rows
        for literal in literals(row.premise)
        if not literal.of_output
    }
    concludes = {(r.rule, set_at[then.output, then.term]) for r in rows for then in r.then.values()}
    is_sugeno = all(output.is_sugeno for output in system.outputs)
    return [
        Column("terms", len(terms), {(i, n) for (i, _), n in term_at.items()}),
        Column("rules", len(system.rules), tests),
        Column("consequents" if is_sugeno else "output terms", len(sets), concludes),
        Column("outputs", len(system.outputs), {(n, i) for (i, _), n in set_at.items()}),
    ]


def of_network(model: FuzzyNetwork) -> Drawing:
    """With several outputs, the layers of the first one's head."""
    layers, head = _fuzzy(model.system)[:3], model.heads[0]
    if stage := head.modules:
        sizes = [len(signal.terms) for signal in model.line_inputs]
        starts, modules = np.cumsum([0, *sizes]).tolist(), list(enumerate(stage.modules))
        lines = {(i, starts[i] + k) for i, size in enumerate(sizes) for k in range(size)}
        read = {(starts[h.input] + k, n) for n, m in modules for h in m.halves for k in h.lines}
        given = {(n, m.first + k) for n, m in modules for k in range(len(m.thresholds))}
        layers = [
            Column("samples" if model.samples else "terms", starts[-1], lines),
            Column("rule modules", len(modules), read),
            Column("levels", stage.neurons, given),
        ]
    if model.fused:
        inputs, variables = range(len(model.inputs)), range(len(model.system.inputs))
        links = {(i, k) for i in inputs for k in variables if k == i or k not in inputs}
        layers.insert(0, Column("with fused", len(variables), links))
    if isinstance(head.defuzzifier, Perceptron):
        layers += [Column("sigmoids", len(each.biases)) for each in head.defuzzifier.layers[:-1]]
    return as_network(model, [*layers, Column("outputs", len(model.outputs))])


def of_clusters(model: ClusterNetworks) -> Drawing:
    """The rules' networks stand side by side. A shallower one has no node in the last layers."""
    layers: list[Column] = []
    before: list[range] = []
    for depth in range(deepest := max(len(network.layers) for network in model.memberships)):
        sizes = [sum(len(a.biases) for a in n.layers[depth : depth + 1]) for n in model.memberships]
        nodes = [range(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        links = {link for pair in zip(before, nodes, strict=False) for link in product(*pair)}
        layers.append(
            Column("memberships" if depth == deepest - 1 else "sigmoids", sum(sizes), links)
        )
        before = nodes
    return as_network(model, [*layers, Column("outputs", len(model.outputs))])


def _layers(layers: list[Column]) -> Figure:
    layers = [layer for layer in layers if layer.count]
    shown = [min(layer.count, _MOST_NODES) for layer in layers]
    height = 1.5 + 0.14 * max(shown)
    figure, axes = blank(height)
    xs = np.linspace(0.2, 0.8, len(layers))
    ys = [0.15 + (height - 0.75) * (1 - (np.arange(n) + 0.5) / n) for n in shown]
    for k, layer in enumerate(layers):
        pairs = _grouped(layers[k - 1], layer) if k else []
        lines = [((xs[k - 1], ys[k - 1][a]), (xs[k], ys[k][b])) for a, b in pairs]
        alpha = 0.6 if len(lines) < 80 else 0.25
        axes.add_collection(LineCollection(lines, colors=MUTED, linewidths=0.6, alpha=alpha))
        size = 10 if shown[k] < 15 else 8
        axes.plot(np.full(shown[k], xs[k]), ys[k], "o", color=colour(k), mec="white", ms=size)
        is_grouped = shown[k] < layer.count
        count = f"{layer.count:,}, grouped" if is_grouped else f"{layer.count:,}"
        axes.text(xs[k], height - 0.3, layer.title, ha="center", color=INK, fontsize=10)
        axes.text(xs[k], height - 0.48, count, ha="center", color=MUTED, fontsize=9)
        if not is_grouped:
            side, shift = ("left", 0.015) if k else ("right", -0.015)
            for name, y in zip(layer.names, ys[k], strict=False):
                axes.text(xs[k] + shift, y, plain(name, 22), ha=side, va="center", fontsize=9)
    axes.set(xlim=(0, 1), ylim=(0, height))
    return figure


def _grouped(earlier: Column, layer: Column) -> list[tuple[int, int]]:
    """The links between dots. In a large layer, a dot stands for several neighbouring nodes."""
    m, n = (min(each.count, _MOST_NODES) for each in (earlier, layer))
    if not layer.links:
        return list(product(range(m), range(n)))
    return sorted({(a * m // earlier.count, b * n // layer.count) for a, b in layer.links})


def of_blocks(model: Controller) -> Drawing:
    """A row for each signal, in the order of computing. An arc joins it to each that it reads."""
    outputs = {output.name for output in model.outputs}
    rows = [(signal.name, "input") for signal in model.inputs]
    rows += [(knob.signal, "calibration") for knob in model.knobs]
    row_of = {name: number for number, (name, _) in enumerate(rows)}
    read: list[tuple[str, int]] = []
    for block in model.blocks:
        for part in basic_parts([block], model.period):
            row_of |= dict.fromkeys(signals(part), len(rows))
            read += [(name, len(rows)) for names in reads(part) for name in names]
        rows.append((block.name, block.block.replace("_", " ")))
    count = min(len(rows), _MOST_BLOCKS)
    links = sorted({(row_of[name], row) for name, row in read if max(row_of[name], row) < count})
    figure, axes = blank(0.24 * (count + 2))
    turn = np.linspace(0, np.pi, 25)
    for source, row in links:
        width = 0.3 * np.sqrt(abs(row - source) / count)
        x, y = 0.42 - width * np.sin(turn), source + (row - source) * (1 - np.cos(turn)) / 2
        axes.plot(x, y, color=MUTED if source < row else ORANGE, linewidth=0.9, alpha=0.7)
    for number, (name, kind) in enumerate(rows[:count]):
        tint = GREEN if name in outputs else ORANGE if kind == "input" else BLUE
        axes.plot(0.42, number, "o", color=tint, mec="white", ms=9)
        axes.text(0.44, number, plain(name, 30), va="center", color=INK, fontsize=9)
        axes.text(0.7, number, kind, va="center", color=MUTED, fontsize=9)
    if count < len(rows):
        axes.text(0.44, count + 0.2, f"and {len(rows) - count} more", color=MUTED, fontsize=9)
    axes.set(xlim=(0, 1), ylim=(count + 0.5, -1.5))
    caption = "The blocks in order. An arc joins each to what it reads; orange arcs feed back."
    return Drawing(figure, caption)
