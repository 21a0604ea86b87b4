"""One step of any plant, for numba kernels. A closed loop is:

    world = scenario.world(plant)
    for k in range(len(world.sensed)):
        sense(world, k)
        world.commands[k] = controller(world.sensed[k])
        if not advance(world, k):
            break

after which `world.outputs` and `world.commands` hold the run. A world serves for one run.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import objmode

from fnc.base.arrays import Floats, Ints
from fnc.base.jit import inlined, kernel
from fnc.models import narx_step
from fnc.models.narx_arrays import NarxArrays
from fnc.plants.interpreter import interpret

LISTED, NARX, FUNCTION = range(3)
RUNAWAY = 1e100  # the bound of a state or an output that has none
FUNCTIONS: dict[int, Callable[[], None]] = {}  # the running Python plants, by their keys


class PlantArrays(NamedTuple):
    """A stage is the plant at first, or after a change. A channel is an input or a disturbance."""

    kind: int
    key: int  # in FUNCTIONS
    depth: int  # rows of history before the first sample
    order: int
    columns: Ints  # of history, for each channel
    input_table: Floats
    output_table: Floats
    turns: Floats  # (outputs, 2): the lower end of an angle, and its turn or else 0
    offsets: Floats  # (stages, 2): of the inputs, and of the outputs
    dead_zones: Floats  # (stages, inputs)
    delays: Ints  # (stages, channels)
    constants: Floats  # (stages, constants)
    words: Ints
    results: Ints  # the slots of the next state, and of the outputs
    narx: NarxArrays


class World(NamedTuple):
    """A plant in a scenario. From `loads` on, an array has a row for each sample."""

    plant: PlantArrays
    history: Floats  # (depth + samples + 1, columns): what the dynamics took and gave
    slots: Floats  # as `Motion.step` reads them; or a model's regressors, and then its outputs
    limits: Floats  # (inputs, 2)
    quanta: Floats  # of the outputs, and then of the disturbances, as is the noise
    rest: Floats  # the outputs at rest
    now: Floats  # the states and then the outputs, as the next two have them
    bounds: Floats  # (2, states + outputs): a run ends outside them
    extremes: Floats  # the least and the most so far
    loads: Floats  # what adds to each input, and then each disturbance
    noise: Floats
    gain: Floats
    stage: Ints
    sensed: Floats  # the references; then the readings of the outputs and of the disturbances
    outputs: Floats  # the true ones, with one more row than there are samples
    commands: Floats  # after the actuators' limits

    @property
    def references(self) -> Floats:
        return self.sensed[:, : self.sensed.shape[1] - len(self.quanta)]

    def held(self, samples: int, loads: Floats) -> "World":
        """What follows this world's whole run, with no noise and no further change of the plant."""
        past = self.history[-self.plant.depth - 1 :]
        return self._replace(
            history=np.pad(past, ((0, samples), (0, 0)), mode="edge"),
            loads=np.tile(loads, (samples, 1)),
            noise=np.zeros((samples, len(self.quanta))),
            gain=np.full(samples, self.gain[-1]),
            stage=np.full(samples, self.stage[-1]),
            sensed=np.tile(self.sensed[-1], (samples, 1)),
            outputs=np.tile(self.outputs[-1], (samples + 1, 1)),
            commands=np.zeros((samples, len(self.limits))),
        )


@inlined
def look_up(table: Floats, x: float) -> tuple[float, float]:
    """The value and the slope. The ends are held, and an empty table changes nothing."""
    low, high = 0, table.shape[1] - 1
    if high < 0 or x != x:
        return x, 1.0
    if x < table[0, 0] or x > table[0, high]:
        return table[1, 0 if x < table[0, 0] else high], 0.0
    while high - low > 1:
        middle = (low + high) // 2
        if x < table[0, middle]:
            high = middle
        else:
            low = middle
    slope = (table[1, high] - table[1, low]) / (table[0, high] - table[0, low])
    return table[1, low] + slope * (x - table[0, low]), slope


def _call(key: int) -> None:
    FUNCTIONS[key]()


@kernel(nogil=False)
def _python_step(key: int) -> None:
    with objmode():
        _call(key)


@inlined
def _feed(world: World, k: int) -> None:
    """Take the commands of sample k through the actuators, and into the history."""
    plant, stage, row = world.plant, world.stage[k], world.plant.depth + k
    for i in range(len(plant.columns)):
        v = world.loads[k, i]
        if i < len(world.limits):
            u = min(max(world.commands[k, i], world.limits[i, 0]), world.limits[i, 1])
            world.commands[k, i], half = u, plant.dead_zones[stage, i]
            u -= min(max(u, -half), half)
            v = look_up(plant.input_table, u + v)[0] - plant.offsets[stage, 0]
        # The next row too, as a model with a lag of 0 reads the input that is still being held.
        world.history[row, plant.columns[i]] = world.history[row + 1, plant.columns[i]] = v


