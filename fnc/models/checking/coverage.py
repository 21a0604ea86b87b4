"""Coverage holes: inputs for which the rules give an output no value."""

from collections.abc import Iterator

import numpy as np

from fnc.base.arrays import Bools, Floats
from fnc.models.checking.finding import Finding, Point, listed
from fnc.models.checking.probed import Probed
from fnc.models.checking.regions import TooHardError
from fnc.models.fuzzy import FuzzySystem, Input, Output
from fnc.models.inference import default_value, infer
from fnc.models.probes import box, lattice, marks
from fnc.models.shapes import log_grade

_SAMPLES = 3000  # enough to tell a hole's share of the inputs to a percent or two


def holes(probed: Probed) -> Iterator[Finding]:
    system, rng = probed.system, np.random.default_rng(0)
    anywhere = rng.uniform(*box(system), (_SAMPLES, len(system.inputs)))
    # Regions miss a hole that is due to how weak grades are, or to a formula, so try points too.
    tried = np.concatenate([lattice(probed.regions.stations, _SAMPLES, rng), anywhere])
    missed = ~infer(system, tried).fired
    alike: dict[tuple[Point, float], list[Output]] = {}
    for index, output in enumerate(system.outputs):
        try:
            at = _example(probed, index, tried[missed[:, index]])
        except TooHardError:
            message = f"the rules for '{output.name}' are too involved to rule out a thin hole"
            yield Finding("undecided", message)
            continue
        if at is not None:
            alike.setdefault((at, missed[-_SAMPLES:, index].mean()), []).append(output)
    for (at, share), outputs in alike.items():
        effects = listed(map(_fallback, outputs))
        message = f"the rules give no value {_extent(share)}, and there {effects}"
        yield Finding("hole", message + _bare_input(system, at), at)


def _example(probed: Probed, index: int, missed: Floats) -> Point | None:
    system = probed.system
    if len(missed):
        # The plainest example is inside the hole, and not on a breakpoint at its rim.
        inside = [~np.isin(x, marks(s)) for s, x in zip(system.inputs, missed.T, strict=True)]
        return tuple(missed[np.sum(inside, axis=0).argmax()].tolist())
    terms, boxes = system.outputs[index].terms, []
    for rule, then in system.conclusions(index):
        if (terms[then.term], then.negated) not in probed.empty_sets[index]:
            always = "not" in then.hedges
            boxes += [probed.regions.whole] if always else probed.regions.of_rule[rule]
    return probed.regions.gap(boxes)


def _extent(share: float) -> str:
    if share == 1:
        return "on all or nearly all of the input space"
    if share * _SAMPLES < 3:
        return "on a thin part of the input space, such as an edge or a single point"
    return f"on about {100 * share:.{int(share < 0.01)}f}% of the input space"


def _fallback(output: Output) -> str:
    if output.hold:
        return f"'{output.name}' holds its last value"
    value = default_value(output)
    return f"'{output.name}' is {'NaN (mid-range in C)' if np.isnan(value) else f'{value:g}'}"


def _bare_input(system: FuzzySystem, at: Point) -> str:
    """Name the commonest cause: a value of one input that no term covers."""
    for signal, value in zip(system.inputs, at, strict=True):
        if signal.terms and not _is_covered(signal, np.array([value]))[0]:
            points = marks(signal)
            cells = (points[:-1] + points[1:]) / 2
            bare = np.flatnonzero(~_is_covered(signal, cells))
            around = [i for i in bare if points[i] <= value <= points[i + 1]]
            low, high = (points[around[0]], points[around[-1] + 1]) if around else (value, value)
            where = f"{low:.10g}" if low == high else f"{low:.10g} to {high:.10g}"
            return f"; no term of '{signal.name}' covers {where}"
    return ""


def _is_covered(signal: Input, x: Floats) -> Bools:
    return np.max([log_grade(term, x) for term in signal.terms], axis=0) > -np.inf
