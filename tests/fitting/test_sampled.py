import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from scipy.stats import norm

import blr_ref as blr
from blr_ref.fitting import _sampled, _softmax
from blr_ref.fitting._draws import draw
from blr_ref.fitting._problem import Problem

families = pytest.mark.parametrize("family", ["full", "diagonal"])


def solve(model, X, y, likelihood, family="full", prior=1.0, noise=1.0, weights=None, steps=None):
    weights = np.ones(len(y)) if weights is None else weights
    prior = None if prior is None else np.full(model.n_params, prior)
    problem = Problem(model, X, 1.0 * y, weights, likelihood, family, prior, noise, steps)
    return _sampled.solve(problem, np.random.default_rng(0))


def blobs(n=90, classes=3, gap=1.5):
    y = np.arange(n) % classes
    angle = 2 * np.pi * y / classes
    centres = gap * np.column_stack([np.cos(angle), np.sin(angle)])
    return centres + np.random.default_rng(1).normal(size=(n, 2)), y


def best_two_class_gaussian(X, y, family, learn_prior):
    """Maximise the bound directly. It needs only the margin, which is Gaussian in each row."""
    A = np.kron(np.column_stack([X, np.ones(len(X))]), [-1, 1]) * (2 * y - 1)[:, None]
    d, (z, w) = A.shape[1], np.polynomial.hermite_e.hermegauss(60)
    free = np.tril_indices(d) if family == "full" else np.diag_indices(d)

    def unpack(v):
        L = np.zeros((d, d))
        L[free] = v[d:]
        np.fill_diagonal(L, np.exp(np.diag(L)))
        return v[:d], L, d / (v[:d] @ v[:d] + (L**2).sum()) if learn_prior else 1.0

    def loss(v):
        m, L, prior = unpack(v)
        margins = (A @ m)[:, None] + np.linalg.norm(A @ L, axis=1)[:, None] * z
        kl = (prior * (m @ m + (L**2).sum()) - d - np.log(prior * np.diag(L) ** 2).sum()) / 2
        return (np.logaddexp(0, -margins) @ w).sum() / w.sum() + kl

    best = minimize(loss, np.zeros(d + len(free[0])))
    m, L, prior = unpack(best.x)
    return m, np.linalg.norm(L, axis=1), prior, -best.fun


@families
@pytest.mark.parametrize("prior", [1.0, None])
def test_two_class_softmax_maximises_the_bound(family, prior):
    X, y = blobs(60, 2, gap=1.0)
    mean, std, best_prior, bound = best_two_class_gaussian(X, y, family, prior is None)
    result = solve(blr.Linear(2, 2), X, y, "softmax", family, prior)
    assert result.converged
    assert abs((result.q.mean - mean) / std).max() < 0.05
    np.testing.assert_allclose(result.q.std, std, rtol=0.05)
    np.testing.assert_allclose(result.prior_precision, best_prior, rtol=0.1)
    assert result.history[-1] == pytest.approx(bound, abs=0.05)


@pytest.mark.parametrize("family", [blr.Gaussian, blr.DiagonalGaussian])
def test_sampling_logits_agrees_with_sampling_parameters(family):
    (X, y), model, rng = blobs(20), blr.Linear(2, 3), np.random.default_rng(0)
    root, weights = rng.normal(size=(9, 9)), np.arange(1.0, 21)
    S = root @ root.T + 2 * np.eye(9)
    q = family(rng.normal(size=9), precision=S if family is blr.Gaussian else np.diag(S))
    problem = Problem(model, X, 1.0 * y, weights, "softmax", "full", None, 1.0, None)
    risk = blr.Risk(model, X, y, likelihood="softmax", weight=weights)
    blurred = _softmax.blurred(risk, q, *draw(problem, 8192, rng))
    thetas = q.sample(1000, rng)
    each = np.array([q.chain_rule(risk.gradient(t), curvature(risk, t, family)) for t in thetas])
    errors = (blr.natural_gradient(q, blurred) - each.mean(axis=0)) / each.std(axis=0)
    assert abs(errors).max() < 4 / np.sqrt(1000)


