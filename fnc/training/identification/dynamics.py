"""Whether a plant settles, integrates or runs away. Each needs models of its own kind."""

import math
from dataclasses import replace

import numpy as np

from fnc.base.progress import Task
from fnc.training.identification.dataset import Dataset, as_observed, as_speed
from fnc.training.identification.fitting import FLOOR, Fitter, NarxFit, Penalty
from fnc.training.identification.search import DISTURBED, Choice, Question, Search
from fnc.training.identification.stability import radius, speed_lasts
from fnc.training.identification.structure import Lags, NarxLayout, Structure

_SLOW = 15  # a mode that dies away fewer times than this in a log may be an integrator
_ENDLESS = 2  # and with fewer, the log does not show that it dies away at all
_UNEXPLAINED = 0.03  # of the output's variance: a stable model that leaves more may be wrong
_CLEARLY = 0.25  # the ratio of two mean square errors, that rules would not overturn
_TIE = 1.3  # the same, that chance can give where errors persist
_GROWTH = 6.0  # an unstable mode must grow by e so many times in a log to count as one
_ROWS = 100  # fewer cannot support a model of the noise
_SHARE = 0.3  # of the usual work on rules, for an unstable plant


def choose(data: Dataset, question: Question, task: Task) -> Choice:
    """The best model of the kind that the user stated, or else of the kind that the log shows."""
    options = question.options
    if options.dynamics == "unstable":
        return Search(as_observed(data), question, task).run(_SHARE)
    if options.dynamics == "integrating":
        return Search(as_speed(data), question, task).run()
    level = Search(data, question, task)
    if options.dynamics or not data.free_run:
        return level.run()
    decays, speed = -_growth(data, level.linear), None
    is_doubtful = decays < _SLOW or level.simple.error > _UNEXPLAINED * data.outputs.var()
    if is_doubtful and options.output_lags is None:
        speed = Search(as_speed(data), question, task)
    rivals = [level, speed] if speed else [level]
    is_lost = min(r.placed(r.simple).error for r in rivals) > _CLEARLY * data.outputs.var()
    if data.rows < _ROWS or options.output_lags == 0 or not (data.controlled or is_lost):
        return _settling_or_not(level, speed, decays)
    # Under control, a stable model of the wrong sign can follow an unstable plant's log well. Only
    # how well each next sample is foreseen tells them apart, and this model foresees it best.
    free = Search(as_observed(data), question, task)
    fitter, fit = free.fitter, free.fitter.polished(free.linear, 30, goal=1e-4)
    own = fitter.unforeseen(fit)
    is_best = all(fitter.foresees_better(own, r.fitter.unforeseen(r.simple)) for r in rivals)
    if is_best and _growth(data, fit) > _GROWTH:
        held = Fitter(fitter.data, options.ridge)
        held.stable = True
        if fitter.foresees_better(own, held.unforeseen(held.fit(fit.structure, fit))):
            return free.run(_SHARE)
    choice = _settling_or_not(level, speed, decays)
    if not data.controlled:
        return choice
    other = Fitter(choice.data.thinned(fitter.data.rows), None).unforeseen(choice.fit)
    if choice.fit.error < DISTURBED * data.outputs.var():
        stands = other < _TIE * own
    elif choice.fit.structure.is_linear:
        stands = not fitter.foresees_better(own, other)
    else:
        stands = fitter.foresees_better(other, own, choice.fit.layout.size - fit.layout.size)
    return choice if stands else _without_observer(data, fit) or free.run(_SHARE)


def _growth(data: Dataset, fit: NarxFit) -> float:
    """How many times a linear model's slowest mode grows by e in the log."""
    return data.rows * math.log(radius(fit.layout, fit.theta) + 1e-300)


def _settling_or_not(level: Search, speed: Search | None, decays: float) -> Choice:
    # A model of the speed can mimic a plant that settles, by a speed that soon dies away.
    if not (speed and speed_lasts(speed.simple.layout, speed.simple.theta)):
        return level.run()
    if level.data.controlled:
        own, other = (each.fitter.unforeseen(each.simple) for each in (speed, level))
        if speed.fitter.foresees_better(own, other):
            return speed.run()
    ratio = _ratio(speed, speed.placed(speed.simple), level, level.simple)
    if level.data.thin:  # a plant that settles is the safer guess: its errors do not add up
        return (speed if ratio < (1 if decays < _ENDLESS / 4 else _CLEARLY**3) else level).run()
    if not _CLEARLY < ratio < 1 / _CLEARLY**2:
        return (speed if ratio < 1 else level).run()
    settling, drifting = level.run(0.5), speed.run(0.5)
    margin = _TIE if decays < _ENDLESS else 1 / _TIE**2
    return drifting if _ratio(speed, drifting.fit, level, settling.fit) < margin else settling


def _ratio(speed: Search, drifting: NarxFit, level: Search, settling: NarxFit) -> float:
    """Of two errors, held out and over whole logs: restarts alone would flatter an integrator."""
    errors = []
    for search, fit in ((speed, drifting), (level, settling)):
        data = replace(search.fitter.data, kept=1.0)
        whole = Fitter(data, None).passes(fit.layout).squares(fit.theta, data.unbroken) / data.rows
        errors.append(math.sqrt(fit.error * (whole + FLOOR)))
    return errors[0] / errors[1]


def _without_observer(data: Dataset, fit: NarxFit) -> Choice | None:
    """The same plant as one that runs free, unless it is too near to instability for that."""
    layout, (*lags, past) = fit.layout, fit.structure.lags
    factors = layout.consequents(fit.theta)[0]
    poles = sorted(np.roots(np.append(1, -layout.feedback(fit.theta))), key=abs)
    slow = [pole for pole in poles if data.rows * math.log(abs(pole) + 1e-300) > -_GROWTH]
    if slow[1:] or (slow and abs(slow[0] - 1) * data.rows > 2 * _GROWTH):
        return None
    if slow:
        data, past = replace(as_speed(data), kept=1.0), Lags(1, past.length - 1)
        feedback = -np.atleast_1d(np.poly(poles[:-1]))[1:].real
        pushes = factors[: layout.width - layout.order] / data.pace
        factors = np.concatenate([pushes, feedback, factors[-1:] / data.pace])
    layout = NarxLayout(Structure((*lags, past)))
    plain = NarxFit(layout, factors, Penalty(np.zeros((layout.size,) * 2), 0.0, 0.0), 0.0)
    plain = Fitter(data, None).validated(plain, 0)
    return Choice(data, plain, plain, False, False)
