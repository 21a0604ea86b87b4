"""Designing an experiment as it runs: rest, a first step of each command, and then random moves.

The first step gives the direction, the dead time and the time constant. Moves then come in rounds,
each of which has every level and every length of hold once, in a random order.
"""

from collections import deque
from collections.abc import Generator, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import VerificationError
from fnc.models.signals import Extent

_LEVELS = np.linspace(0, 1, 7)  # between the limits
_HOLDS = (0.2, 0.3, 0.5, 0.8, 1.2, 2.0, 3.0)  # time constants
_FEWEST_ROUNDS, _MOST_ROUNDS, _FEWEST_SAMPLES = 4, 16, 400
_INFORMATION = 300  # signal over noise, times the root of the samples: a gain is then good to 1%
_REST, _LONGEST_REST, _LONGEST_STEP = 24, 2000, 20_000  # samples
_DEVIATIONS, _FAINTEST = 6, 0.003  # a response: of the noise, and at least this of the window
_SETTLED = 0.06  # of a response: what its last two quarters may differ by
_FAR, _NEAR = 0.5, 0.85  # of the way from rest to the window's edge: where a reading turns back
_UNANSWERED = 5  # moves
_ROOM = 2**12  # rows that are added to the history at a time

Steps = Generator[None, None, None]  # resumed after each sample


class Move(NamedTuple):
    sample: int
    levels: tuple[float, ...]


class Response(NamedTuple):
    """To one command's first step. Times are in samples."""

    gains: Floats  # of each reading
    dead_time: int
    time_constant: int


