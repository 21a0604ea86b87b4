"""What a controller means in floating point. One step works on many separate states at once.

`Step` is written in numpy's functions alone, so training records this same code in its graph.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fnc.base.arrays import Floats
from fnc.base.errors import InputError, suggest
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
    signals,
)
from fnc.models.dynamic.diagram import BlockDiagram
from fnc.models.dynamic.guards import NEAR_LIMIT, Watch
from fnc.models.dynamic.wiring import AFTER_INIT, AFTER_START, FADE_BITS, KNOB, RUNNING, Wiring
from fnc.models.readings import respond
from fnc.models.signals import Extent, are_sound, wrapped


@dataclass
class State:
    """Each cell is (rows, size). All rows are in the same phase."""

    cells: dict[tuple[str, str], Floats]
    phase: int = AFTER_INIT
    frozen: bool = False


def smoothing(block: Filter, period: float) -> float:
    """The share of the way to its input that a filter goes in one step."""
    return -np.expm1(-period / block.time_constant) if block.time_constant else 1.0


def _clip(x: Floats, low: Floats | float, high: Floats | float) -> Floats:
    return np.minimum(np.maximum(x, low), high)  # np.clip takes several times as long


class Step:
    """One sample. `values` holds every signal, and `state` moves on."""

    def __init__(self, wiring: Wiring, state: State, x: Floats) -> None:
        self.wiring, self.state, self.rows = wiring, state, len(x)
        self.period = wiring.model.period
        self.values: dict[str, Floats] = {
            s.name: wrapped(x[:, i], s.turn) if s.turn else _clip(x[:, i], *s.range)
            for i, s in enumerate(wiring.model.inputs)
        }
        for knob in wiring.model.knobs:  # with no cell, as in training, it is a constant
            cell = state.cells.get((knob.name, KNOB))
            self.values[knob.signal] = np.full(len(x), knob.value) if cell is None else cell[:, 0]
        self._afterwards: list[Callable[[], object]] = []
        for block in wiring.blocks:
            found = self._model(block) if isinstance(block, Static) else [self._value(block)]
            for name, value in zip(signals(block), found, strict=True):
                value = self._output(name, value) if name in wiring.outputs else value
                is_confined = name in wiring.moving_limits
                self.values[name] = self._confined(name, value) if is_confined else value
        for action in self._afterwards:
            action()
        state.phase = RUNNING

    @property
    def outputs(self) -> Floats:
        return np.array([self.values[name] for name in self.wiring.outputs]).T

    def _get(self, owner: str, role: str, first: Floats | None = None) -> Floats:
        """The oldest value in a cell. `first` fills the cell beforehand."""
        cells, key = self.state.cells, (owner, role)
        if first is not None:
            cells[key] = np.repeat(first[:, None], cells[key].shape[1], axis=1)
        return cells[key][:, -1]

    def _put(self, owner: str, role: str, value: Floats) -> Floats:
        """The newest value enters a cell, and the oldest leaves it."""
        cells, key = self.state.cells, (owner, role)
        cells[key] = np.concatenate([value[:, None], cells[key][:, :-1]], axis=1)
        return value

    def _value(self, block: Basic) -> Floats:
        of = self.values
        match block:
            case Sum() if turn := self.wiring.turns.short.get(block.name):
                (first, gain), (second, _) = block.of.items()
                gap = self.wrap(of[first] - of[second], turn.centred)
                return gain * (_clip(gap, *turn.differences) if turn.reach else gap) + block.offset
            case Wrap():
                return self._angle(block)
            case Sum():
                parts = (gain * of[name] for name, gain in block.of.items())
                return sum(parts, np.zeros(self.rows) + block.offset)
            case Product(of=(first, second)):
                return of[first] * of[second]
            case Delay():
                return self._delay(block)
            case Limit():
                return _clip(of[block.of], *block.range)
            case Integrator():
                return self._integrator(block)
            case Weight():
                self._learn(block, lambda: of[block.by][:, None])
                return self.state.cells[block.name, "weights"][:, 0]
            case RuleWeights():
                self._learn(
                    block, lambda: of[block.by][:, None] * self._strengths(block, block.blamed)
                )
                weights = self.state.cells[block.name, "weights"]
                return (weights * self._strengths(block, block.of)).sum(axis=1)
            case Filter():
                return self._filter(block)
            case Sine():
                turns = of[block.of] / self.wiring.turns.size_of(block.of) + block.lead
                return np.sin(2 * np.pi * turns)
            case Magnitude():
                return np.abs(of[block.of])
            case Reciprocal():
                return 1 / of[block.of]
        assert isinstance(block, Switch)
        return np.where(of[block.by] > block.threshold, of[block.above], of[block.below])

    def wrap(self, x: Floats, ends: Extent) -> Floats:
        """Every wrap after the inputs' own passes here, so that an audit can find the jumps."""
        return wrapped(x, ends)

    def _angle(self, block: Wrap) -> Floats:
        x = self.values[block.of]
        if not self.wiring.is_counter(block.of):
            return self.wrap(x, block.range)
        before, last = self._get(block.name, "count"), self._get(block.name, "last")
        counter = self.wiring.turns.of[block.of]
        move = self.wrap(self._put(block.name, "count", x) - before, counter.centred)
        return self._put(block.name, "last", self.wrap(last + move, block.range))

    def static(self, block: Static, x: Floats) -> Floats:
        """As in C, the middle of an output's range stands for NaN."""
        found = block.model.evaluate(x)
        return np.where(np.isnan(found), [output.middle for output in block.model.outputs], found)

    def _model(self, block: Static) -> list[Floats]:
        return list(self.static(block, np.stack([self.values[name] for name in block.of]).T).T)

    def _output(self, name: str, value: Floats) -> Floats:
        bounds = self.wiring.outputs[name].range
        value = _clip(value, *bounds)
        if (name, "gap") not in self.state.cells:
            return value
        taking_over = self.state.phase == AFTER_START
        gap = self._get(name, "now") - value if taking_over else self._get(name, "gap")
        self._put(name, "gap", gap * (1 - 2.0**-FADE_BITS))
        return _clip(value + gap, *bounds)

    def _confined(self, name: str, value: Floats) -> Floats:
        limits, extent = self.wiring.moving_limits[name], self.wiring.extents[name]
        for other, keep in ((limits.at_least, np.maximum), (limits.at_most, np.minimum)):
            if other:
                value = keep(value, _clip(self.values[other], *extent))
        return value

    def _delay(self, block: Delay) -> Floats:
        is_first = self.state.phase == AFTER_START or (
            self.state.phase == AFTER_INIT and block.initial is None
        )
        first = None
        if is_first and block.name in self.wiring.primed:
            is_output = block.of in self.wiring.outputs
            first = self._get(block.of, "now") if is_output else self.values[block.of]
        self._afterwards.append(lambda: self._put(block.name, "past", self.values[block.of]))
        return self._get(block.name, "past", first)

    def _filter(self, block: Filter) -> Floats:
        first, x = None, self.values[block.of]
        if self.state.phase != RUNNING:
            is_output = block.name in self.wiring.outputs
            first = self._get(block.name, "now") if is_output else x
            first = self.values[block.start] if block.start else first
        last = self._get(block.name, "last", first)
        turn = self.wiring.turns.of.get(block.of)
        move = smoothing(block, self.period) * (
            self.wrap(x - last, turn.centred) if turn else x - last
        )
        if block.rate:
            move = _clip(move, -block.rate * self.period, block.rate * self.period)
        value = last if self.state.phase == AFTER_START else last + move
        return self._put(block.name, "last", self.wrap(value, turn.ends) if turn else value)

    def _integrator(self, block: Integrator) -> Floats:
        name, (low, high) = block.name, self.wiring.limits(block)
        plus = self.values[block.plus] if block.plus else 0.0
        if self.state.phase == AFTER_START and (block.resume or name in self.wiring.outputs):
            wanted = self.values[block.resume] if block.resume else self._get(name, "now")
            value = _clip(wanted, low, high)
            value = self._confined(name, value) if name in self.wiring.moving_limits else value
            total = value - plus
        else:
            least, most = np.full((2, self.rows), [[low], [high]])
            if block.rate:
                last, stride = self._get(name, "last"), block.rate * self.period
                least, most = np.maximum(last - stride, low), np.minimum(last + stride, high)
            if name in self.wiring.moving_limits:
                least, most = self._confined(name, least), self._confined(name, most)
            before = self._get(name, "sum")
            total = before + block.gain * self.period * self.values[block.of]
            total = _clip(total, np.minimum(before, least - plus), np.maximum(before, most - plus))
            value = _clip(total + plus, least, most)
        self._put(name, "sum", total)
        return self._put(name, "last", value) if block.rate else value

    def _learn(self, block: Weight | RuleWeights, lesson: Callable[[], Floats]) -> None:
        def update() -> None:
            cells, key = self.state.cells, (block.name, "weights")
            cells[key] = _clip(cells[key] + block.rate * lesson(), *block.range)

        if not self.state.frozen:
            self._afterwards.append(update)

    def _strengths(self, block: RuleWeights, names: tuple[str, ...]) -> Floats:
        """Of every rule, as (rows, rules)."""
        strengths = np.ones((self.rows, 1))
        for name, (low, high), terms in zip(names, block.ranges, block.terms, strict=True):
            place = _clip((self.values[name] - low) / (high - low), 0, 1) * (terms - 1)
            grades = np.maximum(1 - np.abs(place[:, None] - np.arange(terms)), 0)
            strengths = (strengths[:, :, None] * grades[:, None]).reshape(self.rows, -1)
        return strengths


