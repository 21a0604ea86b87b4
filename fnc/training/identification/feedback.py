"""Whether a log was recorded under a controller, with too little else to show the plant.

If the input only answers the output, the best fit is the controller's inverse, whatever the plant.
Input and output are each regressed on the past of both. What is left of the input is its own
excitation, such as steps of the set point, and that must account for much of the output.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fnc.base.arrays import Floats, Ints
from fnc.models.narx import Narx
from fnc.training.baseline import f_test, ridge_solution
from fnc.training.identification.options import MAX_DELAY

_ROWS = 20_000  # of a regression; a longer log is sampled evenly
_LEAST_ROWS = 40  # fewer cannot support the regressions
_ROWS_PER_LAG = 50  # near lags each get a factor, as far as the log affords, up to
_NEAR_LAGS = 30  # enough to foresee a band-limited input from its own past
_BANDS = 16  # far lags are averaged in ever wider bands, to reach a dead time with few factors
_CHANCE = 1e-4  # of each F-test. It is low because steps make residuals far from Gaussian
_RIDGE = 1e-12  # of a signal's variance: a logged law may be exact, and its columns dependent
_SET_POINT_ROWS = 0.05  # the share of rows that may hold a step of the set point, or its kick
_ROUNDING = 0.5  # of a quantum: rounding leaves 0.29, and 0.41 in a law that is incremental
_EXACT = 1e-3  # of the input's deviation: what the ridge and unlogged digits may leave
# The rest were set on simulated logs of both kinds.
_EXPLAINED = 0.5  # the share of the input's unforeseen moves that a controller accounts for
_EXPLAINED_IF_ROUNDED = 0.05  # the same, if no more is left than the input's rounding
_MIRRORED = 0.75  # a relay is no linear law: one explains at most 2/π of it, in Gaussian noise
_EXCITED = 0.3  # the share of the output's variance that must come from the excitation
_LED = 0.15  # or from a logged set point, which is surer
_MISSED = 0.8  # of the response to it. No response misses 1, and one of the wrong sign more
_SMOOTH = 0.3  # a sweep or a sum of sines is foreseen to within this share of its moves
_JUMP = 3.0  # times the usual move; those that trip a relay are larger by about 1.6
_WHITE = 0.8  # of the roughness of white noise
_LAG = 1.5  # an input that is so much rougher than the output is taken to be filtered by a plant


class Feedback(NamedTuple):
    """What a log shows of a plant under control."""

    # The part of the log that the input's own moves caused. None if it is too small to tell by.
    excited: Floats | None

    def misleads(self, model: Narx, can_run: bool = True) -> bool:
        """Whether the model may owe more to the controller than to the plant."""
        if self.excited is None or not (can_run and len(self.excited)):
            return self.excited is None
        run = model.evaluate(self.excited[:, :-1])[:, 0]
        own, shown = (each[len(each) // 10 :] for each in (run, self.excited[:, -1]))
        if model.integrates:
            own, shown = np.diff(own), np.diff(shown)
        return bool((own - shown).std() > _MISSED * shown.std())


class _Regression(NamedTuple):
    factors: Floats
    residuals: Floats

    @property
    def squares(self) -> float:
        return float(self.residuals @ self.residuals) + _RIDGE * len(self.residuals)

    def explains(self, simpler: "_Regression") -> float:
        """The share of what the simpler fit leaves."""
        return 1 - self.squares / simpler.squares

    def beats(self, simpler: "_Regression") -> bool:
        """By an F-test."""
        added = len(self.factors) - len(simpler.factors)
        spare = len(self.residuals) - len(self.factors)
        return f_test(max(simpler.squares / self.squares - 1, 0), added, spare) < _CHANCE


def feedback_to(
    logs: Sequence[Floats], input: int, direct: bool = False, references: Sequence[Floats] = ()
) -> Feedback | None:
    """None unless this input is a controller's answer to the output.

    `direct` is the user's word that the input acts within the same sample. `references` are
    the set points of each log, as (rows, references), if any were logged.
    """
    references = [each for each in references if len(each) >= _LEAST_ROWS and each.size]
    logs = [log for log in logs if len(log) >= _LEAST_ROWS]
    if not logs or not np.ptp(np.concatenate(logs), axis=0).all():
        return None
    loop = _Loop(logs, input)
    u, y = loop.u, loop.y
    if _steps_together(u, y):
        return None
    if _is_relay(u, y) and loop.on_present.explains(loop.on_past) < _MIRRORED:
        controlled = True
    elif is_held(u):
        controlled = _is_sampled_law(u, y) and not loop.surprises_at_moves()
    else:
        controlled = loop.follows_output() and not loop.is_direct_term(direct)
    if references and not is_held(u):
        led = loop.led_by(np.concatenate(references))
        if led is not None:
            return Feedback(led)
    return Feedback(loop.excited()) if controlled else None


def answers_output(logs: Sequence[Floats], input: int) -> bool:
    """Whether past outputs explain any of an input's moves: far less than `feedback_to` asks."""
    logs = [log for log in logs if len(log) >= _LEAST_ROWS]
    if not logs or not np.ptp(np.concatenate(logs), axis=0).all():
        return False
    loop = _Loop(logs, input)
    return not is_held(loop.u) and loop.follows_past()


