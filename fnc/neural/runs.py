"""One run of learning on a controller whose structure is settled."""

from collections.abc import Callable
from math import inf, isnan

import numpy as np

from fnc.base.arrays import Floats
from fnc.neural.given import Examples
from fnc.neural.learning import Holdout, learn, method_for, rmse, run
from fnc.neural.options import NeuralOptions
from fnc.neural.result import Trained
from fnc.training.autodiff import optimisers
from fnc.training.autodiff.classical import output_scales
from fnc.training.autodiff.controller import Controller, Trainable, trainable
from fnc.training.autodiff.graph import NoGradientError, Tape
from fnc.training.autodiff.stages import Scale


def tuned(model: Controller, data: Holdout, options: NeuralOptions) -> Trained[Controller]:
    scale = output_scales(model.outputs, data.rows.y)
    parts = trainable(model, options.freeze, scale, data.rows.x)
    require_parameters(parts.graph.tape([]))
    if options.epochs == 0:
        return Trained(model)
    check_cost = error_on(data.check, scale)
    try:
        tape = parts.graph.tape(parts.outputs())
    except NoGradientError as cause:
        if options.method in ("lm", "momentum"):
            raise ValueError(f'{cause} has no gradient; use method = "evolution"') from None
        notes = (f"{cause} has no gradient, so evolution trains it",)
        parts = trainable(model, options.freeze, scale, data.rows.x)
        found, epochs = evolved(parts, error_on(data.rows, scale), check_cost, options)
        return Trained(found, "evolution", epochs, notes=notes if options.method == "auto" else ())
    low, high = np.array([signal.range for signal in model.inputs]).T
    rows, check = (
        Examples(some.x.clip(low, high), scale.scaled(some.y)) for some in (data.rows, data.check)
    )
    best, epochs = learn(tape, rows, check, options, options.min_max)
    # The graph leaves out defaults and samples an exact universe, so the model has the last word.
    found = min(model, parts.trained(tape.reader(best)), key=check_cost)
    return Trained(found, method_for(tape, options), epochs)


def evolved(
    parts: Trainable,
    cost: Callable[[Controller], float],
    check_cost: Callable[[Controller], float],
    options: NeuralOptions,
) -> tuple[Controller, int]:
    tape = parts.graph.tape([])

    def of_points(function: Callable[[Controller], float]) -> optimisers.Cost:
        def at(point: Floats) -> float:
            value = float(function(parts.trained(tape.reader(point))))
            return inf if isnan(value) else value

        return at

    points = optimisers.evolution(tape, of_points(cost), options.seed)
    best, epochs = run(tape, points, of_points(check_cost), "evolution", options)
    return parts.trained(tape.reader(best)), epochs


def error_on(rows: Examples, scale: Scale) -> Callable[[Controller], float]:
    return lambda model: float(np.square(rmse(model, rows) / scale.unit).sum())


def require_parameters(tape: Tape) -> None:
    if not len(tape.start):
        raise ValueError("freeze: it leaves nothing to train")
