"""A plant model as plain arrays, which numba kernels can take."""

from typing import NamedTuple

from fnc.base.arrays import Floats, Ints


class NarxArrays(NamedTuple):
    """A model in physical units, for `fnc.models.narx_step`."""

    signals: Ints  # (regressors,)
    lags: Ints  # (regressors,)
    limits: Floats  # (regressors + 1, 2): the range of each regressor, then of the output
    centres: Floats  # (rules, regressors)
    sharpness: Floats  # (rules, regressors): 1 / sigma², or 0 where the rule does not test it
    consequents: Floats  # (rules, regressors + 1): the factors, then the constant
