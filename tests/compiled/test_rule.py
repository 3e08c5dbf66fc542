"""The twins of `natural_gradient` and `step` give the reference's numbers, and its errors."""

import pickle
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest

import blr_ref as blr
from blr_ref._compiled import cache, rule
from blr_ref.problems.likelihoods import Logistic

pytestmark = pytest.mark.skipif(not cache.available(), reason="needs Numba")

LEARNED = [blr.DiagonalGaussian, blr.Gaussian]


@contextmanager
def kernels_called():
    called, real = [], rule._kernel
    with patch.object(rule, "_kernel", lambda *name: (called.append(name[0]), real(*name))[1]):
        yield called


def in_numpy():
    return patch.object(cache, "available", lambda: False)


def long_used(n_samples=8, **options):
    draws = blr.monte_carlo(n_samples, rng=0, **options)
    draws.uses = 10**6
    return draws


def problem(rng, family, likelihood="logistic", p=4, n=60, **options):
    X, root = rng.normal(size=(n, p)), rng.normal(size=(p + 1, p + 1))
    y = rng.integers(2, size=n)
    risk = blr.Risk(blr.Linear(p), X, y, likelihood=likelihood, **options)
    S = root @ root.T + (p + 9) * np.eye(p + 1)
    precision = np.diag(S) if family is blr.DiagonalGaussian else S
    return family(0.2 * rng.normal(size=p + 1), precision=precision), risk


def assert_close(ours, theirs):
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-11 * abs(theirs).max())


@pytest.mark.parametrize(
    ("family", "likelihood", "curvature"),
    [
        (blr.DiagonalGaussian, "logistic", "hessian"),
        (blr.Gaussian, "logistic", "gauss_newton"),
        (blr.DiagonalGaussian, "logistic", "empirical_fisher"),
        (blr.FixedGaussian, "poisson", "hessian"),
    ],
)
def test_the_gradient_equals_the_reference(family, likelihood, curvature):
    for p, rng in enumerate(np.random.default_rng(0).spawn(14), 1):
        n, samples = rng.choice([1, 7, 330, 700]), rng.choice([1, 2, 7, 34])
        prior = blr.DiagonalGaussian(rng.normal(size=p + 1), precision=rng.exponential(size=p + 1))
        options = {"prior": prior} if p % 2 else {"prior_precision": 0.3}
        weight = rng.exponential(size=n) * (np.arange(n) % 5 != 4)
        q, risk = problem(rng, family, likelihood, p, n, weight=weight, **options)
        draws = [long_used(samples, antithetic=samples % 2 == 0) for _ in range(2)]
        with kernels_called() as called:
            twin = blr.natural_gradient(q, risk, expectation=draws[0], curvature=curvature)
            with in_numpy():
                reference = blr.natural_gradient(q, risk, expectation=draws[1], curvature=curvature)
        assert called == ["gradient"] and type(twin) is np.ndarray
        assert_close(twin, reference)
        assert draws[0].rng.random() == draws[1].rng.random() and draws[0].uses == draws[1].uses


@pytest.mark.parametrize("family", LEARNED)
def test_the_step_equals_the_reference(family):
    for p, rng in enumerate(np.random.default_rng(1).spawn(12), 1):
        (q, risk), (rho, temperature) = problem(rng, family, p=p), rng.random(2)
        gradient = blr.natural_gradient(q, risk, expectation=long_used())
        with kernels_called() as called:
            twin = blr.step(q, gradient, rho, temperature=temperature)
            reference = blr.step(q, gradient.copy(), rho, temperature=temperature)
        assert len(called) == 1 and type(twin) is family
        assert vars(twin).keys() == vars(reference).keys()
        for copy in twin, pickle.loads(pickle.dumps(twin)):
            assert not (copy.mean.flags.writeable or copy.precision.flags.writeable)
            assert_close(copy.natural_params, reference.natural_params)
            assert_close(copy.sample(3, 0), reference.sample(3, 0))
            assert_close(copy.log_pdf(q.mean), reference.log_pdf(q.mean))


