"""The keys of the [plant] table, and what follows from them alone."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter

from fnc.base.arrays import Floats
from fnc.base.errors import InputError, suggest
from fnc.base.schema import checked
from fnc.base.settings import Settings
from fnc.models.dynamic.blocks import Range
from fnc.models.narx import Narx
from fnc.plants import linear
from fnc.plants.curves import Curve, parsed, tabulated
from fnc.plants.equations import Equations, read_equations
from fnc.plants.signals import (
    MAX_SIGNALS,
    Actuator,
    Disturbance,
    Sensor,
    Setpoint,
    StateVariable,
)
from fnc.plants.written import TABLES

MAX_ORDER = 40
MAX_SUBSTEPS = 1000
Vector = Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_ORDER + 1)]
Matrix = Annotated[tuple[Vector, ...], Field(min_length=1, max_length=MAX_ORDER)]
Parameters = dict[str, Annotated[float, Field(allow_inf_nan=False)]]


def _table() -> Any:
    return Field(default_factory=dict, max_length=MAX_SIGNALS)


class Dynamics(Settings):
    """The keys that can change in mid-run.

    Args:
        numerator, denominator: A transfer function, with the highest power first.
        a, b, c, d: A state space. `b` has a column for each input, then for each disturbance.
        dead_time_s: In seconds.
    """

    numerator: Vector | None = None
    denominator: Vector | None = None
    a: Matrix | None = None
    b: Vector | Matrix | None = None
    c: Vector | Matrix | None = None
    d: float | Matrix = 0.0
    dead_time_s: float = Field(0.0, ge=0)


class PlantKeys(Dynamics):
    """A plant as it is stated.

    Args:
        equations: Lines of x' = ..., or of next(x) = ..., and of x = ... for what they share.
        substeps: Of the equations in a period. By default as many as differential ones need.
        time_unit_s: The equations' unit of time, such as 60 for minutes.
        parameters: Numbers that formulas can read, by name.
        uncertainty: For a parameter, `gain` or `dead_time_s`: "20%", or [low, high].
        inputs, outputs, references, disturbances, states: By name, each an Actuator, a Sensor, a
            Setpoint, a Disturbance or a StateVariable; or its keys; or just its range.
        discrete: Whether the dynamics are in z, rather than s.
        period_s: The sample period, in seconds. A continuous plant needs it.
        model: An identified model, or its file.
        control: Which input of the model is driven, by default the first. The others stay at rest.
        function, initial_state: f(state, u), which returns the next state, and the state that it
            starts from. A state's first values are the outputs. With several inputs and
            disturbances, u is an array of them.
        input_curve, output_curve: A formula in u or in y, or points [[x, f], ...].
        input_offset, output_offset: The operating point about which the dynamics are written.
        input_range: The actuator's limits.
        output_range: Where references lie.
    """

    discrete: bool = False
    period_s: float | None = Field(None, gt=1e-9, lt=1e9)
    model: str | Narx | None = None
    control: str | None = None
    function: Callable[..., Any] | None = None
    initial_state: Vector = (0.0,)
    input_curve: Curve | None = None
    output_curve: Curve | None = None
    input_offset: float = 0.0
    output_offset: float = 0.0
    input_range: Range | None = None
    output_range: Range | None = None
    equations: str | None = Field(None, max_length=200_000)
    substeps: int | None = Field(None, ge=1, le=MAX_SUBSTEPS)
    time_unit_s: float = Field(1.0, gt=1e-9, lt=1e9)
    parameters: Parameters = Field(default_factory=dict, max_length=500)
    uncertainty: dict[str, Any] = _table()
    inputs: dict[str, Actuator] = _table()
    outputs: dict[str, Sensor] = _table()
    references: dict[str, Setpoint] = _table()
    disturbances: dict[str, Disturbance] = _table()
    states: dict[str, StateVariable] = _table()

    def _check_linear(self) -> None:
        if self.a:
            _ = self.matrices
            return
        top, bottom = (np.trim_zeros(p or (), "f") for p in (self.numerator, self.denominator))
        if not (top and bottom):
            raise ValueError("a transfer function needs a numerator and a denominator, neither 0")
        if len(top) > len(bottom):
            raise ValueError("the numerator has a higher power than the denominator")

    def _check_model(self, model: Narx) -> None:
        names = [signal.name for signal in model.inputs]
        if self.control is not None and self.control not in names:
            advice = suggest(self.control, names)
            raise ValueError(f"control: the model has no input '{self.control}'; {advice}")
        if self.period_s and model.period_s and abs(self.period_s / model.period_s - 1) > 1e-3:
            raise ValueError(f"period_s must be the model's own, {model.period_s:g}")

    def _check_curves(self) -> None:
        for key, variable in (("input_curve", "u"), ("output_curve", "y")):
            if isinstance(text := getattr(self, key), str):
                try:
                    parsed(text, variable)
                except InputError as error:
                    raise ValueError(f"{key}: {error}") from None
                if tabulated(text, variable, -1, 1).shape[1] < 2:
                    raise ValueError(f"{key}: the formula has no finite value")
        if isinstance(self.input_curve, str):
            if self.input_range is None:
                raise ValueError("a formula for input_curve needs input_range")
            if not np.isin(
                np.linspace(*self.input_range, 129),
                tabulated(self.input_curve, "u", *self.input_range)[0],
            ).all():
                raise ValueError("input_curve: the formula is not finite all over input_range")

    @property
    def is_linear(self) -> bool:
        """Whether the dynamics are. The curves may not be."""
        return self.model is None and self.function is None and self.equations is None

    @property
    def narx(self) -> Narx | None:
        if isinstance(self.model, str):
            raise InputError(f"{self.model}: call Plant.loaded to read this model")
        return self.model

    @property
    def period(self) -> float:
        """In seconds, or 1 where time is counted in samples."""
        return self.period_s or (self.narx and self.narx.period_s) or 1.0

    @property
    def is_single_loop(self) -> bool:
        """Whether it names none of its signals, and has one input and one output."""
        if any(getattr(self, table) for table in TABLES):
            return False
        if isinstance(self.model, Narx):
            return not self.model.others
        return not self.a or self.matrices[3].size == 1

    @cached_property
    def parsed(self) -> Equations | None:
        return _equations(dict(self))

    @cached_property
    def constants(self) -> dict[str, float]:
        """The parameters, and what the equations make of them alone."""
        return constants_of(dict(self))

    @property
    def is_continuous(self) -> bool:
        return (
            not self.parsed.are_differences if self.parsed else self.is_linear and not self.discrete
        )

    @property
    def variable(self) -> dict[str, float]:
        """What may be uncertain, with its stated value."""
        own = {} if self.equations else {"gain": 1.0}
        if not self.inputs or any(each.dead_time_s is None for each in self.inputs.values()):
            own["dead_time_s"] = self.dead_time_s
        return own | self.parameters

    def input_table(self) -> Floats:
        return tabulated(self.input_curve, "u", *(self.input_range or (-1, 1)))

    @cached_property
    def matrices(self) -> tuple[Floats, Floats, Floats, Floats]:
        """a, b, c and d, each with two dimensions."""
        return linear.shaped(self.a, self.b, self.c, self.d)


def _equations(keys: Mapping[str, Any]) -> Equations | None:
    if not isinstance(text := keys.get("equations"), str):
        return None
    tables = [keys.get(key) or {} for key in ("parameters", "inputs", "disturbances")]
    if not all(isinstance(table, Mapping) for table in tables):
        raise ValueError("parameters, inputs and disturbances are each a table, by name")
    if not (tables[1] and keys.get("outputs")):
        raise ValueError(
            "equations need their inputs and outputs named, as in inputs.u = [0, 1] and "
            "outputs.y = [0, 10]"
        )
    names = [str(name) for table in tables for name in table]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"'{twice[0]}' names two of the parameters, inputs and disturbances")
    return read_equations(text, tuple(names))


_PARAMETERS = TypeAdapter(Parameters, config={"defer_build": True})


def constants_of(keys: Mapping[str, Any]) -> dict[str, float]:
    with checked("parameters"):
        parameters = _PARAMETERS.validate_python(keys.get("parameters") or {})
    equations = _equations(keys)
    return equations.constants(parameters) if equations else parameters
