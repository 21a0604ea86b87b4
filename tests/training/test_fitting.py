import numpy as np
import pytest
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from benchmarks import workloads
from fnc.base import progress, threads
from fnc.base.errors import InputError, VerificationError
from fnc.training.fitting import fit
from fnc.training.options import TrainOptions
from tests.support import shared
from tests.training.support import box_points, rmse, sample, train


def saddle(a, b):
    return np.sin(2 * a) * b


X, Y = sample(saddle, 2, 300, 0.02)
FRESH = sample(saddle, 2, 300, seed=1)


@pytest.mark.parametrize(
    "options",
    [
        *({"terms": 4, "shape": shape} for shape in ("gbell", "gauss", "tri", "trap")),
        {"terms": 5, "order": 0},
        {"terms": 3, "method": "hybrid"},
        {"terms": 3, "method": "backprop", "epochs": 300},
        {"terms": 3, "rule_inputs": "a"},
        {"rules": 6},
        {"radius": 0.4},
        {"partition": "subtractive"},
        {"partition": "fcm"},
    ],
    ids=str,
)
def test_the_saved_model_is_the_trained_one_in_physical_units(options):
    x, y = X * [300, 0.01] + [4000, -2], np.column_stack([50 * Y - 7, X[:, 0] ** 2])
    result = train(x, y, **options)
    np.testing.assert_allclose(rmse(result.model, x, y), result.training_rmse, rtol=1e-6)
    np.testing.assert_allclose(rmse(result.initial_model, x, y), result.history[0], rtol=1e-6)
    assert np.all(np.array(result.validation_rmse) < 0.25 * np.array(result.linear_validation_rmse))


@pytest.mark.parametrize("shape", ["gbell", "gauss", "tri", "trap"])
def test_hostile_data_still_gives_a_model_that_fits_16_bits(shape):
    x, _ = sample(saddle, 2, 200)
    x[:, 1] = x[:, 0] + 0.02 * x[:, 1]
    y = np.sign(x[:, 0]) + np.sin(100 * (x[:, 1] - x[:, 0]))
    model = train(x, y, terms=4, shape=shape, ridge=0).model
    output, points = model.outputs[0], box_points(model, 2000)
    factors = np.array([term.params for term in output.terms])
    assert (
        np.abs(points @ factors[:, :2].T + factors[:, 2] - output.middle).max() <= 8 * output.span
    )
    assert np.isfinite(model.evaluate(points)).all()
    for signal in model.inputs:
        assert [term.name for term in signal.terms] == ["very_low", "low", "high", "very_high"]
        assert signal.range[0] < x.min() + 0.02 < x.max() - 0.02 < signal.range[1]


def test_a_linear_relation_gets_one_rule():
    result = train(*sample(lambda a, b: a - 2 * b, 2, 200, 0.1))
    assert result.structure == "1 linear rule"
    assert result.model.outputs[0].terms[0].params == pytest.approx((1, -2, 0), abs=0.05)


def test_rules_leave_irrelevant_inputs_alone():
    def function(a, b, c, *_):
        return np.tanh(3 * c) * a

    model = train(*sample(function, 10, 600, 0.03)).model
    assert {signal.name for signal in model.inputs if signal.terms} <= {"a", "c"}
    assert rmse(model, *sample(function, 10, 600, seed=1)) < 0.03


def test_a_small_difference_of_large_inputs_is_fitted():
    x, _ = sample(saddle, 2, 100)
    x[:, 1] = x[:, 0] + 0.01 * x[:, 1]
    assert train(x, x[:, 1] - x[:, 0]).training_rmse[0] < 1e-5


def test_near_copies_in_a_slow_log_do_not_pass_for_validation():
    random = np.random.default_rng(0)
    walks = random.normal(size=(600, 3)).cumsum(axis=0).cumsum(axis=0)
    drift = np.convolve(random.normal(size=619), np.hanning(20), "valid")
    with pytest.raises(VerificationError, match="'y' does not depend on the inputs"):
        train(walks, drift, terms=3)


def test_checking_data_picks_the_epoch():
    check = sample(saddle, 2, 100, 0.1, seed=2)
    result = train(*sample(saddle, 2, 40, 0.1), check, terms=3, ridge=1e-6, method="hybrid")
    assert result.validation_rmse is None
    assert result.check_rmse[0] == pytest.approx(result.check_history.min())
    assert result.check_history[-1] > result.check_history.min()