class Excitation:
    """Samples count from the first. A move can be had `lead` samples after the latest."""

    def __init__(
        self,
        commands: dict[str, Extent],
        readings: dict[str, Extent],
        rest: Sequence[float],
        lead: int,
        patience: int,
        seed: int = 0,
    ) -> None:
        self.commands, self.readings = list(commands), list(readings)
        self.limits, self.windows = (np.array([*d.values()], float) for d in (commands, readings))
        self.rest, self.lead, self.patience = np.clip(rest, *self.limits.T), lead, patience
        self.moves: deque[Move] = deque([Move(0, tuple(self.rest.tolist()))])
        self.responses: list[Response] = []
        self.stage, self.share, self.move_count = "at rest", 0.0, 0
        self.is_good = self.is_over = False
        self.ratio = 0.0  # of signal to noise, in the weakest reading that responds
        self._random = np.random.default_rng(seed)
        self._history, self._count = np.empty((_ROOM, len(readings))), 0
        self._noise = self._faintest = self._start = self._overrun = np.zeros(len(readings))
        self._starts: list[int] = []  # of the random moves
        self._steps = self._experiment()

    @property
    def y(self) -> Floats:
        return self._history[: self._count]

    @property
    def time_constant(self) -> int:
        return max(each.time_constant for each in self.responses)

    @property
    def _foresight(self) -> float:
        """The samples for which a reading goes on, once it should turn. It slows down by itself."""
        dead_time, lag = max(each.dead_time for each in self.responses), self.time_constant
        return 1.5 * dead_time + min(self.lead + 0.15 * lag, 1.5 * lag)

    def observe(self, readings: Sequence[float]) -> None:
        """The next sample. Raises VerificationError if the plant does not respond."""
        if self._count == len(self._history):
            self._history = np.pad(self._history, ((0, max(self._count, _ROOM)), (0, 0)))
        self._history[self._count] = readings
        self._count += 1
        while len(self.moves) > 1 and self.moves[1].sample < self._count:
            self.moves.popleft()
        next(self._steps)

    def _now(self, levels: Floats) -> int:
        """Drop what was planned, and move as soon as can be. Returns that sample."""
        sample = self._count - 1 + self.lead
        while self.moves and self.moves[-1].sample >= sample:
            self.moves.pop()
        self.moves.append(Move(sample, tuple(levels.tolist())))
        return sample

    def _experiment(self) -> Steps:
        yield from self._at_rest()
        for k in range(len(self.commands)):
            yield from self._first_step(k)
        self.stage = "random moves"
        for rounds in range(1, 2**62):
            yield from self._round()
            self._judge(rounds)

    def _at_rest(self) -> Steps:
        """Until any drift has died away, since that would pass for a response."""
        while True:
            yield
            if self._count < _REST or self._count % (_REST // 2):
                continue
            recent = self.y[self._count // 4 :]
            self._noise = np.diff(recent, 2, axis=0).std(axis=0) / 6**0.5
            widths = np.ptp(self.windows, axis=1)
            self._faintest = np.maximum(_DEVIATIONS * self._noise, _FAINTEST * widths)
            before, after = _late_means(self.y)
            still = np.maximum(self._faintest / 4, _SETTLED * np.abs(after - self.y[0]))
            if (np.abs(after - before) <= still).all() or self._count >= _LONGEST_REST:
                self._start = after
                return

    def _first_step(self, k: int) -> Steps:
        self.stage, base = f"a first step of {self.commands[k]}", self.y[-4:].mean(axis=0)
        levels, far = np.array(self.moves[-1].levels), self._far_limit(k)
        for share in (0.5, 1.0):  # half of the way may lie within a dead zone
            levels[k] = self.rest[k] + share * (far - self.rest[k])
            began = self._now(levels)
            while self._count <= began or not (np.abs(self.y[-1] - base) > self._faintest).any():
                if self._count > began + self.patience:
                    break
                yield
            else:
                break
        else:
            raise VerificationError(
                f"no reading responds to {self.commands[k]} = {far:g}. Check the wiring and the "
                "power; if the plant is slower than that, raise response_s under [record]"
            )
        dead_time = self._count - 1 - began
        while self._count - began < _LONGEST_STEP:
            if self._edge(1.5 * dead_time + self.lead) is not None:
                end = self._now(self.rest)
                while self._count <= end:  # until then it is still the step's response
                    yield
                break
            yield
            if (age := self._count - began - dead_time) >= 8 and not age % (1 + age // 32):
                before, after = _late_means(self.y[began + dead_time :])
                main = np.argmax(np.abs(after - base) / self._faintest)
                doubt = 2 * self._noise * (8 / age) ** 0.5  # of the gap between two such means
                if (np.abs(after - before) + doubt <= _SETTLED * np.abs(after - base))[main]:
                    break
        course = self.y[began:] - base
        change = course[-1 - len(course) // 16 :].mean(axis=0)
        main = np.argmax(np.abs(change) / self._faintest)
        rise = int(np.argmax(course[:, main] / change[main] >= 0.63))
        gains = np.where(np.abs(change) > self._faintest / 2, change, 0) / (
            levels[k] - self.rest[k]
        )
        # A move may come at the worst moment, and acts for this long before it can be undone.
        blind = dead_time + self.lead + 1
        pushed = np.abs(course - np.pad(course, ((blind, 0), (0, 0)))[:-blind]).max(axis=0)
        self._overrun = self._overrun + pushed * np.ptp(self.limits[k]) / abs(
            levels[k] - self.rest[k]
        )
        self.responses.append(Response(gains, dead_time, max(rise, 2)))
        if (edge := self._edge(self._foresight)) is not None:
            yield from self._turn_back(edge)

    def _far_limit(self, k: int) -> float:
        low, high = self.limits[k].tolist()
        return float(low if self.rest[k] - low > high - self.rest[k] else high)

    def _round(self) -> Steps:
        shares = np.array([self._random.permutation(_LEVELS) for _ in self.commands]).T
        levels = self.limits[:, 0] * (1 - shares) + self.limits[:, 1] * shares
        dead_time = max(each.dead_time for each in self.responses)
        holds = np.ceil(self._random.permutation(_HOLDS) * self.time_constant).astype(int)
        left = deque(zip(levels.clip(*self.limits.T), holds.tolist(), strict=True))
        while left:
            # The rest of the round is planned ahead, so a short hold needs no quick link.
            sample = self._now(left[0][0])
            ends = (sample + np.cumsum([hold for _, hold in left])).tolist()
            later = zip(ends, list(left)[1:], strict=False)
            self.moves.extend(Move(end, tuple(own.tolist())) for end, (own, _) in later)
            for began, end in zip([sample, *ends], ends, strict=False):
                left.popleft()
                self._starts.append(began)
                self.move_count += 1
                edge = None
                while edge is None and self._count - 1 + self.lead < end:
                    yield
                    edge = self._edge(self._foresight)
                self._require_response(dead_time)
                so_far = self._share(self.move_count / len(_LEVELS))
                self.share = 1.0 if self.is_good else min(so_far, 0.99)
                if edge is not None:
                    yield from self._turn_back(edge)
                    break
        yield

    def _edge(self, foresight: float) -> Floats | None:
        """If a reading is heading out of its window: 1 for each that must fall, and -1 to rise."""
        back = min(max(ceil(foresight / 4), 3), self._count - 1)
        slope = (self.y[-1] - self.y[-1 - back]) / back
        coming = self.y[-1] + slope * foresight
        room = self.windows.T - self._start
        shares = np.clip(1 - self._overrun / np.maximum(np.abs(room), self._faintest), _FAR, _NEAR)
        low, high = self._start + shares * room
        ways = 1.0 * ((coming > high) & (slope > 0)) - ((coming < low) & (slope < 0))
        return ways if ways.any() else None

    def _turn_back(self, ways: Floats) -> Steps:
        levels = self.rest.copy()
        for k, response in enumerate(self.responses):
            if push := float(ways @ (response.gains / np.ptp(self.windows, axis=1))):
                levels[k] = self.limits[k, int(push < 0)]
        dead_time = max(each.dead_time for each in self.responses)
        end = self._now(levels) + dead_time + ceil(0.3 * self.time_constant)
        self.move_count += 1
        while self._count - 1 + self.lead < end:
            yield

    def _require_response(self, dead_time: int) -> None:
        starts = self._starts
        if len(starts) < _UNANSWERED or self._count - starts[-_UNANSWERED] < 4 * dead_time + 16:
            return
        travels = np.ptp(self.y[starts[-_UNANSWERED] :], axis=0)
        for k in np.flatnonzero(self._responds & (travels <= self._faintest / 4)):
            raise VerificationError(
                f"{self.readings[k]} has stood still through {_UNANSWERED} moves, so its sensor "
                "may be stuck"
            )

    @property
    def _responds(self) -> np.ndarray:
        return np.any([each.gains != 0 for each in self.responses], axis=0)

    def _share(self, rounds: float) -> float:
        """The least, of the moves, the samples and the information that are needed."""
        noise = np.maximum(self._noise, 1e-4 * np.ptp(self.windows, axis=1))
        self.ratio = float((self.y.std(axis=0) / noise)[self._responds].min(initial=np.inf))
        needed = _FEWEST_ROUNDS * len(self.commands)
        information = self.ratio**2 * self._count / _INFORMATION**2
        return min(rounds / needed, self._count / _FEWEST_SAMPLES, information, 1)

    def _judge(self, rounds: int) -> None:
        self.share = self._share(rounds)
        self.is_good = self.share == 1
        is_long = rounds >= _MOST_ROUNDS * len(self.commands) and self._count >= 8 * _FEWEST_SAMPLES
        self.is_over = self.is_good or is_long


def _late_means(values: Floats) -> tuple[Floats, Floats]:
    """Of the third quarter, and of the last."""
    quarter = len(values) // 4
    return values[-2 * quarter : -quarter].mean(axis=0), values[-quarter:].mean(axis=0)
