"""A plant at operating points across its range, in the units that tuning works in.

A command of 0 to 1 crosses the actuator's range in the direction that raises the output, and a
level of 0 to 1 crosses the references. Time is in samples, and frequency in radians a sample.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fnc.base.arrays import Floats
from fnc.plants.curves import through
from fnc.plants.packing import pack
from fnc.plants.plant import Plant
from fnc.plants.stepping import look_up
from fnc.training.identification.operating import linearised
from fnc.training.tuning.equilibria import find, steady_points

Complexes = NDArray[np.complex128]

POINTS = 25  # several between each two rules, so that margins are seen where gains are blended
_LEAST_NOISE = 0.001  # a 10-bit converter's step, so that no gain is tuned for a perfect sensor
_SENSOR_MARGIN = 0.25  # of the references' span, beyond what the plant is known to reach
_SENSOR_MOST = 2.0  # likewise; a wider port would leave the references few of its codes


class OperatingPoints:
    """`commands`, `levels`, `rows` and `states` describe the plant at rest at each point."""

    def __init__(self, plant: Plant, noise: float | None) -> None:
        self.plant, self.packed, self._sampled = plant, pack([plant]), plant.sampled()
        found = find(plant, self.packed)
        self.notes = found.notes
        self.command_zero, self.command_span = found.ends[0], found.ends[1] - found.ends[0]
        self.level_zero, self.level_span = float(found.outputs[0]), float(np.ptp(found.outputs))
        commands = (found.inputs - self.command_zero) / self.command_span
        levels = (found.outputs - self.level_zero) / self.level_span
        # Even steps along this way give low-gain and high-gain regions the same attention.
        way = levels + np.append(0, np.cumsum(np.abs(np.diff(commands))))
        self._way = way / way[-1], commands, levels
        picked = np.unique(np.searchsorted(self._way[0], np.linspace(0, 1, POINTS)))
        self.places, self.commands, self.levels = (values[picked] for values in self._way)
        self._settle(found.inputs[picked], found.inner[picked])

        known = np.array([*found.reach, *(plant.output_range or ()), self.packed.rest_output])
        known = np.append((known[np.isfinite(known)] - self.level_zero) / self.level_span, (0, 1))
        self.sensor = (
            max(float(known.min()) - _SENSOR_MARGIN, -_SENSOR_MOST),
            min(float(known.max()) + _SENSOR_MARGIN, 1 + _SENSOR_MOST),
        )
        if noise is None:
            noise = plant.narx.logged.noise if plant.narx else 0.0
        self.noise = max(noise / self.level_span, _LEAST_NOISE)

    def _settle(self, inputs: Floats, inner: Floats) -> None:
        plant, arrays, sampled = self.plant, self.packed.arrays, self._sampled
        v = through(arrays.input_table, inputs) - plant.input_offset
        self.rows = np.tile(self.packed.rest_row, (len(v), 1))
        self.rows[:, plant.driven], self.rows[:, -1] = v, inner
        self._gains = np.array(
            [
                look_up(arrays.input_table, u)[1] * look_up(arrays.output_table, w)[1]
                for u, w in zip(inputs, inner, strict=True)
            ]
        ) * (self.command_span / self.level_span)
        if plant.narx:
            self.states = steady_points(plant, self.packed, v, inner)
            self._slopes = np.array([linearised(plant.narx, point) for point in self.states])
            return
        sides = np.vstack([np.eye(len(sampled.a)) - sampled.a, sampled.c])
        wanted = np.vstack([np.outer(sampled.now + sampled.before, v), inner - sampled.d * v])
        self.states = np.linalg.lstsq(sides, wanted, rcond=1e-15)[0].T

    @property
    def has_gain(self) -> bool:
        """A plant that integrates behind a dead zone has none, where it rests."""
        return bool(np.median(np.abs(self._gains)) > 0)

    @property
    def is_linear(self) -> bool:
        slopes = self._slopes if self.plant.narx else np.zeros((1, 1))
        spread = np.ptp(slopes, axis=0).max() / (np.abs(slopes).max() or 1)
        return bool(max(spread, np.ptp(self._gains) / np.abs(self._gains).max()) < 1e-6)

    def at(self, places: Floats) -> tuple[Floats, Floats]:
        """The command and the level at rest, at places from 0 to 1 along the range."""
        way, commands, levels = self._way
        return np.interp(places, way, commands), np.interp(places, way, levels)

    def frequencies(self, count: int) -> Floats:
        """From far below any dynamics up to π, and finely where phase turns fast."""
        poles: NDArray[Any] = np.linalg.eigvals(self._sampled.a)
        if self.plant.narx:
            poles = np.concatenate([np.roots(row) for row in self._narx_polynomials()[1][::6]])
        ringing = poles[(poles.imag > 0) & (np.abs(1 - np.abs(poles)) < 0.1 * np.angle(poles))]
        widths = np.maximum(np.abs(1 - np.abs(ringing)), 1e-7)
        peaks = np.angle(ringing) + np.outer(np.tan(np.linspace(-1.5, 1.5, 16)), widths)
        delayed = np.linspace(0, min(np.pi, count / 8 / self.packed.arrays.depth), count // 2)
        every = np.concatenate([np.geomspace(1e-7, np.pi, count), peaks.ravel(), delayed])
        return np.unique(every[(every >= 1e-7) & (every <= np.pi)])

    def response(self, omega: Floats) -> tuple[Complexes, Complexes]:
        """Numerators and denominators, as (points, frequencies). Both are polynomials in 1 / z."""
        q, sampled = np.exp(-1j * omega), self._sampled
        if self.plant.narx:
            top, bottom = self._narx_polynomials()
            powers = q ** np.arange(top.shape[1])[:, None]
            return self._gains[:, None] * (top @ powers), bottom @ powers
        gaps = np.eye(len(sampled.a)) / q[:, None, None] - sampled.a
        pushes = sampled.now + np.outer(q, sampled.before)
        ratio = np.linalg.solve(gaps, pushes[..., None])[..., 0] @ sampled.c + sampled.d * q
        bottom = np.linalg.det(gaps) * q ** len(sampled.a)
        tops: Complexes = self._gains[:, None] * (ratio * bottom * q**sampled.delay)
        return tops, np.broadcast_to(bottom, tops.shape)

    def _narx_polynomials(self) -> tuple[Floats, Floats]:
        top, bottom = np.zeros((2, len(self._slopes), self.packed.arrays.depth + 2))
        lags, delay = self._slopes.shape[2], self.plant.whole_delays[0]
        for lag in range(min(lags, top.shape[1] - delay)):
            top[:, max(lag + delay, 1)] += self._slopes[:, self.plant.driven, lag]
        bottom[:, :lags] = -self._slopes[:, -1]
        bottom[:, 0] = 1
        return top, bottom
