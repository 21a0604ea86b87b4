"""How a controller's blocks fit together: names, the extent of each signal, and the state."""

from dataclasses import dataclass

from fnc.base.errors import suggest
from fnc.models.dynamic.blocks import (
    Basic,
    Delay,
    Filter,
    Integrator,
    Limit,
    Magnitude,
    Product,
    Reciprocal,
    RuleWeights,
    Sine,
    Static,
    Sum,
    Switch,
    Weight,
    Wrap,
    nearest_zero,
    reads,
    signals,
)
from fnc.models.dynamic.diagram import BlockDiagram, Command
from fnc.models.dynamic.guards import Guard
from fnc.models.dynamic.turns import Turns
from fnc.models.signals import Extent, hull

RUNNING, AFTER_INIT, AFTER_START = 0, 1, 2  # the phases
KNOB = "knob"  # the role of a cell that only its user changes
FADE_BITS = 4  # a handover's gap shrinks by 1 / 2^bits each step
_LARGEST = 1e60  # products of a few such signals still fit a float


@dataclass(frozen=True)
class Cell:
    """One field of the state. `role` tells apart those of one block."""

    owner: str
    role: str
    extent: Extent
    initial: tuple[float, ...]

    @property
    def key(self) -> tuple[str, str]:
        return self.owner, self.role

    @property
    def span(self) -> float:
        return self.extent[1] - self.extent[0]


def check_wiring(model: BlockDiagram) -> None:
    """Failures are ValueErrors, for pydantic."""
    given = [signal.name for signal in model.inputs] + [knob.signal for knob in model.knobs]
    blocks, known = model.basic_blocks(), set(given)
    names = given + [n for b in blocks for n in signals(b)]
    for listed in (names, [output.name for output in model.outputs]):
        if len(set(listed)) < len(listed):
            twice = next(name for name in listed if listed.count(name) > 1)
            raise ValueError(f"two signals are named '{twice}'")
    for output in model.outputs:
        if output.name not in names[len(known) :]:
            advice = suggest(output.name, names[len(known) :])
            raise ValueError(f"no block is named after the output '{output.name}'; {advice}")
    every, limits = set(names), {each.of: each for each in model.moving_limits}
    _check_additions(model, names[len(known) :])
    for block in blocks:
        now, afterwards = reads(block)
        for own in filter(None, map(limits.get, signals(block))):
            now += filter(None, (own.at_least, own.at_most))
        for name in (*now, *afterwards):
            if name not in every:
                raise ValueError(
                    f"block '{block.name}': no signal '{name}'; {suggest(name, names)}"
                )
            if name in now and name not in known:
                raise ValueError(
                    f"block '{block.name}' reads '{name}', which comes later; "
                    "change their order, or read it through a delay"
                )
        known.update(signals(block))
    turns = Turns(model, blocks)
    for written in model.blocks:
        turns.check(written, model.period)
    Wiring(model, searches=False)


def _check_additions(model: BlockDiagram, made: list[str]) -> None:
    inputs, outputs = ([signal.name for signal in side] for side in (model.inputs, model.outputs))
    wanted = [("a moving limit", "block", each.of, made) for each in model.moving_limits]
    for guard in model.guards:
        wanted += [("a guard", "output", guard.command, outputs)]
        wanted += [("a guard", "input", guard.reading, inputs)]
    for owner, kind, name, names in wanted:
        if name not in names:
            raise ValueError(f"{owner}: there is no {kind} '{name}'; {suggest(name, names)}")


def _zero_in(ends: Extent) -> float:
    return ends[0] + -ends[0] % (ends[1] - ends[0])


def _clipped(extent: Extent, bounds: Extent) -> Extent:
    low, high = (min(max(end, bounds[0]), bounds[1]) for end in extent)
    return low, high


