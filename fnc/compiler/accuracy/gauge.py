"""Errors as the tolerance defines them, alike for a single point and for a step of a run."""

from collections.abc import Callable, Sequence

import numpy as np

from fnc.base.arrays import Bools, Floats, Ints
from fnc.compiler.ports import Port
from fnc.models.signals import HasPorts

_ROUNDING_QUANTILE = 0.99  # leaves out the jumps, which are thin


class Gauge:
    """`ports` are those of the outputs. Values are (rows, outputs), and errors are shares."""

    def __init__(self, model: HasPorts, ports: tuple[Port, ...], tolerance: float) -> None:
        self.ports, self.tolerance = ports, tolerance
        self.middles, self.spans = np.array([(o.middle, o.span) for o in model.outputs]).T

    def scales(self, values: Floats) -> Floats:
        """What the tolerance is a share of: the span, or the distance from its middle."""
        return np.maximum(self.spans, np.abs(values - self.middles))

    def delivered(self, values: Floats) -> Floats:
        """C has no NaN, and a port that the user states ends where its counts do."""
        ends = [(port.min, port.max) if port.stated else (-np.inf, np.inf) for port in self.ports]
        return np.where(np.isnan(values), self.middles, values).clip(*np.array(ends).T)

    def whole_error(self, given: Floats, expected: Floats, judged: float) -> float:
        """The worst error with nothing taken off for a stated port's rounding.

        Whatever is further outside than the worst `judged` error lies at a jump.
        """
        gaps = np.abs(given - expected) / self.scales(expected)
        return float(gaps[self.errors(given, expected) <= judged].max(initial=judged))

    def outside(self, given: Floats, low: Floats, high: Floats) -> Floats:
        """How far values lie outside bounds, beyond the half count of a stated port."""
        half_counts = [abs(port.scale) / 2 if port.stated else 0 for port in self.ports]
        nearest = given.clip(low, high)
        return np.maximum(np.abs(given - nearest) - half_counts, 0) / self.scales(nearest)

    def errors(self, given: Floats, expected: Floats) -> Floats:
        return self.outside(given, expected, expected)

    def excuses(
        self, errors: Floats, jumps_at: Callable[[Ints], Ints | Bools], most_rows: float = np.inf
    ) -> Ints:
        """The jump that excuses each error, or zero. `jumps_at` names those of some rows.

        That is slow, so only errors beyond half the tolerance are looked into. If more than
        `most_rows` have one, none is excused.
        """
        found, is_large = np.zeros(errors.shape, np.int64), errors > self.tolerance / 2
        rows = np.flatnonzero(is_large.any(axis=1))
        if 0 < len(rows) <= most_rows:
            found[rows] = np.where(is_large[rows], jumps_at(rows), 0)
        return found

    def input_rounding(
        self,
        values: Callable[[Floats], Floats],
        x: Floats,
        inputs: Sequence[Port],
        rng: np.random.Generator,
    ) -> float:
        """How far the float model's `values` move when each input of `x` moves by half a code."""
        halves = rng.choice([-0.5, 0.5], x.shape) * [port.scale for port in inputs]
        here, nearby = values(x), values(x + halves)
        moves = (np.abs(nearby - here) / self.scales(here)).max(axis=1)
        return float(np.quantile(moves, _ROUNDING_QUANTILE))
