"""An error that persists is one disturbance, not many, and is weighed as such."""

from dataclasses import dataclass

import numpy as np

from fnc.base.arrays import Floats


@dataclass(frozen=True)
class Whitening:
    """Each error counts only for what those before it do not foretell."""

    factors: tuple[float, ...] = ()  # of the errors before, the latest first
    fresh: float = 1.0  # the share of the mean square that is left

    def __call__(self, rows: Floats) -> Floats:
        if not self.factors:
            return rows
        white, order = rows.copy(), len(self.factors)
        for lag, factor in enumerate(self.factors, 1):
            white[order:] -= factor * rows[order - lag : -lag]
        white[:order] *= self.fresh**0.5
        return white


PLAIN = Whitening()


def whitening_of(residual: Floats, most: int) -> Whitening:
    """By Levinson's recursion, to the order up to `most` that the Bayesian criterion picks."""
    rows = len(residual)
    products = np.array([residual[lag:] @ residual[: rows - lag] for lag in range(most + 1)])
    if not 0 < products[1] < np.inf:
        return PLAIN
    correlation, factors, fresh, found = products / products[0], np.empty(0), 1.0, []
    for order in range(1, most + 1):
        last = (correlation[order] - factors @ correlation[order - 1 : 0 : -1]) / fresh
        factors, fresh = np.append(factors - last * factors[::-1], last), fresh * (1 - last**2)
        found.append(Whitening(tuple(factors.tolist()), fresh))
    return min(found, key=lambda each: each.fresh * rows ** (len(each.factors) / rows))
