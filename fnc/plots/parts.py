"""Which part of a model a picture shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.models.dynamic import Controller
from fnc.models.dynamic.blocks import Static
from fnc.models.fuzzy import FuzzySystem
from fnc.models.inference import infer
from fnc.models.kinds import Model
from fnc.models.narx import Narx
from fnc.models.neural import DecisionTable, FuzzyNetwork
from fnc.models.static import StaticModel

# Points along an input. The gaps are prime in number, so as not to keep step with a table's.
_ALONG_ONE, _ALONG_TWO, _ALONG_TWO_IF_LARGE = 998, 68, 24
_LARGE = 5000  # rules times inputs


def static_part(model: Model) -> StaticModel | None:
    """The model itself, a plant's map, or a controller's block with the most conclusions."""
    if isinstance(model, Narx):
        return model.system
    if not isinstance(model, Controller):
        return model.original if isinstance(model, DecisionTable) else model
    found = [static_part(block.model) for block in model.blocks if isinstance(block, Static)]
    return max(filter(None, found), key=_conclusions, default=None)


def _conclusions(model: StaticModel) -> int:
    return sum(len(rule.then) for rule in getattr(model, "rules", ()))


def rule_base(model: Model) -> FuzzySystem | None:
    part = static_part(model)
    if isinstance(part, FuzzyNetwork):
        return part.system
    return part if isinstance(part, FuzzySystem) else None


def require_static(model: Model) -> StaticModel:
    if (part := static_part(model)) is None:
        raise InputError(f"'{model.name}' has no block that maps inputs to outputs, to be drawn")
    return part


def answers(model: StaticModel, x: Floats) -> Floats:
    """The outputs for each row on its own; NaN where no rule fires."""
    if isinstance(model, DecisionTable):
        return answers(model.original, x)
    if isinstance(model, FuzzySystem):
        found = infer(model, x)
        return np.where(found.fired, found.values, np.nan)
    return np.where(np.isnan(model.answers(x)), np.nan, model.evaluate(x, in_time=False))


@dataclass(frozen=True)
class Slice:
    """A line or a plane through the inputs' box. The other inputs stay at `centre`."""

    inputs: list[int]
    ticks: list[Floats]
    centre: Floats

    @property
    def points(self) -> Floats:
        grids = np.meshgrid(*self.ticks)
        points = np.tile(self.centre, (grids[0].size, 1))
        points[:, self.inputs] = np.column_stack([grid.ravel() for grid in grids])
        return points

    def shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape([len(ticks) for ticks in reversed(self.ticks)])


def slice_of(model: StaticModel, data: Floats | None = None) -> Slice:
    """Along the two inputs that matter most, through the data's median or the box's middle."""
    low, high = np.array([signal.range for signal in model.inputs]).T
    centre = (low + high) / 2 if data is None or not len(data) else np.median(data, axis=0)
    centre, chosen = centre.clip(low, high), list(range(len(low)))
    if len(chosen) > 2:
        chosen = sorted(np.argsort(-_influence(model, centre), kind="stable")[:2].tolist())
    is_large = len(getattr(model, "rules", ())) * len(low) > _LARGE
    count = _ALONG_ONE if len(chosen) == 1 else _ALONG_TWO_IF_LARGE if is_large else _ALONG_TWO
    return Slice(chosen, [np.linspace(low[i], high[i], count) for i in chosen], centre)


def _influence(model: StaticModel, centre: Floats) -> Floats:
    """How far the outputs move, in spans, along each input from the centre."""
    sweeps = np.tile(centre, (len(centre), 9, 1))
    for index, signal in enumerate(model.inputs):
        sweeps[index, :, index] = np.linspace(*signal.range, 9)
    values = answers(model, sweeps.reshape(-1, len(centre))).reshape(len(centre), 9, -1)
    moves = np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1)
    return np.nansum(moves / [output.span for output in model.outputs], axis=1)
