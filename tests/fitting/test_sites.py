"""The algebra of sites, against SciPy's densities and NumPy's statistics."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

import blr_ref as blr
from blr_ref.fitting.reading import Rows, statistics_of
from blr_ref.fitting.sites.expansion import expand_parameters
from blr_ref.fitting.sites.site import Site
from blr_ref.fitting.statistics import Statistics
from blr_ref.problems.likelihoods import for_fit

rng = np.random.default_rng(0)
X = rng.normal([5, -2], [1, 3], size=(40, 2))
y = X[:, 0] + rng.normal(size=40)


def log_t(site, theta):
    return site.constant + site.linear @ theta - theta @ site.matrix @ theta / 2


def test_the_site_of_a_gaussian_is_its_density():
    q, theta = blr.Gaussian([1.0, -2], precision=[[2, 1], [1, 3.0]]), np.array([0.3, 0.7])
    density = multivariate_normal(q.mean, q.covariance).logpdf(theta)
    assert log_t(Site.of_gaussian(q), theta) == pytest.approx(density)
    assert Site.of_gaussian(q).plus(2.0).normalised()[1] == pytest.approx(2)


@pytest.mark.parametrize("family", ["full", "diagonal"])
@pytest.mark.parametrize(("likelihood", "y"), [("squared", y), ("logistic", y > 5)])
def test_the_sites_of_the_rows_rebuild_the_posterior_and_its_evidence(likelihood, y, family):
    p = blr.fit(X, y, likelihood=likelihood, family=family)
    fitted = p.fitted
    site = expand_parameters(fitted.problem(fitted.read((X, y))), p.q, fitted.units.y_scale).site
    q, bound = (Site.of_gaussian(fitted.prior) + site).best(type(p.q))
    assert q.kl(p.q) < 1e-10 and bound == pytest.approx(p.elbo)


def test_a_carried_site_is_the_likelihood_in_the_new_units():
    p, theta = blr.fit(X, y, likelihood="squared", noise_precision=2), np.array([0.9, 0.1, 0.4])
    site = p.fitted.site.carried(p.fitted.units, p.fitted.units.raw)
    noise = multivariate_normal(X @ theta[:2] + theta[2], 0.5)
    assert log_t(site, theta) == pytest.approx(noise.logpdf(y))


@pytest.mark.parametrize("unit", [1.0, 1e-170, 1e140])
def test_statistics_pool_and_unpool(unit):
    table = np.c_[X, np.arange(40) // 25 * 0.1, np.full(40, 0.7), y]
    a, b = (
        statistics_of(Rows(t[:, :-1], t[:, -1], np.ones(len(t)), None), for_fit("squared"), True)
        for t in np.split(unit * table, [25])
    )
    both = Statistics.pooled([a, b])
    assert_allclose([both.mean / unit, both.std / unit], [table.mean(0), table.std(0)], atol=1e-12)
    assert_allclose(both.correlation[:3, :3], np.corrcoef(table[:, :3].T), atol=1e-12)
    left = Statistics.pooled([both, -b])
    assert_allclose(left.correlation, a.correlation, atol=1e-10)
    assert_allclose([left.mean, left.std], [a.mean, a.std], rtol=1e-10)  # Zeros are exact.
