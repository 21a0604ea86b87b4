"""An identified plant: its inputs, its step responses, and what it leaves unexplained."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from fnc.base.arrays import Floats
from fnc.models.narx import Narx
from fnc.plots.canvas import BLUE, FAINT, MOST_OUTPUTS, colour, legend, panels, plain, titled
from fnc.plots.runs import trace
from fnc.training.identification.behaviour import StepResponse

_MOST_PANELS, _LAGS = 8, 50


def _time(model: Narx) -> str:
    return "time (s)" if model.period_s else "sample"


def inputs(model: Narx, log: Floats) -> Figure:
    figure, found = panels(len(model.inputs), 1, 1.8)
    for axes, signal, values in zip(found, model.inputs, log.T, strict=False):
        trace(axes, values, model.period_s, color=colour(2))
        axes.set(xlabel=_time(model), ylabel=titled(signal))
    return figure


def steps(model: Narx, responses: Sequence[StepResponse]) -> Figure:
    """A panel for each input and output, with a curve for each operating point."""
    pairs = list(dict.fromkeys((each.output, each.input) for each in responses))[:_MOST_PANELS]
    figure, found = panels(len(pairs), 2, 2.9)
    for axes, (output, input) in zip(found, pairs, strict=True):
        name = plain(model.inputs[input].name, 12)
        own = [each for each in responses if (each.output, each.input) == (output, input)]
        longest = max(len(each.curve) for each in own)
        for number, each in enumerate(own):
            curve = np.pad(each.curve, (0, longest - len(each.curve)), constant_values=each.gain)
            label = f"from {name}" if each.level is None else f"near {each.level:g}"
            trace(axes, curve, model.period_s, color=colour(number), label=label)
        rate = "rate of " * model.equations[output].integrates
        axes.set(
            xlabel=_time(model), ylabel=f"{rate}{plain(model.outputs[output].name, 14)} / {name}"
        )
        legend(axes)
    return figure


def residuals(model: Narx, log: Floats, errors: Floats) -> Figure:
    """For each output: the errors over time, and how they correlate with each earlier input."""
    outputs, count = model.outputs[:MOST_OUTPUTS], len(model.inputs)
    figure, found = panels(2 * len(outputs), 2, 2.9)
    lags = np.arange(min(_LAGS + model.depth, len(log) // 4) + 1)
    for output, error, over_time, by_lag in zip(
        outputs, errors.T, found[::2], found[1::2], strict=False
    ):
        over_time.axhline(0, color=FAINT)
        trace(over_time, error, model.period_s, color=BLUE, linewidth=0.8)
        over_time.set(xlabel=_time(model), ylabel=f"error in {titled(output)}")
        by_lag.axhline(0, color=FAINT)
        for number, (signal, u) in enumerate(zip(model.inputs, log.T[:count], strict=True)):
            own, other = error - error.mean(), u - u.mean()
            products = np.array([own[lag:] @ other[: len(u) - lag] for lag in lags])
            shares = products / (np.linalg.norm(own) * np.linalg.norm(other) or 1)
            by_lag.plot(lags, shares, color=colour(number), label=plain(signal.name, 10))
        by_lag.set(xlabel="lag (samples)", ylabel="correlation", ylim=(-1, 1))
        legend(by_lag)
    return figure
