"""Independent work, with the same result on any number of cores."""

from collections.abc import Callable, Sequence

import scipy.linalg.lapack  # noqa: F401  (its BLAS must be loaded before it can be limited)

from fnc.base.threads import Item, Result, on_one_core
from fnc.base.threads import one_blas_thread as one_blas_thread

_WORTH_SHARING = 2e7  # rows x coefficients^2; below it, threads only wait for the interpreter


def each(work: Callable[[Item], Result], items: Sequence[Item], size: float) -> list[Result]:
    """`work` on every item: through joblib, and so its configured backend, if `size` is large."""
    if len(items) < 2 or size < _WORTH_SHARING:
        return [work(item) for item in items]
    from joblib import Parallel, delayed

    return Parallel(-1, prefer="threads")(delayed(_alone)(work, item) for item in items)


def _alone(work: Callable[[Item], Result], item: Item) -> Result:
    with one_blas_thread():
        return on_one_core(work, item)
