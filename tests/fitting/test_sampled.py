from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax
from scipy.stats import norm, t

import blr_ref as blr
from blr_ref.families.named import FAMILIES
from blr_ref.fitting.priors.learned import LearnedPrior
from blr_ref.fitting.solve import sampled, solver
from blr_ref.fitting.solve.problem import Problem
from blr_ref.problems.likelihoods import for_fit
from blr_ref.problems.prior import Prior

pytestmark = pytest.mark.filterwarnings("ignore:fit has not converged")
families = pytest.mark.parametrize("family", ["full", "diagonal"])


def pose(model, X, y, likelihood, family="full", prior=1.0, auto=None, **others):
    """Every dispersion is learned, and so is δ if `prior` is None, or where `auto` says."""
    likelihood, d = for_fit(likelihood), model.n_params
    shape, auto = model(np.zeros(d), X).shape, np.ones(d, bool) if prior is None else auto
    prior = prior if isinstance(prior, Prior) else Prior(np.zeros(d), np.full(d, prior or 1.0))
    data = model, X, likelihood.targets(1.0 * y, shape), np.ones(len(y)), None
    priors = () if auto is None else (LearnedPrior.auto(prior, auto),)
    problem = Problem(
        *data, likelihood, tuple(likelihood.dispersion), FAMILIES[family], prior, priors
    )
    return problem._replace(n_outputs=np.prod(shape[1:], dtype=int), **others)


def solve(*arguments, tick=int, **options):
    return solver.solve(pose(*arguments, **options), np.random.default_rng(0), tick=tick)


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
    np.testing.assert_allclose(result.prior.precision, best_prior, rtol=0.1)
    assert result.history[-1] == pytest.approx(bound, abs=0.05)


@pytest.mark.parametrize("family", [blr.Gaussian, blr.DiagonalGaussian])
def test_sampling_logits_agrees_with_sampling_parameters(family):
    (X, y), model, rng = blobs(20), blr.Linear(2, 3), np.random.default_rng(0)
    root, weights = rng.normal(size=(9, 9)), np.arange(1.0, 21)
    S = root @ root.T + 2 * np.eye(9)
    q = family(rng.normal(size=9), precision=S if family is blr.Gaussian else np.diag(S))
    problem = pose(model, X, y, "softmax", weights=weights)
    draws = replace(sampled.draws_for(problem, rng, 8192), dense_up_to=0)
    risk = blr.Risk(model, X, y, likelihood="softmax", weight=weights, prior_precision=0.0)
    blurred = q.chain_rule(*draws.moments(q, problem.loss)[:2])
    thetas = q.sample(1000, rng)
    each = np.array([q.chain_rule(risk.gradient(t), curvature(risk, t, family)) for t in thetas])
    errors = (blurred - each.mean(axis=0)) / each.std(axis=0)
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
    ticks = []
    result = solve(blr.Linear(2, 3), *blobs(), "softmax", steps=2, tick=lambda: ticks.append(1))
    assert not result.converged and len(result.history) == len(ticks) == 2


def test_a_step_that_leaves_the_family_is_shortened(monkeypatch):
    def fragile(q, gradient, rho):
        if 0.3 < rho < 1:
            raise blr.DomainError("too long")
        return blr.step(q, gradient, rho)

    usual = solve(blr.Linear(2, 3), *blobs(), "softmax")
    monkeypatch.setattr("blr_ref.rule.converge.step", fragile)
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
    result = solve(model, X, y, "squared", family)
    F = model(result.q.sample(2000, 1), X)
    assert result.converged
    assert np.sqrt(np.mean((F.mean(axis=0) - np.sin(2 * X[:, 0])) ** 2)) < 0.1
    noise = result.likelihood.dispersion["noise_precision"]
    assert noise == pytest.approx(1 / np.mean((F - y) ** 2), rel=0.1)
    assert noise**-0.5 == pytest.approx(0.2, rel=0.25)


@families
def test_a_network_separates_two_moons(family):
    (X, y), (X_new, y_new) = (blr.datasets.two_moons(300, 0.1, seed) for seed in (0, 1))
    model, centre, scale = blr.MLP([2, 8, 1]), X.mean(axis=0), X.std(axis=0)
    result = solve(model, (X - centre) / scale, y == 1, "logistic", family)
    F = model(result.q.sample(500, 1), (X_new - centre) / scale)
    assert result.converged
    assert np.mean((F.mean(axis=0) > 0) == (y_new == 1)) > 0.97  # A straight line gets 0.88.


@families
def test_a_softmax_offset_is_a_shift_of_the_prior_mean(family):
    (X, y), model, rng = blobs(), blr.Linear(2, 3), np.random.default_rng(2)
    shift, root = rng.normal(size=9), rng.normal(size=(9, 9))
    S = root @ root.T + np.eye(9)
    moved = solve(model, X, y, "softmax", family, Prior(shift, S))
    offset = solve(model, X, y, "softmax", family, Prior(0 * shift, S), offset=model(shift, X))
    assert moved.converged and offset.converged
    assert moved.q.kl(offset.q.moved_to(offset.q.mean + shift)) < 0.01
    assert moved.history[-1] == pytest.approx(offset.history[-1], abs=0.05)


