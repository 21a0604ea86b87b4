"""Outputs whose values do not match their declared ranges."""

from collections.abc import Iterator

from fnc.models.checking.finding import Finding, Kind, Point, listed
from fnc.models.checking.probed import Probed
from fnc.models.fuzzy import Output
from fnc.models.reach import Reach, reach

_LEAVES = 0.001  # shares of the span that are worth a finding
_FALLS_SHORT = 0.01  # looser, since falling short harms nothing


def range_faults(probed: Probed) -> Iterator[Finding]:
    leaving: list[tuple[float, Point, str]] = []
    short: list[tuple[float, Point, str]] = []
    for output, found in zip(probed.system.outputs, reach(probed.system), strict=True):
        if found is None:
            continue
        below = ((output.range[0] - found.low) / output.span, found.low_at)
        above = ((found.high - output.range[1]) / output.span, found.high_at)
        (least, least_at), (most, most_at) = sorted([below, above])
        if most > _LEAVES:
            leaving.append((most, most_at, _figures(output, found)))
        elif -least > _FALLS_SHORT:
            short.append((-least, least_at, _figures(output, found)))
    yield from _report("leaves_range", "outputs leave their declared range", leaving)
    yield from _report("short_of_range", "outputs stop short of their declared range", short)


def _report(kind: Kind, fault: str, cases: list[tuple[float, Point, str]]) -> Iterator[Finding]:
    if cases:
        cases.sort(key=lambda case: -case[0])
        yield Finding(kind, f"{fault}: {listed((case[2] for case in cases), '; ')}", cases[0][1])


def _figures(output: Output, found: Reach) -> str:
    low, high = (_rounded(value, output) for value in (found.low, found.high))
    declared = f"{output.range[0]:g} to {output.range[1]:g}"
    return f"'{output.name}' was found to run from {low} to {high}, against {declared}"


def _rounded(value: float, output: Output) -> str:
    """To about a ten-thousandth of the span."""
    exponent = int(f"{output.span:e}".split("e")[1])
    return f"{round(value, 3 - exponent) + 0.0:.12g}"
