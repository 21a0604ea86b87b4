"""Rule modules: for each rule, logic neurons whose outputs sample the set that it concludes."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fnc.base.arrays import Floats
from fnc.base.schema import Schema
from fnc.models.fuzzy import Index
from fnc.models.neural.layers import MAX_NEURONS, require_rectangle
from fnc.models.norms import NORMS

Form = Literal["min", "product"]
Grade = Annotated[float, Field(ge=0, le=1)]


def compose(sets: Floats, relation: Floats, inner: str = "min", outer: str = "max") -> Floats:
    """Each row of `sets` through a relation of (lines, neurons). By default, max-min."""
    result = np.zeros((len(sets), relation.shape[1]))
    for line, weights in zip(sets.T, relation, strict=True):
        result = NORMS[outer](result, NORMS[inner](line[:, None], weights))
    return result


class Half(Schema):
    """The relation R for one premise, without its rows of zeros: row 0 is for line `first`."""

    input: Index
    first: Index
    weights: tuple[tuple[Grade, ...], ...] = Field(min_length=1)

    @property
    def lines(self) -> range:
        return range(self.first, self.first + len(self.weights))


class Module(Schema):
    """One rule: the min of its halves, or θ if that is more. Its neurons run from `first`."""

    rule: Index
    first: Index
    halves: tuple[Half, ...] = Field(min_length=1)
    thresholds: tuple[Grade, ...]

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        require_rectangle((self.thresholds, *(row for half in self.halves for row in half.weights)))
        return self

    @property
    def neurons(self) -> slice:
        return slice(self.first, self.first + len(self.thresholds))


class Modules(Schema):
    """The modules of one output, joined by max into `neurons` levels."""

    form: Form = "min"
    neurons: int = Field(ge=2, le=MAX_NEURONS)
    modules: tuple[Module, ...] = Field(min_length=1)

    def operators(self, is_sampled: bool) -> tuple[str, str]:
        """The inner and outer operator. Between two samples, a sum of products interpolates."""
        return ("product", "sum") if is_sampled else (self.form, "max")

    def levels(self, lines: list[Floats], is_sampled: bool) -> Floats:
        """`lines` holds (rows, lines) for each input that a module reads."""
        rows = len(lines[self.modules[0].halves[0].input])
        levels, operators = np.zeros((rows, self.neurons)), self.operators(is_sampled)
        for module in self.modules:
            halves = [
                compose(lines[half.input][:, half.lines], np.array(half.weights), *operators)
                for half in module.halves
            ]
            own = np.maximum(np.min(halves, axis=0), module.thresholds)
            np.maximum(levels[:, module.neurons], own, out=levels[:, module.neurons])
        return levels
