"""The design of an experiment, on plants in plain Python."""

import numpy as np
import pytest

from fnc.base.errors import VerificationError
from fnc.commissioning.excitation import Excitation


def experiment(step, limits, window, noise=0.0, start=0.0, lead=1, delay=2, patience=100):
    plan = Excitation({"u": limits}, {"y": window}, [0], lead, patience)
    rng, y, levels, seen = np.random.default_rng(0), start, [0.0] * delay, []
    while not plan.is_over:
        levels.append([m for m in plan.moves if m.sample <= len(seen)][-1].levels[0])
        seen.append(y)
        plan.observe([y + rng.normal(0, noise)])
        y = step(y, levels[-1 - delay])
        assert len(seen) < 60_000
    return plan, np.array(levels[delay:]), np.array(seen)


def lag(gain, samples, shape=lambda u: u):
    return lambda y, u: y + (gain * shape(u) - y) * -np.expm1(-1 / samples)


@pytest.mark.parametrize("samples", [3, 20, 150])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_it_finds_the_time_scale_and_covers_the_limits(samples, noise):
    plan, u, _ = experiment(lag(1, samples), (0, 100), (-20, 150), noise)
    assert plan.is_good and plan.time_constant == pytest.approx(samples + 2.5, rel=0.25)
    assert (u.min(), u.max()) == (0, 100) and len(np.unique(u)) == 7


@pytest.mark.parametrize(
    ("step", "limits", "window", "keys"),
    [
        (lag(5, 40), (0, 100), (-20, 150), {}),
        (lag(-5, 40), (0, 100), (-150, 20), {"noise": 0.3}),
        (lag(3, 60), (0, 100), (-20, 150), {"delay": 12, "lead": 4}),
        (lambda y, u: y + 0.02 * u, (-50, 50), (-100, 100), {"noise": 0.1}),
        (lag(1, 50), (0, 100), (-20, 150), {"start": 120, "noise": 0.2}),
        (lag(2, 20, lambda u: max(u - 60, 0)), (0, 100), (-20, 150), {}),
    ],
    ids=["strong", "reversed", "late", "integrating", "still hot", "dead zone"],
)
def test_it_stays_in_the_window(step, limits, window, keys):
    plan, u, y = experiment(step, limits, window, **keys)
    assert plan.is_good and window[0] < y.min() and y.max() < window[1]
    assert limits[0] <= u.min() and u.max() <= limits[1] and np.ptp(y) > 0.35 * np.ptp(window)


def test_it_gives_up_on_a_plant_that_does_not_respond():
    with pytest.raises(VerificationError, match="no reading responds to u = 100"):
        experiment(lambda y, u: y, (0, 100), (-20, 150), noise=0.3)


def test_more_noise_needs_a_longer_log():
    quiet, noisy = (experiment(lag(0.3, 5), (0, 100), (-50, 150), x)[1] for x in (0.1, 1.5))
    assert len(noisy) > 2 * len(quiet)
