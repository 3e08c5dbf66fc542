import numpy as np
import pytest
from scipy.special import expit

import blr_ref as blr
from blr_ref.algorithms import svrg

X, Y = np.random.default_rng(0).normal(size=(12, 2)), np.arange(12.0) % 2
A = np.c_[X, np.ones(12)]
RIDGE = blr.Risk(blr.Linear(2), X, Y, likelihood="squared")


def best_gaussian(A, y):
    """Logistic regression's, by quadrature over each example's output."""
    z, w = np.polynomial.hermite_e.hermegauss(40)
    w, m, S = w / w.sum(), np.zeros(A.shape[1]), 100 * np.eye(A.shape[1])
    for _ in range(100):
        p = expit((A @ m)[:, None] + np.sqrt((A @ np.linalg.inv(S) * A).sum(1))[:, None] * z)
        S = 0.7 * S + 0.3 * ((A.T * ((p - p * p) @ w)) @ A + np.eye(len(m)))
        m = m - 0.3 * np.linalg.solve(S, A.T @ (p @ w - y) + m)
    return blr.Gaussian(m, precision=S)


def test_corrected_vi_comes_to_rest_on_breast_cancer_where_plain_vi_does_not():
    X, y = blr.datasets.breast_cancer()
    X = (X - X.mean(0)) / X.std(0)
    risk, seen = blr.Risk(blr.Linear(30), X, y, likelihood="logistic"), []
    options = dict(steps=300, rho=0.1, expectation=blr.monte_carlo(200, 0, antithetic=True))
    svrg(
        risk, np.zeros(31), family=blr.Gaussian, batch_size=32, rng=0, records=10,
        callback=lambda t, q: seen.append(q), **options,
    )  # fmt: skip
    *_, plain = blr.learn(seen[0], blr.minibatches(risk, 32, 0), **options)
    best = best_gaussian(np.c_[X, np.ones(569)], y)
    assert seen[-1].kl(seen[-2]) < 1e-6
    assert seen[-1].kl(best) < 0.05 and plain.kl(best) > 1


@pytest.mark.parametrize("family", [blr.FixedGaussian, blr.DiagonalGaussian, blr.Gaussian])
def test_each_family_finds_its_best_member_for_ridge(family):
    rho, S = 0.2 if family.curvature_ndim else 0.02, A.T @ A + np.eye(3)
    options = dict(family=family, batch_size=4, expectation=blr.gauss_hermite(2), rng=0)
    q = svrg(RIDGE, np.zeros(3), steps=200, rho=rho, **options).q
    assert np.allclose(q.mean, np.linalg.solve(S, A.T @ Y))
    assert np.allclose(q.precision, [1, S.diagonal(), S][family.curvature_ndim])


def test_a_plain_loss_takes_the_same_path_and_a_callback_stops_it():
    rows = dict(per_example_gradients=lambda t: A * (A @ t - Y)[:, None], prior_precision=1)
    loss = blr.Loss(lambda t: sum((A @ t - Y) ** 2) / 2, lambda t: A.T @ (A @ t - Y), **rows)
    stopped = svrg(loss, np.ones(3), steps=50, rho=0.01, rng=0, callback=lambda t, q: t == 20)
    assert np.allclose(stopped.q.mean, svrg(RIDGE, np.ones(3), steps=20, rho=0.01, rng=0).q.mean)


@pytest.mark.parametrize(
    "bad",
    [
        {"family": "dense"},
        {"snapshot_every": 0},
        {"batch_size": 13},
        {"expectation": 3},
        {"rho": 9},
    ],
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises((TypeError, ValueError, blr.DomainError), match=next(iter(bad))):
        svrg(RIDGE, np.zeros(3), **dict(steps=50, rho=0.01, rng=0) | bad)


@pytest.mark.parametrize("algorithm", [svrg, blr.algorithms.natural_evolution_strategies])
@pytest.mark.parametrize("name, kind", [("full", blr.Gaussian), ("diagonal", blr.DiagonalGaussian)])
def test_a_family_is_taken_by_name_or_by_class(algorithm, name, kind):
    options = dict(steps=3, rho=0.01, precision=20.0, rng=0)
    a, b = (algorithm(RIDGE, np.zeros(3), family=f, **options).q for f in (name, kind))
    assert type(a) is type(b) is kind and (a.natural_params == b.natural_params).all()
