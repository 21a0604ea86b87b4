"""A plant model as plain arrays, which numba kernels can take."""

from typing import NamedTuple

from fnc.base.arrays import Floats, Ints


class NarxArrays(NamedTuple):
    """A model in physical units, for `fnc.models.narx_step`.

    The regressors and the rules of all outputs stand one after another. A row of history holds the
    inputs, the change of each output that integrates, and the outputs.
    """

    signals: Ints  # (regressors,): columns of history
    lags: Ints  # (regressors,)
    limits: Floats  # (regressors + outputs, 2): the range of each regressor, then of each system
    centres: Floats  # (rules, regressors)
    sharpness: Floats  # (rules, regressors): 1 / sigma², or 0 where the rule does not test it
    consequents: Floats  # (rules, regressors + 1): the factors, then the constant
    dead_zones: Floats  # (regressors, 2): 0 and 0 where there is none
    places: Ints  # (outputs, 3): the first rule, the end of its rules, the column of its result
    ends: Floats  # (outputs, 3): its friction, and then its range