class Wiring:
    """Without `searches`, a static model is taken to stay in its declared ranges."""

    def __init__(self, model: BlockDiagram, searches: bool = True) -> None:
        self.model, self.blocks, self._searches = model, model.basic_blocks(), searches
        self.outputs = {output.name: output for output in model.outputs}
        self.turns = Turns(model, self.blocks)
        self.extents: dict[str, Extent] = {signal.name: signal.extent for signal in model.inputs}
        self.raw_extents: dict[str, Extent] = {}  # of each block, before an output's limits
        self.primed: set[str] = set()  # delays that can start full of their source's first value
        self._declared = {
            block.name: block.range for block in self.blocks if hasattr(block, "range")
        } | {output.name: output.range for output in model.outputs}
        self.cells = [Cell(o.name, "now", o.range, (o.at_rest,)) for o in model.outputs]
        self.cells += [Cell(knob.name, KNOB, knob.extent, (knob.value,)) for knob in model.knobs]
        self.extents |= {knob.signal: knob.extent for knob in model.knobs}
        self.moving_limits = {each.of: each for each in model.moving_limits}
        self.guards = [g for g in model.guards if not g.is_idle_for(self.outputs[g.command])]
        self.weights: list[Cell] = []
        for block in self.blocks:
            found = self._of_model(block) if isinstance(block, Static) else [self._add(block)]
            for name, extent in zip(signals(block), found, strict=True):
                if not max(map(abs, extent)) < _LARGEST:
                    raise ValueError(f"the signal '{name}' can grow beyond ±{_LARGEST:g}")
                self.raw_extents[name] = self.extents[name] = extent
                if output := self.outputs.get(name):
                    self._add_output(block, output)

    def takes_over_alone(self, block: Basic) -> bool:
        """Whether a block that is an output begins at that output's present value."""
        if isinstance(block, Filter):
            return block.start is None
        return isinstance(block, Integrator) and block.resume is None

    def moving_limit(self, guard: Guard) -> str | None:
        """The signal that stands in place of the limit which a guard watches."""
        if not (limits := self.moving_limits.get(guard.command)):
            return None
        return limits.at_most if guard.limit == "high" else limits.at_least

    def is_counter(self, name: str) -> bool:
        return name in self.turns.of and self.turns.of[name].per_count is not None

    def _add_output(self, block: Basic, output: Command) -> None:
        self.extents[output.name] = output.range
        if output.handover and not self.takes_over_alone(block):
            self._keep(output.name, "gap", (-output.span, output.span), 0.0)

    def _keep(self, owner: str, role: str, extent: Extent, *initial: float) -> None:
        low, high = extent
        if high - low <= 1e-9 * abs(high):  # a constant still needs a scale
            extent = low - (abs(low) or 1), high + (abs(high) or 1)
        self.cells.append(Cell(owner, role, extent, initial))

    def _add(self, block: Basic) -> Extent:
        of = self.extents
        match block:
            case Sum() if turn := self.turns.short.get(block.name):
                reach = abs(next(iter(block.of.values()))) * turn.differences[1]
                return block.offset - reach, block.offset + reach
            case Wrap():
                if self.is_counter(block.of):
                    self._keep(block.name, "count", of[block.of], 0.0)
                    self._keep(block.name, "last", block.range, _zero_in(block.range))
                return block.range
            case Filter() if turn := self.turns.of.get(block.of):
                self._keep(block.name, "last", turn.ends, nearest_zero(turn.ends))
                return turn.ends
            case Sum():
                ends = [sorted(gain * x for x in of[name]) for name, gain in block.of.items()]
                low, high = (block.offset + sum(end[i] for end in ends) for i in (0, 1))
                return low, high
            case Product(of=(first, second)):
                return hull(*((a * b, a * b) for a in of[first] for b in of[second]))
            case Sine():
                return -1.0, 1.0
            case Magnitude():
                low, high = of[block.of]
                return abs(nearest_zero((low, high))), max(-low, high)
            case Reciprocal():
                low, high = of[block.of]
                if low <= 1e-6 * abs(high):
                    raise ValueError(
                        f"block '{block.name}': '{block.of}' can fall to {low:g}; "
                        "limit it to a range well above zero"
                    )
                return 1 / high, 1 / low
            case Limit():
                return _clipped(of[block.of], block.range)
            case Switch():
                return hull(of[block.below], of[block.above])
            case Delay():
                return self._add_delay(block)
            case Filter():
                start = of[block.start] if block.start else self._declared.get(block.name)
                extent = hull(of[block.of], start or of[block.of])
                self._keep(block.name, "last", extent, nearest_zero(extent))
                return extent
            case Integrator():
                return self._add_integrator(block)
        assert isinstance(block, Weight | RuleWeights)
        if isinstance(block, Weight):
            initial: tuple[float, ...] = (block.initial,)
        else:
            initial = block.initial or (nearest_zero(block.range),) * block.rules
        self.weights.append(Cell(block.name, "weights", block.range, initial))
        return block.range

    def _add_delay(self, block: Delay) -> Extent:
        extent = self.extents.get(block.of) or self._declared.get(block.of)
        if extent is None:
            raise ValueError(
                f"block '{block.name}' feeds '{block.of}' back, so that needs a range of its own: "
                "make it a limit, an integrator or an output"
            )
        if block.of in self.extents or block.of in self.outputs:
            self.primed.add(block.name)
        initial = nearest_zero(extent) if block.initial is None else block.initial
        extent = hull(extent, (initial, initial))
        self._keep(block.name, "past", extent, *(initial,) * block.steps)
        return extent

    def limits(self, block: Integrator) -> Extent:
        """An integrator that is an output stops at the output's limits too."""
        return _clipped(block.range, self._declared[block.name])

    def _add_integrator(self, block: Integrator) -> Extent:
        (low, high), output = self.limits(block), self.outputs.get(block.name)
        initial = block.initial if block.initial is not None else output.at_rest if output else 0
        initial = _clipped((initial, initial), (low, high))[0]
        least, most = self.extents[block.plus] if block.plus else (0, 0)
        self._keep(block.name, "sum", hull((low - most, high - least), (low, high)), initial)
        if block.rate:
            self._keep(block.name, "last", (low, high), initial)
        return low, high

    def _of_model(self, block: Static) -> list[Extent]:
        if self._searches:
            return block.model.output_extents()
        return [output.range for output in block.model.outputs]
