import numpy as np
import pytest
from scipy.special import expit

import blr_ref as blr
from blr_ref.algorithms import bayes_binn, straight_through
from blr_ref.datasets import two_moons
from tests.table import rows_binary
from tests.table.rows_binary import LOSS, START


@pytest.mark.parametrize("clip", [None, 0.2])
def test_straight_through_matches_the_textbook(clip):
    assert rows_binary.straight_through(clip) < 1e-12


def test_the_sign_of_zero_is_plus_one():
    assert (straight_through(LOSS, np.zeros(5), steps=0, rho=1).history.means == 1).all()


@pytest.mark.parametrize("softness", [0.3, 1.0, 2.0])
def test_bayes_binn_matches_the_published_update(softness):
    assert rows_binary.bayes_binn(softness) < 1e-9


def test_the_relaxations_bias_vanishes_as_its_variance_grows():
    n, estimates = 200_000, {}  # Independent coordinates serve as repetitions.
    loss = blr.Loss(lambda w: np.exp(w).sum(), np.exp)
    for r in (1.0, 0.1, 0.01):
        q = bayes_binn(loss, np.full(n, 0.4), steps=1, rho=1, softness=r, rng=0).q
        estimates[r] = -q.natural_params
    errors = {r: abs(g.mean() - np.sinh(1)) / (g.std() / np.sqrt(n)) for r, g in estimates.items()}
    assert errors[1.0] > 20 and errors[0.01] < 4
    assert 8 < estimates[0.01].var() / estimates[0.1].var() < 14


def test_the_delta_method_finds_the_tempered_posterior_of_a_linear_loss():
    a, prior = np.array([0.5, -1.0]), np.array([0.2, 0.3])
    loss = blr.Loss(lambda w: a @ w, lambda w: a, prior_precision=7.0)
    q = bayes_binn(loss, [1, 1], steps=60, rho=0.25, n_samples=0, prior=prior, temperature=2).q
    np.testing.assert_allclose((q.mean + 1) / 2, expit(prior - a))


def test_a_saturated_weight_keeps_its_gradient():
    tilt = blr.Loss(lambda w: w, lambda w: 1.0)
    q = bayes_binn(tilt, [500.0], steps=1, rho=1, softness=1, rng=3).q
    u = np.random.default_rng(3).random()
    np.testing.assert_allclose(q.natural_params, -(1 - u) / u)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("algorithm", [straight_through, bayes_binn])
def test_a_binary_network_learns_two_moons(algorithm, seed):
    rng, model = np.random.default_rng(100 + seed), blr.MLP([2, 32, 32, 1])
    X, y = two_moons(1200, 0.1, rng)
    X = (X - X[:200].mean(axis=0)) / X[:200].std(axis=0)
    risk = blr.Risk(model, X[:200], y[:200], likelihood="logistic")
    start = 3 * rng.normal(size=model.n_params)
    if algorithm is bayes_binn:
        result = bayes_binn(risk, start, steps=1200, rho=0.03, temperature=0.01, rng=rng)
    else:
        result = straight_through(risk, start, steps=600, rho=lambda t: 0.009 * (1 - t / 600))
    weights = result.history.means[-1]
    assert set(weights) == {-1, 1}
    assert np.mean((model(weights, X[200:]) > 0) == y[200:]) > 0.95


@pytest.mark.parametrize(
    ("algorithm", "bad"),
    [(straight_through, bad) for bad in ({"clip": 0}, {"rho": -1}, {"batch_size": 2})]
    + [(bayes_binn, {name: -1}) for name in ("softness", "temperature", "n_samples")]
    + [(bayes_binn, {"prior": [0, 0]}), (bayes_binn, {"start": [np.nan] * 5})],
)
def test_bad_input_is_named(algorithm, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        algorithm(LOSS, **{"start": START, "steps": 1, "rho": 0.1} | bad)


@pytest.mark.parametrize("algorithm", [straight_through, bayes_binn])
def test_a_gradient_that_is_not_finite_stops_the_run(algorithm):
    with pytest.raises(blr.DomainError, match=r"at step 1.*not finite"):
        algorithm(blr.Loss(sum, lambda w: w * np.nan), [1.0], steps=2, rho=0.1)
