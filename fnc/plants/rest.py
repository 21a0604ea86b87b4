"""Where linear dynamics or equations are in equilibrium."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.plants.equations import Equations
from fnc.plants.listing import Motion
from fnc.plants.signals import Signals

_EXACT = 1e-10  # the distance from a solution, as a share of each unknown's size
_NUDGE = 1e-6  # the same, for differences
_ITERATIONS, _RANDOM_GUESSES = 60, 12
_SHARES = 0.5 ** np.arange(30)  # of a Newton step, which are all tried at once


class Equilibrium(NamedTuple):
    states: dict[str, float]  # all of them: those with no name are x1, x2, ...
    inputs: dict[str, float]
    outputs: dict[str, float]


class Balanced(Protocol):
    """A `Plant`, which finds its own rest here."""

    @property
    def signals(self) -> Signals: ...
    @property
    def balance(self) -> Motion: ...
    @property
    def state_names(self) -> list[str]: ...
    @property
    def parsed(self) -> Equations | None: ...
    @property
    def rest(self) -> Equilibrium: ...


def equilibrium(
    plant: Balanced,
    outputs: Mapping[str, float] | None = None,
    inputs: Mapping[str, float] | None = None,
    disturbances: Mapping[str, float] | None = None,
) -> Equilibrium | None:
    """A point of rest with these values, within the inputs' ranges and the states' bounds.

    Other disturbances are at rest. Curves and offsets are not applied.
    """
    balance = _Balance(plant, {**(inputs or {}), **(disturbances or {})}, outputs or {})
    point = balance.solved(plant.rest)
    return balance.named(point) if point is not None and balance.allows(point) else None


def first_rest(plant: Balanced, near: Equilibrium | None) -> Equilibrium:
    """Where a run starts: at the stated starts and resting inputs, with the others solved for."""
    signals = plant.signals
    starts = {name: each.middle for name, each in signals.states.items() if each.middle is not None}
    stated = {name: each.rest for name, each in signals.inputs.items() if each.rest is not None}
    attempts = [_Balance(plant, starts | stated, {})]
    if not starts:
        idle = {name: float(np.clip(0, *each.limits)) for name, each in signals.inputs.items()}
        middles = {each.of: sum(each.range) / 2 for each in signals.references.values()}
        attempts[:0] = _Balance(plant, idle | stated, {}), _Balance(plant, stated, middles)
    for balance in attempts:
        point = balance.solved(near)
        if point is not None and (balance.allows(point) or (starts and balance.bounds(point))):
            return balance.named(point)
    first = next(balance.guesses(None))
    if len(starts) == plant.balance.order and balance.fault(first) is None:
        return balance.named(first)  # it starts on the move
    if point is None:
        raise InputError(balance.refusal())
    failed = next((each for each in attempts if each.closest), None)
    raise InputError(
        (f"{failed.restless()}, and " if failed else "")
        + f"the only equilibrium found has {balance.beyond(point)}. Check the equations and the "
        "ranges, or give every state a start"
    )


def modes(plant: Balanced) -> Floats:
    """The eigenvalues, which may be complex, of the equations' drift in a period at rest."""
    balance = _Balance(plant, plant.rest.inputs, {})
    point = next(balance.guesses(plant.rest))
    # A jump, as of sign() in friction, is no mode. It shows half as steep across twice the width.
    with np.errstate(all="ignore"):
        slopes = 2 * balance.slopes(point, 2 * _NUDGE)[1] - balance.slopes(point)[1]
    return np.linalg.eigvals(np.nan_to_num(slopes, posinf=0, neginf=0))  # type: ignore[return-value]


