"""From a fit in scaled units to a plant model in the user's units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.fuzzy import All, FuzzySystem
from fnc.models.narx import Narx
from fnc.models.narx_parts import Equation, Logged, Regressor
from fnc.models.signals import Signal
from fnc.training.export import to_system
from fnc.training.identification.dataset import REACH, Dataset
from fnc.training.identification.fitting import NarxFit
from fnc.training.identification.logs import Logs
from fnc.training.identification.operating import standstill

_FURTHEST = 21.0  # ten spans beyond the logged range


class Part(NamedTuple):
    """One output of a model."""

    output: Signal
    equation: Equation


def to_part(name: str, logs: Logs, data: Dataset, fit: NarxFit, trusted: bool) -> Part:
    """Its noise and its error are still to be filled in. Only a `trusted` one may range far."""
    *inputs, output = logs.signals
    layout, integrates = fit.layout, bool(data.pace)
    limits = _limits(fit) if trusted and not (integrates or data.observed) else layout.limits
    regressors = tuple(
        Regressor(
            signal=signal,
            lag=lag,
            change=integrates and signal == len(inputs),
            dead_zone=_dead_zone(fit, int(edge), logs.signals[signal]),
        )
        for (signal, lag), edge in zip(fit.structure.regressors, layout.edges, strict=True)
    )
    system = _system(name, logs, data, fit, regressors, limits)
    ranges = tuple(signal.range for signal in inputs)
    friction = fit.theta[layout.friction] * data.signals[-1].span / 2 * fit.structure.friction
    equation = Equation(
        regressors=regressors,
        system=system,
        logged=Logged(input_limits=ranges, output_range=output.range, noise=0, error=0),
        integrates=integrates,
        friction=abs(friction),
    )
    low, high = system.outputs[0].range
    if integrates:
        reach = _FURTHEST if trusted else REACH
        low, high = _range(output, (-reach, reach))
    return Part(output.replace(range=(low, high)), equation)


def to_model(name: str, logs: Logs, parts: Sequence[Part]) -> Narx:
    """Of logs that hold the inputs, and then the output of each part."""
    count, (first, *others) = len(logs.signals) - len(parts), (part.equation for part in parts)
    model = Narx(
        name=name,
        inputs=tuple(
            signal.replace(range=ends)
            for signal, ends in zip(logs.signals[:count], logs.limits, strict=True)
        ),
        outputs=tuple(part.output for part in parts),
        period_s=logs.period,
        rest=tuple(logs.training[0][0]),
        others=tuple(others),
        **dict(first),
    )
    return model.replace(rest=tuple(standstill(model, logs.training[0][0])))


def renumbered(part: Part, places: Sequence[int], inputs: int, resampled: bool) -> Part:
    """Among all the plant's signals, where each of its own has one of `places`."""
    equation, logged = part.equation, part.equation.logged
    regressors = tuple(each.replace(signal=places[each.signal]) for each in equation.regressors)
    logged = logged.replace(input_limits=logged.input_limits[:inputs], resampled=resampled)
    return part._replace(equation=equation.replace(regressors=regressors, logged=logged))


def _dead_zone(fit: NarxFit, edge: int, signal: Signal) -> tuple[float, float] | None:
    if edge < 0:
        return None
    low, high = signal.middle + fit.theta[edge : edge + 2] * signal.span / 2
    least = 1e-9 * signal.span  # an edge at zero stays there, whatever the rounding
    return (low if low < -least else 0.0), max(high if high > least else 0.0, low + 2 * least)


def _limits(fit: NarxFit) -> Floats:
    """A slow or integrating linear plant needs room for where the logged inputs would take it."""
    layout = fit.layout
    if not fit.structure.is_linear:
        return layout.limits
    *factors, constant = layout.consequents(fit.theta)[0]
    *inputs, feedback = np.bincount(layout.signals, factors, len(fit.structure.lags))
    settled = (np.abs(inputs).sum() + abs(constant)) / max(1 - feedback, 1e-12)
    return np.where(fit.structure.saturates, 1.0, np.clip(settled, REACH, _FURTHEST)) * (-1, 1)


def _system(
    name: str,
    logs: Logs,
    data: Dataset,
    fit: NarxFit,
    regressors: Sequence[Regressor],
    limits: Floats,
) -> FuzzySystem:
    layout, scales, ranges = fit.layout, [], []
    for each in regressors:
        signal = data.signals[each.signal]
        label = f"{'Δ' * each.change}{signal.name}({f'n-{each.lag}' if each.lag else 'n'})"
        if each.signal == data.inputs:
            ends = _range(signal, tuple(limits))
        else:  # an actuator's full scale may lie further out than the usual clamp
            wide, full = _range(signal, (-REACH, REACH)), logs.limits[each.signal]
            ends = min(wide[0], full[0]), max(wide[1], full[1])
        if each.dead_zone:
            signal, ends = (
                signal.replace(range=(-signal.span / 2, signal.span / 2)),
                (min(ends[0], 0.0), max(ends[1], 0.0)),
            )
        scales.append(signal.replace(name=label))
        ranges.append(ends)
    premises, consequents = fit.theta[layout.premises], layout.consequents(fit.theta)[None]
    system = to_system(name, scales, data.signals[-1:], layout.grid, premises, consequents)
    result = _range(data.signals[-1], tuple(limits))
    linear = not fit.structure.premises
    always = All(parts=(), norm="product")
    return system.replace(
        inputs=tuple(
            each.replace(range=ends, terms=() if linear else each.terms)
            for each, ends in zip(system.inputs, ranges, strict=True)
        ),
        outputs=(system.outputs[0].replace(range=result, clamp=True),),
        rules=(system.rules[0].replace(when=always),) if linear else system.rules,
    )


def _range(signal: Signal, scaled: tuple[float, ...]) -> tuple[float, float]:
    low, high = signal.range
    return low + (scaled[0] + 1) * signal.span / 2, high + (scaled[1] - 1) * signal.span / 2
