"""What is controlled: the [plant] table of fnc.toml, and its form in Python."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict, Unpack

import numpy as np
from pydantic import Field, model_validator

from fnc.base.arrays import Floats
from fnc.base.errors import InputError, suggest
from fnc.base.schema import checked, takes
from fnc.base.settings import Settings
from fnc.models.dynamic.blocks import Range
from fnc.models.narx import MAX_LAG, Narx
from fnc.plants import linear
from fnc.plants.curves import Curve, parsed, tabulated

MAX_ORDER = 40

Vector = Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_ORDER + 1)]


class Dynamics(Settings):
    """The keys that can change in mid-run.

    Args:
        numerator, denominator: A transfer function, with the highest power first.
        a, b, c, d: A state space, with one input and one output.
        dead_time_s: In seconds.
    """

    numerator: Vector | None = None
    denominator: Vector | None = None
    a: tuple[Vector, ...] | None = Field(None, min_length=1, max_length=MAX_ORDER)
    b: Vector | None = None
    c: Vector | None = None
    d: float = 0.0
    dead_time_s: float = Field(0.0, ge=0)


class Plant(Dynamics):
    """y = output_offset + output_curve(dynamics(input_curve(u) − input_offset)).

    The dynamics are a transfer function, a state space, a `model` or a `function`.

    Args:
        discrete: Whether the dynamics are in z, rather than s.
        period_s: The sample period, in seconds. A continuous plant needs it.
        model: An identified model, or its file.
        control: Which input of the model is driven, by default the first. The others stay at rest.
        function, initial_state: f(state, u), which returns the next state, and the state that it
            starts from. A state's first value is the output.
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

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        forms = (self.numerator or self.denominator, self.a, self.model, self.function)
        if sum(form is not None for form in forms) != 1:
            raise ValueError(
                "give exactly one of: numerator and denominator; a, b and c; model; function"
            )
        if self.is_linear:
            self._check_linear()
        if isinstance(self.model, Narx):
            self._check_model(self.model)
        if not isinstance(self.model, str) and self.dead_time_s > MAX_LAG * self.period:
            raise ValueError(f"the dead time is longer than the limit of {MAX_LAG} periods")
        self._check_curves()
        return self

    def _check_linear(self) -> None:
        if self.period_s is None and not self.discrete:
            raise ValueError("a continuous plant needs period_s, the controller's sample period")
        if self.a:
            if any(len(row or ()) != len(self.a) for row in (*self.a, self.b, self.c)):
                raise ValueError("a must be square, and b and c as long as its side")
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
        return self.model is None and self.function is None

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
    def driven(self) -> int:
        """The place of the driven input among the model's."""
        names = [signal.name for signal in self.narx.inputs] if self.narx else []
        return names.index(self.control) if self.control in names else 0

    @property
    def limits(self) -> tuple[float, float]:
        """The actuator's, which are infinite if nothing states them."""
        logged = self.narx.logged.input_limits[self.driven] if self.narx else (-np.inf, np.inf)
        return self.input_range or logged

    @property
    def rest_input(self) -> float:
        """The input at all times before a run."""
        wish = self.narx.rest[self.driven] if self.narx else self.input_offset
        if self.input_curve is not None and not self.narx:
            x, values = self.input_table()
            inside = np.clip(x, *self.limits)
            wish = inside[np.argmin(np.abs(np.interp(inside, x, values) - self.input_offset))]
        return float(np.clip(wish, *self.limits))

    def input_table(self) -> Floats:
        return tabulated(self.input_curve, "u", *(self.input_range or (-1, 1)))

    def loaded(self, folder: Path) -> Self:
        """With the model read, if `model` names a file in `folder`."""
        if not isinstance(self.model, str):
            return self
        from fnc.formats import read

        model = read(path := folder / self.model)[0]
        if not isinstance(model, Narx):
            raise InputError(f"{path}: not a plant model; 'fnc identify' makes one from a log")
        with checked(path):
            return self.replace(model=model)

    def sampled(self) -> linear.Sampled:
        """The linear dynamics and the dead time. For other dynamics, the dead time alone."""
        delay = self.dead_time_s / self.period
        if self.a:
            step = 1.0 if self.discrete else self.period
            space = np.array(self.a) * step, np.array(self.b) * step, np.array(self.c), self.d
        else:
            top, bottom = (
                np.trim_zeros(np.array(p or (1.0,)), "f")
                for p in (self.numerator, self.denominator)
            )
            space = linear.realised(top, bottom, 1.0 if self.discrete else self.period)
        if self.is_linear and not self.discrete:
            return linear.held(space, delay)
        if abs(delay - round(delay)) > 1e-3:
            raise InputError(
                f"a sampled plant's dead time must be whole periods, but is {delay:g} of them"
            )
        a, b, c, d = space
        return linear.Sampled(a, b, 0 * b, c, d, round(delay))


class PlantKeywords(TypedDict, total=False):
    period_s: float | None
    dead_time_s: float
    control: str | None
    initial_state: Sequence[float]
    input_curve: Curve | None
    output_curve: Curve | None
    input_offset: float
    output_offset: float
    input_range: tuple[float, float] | None
    output_range: tuple[float, float] | None


@takes(Plant)
def as_plant(given: Any, **keys: Unpack[PlantKeywords]) -> Plant:
    """A Plant from any description of one. Keywords add to it, or override it.

    Args:
        given: A Plant, a dict of its keys, an identified model, a function f(state, u), or a system
            of scipy's or python-control's.
    """
    if isinstance(given, Plant):
        own = {name: getattr(given, name) for name in given.model_fields_set}
    elif isinstance(given, dict):
        own = given
    elif isinstance(model := getattr(given, "model", given), Narx):
        own = {"model": model}
    elif callable(given) and not hasattr(given, "dt"):
        own = {"function": given}
    else:
        own = linear.keys_of(given)
        if "period_s" in own and keys.get("period_s", own["period_s"]) != own["period_s"]:
            raise InputError(f"plant: period_s must be the system's own, {own['period_s']:g}")
    with checked("plant"):
        return Plant(**own | keys).loaded(Path())
