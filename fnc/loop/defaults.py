"""The references, the hold and the scenario of a loop whose user states none."""

import numpy as np

from fnc.models.dynamic.controller import Controller
from fnc.plants import Plant, Scenario, Staircase, respond

_STAIRS = (0.3, 0.5, 0.8, 0.2)  # shares of the references' range
_TRIALS = (4000, 40_000)  # samples of a step response
_SHORTEST_HOLD, _UNSETTLED_HOLD, _LONGEST_HOLD = 100, 2000, 10_000  # samples


def reference_range(model: Controller, plant: Plant) -> tuple[float, float]:
    """The controller's range, as far as the plant is known to reach."""
    ranges = {signal.name: signal.range for signal in model.inputs}
    low, high = ranges.get("reference") or ranges["measurement"]
    known = plant.output_range or (plant.narx.logged.output_range if plant.narx else (low, high))
    shared = max(low, known[0]), min(high, known[1])
    return shared if shared[0] < shared[1] else (low, high)


def hold_samples(model: Controller, plant: Plant) -> int:
    """Twice as long as the plant takes to answer a step."""
    least, most = model.outputs[0].range
    away = least if plant.rest_input > (least + most) / 2 else most
    for trial in _TRIALS:
        with np.errstate(all="ignore"):
            y = respond(plant, np.full(trial, (plant.rest_input + away) / 2))
            moving = np.flatnonzero(np.abs(y - y[-1]) > 0.02 * np.ptp(y))
        if len(moving) and moving[-1] < 0.8 * trial:
            return int(np.clip(2 * moving[-1], _SHORTEST_HOLD, _LONGEST_HOLD))
    return _UNSETTLED_HOLD


def default_scenarios(model: Controller, plant: Plant) -> dict[str, Scenario]:
    low, high = reference_range(model, plant)
    levels = tuple(low + share * (high - low) for share in _STAIRS)
    stairs = Staircase(levels=levels, hold_s=hold_samples(model, plant) * plant.period)
    return {"staircase": Scenario(reference=stairs)}