class _Balance:
    """A point has the states, and then the channels. Those that are not `held` are solved for."""

    def __init__(
        self, plant: Balanced, held: Mapping[str, float], outputs: Mapping[str, float]
    ) -> None:
        self.plant, self.signals, self.motion = plant, plant.signals, plant.balance
        signals, order = self.signals, self.motion.order
        self.names = [*plant.state_names, *signals.channels]
        self.held = {name: each.resting for name, each in signals.disturbances.items()} | {**held}
        self.free = [i for i, name in enumerate(self.names) if name not in self.held]
        self.rows = [*range(order), *(order + list(signals.outputs).index(n) for n in outputs)]
        self.wanted = np.array([0.0] * order + list(outputs.values()))[:, None]
        hard = {name: each.bounds or each.limits for name, each in signals.states.items()}
        hard |= {name: each.range for name, each in signals.inputs.items()}
        self.ends = np.array([hard.get(name) or (-np.inf, np.inf) for name in self.names]).T
        self.usual = [hard.get(name) or signals.readable.get(name) for name in self.names]
        self.sizes = np.array([np.ptp(ends) if ends else 1.0 for ends in self.usual])
        self.closest: tuple[float, int] | None = None  # of failed searches: a miss, and its row

    def leaves(self, points: Floats) -> list[float]:
        acting = list(points)
        for i, each in enumerate(self.signals.inputs.values(), self.motion.order):
            acting[i] = acting[i] - np.clip(acting[i], -each.dead_zone, each.dead_zone)
        return [*self.motion.constants, *acting]

    def values(self, points: Floats) -> Floats:
        """For points in columns."""
        return np.array(
            np.broadcast_arrays(points[0], *self.motion.still.run(self.leaves(points)))
        )[1:]

    def slopes(self, point: Floats, nudge: float = _NUDGE) -> tuple[Floats, Floats]:
        """The misses, and their Jacobian by the free values. At an edge, from the side there is."""
        nudges = (nudge * np.diag(self._scales(point)))[:, self.free]
        points = point[:, None] + np.column_stack([0 * point, nudges, -nudges])
        misses = self.values(points)[self.rows] - self.wanted
        with np.errstate(all="ignore"):
            up, down = np.hsplit(misses[:, 1:] - misses[:, :1], 2)
            rise = np.where(np.isnan(down), up, np.where(np.isnan(up), -down, (up - down) / 2))
        return misses[:, 0], rise / nudges.sum(axis=0)

    def _scales(self, point: Floats) -> Floats:
        return np.maximum(np.abs(point), self.sizes)

    def guesses(self, near: Equilibrium | None) -> Iterator[Floats]:
        def filled(values: object) -> Floats:
            pairs = zip(self.names, np.broadcast_to(values, len(self.names)), strict=True)  # type: ignore[call-overload]
            return np.array([self.held.get(name, value) for name, value in pairs], float)

        if near:
            yield filled([(near.states | near.inputs).get(name, 0.0) for name in self.names])
        yield filled(np.clip(0, *self.ends))
        for size in (0.0, 1.0):
            yield filled([sum(ends) / 2 if ends else size for ends in self.usual])
        random = np.random.default_rng(0)
        for size in np.geomspace(0.01, 1000, _RANDOM_GUESSES):
            yield filled([random.uniform(*ends or (size / 2, size)) for ends in self.usual])

    def solved(self, near: Equilibrium | None) -> Floats | None:
        """One that is allowed, if any is found."""
        other = None
        for guess in self.guesses(near):
            with np.errstate(all="ignore"):
                point = self._newton(guess)
            if point is not None and self.allows(point):
                return point
            other = point if other is None else other
        return other

    def _newton(self, point: Floats) -> Floats | None:
        """With the shortest step where there is a choice, so an integrator stays where it is."""
        for _ in range(_ITERATIONS):
            (misses, slopes), scales = self.slopes(point), self._scales(point)[self.free]
            if not misses.any():
                return point
            if not (np.isfinite(misses).all() and np.isfinite(slopes).all()):
                return None
            # A row that nothing moves is weighed against the rounding of its own state.
            floor = np.append(
                1e-4 * self._scales(point)[: self.motion.order],
                self.wanted[self.motion.order :] * 0 + 1e-4,
            )
            reach = np.linalg.norm(slopes * scales, axis=1)
            weights = 1 / np.where(reach > 1e-4 * floor, reach, floor)
            off = np.abs(misses * weights)
            if off.max() < _EXACT:
                return point
            step = np.linalg.lstsq(slopes * scales * weights[:, None], -misses * weights, 1e-9)[0]
            tried = np.repeat(point[:, None], len(_SHARES), axis=1)
            tried[self.free] += np.outer(
                step * scales / max(np.abs(step).max(initial=0), 1), _SHARES
            )
            after = (self.values(tried)[self.rows] - self.wanted) * weights[:, None]
            left = np.nan_to_num(np.linalg.norm(after, axis=0), nan=np.inf)
            if not left.min() < (1 - 1e-6) * np.linalg.norm(off):
                break
            point = tried[:, left.argmin()]
        self.closest = min(self.closest or (np.inf, 0), (off.max(), int(off.argmax())))
        return None

    def _within(self, point: Floats) -> Floats:
        slack = 1e-9 * self.sizes
        return (self.ends[0] - slack <= point) & (point <= self.ends[1] + slack)

    def allows(self, point: Floats) -> bool:
        return bool(self._within(point).all())

    def bounds(self, point: Floats) -> bool:
        return bool(self._within(point)[: self.motion.order].all())

    def named(self, point: Floats) -> Equilibrium:
        order, signals = self.motion.order, self.signals
        outputs = self.values(point[:, None])[order:, 0].tolist()
        return Equilibrium(
            dict(zip(self.names, point[:order].tolist(), strict=False)),
            dict(zip(signals.inputs, np.clip(point, *self.ends)[order:].tolist(), strict=False)),
            dict(zip(signals.outputs, outputs, strict=True)),
        )

    def fault(self, point: Floats) -> str | None:
        return self.motion.still.fault(self.leaves(point))

    def refusal(self) -> str:
        if self.closest is None:
            fault = self.fault(next(self.guesses(None))) or "equations: they have no finite slope"
            return f"{fault}, where the plant starts"
        return f"{self.restless()}. Check the equation, or give every state a start"

    def restless(self) -> str:
        assert self.closest
        row, equations = self.closest[1], self.plant.parsed
        state = self.names[row if row < self.motion.order else 0]
        stated = [name for name in self.held if name not in self.signals.disturbances]
        given = ", ".join(f"{name} = {self.held[name]:g}" for name in stated)
        return (
            f"{equations.place_of(state) if equations else 'states'}: no equilibrium was found at "
            f"which {state} stands still{given and f' with {given}'}"
        )

    def beyond(self, point: Floats) -> str:
        i = int(self._within(point).argmin())
        low, high = self.ends[:, i]
        return f"{self.names[i]} = {point[i]:.4g}, outside {low:g} to {high:g}"
