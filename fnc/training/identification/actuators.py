"""How far each input can go, which is seldom only as far as it went in the log."""

import re
from collections.abc import Sequence

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.models.signals import Signal

_PERCENT = re.compile(r"%|(?<![a-z])(percent|pct)(?![a-z])", re.IGNORECASE)
_DUTY = re.compile(r"pwm|duty", re.IGNORECASE)
_MOSTLY = 0.9  # of the rows: bridged and resampled ones are not whole


def full_scales(
    source: str,
    inputs: Sequence[Signal],
    values: Floats,
    stated: Sequence[tuple[float, float]],
    notes: list[str],
) -> tuple[tuple[float, float], ...]:
    """As they are stated; else as the heading states them; else as far as the log goes."""
    if len(stated) not in (0, 1, len(inputs)):
        raise InputError(
            f"limits: give one pair, or one for each of the {len(inputs)} inputs, not {len(stated)}"
        )
    found = []
    for k, signal in enumerate(inputs):
        low, high = signal.range
        if stated:
            ends = stated[k % len(stated)]
            slack = 0.02 * signal.span  # a measured input has noise
            if low < ends[0] - slack or high > ends[1] + slack:
                raise InputError(
                    f"{source}: '{signal.name}' runs from {low:g} to {high:g}, which is beyond "
                    f"its limits of {ends[0]:g} to {ends[1]:g}"
                )
        elif (ends := _by_heading(signal, values[:, k])) != signal.range:
            notes.append(
                f"{source}: by its heading, '{signal.name}' is taken to run from {ends[0]:g} to "
                f"{ends[1]:g}, though the log has {low:g} to {high:g}. --limits states another"
            )
        found.append(ends)
    return tuple(found)


def _by_heading(signal: Signal, values: Floats) -> tuple[float, float]:
    """Of a percentage or a duty cycle: the least usual scale that holds the log."""
    furthest, scales = np.abs(values).max(), []
    if _PERCENT.search(f"{signal.name} {signal.unit}"):
        scales = [100.0]
    elif _DUTY.search(signal.name) and not signal.unit:
        scales = [1.0, 100.0] + [255.0] * bool(np.mean(values % 1 == 0) > _MOSTLY)
    # A log that stays under a third of a scale may be in some other unit, such as volts.
    top = next((scale for scale in scales if scale / 3 < furthest <= scale), None)
    return signal.range if top is None else (-top if values.min() < 0 else 0.0, top)
