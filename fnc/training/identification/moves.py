"""The structures that the options and the log allow, and the steps from one to the next."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from fnc.base.errors import InputError
from fnc.training.identification.dataset import Dataset
from fnc.training.identification.options import MAX_DELAY, MAX_LAGS, MAX_RULES, IdentifyOptions
from fnc.training.identification.structure import Freedom, Lags, Premise, Structure

Move = Callable[[Structure], Structure]

_MOST_TERMS = 12  # on one signal; with two on another, that is nearly the limit of rules
_FIRST_ORDERS = (1, 2, 3, 4, 6)  # to start from; moves reach those between and beyond
_NEAR_ZERO = 1.2  # a signal that keeps further from zero cannot show what happens there
_CONTROLLED_RULES = 4  # a controller ties the input to the output, so most pairs are never seen
_BRIEF = 4  # samples of dead time, which the other moves can cross
_PINNED = 0.005  # the share of rows at an end of the output's range that suggests a hard limit


class Space:
    def __init__(
        self, data: Dataset, options: IdentifyOptions, rules_on: int | None, others: int
    ) -> None:
        self._options, self._rules_on, self._order = options, rules_on, data.order
        self._output = data.inputs
        self.least_delay, self._observed = 1, data.observed
        self._most_rules = options.rules or (_CONTROLLED_RULES if data.controlled else MAX_RULES)
        self._thin = data.thin
        if data.controlled and data.pace and not options.has_structure:
            # Any error in a speed adds up, so rules may only tell one way from the other.
            self._most_rules, self._rules_on = 2, self._output
        self._fed_back = range(data.inputs - others, data.inputs)  # other outputs, never at lag 0
        *inputs, output = (abs(zero) < _NEAR_ZERO and not data.observed for zero in data.zeros)
        self._has_zero, self._may_stick = np.flatnonzero(inputs).tolist(), output
        self._delays = self._each("delay", options.delay)
        self._lengths = self._each("input_lags", options.input_lags)
        y = data.outputs
        self._pinned = [np.mean(sign * y > 0.999) > max(_PINNED, 4 / len(y)) for sign in (-1, 1)]

    def _each(self, option: str, given: tuple[int, ...]) -> tuple[int, ...]:
        if len(given) not in (0, 1, self._output):
            raise InputError(
                f"{option}: give one number, or one for each of the {self._output} inputs, "
                f"not {len(given)}"
            )
        return given * self._output if len(given) == 1 else given

    def linear_starts(self, delays: list[tuple[int, ...]]) -> Iterator[Structure]:
        for order in (order for order in _FIRST_ORDERS if order <= self._order):
            past = order if self._options.output_lags is None else self._options.output_lags
            for guess in delays:
                lengths = self._lengths or (order,) * self._output
                lags = (*map(Lags, self._delays or guess, lengths), Lags(1, past))
                yield Structure(lags, observed=self._observed)

    def rule_starts(
        self, linear: Structure, strongest: list[int], signal: int, whitened: bool
    ) -> Iterator[Structure]:
        """Rules on one signal. `strongest` is the lag of each input that has the largest factor.

        A linear model may need many lags only to mimic a bend, so few are tried too.
        """
        terms, order = self._options.rules or min(3, self._most_rules), linear.lags[-1].length
        few = [Lags(lags.first + k, 1) for lags, k in zip(linear.lags, strongest, strict=False)]
        pinned = (bool(self._pinned[0]), bool(self._pinned[1]))
        compact = replace(linear, lags=(*few, Lags(1, min(order + 1, 2))), saturates=pinned)
        bases = [(compact, 0), (linear, 0), (linear, [*strongest, 0][signal])]
        if max(lags.first for lags in few) > 2:  # a second lag can pass for dead time
            bases.append((_reordered(2, 0, compact), 0))
        for base, lag in bases:
            for freedom in (Freedom.TESTED, Freedom.ALL):
                premises = (Premise(signal, lag, terms),)
                yield replace(base, premises=premises, freedom=freedom, whitened=whitened)

    def allows(self, structure: Structure) -> bool:
        *inputs, (_, order) = structure.lags
        delays, lengths = zip(*inputs, strict=True)
        options, premises = self._options, structure.premises
        longest = min(2 * self._order, MAX_LAGS)
        return (
            _fits(delays, self._delays, self.least_delay, MAX_DELAY)
            and _fits(lengths, self._lengths, 1, longest)
            and (structure.whitened or self._observed or not self._thin)
            and all(delays[signal] for signal in self._fed_back)
            and (order > 0 or not self._observed)
            and options.output_lags in (None, order)
            and 0 <= order <= self._order
            and all(0 <= p.offset < structure.lags[p.signal].length for p in premises)
            and all(2 <= p.terms <= (options.rules or _MOST_TERMS) for p in premises)
            and all(self._rules_on in (None, p.signal) for p in premises)
            and all(one[:2] != other[:2] for one, other in combinations(premises, 2))
            and len(premises) <= 2
            and structure.rules <= self._most_rules
            and (not premises or options.rules in (None, structure.rules))
        )

    def lag_moves(self) -> list[Move]:
        output = self._output
        moves: list[Move] = [partial(_saturated, end) for end in (0, 1) if self._pinned[end]]
        moves.append(lambda old: replace(old, whitened=not old.whitened))
        moves += [partial(_reordered, order, at_once) for order in (2, 3) for at_once in (0, 1)]
        for change in (-1, 1):
            moves.append(partial(_relagged, (output,), 0, change))
            moves.append(partial(_relagged, tuple(range(output + 1)), 0, change))
            for signal in range(output):
                for shift, growth in ((0, change), (-change, change), (change, 0), (4 * change, 0)):
                    moves.append(partial(_relagged, (signal,), shift, growth))
        moves += [partial(_traded, signal, shift) for signal in range(output) for shift in (0, 1)]
        moves += [partial(_hastened, share, order) for share in (0.7, 0.35) for order in (2, 3)]
        return moves + [partial(_relagged, (signal,), 0, 3) for signal in range(output + 1)]

    def edge_moves(self) -> list[Move]:
        """To and from dead zones and friction, unless a linear model was asked for."""
        if self._options.rules == 1:
            return []
        moves: list[Move] = [partial(_zoned, signal) for signal in self._has_zero]
        if self._may_stick:
            moves += [_rubbing, lambda old: _rubbing(_shortest(old))]
        return moves

    def rule_moves(self) -> list[Move]:
        moves: list[Move] = [partial(_changed, k, 0, terms) for k in (0, 1) for terms in (2, 1, -1)]
        moves += [partial(replace, freedom=freedom) for freedom in Freedom]
        moves += [partial(_joined, signal) for signal in range(self._output + 1)]
        return moves + [partial(_changed, k, offset, 0) for k in (0, 1) for offset in (1, -1)]


def _fits(values: tuple[int, ...], asked: tuple[int, ...], least: int, most: int) -> bool:
    return values == asked if asked else least <= min(values) and max(values) <= most


def _reordered(order: int, at_once: int, old: Structure) -> Structure:
    """A fresh start: the lags of a plant of that order with no dead time."""
    for signal, (first, length) in enumerate(old.lags[:-1]):
        old = _relagged((signal,), 1 - at_once - first, order + at_once - length, old)
    return _relagged((len(old.lags) - 1,), 0, order - old.lags[-1].length, old)


def _relagged(signals: tuple[int, ...], shift: int, growth: int, old: Structure) -> Structure:
    """Premises move with a pure shift, and otherwise stay on their own lags if those remain."""
    lags = tuple(
        Lags(first + shift, length + growth) if signal in signals else Lags(first, length)
        for signal, (first, length) in enumerate(old.lags)
    )
    premises = tuple(
        p._replace(offset=max(min(p.offset - shift, lags[p.signal].length - 1), 0))
        if p.signal in signals and growth
        else p
        for p in old.premises
    )
    return replace(old, lags=lags, premises=premises)


def _traded(signal: int, shift: int, old: Structure) -> Structure:
    """One more past output, for an input's last lag or its first."""
    return _relagged((len(old.lags) - 1,), 0, 1, _relagged((signal,), shift, -1, old))


