"""Runs of input codes: like those of a real loop, and like none."""

from collections.abc import Sequence

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.compiler.accuracy.vectors import fault_codes, random_codes, to_codes
from fnc.compiler.ir.program import Program
from fnc.compiler.lower.dynamic.knobs import knob_keys
from fnc.compiler.lower.interface import Lowered
from fnc.compiler.ports import Port
from fnc.compiler.reference import Reference

_TAKE_OVER_EVERY = 97  # cases: a prime, so that it falls anywhere in a stretch
_MIXERS = 0x9E3779B1, 0x85EBCA6B  # odd, so each makes every bit of a seed count in the high ones
_STRETCH = 400  # samples of one character
_FAULTS_BEGIN, _LONGEST_FAULT = 0.02, 4  # a share of the samples; samples


def random_run(ports: Sequence[Port], count: int, rng: np.random.Generator) -> Ints:
    """Any code at any sample: often an end of the range, sometimes beyond it, or a failed one."""
    ends = np.column_stack([rng.choice(2 * p.working_codes + p.sound_codes, count) for p in ports])
    # An angle's ends are its wrap, where a step may go unjudged.
    shares = [0.02 if port.modulus else 0.1 for port in ports]
    codes = np.where(rng.random(ends.shape) < shares, ends, random_codes(ports, count, rng))
    faults = fault_codes(ports)
    for number, start in enumerate(np.flatnonzero(rng.random(count) < _FAULTS_BEGIN)):
        codes[start : start + 1 + rng.integers(_LONGEST_FAULT)] = faults[number % len(faults)]
    return codes


def realistic_run(ports: Sequence[Port], count: int, rng: np.random.Generator) -> Ints:
    """Holds and ramps. The later inputs mostly follow the first, as a measurement does.

    No sensor fails. Angles and counters are moved on together, often to where they come round.
    """
    valid = np.array([port.sound_values for port in ports])
    ranges = np.array([(port.min, port.max) for port in ports]).clip(valid[:, :1], valid[:, 1:])
    stretches = [_stretch(ranges, rng) for _ in range(-(-count // _STRETCH))]
    if turns := {k: p.modulus for k, p in enumerate(ports) if p.modulus}:
        for stretch in stretches[1:]:
            _turn(stretch, ports, turns, rng)
    return to_codes(ports, np.concatenate(stretches)[:count].clip(*valid.T))


def cases_for(lowered: Lowered, codes: Ints, takes_over: bool = False) -> Ints:
    """With memory, a case also holds a switch for NAME_start and the outputs to start from.

    With `takes_over`, that switch is set now and then. Above 1, it is also the seed of new values
    for the knobs.
    """
    if not lowered.program.has_memory:
        return codes
    if not takes_over:
        return np.pad(codes, ((0, 0), (0, 1 + len(lowered.outputs))))
    switch = (np.arange(len(codes)) % _TAKE_OVER_EVERY == _TAKE_OVER_EVERY - 1)[:, None]
    now = random_codes(lowered.outputs, len(codes), np.random.default_rng(0))
    seeds = 1 + np.arange(len(codes))[:, None] * bool(knob_keys(lowered.program))
    return np.column_stack([codes, switch * seeds, now * switch])


def drawn_knobs(program: Program) -> list[tuple[str, int, int, int]]:
    """Each knob's key, its bounds, and the factor that makes a draw of a seed."""
    bounds = {key: program.variables[key].bounds or (0, 0) for key in knob_keys(program)}
    factors = (pow(_MIXERS[0], k + 1, 2**32) * _MIXERS[1] % 2**32 for k in range(len(bounds)))
    return [(key, *ends, f) for (key, ends), f in zip(bounds.items(), factors, strict=True)]


def _drawn(seed: int, low: int, high: int, factor: int) -> int:
    """As the driver does it. A quarter of the draws fall on each end of the range."""
    share = (seed * seed * factor % 2**32 >> 16) - 2**14
    return low + (min(max(share, 0), 2**15) * (high - low) >> 15)


def reference_results(reference: Reference, cases: Ints) -> Ints:
    """What the driver must give for these cases, from a reset."""
    reference.reset()
    width = reference.program.words("in")
    if not reference.program.has_memory:
        return reference.run(cases)
    results, knobs = [], drawn_knobs(reference.program)
    for run in filter(len, np.split(cases, np.flatnonzero(cases[:, width]))):
        if run[0, width]:
            reference.start(run[0, :width], run[0, width + 1 :])
        if (seed := int(run[0, width])) > 1:
            for key, *drawing in knobs:
                reference.poke(key, _drawn(seed, *drawing))
        results.append(reference.run(run[:, :width]))
    return np.concatenate(results)


def _stretch(ranges: Floats, rng: np.random.Generator) -> Floats:
    first, *others = ranges
    low, high = ranges[:, 0].max(), ranges[:, 1].min()
    follows = low < high and rng.random() < 0.75
    lead = _course(low, high, rng) if follows else _course(first[0], first[1], rng)
    columns = [lead]
    for least, most in others:
        course = _response(lead, rng) if follows else _course(least, most, rng)
        noise = (most - least) * 10 ** rng.uniform(-6, -2)
        columns.append(course + rng.normal(0, noise, _STRETCH))
    return np.column_stack(columns)


def _turn(
    stretch: Floats, ports: Sequence[Port], turns: dict[int, int], rng: np.random.Generator
) -> None:
    """Shift those columns alike: by any share of a turn, or to put a sample at the wrap."""
    k = int(rng.choice(list(turns)))
    passed = (rng.choice(stretch[:, k]) - ports[k].value(ports[k].codes[0])) / ports[k].scale
    share = rng.choice([rng.random(), -passed / turns[k]])
    for column, modulus in turns.items():
        stretch[:, column] += share * modulus * ports[column].scale


def _course(low: float, high: float, rng: np.random.Generator) -> Floats:
    times = np.sort(rng.choice(_STRETCH, int(2 ** rng.uniform(1, 5)), replace=False))
    centre, nearness = rng.uniform(low, high), min(10 ** rng.uniform(-2, 1), 1)
    levels = centre + nearness * (rng.uniform(low, high, len(times)) - centre)
    samples = np.arange(_STRETCH)
    if rng.random() < 0.25:
        return np.interp(samples, times, levels)
    return levels[np.searchsorted(times, samples) % len(times)]


def _response(lead: Floats, rng: np.random.Generator) -> Floats:
    """That of a loop with some dead time, which may ring."""
    age = np.maximum(np.arange(_STRETCH) - rng.integers(1, 6), 0) / 2 ** rng.uniform(0, 5)
    left = np.exp(-age) * np.cos(age * rng.uniform(0, 3))
    return lead - np.convolve(np.diff(lead, prepend=lead[0]), left)[:_STRETCH]
