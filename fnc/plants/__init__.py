"""Plants, the scenarios that they run in, and measures of a run.

It uses `formats`, `models` and `base`.
"""

from fnc.plants.logs import respond, simulated_log
from fnc.plants.metrics import Metrics, measure
from fnc.plants.plant import Plant, as_plant
from fnc.plants.scenario import Change, Intent, RandomSteps, Scenario, Sine, Staircase

__all__ = [
    "Change",
    "Intent",
    "Metrics",
    "Plant",
    "RandomSteps",
    "Scenario",
    "Sine",
    "Staircase",
    "as_plant",
    "measure",
    "respond",
    "simulated_log",
]
