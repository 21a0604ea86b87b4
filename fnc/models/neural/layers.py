"""Layers of weighted neurons, and the two defuzzification networks."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fnc.base.arrays import Floats
from fnc.base.schema import Schema

MAX_NEURONS = 256  # of one layer

Weight = Annotated[float, Field(gt=-1e60, lt=1e60)]


def require_rectangle(rows: tuple[tuple[float, ...], ...]) -> None:
    if len({len(row) for row in rows}) != 1 or not rows[0]:
        raise ValueError("the rows of the weights must all have the same length, of one or more")


class Layer(Schema):
    """Neuron i gives activation(weights[i] · x + biases[i])."""

    activation: Literal["sigmoid", "linear"]
    weights: tuple[tuple[Weight, ...], ...] = Field(min_length=1, max_length=MAX_NEURONS)
    biases: tuple[Weight, ...]

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        require_rectangle(self.weights)
        if len(self.biases) != len(self.weights):
            raise ValueError(f"there are {len(self.weights)} neurons but {len(self.biases)} biases")
        return self

    @property
    def fan_in(self) -> int:
        return len(self.weights[0])

    def __call__(self, x: Floats) -> Floats:
        sums = x @ np.transpose(self.weights) + self.biases
        return sums if self.activation == "linear" else (1 + np.tanh(sums / 2)) / 2


class Perceptron(Schema):
    """Layers of sigmoid neurons, and then a last layer of one neuron."""

    kind: Literal["perceptron"] = "perceptron"
    layers: tuple[Layer, ...] = Field(min_length=1, max_length=8)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        for number, (layer, after) in enumerate(zip(self.layers, self.layers[1:], strict=False), 1):
            if layer.activation != "sigmoid":
                raise ValueError(f"layer {number} is hidden, so its neurons must be sigmoid")
            if after.fan_in != len(layer.biases):
                raise ValueError(
                    f"layer {number} has {len(layer.biases)} neurons, "
                    f"but layer {number + 1} reads {after.fan_in}"
                )
        if len(self.layers[-1].biases) != 1:
            raise ValueError("the last layer must have one neuron")
        return self

    @property
    def fan_in(self) -> int:
        return self.layers[0].fan_in

    def require(self, fan_in: int, activation: str, place: str) -> None:
        if self.fan_in != fan_in:
            raise ValueError(f"{place}: it reads {self.fan_in} values, but is given {fan_in}")
        if self.layers[-1].activation != activation:
            raise ValueError(f"{place}: its last neuron must be {activation}")

    def __call__(self, x: Floats) -> Floats:
        for layer in self.layers:
            x = layer(x)
        return x[:, 0]


class CentroidNetwork(Schema):
    """Two summing neurons, of which one has `positions` as its weights, and then their quotient."""

    kind: Literal["centroid"] = "centroid"
    positions: tuple[Weight, ...] = Field(min_length=1, max_length=MAX_NEURONS)

    def __call__(self, levels: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return levels @ np.array(self.positions) / levels.sum(axis=1)
