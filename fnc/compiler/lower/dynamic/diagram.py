"""Lowers a controller, block by block."""

from dataclasses import replace
from math import floor

import numpy as np

from fnc.base.names import identifier, identifiers
from fnc.compiler.ir.expressions import Ref, clamp, distance, fraction, maximum, select
from fnc.compiler.lower.context import Context, Delivered
from fnc.compiler.lower.dynamic.arithmetic import FINE, Arithmetic, bounds_in, fitting, stretched
from fnc.compiler.lower.dynamic.guards import Guards
from fnc.compiler.lower.dynamic.knobs import declare_knobs
from fnc.compiler.lower.dynamic.learning import WeightUpdates
from fnc.compiler.lower.dynamic.memory import Memory
from fnc.compiler.lower.dynamic.state import StateStruct
from fnc.compiler.lower.dynamic.sums import ShortSums, is_long
from fnc.compiler.lower.dynamic.turns import Turning
from fnc.compiler.lower.origins import Choice, Derived, Switched
from fnc.compiler.lower.outputs import Mapped
from fnc.compiler.lower.plan import WIDE, DiagramPlan
from fnc.compiler.lower.quantity import Format, Quantity
from fnc.compiler.ports import OUTPUT_SATURATED, STEPS, Port, input_port
from fnc.models.dynamic import DynamicModel, blocks
from fnc.models.dynamic.blocks import (
    Basic,
    Delay,
    RuleWeights,
    Static,
    Weight,
    nearest_zero,
    reads,
    signals,
)
from fnc.models.dynamic.controller import Command
from fnc.models.dynamic.wiring import AFTER_START, FADE_BITS, RUNNING, Wiring

_WIDER = 2**12  # codes of a 32-bit output for each of a 16-bit one
_NEAR_BITS = 16  # an integrator has rounded the same limit to its own format


def lower_dynamic(
    context: Context, model: DynamicModel, inputs: list[Quantity], fields: list[str]
) -> list[Delivered]:
    return _Diagram(context, Wiring(model.as_controller())).lower(inputs, fields[len(inputs) :])


