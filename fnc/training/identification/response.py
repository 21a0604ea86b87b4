"""Refusing a plant model whose log does not show that its output depends on its input."""

import numpy as np

from fnc.base.errors import VerificationError
from fnc.models.narx import Narx

_STEP = 5000  # samples of a step response
_ABOVE_ERROR = 2.0  # where no test is on record, a poor model's step must be so many errors high
_NEGLIGIBLE = 1e-3  # of the output's logged span
_STILL = 0.1  # of its level: an input whose whole range is less was held, not moved
_CLOSE = 0.05  # of the output's logged span: the error of a model that follows its experiment


def require_response(model: Narx, input: int) -> None:
    """For a model that is to be controlled through this input."""
    outputs = range(len(model.outputs))
    if not any(_responds(model, input, output) for output in outputs):
        raise _refusal(model, [input], 0, "no controller can move it")


def require_sensing(model: Narx) -> None:
    """For a soft sensor. One whose inputs were held still may replay its experiment."""
    for output, equation in enumerate(model.equations):
        _require_estimate(model, output)
        if equation.logged.horizon:
            raise VerificationError(
                f"{model.outputs[output].name} runs away unless it is controlled, so a soft "
                "sensor, which never reads it, cannot follow it. The model serves for 'fnc tune'"
            )


def _require_estimate(model: Narx, output: int) -> None:
    inputs, logged = range(len(model.inputs)), model.equations[output].logged
    held = all(high - low < _STILL * abs(low + high) / 2 for low, high in logged.input_limits)
    if held and logged.error < _CLOSE * np.ptp(logged.output_range):
        return
    if not any(_responds(model, input, output) for input in inputs):
        raise _refusal(model, list(inputs), output, "a soft sensor cannot estimate it")


def feedback_message(model: Narx, input: int, output: int = 0) -> str:
    u, y = model.inputs[input].name, model.outputs[output].name
    return (
        f"{u} follows {y}, as if a controller was running, so the log cannot tell the plant from "
        f"that controller, and the model must not be used. Log large steps of the set point, with "
        f"the set point as a column, or "
        f"steps of {u} itself with the controller off. If those were logged, check the wiring"
    )


def _responds(model: Narx, input: int, output: int) -> bool:
    logged = model.equations[output].logged
    if logged.responds and not logged.responds[input]:
        return False
    steps = np.tile(model.rest[: len(model.inputs)], (3, _STEP, 1))
    steps[:, :, input] = np.linspace(*logged.input_limits[input], 3)[:, None]
    runs = np.array([model.evaluate(step)[:, output] for step in steps])
    # From end to end, since rules that fit a drift by chance often rise and fall again.
    height = np.abs(runs[-1] - runs[0]).max()
    if logged.poor and not logged.responds and height < _ABOVE_ERROR * logged.error:
        return False
    return bool(np.ptp(runs, axis=0).max() > _NEGLIGIBLE * np.ptp(logged.output_range))


def _refusal(model: Narx, inputs: list[int], output: int, outcome: str) -> VerificationError:
    if controlled := sorted({*inputs} & {*model.equations[output].logged.feedback}):
        return VerificationError(feedback_message(model, controlled[0], output))
    names = " or ".join(model.inputs[input].name for input in inputs)
    return VerificationError(
        f"{model.outputs[output].name} does not depend on {names}, as far as the log shows, so "
        f"{outcome}. Check the columns and the wiring, or log larger and longer steps"
    )
