"""The bisector and the maxima, as the stage after rule modules."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fnc.base.arrays import Floats
from fnc.base.schema import Schema
from fnc.models.fuzzy import Conclusion, FuzzySystem, Input, Is, Output, Rule, Term
from fnc.models.neural.layers import MAX_NEURONS, Weight


class ClassicalDefuzzifier(Schema):
    kind: Literal["classical"] = "classical"
    method: Literal["bisector", "mom", "som", "lom"]
    by_magnitude: bool = False
    positions: tuple[Weight, ...] = Field(min_length=2, max_length=MAX_NEURONS)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if (np.diff(self.positions) <= 0).any():
            raise ValueError("the positions must rise")
        return self

    @cached_property
    def system(self) -> FuzzySystem:
        """Its inputs are the levels, each of which fires the singleton at its position."""
        numbers, itself = range(len(self.positions)), Term(name="on", shape="lins", params=(0, 1))
        output = Output(
            name="value",
            range=(self.positions[0], self.positions[-1]),
            terms=tuple(
                Term(name=f"{y:.4g}", shape="singleton", params=(y,)) for y in self.positions
            ),
            method=self.method,
            by_magnitude=self.by_magnitude,
        )
        return FuzzySystem(
            name=self.method,
            inputs=tuple(Input(name=f"level {k}", range=(0, 1), terms=(itself,)) for k in numbers),
            outputs=(output,),
            rules=tuple(
                Rule(when=Is(variable=k, term=0), then=(Conclusion(output=0, term=k),))
                for k in numbers
            ),
        )

    def __call__(self, levels: Floats) -> Floats:
        return self.system.evaluate(levels)[:, 0]
