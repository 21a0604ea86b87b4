"""A plant model as blocks, from which its C is made."""

from collections.abc import Sequence

from fnc.base.names import unused
from fnc.models.dynamic import Controller
from fnc.models.dynamic.blocks import Delay, Integrator, Limit, Range, Static, Sum
from fnc.models.dynamic.diagram import Block, Command
from fnc.models.fuzzy import Input
from fnc.models.narx_parts import Equation, Regressor
from fnc.models.signals import Signal


class _Wiring:
    def __init__(self, signals: Sequence[Signal]) -> None:
        self.blocks: list[Block] = []
        self._taken: list[str] = []
        # The name of each signal, or of its change, at each lag.
        self.taps = {(k, False, 0): self.named(signal.name) for k, signal in enumerate(signals)}

    def named(self, wish: str) -> str:
        self._taken.append(unused(wish, self._taken))
        return self._taken[-1]

    def delay(self, signal: int, change: bool, lag: int, initial: float | None) -> None:
        """Shorter lags come first, and each line goes on from the one before."""
        newer = max(known for *line, known in self.taps if line == [signal, change])
        name = self.named(f"{self.taps[signal, change, 0]} lag {lag}")
        of, self.taps[signal, change, lag] = self.taps[signal, change, newer], name
        self.blocks.append(Delay(name=name, of=of, steps=lag - newer, initial=initial))

    def regressor(self, each: Regressor) -> str:
        tap = self.taps[each.signal, each.change, each.lag]
        return self.beyond(tap, each.dead_zone) if each.dead_zone else tap

    def beyond(self, of: str, zone: Range) -> str:
        lost, left = self.named(f"{of} lost"), self.named(f"{of} left")
        self.blocks += [Limit(name=lost, of=of, range=zone), Sum(name=left, of={of: 1, lost: -1})]
        return left


def soft_sensor(
    name: str,
    period: float | None,
    inputs: Sequence[Signal],
    outputs: Sequence[Signal],
    equations: Sequence[Equation],
    rest: Sequence[float],
) -> Controller:
    wiring, count = _Wiring([*inputs, *outputs]), len(inputs)
    taps, blocks, commands = wiring.taps, wiring.blocks, []
    for k, equation in enumerate(equations, count):
        if equation.integrates:
            taps[k, True, 0] = wiring.named(f"{taps[k, False, 0]} change")
    wanted = {(r.signal, r.change, r.lag) for each in equations for r in each.regressors if r.lag}
    for signal, change, lag in sorted(wanted):
        # An output's own line starts at its initial value, or at the one that start is given.
        wiring.delay(signal, change, lag, rest[signal] if signal < count else 0 if change else None)
    for k, (equation, output) in enumerate(zip(equations, outputs, strict=True), count):
        own, of = taps[k, False, 0], tuple(map(wiring.regressor, equation.regressors))
        result = wiring.named(f"{own} rules" if outputs[1:] else "rules")
        blocks.append(Static(name=result, of=of, model=equation.system))
        if equation.friction:
            result = wiring.beyond(result, (-equation.friction, equation.friction))
        if equation.integrates:
            speed, gain = taps[k, True, 0], 1 / (period or 1)
            low, high = equation.system.outputs[0].range
            blocks.append(Limit(name=speed, of=result, range=(min(low, 0), max(high, 0))))
            blocks.append(Integrator(name=own, of=speed, gain=gain, range=output.range))
        else:
            blocks.append(Sum(name=own, of={result: 1}))
        initial = min(max(rest[k], output.range[0]), output.range[1])
        keys = output.model_dump() | {"name": own}
        commands.append(Command(**keys, initial=initial, handover=False))
    ports = [Input(**s.model_dump() | {"name": taps[k, False, 0]}) for k, s in enumerate(inputs)]
    return Controller(
        name=name,
        period_s=period,
        inputs=tuple(ports),
        outputs=tuple(commands),
        blocks=tuple(blocks),
    )
