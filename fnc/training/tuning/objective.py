"""The one cost that every method, and the PID, is tuned on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fnc.base.arrays import Floats
from fnc.training.tuning import kernel
from fnc.training.tuning.episodes import Episodes
from fnc.training.tuning.frequency import controller, is_stable
from fnc.training.tuning.law import Law, LawLayout
from fnc.training.tuning.sketch import Sketch

_MOVE_PRICE = 0.03  # a full swing of the actuator at each step costs this share of the error
_EXCESS_PRICE = 1.0  # on passing the loop's limits: of the order of the log of the error
_ROUGHNESS_PRICE = 0.004  # small, so that it only breaks ties in favour of smooth schedules
_INSTABILITY_PRICE = 10.0  # more than any stable loop can gain in the log of its error
_NUDGE = 1e-7  # near the root of the rounding error, the best for a forward difference
_NO_GRADIENT = Law(np.empty((0, 0)), np.empty(0), np.empty(0))
_NO_TRACES = np.empty((0, 0, 0))


@dataclass(frozen=True)
class Objective:
    """log(error + price × moves + overshoot) on episodes, plus prices for passing limits."""

    sketch: Sketch
    layout: LawLayout
    episodes: Episodes

    def on(self, episodes: Episodes) -> "Objective":
        return Objective(self.sketch, self.layout, episodes)

    def totals(self, law: Law, gradient: Law = _NO_GRADIENT, traces: Floats = _NO_TRACES) -> Floats:
        layout, plant = self.layout, self.sketch.survey.packed.arrays
        loop = kernel.Loop(plant, law, layout.centres, layout.commands, layout.sensor, layout.delay)
        return kernel.run_all(loop, self.episodes, self._move_price, gradient, traces)

    def traces(self, x: Floats) -> Floats:
        """Output, command and drive, each as (episodes, samples)."""
        traces = np.empty((*self.episodes.noise.shape, 3))
        self.totals(self.layout.law(x), traces=traces)
        return np.moveaxis(traces, -1, 0)

    def value(self, x: Floats) -> float:
        total = self.totals(self.layout.law(x)) @ (1, 1, self._move_price, 1)
        return float(np.log(total) + self._prices(x[None])[0])

    def value_and_gradient(self, x: Floats) -> tuple[float, Floats]:
        """The loop is differentiated exactly, and the few closed formulas by small steps."""
        nudged = x + _NUDGE * np.eye(len(x) + 1, len(x), -1)
        law = self.layout.law(x)
        pulls = Law(*map(np.zeros_like, law))
        total = self.totals(law, pulls) @ (1, 1, self._move_price, 1)
        flat, prices = self.layout.law(nudged).flat(), self._prices(nudged)
        with np.errstate(all="ignore"):  # an unstable loop's gradient can overflow
            gradient = (
                (flat[1:] - flat[0]) @ pulls.flat() / total + prices[1:] - prices[0]
            ) / _NUDGE
        return float(np.log(total) + prices[0]), np.nan_to_num(gradient).clip(-1e3, 1e3)

    @cached_property
    def _move_price(self) -> float:
        return _MOVE_PRICE * self.sketch.options.effort / self.sketch.pid.crossover

    @cached_property
    def _grades(self) -> Floats:
        return self.layout.grades(self.sketch.survey.levels)

    def _prices(self, xs: Floats) -> Floats:
        """For rows of parameters that are all close to the first."""
        sketch, layout = self.sketch, self.layout
        commands, levels = sketch.survey.commands, sketch.survey.levels
        omega, q = sketch.omega, np.exp(-1j * sketch.omega)
        points = 1 if sketch.survey.is_linear and len(layout.centres) == 1 else len(commands)
        plant, law = sketch.plant[:points], layout.law(xs[0])
        top, bottom = controller(layout, law, self._grades[:points, None], q)
        top = top * layout.slopes(law.drives, commands, levels)[:points, None]
        unstable = ~is_stable((bottom + top * plant) * sketch.bottom[:points])
        rows, columns = np.nonzero(sketch.limits.excess(plant, top / bottom, omega))
        laws = layout.law(xs)
        top, bottom = controller(layout, laws, self._grades[rows], q[columns])
        control = top / bottom * layout.slopes(laws.drives, commands, levels)[:, rows]
        excess = sketch.limits.excess(plant[rows, columns], control, omega[columns]).sum(axis=-1)
        return (
            np.log1p(_EXCESS_PRICE * excess / np.sqrt(points))
            + _ROUGHNESS_PRICE * layout.roughness(xs)
            + _INSTABILITY_PRICE * (unstable.any() + unstable.mean())
        )