def test_epochs_and_goal():
    full = train(X, Y, terms=3, method="hybrid", epochs=30)
    assert full.history.shape == (31, 1)
    early = train(X, Y, terms=3, method="hybrid", epochs=30, goal=full.history[10, 0] * 1.000001)
    assert len(early.history) == 11
    untrained = train(X, Y, terms=3, epochs=0)
    assert untrained.model == untrained.initial_model


def test_restarts_can_only_help():
    once, often = (train(X, Y, terms=2, epochs=3, restarts=n) for n in (0, 9))
    assert often.training_rmse < once.training_rmse


def test_the_result_does_not_depend_on_threads(monkeypatch):
    with threadpool_limits(1):
        alone = train(X, Y, restarts=2)
    monkeypatch.setattr(threads, "_WORTH_SHARING", 0)
    with threadpool_limits(2):
        assert train(X, Y, restarts=2).model == alone.model
    assert rmse(alone.model, *FRESH) < 0.01


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X * [1, 0], Y, {}, "column 'b' is constant"),
        (X, 0 * Y, {}, "column 'y' is constant"),
        (X * 1e300, Y, {}, "column 'a'.*too narrow or too wide"),
        (X[:4], Y[:4], {}, "too few rows: 4"),
        (X[:20], Y[:20], {"terms": 7}, "too few rows: 20, where a grid of 7 x 7"),
        (np.tile(X, 6), Y, {"terms": 9}, "282,429,536,481 rules is over the limit"),
        (X, np.where(np.arange(300) == 7, np.nan, Y), {}, "row 7, column 'y'"),
        (X, Y[1:], {}, "300 rows, but the outputs have 299"),
        (X, Y, {"terms": (2, 2, 2)}, "one for each of the 2 inputs"),
        (X, Y, {"increasing": "aa"}, "did you mean 'a'"),
        (X, Y, {"increasing": "a", "decreasing": "a"}, "increasing and decreasing"),
        (X, Y, {"radius": 0.01}, "use a larger one"),
    ],
)
def test_bad_input(x, y, options, message):
    with pytest.raises(InputError, match=message):
        train(x, y, **options)


def test_an_output_cannot_be_an_input():
    with pytest.raises(InputError, match="'a' is given twice"):
        fit(X, Y, inputs=["a", "b"], outputs=["a"])


@pytest.mark.parametrize(
    "options",
    [
        {"terms": 3, "rules": 4},
        {"partition": "fcm", "increasing": "a"},
        {"radius": 0.5, "shape": "tri"},
        {"order": 0, "shape": "gbell", "increasing": "a"},
    ],
)
def test_options_that_disagree(options):
    with pytest.raises(ValidationError):
        TrainOptions(**options)


def test_progress_is_silent_unless_asked_for(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LINE_SECONDS", 0)
    train(X, Y, terms=2)
    assert capsys.readouterr() == ("", "")
    with progress.showing():
        train(X, Y, terms=2)
    out, err = capsys.readouterr()
    assert not out
    assert "training: RMSE" in err


@pytest.mark.parametrize(
    ("options", "gain", "limit"),
    [({"terms": 2}, 1, 0.0013), ({"terms": 2}, 300, 0.0013), ({}, 1, 0.0007)],
)
def test_mackey_glass(options, gain, limit):
    series = workloads.mackey_glass(shared("logs/mackey-glass.dat")).rescaled(gain, 4000)
    assert series.test_rmse(series.fit(**options).model.evaluate(series.test_x)) < gain * limit


@pytest.mark.parametrize("options", [{}, {"terms": 7}])
def test_river(options):
    river = workloads.river(shared("logs/river.csv"))
    model = river.fit(increasing="stage", **options).model
    assert river.test_rmse(model.evaluate(river.test_x)) < 0.9
    stages = np.linspace(*model.inputs[0].range, 5000)[:, None]
    assert np.diff(model.evaluate(stages)[:, 0]).min() > 0


def test_the_short_cuts_of_a_huge_fit_keep_its_accuracy_and_its_reach(monkeypatch):
    x, y = sample(lambda a, b: np.sin(3 * a * b), 2, 1500, 0.01)
    plain = train(x, y, terms=6)
    monkeypatch.setattr("fnc.training.network._HUGE", 100)
    short = train(x, y, terms=6)
    assert short.history[1, 0] < plain.history[1, 0] / 10  # it went straight to the last ridges
    assert short.validation_rmse[0] < 1.1 * plain.validation_rmse[0]
    (output,) = short.model.outputs
    values = short.model.evaluate(box_points(short.model, 2000))
    assert np.abs(values - output.middle).max() <= 8 * output.span