@pytest.mark.parametrize("family", LEARNED)
def test_learn_equals_the_reference_on_minibatches(family):
    q, risk = problem(np.random.default_rng(2), family)

    def means():
        options = {"rho": 0.1, "steps": 10**4, "expectation": blr.monte_carlo(5, rng=0)}
        run = blr.learn(q, blr.minibatches(risk, 20, rng=1), **options)
        return np.array([next(run).mean for _ in range(30)])

    with kernels_called() as called:
        twin = means()
    with in_numpy():
        assert_close(twin, means())
    assert len(called) == 60


def test_a_full_step_of_one_forgets_a_huge_precision():
    rng = np.random.default_rng(8)
    for family in LEARNED:
        q, risk = problem(rng, family)
        q = family(q.mean, precision=1e20 * q.precision)
        gradient = blr.natural_gradient(q, risk, expectation=long_used())
        assert_close(blr.step(q, gradient, 1.0).natural_params, -gradient)


def test_a_loop_by_hand_comes_to_take_the_kernels_at_the_same_step_in_every_run():
    start, risk = problem(np.random.default_rng(3), blr.DiagonalGaussian, p=12, n=384)

    def run():
        q, draws = start, blr.monte_carlo(24, rng=0)
        with kernels_called() as called:
            for _ in range(500):
                q = blr.step(q, blr.natural_gradient(q, risk, expectation=draws), 0.1)
        return q.natural_params, called

    (first, called), (second, again) = run(), run()
    assert 0 < called.count("gradient") == called.count("diagonal_step") < 250 and called == again
    np.testing.assert_array_equal(first, second)
    with in_numpy():
        assert_close(first, run()[0])


@pytest.mark.parametrize("family", LEARNED)
@pytest.mark.parametrize(
    ("rho", "temperature", "error", "message"),
    [
        (3.0, 50.0, blr.DomainError, "left the family: the precision is not positive"),
        (1e308, 1.0, blr.DomainError, "overflowed"),
        (-0.1, 1.0, ValueError, "rho must be positive"),
        (np.inf, 1.0, ValueError, "rho must be finite"),
        (0.1, -1.0, ValueError, "temperature must be zero or positive"),
    ],
)
def test_a_bad_step_is_explained_as_ever(family, rho, temperature, error, message):
    q, risk = problem(np.random.default_rng(4), family)
    gradient = blr.natural_gradient(q, risk, expectation=long_used())
    with pytest.raises(error, match=message):
        blr.step(q, gradient, rho, temperature=temperature)


def test_bad_arguments_never_reach_a_kernel():
    q, risk = problem(np.random.default_rng(5), blr.Gaussian)
    other = blr.Gaussian(np.zeros(9), precision=1.0)
    gradient = blr.natural_gradient(q, risk, expectation=long_used())
    with pytest.raises(ValueError, match="q has 9 parameters"):
        blr.natural_gradient(other, risk, expectation=long_used())
    with pytest.raises(ValueError, match="curvature must be one of"):
        blr.natural_gradient(q, risk, expectation=long_used(), curvature="newton")
    with pytest.raises(ValueError, match="gradient .* must be a vector of length 54"):
        blr.step(other, gradient, 0.1)


def test_an_overflow_is_refused():
    q, risk = problem(np.random.default_rng(6), blr.FixedGaussian, "poisson")
    with kernels_called() as called, pytest.raises(blr.DomainError, match="not finite"):
        blr.natural_gradient(q.moved_to(np.full(5, 1e3)), risk, expectation=long_used())
    assert called


def test_an_offset_or_an_override_takes_the_reference():
    q, risk = problem(rng := np.random.default_rng(7), blr.DiagonalGaussian)

    def ran(risk):
        with kernels_called() as called:
            blr.natural_gradient(q, risk, expectation=long_used())
            next(blr.learn(q, risk, rho=0.1, steps=10**6, expectation=long_used()))
        return bool(called)

    assert ran(risk) and not ran(problem(rng, blr.Gaussian, offset=1.0)[1])
    with patch.object(Logistic, "slope", lambda self, f, y: f - y):
        assert not ran(risk)
    risk.gradient = lambda theta: theta
    assert not ran(risk)
