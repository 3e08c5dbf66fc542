"""The solver beside closed forms and quadrature."""

import tracemalloc

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, roots_hermitenorm

from blr_ref import Gaussian
from blr_ref.fitting.density.coordinates import Coordinates
from blr_ref.fitting.density.solver import solve
from blr_ref.fitting.density.target import Improper
from blr_ref.problems.data_term import Functions

NODES, WEIGHTS = roots_hermitenorm(60)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


class Target(Functions):
    """ℓ at each row, with gradients by complex steps unless they are given."""

    def __init__(self, size, values, gradients=None):
        super().__init__({}, None)
        self.size, self.values, self.given, self.n_gradients = size, values, gradients, 0
        self.space = Coordinates(np.zeros(size), None, size)

    def gradients(self, t):
        self.n_gradients += len(t)
        if self.given:
            return self.given(t)
        return np.stack([self.values(t + 1e-30j * e).imag * 1e30 for e in np.eye(self.size)], 1)

    def solve(self, seed=0):
        found = solve(self, np.random.default_rng(seed), lambda: None)
        return found._replace(q=found.q.gaussian())


def best_bound(expected, d):
    """The highest bound, by BFGS on E[ℓ] as a function of m and a triangular L; and any q's."""
    lower = np.tril_indices(d)

    def bound(m, L):
        return np.log(abs(np.diag(L))).sum() + d * np.log(2 * np.pi * np.e) / 2 - expected(m, L)

    def loss(x):
        L = np.zeros((d, d))
        L[lower] = x[d:]
        return -bound(x[:d], L)

    best = -minimize(loss, np.r_[np.zeros(d), np.eye(d)[lower] / 2]).fun
    return best, lambda q: bound(q.mean, np.linalg.cholesky(q.covariance))


def gaussian(d, decades):
    rng = np.random.default_rng(0)
    Q, m = np.linalg.qr(rng.normal(size=(d, d)))[0], 5 * rng.normal(size=d)
    S = Q * np.logspace(-decades / 2, decades / 2, d) @ Q.T
    target = Target(d, lambda t: ((t - m) @ S * (t - m)).sum(1) / 2, lambda t: (t - m) @ S)
    return target, Gaussian(m, precision=(S + S.T) / 2)


def test_a_badly_conditioned_gaussian_is_found_exactly_and_cheaply():
    target, exact = gaussian(20, 8)
    found = target.solve()
    assert found.converged and not found.others
    assert found.q.kl(exact) < 1e-6 and target.n_gradients < 1000
    assert found.elbo == pytest.approx(-exact.log_pdf(exact.mean), abs=1e-6)


def test_three_hundred_parameters_fit_in_bounded_memory():
    target, exact = gaussian(300, 4)
    tracemalloc.start()
    found = target.solve()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.converged and found.q.kl(exact) < 1e-6 and peak < 100e6


@pytest.mark.parametrize("scales", [[1, 1, 1], [1e-3, 1, 1e3]])
def test_a_logistic_model_reaches_the_bound_of_quadrature_in_any_units(scales):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3)) + [0, 3, 3]
    A = X * np.where(rng.random(40) < expit(X @ [2, 1, -1]), 1, -1)[:, None]

    def expected(m, L):
        f = (A @ m)[:, None] + np.linalg.norm(A @ L, axis=1)[:, None] * NODES
        return (np.logaddexp(0, -f) @ WEIGHTS).sum() + (m @ m + (L**2).sum()) / 50

    c = np.array(scales)
    found = Target(
        3,
        lambda t: np.logaddexp(0, -(t * c) @ A.T).sum(1) + ((t * c) ** 2).sum(1) / 50,
        lambda t: (-expit(-(t * c) @ A.T) @ A + t * c / 25) * c,
    ).solve()
    best, bound = best_bound(expected, 3)
    q = Gaussian(found.q.mean * c, precision=found.q.precision / np.outer(c, c))
    assert found.converged and not found.others and -1e-6 < best - bound(q) < 0.05


