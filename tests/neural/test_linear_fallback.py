"""Networks that say that they give the linear fit give that of all the rows."""

import numpy as np
import pytest

from fnc import neural


def test_cluster_networks_give_the_least_squares_fit_of_a_small_table():
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, (15, 2))
    y = x @ [2, 1] + random.normal(0, 0.1, 15)
    trained = neural.cluster_networks(np.column_stack([x, y]), [1, 2], [3])
    design = np.column_stack([x, np.ones(15)])
    fitted = design @ np.linalg.lstsq(design, y, rcond=None)[0]
    assert "give the linear fit" in trained.notes[0]
    assert trained.model.evaluate(x)[:, 0] == pytest.approx(fitted, abs=2e-3)
    assert trained.training_rmse[0] == pytest.approx(np.std(y - fitted), rel=1e-2)
