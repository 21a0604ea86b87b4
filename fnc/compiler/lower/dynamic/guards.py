"""The guards, on the ports' own codes. Their fields come last in the state.

The law runs on behind a guard that has tripped, so the audit can still judge every step of it.
"""

from collections.abc import Mapping, Sequence
from math import ceil, floor, isfinite

from fnc.base.names import identifier
from fnc.compiler.ir.expressions import Condition, Expr, Ref, distance, minimum, select
from fnc.compiler.ir.program import Program
from fnc.compiler.lower.context import Context, Delivered, flag
from fnc.compiler.lower.dynamic.arithmetic import Arithmetic
from fnc.compiler.lower.quantity import Format, Quantity
from fnc.compiler.ports import INPUT_FAULT, NO_RESPONSE, Port
from fnc.models.dynamic.guards import NEAR_LIMIT, Guard
from fnc.models.dynamic.wiring import Wiring

_LATCH = "no_response"
LATCH_KEY = f"state.{_LATCH}"


def guard_keys(program: Program) -> list[str]:
    """Of the guards' fields, which are one word each, and all 0 after init."""
    keys = program.stored("state")
    return keys[keys.index(LATCH_KEY) :] if LATCH_KEY in keys else []


class Guards:
    def __init__(
        self, context: Context, wiring: Wiring, math: Arithmetic, values: Mapping[str, Quantity]
    ) -> None:
        self.context, self.b, self.wiring = context, context.b, wiring
        self.math, self.values = math, values
        self.latch = self._field(_LATCH, (0, 255), "not 0 once a saturated command had no effect")
        context.on_end.append(self._make_safe)

    def watch(self, guard: Guard, reading: Quantity, command: Delivered) -> None:
        b, port, stem = self.b, reading.port, identifier(f"{guard.limit} {guard.command}")
        assert port
        period, band = self.wiring.model.period, guard.band / abs(port.scale)
        samples, longest = guard.samples(period), guard.samples(period, is_outside=True)
        wait: Expr | int = samples
        if longest > samples:
            end = reading.low if self._rises(guard, reading) else reading.high
            wait = select(reading.code.equals(end), longest, samples)
        count = self._field(f"{stem}_still", (0, longest), "steps at that limit with no movement")
        anchor = self._field(f"{stem}_from", port.limits, f"where {guard.reading} then stood")
        has_moved = self._field(f"{stem}_moved", (0, 255), "whether it had moved at that limit")
        b.comment(
            f"The guard: with {guard.command} at its {guard.limit} limit, {guard.reading} must "
            f"move by {guard.band:.3g} within {guard.time_s:.4g} s, unless it can go no further."
        )
        with b.when(self._is_saturated(guard, command)):
            was = b.let("still_for", count)
            with b.when(was.equals(0) | (distance(reading.code, anchor) > floor(min(band, 2**32)))):
                b.set(has_moved, select(was.equals(0), 0, 1))
                b.set(anchor, reading.code)
                b.set(count, 1)
            with b.otherwise():
                with b.when(was < wait):
                    b.set(count, minimum(was + 1, longest))
                with b.otherwise(), b.when(self._falls_short(guard, reading, has_moved)):
                    b.set(self.latch, 1)
        with b.otherwise():
            b.set(count, 0)

    def _field(self, name: str, bounds: tuple[int, int], note: str) -> Ref:
        field = self.b.member("state", name, bounds, note)
        self.context.on_init.append(lambda: self.b.set(field, 0))
        return field

    def _is_saturated(self, guard: Guard, command: Delivered) -> Condition:
        port = command.port
        is_top = (guard.limit == "high") == (port.scale > 0)
        near = floor(NEAR_LIMIT * (port.codes[1] - port.codes[0]))
        limit: Expr | int = port.codes[is_top]
        if moving := self.wiring.moving_limit(guard):
            format = Format(port.scale, port.offset)
            limit = self.math.to(self.values[moving], format, port.codes).code
        return command.code >= limit - near if is_top else command.code <= limit + near

    def _rises(self, guard: Guard, reading: Quantity) -> bool:
        """Whether the reading's code should."""
        return (guard.zones(False)[0] > 0) == (reading.format.scale > 0)

    def _falls_short(self, guard: Guard, reading: Quantity, has_moved: Ref) -> Condition:
        _, *levels = guard.zones(self.wiring.moving_limit(guard) is not None)
        rises = self._rises(guard, reading)

        def edge(level: float) -> int:
            code = (
                reading.format.exact(level).item() if isfinite(level) else level * (2 * rises - 1)
            )
            code = min(max(code, reading.low - 1), reading.high + 1)
            return ceil(code) if rises else floor(code)

        stalled, reached = map(edge, levels)
        chosen = select(has_moved.equals(0), reached, stalled)
        return reading.code < chosen if rises else reading.code > chosen

    def _make_safe(self, members: Sequence[Ref], ports: Sequence[Port]) -> None:
        b, flags = self.b, self.context.flags
        with b.when(self.latch.differs(0)):
            b.set(flags, (flags & flag(INPUT_FAULT)) | flag(NO_RESPONSE))
            for member, port in zip(members, ports, strict=True):
                b.set(member, port.safe_code)
