"""The choices in training. They are the keys of fnc.toml and the keywords of fnc.neural."""

from typing import Literal, Self

from pydantic import Field, model_validator

from fnc.base.schema import OneOrMore
from fnc.base.settings import Settings
from fnc.models.neural.layers import MAX_NEURONS
from fnc.models.neural.modules import Form

Routing = Literal["winner", "equal", "proportional"]
MAX_EPOCHS = 1_000_000
LEAST_RADIUS = 0.05


class RelationOptions(Settings):
    """How logic neurons learn. The weights R and the thresholds θ have their own rates."""

    solver: Literal["descent", "sanchez"] = "descent"
    rate: float = Field(1.0, gt=0, le=2)
    momentum: float = Field(0.05, ge=0, lt=1)
    threshold_rate: float = Field(0.1, ge=0, le=2)
    threshold_momentum: float = Field(0.05, ge=0, lt=1)
    epochs: int = Field(5000, ge=1, le=MAX_EPOCHS)


class Learning(Settings):
    method: Literal["auto", "lm", "momentum", "evolution"] = "auto"
    epochs: int | None = Field(None, ge=0, le=MAX_EPOCHS)
    rate: float = Field(0.2, gt=0, le=100)
    momentum: float = Field(0.9, ge=0, lt=1)
    ridge: float = Field(1e-6, ge=0, le=1)
    seed: int = Field(0, ge=0)


class NeuralOptions(Learning):
    terms: Literal["keep", "sigmoid"] = "keep"
    rules: Literal["keep", "modules", "memory"] = "keep"
    defuzzifier: Literal["keep", "centroid", "perceptron"] = "keep"
    form: Form = "min"
    samples: int = Field(13, ge=2, le=MAX_NEURONS)
    input_samples: int | None = Field(None, ge=2, le=MAX_NEURONS)
    hidden: int = Field(6, ge=1, le=64)
    relation: RelationOptions = Field(default_factory=RelationOptions)
    min_max: Routing = "winner"
    freeze: OneOrMore[str] = ()

    @model_validator(mode="after")
    def _check_stages(self) -> Self:
        has_modules = self.rules != "keep"
        needs = {
            "form": (self.rules == "memory", 'rules = "memory"'),
            "relation": (self.rules == "modules", 'rules = "modules"'),
            "input_samples": (has_modules, 'rules = "modules" or "memory"'),
            "samples": (has_modules or self.defuzzifier == "centroid", "modules or a centroid"),
            "hidden": (self.defuzzifier == "perceptron", 'defuzzifier = "perceptron"'),
        }
        for key, (is_met, need) in needs.items():
            if key in self.model_fields_set and not is_met:
                raise ValueError(f"'{key}' has no effect without {need}")
        return self


class ClusterOptions(Learning):
    radius: float = Field(0.5, ge=LEAST_RADIUS, le=2)
    most_rules: int = Field(12, ge=1, le=64)
    hidden: int = Field(3, ge=1, le=64)