def test_eight_schools_reaches_the_bound_of_quadrature():
    y, sigma = np.array([[28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])

    def loss(t):  # log τ, μ and eight z
        u, mu, z = t[:, 0], t[:, 1], t[:, 2:]
        r = (y - mu[:, None] - np.exp(u)[:, None] * z) / sigma
        return np.log(1 + np.exp(2 * u) / 25) - u + mu**2 / 50 + (z**2 + r**2).sum(1) / 2

    def expected(m, L):  # Given log τ the loss is quadratic, in a Gaussian with root L[1:, 1:].
        t = m + NODES[:, None] * L[:, 0]
        r = (L[1, 1:] + np.exp(t[:, 0, None, None]) * L[2:, 1:]) / sigma[:, None]
        spread = (r**2).sum((1, 2)) / 2 + L[1, 1] ** 2 / 50 + (L[2:, 1:] ** 2).sum() / 2
        return WEIGHTS @ (loss(t) + spread)

    best, bound = best_bound(expected, 10)
    runs = [Target(10, loss).solve(seed) for seed in range(3)]
    assert all(found.converged and not found.others for found in runs)
    assert 0 < np.mean([best - bound(found.q) for found in runs]) < 0.05


def test_a_banana_reaches_the_bound_of_its_closed_form():
    def expected(m, L):
        (a, b), C = m, L @ L.T
        variance = C[1, 1] - 4 * a * C[0, 1] + 4 * a**2 * C[0, 0] + 2 * C[0, 0] ** 2
        return (a**2 + C[0, 0]) / 2 + 2 * ((b - a**2 - C[0, 0]) ** 2 + variance)

    best, bound = best_bound(expected, 2)
    target = Target(2, lambda t: t[:, 0] ** 2 / 2 + 2 * (t[:, 1] - t[:, 0] ** 2) ** 2)
    runs = [target.solve(seed) for seed in range(10)]
    assert all(found.converged and not found.others for found in runs)
    assert 0 < np.mean([best - bound(found.q) for found in runs]) < 0.05


def test_a_cauchy_tail_is_proper_and_gets_the_width_of_quadrature():
    def loss(s, m=0):
        return WEIGHTS @ np.log1p((m + s * NODES) ** 2) - np.log(s)

    found = Target(1, lambda t: np.log(1 + t[:, 0] ** 2)).solve()
    assert found.converged and not found.others
    assert loss(found.q.std[0], found.q.mean[0]) < minimize_scalar(loss, bounds=(0.1, 9)).fun + 0.05


@pytest.mark.parametrize(("tilt", "others"), [(0.0, 1), (0.2, 1), (3.0, 0)])
def test_two_modes_are_reported_unless_one_has_no_mass(tilt, others):
    found = Target(
        2, lambda t: (t**2).sum(1) / 2 - np.log(np.cosh(4 * t[:, 0])) - tilt * t[:, 0]
    ).solve()
    assert len(found.others) == others
    assert (found.q.mean[0] if tilt else abs(found.q.mean[0])) == pytest.approx(4 + tilt, abs=0.05)


@pytest.mark.parametrize("beyond", [np.inf, np.nan])
def test_a_region_without_density_only_shortens_steps(beyond):
    # From 0 the loss is nearly linear, so a whole step lands far beyond the edge at 40.
    found = Target(
        1,
        lambda t: np.where(t[:, 0] < 40, 50 * np.hypot(1, t[:, 0] - 30), beyond),
        lambda t: np.where(t < 40, 50 * (t - 30) / np.hypot(1, t - 30), np.nan),
    ).solve()
    assert found.converged and found.q.mean[0] == pytest.approx(30, abs=0.01)
    assert found.q.std[0] == pytest.approx(50**-0.5, rel=0.05)


def test_an_edge_through_the_bulk_is_reported_as_not_converged():
    found = Target(
        1, lambda t: np.where(t[:, 0] > -1, t[:, 0] ** 2 / 2, np.inf), lambda t: t
    ).solve()
    assert not found.converged and np.isfinite(found.elbo)


@pytest.mark.parametrize(
    "loss",
    [
        lambda t: t[:, 0] ** 2,
        lambda t: (t[:, 0] - t[:, 1]) ** 2,
        lambda t: t[:, 0] ** 2 + t[:, 1],
        lambda t: t[:, 0] ** 2 + np.log(1 + t[:, 1] ** 2) / 2,
    ],
    ids=["flat", "ridge", "slope", "slow tail"],
)
def test_an_improper_density_is_refused_with_a_point_far_out(loss):
    with pytest.raises(Improper) as caught:
        Target(2, loss).solve()
    assert 1e6 < abs(caught.value.point[1]) < np.inf
