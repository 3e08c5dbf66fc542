"""The Fisher route against closed forms: as a check, and as the route of a family of one's own."""

import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import blr_ref as blr

SOLUTION = Path(__file__).parents[2] / "derivations/problems/solutions/1-family.py"


class Exponential(blr.ExponentialFamily):
    """It has no quadrature."""

    def __init__(self, rate):
        if not rate > 0:
            raise blr.DomainError("the rate must be positive.")
        self.rate = rate

    mean = expectation_params = property(lambda self: np.array([1 / self.rate]))
    natural_params = property(lambda self: np.array([-self.rate]))

    def with_natural_params(self, lam):
        return type(self)(-lam[0])

    def with_expectation_params(self, mu):
        return type(self)(1 / mu[0])

    def sufficient_statistics(self, theta):
        return np.asarray(theta)

    def log_partition(self):
        return -np.log(self.rate)

    def fisher(self):
        return np.array([[self.rate**-2]])

    def sample(self, n, rng):
        return np.random.default_rng(rng).exponential(1 / self.rate, (n, 1))


class Ising(blr.ExponentialFamily):
    """Three coupled spins."""

    states = np.array(list(itertools.product([-1.0, 1.0], repeat=3)))

    def __init__(self, lam):
        self.lam, self.T = np.array(lam, float), self.sufficient_statistics(self.states)
        self.p = np.exp(self.log_pdf(self.states))

    mean = property(lambda self: self.p @ self.states)
    natural_params = property(lambda self: self.lam)
    expectation_params = property(lambda self: self.p @ self.T)
    with_expectation_params = None

    def with_natural_params(self, lam):
        return type(self)(lam)

    def sufficient_statistics(self, theta):
        return np.concatenate([theta, theta * np.roll(theta, 1, -1)], -1)

    def log_partition(self):
        return logsumexp(self.T @ self.lam)

    def fisher(self):
        return np.cov(self.T.T, aweights=self.p, bias=True)

    def sample(self, n, rng):
        return np.random.default_rng(rng).choice(self.states, n, p=self.p)

    def quadrature(self, n_points):
        return self.states, self.p


SQUARE = blr.Loss(lambda t: t**2 / 2)  # For an Exponential E[ℓ] = μ², whose gradient is 2μ.


def in_standard_errors(runs, truth):
    runs = np.array(runs)
    return abs(runs.mean(0) - truth) / (runs.std(0, ddof=1) / np.sqrt(len(runs)))


def test_a_family_without_quadrature_passes_the_laws():
    assert "μ = ∇A" in blr.check_family(Exponential(2.0))


@pytest.mark.parametrize("n", [10, 30])
def test_ordinary_sample_sizes_leave_no_visible_bias(n):
    q, draws = Exponential(2.0), blr.monte_carlo(n, 0)
    runs = [blr.natural_gradient(q, SQUARE, expectation=draws) for _ in range(1500)]
    assert in_standard_errors(runs, 1.0) < 4


@pytest.mark.parametrize(
    "q, n",
    [
        (Exponential(1.0), 4),
        (Ising(np.zeros(6)), 100),
        (blr.Product(blr.Gaussian([0.0, 1.0], precision=1.0), Exponential(1.0)), 14),
    ],
)
def test_a_conjugate_loss_takes_one_step_and_stays(q, n):
    target = 3 * q.natural_params + 0.2 * np.cos(np.arange(q.natural_params.size))
    loss = blr.Loss(lambda t: 1e3 - q.sufficient_statistics(t) @ target)
    for new in blr.learn(q, loss, rho=1.0, steps=3, expectation=blr.monte_carlo(n, 0)):
        np.testing.assert_allclose(new.natural_params, target, atol=1e-9)


def test_states_that_are_never_drawn_keep_their_probability():
    q = Ising([8.0, 0, 0, 0, 1, 0])
    loss = blr.Loss(lambda t: -q.log_pdf(t))
    *_, new = blr.learn(q, loss, rho=1.0, steps=5, expectation=blr.monte_carlo(50, 0))
    np.testing.assert_allclose(new.natural_params, q.natural_params, atol=1e-9)
    with pytest.raises(ValueError, match="rare states"):
        blr.natural_gradient_via_fisher(q, loss, expectation=blr.monte_carlo(50, 0))


def ends(q, loss, n, rho):
    for seed in range(8):
        *_, last = blr.learn(q, loss, expectation=blr.monte_carlo(n, seed), rho=rho, steps=150)
        yield last.natural_params


def test_a_continuous_family_converges():
    errors = np.ravel(list(ends(Exponential(1.0), SQUARE, 50, lambda t: 1.5 / (t + 10)))) + np.sqrt(
        2
    )
    assert in_standard_errors(errors, 0) < 5 and abs(errors).max() < 0.1


