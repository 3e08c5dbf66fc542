import tracemalloc

import numpy as np
import pytest

import blr_ref as blr
from blr_ref.algorithms import slang
from tests.algorithms.problem import DELTA, START, N, X, Y, draws, gradients, logistic
from tests.oracles import assert_close

RISK = blr.Risk(blr.Linear(2), X, Y, likelihood="logistic", prior_precision=DELTA)


def precision(q):
    return q.factor @ q.factor.T + np.diag(q.diagonal)


@pytest.mark.parametrize("curvature", ["empirical_fisher", "gauss_newton"])
@pytest.mark.parametrize(
    ("sizes", "likelihood", "y"),
    [([2, 1], "logistic", Y), ([2, 2], "squared", X**2), ([2, 2, 3], "softmax", np.arange(N) % 3)],
)
def test_full_rank_is_the_rule_for_a_full_gaussian(sizes, likelihood, y, curvature):
    model = blr.MLP(sizes)
    m, d = model.init(0), model.n_params
    prior = blr.DiagonalGaussian(np.full(d, 0.2), precision=np.linspace(1, 2, d))
    risk = blr.Risk(model, X, y, likelihood=likelihood, weight=np.arange(N) % 4 / 2, prior=prior)
    options = dict(steps=6, rho=0.3, curvature=curvature)
    q = slang(risk, m, rank=d, precision=3.0, n_samples=0, **options).q
    *_, full = blr.learn(blr.Gaussian(m, precision=3.0), risk, **options)
    assert_close(q.mean, full.mean, 1e-9)
    assert_close(precision(q), full.precision, 1e-9)


@pytest.mark.parametrize("loss", [logistic(), RISK], ids=["Loss", "Risk"])
@pytest.mark.parametrize("rank", [0, 1, 3])
def test_the_cut_keeps_the_diagonal_of_the_rule_on_minibatches(loss, rank):
    seen, s = {}, np.full(3, N + DELTA)
    options = dict(steps=5, rho=0.3, batch_size=2, n_samples=0, rng=0, callback=seen.__setitem__)
    slang(loss, START, rank=rank, **options)
    for t, (rows, _) in enumerate(draws(0, 2, steps=5)):
        s = 0.7 * s + 0.3 * (N / 2 * (gradients(seen[t].mean)[rows] ** 2).sum(axis=0) + DELTA)
        assert_close(np.diag(precision(seen[t + 1])), s, 1e-10)


def test_samples_have_the_mean_and_covariance_of_q():
    q, n = slang(RISK, START, steps=20, rho=0.5, rank=1, rng=0).q, 100_000
    z = (q.sample(n, 0) - q.mean) @ np.linalg.cholesky(precision(q))
    assert abs(z.mean(axis=0)).max() < 4 / np.sqrt(n)
    assert abs(z.T @ z / n - np.eye(3)).max() < 4 * np.sqrt(2 / n)


def test_a_step_averages_gradient_and_curvature_over_its_samples():
    options = dict(steps=1, rho=0.5, rank=3, precision=2.0, n_samples=2000, rng=0)
    q = slang(logistic(), START, **options).q
    points, weights = blr.DiagonalGaussian(START, precision=2.0).quadrature(8)
    each = np.array([gradients(theta) for theta in points])
    G = 2 * precision(q) - (2 + DELTA) * np.eye(3)
    g = 2 * precision(q) @ (START - q.mean) - DELTA * START
    for actual, values in (g, each.sum(axis=1)), (G.ravel(), each.swapaxes(1, 2) @ each):
        values = values.reshape(len(points), -1)
        mean = weights @ values
        assert (abs(actual - mean) < 4 * np.sqrt(weights @ (values - mean) ** 2 / 2000)).all()


@pytest.mark.parametrize("curvature", ["empirical_fisher", "gauss_newton"])
def test_memory_is_linear_in_the_parameters(curvature):
    model = blr.MLP([2, 2500, 1])
    risk, m = blr.Risk(model, X, Y, likelihood="logistic"), model.init(0)
    tracemalloc.start()
    q = slang(risk, m, steps=2, rho=0.01, rank=4, batch_size=4, curvature=curvature, rng=0).q
    assert np.isfinite(q.sample(2, 0) / q.std).all()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * m.nbytes  # A matrix would take 10,001 times.


FULL_PRIOR = blr.Risk(
    blr.Linear(2), X, Y, likelihood="logistic", prior=blr.Gaussian(START, precision=np.eye(3) + 1)
)


@pytest.mark.parametrize(
    ("loss", "options", "message"),
    [
        (RISK, dict(rank=4), "rank must be at most the 3"),
        (RISK, dict(rank=-1), "rank"),
        (RISK, dict(rho=1.5), "Lower rho"),
        (RISK, dict(curvature="hessian"), "curvature"),
        (RISK, dict(precision=np.eye(3)), "must be diagonal"),
        (FULL_PRIOR, {}, "must be diagonal"),
        (logistic(), dict(curvature="gauss_newton"), "Pass a Risk"),
        (blr.Loss(np.sum, np.ones_like), {}, "needs the loss's per_example_gradients"),
        (logistic(0.0), dict(rank=3, rho=1.0), "larger prior_precision"),
    ],
)
def test_what_it_cannot_do_is_refused_with_a_reason(loss, options, message):
    with pytest.raises((ValueError, blr.DomainError), match=message):
        slang(loss, START, **dict(steps=2, rho=0.1, rank=1, rng=0) | options)
