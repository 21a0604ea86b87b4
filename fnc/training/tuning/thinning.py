"""What a law costs on the chip, and how to make it fit at the least loss."""

from dataclasses import replace

import numpy as np

from fnc.base.arrays import Floats
from fnc.training.tuning.features import FILTERED
from fnc.training.tuning.ramps import Design

MOST_CYCLES = 14_800  # a kilohertz on an Uno is 16,000, and the figures below are rough
# ATmega328P cycles, fitted to builds of the examples: of a filter, a rule for each of its outputs
# and apart from those, an integral, and a port.
_FILTER, _CONCLUSION, _RULE, _INTEGRAL, _PORT = 300, 100, 200, 1000, 100
# Of a term: in a sum of all the signals, of _LONG or more, of fewer, and with a 30-bit gain.
_DENSE, _SPARSE, _SINGLE, _WIDE, _LONG = 43, 50, 125, 210, 4
# The reach past which 16-bit products, and then 16-bit gains, may miss the usual tolerance.
_SHORT_REACH, _NARROW_REACH = 20.0, 110.0


def cycles(design: Design) -> float:
    """A rough count for an ATmega328P."""
    used = [f for f, is_used in zip(design.features, design.is_used, strict=True) if is_used]
    counts = np.isfinite(np.vstack([design.planes, design.sides])[:, :-1]).sum(axis=1)
    prices = np.select([counts < _LONG, counts < len(used)], [_SINGLE, _SPARSE], _DENSE)
    if (reach := _reach(design)) > _SHORT_REACH:
        prices[:] = _SINGLE if reach <= _NARROW_REACH else _WIDE
    filters = sum(each.kind in FILTERED for each in used)
    rules = design.rules * (_RULE + _CONCLUSION * len(design.weights))
    ends = _INTEGRAL * len(design.paces) + _PORT * (len(design.weights) + len(used))
    return float(counts @ prices + _FILTER * filters + rules + ends)


def _reach(design: Design) -> float:
    """How far the sums can go, in spans of the command that they move most. Rounding is a share."""
    halves = np.array([each.half_width / each.unit for each in design.features])
    planes, sides = (np.nan_to_num(abs(x[:, :-1])) @ halves for x in (design.planes, design.sides))
    through_rules = design.weights[: len(planes)] * sides
    return float(np.linalg.norm(np.column_stack([planes, through_rules]), axis=1).max())


def thinned(design: Design, rows: Floats, least_rules: int) -> Design:
    """Until the law is quick enough, drops the term, feature or rule that is missed least a cycle.

    What it did is handed to those that stay, by least squares.
    """
    x = np.column_stack([rows, np.ones(len(rows))])[:: max(len(rows) // 4000, 1)]
    while (now := cycles(design)) > MOST_CYCLES:
        sides = x @ np.nan_to_num(design.sides).T
        choices = _without_terms(design, x, sides)
        if design.rules > least_rules:
            choices += _without_each_rule(design, x, sides.clip(-1, 1))
        gains = [(loss, now - cycles(thinner), thinner) for loss, thinner in choices]
        rated = [(loss / saved, thinner) for loss, saved, thinner in gains if saved > 0]
        if not rated:
            break
        design = min(rated, key=lambda choice: choice[0])[1]
    return design


def _without_terms(design: Design, x: Floats, sides: Floats) -> list[tuple[float, Design]]:
    """Each term alone, and all those of each feature, with the loss in the commands' squares."""
    factors, commands = np.vstack([design.planes, design.sides]), len(design.planes)
    importances = np.append(np.ones(commands), _importances(design) @ design.weights**2)
    # Where a ramp is flat a term still matters a little, as the others must keep it flat.
    nearness = np.column_stack([np.ones((len(x), commands)), np.maximum(np.abs(sides), 1) ** -2])
    mended: dict[tuple[int, int], tuple[float, Floats]] = {}
    for row, own in enumerate(factors):
        kept = np.flatnonzero(np.isfinite(own))
        losses, others = _without_each(x[:, kept] * nearness[:, [row]], own[kept])
        for place, column in enumerate(kept[:-1].tolist() if len(kept) > 2 else ()):
            thinner = np.full(len(own), np.nan)
            thinner[kept], thinner[column] = others[place], np.nan
            mended[row, column] = losses[place] * importances[row], thinner
    by_feature = [[key for key in mended if key[1] == column] for column in range(x.shape[1])]
    found = []
    for group in filter(None, [*([key] for key in mended), *by_feature]):
        thinner = factors.copy()
        thinner[[row for row, _ in group]] = [mended[key][1] for key in group]
        changed = replace(design, planes=thinner[:commands], sides=thinner[commands:])
        found.append((sum(mended[key][0] for key in group), changed))
    return found


def _importances(design: Design) -> Floats:
    """A pace matters far less than a command, whose unit is its whole span."""
    return np.repeat([1, 0.002], [len(design.planes), len(design.paces)])


def _without_each(columns: Floats, factors: Floats) -> tuple[Floats, Floats]:
    """For each column left out: the mean square that is lost, and the factors that lose least."""
    inverse = np.linalg.inv(columns.T @ columns / len(columns) + 1e-9 * np.eye(len(factors)))
    shares = factors / np.diag(inverse)
    return factors * shares, factors - shares[:, None] * inverse


def _without_each_rule(design: Design, x: Floats, ramps: Floats) -> list[tuple[float, Design]]:
    commands, found = len(design.planes), []
    kept = np.isfinite(design.planes)
    fits = [
        _without_each(np.column_stack([ramps, x[:, own]]), np.append(weights, plane[own]))
        for weights, plane, own in zip(design.weights, design.planes, kept, strict=False)
    ]
    for rule in range(design.rules):
        weights, planes = design.weights.copy(), design.planes.copy()
        for row, (_, factors) in enumerate(fits):
            weights[row], planes[row, kept[row]] = np.split(factors[rule], [design.rules])
        thinner = replace(
            design,
            planes=planes,
            sides=np.delete(design.sides, rule, axis=0),
            weights=np.delete(weights, rule, axis=1),
            paces=design.paces + weights[commands:, rule] * ramps[:, rule].mean(),
        )
        paced = (_importances(design) * design.weights[:, rule] ** 2)[commands:].sum()
        loss = sum(losses[rule] for losses, _ in fits) + paced * ramps[:, rule].var()
        found.append((loss, thinner))
    return found
