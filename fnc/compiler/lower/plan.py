"""The choices that a lowering is given. fnc.compiler.accuracy.sizing searches among them."""

from dataclasses import dataclass, field

from fnc.compiler.ports import Port
from fnc.models.kinds import StaticModel

NARROW_GRADE, NARROW_VALUE, WIDE = 16, 15, 30  # bits: the product of two fits in 32, or in 64


class OutOfReachError(Exception):
    """This plan cannot hold the model; a wider one may."""


@dataclass(frozen=True)
class Survey:
    """What a study of the float model showed. One entry for each output."""

    reach: tuple[tuple[float, float], ...]
    weakest: tuple[float, ...]  # the output's strongest rule is nowhere weaker


@dataclass(frozen=True)
class Plan:
    survey: Survey
    tolerance: float  # a fraction of each output's span
    accuracy: float  # the same, for each single table
    grade_bits: int = NARROW_GRADE
    logarithmic: bool = False
    deep_feet: bool = False  # logarithms follow a term to its foot, past what 30 bits hold
    lean: bool = False  # sums and tables give up some digits, for speed
    exact_grades: bool = False  # grades to the last bit, whatever the accuracy
    tabulated: bool = False  # a table of the outputs in place of the rules; for one input
    speed_weight: float = 1  # how much flash a saving in time is worth, against the usual
    wide_outputs: frozenset[int] = frozenset()
    trims: tuple[int, ...] = ()  # counts added to each output, to make zero give zero

    def value_bits(self, output: int) -> int:
        """Bits of an output's magnitude, so without the sign."""
        return WIDE if output in self.wide_outputs else NARROW_VALUE


@dataclass(frozen=True)
class SizedBlock:
    """A static model as it was sized on its own."""

    model: StaticModel
    inputs: tuple[Port, ...]
    plan: Plan


@dataclass(frozen=True)
class DiagramPlan(Plan):
    """Wide grades stand for wide arithmetic, and `lean` for long sums of 16-bit products."""

    blocks: dict[str, SizedBlock] = field(default_factory=dict)
