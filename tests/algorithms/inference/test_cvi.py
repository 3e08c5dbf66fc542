"""Sites against the rule itself, scikit-learn and adaptive quadrature."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF

import blr_ref as blr
from blr_ref.algorithms import conjugate_computation_vi, gp_classification
from blr_ref.datasets import two_moons
from blr_ref.problems.likelihoods import Logistic
from tests.oracles import assert_close

X, Y = two_moons(40, 0.3, 0)
KERNEL = 4 * RBF(0.8)


def average(f, m, std):
    breaks = [z for z in (np.array([-40, -5, 0, 5, 40]) - m) / std if abs(z) < 12]
    return integrate.quad(
        lambda z: f(m + std * z) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi),
        *(-12, 12),
        points=breaks or None,
        epsabs=1e-13,
        epsrel=1e-13,
        limit=200,
    )[0]


@pytest.mark.parametrize("std", [1e-3, 0.5, 1.0, 1.001, 10.0, 1000.0])
def test_the_quadrature_is_accurate_at_any_width(std):
    terms = (lambda f: np.logaddexp(0, -f), lambda f: -expit(-f), lambda f: expit(f) * expit(-f))
    for m in (-30.0, -1.0, 0.0, 4.0):
        ours = Logistic().expected(np.array([m]), np.array([std**2]), np.ones(1)).ravel()
        assert ours == pytest.approx([average(f, m, std) for f in terms], rel=1e-12, abs=1e-12)


def test_with_the_delta_method_cvi_is_scikit_learns_laplace():
    fit = gp_classification(X, Y, kernel=KERNEL, delta_method=True, tolerance=1e-12)
    peer = GaussianProcessClassifier(KERNEL, optimizer=None).fit(X, Y)
    assert fit.posterior.log_evidence == pytest.approx(peer.log_marginal_likelihood_value_)
    new = np.random.default_rng(1).normal(size=(300, 2))
    inner, cross = peer.base_estimator_, KERNEL(X, new)
    explained = np.linalg.solve(inner.L_, inner.W_sr_[:, None] * cross)
    mean, variance = fit.latent(new)
    assert_close(mean, (Y - inner.pi_) @ cross, 1e-8)
    assert_close(variance, 4 - (explained**2).sum(axis=0), 1e-8)
    exact = [average(expit, m, v**0.5) for m, v in zip(mean[:5], variance[:5], strict=True)]
    assert_close(fit.predict(new[:5]), exact, 1e-12)


def test_every_iterate_is_the_rules_on_the_weights_of_a_linear_model():
    x, y, exact = X[:, 0], Y, blr.gauss_hermite(50)
    risk = blr.Risk(blr.Linear(1), x, y, likelihood="logistic")
    path = blr.learn(blr.Gaussian([0, 0], precision=1), risk, rho=0.2, steps=4, expectation=exact)
    A = np.c_[x, np.ones(len(x))]
    for t, q in enumerate(path, start=1):
        with pytest.warns(UserWarning, match="not converged"):
            fit = gp_classification(x, y, kernel=lambda a, b: a @ b.T + 1, rho=0.2, steps=t)
        ours = fit.posterior  # of a kernel matrix of rank 2
        assert not ours.converged
        assert_close(ours.mean, A @ q.mean, 1e-7)
        assert_close(ours.variance, np.diag(A @ q.covariance @ A.T), 1e-7)
        bound = np.log(1 / (2 * np.pi)) - blr.bayes_objective(q, risk, expectation=exact)
        assert ours.log_evidence == pytest.approx(bound, abs=1e-7)


def test_a_conjugate_loss_takes_one_step_and_gives_the_evidence():
    K, y = KERNEL(X), X[:, 0]
    q = conjugate_computation_vi(
        K, lambda m, v: (((m - y) ** 2 + v + np.log(2 * np.pi)) / 2, m - y, np.ones(40))
    )
    assert q.steps == 1
    assert_close(q.mean, K @ np.linalg.solve(K + np.eye(40), y), 1e-11)
    assert q.log_evidence == pytest.approx(stats.multivariate_normal(cov=K + np.eye(40)).logpdf(y))


@pytest.mark.parametrize("lengthscale", [0.1, 1.0, 1e4])
@pytest.mark.parametrize("variance", [1e-3, 100.0, 1e4])
def test_wide_and_singular_kernels_reach_the_optimum(variance, lengthscale):
    points, y = np.r_[X, X[:5]], np.r_[Y, Y[:5]]  # Repeats make K singular.
    q = gp_classification(points, y, kernel=variance * RBF(lengthscale)).posterior
    assert q.converged
    for i in (0, 20):
        bend = average(lambda f: expit(f) * expit(-f), q.mean[i], q.variance[i] ** 0.5)
        assert -2 * q.sites[1, i] == pytest.approx(bend, abs=1e-7 / q.variance[i])


def test_both_codings_of_the_labels_give_one_fit():
    first, second = (gp_classification(X, y, kernel=KERNEL).predict(X) for y in (Y, 2 * Y - 1))
    assert (first == second).all()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"y": Y + 1}, "labels"),
        ({"y": Y[1:]}, "y must have shape"),
        ({"X": np.r_[X[1:], [[0, np.nan]]]}, "row 39, column 1"),
        ({"kernel": lambda a, b: 1 - KERNEL(a, b)}, "semidefinite"),
        ({"kernel": lambda a, b: a}, "kernel must return"),
        ({"rho": 1.5}, "rho must be at most 1"),
    ],
)
def test_bad_input_is_named(bad, message):
    with pytest.raises(ValueError, match=message):
        gp_classification(**{"X": X, "y": Y, "kernel": KERNEL} | bad)


def test_a_concave_loss_is_refused():
    with pytest.raises(ValueError, match="convex"):
        conjugate_computation_vi([[1.0]], lambda m, v: (-(m**2), -2 * m, [-2.0]))
