"""The margins of any controller on any plant: at each actuator, with the other loops closed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fnc.base.arrays import Bools, Floats
from fnc.models.dynamic.controller import Controller
from fnc.plants import Plant
from fnc.plants.connection import connect
from fnc.training.autodiff.blocks import TrainableController
from fnc.training.autodiff.graph import Graph, Node
from fnc.training.autodiff.plants import recorded_plant
from fnc.training.autodiff.recurrence import Cases, Recurrence

Complexes = NDArray[np.complex128]

# The field of a margin that each requirement is about.
MARGIN_KEYS = {"gain_margin": "gain", "phase_margin_deg": "phase_deg", "delay_margin_s": "delay_s"}
_RUNS = (2**11, 2**15)  # samples in which a loop is to come near its rest
_NEWTON_STEPS = 20
_AT_REST = 1e-8  # of a memory's size, in a step
_RADIUS = 1 + 1e-7  # of the circle that no pole may pass; a mode that nothing moves lies at 1
_LOWEST = 100 * (_RADIUS - 1)  # below this frequency, that radius shows
_NO_GAIN = 1e-9
# Frequencies are added until the logarithm of each determinant moves so little between two.
_SMOOTH, _HALVINGS, _MOST_FREQUENCIES = 0.25, 20, 50_000


@dataclass(frozen=True)
class ActuatorMargin:
    """`gain` is the factor, up or down, that the actuator's gain may be wrong by.

    `references` also holds each disturbance that is not at rest.
    """

    input: str
    references: Mapping[str, float]
    gain: float
    phase_deg: float
    delay_s: float  # the dead time that may be added
    is_stable: bool


def actuator_margins(
    model: Controller, plant: Plant, references: Sequence[Mapping[str, float]]
) -> list[ActuatorMargin]:
    """Of the float loop, linearised where it rests under each set of references.

    A set may name disturbances too; the others rest. An actuator round which nothing passes there,
    as at a limit, is left out. A loop that finds no rest is not stable.
    """
    loop, found = _OpenedLoop(model, plant), []
    for levels, jacobian in zip(references, loop.linearised(references), strict=True):
        omega, gains = (None, None) if jacobian is None else loop.response(jacobian)
        for place, name in enumerate(plant.signals.inputs):
            if omega is None or gains is None:
                found.append(ActuatorMargin(name, levels, 1.0, 0.0, 0.0, is_stable=False))
            elif np.abs(gains[place]).max() > _NO_GAIN:
                gain, phase, delay = crossings(gains[place], omega)
                found.append(ActuatorMargin(name, levels, gain, phase, delay * plant.period, True))
    return found


class _OpenedLoop:
    """It reads the references, the disturbances, a push on each actuator, and 1 at the end."""

    def __init__(self, model: Controller, plant: Plant) -> None:
        signals, (reads, drives), graph = plant.signals, connect(model, plant), Graph()
        self.resting = {name: each.resting for name, each in signals.disturbances.items()}
        self.names, self.actuators = [*signals.references, *self.resting], len(signals.inputs)
        process = recorded_plant(graph, plant)
        read = {name: graph.input() for name in self.names} | process.outputs
        given = TrainableController.of(graph, model).step([read[name] for name in reads])
        commands = {}
        for (name, actuator), place in zip(signals.inputs.items(), drives, strict=True):
            command = given[model.outputs[place].name]
            commands[name] = command.clip(*actuator.range) if actuator.range else command
        pushed = {name: command + graph.input() for name, command in commands.items()}
        process.drive(pushed | {name: read[name] for name in self.resting})
        is_last = graph.input()
        self.step = Recurrence(graph, list(commands.values()))
        self.ends = Recurrence(
            graph, [graph.select(is_last, Node(graph, m), 0) for m in self.step.memories] or [0]
        )
        first = Recurrence(graph, list(process.outputs.values())).traces(
            self.step.start, Cases.of(np.zeros((1, 1, len(graph.inputs))))
        )
        outputs = dict(zip(signals.outputs, first[0, 0], strict=True))
        self.first = np.array(
            [*(outputs[r.of] for r in signals.references.values()), *self.resting.values()]
        )

    def linearised(self, references: Sequence[Mapping[str, float]]) -> list[Floats | None]:
        """A step's Jacobian at each rest. The references ramp, so an unstable plant stays held."""
        levels = np.reshape(
            [[{**self.resting, **own}[n] for n in self.names] for own in references],
            (len(references), -1),
        )
        found: list[Floats | None] = []
        for samples in _RUNS:
            inputs = np.zeros((len(levels), samples, len(self.names) + self.actuators + 1))
            ramp = np.minimum(4 * np.arange(samples) / samples, 1)[:, None]
            inputs[..., : len(self.names)] = self.first + ramp * (levels - self.first)[:, None]
            inputs[:, -1, -1] = 1
            ends = self.ends.totals(self.step.start, Cases.of(inputs))[:, : len(self.step.lags)]
            with np.errstate(all="ignore"):
                found = [self._at_rest(*each) for each in zip(ends, inputs[:, -2], strict=True)]
            if all(each is not None for each in found):
                break
        return found

    def _at_rest(self, memories: Floats, inputs: Floats) -> Floats | None:
        count = len(memories)
        for _ in range(_NEWTON_STEPS):
            (values,), (jacobian,) = self.step.linearised(
                self.step.start, (), np.append(memories, inputs)[None]
            )
            if not (np.isfinite(values).all() and np.isfinite(jacobian).all()):
                return None
            drift, sizes = values[:count] - memories, np.abs(memories) + 1e-3
            if (np.abs(drift) <= _AT_REST * sizes).all():
                return np.asarray(jacobian)
            gap = (np.eye(count) - jacobian[:count, :count]) * sizes / sizes[:, None]
            memories = memories + sizes * np.linalg.lstsq(gap, drift / sizes)[0]
        return None

    def response(self, jacobian: Floats) -> tuple[Floats, Complexes | None]:
        """Frequencies, and the loop's gain at each actuator; or None if it is not stable."""
        even = np.linspace(0, np.pi, max(1500, 16 * sum(self.step.lags)))
        omega = np.union1d(even, np.geomspace(1e-9, 0.3, 900))
        logs, closed = self._at(jacobian, omega)
        for _ in range(_HALVINGS):
            # A resonance is a root of the closed loop's determinant, or of an opened loop's.
            moves = np.diff(np.vstack([logs, logs + np.log(1 + closed + 1e-300)]))
            is_rough = (np.hypot(moves.real, np.angle(np.exp(1j * moves.imag))) > _SMOOTH).any(
                axis=0
            )
            # A double root turns by a whole circle, and shows only on either side.
            gaps = np.flatnonzero(np.convolve(is_rough, np.ones(3), "same") * (omega[1:] > _LOWEST))
            if not 0 < len(gaps) < _MOST_FREQUENCIES - len(omega):
                break
            middles = (omega[gaps] + omega[gaps + 1]) / 2
            pairs = zip((omega, logs, closed), (middles, *self._at(jacobian, middles)), strict=True)
            omega, logs, closed = (np.insert(old, gaps + 1, new, axis=-1) for old, new in pairs)
        if not is_stable(np.exp(1j * logs.imag)):
            return omega, None
        return omega[omega > _LOWEST], (-closed / (1 + closed))[:, omega > _LOWEST]

    def _at(self, jacobian: Floats, omega: Floats) -> tuple[Complexes, Complexes]:
        """The logarithm of the closed loop's determinant, and each command's answer to its push."""
        count = len(self.step.lags)
        late = np.exp(-np.outer(np.log(_RADIUS) + 1j * omega, self.step.lags))[:, :, None]
        gaps = np.eye(count) - late * jacobian[:count, :count]
        moved = np.linalg.solve(gaps, late * jacobian[:count, count + len(self.names) : -1])
        sign, size = np.linalg.slogdet(gaps)
        return size + 1j * np.angle(sign), np.einsum("im,wmi->iw", jacobian[count:, :count], moved)