class _Loop:
    """A vector autoregression of one input and the output, given the other inputs."""

    def __init__(self, logs: Sequence[Floats], input: int) -> None:
        values = np.concatenate(logs)
        self._input, self._means, self._units = input, values.mean(axis=0), values.std(axis=0)
        values = (values - self._means) / self._units
        self.u, self.y = values[:, input], values[:, -1]
        self._is_free = (self.u > self.u.min()) & (self.u < self.u.max())
        if self._is_free.sum() < _LEAST_ROWS or len(np.unique(self.u)) < 5:
            self._is_free[:] = True  # an input of few levels has no limits to speak of
        free = int(self._is_free.sum())
        longest = min(min(free, *map(len, logs)) // 10, MAX_DELAY)
        near = np.arange(min(free // _ROWS_PER_LAG, _NEAR_LAGS, longest)) + 1
        edges = np.union1d(near, np.geomspace(1, longest + 1, _BANDS).round().astype(int))
        first, ends = min(longest, _NEAR_LAGS), np.cumsum([0, *map(len, logs)])
        rows = np.concatenate([np.arange(start + first, end) for start, end in pairwise(ends)])
        self._rows = rows = rows[:: 1 + len(rows) // _ROWS]
        self._edges, self._widths = edges, np.diff(edges)
        others = np.delete(values[:, :-1], input, axis=1)
        self._given = np.column_stack([np.ones(len(rows)), others[rows], others[rows - 1]])
        self._past_u, self._past_y = (
            banded_past(self.u, rows, edges),
            banded_past(self.y, rows, edges),
        )
        self.on_itself, self.on_past, self.on_present = self._input_fits(np.arange(len(rows)))
        self._ordinary_on_itself, _, self._law = self._input_fits(self._ordinary_rows())
        self._plant = _regress([self._given, self._past_u, self._past_y], self.y[rows])
        self._input_leads = self._plant.beats(_regress([self._given, self._past_y], self.y[rows]))

    def _input_fits(self, among: Ints) -> list[_Regression]:
        """On its own past; with the output's past; and with the output's present too."""
        parts = [self._given, self._past_u, self._past_y, self.y[self._rows]]
        u = self.u[self._rows][among]
        return [_regress([part[among] for part in parts[:count]], u) for count in (2, 3, 4)]

    def _ordinary_rows(self) -> Ints:
        """Where a linear law would hold: off the input's limits, and between set-point steps."""
        free = np.flatnonzero(self._is_free[self._rows])
        if len(free) < 2 * len(self.on_present.factors):
            free = np.arange(len(self._rows))
        misses = np.abs(self._input_fits(free)[-1].residuals)
        return free[misses <= np.quantile(misses, 1 - _SET_POINT_ROWS)]

    def follows_output(self) -> bool:
        """Whether the output explains the input's moves."""
        if self.on_itself.residuals.std() < _SMOOTH * np.diff(self.u).std():
            return bool(np.mean(self.u * self.y) < -0.999)  # only a P law stands out from a sweep
        law, alone = self._law, self._ordinary_on_itself
        is_rounded = law.residuals.std() < _ROUNDING * _quantum(self.u)
        least = _EXPLAINED_IF_ROUNDED if is_rounded else _EXPLAINED
        return law.beats(alone) and law.explains(alone) > least

    def follows_past(self) -> bool:
        return self.on_past.beats(self.on_itself) and self.on_past.explains(self.on_itself) > 0.02

    def is_direct_term(self, stated: bool) -> bool:
        """Whether it is rather the output that follows the input, within the same sample.

        A controller's law is exact but for rounding, where a plant's sensor adds noise. An exact
        relation reads both ways, and is a plant only if the input is the rougher signal.
        """
        if self.follows_past():
            return False
        if stated:
            return True
        gain, left = self._law.factors[-1], self._law.residuals.std()
        quantum = _quantum(self.u) if len(np.unique(self.u)) > 3 else 0  # a PRBS is not rounded
        rough_u, rough_y = np.diff(self.u).var() / 2, np.diff(self.y).var() / 2
        is_white, is_lag = rough_u > _WHITE, rough_u > _LAG * rough_y
        if left > _ROUNDING * (quantum + abs(gain) * _quantum(self.y)) + _EXACT:
            return bool(gain > 0 or is_white or self._input_leads)
        if gain > 0:
            return is_white or is_lag
        return is_white and is_lag and not 0.1 * quantum < left < quantum

    def surprises_at_moves(self) -> bool:
        """Whether the output is harder to foresee where a held input moves: a direct term."""
        moved, squares = self.u[self._rows] != self.u[self._rows - 1], self._plant.residuals**2
        return bool(squares[moved].mean() > 2 * squares[~moved].mean())

    def led_by(self, references: Floats) -> Floats | None:
        """The log as the set points alone would make it, if they move the output enough."""
        if not np.ptp(references, axis=0).all():
            return None
        references = (references - references.mean(axis=0)) / references.std(axis=0)
        rows, own = self._rows, [self._given, self._past_y]
        past = [banded_past(each, rows, self._edges) for each in references.T]
        if not _regress([*own, *past], self.y[rows]).beats(_regress(own, self.y[rows])):
            return None
        known = np.column_stack([np.ones(len(rows)), references[rows], *past])
        u, y = (known @ _regress([known], each[rows]).factors for each in (self.u, self.y))
        if y.var() < _LED:
            return None
        log = np.zeros((len(rows), len(self._means)))
        log[:, self._input], log[:, -1] = u, y
        # Sampled rows make no run.
        return (self._means + self._units * log)[: len(rows) if rows[1] - rows[0] == 1 else 0]

    def excited(self) -> Floats | None:
        """The log as the input's own moves alone would make it, if they account for enough."""
        if not self._input_leads:
            return None
        plant, bands, rows = self._plant, len(self._widths), len(self._rows)

        def response(present: float, factors: Floats) -> NDArray[np.complex128]:
            lags = np.append(present, np.repeat(factors / self._widths, self._widths))
            return np.fft.rfft(lags, rows)[1:]

        # A y = B u + disturbance, and R u = S y + excitation.
        law = self.on_present.factors
        a = response(1, -plant.factors[-bands:])
        b = response(0, plant.factors[-2 * bands : -bands])
        r = response(1, -law[-1 - 2 * bands : -1 - bands])
        s = response(law[-1], law[-1 - bands : -1])
        closed = a * r - b * s
        excited = _lasting_variance(np.abs(b / closed)) * self.on_present.squares
        disturbed = _lasting_variance(np.abs(r / closed)) * plant.squares
        if not excited > _EXCITED * (excited + disturbed):
            return None
        moves = np.fft.rfft(self.on_present.residuals)[1:] / closed
        log = np.zeros((rows, len(self._means)))
        for column, gains in ((self._input, a), (-1, b)):
            log[:, column] = np.fft.irfft(np.append(0, gains * moves), rows)
        return self._means + self._units * log


def banded_past(signal: Floats, rows: Ints, edges: Ints) -> Floats:
    """The mean over each band of lags. The first value stands for those before it."""
    sums = np.pad(signal, (edges[-1], 0), mode="edge").cumsum()[rows[:, None] + edges[-1] - edges]
    return -np.diff(sums, axis=1) / np.diff(edges)


def _regress(parts: list[Floats], wanted: Floats) -> _Regression:
    columns = np.column_stack(parts)
    factors = ridge_solution(columns, wanted, _RIDGE * len(wanted))
    return _Regression(factors, wanted - columns @ factors)


def _quantum(values: Floats) -> float:
    return float(np.diff(np.unique(values)).min())


def _lasting_variance(gains: Floats) -> float:
    """The covariance from row to row of noise that has passed these gains: none if it is white."""
    return abs(float(gains**2 @ np.cos(np.linspace(0, np.pi, len(gains)))))


def _are_steps(u: Floats, moves: Ints) -> bool:
    """Whether these moves are steps between levels, where a rounded command would flicker."""
    if not 0 < len(moves) < len(u) / 2:
        return False
    sizes = np.abs(u[moves + 1] - u[moves])
    are_varied = np.median(sizes) > 0.5 and len(np.unique(sizes.round(6))) > min(len(moves) / 2, 20)
    return bool(are_varied or (np.diff(moves) == 1).sum() <= 0.1 * len(moves))


def is_held(u: Floats) -> bool:
    return _are_steps(u, np.flatnonzero(np.diff(u)))


def _steps_together(u: Floats, y: Floats) -> bool:
    """Whether the input is steps, perhaps with noise, and the output jumps at each of them."""
    du, dy = np.abs(np.diff(u)), np.abs(np.diff(y))
    is_move = du > 8 * np.median(du)  # over five deviations of any noise
    moves = np.flatnonzero(is_move)
    if not _are_steps(u, moves):
        return False
    if sum(level.var() * len(level) for level in np.split(u, moves + 1)) > 0.05 * len(u):
        return False
    before = moves[~is_move[moves - 1]] - 1
    usual = dy[~is_move & (dy > 0)]  # a coarse sensor moves by a whole quantum or not at all
    jump = dy[moves].mean()
    return bool(jump > _JUMP * dy[before].mean() and jump * len(usual) >= _JUMP * usual.sum())


def _is_relay(u: Floats, y: Floats) -> bool:
    """Whether the input rises with the output at one extreme, and falls with it at the other."""
    du = np.diff(u)
    rises, falls = np.flatnonzero(du > 0), np.flatnonzero(du < 0)
    if len(np.unique(u)) > 3 or min(len(rises), len(falls)) < 2:
        return False
    if len(rises) > 2 and np.ptp(np.diff(rises)) <= 1:
        return False  # a square wave keeps its own time
    for seen in (y[1:], y[:-1]):  # the command may be logged a row late
        up, down = (seen[np.isin(u[:-1], u[each]) & (du == 0)] for each in (rises, falls))
        for way in (1, -1):  # cooling or heating
            is_high = _is_beyond(way * seen[rises], way * up)
            if is_high and _is_beyond(-way * seen[falls], -way * down):
                return True
    return False


def _is_beyond(switching: Floats, waiting: Floats) -> bool:
    """Whether a threshold parts the two, but for a few rows."""
    return len(waiting) > 0 and bool(np.quantile(switching, 0.1) > np.quantile(waiting, 0.97))


def _is_sampled_law(u: Floats, y: Floats) -> bool:
    """Whether the output sets each new level, as under a controller that is slower than the log."""
    moves = np.flatnonzero(np.diff(u)) + 1
    now, last = moves[2:], moves[1:-1]
    if len(now) < 12:  # for seven factors
        return False
    table = np.column_stack(
        [np.ones(len(now)), u[last], u[last - 1], y[now], y[now - 1], y[last], y[last - 1]]
    )
    misses = np.abs(_regress([table], u[now]).residuals)
    ordinary = misses <= np.quantile(misses, 1 - _SET_POINT_ROWS)
    alone, law = (_regress([table[ordinary, :end]], u[now][ordinary]) for end in (3, None))
    return law.beats(alone) and law.explains(alone) > _EXPLAINED
