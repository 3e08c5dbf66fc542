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


@pytest.mark.parametrize("method", [em, vmp, partial(svi, batch_size=50)])
def test_a_creeping_run_warns_if_cut_short_and_by_default_arrives(method):
    with pytest.warns(UserWarning, match="has not converged.*Leave steps out"):
        early = method(overlapping(), 2, steps=100)
    late = method(overlapping(), 2, records=10)
    assert late.converged and not early.converged
    assert 5 <= len(late.steps) <= 11 and len(late.objectives) == len(late.steps)
    further = (em if method is em else vmp)(overlapping(), late.q, steps=1000)
    assert_allclose(late.weights, further.weights, atol=1e-3)
    assert abs(early.weights.min() - late.weights.min()) > 0.05


def test_a_run_that_cannot_rest_is_refused(monkeypatch):
    monkeypatch.setattr("blr_ref.algorithms.inference.gaussian_mixture._MOST_STEPS", 20)
    with pytest.raises(blr.DomainError, match="fewer components"):
        em(overlapping(), 2)


def test_a_short_last_step_is_not_taken_for_convergence():
    x = overlapping()
    with pytest.warns(UserWarning, match="has not converged"):
        fit = em(x, 2, steps=300)
        following = em(x, fit.q, steps=1)
    assert abs(following.weights - fit.weights).max() < 1e-3
    assert fit.weights.min() > 0.12 and not fit.converged


def test_svi_that_keeps_only_its_last_batch_has_not_converged():
    x = np.random.default_rng(0).normal(size=1000) + np.repeat([0, 8], 500)
    with pytest.warns(UserWarning, match="has not converged"):
        assert not svi(x, 2, batch_size=10, rho=1.0, steps=20).converged


@pytest.mark.parametrize("method", [vmp, partial(svi, batch_size=50)])
@pytest.mark.parametrize(
    "d, centres", [(1, [0, 30]), (1, [0, 10, 1000]), (3, [0, 1e6]), (5, [0, 30, 60, 90])]
)
def test_distant_clusters_keep_their_own_spreads(method, d, centres):
    groups = np.random.default_rng(0).normal(size=(len(centres), 50, d))
    groups[:, :, 0] += np.c_[centres]
    fit = method(groups.reshape(-1, d), len(centres))
    spreads = np.sqrt(fit.covariances[fit.means[:, 0].argsort(), 0, 0])
    assert_allclose(spreads, groups[:, :, 0].std(axis=1), rtol=0.05)


@pytest.mark.parametrize("method", [em, vmp, minibatch])
@pytest.mark.parametrize("d", [1, 3])
def test_ordinary_fits_converge_quietly_in_any_units(method, d):
    rng = np.random.default_rng(d)
    X = rng.normal(size=(300, d)) + 6 * rng.integers(3, size=(300, 1)) / np.sqrt(d)
    assert method(X * np.logspace(-6, 6, d) + 1, 3).converged


@pytest.mark.parametrize("far", [100, 1000, 1e6])
@pytest.mark.parametrize("method", [em, vmp])
def test_a_distant_cluster_does_not_blur_two_near_ones(method, far):
    x = np.random.default_rng(0).normal([0, 10, far], 1, (300, 3))
    assert_allclose(np.sort(method(x.ravel(), 3).means.ravel()), x.mean(axis=0), atol=0.01)
