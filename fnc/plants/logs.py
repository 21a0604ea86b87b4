"""Open-loop runs, and simulated logs."""

import numpy as np
from numpy.typing import ArrayLike

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.plants.plant import Plant
from fnc.plants.scenario import Scenario


def respond(plant: Plant, commands: ArrayLike) -> Floats:
    """The output at each sample, from rest. It is read before that sample's command acts.

    Args:
        plant: As `as_plant` gives it.
        commands: The plant's input at each sample, in its own unit.
    """
    from fnc.plants.stepping import drive

    commands = np.array(commands, float).ravel()
    outputs = np.empty(len(commands))
    drive(Scenario(duration_s=1).world(plant, len(commands)), commands, outputs)
    return outputs


def simulated_log(plant: Plant, scenario: Scenario) -> dict[str, Floats]:
    """The columns time (in seconds), u and y of a run with no controller.

    Args:
        plant: As `as_plant` gives it.
        scenario: Its reference is the command, and its noise is added to y.
    """
    from fnc.plants.stepping import drive

    world = scenario.world(plant)
    commands, measurements = world.reference, np.empty(len(world.reference))
    times: Floats = np.arange(len(commands), dtype=float) * plant.period
    if isinstance(scenario.reference, tuple):
        commands[times + 1e-6 * plant.period < scenario.reference[0][0]] = plant.rest_input
    drive(world, commands, measurements)
    if not np.isfinite(measurements).all():
        raise InputError("the plant's output grows without bound when no controller holds it")
    return {"time": times, "u": world.command, "y": measurements}
