"""What identification returns."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from fnc.base.arrays import Floats
from fnc.base.text import Lines, Result
from fnc.models.narx import Narx
from fnc.models.narx_parts import Equation
from fnc.training.identification.behaviour import StepResponse, in_words


class LogErrors(NamedTuple):
    """RMSE in the output's unit, beside that of the best linear model."""

    one_step: float
    free_run: float
    linear_one_step: float
    linear_free_run: float


class OutputErrors(NamedTuple):
    training: LogErrors
    checking: LogErrors | None
    validation_rmse: float | None
    linear_validation_rmse: float | None


@dataclass(frozen=True)
class Identification(Result):
    """Validation and checking errors helped to choose the model, so neither is a test error.

    The validation errors are None when checking logs took their place, or nothing could be held
    out. They are one-step errors if `one_step`, and free-run errors otherwise. `errors` has those
    of each output, and the properties of the same names give the first output's.
    """

    model: Narx
    linear_model: Narx
    ridge: float
    one_step: bool
    errors: tuple[OutputErrors, ...]
    behaviours: tuple[StepResponse, ...] = field(repr=False)
    notes: tuple[str, ...]
    logs: tuple[Floats, ...] = field(repr=False)  # as they were fitted: inputs, then outputs
    checking_logs: tuple[Floats, ...] = field(repr=False)

    @property
    def training(self) -> LogErrors:
        return self.errors[0].training

    @property
    def checking(self) -> LogErrors | None:
        return self.errors[0].checking

    @property
    def validation_rmse(self) -> float | None:
        return self.errors[0].validation_rmse

    @property
    def linear_validation_rmse(self) -> float | None:
        return self.errors[0].linear_validation_rmse

    @property
    def poor(self) -> bool:
        """Whether the model of any output is."""
        return any(equation.logged.poor for equation in self.model.equations)

    @property
    def structure(self) -> str:
        return "; ".join(map(_structure, self.model.equations))

    def lines(self) -> Lines:
        model, period, lines = self.model, self.model.period_s, []
        for k, (equation, errors) in enumerate(zip(model.equations, self.errors, strict=True)):
            lines += [("Output", model.outputs[k].name)] * bool(model.others)
            lines.append(("Model", _structure(equation) + ": a POOR model" * equation.logged.poor))
            words = in_words(model, self.behaviours, k)
            lines += [("" if row else "Behaviour", text) for row, text in enumerate(words)]
            lines.append(("Regressors", _regressors(equation)))
            lines += self._figures(equation, errors)
        return [
            *lines,
            ("Period", f"{period:g} s" if period else "not given: time counts in samples"),
        ]

    def _figures(self, equation: Equation, errors: OutputErrors) -> Lines:
        lines, horizon = [], equation.logged.horizon
        for label, own in (("Training", errors.training), ("Checking", errors.checking)):
            if own:
                lines.append((label, _beside("one-step", own.one_step, own.linear_one_step)))
            if own and not horizon:
                lines.append(("", _beside("free-run", own.free_run, own.linear_free_run)))
            elif label == "Training":
                ahead = f"RMSE {equation.logged.error:.4g} at {horizon} samples ahead"
                lines.append(("", f"{ahead}; a free run means nothing for such a plant"))
        error, linear = errors.validation_rmse, errors.linear_validation_rmse
        if error is not None and linear is not None:
            kind = "one-step" if self.one_step else "free-run"
            lines.append(("Validation", _beside(kind, error, linear)))
        return lines


def _structure(equation: Equation) -> str:
    system = equation.system
    edges = ["a dead zone"] * any(each.dead_zone for each in equation.regressors)
    edges += ["friction"] * bool(equation.friction)
    extra = f", with {' and '.join(edges)}" if edges else ""
    if not (tested := [signal for signal in system.inputs if signal.terms]):
        return f"linear (1 rule){extra}"
    terms = " and ".join(f"{len(signal.terms)} terms on {signal.name}" for signal in tested)
    return f"{len(system.rules)} rules: {terms}{extra}"


def _regressors(equation: Equation) -> str:
    pairs, texts = zip(equation.regressors, equation.system.inputs, strict=True), []
    for _, group in groupby(pairs, lambda pair: pair[0].signal):
        names = [signal.name for _, signal in group]
        texts += [f"{names[0]} to {names[-1]}"] if names[2:] else names
    return ", ".join(texts)


def _beside(kind: str, own: float, linear: float) -> str:
    return f"{kind} RMSE {own:.4g} (a linear model: {linear:.4g})"
