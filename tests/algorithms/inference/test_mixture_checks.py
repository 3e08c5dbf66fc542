import re
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import blr_ref as blr
from blr_ref.algorithms import em, svi, vmp

pytestmark = pytest.mark.filterwarnings("error")
minibatch = partial(svi, batch_size=50, steps=400)


def overlapping():
    rng = np.random.default_rng(3)
    return np.concatenate([rng.normal(0, 1, 800), rng.normal(2, 1, 200)])


@pytest.mark.parametrize("method", [em, vmp, minibatch])
def test_a_creeping_run_warns_and_its_remedy_arrives(method):
    x, finish = overlapping(), em if method is em else vmp
    with pytest.warns(UserWarning, match="has not converged") as caught:
        early = method(x, 2)
    steps = int(re.search(r"steps=(\d+)", str(caught[0].message))[1])
    late = finish(x, early.q, steps=steps)
    assert late.converged and not early.converged
    assert abs(early.weights.min() - late.weights.min()) > 0.05
    if method is em:
        assert late.weights.min() == pytest.approx(0.109, abs=0.002)


def test_a_short_last_step_is_not_taken_for_convergence():
    x = overlapping()
    with pytest.warns(UserWarning, match="has not converged"):
        fit = em(x, 2, steps=300)
        following = em(x, fit.q, steps=1)
    assert abs(following.weights - fit.weights).max() < 1e-3
    assert fit.weights.min() > 0.12 and not fit.converged


def test_svi_that_keeps_only_its_last_batch_has_not_converged():
    x = np.random.default_rng(0).normal(size=1000) + np.repeat([0, 8], 500)
    with pytest.warns(UserWarning, match="batch_size"):
        assert not svi(x, 2, batch_size=10, rho=1.0, steps=20).converged


@pytest.mark.parametrize("method", [vmp, minibatch])
@pytest.mark.parametrize("n, d", [(200, 1), (30, 3)])
def test_a_default_prior_that_sets_the_spreads_names_one_that_does_not(method, n, d):
    X = np.random.default_rng(0).normal(size=(2 * n, d))
    X[n:, 0] += 1000
    with pytest.warns(UserWarning, match="default prior") as caught:
        method(X, 2)
    prior = eval(str(caught[-1].message).split("prior=")[1][:-1], {"blr": blr})
    fit = (vmp if method is vmp else partial(svi, batch_size=50))(X, 2, prior=prior)
    spreads = np.sqrt(fit.covariances[fit.means[:, 0].argsort(), 0, 0])
    assert_allclose(spreads, [X[:n, 0].std(), X[n:, 0].std()], rtol=0.1)


@pytest.mark.parametrize("method", [em, vmp, minibatch])
@pytest.mark.parametrize("d", [1, 3])
def test_ordinary_fits_converge_quietly_in_any_units(method, d):
    rng = np.random.default_rng(d)
    X = rng.normal(size=(300, d)) + 6 * rng.integers(3, size=(300, 1)) / np.sqrt(d)
    assert method(X * np.logspace(-6, 6, d) + 1, 3).converged
