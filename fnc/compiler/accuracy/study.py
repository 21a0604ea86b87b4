"""What sizing and verification need to know of a float model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.compiler.ir.proof import Proof
from fnc.compiler.lower.interface import Lowered
from fnc.compiler.lower.plan import WIDE, Plan, Survey
from fnc.compiler.ports import Port
from fnc.models.kinds import Model
from fnc.models.probes import lattice
from fnc.models.search import extremes
from fnc.models.signals import HasPorts

JUMPS = (
    "",
    "the rim of a coverage hole",
    "a tie between maxima, or a gap at the bisector",
    "a formula that reads an output whose default is NaN",
)
RIM, TIE, UNDEFINED = 1, 2, 3
_PROBES = 3000


@dataclass(frozen=True)
class Sized:
    """A simplified program, its proof, and the plan that it came from."""

    lowered: Lowered
    proof: Proof
    plan: Plan


@dataclass(frozen=True)
class Miss:
    """A plan that passed its trial and then failed the audit, worst at these input codes."""

    plan: Plan
    codes: Ints


Sizer = Callable[[Model, float], Sized]


class Study:
    """This much suits any smooth model. Kinds that know more extend it."""

    has_curve_form = False  # whether its lowering heeds `Plan.tabulated`

    def __init__(self, model: Model) -> None:
        self.model = model

    def sized(self, tolerance: float, size: Sizer, misses: Sequence[Miss]) -> Sized | None:
        """A kind that is made of other models can `size` those and assemble the whole itself."""
        return None

    def values(self, x: Floats) -> Floats:
        """The outputs for each row on its own."""
        return self.model.evaluate(x)

    def marks(self) -> list[Floats]:
        """For each input, the values at which the model bends or jumps, in order."""
        return [np.array(signal.range) for signal in self.model.inputs]

    def spots(self) -> list[Floats]:
        """Groups of inputs where errors may be large, in regions too small for a sample to meet."""
        return [self._extremes]

    def survey(self) -> Survey:
        values = self.values(self._extremes)
        reach = zip(
            np.nanmin(values, axis=0).tolist(), np.nanmax(values, axis=0).tolist(), strict=True
        )
        return Survey(tuple(reach), (1.0,) * len(self.model.outputs))

    @cached_property
    def _extremes(self) -> Floats:
        """Where a search finds each output lowest and highest."""
        low, high = np.array([signal.range for signal in self.model.inputs]).T
        rng = np.random.default_rng(0)
        x = np.vstack(
            [lattice(self.marks(), _PROBES, rng), rng.uniform(low, high, (_PROBES, len(low)))]
        )
        return extremes(self.values, x, low, high, rng)

    def plans(self, narrow: Plan) -> Iterator[Plan]:
        """The widths to try, cheapest first."""
        yield narrow
        every_output = frozenset(range(len(self.model.outputs)))
        yield replace(narrow, grade_bits=WIDE, wide_outputs=every_output)

    def word_bits(self, plan: Plan) -> int:
        return 32 if plan.wide_outputs else 16

    def monotone_outputs(self) -> list[int]:
        return []

    def jumps(self, x: Floats, given: Floats, gauge: "Gauge") -> Ints:
        """For each given value, the index in JUMPS of what excuses it."""
        return np.zeros(given.shape, np.int64)


class Gauge:
    """Measures errors as the tolerance defines them."""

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
        return float(gaps[self.outside(given, expected, expected) <= judged].max(initial=judged))

    def outside(self, given: Floats, low: Floats, high: Floats) -> Floats:
        """How far values lie outside bounds, beyond the half count of a stated port."""
        half_counts = [abs(port.scale) / 2 * port.stated for port in self.ports]
        nearest = given.clip(low, high)
        return np.maximum(np.abs(given - nearest) - half_counts, 0) / self.scales(nearest)
