"""The runs that a loop is judged on, beyond its user's scenarios."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.loop.defaults import levels_at, reference_ranges, stairs
from fnc.loop.running import Trace
from fnc.models.dynamic.controller import Controller
from fnc.plants import Plant, RandomSteps, Scenario, uncertainty
from fnc.plants.curves import through
from fnc.plants.packing import pack
from fnc.plants.scenario import merged

# Shares of the references' range, about as far apart as the swing that fails. None is the middle,
# where a plant often rests and nothing would stir it.
_LEVELS = np.linspace(0.02, 0.98, 16)
_FEWER = slice(None, None, 5)  # of those, for each end of the disturbances and of the uncertainty
_CATCHABLE = 0.6  # of what an actuator can hold: it needs the rest to catch an unstable plant
_OWN_LEVELS = 8  # at most, of a scenario's own
_RANDOM_HOLDS = 4


class Setting(NamedTuple):
    """A plant with its actuator, sensor and load, as a scenario of one sample."""

    words: str  # for a message, where it is not the plant as given
    scenario: Scenario
    levels: Floats  # a row of references for each hold
    is_main: bool = True  # rather than an extreme, which gets less work


def settings(
    model: Controller, plant: Plant, scenarios: Mapping[str, Scenario], traces: Mapping[str, Trace]
) -> list[Setting]:
    """The plant as given, each other way in which a scenario has it, and at its extremes."""
    plain = noiseless(Scenario(duration_s=1), plant, 0)
    found = {plain: ""}
    for name, scenario in scenarios.items():
        found.setdefault(noiseless(scenario, plant, 0), f" as in the scenario '{name}'")
        for count, change in enumerate(scenario.changes, 1):
            words = f" after the change at {change.at_s:g} s in the scenario '{name}'"
            found.setdefault(noiseless(scenario, plant, count), words)
    used, spread = used_levels(list(traces.values()), _OWN_LEVELS), spread_levels(model, plant)
    extremes: list[dict[str, dict[str, float]]] = [
        {"parameters": corner} for corner in uncertainty.corners(plant)
    ]
    extremes += [{"disturbances": ends} for ends in plant.signals.disturbance_ends]
    listed = [
        Setting(words, own, _levels(model, plant, own, spread, used))
        for own, words in found.items()
    ]
    for keys in extremes:
        own, words = plain.replace(**keys), uncertainty.described(*keys.values())
        levels = _levels(model, plant, own, spread, used[:0])[_FEWER]
        listed.append(Setting(f" and {words}", own, levels, is_main=False))
    return listed


def spread_levels(model: Controller, plant: Plant) -> Floats:
    """Each reference takes each of its levels once. A regulator has as many empty rows."""
    random, count = np.random.default_rng(0), len(plant.signals.references)
    shares = [random.permutation(_LEVELS) if n else _LEVELS for n in range(count)]
    return levels_at(model, plant, np.reshape(shares, (count, len(_LEVELS))).T)


def used_levels(traces: list[Trace], most: int) -> Floats:
    """Rows of references that these runs hold, from the least first one to the greatest."""
    if not (names := traces[0].signals.references):
        return np.empty((1, 0))
    rows = np.hstack([[t.sensed[name][np.append(0, t.steps)] for name in names] for t in traces])
    used = np.unique(rows.T, axis=0)
    return used[np.unique(np.rint(np.linspace(0, len(used) - 1, most)).astype(int))]


def random_runs(
    model: Controller, plant: Plant, hold: int, count: int
) -> Iterator[tuple[Scenario, str]]:
    """With noise, and random starts, references, disturbances and parameters."""
    random, signals, levels = np.random.default_rng(1), plant.signals, spread_levels(model, plant)
    hold_s, holds = hold * plant.period, _RANDOM_HOLDS if signals.references else 1
    loads = {
        n: RandomSteps(between=d.range, hold_s=hold_s) for n, d in signals.disturbances.items()
    }
    for seed in range(count):
        steps = random.choice(levels, holds)
        start, values = plant.drawn_start(random), uncertainty.drawn(plant, random)
        words = [f" from {uncertainty.described(start)}"] * bool(start)
        words += [f" with {uncertainty.described(values)}"] * bool(values)
        for name, own in zip(signals.references, steps.T, strict=True):
            words.append(f" as {name} steps through {', '.join(f'{y:.4g}' for y in own)}")
        yield (
            Scenario(
                duration_s=holds * hold_s,
                references=stairs(plant, steps, hold),
                disturbances=loads,
                start=start,
                parameters=values,
                seed=seed,
            ),
            ",".join(words),
        )


def cut_short(scenario: Scenario, trace: Trace) -> list[Scenario]:
    """The scenario up to the end of each of its longest holds of the reference, but for the last.

    That reaches levels to which an unstable plant cannot be stepped from rest.
    """
    ends = trace.steps
    lengths = np.diff(ends, prepend=0)
    longest = [k for k in np.argsort(-lengths, kind="stable")[:_OWN_LEVELS] if lengths[k] > 1]
    return [scenario.replace(duration_s=float(ends[k] * trace.period_s)) for k in longest]


def noiseless(scenario: Scenario, plant: Plant, changes: int) -> Scenario:
    """One sample with no noise and only constant loads, after so many of the scenario's changes."""
    return Scenario(
        duration_s=plant.period,
        load=scenario.load if isinstance(scenario.load, float) else 0.0,
        loads={n: d for n, d in scenario.loads.items() if isinstance(d, float)},
        disturbances={n: d for n, d in scenario.disturbances.items() if isinstance(d, float)},
        parameters=scenario.parameters,
        noise=0,
        quantum=scenario.quantum,
        limits=scenario.limits,
        changes=(merged(*scenario.changes[:changes]),) if changes else (),
    )


def is_unstable(plant: Plant, still: Scenario) -> bool:
    return bool((_changed(plant, still).pole_rates > 0).any())


def _changed(plant: Plant, still: Scenario) -> Plant:
    return merged(*still.changes).applied(plant.varied(still.parameters))


def _levels(
    model: Controller, plant: Plant, still: Scenario, spread: Floats, used: Floats
) -> Floats:
    """A plant with named signals states its references, so it is held to all of them."""
    if not spread.size:
        return spread
    if not is_unstable(plant, still):
        return np.unique(np.vstack([spread, used]), axis=0)
    if not plant.is_single_loop:
        return spread
    ((low, high),) = reference_ranges(model, plant).values()
    least, most = _holdable(model, _changed(plant, still), still)
    room = (1 - _CATCHABLE) / 2 * (most - least) if np.isfinite(most) else 0.0
    if max(low, least + room) < min(high, most - room):
        low, high = max(low, least + room), min(high, most - room)
    return low + _LEVELS[:, None] * (high - low)


def _holdable(model: Controller, plant: Plant, scenario: Scenario) -> tuple[float, float]:
    """The outputs at which some command balances linear dynamics."""
    sampled, packed = plant.sampled(), pack([plant])
    if sampled.integrates:
        return -np.inf, np.inf
    commands = np.clip(model.outputs[0].range, *(scenario.limits or plant.limits)) + scenario.load
    v = through(packed.arrays.input_table, np.linspace(*commands)) - plant.input_offset
    inner = (sampled.c @ sampled.rest(1.0) + sampled.d) * v
    outputs = through(packed.arrays.output_table, inner) + plant.output_offset
    gain = merged(*scenario.changes).gain
    gain = plant.gain * (1.0 if gain is None else gain)
    outputs = packed.rest_output + gain * (outputs - packed.rest_output)
    return float(outputs.min()), float(outputs.max())