def _hastened(share: float, order: int, old: Structure) -> Structure:
    """With that share of each dead time, since the rest may be only a further lag."""
    if max(first for first, _ in old.lags) <= _BRIEF:
        return old
    for signal, (first, length) in enumerate(old.lags[:-1]):
        old = _relagged((signal,), math.ceil(share * first) - first, 1 - length, old)
    return _relagged((len(old.lags) - 1,), 0, order - old.lags[-1].length, old)


def _zoned(signal: int, old: Structure) -> Structure:
    return replace(old, dead_zones=tuple(sorted({*old.dead_zones} ^ {signal})))


def _rubbing(old: Structure) -> Structure:
    return replace(old, friction=not old.friction)


def _shortest(old: Structure) -> Structure:
    """One lag of each signal: a linear model may have needed more only to mimic friction."""
    for signal, (_, length) in enumerate(old.lags):
        old = _relagged((signal,), 0, 1 - length, old)
    return old


def _saturated(end: int, old: Structure) -> Structure:
    low, high = old.saturates
    return replace(old, saturates=(low, not high) if end else (not low, high))


def _changed(index: int, offset: int, terms: int, old: Structure) -> Structure:
    """A premise that is left with one term goes, unless it is the only one."""
    premises = [
        Premise(p.signal, p.offset + offset, p.terms + terms) if k == index else p
        for k, p in enumerate(old.premises)
    ]
    return replace(old, premises=tuple(sorted([p for p in premises if p.terms > 1] or premises)))


def _joined(signal: int, old: Structure) -> Structure:
    offset = max((p.offset + 1 for p in old.premises if p.signal == signal), default=0)
    return replace(old, premises=tuple(sorted([*old.premises, Premise(signal, offset, 2)])))