def is_stable(characteristic: Complexes) -> Bools:
    """By the argument principle, along a last axis of frequencies from 0 to π."""
    turns = np.angle(characteristic[..., 1:] * characteristic[..., :-1].conj()).sum(axis=-1)
    return np.abs(turns + np.angle(characteristic[..., 0])) < np.pi / 2


def crossings(loop: Complexes, omega: Floats) -> tuple[float, float, float]:
    """Of a stable loop: the margins of gain, of phase in degrees, and of delay in samples."""

    def where_zero(values: Floats) -> tuple[Complexes, Floats]:
        before = np.flatnonzero(values[:-1] * values[1:] < 0)
        places = before + values[before] / (values[before] - values[before + 1])
        every = np.arange(len(omega))
        return np.interp(places, every, loop), np.interp(places, every, omega)

    # The lowest frequency too, where an unstable plant sets the least gain that holds it.
    ends = loop[[0, -1]] if abs(loop[0].imag) < 0.1 * abs(loop[0].real) else loop[-1:]
    real = np.append(where_zero(loop.imag)[0], ends).real
    gain = np.exp(np.abs(np.log(-real[real < 0])).min(initial=np.inf))
    unit, there = where_zero(np.log(np.abs(loop) + 1e-300))
    phase = np.degrees(np.abs(np.angle(-unit))).min(initial=np.inf)
    return (
        float(gain),
        float(phase),
        float((np.angle(-unit) % (2 * np.pi) / there).min(initial=np.inf)),
    )
