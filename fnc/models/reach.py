"""The values that each output really takes."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.branching import minimise
from fnc.models.enclosure import Enclosure, can_enclose
from fnc.models.firing import Firing
from fnc.models.inference import infer
from fnc.models.probes import box, crossings, probes
from fnc.models.rulebase import RuleBase
from fnc.models.search import extremes

_PROBES = 6000
_ROOM = 1 / 8  # of all that an output spans: how near its bounds must come to its extremes


@dataclass(frozen=True)
class Reach:
    """The extremes found for one output where some rule fires. The default value is left out.

    Constants and planes are also bounded. Where a bound could not be brought within an eighth of
    the span from the extreme, `beyond` holds it.
    """

    low: float
    high: float
    low_at: tuple[float, ...]
    high_at: tuple[float, ...]
    beyond: tuple[float, ...] = ()

    @property
    def extent(self) -> tuple[float, float]:
        """What to leave room for, with a margin."""
        return min([self.low, *self.beyond]), max([self.high, *self.beyond])


@lru_cache(maxsize=16)
def reach(system: RuleBase) -> tuple[Reach | None, ...]:
    """The same answer every time; None for an output on which no rule was seen to fire."""
    rng, firing = np.random.default_rng(0), Firing(system)
    found = _searched(system, probes(system, _PROBES, rng), rng)
    bounded = [k for k, output in enumerate(system.outputs) if can_enclose(output)]
    limits = {k: _limits(firing, k, found[k]) for k in bounded}
    if missed := [end.at for ends in limits.values() for end in ends if end.was_missed]:
        known = [place for each in found if each for place in (each.low_at, each.high_at)]
        found = _searched(system, np.array(missed + known), rng)
    for k, ends in limits.items():
        if seen := found[k]:
            found[k] = replace(seen, beyond=tuple(end.bound for end in ends if end.is_loose))
    return tuple(found)


def _searched(system: RuleBase, x: Floats, rng: np.random.Generator) -> list[Reach | None]:
    def values(points: Floats) -> Floats:
        found = infer(system, points)
        return np.where(found.fired, found.values, np.nan)

    reaches: list[Reach | None] = []
    for k, ends in enumerate(np.split(extremes(values, x, *box(system), rng), len(system.outputs))):
        low, high = values(ends)[:, k].tolist()
        low_at, high_at = map(tuple, ends.tolist())
        reaches.append(None if np.isnan(low) else Reach(low, high, low_at, high_at))
    return reaches


@dataclass(frozen=True)
class _Limit:
    bound: float
    at: tuple[float, ...]  # the most extreme input that was seen
    was_missed: bool  # by the search
    is_loose: bool


def _limits(firing: Firing, index: int, found: Reach | None) -> list[_Limit]:
    """Branch and bound finds what a search cannot: a narrow rule with a far-off value."""
    system, enclosure = firing.system, Enclosure(firing, index)
    known = np.array([*system.outputs[index].range, *(found.extent if found else ())])
    starts = np.array([found.low_at, found.high_at] if found else box(system))
    cuts = [crossings(signal) for signal in system.inputs]

    def limit(sign: float) -> _Limit:
        def enough(least: float) -> float:
            return min(least, (-sign * known).min()) - _ROOM * np.ptp(known)

        least = minimise(
            lambda low, high: -enclosure.most(sign, low, high),
            box(system),
            starts,
            enough=enough,
            cuts=cuts,
            cost=len(firing.steps) + 4 * len(enclosure.planes),
        )
        was_missed = least.value < (-sign * known).min() - 1e-6 * np.ptp(known)
        is_loose = least.bound < enough(least.value)
        return _Limit(-sign * least.bound, tuple(least.at.tolist()), was_missed, is_loose)

    return [limit(-1), limit(1)]
