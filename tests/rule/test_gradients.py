"""The natural gradient: ∇_μ by Bonnet and Price against F⁻¹∇_λ, and the four curvatures."""

import numpy as np
import pytest
from scipy import stats

import blr_ref as blr
from tests import oracles
from tests.oracles import GAUSSIANS, assert_close, derivative, gaussian, random_risk

each_gaussian = pytest.mark.parametrize("family", GAUSSIANS)
learned = pytest.mark.parametrize("family", ["diagonal", "full"])


def flat(q, g, G):
    """(g − Gm, G/2) in the coordinates of q."""
    if isinstance(q, blr.DiagonalGaussian):
        return np.concatenate([g - np.diag(G) * q.mean, np.diag(G) / 2])
    pairs = [G[i, j] / (2 if i == j else 1) for i in range(len(g)) for j in range(i + 1)]
    return np.concatenate([g - G @ q.mean, pairs])


@each_gaussian
@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("problem", [oracles.softplus, oracles.quartic, oracles.waves])
def test_the_two_routes_agree(family, d, problem):
    q, loss = gaussian(family, d), problem(d)
    explicit = blr.natural_gradient(q, loss, expectation=blr.gauss_hermite(14))
    values_only = blr.Loss(loss.value)
    assert_close(explicit, blr.natural_gradient_via_fisher(q, values_only, n_points=14), 1e-8)


@pytest.mark.parametrize("family", [blr.FixedGaussian, blr.DiagonalGaussian, blr.Gaussian])
@pytest.mark.parametrize("seed", range(5))
def test_the_two_routes_agree_at_random_members(family, seed):
    rng, loss = np.random.default_rng(seed), oracles.waves(2)
    root = rng.normal(size=(2, 2))
    S = root @ root.T + 2 * np.eye(2)
    q = family(rng.normal(size=2), precision=np.diag(S) if family is blr.DiagonalGaussian else S)
    explicit = blr.natural_gradient(q, loss, expectation=blr.gauss_hermite(20))
    assert_close(explicit, blr.natural_gradient_via_fisher(q, loss), 1e-8)


@each_gaussian
@pytest.mark.parametrize("likelihood", ["logistic", "poisson"])
def test_the_two_routes_agree_through_the_kernels(family, likelihood):
    q, risk = gaussian(family), random_risk(blr.Linear(2), likelihood)
    explicit = blr.natural_gradient(q, risk, expectation=blr.gauss_hermite(24))
    assert_close(explicit, blr.natural_gradient_via_fisher(q, risk, n_points=24), 1e-8)


@learned
def test_the_cross_check_notices_a_slightly_wrong_hessian(family):
    q, loss = gaussian(family, 2), oracles.softplus(2)
    wrong = blr.Loss(loss.value, loss.gradient, lambda t: loss.hessian(t) * (1 + 1e-6))
    explicit = blr.natural_gradient(q, wrong, expectation=blr.gauss_hermite(14))
    with pytest.raises(AssertionError):
        assert_close(explicit, blr.natural_gradient_via_fisher(q, wrong), 1e-8)


@each_gaussian
def test_natural_gradient_is_the_plain_gradient_in_mu(family):
    """Against differences of the closed form E[sin aᵀθ] = sin(aᵀm) exp(−aᵀΣa/2)."""
    q, a = gaussian(family, 2), np.array([1.5, -2.0])
    loss = blr.Loss(
        lambda t: np.sin(a @ t),
        lambda t: np.cos(a @ t) * a,
        lambda t: -np.sin(a @ t) * np.outer(a, a),
    )

    def expected_loss(mu):
        p = q.with_expectation_params(mu)
        return np.sin(a @ p.mean) * np.exp(-a @ p.covariance @ a / 2)

    gradient = blr.natural_gradient(q, loss, expectation=blr.gauss_hermite(20))
    assert_close(gradient, derivative(expected_loss, q.expectation_params), 1e-9)


@learned
def test_the_delta_method_uses_the_derivatives_at_the_mean(family):
    q, loss = gaussian(family), oracles.quartic(3)
    expected = flat(q, loss.gradient(q.mean), loss.hessian(q.mean))
    assert_close(blr.natural_gradient(q, loss), expected, 1e-13)


