"""The law for any plant: a linear law on what the controller reads and remembers, plus rules.

    side     = a weighted sum of the features, for each rule
    rule     : if its side is high, add so much to each command, and to each integral's pace
    command  = linear law + rules + ∫ gains × pace × error

"High" is a ramp, so the law is exact in fixed point, and a rule that adds nothing changes nothing.
A pace is always above zero, so the loop can rest only where no error is left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.models.dynamic.blocks import Integrator, Limit, Product, Sum
from fnc.models.dynamic.controller import Controller
from fnc.models.fuzzy import All, Conclusion, FuzzySystem, Input, Is, Output, Rule, Term
from fnc.training.autodiff.blocks import MapBlock, TrainableController
from fnc.training.autodiff.graph import Graph, Node, Reader, node_array
from fnc.training.tuning.features import Feature, Features

_PACE = 0.1, 4.0
_FINE = 0.3  # a factor is learned in even steps below this, and in ratios above
_LAG_UNIT = 3  # lags move so much more slowly, or they stray before their terms have any gain
_MOST_FACTOR = 60.0  # in spans of a command, or widths of a ramp, for a unit of a feature
_SLOWEST = 10  # holds, that an integral may take to repeat the proportional term
_MOST_SWING = 2.0  # of all the rules' weights on one output, so that 16 bits hold their sum
_MOST_GROWTH = 0.05  # of a command's span, that an integral moves in a sample at its usual pace


@dataclass(frozen=True)
class Design:
    """A law's numbers. Rows of factors have one for each feature, scaled, and then a constant.

    A factor of NaN is a term that is left out.
    """

    features: tuple[Feature, ...]
    lags: Floats  # the logarithm of each filter's time constant, in samples
    planes: Floats  # for each command, in its spans
    sides: Floats  # for each rule; its ramp runs from −1 to 1
    weights: Floats  # (commands + errors, rules): half of what a rule adds, from low to high
    paces: Floats  # of each integral, where every ramp is halfway
    repeats: Floats  # (errors, errors), in a hold. The diagonal has logarithms
    direction: Floats | None = None  # of the integrals; by default the planes' factors of errors

    @property
    def rules(self) -> int:
        return len(self.sides)

    @property
    def is_used(self) -> list[bool]:
        factors = np.vstack([self.planes, self.sides])[:, :-1]
        return [bool(np.isfinite(column).any()) for column in factors.T]

    def described(self) -> str:
        used = [f.name for f, is_used in zip(self.features, self.is_used, strict=True) if is_used]
        integrals = ["", ", with an integral", ", with integrals"][min(len(self.paces), 2)]
        return f"a linear law and {self.rules} rules on {', '.join(used)}{integrals}"

    def with_every_term(self) -> "Design":
        """The same law, with a factor of zero for each term that it left out."""
        return replace(self, planes=np.nan_to_num(self.planes), sides=np.nan_to_num(self.sides))

    def rescaled(self, features: Sequence[Feature]) -> "Design":
        """The same law, on the same signals with other middles and units."""
        old, new = (
            np.array([(f.middle, f.unit) for f in each]).T for each in (self.features, features)
        )

        def moved(rows: Floats) -> Floats:
            slopes = rows[:, :-1] / old[1]
            constants = rows[:, -1] + np.nan_to_num(slopes) @ (new[0] - old[0])
            return np.column_stack([slopes * new[1], constants])

        errors, direction = len(self.paces), self.direction
        return replace(
            self,
            features=tuple(features),
            planes=moved(self.planes),
            sides=moved(self.sides),
            direction=None if direction is None else direction * (new[1] / old[1])[:errors],
        )


def first_design(features: Features) -> Design:
    """It leaves every command at rest, and has only the memory that no law can do without."""
    commands, errors, size = len(features.commands), len(features.errors), len(features.all) + 1
    return Design(
        features=features.all,
        lags=features.first_lags,
        planes=np.tile([*np.where(features.is_needed, 0, np.nan), 0], (commands, 1)),
        sides=np.zeros((0, size)),
        weights=np.zeros((commands + errors, 0)),
        paces=np.ones(errors),
        repeats=np.zeros((errors, errors)),
    )


class RampLaw(TrainableController):
    def __init__(self, graph: Graph, features: Features, start: Design, name: str) -> None:
        self.graph, self.features, self.start = graph, features, start
        hold, is_diagonal = features.hold, np.eye(len(start.paces), dtype=bool)
        repeats = np.where(is_diagonal, -np.log(_SLOWEST), -_SLOWEST), np.log(hold)
        self.free = replace(
            start,
            lags=self._free(_LAG_UNIT * start.lags, *_LAG_UNIT * np.log([0.14, hold / 3]))
            / _LAG_UNIT,
            planes=self._factors(start.planes),
            sides=self._factors(start.sides),
            weights=self._weights(start.weights),
            paces=self._free(start.paces, *_PACE) if start.rules else start.paces,
            repeats=self._free(start.repeats, *repeats),
        )

        def wire(blocks: list[Any]) -> Controller:
            ports = {"inputs": features.inputs, "outputs": features.commands}
            return Controller(name=name, period_s=features.period_s, blocks=tuple(blocks), **ports)

        super().__init__(graph, list(self._blocks()), wire)

    def design(self, point: Floats) -> Design:
        read = self.graph.reader(point)
        keys = "lags", "planes", "sides", "weights", "paces", "repeats"
        numbers: dict[str, Any] = {key: _read(getattr(self.free, key), read) for key in keys}
        return replace(self.start, **numbers)

    def _free(self, start: Floats, low: Any, high: Any) -> Any:
        def one(value: float, low: float, high: float) -> Any:
            return np.nan if np.isnan(value) else self.graph.parameter(value, low, high)

        with np.errstate(invalid="ignore"):
            return np.frompyfunc(one, 3, 1)(start, low, high)

    def _factors(self, start: Floats) -> Any:
        most = np.arcsinh(_MOST_FACTOR / _FINE)
        free = self._free(np.arcsinh(start / _FINE), -most, most)
        return np.asarray(_FINE * np.sinh(node_array(free)))

    def _weights(self, start: Floats) -> Any:
        rows = self._free(start, -_MOST_SWING, _MOST_SWING)
        for row in rows if start.size else ():
            total: Any = self.graph.total([abs(weight) for weight in row])
            row[:] = [weight * (_MOST_SWING / np.maximum(total, _MOST_SWING)) for weight in row]
        return rows

    def _sum(self, name: str, row: Any, unit: float, offset: Any, more: dict[str, Any]) -> Sum:
        terms = [(f, x * (unit / f.unit)) for f, x in zip(self.start.features, row, strict=False)]
        terms = [(feature, gain) for feature, gain in terms if isinstance(gain, Node)]
        shift = self.graph.dot([gain for _, gain in terms], [f.middle for f, _ in terms])
        of = {feature.read: gain for feature, gain in terms} | more
        return Sum(name=name, of=of, offset=offset + unit * row[-1] - shift)

    def _blocks(self) -> Iterator[Any]:
        features, free, named = self.features, self.free, self.features.named
        commands, errors = features.commands, self.start.features[: len(free.paces)]
        used = [f for f, is_used in zip(free.features, self.start.is_used, strict=True) if is_used]
        yield from features.blocks([*errors, *used], free.lags)
        units = [command.span for command in commands] + [1.0] * len(errors)
        added: list[dict[str, float]] = [{} for _ in units]
        if free.rules:
            sides = tuple(named(f"side{number}") for number in range(1, free.rules + 1))
            yield from (self._sum(*pair, 1, 0, {}) for pair in zip(sides, free.sides, strict=True))
            outputs = [each.name for each in commands] + [named(f"{e.name}_pace") for e in errors]
            rules = _Ramps(sides, outputs, free.weights * np.array(units)[:, None] * 2)
            yield MapBlock(name := named("rules"), sides, rules)
            added = [{f"{name}.{each}" if outputs[1:] else name: 1.0} for each in outputs]
        lows = [
            -unit * self.graph.total(list(row))
            for unit, row in zip(units, free.weights, strict=True)
        ]

        paced = [error.read for error in errors]
        gains = [self._integral_gains(i) for i in range(len(commands))]
        for i, error in enumerate(errors if free.rules else ()):
            ends = "wish", "pace", "share", "lesson", "paced"
            wish, pace, share, lesson, paced[i] = (named(f"{error.name}_{end}") for end in ends)
            row, period = len(commands) + i, features.period_s or 1
            moves = [
                abs(own[i]) * (period / c.span) for own, c in zip(gains, commands, strict=True)
            ]
            scale = (
                self.graph.greatest([*moves, _MOST_GROWTH / error.ends[1] if error.ends else 1e-9])
                / _MOST_GROWTH
            )
            for own in gains:
                own[i] = own[i] / scale
            yield Sum(name=wish, of=added[row], offset=free.paces[i] + lows[row])
            yield Limit(name=pace, of=wish, range=_PACE)
            yield Sum(name=share, of={error.read: scale})
            yield Limit(name=lesson, of=share, range=(-1, 1))
            yield Product(name=paced[i], of=(pace, lesson))
        for i, command in enumerate(commands):
            if not errors:
                rest = command.at_rest + lows[i]
                yield self._sum(command.name, free.planes[i], command.span, rest, added[i])
                continue
            direct, growth = (named(f"{command.name}_{end}") for end in ("direct", "growth"))
            yield self._sum(direct, free.planes[i], command.span, lows[i], added[i])
            yield Sum(name=growth, of=dict(zip(paced, gains[i], strict=True)))
            yield Integrator(name=command.name, of=growth, plus=direct, range=command.range)

    def _integral_gains(self, command: int) -> list[Node]:
        """They go the way of the proportional gains, so that each integral helps at rest."""
        free, features, count = self.free, self.features, len(self.free.paces)
        direction = free.planes[:, :count] if free.direction is None else free.direction
        scale = features.commands[command].span / features.hold / (features.period_s or 1)
        columns = [
            [np.exp(x) if i == j else x for i, x in enumerate(column)]
            for j, column in enumerate(free.repeats.T)
        ]
        return [
            self.graph.dot(list(direction[command]), column) * (scale / error.unit)
            for column, error in zip(columns, free.features, strict=False)
        ]


def _read(values: Any, read: Reader) -> Floats:
    plain = [read(each) if isinstance(each, Node) else each for each in np.ravel(values)]
    return np.reshape(plain, np.shape(values)).astype(float)


class _Ramps(NamedTuple):
    """`adds` has a row for each output, and a column for each side."""

    sides: Sequence[str]
    outputs: Sequence[str]
    adds: Any

    def __call__(self, x: Sequence[Node]) -> list[Node]:
        graph, held = x[0].graph, [side.clip(-1, 1) for side in x]
        return [graph.dot([*held, 1], [*row, graph.total(list(row))]) / 2 for row in self.adds]

    def trained(self, read: Reader) -> FuzzySystem:
        high = Term(name="high", shape="tri", params=(-1, 1, 1))
        outputs = [
            _output(*pair) for pair in zip(self.outputs, _read(self.adds, read), strict=True)
        ]
        # The last rule always holds, so that there is no place where none fires.
        whens = [*(Is(variable=i, term=0) for i in range(len(self.sides))), All(parts=())]
        rules = [
            Rule(when=when, then=tuple(Conclusion(output=o, term=i) for o in range(len(outputs))))
            for i, when in enumerate(whens)
        ]
        inputs = tuple(Input(name=side, range=(-1, 1), terms=(high,)) for side in self.sides)
        return FuzzySystem(name="rules", inputs=inputs, outputs=tuple(outputs), rules=tuple(rules))


def _output(name: str, adds: Floats) -> Output:
    names = [*(f"add{number}" for number in range(1, len(adds) + 1)), "nothing"]
    terms = tuple(
        Term(name=own, shape="constant", params=(value,))
        for own, value in zip(names, [*adds.tolist(), 0.0], strict=True)
    )
    ends = float(adds.clip(max=0).sum()), float(adds.clip(min=0).sum())
    ends = ends if ends[0] < ends[1] else (-1.0, 1.0)
    return Output(name=name, range=ends, terms=terms, method="weighted_sum", default=0.0)
