"""The one Levenberg-Marquardt driver, against scipy's bounded least squares."""

import numpy as np
import pytest
from scipy.optimize import least_squares

from fnc.training.marquardt import LevenbergMarquardt, Quadratic, Schedule

SCHEDULE = Schedule(first=0.1, least=1e-12, rise=4, fall=3, trials=12)


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_the_least_squares_within_bounds(seed):
    random = np.random.default_rng(seed)
    x, bounds = random.normal(size=(60, 5)), (np.full(5, -0.5), np.full(5, 0.5))
    y = np.tanh(x @ [1.0, -0.9, 0.2, -0.1, 0.3]) + random.normal(0, 0.05, 60)

    def residual(point):
        return y - np.tanh(x @ point)

    def attempt(point):
        assert (abs(point) <= 0.5).all()
        return residual(point) @ residual(point), point

    descent, found = LevenbergMarquardt(SCHEDULE), attempt(np.zeros(5))
    while found:
        cost, point = found
        jacobian = x / np.cosh(x @ point)[:, None] ** 2
        model = Quadratic(jacobian.T @ jacobian, residual(point) @ jacobian, cost)
        found = descent.step(point, model, bounds, 60.0, attempt)
    expected = least_squares(residual, np.zeros(5), bounds=bounds, ftol=1e-14, gtol=1e-14).x
    assert point == pytest.approx(expected, abs=1e-5)
    assert point[0] == 0.5


@pytest.mark.parametrize(("curvature", "cost"), [(np.nan, 0.0), (1.0, np.nan), (1.0, 1.0)])
def test_a_step_that_cannot_be_solved_or_does_not_gain_is_refused(curvature, cost):
    point, model = np.zeros(1), Quadratic(np.full((1, 1), curvature), np.ones(1), 1.0)
    descent = LevenbergMarquardt(SCHEDULE)
    assert descent.step(point, model, (point - 1, point + 1), 1.0, lambda at: (cost, at)) is None
