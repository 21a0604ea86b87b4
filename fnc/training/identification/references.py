"""Using a closed loop's set point, which no disturbance moves, as an instrument.

A controller answers disturbances, so a fit to its log is drawn toward that controller's inverse
wherever the model of the noise is wrong. The errors of a true model owe nothing to the set point.
"""

from dataclasses import replace

import numpy as np

from fnc.base.arrays import Floats
from fnc.training.baseline import f_test
from fnc.training.identification.feedback import banded_past
from fnc.training.identification.fitting import Fitter, NarxFit
from fnc.training.identification.logs import Logs
from fnc.training.identification.options import MAX_DELAY
from fnc.training.identification.passes import whitening_of
from fnc.training.identification.search import Choice
from fnc.training.identification.stability import stabilised
from fnc.training.marquardt import LevenbergMarquardt, Quadratic, Schedule

_ROWS = 20_000
_NEAR, _BANDS = 8, 14  # lags that are each an instrument, and bands of those beyond
_ORDER = 4  # of the whitening, which only weights the evidence
_CHANCE = 0.01
_DAMPING = Schedule(first=1e-6, least=1e-12, rise=8, fall=6, trials=9)


def with_reference(choice: Choice, logs: Logs, notes: list[str]) -> Choice:
    """A model without rules is fitted again, if the set point explains its errors."""
    if not logs.references[0].size:
        return choice
    notes.append(f"{logs.source}: a closed loop, with its set point in {logs.reference_names}")
    if choice.fit.structure.premises or choice.data.step_test:
        return choice
    fit = _instrumented(Fitter(choice.data.thinned(_ROWS), None), choice.fit, logs)
    return choice._replace(fit=fit, linear=fit if choice.fit is choice.linear else choice.linear)


def _instrumented(fitter: Fitter, fit: NarxFit, logs: Logs) -> NarxFit:
    data, layout, theta = fitter.data, fit.layout, fit.theta
    whitening = whitening_of(fitter.residual(fit), _ORDER)
    passes, parts = fitter.passes(layout, whitening), data.stretches
    longest = min(data.rows // 10, MAX_DELAY)
    edges = np.union1d(np.arange(1, _NEAR + 1), np.geomspace(1, longest, _BANDS).astype(int))
    columns = [np.ones((data.rows, 1))]
    for reference in data.placed(logs.references).T:
        columns.append(banded_past(reference - reference.mean(), data.row_numbers, edges))
    basis = np.linalg.qr(np.hstack(columns))[0]
    free = np.arange(layout.size) < layout.observer  # the set point says nothing about the noise
    if not free.sum() < basis.shape[1] < data.rows / 4:
        return fit

    def explained(trial: Floats) -> tuple[float, Floats]:
        trial = stabilised(layout, trial) if fitter.stable else trial
        return float(np.square(passes.residual(trial, parts) @ basis).sum()), trial

    descent, before = LevenbergMarquardt(_DAMPING), explained(theta)[0]
    for _ in range(30):
        error, jacobian = (basis.T @ each for each in passes.derivatives(theta, parts))
        jacobian[:, ~free] = 0
        model = Quadratic(jacobian.T @ jacobian, error @ jacobian, float(error @ error))
        scales = model.curvature.diagonal() + 1e-3 * model.curvature.diagonal().mean()
        if not (found := descent.step(theta, model, layout.bounds(theta), scales, explained)):
            break
        theta = found[1]
    gain = (before - explained(theta)[0]) / passes.squares(theta, parts)
    if f_test(gain, int(free.sum()), data.rows) > _CHANCE:
        return fit
    errors = [fitter.trained(replace(fit, theta=each), 0).error for each in (theta, fit.theta)]
    return replace(fit, theta=theta, error=fit.error * errors[0] / errors[1])