def curvature(risk, theta, family):
    return risk.hessian(theta) if family is blr.Gaussian else np.diag(risk.hessian(theta))


@families
@pytest.mark.parametrize("gap, scales", [(8.0, [1, 1]), (8.0, [10, 10]), (1.5, [1e-4, 1e4])])
def test_softmax_converges_on_separable_classes_and_unscaled_columns(family, gap, scales):
    (X, y), model = blobs(gap=gap), blr.Linear(2, 3)
    result = solve(model, X * scales, y, "softmax", family)
    assert result.converged
    thetas = result.q.sample(4000, 1)
    F = np.array([X * scales @ t[:2] + t[2] for t in thetas.reshape(-1, 3, 3)])
    log_joint = log_softmax(F, axis=2)[:, range(90), y].sum(axis=1) + norm.logpdf(thetas).sum(1)
    error = 2 * log_joint.std() / np.sqrt(4000)  # of the difference: the solver has half as many
    assert result.history[-1] == pytest.approx(log_joint.mean() + result.q.entropy(), abs=4 * error)
    if gap > 5:
        assert (softmax(F, axis=2).mean(axis=0).argmax(axis=1) == y).all()


def test_weights_equal_repeated_rows():
    (X, y), counts = blobs(30), 1 + np.arange(30) % 4
    weighted = solve(blr.Linear(2, 3), X, y, "softmax", weights=1.0 * counts)
    repeated = solve(blr.Linear(2, 3), X.repeat(counts, axis=0), y.repeat(counts), "softmax")
    np.testing.assert_allclose(weighted.q.natural_params, repeated.q.natural_params, atol=1e-8)


def test_running_out_of_steps_is_reported():
    result = solve(blr.Linear(2, 3), *blobs(), "softmax", steps=2)
    assert not result.converged and len(result.history) == 2


def test_a_step_that_leaves_the_family_is_shortened(monkeypatch):
    def fragile(q, gradient, rho):
        if 0.3 < rho < 1:
            raise blr.DomainError("too long")
        return blr.step(q, gradient, rho)

    usual = solve(blr.Linear(2, 3), *blobs(), "softmax")
    monkeypatch.setattr(_sampled, "step", fragile)
    result = solve(blr.Linear(2, 3), *blobs(), "softmax")
    assert result.converged and result.q.kl(usual.q) < 0.02


def test_columns_beyond_floating_point_raise_nothing():
    X, y = blobs()
    result = solve(blr.Linear(2, 3), X * 1e12, y, "softmax", steps=50)
    assert not result.converged and np.isfinite(result.history).all()


@families
def test_a_network_finds_a_sine_curve_and_its_noise(family):
    rng, model = np.random.default_rng(0), blr.MLP([1, 8, 1])
    X = rng.uniform(-1.7, 1.7, (200, 1))
    y = np.sin(2 * X[:, 0]) + 0.2 * rng.normal(size=200)
    result = solve(model, X, y, "squared", family, noise=None)
    F = model(result.q.sample(2000, 1), X)
    assert result.converged
    assert np.sqrt(np.mean((F.mean(axis=0) - np.sin(2 * X[:, 0])) ** 2)) < 0.1
    assert result.noise_precision == pytest.approx(1 / np.mean((F - y) ** 2), rel=0.1)
    assert result.noise_precision**-0.5 == pytest.approx(0.2, rel=0.25)


@families
def test_a_network_separates_two_moons(family):
    (X, y), (X_new, y_new) = (blr.datasets.two_moons(300, 0.1, seed) for seed in (0, 1))
    model, centre, scale = blr.MLP([2, 8, 1]), X.mean(axis=0), X.std(axis=0)
    result = solve(model, (X - centre) / scale, y == 1, "logistic", family)
    F = model(result.q.sample(500, 1), (X_new - centre) / scale)
    assert result.converged
    assert np.mean((F.mean(axis=0) > 0) == (y_new == 1)) > 0.97  # A straight line gets 0.88.
