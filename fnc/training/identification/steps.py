"""Where a held input stepped while rows were lost, the outputs show when."""

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.narx import Narx
from fnc.models.narx_step import run
from fnc.training.identification.logs import Logs

_HELD = 0.6  # the share of measured moves that must be none at all, for an input that is held
_AROUND = 12  # rows on each side of a gap, besides the model's own lags
_MOST = 2000  # steps that are placed; a log with more can spare the rest

HiddenStep = tuple[int, int, int, int]  # the log, the input, and the measured rows on each side


def hidden_steps(logs: Logs) -> list[HiddenStep]:
    found = []
    for number, log in enumerate(logs.training + logs.checking):
        for input in range(len(logs.limits)):
            rows = np.flatnonzero(logs.measured[number][:, input])
            moves, spans = np.diff(log[rows, input]) != 0, np.diff(rows)
            # An input that is logged only now and then has no rows lost.
            if len(spans) and np.median(spans) == 1 and np.mean(~moves) > _HELD:
                found += [
                    (number, input, rows[k], rows[k + 1])
                    for k in np.flatnonzero(moves & (spans > 1))
                ]
    return found[:_MOST]


def placed(logs: Logs, steps: list[HiddenStep], model: Narx) -> Logs:
    """With each step at the row where the model then follows the measured outputs best."""
    every, arrays = [log.copy() for log in logs.training + logs.checking], model.arrays()
    count, depth = len(model.outputs), model.depth
    spans = np.array([signal.span for signal in logs.signals[-count:]])

    def miss(window: Floats, known: np.ndarray) -> float:
        history = model.history(window)
        run(arrays, history, depth, True)
        errors = ((history[:, -count:] - window[:, -count:]) / spans)[depth:][known[depth:]]
        return float(errors.var(axis=0).sum()) if len(errors) else 0.0

    for number, input, before, after in steps:
        log = every[number]
        rows = slice(max(before - depth - _AROUND, 0), after + depth + _AROUND)
        known, misses = np.asarray(logs.measured[number][rows, -count:].all(axis=1)), []
        choices = [
            np.where(np.arange(before, after) < row, log[before, input], log[after, input])
            for row in range(before + 1, after + 1)
        ]
        for choice in choices:
            log[before:after, input] = choice
            misses.append(miss(log[rows], known))
        log[before:after, input] = choices[int(np.argmin(misses))]
    return logs._replace(training=every[: len(logs.training)], checking=every[len(logs.training) :])
