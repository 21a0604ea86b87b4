"""Keeping models from running away."""

from copy import copy

import numpy as np

from fnc.base.arrays import Floats
from fnc.training.identification.dataset import PADDING, REACH, Dataset, Stretch
from fnc.training.identification.passes import Passes
from fnc.training.identification.structure import NarxLayout

# A staircase with long and short steps, both ways, that ends all over the range.
_LEVELS = (0, 1, -1, 0.5, -0.5, 1, 0, -1, 1, 0.25, -0.75, 0.75, -0.25)
_SLOWEST = 1 - 1e-7  # an integrator, as nearly as any log can show
_FAR = 1e6  # lifts the clamp, which would hide a runaway
_RELEASES = 21  # levels of the inputs: closer than a rule is wide, since one rule can stick
_LASTING = 0.2
_PACES = 4  # from a move in every sample to thirty in a settling time
_STRAY = (2.0, 0.02)  # times the linear model's error on the log, and a little more


def stabilised(layout: NarxLayout, theta: Floats) -> Floats:
    """A linear model with its poles drawn inside the unit circle. Others are left alone."""
    feedback = layout.feedback(theta)
    if layout.structure.premises or np.abs(feedback).sum() <= _SLOWEST:
        return theta
    poles = _poles(feedback)
    if np.abs(poles).max() <= _SLOWEST:
        return theta
    poles = poles * _SLOWEST / np.maximum(np.abs(poles), _SLOWEST)
    theta = theta.copy()
    theta[layout.width - layout.order : layout.width] = -np.poly(poles)[1:].real
    return theta


def _hold(layout: NarxLayout, theta: Floats) -> int:
    """Samples enough for a linear model's slowest pole to die away."""
    return int(np.clip(12 / (1 - min(radius(layout, theta), _SLOWEST)), 300, 4000))


def radius(layout: NarxLayout, theta: Floats) -> float:
    """Of a linear model's slowest pole."""
    return float(np.abs(_poles(layout.feedback(theta))).max(initial=0))


def speed_lasts(layout: NarxLayout, theta: Floats) -> bool:
    """Whether a held input keeps up a good share of the greatest speed that its step gives."""
    inputs = len(layout.structure.lags) - 1
    for input in range(inputs):
        history = np.zeros((2, PADDING + _hold(layout, theta), inputs + 1))
        history[:, PADDING:, input] = [[1], [-1]]
        speed = np.subtract(*(free_run(layout, theta, each) for each in history))
        if abs(speed[-1]) > _LASTING * np.abs(speed).max():
            return True
    return False


def _poles(feedback: Floats) -> np.ndarray:
    return np.roots(np.append(1, -feedback))


class RunawayTrials:
    """Long steps across the inputs' logged ranges, and releases from far outside the output's.

    A linear model cannot run away, so it shows how far and how long an honest response goes.
    """

    def __init__(self, linear: NarxLayout, theta: Floats) -> None:
        self._hold = _hold(linear, theta)
        self._inputs = len(linear.structure.lags) - 1
        levels = [np.roll(_LEVELS, 2 * index) for index in range(self._inputs)]
        steps = np.column_stack([*levels, np.zeros(len(_LEVELS))]).repeat(self._hold, axis=0)
        self._staircase = np.pad(steps, ((PADDING, 0), (0, 0)))
        held = np.linspace(-1, 1, _RELEASES)
        self._held = np.column_stack([np.roll(held, 8 * index) for index in range(self._inputs)])
        reach, swing, memory = self._response(linear, theta)
        self._allowed = (max(2 * reach, REACH), 2 * swing + 0.05, 2 * memory + 0.5)

    def runs_away(self, layout: NarxLayout, theta: Floats) -> bool:
        """Whether a model goes much further than the linear one, keeps swinging, or gets stuck."""
        return not (self._response(layout, theta) <= self._allowed).all()

    def _response(self, layout: NarxLayout, theta: Floats) -> Floats:
        layout = copy(layout)
        memory = max(
            np.ptp(self._releases(layout, theta, levels, number % 7 == 3))
            for number, levels in enumerate(self._held)
        )
        layout.limits = np.where(layout.structure.saturates, layout.limits, (-_FAR, _FAR))
        y = free_run(layout, theta, self._staircase)
        ends = y.reshape(-1, self._hold)[:, -self._hold // 4 :]
        back_and_forth = np.abs(np.diff(ends)).sum(axis=1) - np.abs(ends[:, -1] - ends[:, 0])
        swing = np.minimum(back_and_forth, np.ptp(ends, axis=1)).max()
        return np.array([np.abs(y).max(), swing, memory])

    def _releases(
        self, layout: NarxLayout, theta: Floats, levels: Floats, fully: bool
    ) -> list[float]:
        """Where the output ends up under steady inputs: from both clamps, and `fully` between."""
        history, ends = np.tile([*levels, 0.0], (PADDING + self._hold, 1)), []
        starts = (-REACH, -1.3, 0, 1.3, REACH) if fully else (-REACH, REACH)
        for start in np.unique(np.clip(starts, *layout.limits)):
            history[:, -1] = start
            ends.append(free_run(layout, theta, history)[-1])
        return ends


class QuickMoves:
    """The log's own input levels, shuffled and changed quickly, as a controller would move them.

    A log of long holds cannot tell one lag of an input from the next, so rules can fit it with
    large factors that cancel there and nowhere else. Honest rules differ from the linear model
    by about as much here as they do on the log.
    """

    def __init__(self, data: Dataset, linear: NarxLayout, theta: Floats, error: float) -> None:
        levels, random = data.history[data.row_numbers], np.random.default_rng(0)
        middle, rows = levels.mean(axis=0), _hold(linear, theta)
        self._allowed = _STRAY[0] * error**0.5 + _STRAY[1]
        self._runs = []
        for pace in np.geomspace(1, rows / 30, _PACES):
            holds = random.integers(1, round(2 * pace) + 1, rows)
            moves = (random.choice(levels, rows) - middle).repeat(holds, axis=0)[: 2 * rows]
            moves = np.pad(moves, ((PADDING, 0), (0, 0)))
            # A resonance must not carry the output beyond what the log has shown.
            history = middle + moves / max(np.abs(free_run(linear, theta, middle + moves)).max(), 1)
            self._runs.append((history, free_run(linear, theta, history)))

    def strays(self, layout: NarxLayout, theta: Floats) -> bool:
        gaps = (free_run(layout, theta, history) - plain for history, plain in self._runs)
        return not all(np.mean(gap**2) <= self._allowed**2 for gap in gaps)


def free_run(layout: NarxLayout, theta: Floats, history: Floats) -> Floats:
    """From the outputs in the padding of `history`."""
    return Passes(layout, history, history).outputs(theta, Stretch(PADDING, len(history), PADDING))