class Running:
    """A controller in use. Call it with one number for each input, to get its first output.

    While a reading is NaN or outside `valid`, the outputs are safe and the state stands still.
    Once a guard has tripped, `no_response` is true and they stay safe, until `reset` or `start`.

    Args:
        model: The controller, which starts as after NAME_init.
    """

    def __init__(self, model: BlockDiagram) -> None:
        self.wiring = Wiring(model, searches=False)
        self.reset()

    def reset(self) -> None:
        cells = (*self.wiring.cells, *self.wiring.weights)
        self.state = State({cell.key: np.array([cell.initial], float) for cell in cells})
        self.no_response, period = False, self.wiring.model.period
        self._watches = [
            Watch(
                guard,
                period,
                self.wiring.extents[guard.reading],
                self.wiring.moving_limit(guard) is not None,
            )
            for guard in self.wiring.guards
        ]

    def set(self, knob: str, value: float) -> None:
        """Change a calibration value, as NAME_set_f does."""
        knobs = {each.name: each for each in self.wiring.model.knobs}
        if knob not in knobs:
            raise InputError(f"there is no knob '{knob}'; {suggest(knob, knobs)}")
        (low, high), steps = knobs[knob].range, knobs[knob].steps
        if not low <= value <= high:
            raise InputError(f"'{knob}' may be {low:g} to {high:g}, not {value:g}")
        self.state.cells[knob, KNOB] = np.array([[steps.value(steps.code(value))]])

    def start(self, outputs_now: ArrayLike) -> None:
        """Take over without a bump, as NAME_start does."""
        kept = {key: cell for key, cell in self.state.cells.items() if key[1] == KNOB}
        self.reset()
        self.state.cells |= kept
        self.state.phase = AFTER_START
        for output, now in zip(self.wiring.model.outputs, np.ravel(outputs_now), strict=True):
            self.state.cells[output.name, "now"] = np.clip([[float(now)]], *output.range)

    @property
    def weights(self) -> Floats:
        """Every learned number, in the order of the C state's `weights`."""
        return np.array([w for cell in self.wiring.weights for w in self.state.cells[cell.key][0]])

    def __call__(self, *inputs: float) -> float:
        model = self.wiring.model
        if not all(are_sound(x, s.sound) for x, s in zip(inputs, model.inputs, strict=True)):
            return model.outputs[0].safe_value
        return float(self.step(np.array([inputs], float))[0])

    def run(self, x: ArrayLike) -> Floats:
        return respond(self.wiring.model, x, self._steps)

    def _steps(self, rows: Floats) -> Floats:
        outputs = np.empty((len(rows), len(self.wiring.outputs)))
        for number in range(len(rows)):
            outputs[number] = self.step(rows[number : number + 1])
        return outputs

    def step(self, row: Floats) -> Floats:
        """The outputs, for sound readings in an array of one row."""
        step = Step(self.wiring, self.state, row)
        for watch in self._watches:
            guard = watch.guard
            output, moving = self.wiring.outputs[guard.command], self.wiring.moving_limit(guard)
            limit = step.values[moving][0] if moving else output.range[guard.limit == "high"]
            is_saturated = abs(step.values[guard.command][0] - limit) <= NEAR_LIMIT * output.span
            self.no_response |= watch.trips(is_saturated, step.values[guard.reading][0])
        if self.no_response:
            return np.array([output.safe_value for output in self.wiring.model.outputs])
        outputs: Floats = step.outputs[0]
        return outputs
