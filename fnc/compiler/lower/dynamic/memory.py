"""Delays, filters and integrators. State gets as many bits as its smallest moves need."""

from dataclasses import replace
from math import ceil, log2

from fnc.base.names import identifier
from fnc.compiler.ir.expressions import Expr, clamp, maximum, minimum, select
from fnc.compiler.lower.dynamic.arithmetic import FINE, bounds_in, fitting, stretched
from fnc.compiler.lower.dynamic.turns import Turning
from fnc.compiler.lower.origins import Choice, Derived, Linear, Phased
from fnc.compiler.lower.quantity import Format, Quantity
from fnc.models.dynamic.blocks import Delay, Filter, Integrator, nearest_zero
from fnc.models.dynamic.stepping import smoothing
from fnc.models.dynamic.wiring import AFTER_START, RUNNING
from fnc.models.signals import Extent

_MOST_BITS = 56  # leaves a sum of a few within the 62 that the proof allows
_ROUNDED_PARTS = 3  # counts: half for each of an integrator's fields, limits, bounds and rate


class Memory:
    """`now` holds each output's value before the first step, in that output's fine format."""

    def __init__(self, turning: Turning, now: dict[str, Quantity]) -> None:
        self.turning, self.now, state = turning, now, turning.state
        self.b, self.state, self.math, self.values = state.b, state, turning.math, turning.values
        self.wiring, self.period = state.wiring, state.wiring.model.period
        self._lines: dict[str, Quantity] = {}
        self._oldest: dict[str, Expr] = {}  # each ring's index, as this step read it

    def delay(self, block: Delay) -> Quantity:
        b, extent = self.b, self.state.cells[block.name, "past"].extent
        source = self.now.get(block.of) or self.values.get(block.of)
        format = source.format if source else Format.holding(extent, FINE, nearest_zero(extent))
        if not self.wiring.is_counter(block.name):  # which keeps all its bits
            format = fitting(format, extent)
        line, held = self.state.field(block.name, "past", format)
        self._lines[block.name] = held
        name, phase = identifier(block.name), self.state.phase
        index: Expr | int = block.steps - 1
        if (place := self.state.refs.get((block.name, "oldest"))) is not None:
            index = self._oldest[block.name] = b.let(f"{name}_oldest", place)
        oldest = line[index] if block.steps > 1 else line
        if not source or block.name not in self.wiring.primed:
            return replace(held, code=b.let(name, oldest))
        # The first step is the slowest, so it skips the read of the line and that read's clamp.
        is_first = phase.differs(RUNNING) if block.initial is None else phase.equals(AFTER_START)
        first = self._as(source, held)
        after_init = first.origin if block.initial is None else held.origin
        held = replace(held, origin=Phased(held.origin, after_init, first.origin))
        self._lines[block.name] = held
        if block.steps == 1:
            return replace(held, code=b.let(name, select(is_first, first.code, oldest)))
        value = b.local(name)
        with b.when(is_first):
            b.set(value, first.code)
            b.fill(line, value)
        with b.otherwise():
            b.set(value, oldest)
        return replace(held, code=value)

    def shift(self, block: Delay) -> None:
        b, line, last = self.b, self.state.refs[block.name, "past"], block.steps - 1
        held = self._lines[block.name]
        source = self._as(self.values[block.of], held)
        self.state.note(block.name, "past", Choice([source.origin, held.origin]))
        newest = source.code
        if (index := self._oldest.get(block.name)) is not None:
            place = self.state.refs[block.name, "oldest"]
            b.set(line[index], newest)
            with b.when(index < last):
                b.set(place, index + 1)
            with b.otherwise():
                b.set(place, 0)
            return
        for i in range(last, 0, -1):
            b.set(line[i], line[i - 1])
        b.set(line[0] if last else line, newest)

    def filter(self, block: Filter) -> Quantity:
        b, math, value = self.b, self.math, self.values[block.of]
        extent, share = self.state.cells[block.name, "last"].extent, smoothing(block, self.period)
        stride = block.rate * self.period if block.rate else None
        finest = min(share * (extent[1] - extent[0]) / 2**17, (stride or 1e300) / 2**10)
        turn = self.wiring.turns.of.get(block.of)
        if turn and self.wiring.extents[block.of] != turn.ends:  # as an output's may not be
            value = self.turning.wrap(block.name, value, turn.ends)
        # With a whole number of codes in a turn, wrapping keeps the format.
        base = Format(turn.size, sum(turn.ends) / 2) if turn else fitting(value.format, extent)
        format = _resolving(base, extent, finest)
        field, held = self.state.field(block.name, "last", format)
        first = self.values[block.start] if block.start else self.now.get(block.name, value)
        if turn and first is not value:
            first = self.turning.wrap(block.name, first, turn.ends)
        first = self._as(first, held)
        before = select(self.state.phase.differs(RUNNING), first.code, field)
        last = b.let(f"{identifier(block.name)}_last", before)
        with b.when(self.state.phase.differs(AFTER_START)):
            goal = self._as(value, held)
            gap = Quantity(goal.code - last, Format(format.scale), -held.steps, held.steps)
            if turn:
                gap = self.turning.wrap(block.name, replace(gap, origin=Derived()), turn.centred)
            move, off = math.scaled(gap.code, held.steps, share)
            if stride:
                most = min(round(stride / format.scale), held.steps)
                move = clamp(move, -most, most)
            reach = held.low - held.steps, held.high + held.steps
            after = Quantity(last + move, format, *reach, origin=Derived())
            if turn:
                after = self.turning.wrap(block.name, after, turn.ends)
            b.set(last, clamp(after.code, held.low, held.high))
        b.set(field, last)

        def moved(before: object) -> Derived:
            """A rate and the bounds are rounded too."""
            rounding = (off + 1) * abs(format.scale)
            if stride:
                return Derived([(Choice([before, goal.origin]), 1)], rounding)
            return Linear([(before, 1 - share), (goal.origin, share)], rounding)

        origin: object = Phased(moved(held.origin), moved(first.origin), first.origin)
        if turn:  # an end of the turn may lie between two codes
            origin = Derived([(origin, 1), (gap.origin, 1), (after.origin, 1)], format.scale)
        self.state.note(block.name, "last", origin)
        return self._signal(block.name, replace(held, code=last, origin=origin), extent)

    def integrator(self, block: Integrator) -> Quantity:
        b, math, limits = self.b, self.math, self.wiring.limits(block)
        increment = math.total([(self.values[block.of], block.gain * self.period)])
        format = self._integrator_format(block, increment)
        total, held = self.state.field(block.name, "sum", format)
        bounds, unshifted = bounds_in(format, limits), Format(format.scale)
        stem = identifier(block.name)
        last = self.state.field(block.name, "last", format)[0] if block.rate else None
        plus: Expr | int = 0
        parts = []
        if block.plus:
            parts.append(math.to(self.values[block.plus], unshifted))
            plus = b.keep(f"{stem}_plus", parts[0].code)
        least: Expr | int = bounds[0]
        most: Expr | int = bounds[1]
        if block.rate and last is not None:
            stride = min(round(block.rate * self.period / format.scale), bounds[1] - bounds[0])
            before = b.let(f"{stem}_last", last)
            least = b.let(f"{stem}_least", maximum(before - stride, least))
            most = b.let(f"{stem}_most", minimum(before + stride, most))
        ends: tuple[Expr | int, Expr | int] | None = None
        if block.name in self.wiring.moving_limits:
            low, high, origins = self.moving_limits(block.name, Quantity(total, format, *bounds))
            parts.append(Quantity(total, format, *bounds, origin=Choice(origins)))
            least = b.let(f"{stem}_floor", clamp(least, low, high))
            most = b.let(f"{stem}_ceiling", clamp(most, low, high))
            ends = low, high
        b.comment("The integral never moves further into a limit.")
        parts.append(math.to(increment, unshifted, (-held.steps, held.steps)))
        was = b.let(f"{stem}_was", total)
        moved = clamp(was + parts[-1].code, minimum(was, least - plus), maximum(was, most - plus))
        b.set(total, clamp(moved, held.low, held.high))
        value = b.let(f"{stem}_sum", clamp(clamp(total + plus, least, most), *bounds))
        # Sums and clamps pass each error on at most once.
        rounding = _ROUNDED_PARTS * abs(format.scale)
        usual = starting = Derived([(part.origin, 1) for part in parts], rounding)
        if wanted := self.values[block.resume] if block.resume else self.now.get(block.name):
            with b.when(self.state.phase.equals(AFTER_START)):
                resumed = math.to(wanted, format, bounds)
                b.set(value, clamp(resumed.code, *ends) if ends else resumed.code)
                starting = Derived([(resumed.origin, 1), (starting, 1)])
                b.set(total, clamp(value - plus, held.low, held.high))
        origin = Phased(usual, usual, starting)
        self.state.note(block.name, "sum", origin)
        if last is not None:
            b.set(last, value)
            self.state.note(block.name, "last", origin)
        return self._signal(block.name, Quantity(value, format, *bounds, origin=origin), limits)

    def moving_limits(
        self, name: str, like: Quantity
    ) -> tuple[Expr | int, Expr | int, list[object]]:
        """The least and the most code of a signal in this format, and the origins of those."""
        limits, origins = self.wiring.moving_limits[name], []
        ends: list[Expr | int] = [like.low, like.high]
        for side, other in enumerate((limits.at_least, limits.at_most)):
            if other:
                value = self._as(self.values[other], like)
                ends[side] = self.b.let(f"{identifier(name)}_limit", value.code)
                origins.append(value.origin)
        return ends[0], ends[1], origins

    def _integrator_format(self, block: Integrator, increment: Quantity) -> Format:
        """Fine enough that 2^-16 of the input's reach still adds up."""
        extent, limits = self.state.cells[block.name, "sum"].extent, self.wiring.limits(block)
        own = Format(increment.format.scale, nearest_zero(limits))
        base = self.now[block.name].format if block.name in self.now else own
        finest = min(max(map(abs, increment.extent)) or 1e300, limits[1] - limits[0] or 1e300)
        stride = block.rate * self.period if block.rate else 1e300
        return _resolving(base, extent, min(finest / 2**16, stride / 2**10))

    def _as(self, value: Quantity, like: Quantity) -> Quantity:
        return self.math.to(value, like.format, (like.low, like.high))

    def _signal(self, name: str, value: Quantity, extent: Extent) -> Quantity:
        """The value, with no more bits than a signal has."""
        if max(-value.low, value.high) > 2**FINE:
            value = self.math.to(value, stretched(value.format, extent))
        return replace(value, code=self.b.keep(identifier(name), value.code))


def _resolving(base: Format, extent: Extent, finest: float) -> Format:
    """32-bit words where one count is then at most `finest`; otherwise 64-bit."""
    format = stretched(base, extent, FINE - 1)
    lacking = ceil(log2(format.scale / finest))
    return format if lacking <= 0 else stretched(base, extent, min(FINE + lacking + 4, _MOST_BITS))
