"""First guesses at each input's delay. The search moves on from the best of them."""

import numpy as np
from scipy.linalg.lapack import dtbtrs

from fnc.base.arrays import Floats, Ints
from fnc.training.identification.dataset import Dataset
from fnc.training.identification.options import MAX_DELAY

_TIME_CONSTANTS = 12


def guesses(data: Dataset) -> list[tuple[int, ...]]:
    """No dead time; where the one-step error says; and where a first-order lag fits best."""
    rows, y = data.row_numbers, data.history[:, -1]
    longest = min(MAX_DELAY, max(len(rows) // 8, 1))
    inputs = list(data.history[:, :-1].T)
    past = [y[rows - lag] for lag in range(1, min(data.order, 4) + 1)]
    direct = _scan([[u] for u in inputs], past, y, rows, longest)
    spans = np.geomspace(0.5, max(len(rows) / 8, 1), _TIME_CONSTANTS)
    slow = _scan([[lagged(u, span) for span in spans] for u in inputs], [], y, rows, longest)
    earlier = tuple(max(delay - 1, 1) for delay in direct)
    return list(dict.fromkeys([(1,) * len(inputs), direct, earlier, slow]))


def lagged(u: Floats, time_constant: float) -> Floats:
    """`u` through a first-order lag. scipy.signal would take a second to import."""
    pole = np.exp(-1 / time_constant)
    band = np.empty((2, len(u)), order="F")
    band[0], band[1] = 1, -pole
    return dtbtrs(band, (1 - pole) * (u - u[0]), uplo="L")[0]


def _scan(
    choices: list[list[Floats]], known: list[Floats], y: Floats, rows: Ints, longest: int
) -> tuple[int, ...]:
    """For each input in turn, the version and the delay that explain most of what is left."""
    chosen: dict[int, tuple[int, Floats]] = {}
    for index in [*range(len(choices))] * min(len(choices), 2):
        others = [column for other, (_, column) in chosen.items() if other != index]
        basis = np.linalg.qr(np.column_stack([np.ones(len(rows)), *known, *others]))[0]
        rest = y[rows] - basis @ (y[rows] @ basis)
        gains = np.array([gains_by_delay(u, basis, rest, rows, longest) for u in choices[index]])
        version, delay = divmod(int(gains.argmax()), longest)
        chosen[index] = delay + 1, choices[index][version][rows - delay - 1]
    return tuple(delay for delay, _ in chosen.values())


def gains_by_delay(u: Floats, basis: Floats, rest: Floats, rows: Ints, longest: int) -> Floats:
    """The fall in the squared error if `u` joins the basis, at each delay from 1."""
    sums = np.zeros((basis.shape[1] + 2, longest + 1))
    for part in np.split(np.arange(len(rows)), 1 + np.flatnonzero(np.diff(rows) != 1)):
        window = u[rows[part[0]] - longest : rows[part[-1]] + 1]
        for total, column in zip(sums, [rest[part], *basis[part].T], strict=False):
            total += np.correlate(window, column)
        sums[-1] += np.correlate(window**2, np.ones(len(part)))
    new = sums[-1] - (sums[1:-1] ** 2).sum(axis=0)
    return (sums[0] ** 2 / (np.maximum(new, 0) + 1e-9 * len(rows)))[-2::-1]