class _Diagram:
    def __init__(self, context: Context, wiring: Wiring) -> None:
        assert isinstance(context.plan, DiagramPlan)
        self.context, self.b, self.wiring, self.plan = context, context.b, wiring, context.plan
        self.math = Arithmetic(self.b, self.plan.grade_bits == WIDE)
        self.values = declare_knobs(context, wiring)
        self.state = StateStruct(context, wiring)
        self.now: dict[str, Quantity] = {}
        self.sums = ShortSums(self.b, wiring.blocks, self.values)
        self.turning = Turning(self.state, self.math, self.values)
        self.memory = Memory(self.turning, self.now)
        self.updates = WeightUpdates(self.state, self.math, self.values)
        self._waiting: list[Delay | Weight | RuleWeights] = []

    def lower(self, inputs: list[Quantity], fields: list[str]) -> list[Delivered]:
        b, model = self.b, self.wiring.model
        ports = [self._port(*pair) for pair in zip(model.outputs, fields, strict=True)]
        for signal, value in zip(model.inputs, inputs, strict=True):
            is_exact = signal.counter is not None
            plain = replace(value, port=None) if is_exact else self._plain(value, signal.range)
            self._name(signal.name, plain)
        for block in self.wiring.blocks:
            found = self._model(block) if isinstance(block, Static) else [self._value(block)]
            for name, value in zip(signals(block), found, strict=True):
                self._name(name, value)
                if name in self.now:
                    self._name(name, self._output(name))
                if name in self.wiring.moving_limits:
                    self._confine(name)
            self._move_on(block)
        results = list(map(self._deliver, ports))
        b.set(self.state.phase, RUNNING)
        if self.wiring.guards:
            guards = Guards(self.context, self.wiring, self.math, self.values)
            readings = {s.name: value for s, value in zip(model.inputs, inputs, strict=True)}
            commands = {each.port.name: each for each in results}
            for guard in self.wiring.guards:
                guards.watch(guard, readings[guard.reading], commands[guard.command])
        self.context.on_start.append(lambda now: self._start(ports, now))
        return results

    def _move_on(self, latest: Basic) -> None:
        """Shift each delay and move each weight as soon as it can be, to keep few values alive."""
        if isinstance(latest, Delay | Weight | RuleWeights):
            self._waiting.append(latest)
        for block in [each for each in self._waiting if self.values.keys() >= {*reads(each)[1]}]:
            self._waiting.remove(block)
            if isinstance(block, Delay):
                self.memory.shift(block)
            else:
                self.b.comment(f"Learning: {block.name}")
                with self.b.when(self.state.frozen.equals(0)):
                    self.updates.update(block)

    def _name(self, name: str, value: Quantity) -> None:
        offset = f" + {value.format.offset:.6g}".replace("+ -", "- ") if value.format.offset else ""
        if not isinstance(value.code, Ref):
            note = f"code * {value.format.scale:.6g}{offset}"
            value = replace(value, code=self.b.let(identifier(name), value.code, note))
        self.values[name] = value

    def _plain(self, value: Quantity, extent: tuple[float, float]) -> Quantity:
        """A port's value with a positive scale, whose end codes mean the extent's ends."""
        value = self.math.total([(replace(value, port=None), 1)])
        format = fitting(value.format, extent)
        if format.scale == value.format.scale:
            return value
        return self.math.to(value, format, bounds_in(format, extent))

    def _port(self, output: Command, field: str) -> Port:
        port = input_port(output, field)
        if not port.stated and self.plan.tolerance * STEPS < 2:
            port = port.replace(bits=32, scale=port.scale / _WIDER)
        format = Format(port.scale, port.offset)
        if not port.stated:  # an input's end codes may lie outside its range; an output's may not
            low, high = format.exact(output.range).tolist()
            port = port.replace(codes=(-floor(1e-6 - low), floor(high + 1e-6)))
        rising = replace(format, scale=abs(port.scale))
        fine = stretched(fitting(rising, output.range), output.range, FINE - 1)
        held = self.state.field(output.name, "now", fine)[1]
        # `start` rounds it too. An end code of a port may lie inside the range, never outside.
        self.now[output.name] = replace(held, origin=Derived([(held.origin, 1)], fine.scale))
        return port

    def _value(self, block: Basic) -> Quantity:
        of, math, extent = self.values, self.math, self.wiring.raw_extents[block.name]
        match block:
            case blocks.Sum() if turn := self.wiring.turns.short.get(block.name):
                return self.turning.difference(block, turn)
            case blocks.Sine():
                return self.turning.sine(block)
            case blocks.Wrap():
                return self.turning.angle(block)
            case blocks.Sum() if self.plan.lean and is_long(block):
                return self.sums.total(block)
            case blocks.Sum():
                return math.total([(of[name], g) for name, g in block.of.items()], block.offset)
            case blocks.Product(of=(first, second)):
                return math.product(of[first], of[second])
            case blocks.Magnitude():
                value = math.absolute(of[block.of], FINE)
                most = max(-value.low, value.high)
                return Quantity(
                    distance(value.code, 0),
                    value.format,
                    0,
                    most,
                    origin=Derived([(value.origin, 1)]),
                )
            case blocks.Reciprocal():
                value = math.absolute(of[block.of], FINE + 1)
                least = value.format.code(1 / extent[1])
                code = fraction(least, maximum(value.code, least), FINE)
                scale = 1 / (least * value.format.scale * 2**FINE)
                steepest = 1.001 * extent[1] ** 2  # with room for the rounding of `least`
                origin = Derived([(value.origin, steepest)], steepest * value.format.scale + scale)
                return Quantity(code, Format(scale), 0, 2**FINE - 1, origin=origin)
            case blocks.Limit():
                format = fitting(of[block.of].format, extent)
                return math.to(of[block.of], format, bounds_in(format, extent))
            case blocks.Switch():
                format = Format.holding(extent, FINE, nearest_zero(extent))
                by, sides = of[block.by], (of[block.above], of[block.below])
                edge = min(max(by.format.exact(block.threshold).item(), -(2.0**40)), 2.0**40)
                above, below = (math.to(side, format) for side in sides)
                code = select(by.code > floor(edge + 1e-6), above.code, below.code)
                either = Switched(
                    [above.origin, below.origin], by.origin, by.steps * abs(by.format.scale)
                )
                return Quantity(code, format, *bounds_in(format, extent), origin=either)
            case blocks.Delay():
                return self.memory.delay(block)
            case blocks.Filter():
                return self.memory.filter(block)
            case blocks.Integrator():
                return self.memory.integrator(block)
        assert isinstance(block, Weight | RuleWeights)
        return self.updates.read(block)

    def _model(self, block: Static) -> list[Quantity]:
        sized, inputs = self.plan.blocks[block.name], []
        names = (signal.name for signal in (*sized.model.inputs, *sized.model.outputs))
        fields = identifiers(names)
        for name, port in zip(block.of, sized.inputs, strict=True):
            given = self.math.to(self.values[name], Format(port.scale, port.offset), port.codes)
            code = self.b.shared(identifier(f"{block.name} {port.name}"))
            self.b.set(code, given.code)
            inputs.append(replace(Quantity.of_port(code, port), origin=given.origin))
        context = replace(self.context, plan=sized.plan)
        found = []
        results = context.lower(sized.model, inputs, fields)
        for name, (port, code, origin) in zip(block.signals, results, strict=True):
            format = Format(port.scale, port.offset)
            low, high = bounds_in(format, self.wiring.raw_extents[name])
            if isinstance(origin, Mapped):
                origin = replace(
                    origin, limits=(max(origin.limits[0], low), min(origin.limits[1], high))
                )
            found.append(Quantity(clamp(code, low, high), format, low, high, origin=origin))
        return found

    def _output(self, name: str) -> Quantity:
        """The signal within the output's range, plus what is left of any gap at the handover."""
        b, now = self.b, self.now[name]
        value = self.math.to(self.values[name], now.format, (now.low, now.high))
        if (name, "gap") not in self.state.cells:
            return value
        gap, held = self.state.field(name, "gap", Format(now.format.scale))
        own = b.let(f"{identifier(name)}_own", value.code)
        with b.when(self.state.phase.equals(AFTER_START)):
            b.set(gap, clamp(now.code - own, held.low, held.high))
        code = b.let(f"{identifier(name)}_fine", clamp(own + gap, now.low, now.high))
        b.set(gap, clamp(gap - (gap >> FADE_BITS), held.low, held.high))
        # The gap was read from the state or taken from `now`, and its fading is rounded down.
        origin = Derived([(value.origin, 1), (now.origin, 1)], 2 * now.format.scale)
        self.state.note(name, "gap", origin)
        return replace(now, code=code, origin=origin)

    def _confine(self, name: str) -> None:
        value = self.values[name]
        least, most, origins = self.memory.moving_limits(name, value)
        code = self.b.let(f"{identifier(name)}_within", clamp(value.code, least, most))
        if name in self.now:
            near = value.steps >> _NEAR_BITS
            with self.b.when((code <= least + near) | (code >= most - near)):
                self.context.raise_flag(OUTPUT_SATURATED)
        self.values[name] = replace(value, code=code, origin=Choice([value.origin, *origins]))

    def _deliver(self, port: Port) -> Delivered:
        b = self.b
        value = self.math.to(self.values[port.name], Format(port.scale, port.offset), port.codes)
        code = b.let(f"{port.field}_code", value.code)
        for end in port.codes:
            with b.when(code.equals(end)):
                self.context.raise_flag(OUTPUT_SATURATED)
        inside = abs(np.sort(port.value(port.codes)) - [port.min, port.max]).max()
        return Delivered(port, code, Choice([value.origin, Derived([], inside)]))

    def _start(self, ports: list[Port], now: list[Ref]) -> None:
        """The first step after it does the work, since only that sees every signal."""
        for action in self.context.on_init:
            action()
        self.b.set(self.state.phase, AFTER_START)
        for port, code in zip(ports, now, strict=True):
            given = Quantity(clamp(code, *port.codes), Format(port.scale, port.offset), *port.codes)
            held = self.now[port.name]
            value = self.math.to(given, held.format, (held.low, held.high))
            self.b.set(self.state.refs[port.name, "now"], value.code)
