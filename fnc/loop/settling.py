"""What becomes of a loop whose reference is held, with no noise.

The hold goes on in windows, each as long as all before it. A loop that has come to rest ends it
early. One that looks bad is given the longest hold, so that a slow recovery is not failed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Bools, Floats, Ints
from fnc.loop.controllers import FixedLoop
from fnc.loop.running import Trace
from fnc.plants import Plant, Scenario
from fnc.plants.stepping import World

MOST_SWING = 0.05  # of the references' span, from peak to peak
_STILL = 0.001  # of that span: a movement that the default tolerance would hide
_FAR = 1000  # spans, or first errors: no transient of a stable loop goes so far
_STEADY = 1.02  # a limit cycle's swing changes by less than this factor from window to window
_DECAYING = 0.9  # a swing that falls by this factor in each window is dying out
_GROWING = 1.5  # a steady drift doubles in each window, and an approach to a level does not
_EXPLODING = 5  # a ramp doubles in each window, and even a steady acceleration only quadruples
_FEWEST_CROSSINGS = 2  # a window with fewer holds less than one swing
_SLOWEST_LOOP = 2**22  # samples, past which no hold is doubled: that bounds the memory


class Behaviour(Enum):
    BOUNDED = auto()  # at rest, in a small cycle, or on its way to one of them
    SWINGS = auto()
    RUNS_AWAY = auto()


class Lengths(NamedTuple):
    """Of a hold, in samples."""

    first: int  # the first window
    usual: int  # for a loop that neither comes to rest nor looks bad
    longest: int
    if_swinging: int  # the longest, unless the loop is meant to swing


class HoldWindow(NamedTuple):
    travel: float  # of the output, from its least to its most
    swing: float  # the part of that which it goes both ways
    error: float  # the largest
    crossings: int  # of the middle of its travel
    drifts: bool  # the output, or some part of the controller's state, moves only one way


@dataclass(frozen=True)
class Ending:
    """Of the output that looks worst."""

    behaviour: Behaviour
    samples: int  # of the whole hold
    name: str
    span: float
    level: float  # its reference, or its rest
    output: float  # at the end
    swing: float  # in the last window
    loads: Floats  # as a world has them
    command_travel: float  # the largest of any, from its least to its most, in the whole hold
    sensor_failed: bool  # in the last window, by the controller's `valid`
    trace: Trace  # the last window's last sample, with the extremes of the whole hold
    hidden: str | None  # a state that grows ever faster

    @property
    def error(self) -> float:
        return self.level - self.output

    @property
    def command(self) -> float:
        return float(self.trace.command[-1])


def hold(
    loop: FixedLoop, scenario: Scenario, plant: Plant, spans: Mapping[str, float], lengths: Lengths
) -> Ending:
    """Run a scenario from init, and then hold its last references and its lasting loads."""
    loop.reset()
    world, plant = scenario.world(plant), plant.varied(scenario.parameters)
    trace, loads = loop.run(world, plant), _lasting_loads(scenario, plant, world)
    levels = trace.rest | {name: float(each[-1]) for name, each in trace.targets.items()}
    far = {n: _FAR * max(span, abs(trace.rest[n] - levels[n])) for n, span in spans.items()}
    windows: dict[str, list[HoldWindow]] = {name: [] for name in spans}
    samples, commands = 0, []
    reaches: list[Floats] = []
    is_bounded = np.array([bool(each.bounds) for each in plant.signals.states.values()], bool)
    while True:
        given = world.commands[: len(trace.command)]
        commands += [given.min(axis=0), given.max(axis=0)]
        reaches.append(np.ptp(world.extremes, axis=0)[: len(plant.signals.states)])
        last, found = {}, {}
        for name, span in spans.items():
            output = trace.followed(name)
            windows[name].append(_window(output, levels[name], loop.states, span))
            last[name], found[name] = (
                float(output[-1]),
                _behaviour(windows[name][1:], span, samples, lengths),
            )
            if trace.early_end or not abs(last[name] - levels[name]) < far[name]:
                found[name] = Behaviour.RUNS_AWAY
        hidden, may_explode = _exploding(reaches[1:])
        if hidden is not None and all(each is Behaviour.BOUNDED for each in found.values()):
            found = dict.fromkeys(spans, Behaviour.RUNS_AWAY)
        # A state may creep to its bounds long after the outputs have come to rest.
        creeps = samples < lengths.longest and _creeps(reaches, is_bounded)
        bad = [name for name in spans if found[name] not in (None, Behaviour.BOUNDED)]
        if bad or (
            all(found.values()) and not (creeps or (may_explode and samples < _SLOWEST_LOOP))
        ):
            among = bad or [name for name in spans if name in trace.targets] or list(spans)
            name = max(among, key=lambda name: abs(last[name] - levels[name]) / spans[name])
            return Ending(
                found[name] or Behaviour.BOUNDED,
                max(samples, lengths.first),
                name,
                spans[name],
                levels[name],
                last[name],
                windows[name][-1].swing,
                loads,
                float(np.ptp(commands, axis=0).max()),
                loop.has_failed(trace),
                trace.part(slice(-1, None)),
                None if hidden is None else list(plant.signals.states)[hidden],
            )
        world = world.held(max(samples, lengths.first), loads)
        trace = loop.run(world, plant)
        samples += len(trace.command)


def _creeps(reaches: list[Floats], is_bounded: Bools) -> bool:
    return bool(reaches[1:] and (reaches[-1] > _GROWING * reaches[-2])[is_bounded].any())


def _exploding(reaches: list[Floats]) -> tuple[int | None, bool]:
    """A state that grows exponentially, though no output shows it; and whether one still may."""
    if len(reaches) < 3:
        return None, False
    first, second, third = reaches[-3:]
    is_sure = (third > _EXPLODING**3 * second) & (second > _EXPLODING * first) & (first > 0)
    return int(is_sure.argmax()) if is_sure.any() else None, bool(
        (third > _EXPLODING * second).any()
    )


def _lasting_loads(scenario: Scenario, plant: Plant, world: World) -> Floats:
    """A load that comes and goes is taken at its mean, since its peak may be too much to hold."""
    lasts = [isinstance(course, float | tuple) for course, _ in scenario.courses(plant)]
    return np.where(lasts, world.loads[-1], world.loads.mean(axis=0))


def _window(output: Floats, level: float, states: Ints, span: float) -> HoldWindow:
    rise = (output - np.minimum.accumulate(output)).max()
    fall = (np.maximum.accumulate(output) - output).max()
    travel, swing = max(rise, fall), min(rise, fall)
    moves = np.diff(states, axis=0)
    winds = ((moves > 0).any(axis=0) != (moves < 0).any(axis=0)).any()
    creeps = travel > max(2 * swing, _STILL**2 * span)
    crossings = int(np.count_nonzero(np.diff(output > (output.min() + output.max()) / 2)))
    return HoldWindow(travel, swing, np.abs(output - level).max(), crossings, bool(winds or creeps))


def _at_rest(windows: list[HoldWindow], span: float) -> bool:
    """For two windows, since a slow swing looks still at its turn."""
    before, last = windows[-2:]
    if before.drifts or last.drifts or before.travel > _STILL * span:
        return False
    return last.travel <= _STEADY * before.travel


def _looks_bad(windows: list[HoldWindow], span: float) -> bool:
    before, last = windows[-2:]
    grows = last.travel > max(_STEADY * before.travel, _STILL * span) and last.error > before.error
    return grows or last.swing > MOST_SWING * span


def _behaviour(
    windows: list[HoldWindow], span: float, samples: int, lengths: Lengths
) -> Behaviour | None:
    """None while it is too early to say."""
    if len(windows) < 3:
        return None
    if _at_rest(windows, span):
        return Behaviour.BOUNDED
    first, second, third = windows[-3:]
    may_go_on = samples < _SLOWEST_LOOP and lengths.if_swinging == lengths.longest
    is_slow = third.travel > MOST_SWING * span and first.crossings < _FEWEST_CROSSINGS
    if is_slow and may_go_on and lengths.usual == lengths.longest:
        return None  # these windows cannot show where it is going
    if samples >= lengths.usual and not _looks_bad(windows, span):
        return Behaviour.BOUNDED
    swings = third.swing > MOST_SWING * span
    if samples < (lengths.if_swinging if swings else lengths.longest):
        return None
    if swings:
        has_fallen = third.swing < _DECAYING * second.swing
        if has_fallen and second.swing < _DECAYING * first.swing:
            return Behaviour.BOUNDED
        return None if may_go_on and (has_fallen or is_slow) else Behaviour.SWINGS
    spreads = third.travel > _GROWING * second.travel > _GROWING**2 * first.travel
    if spreads and third.error > second.error > first.error and third.travel > _STILL * span:
        return Behaviour.RUNS_AWAY
    return Behaviour.BOUNDED
