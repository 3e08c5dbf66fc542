"""The laws that every minimal exponential family obeys."""

import numpy as np
import pytest

import blr_ref as blr
from tests.families.cases import CASES
from tests.oracles import assert_close, derivative


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case.name)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def q(case):
    return case.q


@pytest.fixture(scope="module")
def measure(case):
    """Points, and their probabilities according to the independent density."""
    points, volumes = case.grid()
    return points, volumes * np.exp(case.log_pdf(points))


def nudge(q, size, seed=0):
    """A random δ of length `size` in the Fisher metric."""
    direction = np.random.default_rng(seed).normal(size=q.natural_params.size)
    return size * direction / np.sqrt(direction @ q.fisher() @ direction)


def neighbour(q, size=0.3, seed=0):
    return q.with_natural_params(q.natural_params + nudge(q, size, seed))


def test_density_integrates_to_one(case, q):
    points, volumes = case.grid()
    assert_close(volumes @ np.exp(q.log_pdf(points)), 1.0, 1e-10)


def test_density_agrees_with_scipy(case, q):
    points = q.sample(20, 0)
    assert_close(q.log_pdf(points), case.log_pdf(points), 1e-12)
    assert_close(q.log_pdf(points[3]), case.log_pdf(points)[3], 1e-12)


def test_density_has_exponential_form(q):
    """The base measure, log q − ⟨λ, T⟩ + A, does not depend on λ."""
    points = q.sample(20, 0)
    T = q.sufficient_statistics(points)
    ours, theirs = (
        p.log_pdf(points) - T @ p.natural_params + p.log_partition() for p in (q, neighbour(q))
    )
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-11)


def test_mu_is_the_expected_statistic(q, measure):
    points, mass = measure
    assert_close(q.expectation_params, mass @ q.sufficient_statistics(points), 1e-9)
    assert_close(q.mean, mass @ points, 1e-9)


def test_mu_is_the_gradient_of_the_log_partition(q):
    slope = derivative(lambda lam: q.with_natural_params(lam).log_partition(), q.natural_params)
    assert_close(q.expectation_params, slope, 1e-8)


def test_fisher_is_the_hessian_of_the_log_partition(q):
    def slope(lam):
        return derivative(lambda x: q.with_natural_params(x).log_partition(), lam, 1e-3)

    assert_close(q.fisher(), derivative(slope, q.natural_params, 1e-3), 1e-6)


def test_fisher_is_the_covariance_of_the_statistic(q, measure):
    points, mass = measure
    covariance = np.cov(q.sufficient_statistics(points).T, aweights=mass, ddof=0)
    assert_close(q.fisher(), np.atleast_2d(covariance), 1e-9)


def test_coordinates_are_minimal(q):
    assert np.linalg.matrix_rank(q.fisher()) == q.natural_params.size


def test_entropy_agrees_with_scipy_and_quadrature(case, q, measure):
    points, mass = measure
    assert q.entropy() == pytest.approx(-mass @ case.log_pdf(points), abs=1e-9)
    if case.entropy is not None:
        assert q.entropy() == pytest.approx(case.entropy, abs=1e-12)


def test_entropy_gradient_is_the_gradient_in_mu(q):
    slope = derivative(lambda mu: q.with_expectation_params(mu).entropy(), q.expectation_params)
    np.testing.assert_allclose(q.entropy_gradient(), slope, rtol=1e-7, atol=1e-7)


def test_kl_agrees_with_quadrature(case, q, measure):
    (points, mass), other = measure, neighbour(q)
    assert_close(q.kl(other), mass @ (case.log_pdf(points) - other.log_pdf(points)), 1e-8)
    assert q.kl(q) == pytest.approx(0, abs=1e-12)


def test_kl_is_half_the_fisher_form_to_second_order(q):
    for size in (1e-1, 1e-2, 1e-3):
        delta = nudge(q, size)
        other, form = q.with_natural_params(q.natural_params + delta), delta @ q.fisher() @ delta
        assert q.kl(other) == pytest.approx(form / 2, rel=3 * size)
        assert other.kl(q) == pytest.approx(form / 2, rel=3 * size)


@pytest.mark.parametrize("seed", range(3))
def test_lambda_and_mu_round_trip(q, seed):
    lam = q.natural_params + nudge(q, 0.3, seed)
    other = q.with_natural_params(lam)
    back = q.with_expectation_params(other.expectation_params)
    assert type(other) is type(back) is type(q)
    assert_close(other.natural_params, lam, 1e-13)
    assert_close(back.natural_params, lam, 1e-10)


def test_samples_have_the_right_statistics(q):
    n = 20_000
    errors = q.sufficient_statistics(q.sample(n, 0)).mean(axis=0) - q.expectation_params
    assert (np.abs(errors) < 5 * np.sqrt(np.diag(q.fisher()) / n)).all()


def test_a_seed_and_its_generator_give_the_same_samples(q):
    np.testing.assert_array_equal(q.sample(50, 1), q.sample(50, np.random.default_rng(1)))
    assert not np.array_equal(q.sample(50, 1), q.sample(50, 2))


def test_quadrature_integrates_the_statistic(case, q):
    points, weights = q.quadrature(case.n_points)
    assert_close(weights.sum(), 1.0, 1e-12)
    assert_close(weights @ q.sufficient_statistics(points), q.expectation_params, 1e-9)


@pytest.mark.parametrize("name", ["mean", "natural_params", "expectation_params"])
def test_members_are_immutable(q, name):
    q = neighbour(q)
    before, handed_out = getattr(q, name).copy(), getattr(q, name)
    if handed_out.flags.writeable:
        handed_out += 1
    with pytest.raises(AttributeError):
        setattr(q, name, before + 1)
    np.testing.assert_array_equal(getattr(q, name), before)


@pytest.mark.parametrize(
    "bounded", [case for case in CASES if case.outside is not None], ids=lambda case: case.name
)
def test_lambda_outside_the_family_is_refused(bounded):
    with pytest.raises(blr.DomainError):
        bounded.q.with_natural_params(bounded.outside)
