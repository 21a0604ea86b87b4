"""How training went, and how the model meets the data."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.models.inference import as_rows
from fnc.models.kinds import Model
from fnc.models.narx import Narx
from fnc.plots.canvas import BLUE, INK, MOST_OUTPUTS, MUTED, ORANGE, legend, panels, plain, titled
from fnc.plots.parts import require_static, slice_of
from fnc.plots.runs import trace

if TYPE_CHECKING:
    from fnc.training.result import Training

Rows = tuple[ArrayLike, ArrayLike]

_MOST_DOTS = 1200  # of one kind, in one figure


def thinned(rows: Floats, most: int) -> Floats:
    return rows[:: 1 + (len(rows) - 1) // most] if len(rows) else rows


def history(training: "Training") -> Figure:
    """The RMSE at each epoch, on the training rows and on any that checked it.

    Args:
        training: A result of `fnc.train`.
    """
    outputs = training.model.outputs[:MOST_OUTPUTS]
    figure, found = panels(len(outputs), height=2.7)
    curves = (training.history, "training", BLUE), (training.check_history, "checking", ORANGE)
    for index, (axes, output) in enumerate(zip(found, outputs, strict=True)):
        for errors, label, colour in curves:
            if errors is not None:
                marker = "o" if len(errors) < 30 else ""
                axes.plot(errors[:, index], color=colour, label=label, marker=marker, markersize=3)
        linear = training.linear_training_rmse[index]
        axes.axhline(linear, color=MUTED, linestyle=":", label="a linear fit")
        axes.set(xlabel="epoch", ylabel=f"RMSE of {plain(output.name, 18)}")
        axes.locator_params("x", integer=True)
        legend(axes)
    return figure


def fit(model: Model, rows: Rows, test: Rows | None = None) -> Figure:
    """The model against measurements. A plant runs free on them.

    Args:
        model: A model of any kind.
        rows, test: The training rows and the test rows, each a pair (x, y) in physical units.
    """
    plant = model if isinstance(model, Narx) else None
    if model.is_dynamic and not plant:
        raise InputError(f"'{model.name}' is a controller with memory: see `loop` or `response`")
    given = ("training", rows, BLUE), ("test", test, ORANGE)
    sets = [(label, *_checked(model, pair), colour) for label, pair, colour in given if pair]
    if plant:
        return _free_runs(plant, sets)
    outputs = model.outputs[:MOST_OUTPUTS]
    is_curve, most = len(model.inputs) == 1, _MOST_DOTS // len(outputs)
    margins = (0.8, 0.25) if is_curve or outputs[1:] else (2.6, 2.6)
    figure, found = panels(len(outputs), 2, 3.8, *margins)
    for label, x, y, colour in sets:
        x, y = thinned(x, most), thinned(y, most)
        across, up = (np.tile(x, len(outputs)), y) if is_curve else (y, model.evaluate(x))
        for axes, *dots in zip(found, across.T, up.T, strict=False):
            axes.plot(*dots, "o", color=colour, markersize=4, mew=0, alpha=0.6, label=label)
    for index, (axes, output) in enumerate(zip(found, outputs, strict=True)):
        if is_curve:
            line = slice_of(part := require_static(model)).points
            axes.plot(line, part.surface(line)[:, index], color=INK, label="model")
            axes.set(xlabel=titled(model.inputs[0]), ylabel=titled(output))
        else:
            axes.axline((output.middle, output.middle), slope=1, color=INK, linewidth=1)
            axes.set(xlabel=f"measured {titled(output)}", ylabel="model")
        legend(axes)
    return figure


def _checked(model: Model, rows: Rows) -> tuple[Floats, Floats]:
    x, y = as_rows(model, rows[0]), np.asarray(rows[1], float)
    if y.size != len(x) * len(model.outputs) or len(y) != len(x):
        raise InputError(
            f"{len(x)} rows of {len(model.outputs)} output(s) are needed, not shape {y.shape}"
        )
    return x, y.reshape(len(x), len(model.outputs))


def _free_runs(model: Narx, sets: list[tuple[str, Floats, Floats, str]]) -> Figure:
    outputs = model.outputs[:MOST_OUTPUTS]
    figure, found = panels(len(sets) * len(outputs), 1, 2.8)
    period, panel = model.period_s, iter(found)
    is_free = not any(equation.logged.horizon for equation in model.equations)
    way = "model, running free" if is_free else "model, one step ahead"
    for label, u, y, colour in sets:
        predicted = model.follow(np.hstack([u, y]), is_free)
        for index, (output, axes) in enumerate(zip(outputs, panel, strict=False)):
            trace(axes, y[:, index], period, color=colour, alpha=0.5, label=label)
            trace(axes, predicted[:, index], period, color=INK, label=way)
            axes.set(xlabel="time (s)" if period else "sample", ylabel=titled(output))
            legend(axes)
    return figure
