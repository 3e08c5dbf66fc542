"""The one step control, with each kind of estimator, against closed forms and SciPy."""

import numpy as np
import pytest
from scipy import optimize, stats

import blr_ref as blr
from blr_ref.rule.acceleration import extrapolated, mixing, with_momentum
from blr_ref.rule.converge import converge, stepped, unadjusted
from blr_ref.rule.estimators import Estimator, FixedDraws, Moments
from blr_ref.rule.iterate import Iterate
from blr_ref.rule.mode import descend
from blr_ref.rule.stopping import Limits

A = np.random.default_rng(0).normal(size=(6, 3))
COUNTS = np.array([0.0, 3, 1, 9, 2, 0])
POISSON = blr.Loss(
    lambda t: (np.exp(A @ t) - COUNTS * (A @ t)).sum(),
    lambda t: A.T @ (np.exp(A @ t) - COUNTS),
    prior_precision=0.5,
)


class LogNormal(Estimator):
    """E[exp f] = exp(m + v/2)."""

    def rates(self, q):
        return np.exp(A @ q.mean + (A @ q.covariance * A).sum(axis=1) / 2)

    def value(self, q, loss):
        return (self.rates(q) - COUNTS * (A @ q.mean)).sum()

    def moments(self, q, loss):
        return Moments(A.T @ (self.rates(q) - COUNTS), A.T * self.rates(q) @ A)


def best_bound(family):
    lower = np.tril_indices(3) if family is blr.Gaussian else np.diag_indices(3)

    def objective(x):
        m, L = x[:3], np.zeros((3, 3))
        L[lower] = x[3:]
        loss = (np.exp(A @ m + ((A @ L) ** 2).sum(axis=1) / 2) - COUNTS * (A @ m)).sum()
        prior = stats.norm.logpdf(m, 0, 2**0.5).sum() - (L**2).sum() / 4
        return loss - prior - stats.norm.entropy(0, abs(np.diag(L))).sum()

    return -optimize.minimize(objective, np.r_[np.zeros(3), np.eye(3)[lower] / 2]).fun


@pytest.mark.parametrize("adjust", [unadjusted, extrapolated])
@pytest.mark.parametrize("family", [blr.Gaussian, blr.DiagonalGaussian])
@pytest.mark.parametrize("seed", range(4))
def test_an_exact_estimator_climbs_to_the_best_bound_from_a_distant_start(family, adjust, seed):
    rng, bounds = np.random.default_rng(seed), []
    q = family(rng.normal(0, 3, 3), precision=10.0 ** rng.uniform(0, 6))
    start, limits = Iterate(q, POISSON, LogNormal()), Limits(1e-14, 2000)
    end, converged = converge(start, limits, adjust, lambda now: bounds.append(now.bound))
    assert converged and end.bound == pytest.approx(best_bound(family), abs=1e-7)
    assert (np.diff(bounds) > -1e-6 * (1 + np.abs(bounds[1:]))).all()


@pytest.mark.parametrize("adjust", [unadjusted, with_momentum])
def test_fixed_draws_are_enlarged_until_fresh_ones_agree(adjust):
    draws = FixedDraws(3, 16, 2**14, np.random.default_rng(0), growth=4)
    start = Iterate(blr.Gaussian(np.zeros(3), precision=10.0), POISSON, draws)
    end, converged = converge(start, Limits(0.002, 200, slack=1e-6), adjust)
    assert converged and end.estimator.n_draws > 16
    assert 0 < best_bound(blr.Gaussian) - Iterate(end.q, POISSON, LogNormal()).bound < 0.01


def test_a_step_is_the_rules_and_its_distance_is_its_divergence():
    best = converge(
        Iterate(blr.Gaussian(np.zeros(3), precision=9.0), POISSON, LogNormal()), Limits(1e-14, 99)
    )[0].q
    q = blr.Gaussian(best.mean + 1e-3, precision=1.001 * best.precision)
    now, quadrature = Iterate(q, POISSON, LogNormal()), blr.gauss_hermite(14)
    gradient = blr.natural_gradient(
        q, POISSON, expectation=quadrature, curvature="reparameterization"
    )
    assert stepped(now, 0.3).kl(blr.step(q, gradient, 0.3)) < 1e-12
    assert now.distance == pytest.approx(q.kl(blr.step(q, gradient, 1.0)), rel=0.01)


def test_running_out_of_steps_is_no_convergence():
    start, seen = Iterate(blr.Gaussian(np.ones(3), precision=1.0), POISSON, LogNormal()), []
    assert not converge(start, Limits(1e-14, 2), record=seen.append)[1] and len(seen) == 2


def test_mixing_finds_the_fixed_point_of_a_linear_map():
    M, b = A[:3] / 3, COUNTS[:3]
    xs = np.random.default_rng(1).normal(size=(4, 3))
    moves = xs @ M.T + b - xs
    np.testing.assert_allclose(mixing(moves) @ xs, np.linalg.solve(np.eye(3) - M, b))


def test_a_descent_backs_away_from_an_infinite_loss():
    loss = blr.Loss(lambda t: t[0] - np.log(t[0]) if t[0] > 0 else np.inf, lambda t: 1 - 1 / t)
    assert descend(loss, np.array([30.0]), np.array([100.0]), 50, 1e-6) == pytest.approx(1, 1e-6)
