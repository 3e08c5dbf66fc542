"""The rule (eq. 4), its mirror-descent form (eq. 3) and its objective (eq. 2)."""

import numpy as np
import pytest
from scipy import linalg, optimize, stats

import blr_ref as blr
from tests import oracles
from tests.oracles import GAUSSIANS, assert_close, derivative, gaussian, quadratic

each_gaussian = pytest.mark.parametrize("family", GAUSSIANS)
learned = pytest.mark.parametrize("family", ["diagonal", "full"])
GRID = blr.gauss_hermite(10)


def minimise(f, q):
    """The member of q's family that minimises f, by BFGS over a mean and a Cholesky factor."""
    d = q.mean.size
    free = {blr.FixedGaussian: 0, blr.DiagonalGaussian: d, blr.Gaussian: d * (d + 1) // 2}

    def member(x):
        if isinstance(q, blr.FixedGaussian):
            return blr.FixedGaussian(x, precision=q.precision)
        if isinstance(q, blr.DiagonalGaussian):
            return blr.DiagonalGaussian(x[:d], precision=np.exp(x[d:]))
        root = np.diag(np.exp(x[d : 2 * d]))
        root[np.tril_indices(d, -1)] = x[2 * d :]
        return blr.Gaussian(x[:d], precision=root @ root.T)

    start = np.zeros(d + free[type(q)])
    found = optimize.minimize(lambda x: f(member(x)), start, jac="3-point", tol=1e-9)
    return member(found.x)


def objective_gradient(q, loss):
    """∇_μ L, from values of L alone."""
    return derivative(
        lambda mu: blr.bayes_objective(q.with_expectation_params(mu), loss, expectation=GRID),
        q.expectation_params,
    )


def ridge():
    X, y = oracles.examples("squared", 20, 2)
    risk = blr.Risk(blr.Linear(2), X, y, likelihood="squared", prior_precision=2.5)
    return risk, np.column_stack([X, np.ones(20)]), y, 2.5


@each_gaussian
@pytest.mark.parametrize("rho", [0.1, 0.7])
def test_the_rule_is_the_kl_mirror_step(family, rho):
    q, loss = gaussian(family, 2), oracles.softplus(2)
    slope = objective_gradient(q, loss)
    mirror = minimise(lambda p: slope @ p.expectation_params + p.kl(q) / rho, q)
    new = blr.step(q, blr.natural_gradient(q, loss, expectation=GRID), rho)
    assert_close(new.natural_params, mirror.natural_params, 1e-6)


@pytest.mark.parametrize("temperature", [0.0, 0.3, 1.0])
def test_the_rule_averages_the_precision_then_moves_the_mean_with_it(temperature):
    q, loss, rho = gaussian("full"), oracles.softplus(3), 0.4
    new = blr.step(q, blr.natural_gradient(q, loss), rho, temperature=temperature)
    S = (1 - rho * temperature) * q.precision + rho * loss.hessian(q.mean)
    assert_close(new.precision, S, 1e-13)
    assert_close(new.mean, q.mean - rho * np.linalg.solve(S, loss.gradient(q.mean)), 1e-13)


def test_a_fixed_gaussian_is_not_shrunk_towards_zero():
    """The shortcut λ ← (1 − ρ)λ − ρ∇_μE[ℓ] would settle at 1.5."""
    *_, q = blr.learn(blr.FixedGaussian([0], precision=1), quadratic([[1]], [3]), rho=0.5, steps=60)
    assert_close(q.mean, [3.0], 1e-14)


@each_gaussian
@pytest.mark.parametrize("temperature", [0.0, 1.0, 2.5])
def test_the_objective_is_expected_loss_minus_entropy(family, temperature):
    q, Q, b = gaussian(family, 2), np.array([[2.0, 0.5], [0.5, 1.0]]), np.array([1.0, -1.0])
    expected = (q.mean @ Q @ q.mean + np.trace(Q @ q.covariance)) / 2 - b @ q.mean
    entropy = stats.multivariate_normal(q.mean, q.covariance).entropy()
    value = blr.bayes_objective(q, quadratic(Q, b), expectation=GRID, temperature=temperature)
    assert_close(value, expected - temperature * entropy, 1e-13)


@each_gaussian
def test_small_steps_lower_the_objective(family):
    q, loss = gaussian(family, 2), oracles.quartic(2)
    path = [q, *blr.learn(q, loss, rho=0.1, steps=10, expectation=GRID)]
    assert (np.diff([blr.bayes_objective(p, loss, expectation=GRID) for p in path]) < 0).all()


@each_gaussian
def test_the_fixed_point_minimises_the_objective(family):
    q, loss, grid = gaussian(family, 2), oracles.quartic(2), blr.gauss_hermite(3)
    *_, end = blr.learn(q, loss, rho=0.3, steps=300, expectation=grid)
    best = minimise(lambda p: blr.bayes_objective(p, loss, expectation=grid), q)
    assert_close(end.natural_params, best.natural_params, 1e-6)


@each_gaussian
def test_the_optimality_condition_holds_at_the_minimum(family):
    """∇_μ E[ℓ] = ∇_μ H where a general optimiser stops."""
    loss, grid = oracles.quartic(2), blr.gauss_hermite(3)
    q = minimise(lambda p: blr.bayes_objective(p, loss, expectation=grid), gaussian(family, 2))
    assert_close(blr.natural_gradient(q, loss, expectation=grid), q.entropy_gradient(), 1e-6)


@pytest.mark.parametrize("start", [gaussian("full"), blr.Gaussian([30, -9, 4], precision=0.01)])
def test_one_step_gives_the_exact_ridge_posterior(start):
    risk, A, y, delta = ridge()
    q = blr.step(start, blr.natural_gradient(start, risk), 1.0)
    S = A.T @ A + delta * np.eye(3)
    assert_close(q.precision, S, 1e-13)
    assert_close(q.mean, np.linalg.solve(S, A.T @ y), 1e-11)


def test_the_objective_at_the_ridge_posterior_is_minus_the_log_evidence():
    (risk, A, y, delta), start = ridge(), gaussian("full")
    q = blr.step(start, blr.natural_gradient(start, risk), 1.0)
    evidence = stats.multivariate_normal(cov=np.eye(20) + A @ A.T / delta).logpdf(y)
    constants = (20 * np.log(2 * np.pi) + 3 * np.log(2 * np.pi / delta)) / 2  # not in the loss
    assert_close(-blr.bayes_objective(q, risk, expectation=GRID) - constants, evidence, 1e-12)
    gap = blr.bayes_objective(start, risk, expectation=GRID) + constants + evidence
    assert_close(gap, start.kl(q), 1e-12)


@learned
@pytest.mark.parametrize("rho", [0.1, 1.0, 5.0])
@pytest.mark.parametrize("seed", range(3))
def test_positive_step_at_most_halves_the_precision(family, rho, seed):
    q, noise = gaussian(family), np.random.default_rng(seed).normal(size=(3, 3))
    saddle = quadratic(10 * (noise + noise.T), np.ones(3))
    new = blr.positive_step(q, blr.natural_gradient(q, saddle), rho)
    assert linalg.eigvalsh(q.covariance, new.covariance).min() > 0.5 - 1e-9


@learned
@pytest.mark.parametrize("temperature", [0.4, 1.0])
def test_positive_step_is_the_update_of_lin_schmidt_and_khan(family, temperature):
    q, loss, rho = gaussian(family), oracles.waves(3), 0.8
    S, G = np.linalg.inv(q.covariance), loss.hessian(q.mean)
    D = temperature * S - (G if family == "full" else np.diag(np.diag(G)))
    new = blr.positive_step(q, blr.natural_gradient(q, loss), rho, temperature=temperature)
    expected = S - rho * D + rho**2 / 2 * D @ q.covariance @ D
    assert_close(np.linalg.inv(new.covariance), expected, 1e-12)
    assert_close(new.mean, q.mean - rho * q.covariance @ loss.gradient(q.mean), 1e-12)


@learned
def test_positive_step_agrees_with_the_rule_to_first_order(family):
    q = gaussian(family)
    gradient = blr.natural_gradient(q, oracles.waves(3))
    coarse, fine = (
        blr.positive_step(q, gradient, rho).natural_params
        - blr.step(q, gradient, rho).natural_params
        for rho in (1e-3, 1e-4)
    )
    assert_close(coarse, 100 * fine, 1e-2)


def test_positive_step_is_the_rule_when_the_precision_is_fixed():
    q, g = gaussian("fixed"), np.array([1.0, -2.0, 0.5])
    assert_close(blr.positive_step(q, g, 0.3).mean, q.mean - 0.3 * q.covariance @ g, 1e-13)


@pytest.mark.parametrize("family", [blr.DiagonalGaussian, blr.Gaussian])
def test_a_step_out_of_the_family_is_refused_and_positive_step_is_the_remedy(family):
    q = family([0.0], precision=100.0)
    wells = blr.Loss(lambda t: (t**2 - 1) ** 2, lambda t: 4 * t**3 - 4 * t, lambda t: 12 * t**2 - 4)
    gradient = blr.natural_gradient(q, wells, expectation=GRID)
    with pytest.raises(blr.DomainError, match="rho=1.*not positive.*Lower rho.*positive_step"):
        blr.step(q, gradient, 1.0)
    assert blr.positive_step(q, gradient, 1.0).precision.item() > 50