@pytest.mark.parametrize("n", [8, 14, 50])
def test_a_discrete_family_reaches_the_minimum_of_the_objective(n):
    def ell(t):
        return 0.5 * t.prod(-1) + np.logaddexp(0, t @ [1.0, -0.5, 0.3])

    def objective(lam):
        return (p := Ising(lam).p) @ (ell(Ising.states) + np.log(p))

    best = minimize(objective, np.zeros(6))
    # Noise of variance v/n in each of k directions costs about ρkv/(4n), and v ≈ 0.25 here.
    lams = ends(Ising(np.zeros(6)), blr.Loss(ell), n, lambda t: 0.25 if t < 80 else 0.05)
    excess = [objective(lam) - best.fun for lam in lams]
    assert np.mean(excess) < 3 * 0.05 * 6 * 0.25 / (4 * n)


@pytest.mark.parametrize("expectation", [blr.gauss_hermite(50), blr.monte_carlo(6, 0)])
def test_the_problem_sets_family_learns(expectation):
    q, loss = runpy.run_path(SOLUTION)["VonMises"](0.3, 1.0), blr.Loss(lambda t: -4 * np.cos(t - 2))
    (q,) = blr.learn(q, loss, rho=1.0, steps=1, expectation=expectation)
    np.testing.assert_allclose([q.direction, q.kappa], [2, 4])


class Unsampled(Ising):
    def sample(self, n, rng):
        raise NotImplementedError


@pytest.mark.parametrize(
    "q, options, advice",
    [
        (Exponential(1.0), {}, "monte_carlo"),
        (Exponential(1.0), dict(expectation=blr.gauss_hermite(5)), "monte_carlo"),
        (Exponential(1.0), dict(expectation=blr.monte_carlo(1, 0)), "monte_carlo"),
        (Unsampled(np.zeros(6)), dict(expectation=blr.monte_carlo(50, 0)), "gauss_hermite"),
    ],
)
def test_a_refusal_gives_advice_that_works(q, options, advice):
    loss = blr.Loss(lambda t: 3 * t[0])
    with pytest.raises(ValueError, match=f"expectation={advice}"):
        list(blr.learn(q, loss, rho=1.0, steps=1, **options))
    advised = blr.monte_carlo(100, 0) if advice == "monte_carlo" else blr.gauss_hermite(20)
    (new,) = blr.learn(q, loss, rho=1.0, steps=1, expectation=advised)
    assert new.natural_params[0] == pytest.approx(-3)


@pytest.mark.parametrize(
    "options, message",
    [
        ({}, "expectation=monte_carlo"),
        (dict(expectation=blr.delta), "at least 992 samples"),
        (dict(expectation=blr.monte_carlo(991, 0)), "at least 992 samples"),
        (dict(expectation=blr.monte_carlo(992, 0), n_points=5), "only one"),
    ],
)
def test_the_check_refuses_points_that_would_check_nothing(options, message):
    q = blr.Gaussian(np.zeros(30), precision=1.0)
    with pytest.raises(ValueError, match=message):
        blr.natural_gradient_via_fisher(q, blr.Loss(sum), **options)


def wide_gaussian(kind=blr.Gaussian):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(30, 60))
    return kind(rng.normal(size=30) / 2, precision=A @ A.T / 6)


def by_hand(g, G, m):
    i, j = np.tril_indices(len(m))
    return np.r_[g - G @ m, np.where(i == j, 0.5, 1) * G[i, j]]


@pytest.mark.parametrize("antithetic", [False, True])
def test_a_quadratic_is_exact_in_thirty_dimensions(antithetic):
    q, H = wide_gaussian(), np.cov(np.random.default_rng(1).normal(size=(30, 40)))
    loss, draws = blr.Loss(lambda t: t @ H @ t / 2), blr.monte_carlo(992, 0, antithetic=antithetic)
    found = blr.natural_gradient_via_fisher(q, loss, expectation=draws)
    np.testing.assert_allclose(found, by_hand(H @ q.mean, H, q.mean), atol=1e-8)


def test_the_check_passes_a_right_chain_rule_and_catches_wrong_ones_in_thirty_dimensions():
    q, n = wide_gaussian(), 20_000
    loss = blr.Loss(lambda t: np.exp(t).sum(), np.exp, lambda t: np.diag(np.exp(t)))
    g = np.exp(q.mean + q.std**2 / 2)
    truth = by_hand(g, np.diag(g), q.mean)
    points = q.sample(5000, 1)
    T = q.sufficient_statistics(points) - q.expectation_params
    residuals = np.exp(points).sum(1) - g.sum() - T @ truth
    se = np.linalg.solve(q.fisher(), T.T * residuals).std(1) / np.sqrt(n)
    found = blr.natural_gradient_via_fisher(q, loss, expectation=blr.monte_carlo(n, 0))
    assert abs((found - truth) / se).max() < 5 and 0.8 < ((found - truth) / se).std() < 1.25

    for is_right, slip in (
        (True, lambda right, g, G: right),
        (False, lambda right, g, G: np.r_[g, right[30:]]),  # no −Gm
        (False, lambda right, g, G: np.r_[right[:30], 1.1 * right[30:]]),
    ):

        class Mine(blr.Gaussian):
            def chain_rule(self, g, G, slip=slip):
                return slip(super().chain_rule(g, G), g, G)

        mine = blr.natural_gradient(wide_gaussian(Mine), loss, expectation=blr.monte_carlo(n, 2))
        assert (abs((found - mine) / se).max() < 5) == is_right
