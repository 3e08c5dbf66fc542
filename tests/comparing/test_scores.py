"""Scores agree with scikit-learn, and predictions with averages made by hand."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import integrate, special, stats
from sklearn import calibration, linear_model, metrics

import blr_ref as blr
from blr_ref import algorithms

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
LABELS = 1 * (X[:, 0] + RNG.normal(size=60) > 0)


@pytest.mark.parametrize("names", [[0, 1], [-1, 1], [3, 7], ["a", "b"], [0, 1, 2], [*"abcd"]])
def test_scores_of_classes_are_scikit_learns(names):
    rng = np.random.default_rng(1)
    P, y = rng.dirichlet(np.ones(len(names)), 300), rng.choice(names, 300)
    P[0] = np.eye(len(names))[names.index(y[0]) - 1]  # sure, and wrong
    guess, truth = np.array(names)[P.argmax(axis=1)], y[:, None] == np.array(names)
    event, p = (truth[:, 1], P[:, 1]) if len(names) == 2 else (guess == y, P.max(axis=1))
    share, stated = calibration.calibration_curve(event, p, n_bins=10)
    counts = np.histogram(p, 10, (0, 1))[0]
    expected = {
        "log_loss": metrics.log_loss(y, P),
        "accuracy": metrics.accuracy_score(y, guess),
        "brier": sum(map(metrics.brier_score_loss, truth.T, P.T)) / (1 + (len(names) == 2)),
        "ece": np.average(abs(share - stated), weights=counts[counts > 0]),
    }
    assert blr.scores(P, y) == pytest.approx(expected)
    if len(names) == 2:
        assert blr.scores(P[:, 1], pd.Series(y)) == pytest.approx(expected)
    line = blr.plot.reliability(P, y, ax=Figure().subplots()).lines[0]
    assert line.get_xydata() == pytest.approx(np.c_[stated, share])


def test_scores_of_amounts_are_scikit_learns_and_scipys():
    mean, y = X.T
    found = blr.scores((mean, mean - 1, mean + 1), y, std=2.0)
    assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, mean))
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(y, mean))
    assert found["r2"] == pytest.approx(metrics.r2_score(y, mean))
    assert found["log_loss"] == pytest.approx(-stats.norm.logpdf(y, mean, 2).mean())
    assert (found["coverage"], found["width"]) == pytest.approx((np.mean(abs(y - mean) < 1), 2))
    crps = integrate.quad(lambda t: (special.ndtr(t / 2) - (t > 1.5)) ** 2, -20, 20, points=[1.5])
    assert blr.scores([0.0], [1.5], std=2)["crps"] == pytest.approx(crps[0])
    z = special.ndtri((np.arange(1000) + 0.5) / 1000)
    assert blr.scores(0 * z, z, std=1)["ece"] == pytest.approx(0, abs=1e-12)
    assert blr.scores(0 * z, z, std=1e-9)["ece"] == pytest.approx(0.25)


@pytest.mark.parametrize(
    "message, p, y",
    [
        ("not logits", [-2.0, 3.0], ["a", "b"]),
        ("sum to 1", [[0.2, 0.2], [0.5, 0.5]], [0, 1]),
        ("classes=risk.classes", np.eye(3), ["a", "b", "b"]),
        ("each of 2 rows", [0.1, 0.2], [0, 1, 1]),
        ("finite", [np.nan, 0.5], [0, 1]),
    ],
)
def test_what_cannot_be_scored_is_refused(message, p, y):
    with pytest.raises(ValueError, match=message):
        blr.scores(p, y)


@pytest.mark.parametrize(
    "name, options, averaged",
    [("adam", {}, False), ("sgd", {}, False), ("svrg", {}, False), ("ivon", {}, True)]
    + [("vogn", {}, True), ("slang", {"rank": 1}, True), ("dropout_sgd", {"keep": 0.9}, False)],
)
def test_a_prediction_is_averaged_just_where_q_is_a_posterior(name, options, averaged):
    risk = blr.Risk(model := blr.MLP([2, 3, 1]), X, LABELS, likelihood="logistic")
    rho = 0.1 if averaged else 0.002
    result = getattr(algorithms, name)(risk, model.init(0), steps=200, rho=rho, rng=0, **options)
    thetas = result.q.sample(20_000, 1) if averaged else result.q.mean[None]
    p = special.expit(model(thetas, 3 * X[:5]))
    error = 4 * p.std(axis=0) * (1 / 2048 + 1 / 20_000) ** 0.5 + 1e-12
    assert result.is_posterior == averaged
    assert (abs(result.predict(3 * X[:5]) - p.mean(axis=0)) < error).all()


def test_an_interval_is_that_of_bayesian_linear_regression():
    risk = blr.Risk(blr.Linear(2), X, X @ [1, 2], likelihood="squared", weight=4.0)
    A = np.c_[X, np.ones(60)]
    covariance = np.linalg.inv(4 * A.T @ A + np.eye(3))
    mean, std = (
        A @ covariance @ A.T @ (4 * X @ [1, 2]),
        (np.diag(A @ covariance @ A.T) + 0.25) ** 0.5,
    )
    found = algorithms.newton(risk, np.zeros(3), steps=2).predict(X, interval=0.9)
    assert np.array(found) == pytest.approx(np.array([mean, *stats.norm.interval(0.9, mean, std)]))


def test_new_rows_are_read_as_the_risks_were():
    table = pd.DataFrame({"x": X[:, 0], "kind": np.resize([*"abc"], 60)})
    risk = blr.Risk(blr.Linear(3), table, LABELS, likelihood="poisson", offset=0.1)
    result = algorithms.adam(risk, np.zeros(4), steps=20, rho=0.1)
    x, _, c, intercept = result.q.mean
    new = pd.DataFrame({"kind": ["c"], "x": [2.0]})
    assert result.predict(new, offset=0.5) == pytest.approx(np.exp(2 * x + c + intercept + 0.5))
    with pytest.raises(ValueError, match="had an offset"):
        result.predict(new)


@pytest.mark.parametrize("K", [2, 3])
def test_a_soft_label_is_a_weighted_copy_of_its_row_for_each_class(K):
    P = np.random.default_rng(2).dirichlet(np.ones(K), 60)
    model, name, y = (
        (blr.Linear(2), "logistic", P[:, 1]) if K == 2 else (blr.Linear(2, 3), "softmax", P)
    )
    soft = blr.Risk(model, X, y, likelihood=name)
    rows, labels = np.repeat(X, K, axis=0), np.tile(np.arange(K), 60)
    copies = blr.Risk(model, rows, labels, likelihood=name, weight=P.ravel())
    theta = model.init(0)
    for method in "value", "gradient", "hessian":
        assert getattr(soft, method)(theta) == pytest.approx(getattr(copies, method)(theta))
    long = [algorithms.adam(r, theta, steps=8000, rho=0.001).q.mean for r in (soft, copies)]
    assert long[0] == pytest.approx(long[1], abs=1e-3)  # long enough for the compiled twins
    flat = blr.Risk(model, X, y, likelihood=name, prior_precision=1e-8)
    p = algorithms.newton(flat, 0 * theta, steps=20).predict(X, average=False)
    theirs = linear_model.LogisticRegression(C=1e8, tol=1e-10).fit(rows, labels, P.ravel())
    assert p == pytest.approx(theirs.predict_proba(X)[:, 1 if K == 2 else slice(None)], abs=1e-5)
    loss = metrics.log_loss(labels, theirs.predict_proba(rows), sample_weight=P.ravel())
    assert blr.scores(p, y, task="classification")["log_loss"] == pytest.approx(loss)


def test_what_could_be_classes_or_amounts_needs_its_task_named():
    for prediction, y in (X[:, 0], LABELS), (special.expit(X[:, 0]), 0.9 * LABELS + 0.05):
        with pytest.raises(ValueError, match='task="regression"'):
            blr.scores(prediction, y)
        found = blr.scores(prediction, y, task="regression")
        assert found["r2"] == pytest.approx(metrics.r2_score(y, prediction))


def test_a_point_has_no_interval_of_a_probability():
    risk = blr.Risk(blr.Linear(2), X, LABELS, likelihood="logistic")
    with pytest.raises(ValueError, match="interval needs a posterior"):
        algorithms.adam(risk, np.zeros(3), steps=5, rho=0.1).predict(X, interval=0.9)
    _, low, high = algorithms.newton(risk, np.zeros(3), steps=5).predict(X, interval=0.9)
    assert (low < high).all()