@learned
def test_reparameterization_finds_the_expected_hessian_from_gradients(family):
    q, loss, grid = gaussian(family, 2), oracles.waves(2), blr.gauss_hermite(20)
    first_order = blr.Loss(loss.value, loss.gradient)
    stein = blr.natural_gradient(q, first_order, expectation=grid, curvature="reparameterization")
    assert_close(stein, blr.natural_gradient(q, loss, expectation=grid), 1e-10)


def test_reparameterization_counts_a_kink_that_the_hessian_misses():
    """For the hinge ℓ″ = 0 almost everywhere, yet E[ℓ″] is the density at the kink."""
    q, n = blr.DiagonalGaussian([0.5], precision=1.0), 10_000
    hinge = blr.Loss(lambda t: np.maximum(0, 1 - t), lambda t: -1.0 * (t < 1))
    gradient = blr.natural_gradient(
        q, hinge, expectation=blr.monte_carlo(n, 0), curvature="reparameterization"
    )
    # Each sample's share is at most |ε|, whose mean square is 1.
    assert 2 * gradient[1] == pytest.approx(stats.norm.pdf(0.5), abs=4 / np.sqrt(n))


@learned
def test_gauss_newton_is_the_hessian_of_a_linear_model(family):
    q, risk = gaussian(family), random_risk(blr.Linear(2), "logistic")
    expected = flat(q, risk.gradient(q.mean), derivative(risk.gradient, q.mean))
    assert_close(blr.natural_gradient(q, risk, curvature="gauss_newton"), expected, 1e-9)


@learned
def test_empirical_fisher_squares_each_example_before_summing(family):
    q, (X, y) = gaussian(family), oracles.examples("squared", 12, 2)
    risk = blr.Risk(blr.Linear(2), X, y, likelihood="squared", prior_precision=0.3)
    A = np.column_stack([X, np.ones(12)])
    rows = (A @ q.mean - y)[:, None] * A
    expected = flat(q, rows.sum(axis=0) + 0.3 * q.mean, rows.T @ rows + 0.3 * np.eye(3))
    assert_close(blr.natural_gradient(q, risk, curvature="empirical_fisher"), expected, 1e-13)


@pytest.mark.parametrize(
    "model, likelihood, family, curvature",
    [
        (blr.Linear(2), "logistic", blr.Gaussian, "hessian"),
        (blr.Linear(2), "logistic", blr.DiagonalGaussian, "reparameterization"),
        (blr.Linear(2), "smoothed_hinge", blr.FixedGaussian, "hessian"),
        (blr.Linear(2), "smoothed_hinge", blr.DiagonalGaussian, "hessian"),
        (blr.Linear(2), "squared", blr.DiagonalGaussian, "empirical_fisher"),
        (blr.Linear(2, 3), "softmax", blr.DiagonalGaussian, "empirical_fisher"),
        (blr.MLP([2, 3, 2, 1]), "logistic", blr.Gaussian, "hessian"),
        (blr.MLP([2, 3, 2, 1]), "logistic", blr.Gaussian, "reparameterization"),
        (blr.MLP([2, 4, 3], activation="relu"), "softmax", blr.DiagonalGaussian, "gauss_newton"),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_kernels_agree_with_a_plain_loss(model, likelihood, family, curvature):
    delta = np.linspace(0.5, 2, model.n_params)
    risk = random_risk(model, likelihood, prior_precision=delta)
    q = family(model.init(0), precision=4 * delta)
    compiled, plain = (
        blr.natural_gradient(q, loss, expectation=blr.monte_carlo(7, 0), curvature=curvature)
        for loss in (risk, oracles.as_plain_loss(risk))
    )
    assert_close(compiled, plain, 1e-12)


@pytest.mark.parametrize("sizes", [[2, 1], [2, 3, 1]])
def test_kernels_agree_with_a_plain_loss_on_data_of_many_blocks(sizes):
    model = blr.Linear(2) if len(sizes) == 2 else blr.MLP(sizes)
    risk = random_risk(model, "logistic", n=12_001, weight=np.linspace(0, 2, 12_001))
    q = blr.Gaussian(model.init(0), precision=4.0)
    compiled, plain = (
        blr.natural_gradient(q, loss, expectation=blr.monte_carlo(2, 0))
        for loss in (risk, oracles.as_plain_loss(risk))
    )
    assert_close(compiled, plain, 1e-11)
