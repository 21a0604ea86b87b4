"""Which input holds a plant at each level of its output."""

from dataclasses import dataclass

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.plants.curves import through
from fnc.plants.packing import Packed
from fnc.plants.plant import Plant
from fnc.training.identification.operating import drifts

Span = tuple[float, float]

_LEVELS, _INPUTS = 513, 257  # the grid that roots are sought on; odd, so that it has the middles
_HEADROOM = 0.02  # of the actuator's span, kept free at each end
_HEADROOM_IF_UNSTABLE = 0.35  # an unstable plant is lost once its actuator saturates


@dataclass(frozen=True)
class Equilibria:
    """By rising output. `inner` is the output before its curve and offset."""

    inputs: Floats
    outputs: Floats
    inner: Floats
    ends: Span  # the actuator's limits; moving from the first to the second raises the output
    reach: Span  # of the output, as far as is known
    notes: tuple[str, ...]


def find(plant: Plant, packed: Packed) -> Equilibria:
    if not np.isfinite(plant.limits).all():
        raise InputError("the actuator's limits are needed: give the plant an input_range")
    u = np.linspace(*plant.limits, _INPUTS)
    v = through(packed.arrays.input_table, u) - plant.input_offset
    inner_reach, headroom = _inner_reach(plant, v)
    outputs, inner, reach = _levels(plant, packed, inner_reach)
    rise = _rise(plant, packed, v, inner) * np.sign(inner[-1] - inner[0])
    crossing = np.diff(np.sign(rise), axis=1)
    if (crossing < 0).any(axis=1).sum() > (crossing > 0).any(axis=1).sum():
        u, rise = u[::-1], rise[:, ::-1]
    place = _roots(rise)
    kept = np.flatnonzero(np.abs(place / (_INPUTS - 1) - 0.5) <= 0.5 - headroom)
    if len(kept) < 4:
        raise InputError(
            f"the loop cannot be stabilised: no input from {u.min():g} to {u.max():g} holds the "
            f"output still between {outputs[0]:g} and {outputs[-1]:g}, with room left to correct it"
        )
    first, last = _unfolded(rise[kept], place[kept])
    notes = []
    if (first, last) != (0, _INPUTS - 1):
        low, high = sorted((u[first], u[last]))
        notes.append(f"the plant's gain changes sign, so the command stays in {low:g} to {high:g}")
    if plant.output_range and kept[-1] - kept[0] < 0.8 * _LEVELS:
        low, high = outputs[kept[[0, -1]]]
        notes.append(f"the actuator can hold only the references from {low:.4g} to {high:.4g}")
    inputs = np.interp(place[kept], np.arange(_INPUTS), u)
    ends = float(u[first]), float(u[last])
    return Equilibria(inputs, outputs[kept], inner[kept], ends, reach, tuple(notes))


def _at_rest(plant: Plant) -> tuple[float, float]:
    """The numerator and the monic denominator of linear dynamics, at z = 1."""
    sampled = plant.sampled()
    gap, push = np.eye(len(sampled.a)) - sampled.a, sampled.now + sampled.before
    at_one, beside = (
        np.linalg.det(np.block([[side, -push[:, None]], [sampled.c, sampled.d]]))
        for side in (gap, gap + 1e-3 * np.eye(len(gap)))
    )
    if abs(at_one) <= 1e-9 * abs(beside):
        raise InputError(
            "the loop cannot be stabilised: a steady input has no lasting effect on the output "
            "(the plant has a zero at s = 0, or z = 1), so no reference can be held"
        )
    return at_one, 0.0 if sampled.integrates else np.linalg.det(gap)


def _inner_reach(plant: Plant, v: Floats) -> tuple[Span, float]:
    if plant.narx:
        return plant.narx.logged.output_range, _HEADROOM
    numerator, denominator = _at_rest(plant)
    if not denominator:
        if plant.output_range is None:
            raise InputError(
                "the plant integrates, so its references need a range: give it an output_range"
            )
        return (-np.inf, np.inf), _HEADROOM
    low, high = sorted(numerator / denominator * np.array([v.min(), v.max()]))
    is_unstable = np.abs(np.linalg.eigvals(plant.sampled().a)).max(initial=0) > 1 + 1e-9
    return (
        low,
        high,
    ), _HEADROOM_IF_UNSTABLE if is_unstable and not plant.output_range else _HEADROOM


def _levels(plant: Plant, packed: Packed, inner_reach: Span) -> tuple[Floats, Floats, Span]:
    """Even levels of the output, the inner value of each, and the output's reach."""
    table = packed.arrays.output_table
    reach = np.sort(through(table, np.array(inner_reach))) + plant.output_offset
    low, high = plant.output_range or reach
    outputs = np.linspace(low, high, _LEVELS)
    inner = outputs - plant.output_offset
    if table.size:
        x = np.unique(np.clip(table[0], *inner_reach))
        y = through(table, x)
        if np.diff(y).min(initial=0) < 0 < np.diff(y).max(initial=0):
            raise InputError("output_curve must only rise, or only fall, where the plant can reach")
        y, firsts = np.unique(y, return_index=True)
        inner = np.interp(inner, y, x[firsts])
    return outputs, inner, (float(reach[0]), float(reach[1]))


def steady_points(plant: Plant, packed: Packed, v: Floats, inner: Floats) -> Floats:
    """An identified model's inputs and output, for each pair of steady values."""
    assert plant.narx
    points = np.tile(packed.rest_row[: len(plant.narx.rest)], (len(v), 1))
    points[:, plant.driven], points[:, -1] = v, inner
    return points


def _rise(plant: Plant, packed: Packed, v: Floats, inner: Floats) -> Floats:
    """As (levels, inputs): where a steady input sends an output that has been steady."""
    if plant.narx:
        inputs, levels = (grid.ravel() for grid in np.meshgrid(v, inner))
        moves = drifts(plant.narx, steady_points(plant, packed, inputs, levels))
        return moves.reshape(len(inner), len(v))
    numerator, denominator = _at_rest(plant)
    return numerator * v - denominator * inner[:, None]


def _roots(rise: Floats) -> Floats:
    """In each row, the fractional column of the steepest rise through zero, or NaN."""
    below, above = rise[:, :-1], rise[:, 1:]
    steepness = np.where((below <= 0) & (above > 0), above - below, 0.0)
    rows, columns = np.arange(len(rise)), steepness.argmax(axis=1)
    best = steepness[rows, columns]
    return columns - below[rows, columns] / np.where(best > 0, best, np.nan)


def _unfolded(rise: Floats, place: Floats) -> tuple[int, int]:
    """The columns to stay within: past a fold, an integrator would lock at the actuator's limit."""
    first, last = 0, _INPUTS - 1
    top, bottom = int(place.max()) + 1, int(place.min())
    if rise[-1, top:].min() < 0 and rise[-1, top:].max() > 0:
        last = top + int(rise[-1, top:].argmax())
    if rise[0, : bottom + 1].max() > 0 and rise[0, : bottom + 1].min() < 0:
        first = int(rise[0, : bottom + 1].argmin())
    return first, last
