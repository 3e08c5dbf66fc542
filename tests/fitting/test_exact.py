import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import blr_ref as blr
from blr_ref.problems.likelihoods import for_fit
from tests.oracles import assert_close

LOSSES = {
    "squared": lambda f, y: (f - y) ** 2 / 2,
    "logistic": lambda f, y: np.logaddexp(0, -y * f),
    "smoothed_hinge": lambda f, y: np.clip(1 - y * f, 0, 1) ** 2 / 2 + np.maximum(-y * f, 0),
    "poisson": lambda f, y: np.exp(f) - y * f + special.gammaln(y + 1),
}
FAMILIES = ["full", "diagonal"]
# Doubts about a model are tested elsewhere. Here only the arithmetic has to stay quiet.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")


def data(likelihood, n=40, d=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + rng.normal(size=(n, 1))
    f = X @ rng.normal(size=d) / np.sqrt(d) + 0.3
    if likelihood == "poisson":
        return X, rng.poisson(np.exp(f))
    return X, f + rng.normal(size=n) if likelihood == "squared" else f > rng.logistic(size=n)


@pytest.mark.parametrize("std", [0.05, 0.5, 1.5, 30.0])
@pytest.mark.parametrize("name", LOSSES)
def test_row_expectations_equal_adaptive_quadrature(name, std):
    m, y, std = 0.7, -1.0 if name != "poisson" else 3.0, min(std, 2) if name == "poisson" else std

    def moment(hermite):
        def f(z):
            return LOSSES[name](m + std * z, y) * hermite(z) * np.exp(-z * z / 2)

        kinks = np.clip([-m / std, (-1 - m) / std], -11, 11)
        return integrate.quad(f, -12, 12, points=kinks, epsabs=1e-12)[0] / np.sqrt(2 * np.pi)

    expected = [
        moment(lambda z: 1),
        moment(lambda z: z / std),
        moment(lambda z: (z * z - 1) / std**2),
    ]
    expected[0] += np.log(2 * np.pi) / 2 * (name == "squared")
    assert_close(for_fit(name).expected(*np.array([[m], [std**2], [y]]))[:, 0], expected, 1e-8)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("likelihood", ["logistic", "poisson"])
def test_fit_finds_the_gaussian_that_bfgs_finds(likelihood, family):
    X, y = data(likelihood)
    A, coded = np.c_[X, np.ones(40)], 2.0 * y - 1 if likelihood == "logistic" else y
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    mask = np.tril(np.ones((3, 3)), -1) * (family == "full")

    def unpack(x):
        return x[:3], np.diag(np.exp(x[3:6])) + mask * x[6:].reshape(3, 3)

    def objective(x):
        m, root = unpack(x)
        f = (A @ m)[:, None] + np.linalg.norm(A @ root, axis=1)[:, None] * nodes
        kl = (m @ m + (root**2).sum() - 3) / 2 - x[3:6].sum()
        return LOSSES[likelihood](f, coded[:, None]).sum(0) @ weights / weights.sum() + kl

    best = optimize.minimize(objective, np.r_[np.zeros(3), -2, -2, -2, np.zeros(9)], jac="3-point")
    (m, root), ours = (
        unpack(best.x),
        blr.fit(X, y, likelihood=likelihood, family=family, standardize=False),
    )
    assert ours.converged and len(ours.history) < 36
    assert abs((ours.q.mean - m) / ours.q.std).max() < 1e-4
    np.testing.assert_allclose(ours.q.covariance, root @ root.T, atol=1e-6)
    assert ours.elbo == pytest.approx(-best.fun, abs=1e-8)


def test_regression_maximises_the_exact_evidence():
    X, y = data("squared")
    A = np.c_[X, np.ones(40)]

    def evidence(prior, noise):
        return stats.multivariate_normal(cov=A @ A.T / prior + np.eye(40) / noise).logpdf(y)

    given = blr.fit(X, y, likelihood="squared", noise_precision=3.0, standardize=False)
    assert given.elbo == pytest.approx(evidence(1.0, 3.0), abs=1e-9)
    best = optimize.minimize(lambda x: -evidence(*np.exp(x)), [0, 0], jac="3-point")
    ours = blr.fit(X, y, likelihood="squared", prior_precision="auto", standardize=False)
    found = [np.mean(ours.prior_precision), ours.noise_precision]
    np.testing.assert_allclose(found, np.exp(best.x), rtol=1e-4)
    assert ours.elbo == pytest.approx(-best.fun, abs=1e-8)


def test_auto_beats_its_neighbours():
    X, y = data("logistic", n=80)
    best = blr.fit(X, y, likelihood="logistic", prior_precision="auto")
    for factor in 0.95, 1.05:
        other = blr.fit(X, y, likelihood="logistic", prior_precision=factor * best.prior_precision)
        assert other.elbo < best.elbo


def test_a_change_of_units_changes_only_the_units():
    X, y = data("squared")
    a = blr.fit(X, y, likelihood="squared")
    b = blr.fit(X * [1e-4, 1e4] + 7, 1000 * y - 5, likelihood="squared")
    assert_close(b.q.mean, a.q.mean, 1e-7)
    assert b.noise_precision == pytest.approx(a.noise_precision / 1e6, rel=1e-6)
    assert b.elbo == pytest.approx(a.elbo - 40 * np.log(1000), abs=1e-6)


@pytest.mark.parametrize("likelihood", LOSSES)
def test_weights_equal_repeated_rows(likelihood):
    (X, y), w = data(likelihood), np.r_[0, 50, np.ones(38, int)]
    a = blr.fit(X, y, likelihood=likelihood, sample_weight=w)
    b = blr.fit(X.repeat(w, axis=0), y.repeat(w), likelihood=likelihood)
    assert_close(a.q.natural_params, b.q.natural_params, 1e-6)
    assert a.elbo == pytest.approx(b.elbo, abs=1e-7)


def awkward(name, likelihood):
    X, y = data(likelihood, n=60, d=600 if name == "very wide" else 90 if name == "wide" else 4)
    if name == "scales":
        X = X * [1e-4, 1, 1e2, 1e4]
    if name == "repeated":
        X = np.c_[X, X[:, 0], np.full(60, 3.0)]
    if name == "exact":  # separable, free of noise, or in the millions
        y = {"squared": X[:, 0], "poisson": np.round(1e6 * np.exp(X[:, 0]))}.get(
            likelihood, X[:, 0] > 0
        )
    if name == "rare":
        y = np.arange(60) == 0 if likelihood != "squared" else 1.0 * (np.arange(60) == 0)
    return X, y * 1


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("likelihood", LOSSES)
@pytest.mark.parametrize("name", ["scales", "repeated", "exact", "rare", "wide"])
def test_awkward_data_converges(name, likelihood, family, standardize):
    X, y = awkward(name, likelihood)
    posterior = blr.fit(X, y, likelihood=likelihood, family=family, standardize=standardize)
    assert posterior.converged and np.isfinite(posterior.predict(X)).all()


def test_a_wide_diagonal_fit_finds_the_ridge_mean_without_a_hessian():
    X, y = awkward("very wide", "squared")
    options = dict(family="diagonal", noise_precision=1.0, standardize=False)
    A, ours = np.c_[X, np.ones(60)], blr.fit(X, y, likelihood="squared", **options)
    assert_close(ours.q.mean, A.T @ np.linalg.solve(A @ A.T + np.eye(60), y), 1e-7)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("standardize", [True, False])
def test_breast_cancer_takes_a_few_dozen_steps(standardize, family):
    X, y = blr.datasets.breast_cancer()
    posterior = blr.fit(X, y, likelihood="logistic", family=family, standardize=standardize)
    assert posterior.converged and len(posterior.history) <= 48


def test_too_few_steps_warn():
    with pytest.warns(UserWarning, match="not converged after 2 steps"):
        assert not blr.fit(*data("logistic"), likelihood="logistic", steps=2).converged


def test_a_covariance_too_large_to_hold_is_refused():
    with pytest.raises(ValueError, match="family='diagonal'"):
        blr.fit(np.eye(2, 50_000), [0, 1], likelihood="logistic")
