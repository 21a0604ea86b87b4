"""A local search over structures, and the price that it puts on each."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from fnc.base.progress import Task
from fnc.training.identification.fitting import Fitter, NarxFit
from fnc.training.identification.moves import Move, Space
from fnc.training.identification.structure import NarxLayout, Structure

_ROUNDS = 5  # over all the moves; a climb ends sooner once none gains
_ROWS_PER_PARAMETER = 4  # with fewer, a fit can follow the noise
_CHANCES, _TIGHTER = 4, 5.0  # for a rejected fit, and the factor on its ridge at each
# Prices, in the log of the mean square error.
_PARAMETER = 0.002  # each costs flash and cycles
_OPTIMISM = 0.5  # more for each parameter, over the number of independent errors
_FRESH_OPTIMISM = 0.15  # where only the fresh part of each error counts
_FEW_ERRORS = 50  # independent ones
_STEP_TEST_OPTIMISM = 4.0  # where nothing is held out
_THIN_PARAMETER = (0.08, 1.6)  # in a thin log: at least, and more over the inputs' moves
_THIN_DELAY = 2.5  # the parameters that a factor of e in a dead time, or a lag of 0, counts as
_DELAY, _BRIEF = 0.03, 10  # for each factor of e beyond so many samples: it may be a further lag
_LAG = 0.01  # each regressor is state to keep
_FEEDTHROUGH = 0.1  # a sampled plant seldom answers within the same sample
_SATURATION = 0.05  # a log's end may only be where the experiment stopped
_EDGE = 0.15  # a dead zone or friction is reported as a fact, so it must gain clearly
_UNWHITENED = 0.15  # lasting errors are usually disturbances


class Climber:
    """A local search over structures, on held-out errors and within a fixed amount of work."""

    def __init__(
        self,
        fitter: Fitter,
        space: Space,
        effort: float,
        task: Task,
        rejects: Callable[[NarxFit], bool],
    ) -> None:
        self.fitter, self._space, self._task = fitter, space, task
        self._allowance, self._rejects = effort, rejects
        self._fits: dict[Structure, NarxFit] = {}
        self._price, self._by_fresh = _PARAMETER, False
        self._optimism = _STEP_TEST_OPTIMISM if fitter.data.step_test else _OPTIMISM

    def score(self, fit: NarxFit) -> float:
        """The log of the error, plus the price of the model's size. Lower is better."""
        structure, data = fit.structure, self.fitter.data
        at_once = sum(lags.first == 0 for lags in structure.lags)
        free = 1 if data.thin else _BRIEF
        waits = sum(math.log(max(lags.first / free, 1)) for lags in structure.lags)
        return (
            math.log((fit.training_error if data.few_moves else fit.error) + fit.excess)
            + (math.log(fit.fresh) if self._by_fresh else 0)
            + self._price * fit.layout.size
            + (_THIN_DELAY * self._price * (waits + at_once) if data.thin else _DELAY * waits)
            + _LAG * fit.layout.width
            + _FEEDTHROUGH * at_once
            + (0 if structure.whitened or structure.observed else _UNWHITENED)
            + _SATURATION * sum(structure.saturates)
            + _EDGE * (len(structure.dead_zones) + structure.friction)
        )

    def allow(self, effort: float) -> None:
        """So much work from now on."""
        self._allowance = self.fitter.effort.spent + effort

    def ranked(self) -> list[NarxFit]:
        """Every fit that was validated, best first."""
        return sorted((f for f in self._fits.values() if f.errors is not None), key=self.score)

    def climb(self, best: NarxFit, moves: list[Move]) -> NarxFit:
        """Try every move, then repeat whichever gained most, and so on until none helps."""
        for _ in range(_ROUNDS):
            before, gains = best, [math.inf] * len(moves)
            self.set_price(best)
            while (most := max(gains)) > 0:
                index = gains.index(most)
                fit = self.better(moves[index](best.structure), best, best) or best
                gains[index], best = self.score(best) - self.score(fit), fit
            if best is before:
                break
        return best

    def best_of(
        self, structures: Iterable[Structure], guide: NarxFit | None = None
    ) -> NarxFit | None:
        best = None
        for structure in structures:
            if fit := self.better(structure, best, guide or best):
                best = fit
                self.set_price(best)
        return best

    def set_price(self, fit: NarxFit) -> None:
        """Where errors persist, a log holds little evidence, and a gain is more likely luck."""
        self._price = _PARAMETER + self._optimism / self.fitter.independent_rows(fit)
        if (data := self.fitter.data).thin:
            moves = np.count_nonzero(np.diff(data.history[data.row_numbers, :-1], axis=0))
            self._price = _THIN_PARAMETER[0] + _THIN_PARAMETER[1] / max(int(moves), 4)

    def allow_for_disturbances(self, fit: NarxFit) -> None:
        """If a few slow swings make up this fit's error, score only what they do not foretell.

        Otherwise lags are chosen to mimic those swings, above all when a controller answers them.
        """
        data = self.fitter.data
        swings = not data.thin and self.fitter.independent_rows(fit) < _FEW_ERRORS
        if data.free_run and not data.step_test and (data.controlled or swings):
            self._by_fresh, self._optimism = True, _FRESH_OPTIMISM

    def better(
        self, structure: Structure, rival: NarxFit | None, guide: NarxFit | None
    ) -> NarxFit | None:
        """The structure's fit, if it is allowed and beats the rival."""
        data, bar = self.fitter.data, self.score(rival) if rival else math.inf
        if (rival and self.fitter.effort.spent > self._allowance) or not self._space.allows(
            structure
        ):
            return None
        if structure not in self._fits:
            if NarxLayout(structure, data.zeros).size * _ROWS_PER_PARAMETER > data.rows:
                return None
            self._task.advance(note=f"trying {structure.rules} rules" if structure.premises else "")
            self._fits[structure] = self.fitter.fit(structure, guide, lambda f: self.score(f) - bar)
        fit = self._fits[structure]
        # Held-out errors are seldom below training errors, so a loser on those is not validated.
        if fit.errors is None and (data.checks or self.score(fit) < bar) and fit.error < math.inf:
            fit = self._fits[structure] = self._validated(fit, bar)
        return fit if fit.errors is not None and self.score(fit) < bar else None

    def _validated(self, fit: NarxFit, bar: float) -> NarxFit:
        """A fit that is rejected has its rules drawn closer together, while it can still win."""
        chances = _CHANCES if fit.structure.premises and self.fitter.ridge is None else 0
        while self._rejects(fit):
            if not chances or self.score(fit) > bar:
                return replace(fit, error=math.inf)
            fit, chances = self.fitter.with_ridge(fit, _TIGHTER, 4), chances - 1
        return self.fitter.validated(fit, 4)
