"""Network-driven reasoning: a network for each rule's membership, and one that combines them."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fnc.base.arrays import Floats
from fnc.models.neural.base import NetworkModel
from fnc.models.neural.layers import MAX_NEURONS, Layer, Perceptron


class ClusterNetworks(NetworkModel):
    kind: Literal["clusters"] = "clusters"
    memberships: tuple[Perceptron, ...] = Field(min_length=1, max_length=MAX_NEURONS)
    combiner: Layer

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        for number, network in enumerate(self.memberships, 1):
            network.require(len(self.inputs), "sigmoid", f"the network of rule {number}")
        rules, outputs = len(self.memberships), len(self.outputs)
        given = self.combiner.activation, len(self.combiner.biases), self.combiner.fan_in
        if given != ("linear", outputs, rules):
            raise ValueError(f"the combiner needs {outputs} linear neuron(s) of {rules} weight(s)")
        return self

    def strengths(self, x: Floats) -> Floats:
        """How far each row belongs to each rule, as (rows, rules)."""
        return np.column_stack([network(x) for network in self.memberships])

    def answers(self, x: Floats) -> Floats:
        return self.combiner(self.strengths(x))
