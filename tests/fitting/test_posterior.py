"""What a posterior reports, against SciPy's integrals, a textbook regression and plain sampling."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

import blr_ref as blr
from blr_ref.algorithms import predict as _predict
from blr_ref.fitting.fit import fit
from blr_ref.problems.likelihoods import Poisson
from tests.fitting.by_hand import LIKELIHOODS, X, posterior

Z = (X - X.mean(axis=0)) / X.std(axis=0)
DESIGN = np.c_[Z, np.ones(len(Z))]
every_family = pytest.mark.parametrize("family", ["full", "diagonal"])


def marginals(p):
    return DESIGN @ p.q.mean, np.sqrt(np.diag(DESIGN @ p.q.covariance @ DESIGN.T))


def hinge(z):
    return 0.5 - z if z < 0 else max(1 - z, 0) ** 2 / 2


def test_a_flat_prior_gives_least_squares_in_the_datas_units():
    y = X @ [30.0, 0.2] + np.random.default_rng(2).normal(1000, 2, len(X))
    p = fit(X, y, likelihood="squared", prior_precision=1e-10, noise_precision=0.25)
    A = np.c_[X, np.ones(len(X))]
    mean, covariance = np.linalg.lstsq(A, y)[0], 4 * np.linalg.inv(A.T @ A)
    assert p.noise_precision == pytest.approx(0.25)
    assert_allclose(p.coefficients, mean, rtol=1e-5)
    assert_allclose(p.coefficient_covariance, covariance, rtol=1e-4)
    new = stats.norm(A @ mean, np.sqrt(4 + np.diag(A @ covariance @ A.T)))
    assert_allclose(p.predict(X, interval=0.8), [new.mean(), *new.interval(0.8)])


@every_family
@pytest.mark.parametrize("likelihood", ["logistic", "softmax"])
def test_coefficients_give_the_same_outputs_on_raw_data_as_q_on_standardised(likelihood, family):
    p = posterior(likelihood, family)
    A, each_class = np.c_[X, np.ones(len(X))], np.eye(p.model.sizes[1])
    assert_allclose(A @ p.coefficients, p.model(p.q.mean, Z))
    raw, standard = np.kron(A, each_class), np.kron(DESIGN, each_class)
    C = p.coefficient_covariance
    assert_allclose(raw @ C @ raw.T, standard @ p.q.covariance @ standard.T, atol=1e-10)
    std = np.sqrt(np.diag(C)).reshape(p.coefficients.shape)
    assert_allclose(p.intervals(0.9), stats.norm.interval(0.9, p.coefficients, std))


@pytest.mark.parametrize("precision", [1e-3, 1.0, 1e6])
@pytest.mark.parametrize(
    "likelihood, link",
    [
        ("logistic", special.expit),
        ("smoothed_hinge", lambda f: special.expit(hinge(-f) - hinge(f))),
    ],
)
def test_a_probability_is_the_integral_over_the_output(likelihood, link, precision):
    p = posterior(likelihood, precision=precision)
    for mean, low, high, m, s in zip(*p.predict(X, interval=0.9), *marginals(p), strict=True):
        exact, _ = integrate.quad(
            lambda z, m=m, s=s: link(m + s * z) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi),
            -10,
            10,
            points=np.clip((np.array([-20, -1, 0, 1, 20]) - m) / s, -10, 10),
        )
        assert mean == pytest.approx(exact, abs=1e-7)
        assert_allclose([low, high], [link(f) for f in stats.norm.interval(0.9, m, s)])


@pytest.mark.parametrize("m, s", [(-6, 0.5), (0, 1), (1, 2.5), (3, 0.01), (7, 0.3), (14, 1e-3)])
@pytest.mark.parametrize("p", [0.005, 0.25, 0.95])
def test_a_counts_quantile_is_that_of_the_poisson_lognormal(m, s, p):
    (k,) = _predict.predict(
        blr.Gaussian([0, m], precision=s**-2),
        blr.Linear(1),
        Poisson(),
        np.zeros((1, 1)),
        None,
        (p,),
        np.inf,
    )[1]
    z = np.linspace(-9, 9, 20001)
    below, at = stats.poisson.cdf([[k - 1], [k]], np.exp(m + s * z)) @ special.softmax(-z * z / 2)
    assert below < p <= at


@every_family
def test_the_expected_count_is_the_lognormals_mean(family):
    p = posterior("poisson", family)
    m, s = marginals(p)
    assert_allclose(p.predict(X), stats.lognorm.mean(s, scale=np.exp(m)))


@pytest.mark.parametrize(
    "likelihood, hidden", [("softmax", ()), *((name, (3,)) for name in LIKELIHOODS)]
)
def test_sampled_predictions_agree_with_a_larger_independent_sample(likelihood, hidden):
    p, rng = posterior(likelihood, hidden=hidden), np.random.default_rng(3)
    F = p.model(rng.multivariate_normal(p.q.mean, p.q.covariance, 40_000), Z[:3])
    values = {
        "squared": lambda: 3.5 + 3.5 * (F + rng.normal(0, 0.5, F.shape)),
        "poisson": lambda: rng.poisson(np.exp(F)),
        "logistic": lambda: special.expit(F),
        "smoothed_hinge": lambda: special.expit(np.vectorize(lambda f: hinge(-f) - hinge(f))(F)),
        "softmax": lambda: special.softmax(F, axis=-1),
    }[likelihood]()
    mean, low, high = p.predict(X[:3], interval=0.8)
    error = 4 / np.sqrt(1024)  # four standard errors, counting a pair of draws as one
    assert (np.abs(mean - values.mean(axis=0)) < error * values.std(axis=0)).all()
    for end, share in (low, 0.1), (high, 0.9):
        assert ((values < end).mean(axis=0) < share + 0.3 * error).all()
        assert ((values <= end).mean(axis=0) > share - 0.3 * error).all()


@pytest.mark.parametrize("hidden", [(), (3,)])
@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_a_prediction_ignores_the_other_rows_and_the_blocks(likelihood, hidden, monkeypatch):
    p = posterior(likelihood, hidden=hidden)
    together = np.array(p.predict(X, interval=0.9))
    assert_array_equal(p.predict(X), together[0])
    assert_allclose(p.predict(X[[7, 2]], interval=0.9), together[:, [7, 2]], rtol=1e-12)
    monkeypatch.setattr(_predict, "_BLOCK", 1)
    monkeypatch.setattr(_predict, "_MOST_KEPT", 0)
    assert_allclose(p.predict(X[:3], interval=0.9), together[:, :3], rtol=1e-12)


@pytest.mark.parametrize("likelihood, rows", [("smoothed_hinge", 60_000), ("softmax", 2400)])
def test_prediction_holds_only_a_block_of_rows_at_a_time(likelihood, rows):
    p, many = posterior(likelihood), np.resize(X, (rows, 2))
    p.predict(X)
    tracemalloc.start()
    try:
        p.predict(many)
        assert tracemalloc.get_traced_memory()[1] < 50e6  # One array of all rows takes more.
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("likelihood, labels", [("logistic", "ny"), ("softmax", "abc")])
def test_the_label_is_the_likeliest_class(likelihood, labels):
    p = posterior(likelihood, y=np.resize(list(labels), len(X)))
    P = p.predict(X) if likelihood == "softmax" else np.c_[1 - p.predict(X), p.predict(X)]
    assert_allclose(P.sum(axis=1), 1)
    assert p.predict_label(X).tolist() == [labels[k] for k in P.argmax(axis=1)]


def test_the_summary_names_each_coefficient_and_says_what_to_distrust():
    p = posterior("softmax", "diagonal", X=np.c_[X, np.ones(len(X))], converged=False)
    text = p.summary()
    (row,) = (line for line in text.splitlines() if line.startswith("7: x1"))
    shown = np.array(row.split()[2:], dtype=float)[[0, 2, 3]]
    assert_allclose(shown, [part[1, 1] for part in (p.coefficients, *p.intervals())], rtol=1e-3)
    for words in "NOT CONVERGED", "-7.25", "effect: 'x2'", "too sure", "97.5%":
        assert words in text
    assert "Noise std        1.75" in posterior("squared", hidden=(3,)).summary()


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: posterior("squared").predict(X, interval=90), "interval must lie between"),
        (lambda: posterior("squared").intervals(0), "level must lie between"),
        (lambda: posterior("squared").predict_label(X), "needs classes"),
        (lambda: posterior("squared", hidden=(3,)).intervals(), "only a linear model"),
        (lambda: posterior("poisson").predict([X[0], 1e6 * X[0]]), "row 1 of X overflows"),
        (lambda: posterior("logistic").predict([[1, np.nan]]), "column 1 of X has a missing"),
    ],
)
def test_a_question_without_an_answer_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
