"""Faults of trained networks, found by trying inputs: nothing here is a proof."""

from collections.abc import Iterator

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.checking.finding import Finding
from fnc.models.neural import ClusterNetworks
from fnc.models.neural.base import NetworkModel
from fnc.models.probes import lattice, stations

_PROBES = 4000
_LEAVES = 0.001  # of the span
_LEAST_MEMBERSHIP = 0.05  # below it in every cluster, an input is far from all the data


def _probes(model: NetworkModel) -> Floats:
    random, (low, high) = np.random.default_rng(0), np.array([s.range for s in model.inputs]).T
    on_marks = lattice([stations(signal) for signal in model.inputs], _PROBES, random)
    return np.vstack([on_marks, random.uniform(low, high, (_PROBES, len(low)))])


def network_faults(model: NetworkModel) -> Iterator[Finding]:
    x = _probes(model)
    for output, values in zip(model.outputs, model.answers(x).T, strict=True):
        if (silent := np.isnan(values)).any():
            message = f"no rule fires for '{output.name}' at some inputs, so it takes its default"
            yield Finding("hole", message, tuple(x[silent.argmax()].tolist()))
        beyond = np.nan_to_num(abs(values - output.middle)) / output.span - 0.5
        if beyond[worst := beyond.argmax()] > _LEAVES and not output.clamp:
            declared = f"{output.range[0]:g} to {output.range[1]:g}"
            message = (
                f"'{output.name}' leaves its range of {declared}: it reaches {values[worst]:.4g}"
            )
            yield Finding("leaves_range", message, tuple(x[worst].tolist()))


def cluster_faults(model: ClusterNetworks) -> Iterator[Finding]:
    yield from network_faults(model)
    x = _probes(model)
    strongest = model.strengths(x).max(axis=1)
    if strongest.min() < _LEAST_MEMBERSHIP:
        message = "some inputs belong to no cluster, so the output there is a guess"
        yield Finding("hole", message, tuple(x[strongest.argmin()].tolist()))