def test_a_learned_prior_spares_the_other_entries_and_says_when_it_has_no_peak():
    (X, y), auto = blobs(), np.arange(9) < 6
    result = solve(blr.Linear(2, 3), X, y, "softmax", auto=auto)
    q, precision = result.q, result.prior.precision
    assert (precision[~auto] == 1).all() and result.at_bounds == ()
    np.testing.assert_allclose(precision[auto], 1 / (q.mean**2 + q.std**2)[auto].mean(), rtol=0.05)
    empty = solve(blr.Linear(2, 3), X[:30].repeat(3, axis=0), y, "softmax", auto=auto)
    assert empty.at_bounds == ("prior_precision",)


class Decay(blr.Model):
    n_params = 2

    def forward(self, theta, X):
        shape = np.exp(-theta[1] * X[:, 0])
        return theta[0] * shape, (X[:, 0], shape)

    def backward(self, theta, tape, slopes):
        x, shape = tape
        return np.array([slopes @ shape, -theta[0] * slopes @ (x * shape)])


class Cauchy(blr.Likelihood):
    """Not log-concave, and without a second derivative."""

    def value(self, f, y):
        return np.log(0.1 * np.pi * (1 + ((f - y) / 0.1) ** 2))

    def slope(self, f, y):
        return 2 * (f - y) / (0.1**2 + (f - y) ** 2)


@pytest.mark.parametrize("likelihood, dof", [("squared", np.inf), (Cauchy(), 1)])
def test_a_users_nonlinear_model_agrees_with_quadrature(likelihood, dof):
    x = np.linspace(0, 4, 80)
    y = 2 * np.exp(-0.7 * x) + np.sin(x) + t.rvs(min(dof, 1e9), 0, 0.1, 80, random_state=0)
    result = solve(Decay(), x[:, None], y, likelihood, offset=np.sin(x))
    scale = result.likelihood.dispersion.get("noise_precision", 100) ** -0.5
    a, b = np.mgrid[1.5:2.5:101j, 0.45:0.95:101j].reshape(2, -1, 1)
    grid = np.hstack([a, b])
    log_p = t.logpdf(y, dof, a * np.exp(-b * x) + np.sin(x), scale).sum(1) + norm.logpdf(grid).sum(
        1
    )
    p, evidence = softmax(log_p), logsumexp(log_p) + np.log(0.01 * 0.005)
    assert result.converged
    assert abs((result.q.mean - p @ grid) / result.q.std).max() < 0.05
    np.testing.assert_allclose(result.q.covariance, np.cov(grid.T, aweights=p, ddof=0), rtol=0.1)
    assert result.history[-1] == pytest.approx(evidence, abs=0.05)


class Normal(blr.Likelihood):
    """Two outputs, a mean and the logarithm of a spread. Its Hessian is indefinite."""

    def value(self, f, y):
        return -norm.logpdf(y, f[:, 0], np.exp(f[:, 1]))

    def slope(self, f, y):
        z = (y - f[:, 0]) * np.exp(-f[:, 1])
        return np.column_stack([-z * np.exp(-f[:, 1]), 1 - z**2])


def test_a_users_likelihood_of_two_outputs_agrees_with_importance_sampling():
    x = np.linspace(-1, 1, 150)
    y = np.random.default_rng(0).normal(1 + x, np.exp(x - 1))
    result = solve(blr.Linear(1, 2), x[:, None], y, Normal())
    wide = blr.Gaussian(result.q.mean, precision=result.q.precision / 2)
    thetas = wide.sample(20_000, 1)
    a, b, c, d = thetas.T[:, :, None]
    log_p = norm.logpdf(y, a * x + c, np.exp(b * x + d)).sum(1) + norm.logpdf(thetas).sum(1)
    p = softmax(log_p - wide.log_pdf(thetas))
    assert result.converged
    assert abs((result.q.mean - p @ thetas) / result.q.std).max() < 0.05
    np.testing.assert_allclose(result.q.std, np.sqrt(p @ (thetas - p @ thetas) ** 2), rtol=0.05)


def test_a_network_that_cannot_rest_stops_on_a_budget_unless_steps_are_given(monkeypatch):
    monkeypatch.setattr(sampled, "_LARGE_STEPS", 1)  # 2,048 samples: 64 steps on the first 32
    X = np.linspace(-1.7, 1.7, 150)[:, None]
    y = np.random.default_rng(0).normal(np.sin(3.5 * X[:, 0]), 0.3)
    short, long = (
        solve(blr.MLP([1, 20, 1]), X, y, "squared", prior=0.1, steps=n) for n in (None, 70)
    )
    assert not short.converged and len(short.history) <= 64 and len(long.history) == 70
