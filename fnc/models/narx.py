"""A plant model: each next output is a Sugeno map of past outputs and present and past inputs."""

from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from fnc.base.arrays import Floats
from fnc.models.dynamic import Controller, DynamicModel
from fnc.models.fuzzy import All, FuzzySystem, Is, Rule
from fnc.models.inference import as_rows
from fnc.models.narx_arrays import NarxArrays
from fnc.models.narx_blocks import soft_sensor
from fnc.models.narx_parts import MAX_LAG as MAX_LAG
from fnc.models.narx_parts import Equation, Logged, Regressor
from fnc.models.signals import Extent, Signal


class Narx(DynamicModel):
    """y(n) = system(regressors at n), with one input of `system` for each regressor, in order.

    Each regressor and the result are clamped to their ranges in `system`, so any run is bounded.
    Rules are products of Gaussian terms. A linear model is one rule that tests nothing. The first
    output's `Equation` stands in the model's own fields, and any others' in `others`.
    """

    kind: Literal["narx"] = "narx"
    runs_free: ClassVar[bool] = True
    inputs: tuple[Signal, ...] = Field(min_length=1)
    outputs: tuple[Signal, ...] = Field(min_length=1)
    period_s: float | None = Field(None, gt=0)
    regressors: tuple[Regressor, ...] = Field(min_length=1)
    system: FuzzySystem
    rest: tuple[float, ...]  # each signal's value at all times before a run: inputs, then outputs
    logged: Logged
    integrates: bool = False
    friction: float = Field(0.0, ge=0)
    others: tuple[Equation, ...] = ()

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        for signal in self.inputs:
            signal.check_as_input()
        for signal in self.outputs:
            signal.check_as_output()
        if len(self.rest) != len(self.inputs) + len(self.outputs):
            raise ValueError("'rest' needs a value for each input, and one for each output")
        if len(self.others) != len(self.outputs) - 1:
            raise ValueError("'others' needs an equation for each output after the first")
        for equation in self.equations:
            self._check_equation(equation)
        return self

    def _check_equation(self, equation: Equation) -> None:
        count = len(self.inputs)
        if len(equation.logged.input_limits) != count:
            raise ValueError("'input_limits' needs a pair for each input")
        if len(equation.logged.responds) not in (0, count):
            raise ValueError("'responds' needs true or false for each input")
        if len(equation.system.inputs) != len(equation.regressors):
            raise ValueError("the system needs one input for each regressor")
        for number, regressor in enumerate(equation.regressors, 1):
            if regressor.signal >= len(self.rest):
                raise ValueError(f"regressor {number}: signals run from 0 to {len(self.rest) - 1}")
            if regressor.signal >= count and not regressor.lag:
                raise ValueError(f"regressor {number}: the output's lags start at 1")
            if regressor.change and regressor.signal - count not in self._integrating:
                raise ValueError(f"regressor {number}: only an output that integrates has a change")
        _check_system(equation.system)

    @property
    def equations(self) -> tuple[Equation, ...]:
        """One for each output."""
        first = {key: getattr(self, key) for key in Equation.model_fields}
        return Equation.model_construct(**first), *self.others

    @property
    def _integrating(self) -> list[int]:
        return [k for k, equation in enumerate(self.equations) if equation.integrates]

    @property
    def depth(self) -> int:
        """How many rows back it reads."""
        lags = [r.lag + r.change for each in self.equations for r in each.regressors]
        return max(*lags, int(bool(self._integrating)))

    def parts(self) -> tuple[FuzzySystem, ...]:
        return tuple(equation.system for equation in self.equations)

    def usual_inputs(self) -> tuple[Extent, ...]:
        return self.logged.input_limits

    def as_controller(self) -> Controller:
        """A soft sensor, which follows the plant from its inputs alone."""
        signals = self.inputs, self.outputs
        return soft_sensor(self.name, self.period_s, *signals, self.equations, self.rest)

    def arrays(self) -> NarxArrays:
        equations, count = self.equations, len(self.inputs)
        regressors = [regressor for each in equations for regressor in each.regressors]
        rules = sum(len(each.system.rules) for each in equations)
        centres, sharpness = np.zeros((2, rules, len(regressors)))
        consequents, places, row, first = np.zeros((rules, len(regressors) + 1)), [], 0, 0
        for k, equation in enumerate(equations):
            system, column = equation.system, self._column(count + k, equation.integrates)
            places.append((row, row + len(system.rules), column))
            own = [*range(first, first + len(system.inputs)), -1]
            for rule in system.rules:
                for test in _tests(rule):
                    sigma, centre = system.inputs[test.variable].terms[test.term].params
                    centres[row, own[test.variable]] = centre
                    sharpness[row, own[test.variable]] = sigma**-2
                consequents[row, own] = system.outputs[0].terms[rule.then[0].term].params
                row += 1
            first += len(system.inputs)
        limits = [signal.range for system in self.parts() for signal in system.inputs]
        return NarxArrays(
            np.array([self._column(each.signal, each.change) for each in regressors], np.int64),
            np.array([each.lag for each in regressors], np.int64),
            np.array(limits + [system.outputs[0].range for system in self.parts()]),
            centres,
            sharpness,
            consequents,
            np.array([each.dead_zone or (0.0, 0.0) for each in regressors]),
            np.array(places, np.int64),
            np.array(
                [(e.friction, *y.range) for e, y in zip(equations, self.outputs, strict=True)]
            ),
        )

    def _column(self, signal: int, change: bool) -> int:
        count = len(self.inputs)
        if change:
            return count + self._integrating.index(signal - count)
        return signal if signal < count else signal + len(self._integrating)

    def history(self, log: ArrayLike) -> Floats:
        """Rows of the inputs and the outputs, with the columns that `arrays` reads."""
        u, y = np.hsplit(np.array(log, np.float64, ndmin=2), [len(self.inputs)])
        changes = np.diff(y, axis=0, prepend=y[:1])[:, self._integrating]
        return np.ascontiguousarray(np.hstack([u, changes, y]))

    def evaluate(self, u: ArrayLike) -> Floats:
        """A free run from `rest`, as (rows, outputs), for inputs at rows that follow in time."""
        u = as_rows(self, u)
        history = np.tile(self.rest, (self.depth + len(u), 1))
        history[self.depth :, : len(self.inputs)] = u
        return self.follow(history, free_run=True)[self.depth :]

    def follow(self, log: Floats, free_run: bool) -> Floats:
        """Predictions, as (rows, outputs), for a log of the inputs and then the outputs.

        The first `depth` rows echo the measured outputs. A free run reads no later one.
        """
        from fnc.models.narx_step import run  # numba is slow to import

        history = self.history(log)
        run(self.arrays(), history, self.depth, free_run)
        return history[:, -len(self.outputs) :].copy()


def _tests(rule: Rule) -> list[Is]:
    when = rule.when
    parts = when.parts if isinstance(when, All) and when.norm == "product" else (when,)
    tests = [p for p in parts if isinstance(p, Is) and not (p.hedges or p.of_output)]
    if len({test.variable for test in tests}) != len(parts):
        raise ValueError("a plant model's rule must be a product of terms, one to a regressor")
    return tests


def _check_system(system: FuzzySystem) -> None:
    output = system.outputs[0]
    if len(system.outputs) > 1 or output.method != "weighted_average" or not output.clamp:
        raise ValueError("a plant model's system needs one output: a weighted average, clamped")
    if output.hold or any(term.shape != "linear" for term in output.terms):
        raise ValueError("a plant model's consequents must be linear, and hold nothing")
    for signal in system.inputs:
        for term in signal.terms:
            if term.shape != "gauss" or term.height != 1 or term.params[0] < 1e-9 * signal.span:
                raise ValueError(f"'{signal.name}' needs Gaussian terms of height 1 and some width")
    for rule in system.rules:
        _tests(rule)
        if rule.weight != 1 or len(rule.then) != 1 or rule.then[0].hedges:
            raise ValueError("a plant model's rule must have weight 1 and one plain conclusion")
