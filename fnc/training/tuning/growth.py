"""The best linear law, and then rules for as long as they pay and the chip has time for them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.training.autodiff.recurrence import Cases
from fnc.training.tuning.features import Features
from fnc.training.tuning.learning import Candidate, judged, learn, search
from fnc.training.tuning.problem import STEERED, Loop, Problem, Purpose
from fnc.training.tuning.ramps import Design, RampLaw, first_design
from fnc.training.tuning.thinning import MOST_CYCLES, cycles, thinned

# The work of each stage. With imports and the report, the whole stays within half a minute.
_SEARCH, _LINEAR, _FIRST, _ROUND, _GROWTH = 1.2, 0.7, 1.5, 3.0, 21.0
_NEW_RULES, _MOST_RULES = 5, 14  # in a round, and in all
_THINNINGS, _MENDING = 3, 1.5  # the most in a round, and the work after each
_FULL = 0.93  # of the chip's time, past which no more rules are tried
_TRIES = 2  # of the first rules on the least memory, since some starts end far worse
_PAYS = 0.998  # more rules must bring the held-out cost below this share
_SIMPLE = 0.99  # of the linear law's cost: rules that do no better are worth no long descent
_MENDED = 0.02  # the share of the runs that a young law may fail
_ROOM = 0.5  # of the range that a feature was seen in, beyond which it is held
_STEEPNESS = 0.5, 2.5  # of a new ramp, in half widths for the spread of the runs along it
_WATCHED = 8  # groups of runs


class Grown(NamedTuple):
    candidate: Candidate
    design: Design

    @classmethod
    def of(cls, candidate: Candidate) -> "Grown":
        assert isinstance(candidate.loop.law, RampLaw)
        return cls(candidate, candidate.loop.law.design(candidate.point))


class Grower:
    def __init__(self, problem: Problem, name: str) -> None:
        self.problem, self.name = problem, name
        self.features = Features(problem)

    def closed(self, design: Design) -> Loop:
        return self.problem.closed(lambda graph: RampLaw(graph, self.features, design, self.name))

    def linear_laws(self, random: np.random.Generator) -> list[Grown]:
        """With the least memory, and with all."""
        least = self._linear(first_design(self.features), 1.0, random)
        if all(least.design.is_used):
            return [least]
        return [least, self._linear(least.design.with_every_term(), 0.5, random)]

    def _linear(self, design: Design, stride: float, random: np.random.Generator) -> Grown:
        """A search begins, as gradients need a stable loop and lead only to the nearest optimum."""
        start = judged(self.problem, self.closed(design))
        # The lags come first. Those that suit a linear law can be far from what rules need.
        lags = slice(len(design.lags))
        searched = Grown.of(search(self.problem, start, _SEARCH, random, stride, lags))
        return self._learned(self._standardised(searched, is_held=False)[0], _LINEAR, random)

    def first_rules(self, linears: list[Grown], random: np.random.Generator) -> Grown:
        """More memory is kept only if it pays once there are rules."""
        count = self.problem.options.rules or _NEW_RULES
        found = [
            self._round(each, count, _FIRST, random)
            for each in linears + linears[:1] * (_TRIES - 1)
        ]
        return min(found, key=lambda one: self._promise(one) / _PAYS ** all(one.design.is_used))

    def _promise(self, found: Grown) -> float:
        """The held-out cost but for the worst few runs, whose failures later rounds will mend."""
        loop, point = found.candidate.loop, found.candidate.point
        costs = np.sort(
            loop.costs.totals(point, self.problem.cases(Purpose.VALIDATION))[:, STEERED]
        )
        return float(costs[: int((1 - _MENDED) * len(costs))].mean())

    def more_rules(
        self, first: Grown, linear: Grown, random: np.random.Generator, spent: float = 0
    ) -> Grown:
        """Until a round does not pay, or the chip is full. One long descent then ends the work."""
        found, ahead, work = first, first, _GROWTH - spent
        while work >= 3 * _ROUND and cycles(found.design) < _FULL * MOST_CYCLES:
            count = self.problem.options.rules or min(found.design.rules + _NEW_RULES, _MOST_RULES)
            more, work = self._round(found, count, _ROUND, random, has_memory=True), work - _ROUND
            if not _pays(more, found):
                # A single failed run can sink a short round, so the first gets a long try.
                ahead = more if found is first else found
                break
            found = ahead = more
        is_simple = self._promise(found) > _SIMPLE * self._promise(linear)
        last = self._round(ahead, ahead.design.rules, _ROUND if is_simple else work, random)
        is_better = (
            last.candidate.merit < found.candidate.merit if ahead is found else _pays(last, found)
        )
        return last if is_better else found

    def _round(
        self,
        start: Grown,
        count: int,
        work: float,
        random: np.random.Generator,
        has_memory: bool = False,
    ) -> Grown:
        """New rules begin with every term, and then lose those that the chip has no time for."""
        if has_memory and not all(start.design.is_used):
            start = Grown.of(judged(self.problem, self.closed(start.design.with_every_term())))
        design, rows = self._standardised(start, is_held=True)
        found = self._learned(_with_rules(design, count, rows, random), work, random)
        for _ in range(_THINNINGS):  # learning can make a law steeper, and so slower
            if cycles(found.design) <= MOST_CYCLES:
                break
            design = thinned(
                *self._standardised(found, is_held=True), self.problem.options.rules or 1
            )
            found = self._learned(design, _MENDING, random)
        return found

    def _learned(self, design: Design, work: float, random: np.random.Generator) -> Grown:
        return Grown.of(learn(self.problem, self.closed(design), work, random))

    def _standardised(self, found: Grown, is_held: bool) -> tuple[Design, Floats]:
        """The law on features scaled to how they vary in its runs, and a sample of those."""
        design, pool = found.design, self.problem.cases(Purpose.TRAINING)
        cases = Cases(pool.inputs[:_WATCHED], pool.settings[: _WATCHED * pool.inputs.shape[-1]])
        loop, features = found.candidate.loop, list(design.features)
        known = [i for i, each in enumerate(features) if each.name in loop.signals]
        names = [
            name for i in known for name in (features[i].name, self.features.unheld(features[i]))
        ]
        seen = loop.watch(names, found.candidate.point, cases)
        rows = np.zeros((len(seen), len(features)))
        for i, values, unheld in zip(known, seen.T[::2], seen.T[1::2], strict=True):
            feature, reach = features[i], (1 + _ROOM) * float(np.abs(unheld).max())
            if not np.ptp(values) > 1e-9 * feature.unit:
                continue
            is_gap = feature.kind in ("error", "rate")
            middle = 0.0 if is_gap else float(values.mean())
            unit = float(max(values.std(), np.ptp(values) / 8))
            ends = (-reach, reach) if is_gap and is_held else None
            features[i] = replace(feature, middle=middle, unit=unit, ends=ends)
            rows[:, i] = (values - middle) / unit
        return design.rescaled(features), rows


def _pays(more: Grown, fewer: Grown) -> bool:
    return more.candidate.merit < _PAYS * fewer.candidate.merit


def _with_rules(design: Design, count: int, rows: Floats, random: np.random.Generator) -> Design:
    """Each new ramp crosses a sample of a run. A third lie along the linear law, to bend that."""
    new, planes = count - design.rules, np.nan_to_num(design.planes[:, :-1])
    slopes = random.normal(size=(new, rows.shape[1])) * design.is_used
    slopes[::3] = 0.01 * slopes[::3] + random.choice(planes, len(slopes[::3]))
    spreads = (rows @ slopes.T).std(axis=0)
    slopes *= (
        np.exp(random.uniform(np.log(_STEEPNESS[0]), np.log(_STEEPNESS[1]), new))
        / np.where(spreads > 0, spreads, 1)
    )[:, None]
    constants = -(slopes * random.choice(rows, new)).sum(axis=1)
    sides = np.column_stack([np.where(design.is_used, slopes, np.nan), constants])
    return replace(
        design,
        sides=np.vstack([design.sides, sides]),
        weights=np.hstack([design.weights, np.zeros((len(design.weights), new))]),
        direction=planes[:, : len(design.paces)] if design.direction is None else design.direction,
    )