@inlined
def _step(world: World, k: int) -> None:
    """Leave the dynamics' results in their slots."""
    plant, slots, stage = world.plant, world.slots, world.stage[k]
    row, first, width = plant.depth + k, plant.constants.shape[1], len(plant.columns)
    if plant.kind == NARX:
        outputs = len(plant.results)
        narx_step.step(plant.narx, world.history, row + 1, slots[:-outputs])
        for i in range(-outputs, 0):
            slots[i] = world.history[row + 1, i]
        return
    if k == 0 or stage != world.stage[k - 1]:
        for i in range(first):
            slots[i] = plant.constants[stage, i]
    for i in range(plant.order):
        slots[first + i] = world.now[i]
    for i in range(width):
        late, place = row - plant.delays[stage, i], first + plant.order + i
        slots[place], slots[place + width] = world.history[late, i], world.history[late - 1, i]
    if plant.kind == LISTED:
        interpret(plant.words, slots)
    else:
        _python_step(plant.key)


@inlined
def observed(world: World, k: int, i: int, w: float) -> float:
    """Output i, from what the dynamics gave."""
    plant = world.plant
    y = look_up(plant.output_table, w)[0] + plant.offsets[world.stage[k], 1]
    if world.gain[k] != 1:
        y = world.rest[i] + world.gain[k] * (y - world.rest[i])
    return _turned(plant.turns, i, y)


@inlined
def _turned(turns: Floats, i: int, y: float) -> float:
    return turns[i, 0] + (y - turns[i, 0]) % turns[i, 1] if turns[i, 1] else y


@inlined
def sense(world: World, k: int) -> None:
    """Put what the sensors read at sample k in `sensed`."""
    outputs, first = len(world.rest), world.sensed.shape[1] - len(world.quanta)
    for i in range(len(world.quanta)):
        true = (
            world.outputs[k, i] if i < outputs else world.loads[k, len(world.limits) + i - outputs]
        )
        value, quantum = true + world.noise[k, i], world.quanta[i]
        value = np.rint(value / quantum) * quantum if quantum else value
        world.sensed[k, first + i] = _turned(world.plant.turns, i, value) if i < outputs else value


@inlined
def advance(world: World, k: int) -> bool:
    """Send `commands[k]`. False if the plant is then outside its bounds."""
    _feed(world, k)
    _step(world, k)
    plant, is_within = world.plant, True
    for i in range(len(world.now)):
        value = world.slots[plant.results[i]]
        if i >= plant.order:
            world.history[plant.depth + k + 1, i - len(world.now)] = value
            value = world.outputs[k + 1, i - plant.order] = observed(
                world, k, i - plant.order, value
            )
        world.now[i] = value
        world.extremes[0, i] = min(world.extremes[0, i], value)
        world.extremes[1, i] = max(world.extremes[1, i], value)
        is_within &= world.bounds[0, i] <= value <= world.bounds[1, i]
    return is_within


@inlined
def drive(world: World) -> int:
    """Run on `commands` as they are, whatever the bounds. It gives the samples that were finite."""
    for k in range(len(world.commands)):
        sense(world, k)
        if not advance(world, k):
            for value in world.now:
                if not abs(value) < np.inf:
                    return k + 1
    return len(world.commands)


@inlined
def _encode(world: World, k: int, ports: Floats, words: Any) -> None:
    """Put the input codes of sample k in `words[0]`.

    A row of `ports` is an offset, a scale, the least and the greatest code, the least and the
    greatest sound reading, the code for any other, the codes in a turn or 0, and the column of
    `sensed`.
    """
    for i in range(len(ports)):
        offset, scale, least, most, low, high, no_reading, modulus, column = ports[i]
        value = world.sensed[k, int(column)]
        code = np.rint((value - offset) / scale)
        code = least + (code - least) % modulus if modulus else min(max(code, least), most)
        words[0, i] = code if low <= value <= high else no_reading


@kernel
def close_fixed(
    world: World,
    execute: Any,
    arguments: Any,
    ports: Floats,
    drives: Floats,
    states: Ints,
    first: int,
    end: int,
) -> int:
    """Run from sample `first`, under the integer reference's `execute` and its arguments.

    Returns the sample at which it stopped: `end`, unless the plant left its bounds. A row of
    `drives` is the offset, the scale and the place of the output that one input takes. Each row of
    `states` takes the reference's results at the end of an equal part of the run.
    """
    code, memory, inputs, cases, outputs, results = arguments
    part = 0
    for k in range(first, end):
        sense(world, k)
        _encode(world, k, ports, cases)
        execute(code, memory, inputs, cases, outputs, results)
        for i in range(len(drives)):
            world.commands[k, i] = results[0, int(drives[i, 2])] * drives[i, 1] + drives[i, 0]
        if not advance(world, k):
            return k + 1
        if (k + 1) * len(states) >= (part + 1) * end:
            for i in range(states.shape[1]):
                states[part, i] = results[0, i]
            part += 1
    return end
