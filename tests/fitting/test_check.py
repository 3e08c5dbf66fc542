import numpy as np
import pytest
from scipy import stats
from scipy.special import log_expit, logsumexp

import blr_ref as blr

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 2)) * [1, 20] + [3, -50]
Y = 100 + X @ [8, 0.5] + 6 * RNG.normal(size=30)


def test_ridge_has_its_exact_evidence_in_the_datas_units():
    w, offset = RNG.integers(0, 3, 30), RNG.normal(size=30)
    prior = blr.Gaussian([1.0, 0.0, 90.0], precision=np.diag([0.01, 1, 0.001]))
    given = dict(sample_weight=w, offset=offset)
    p = blr.fit(X, Y, likelihood="squared", prior=prior, **given)
    A = np.c_[X, np.ones(30)].repeat(w, axis=0)
    cov = A @ prior.covariance @ A.T + np.eye(w.sum()) / p.noise_precision
    exact = stats.multivariate_normal(A @ prior.mean, cov).logpdf((Y - offset).repeat(w))
    assert p.check(X, Y, **given) == pytest.approx((-np.inf, exact, 4000))


@pytest.mark.filterwarnings("error")  # k̂ is high here, but q is nearly exact.
@pytest.mark.parametrize("method", ["variational", "laplace"])
def test_a_logistic_evidence_matches_quadrature(method):
    x = np.linspace(-2, 2, 40)
    y = x + 2 * np.sin(7 * x) > 0
    p = blr.fit(x, y, likelihood="logistic", prior_precision=1.0, standardize=False, method=method)
    w, b = np.meshgrid(*[np.linspace(-5, 5, 101)] * 2)
    logs = log_expit((2 * y - 1) * (w[..., None] * x + b[..., None])).sum(axis=2)
    sd = p.prior_precision**-0.5
    exact = logsumexp(logs + stats.norm.logpdf(w, 0, sd[0]) + stats.norm.logpdf(b, 0, sd[1]))
    found = p.check(x, y)
    error = np.sqrt(1 / found.effective_sample_size - 1 / 4000)
    assert found.log_evidence == pytest.approx(exact + np.log(0.01), abs=4 * error)
    assert found == p.check(x, y) != p.check(x, y, rng=1)


def test_a_diagonal_q_on_correlated_columns_is_doubted():
    twins = X[:, :1] + 0.05 * np.random.default_rng(1).normal(size=(30, 12))
    p = blr.fit(twins, Y, likelihood="squared", family="diagonal")
    with pytest.warns(UserWarning, match="Pareto k is .* family='full'"):
        assert p.check(twins, Y).log_evidence > p.elbo


def test_other_rows_are_noticed():
    p = blr.fit(X, Y, likelihood="squared")
    with pytest.raises(ValueError, match="count 30, but these count 20"):
        p.check(X[:20], Y[:20])
    with pytest.warns(UserWarning) as caught:
        p.check(X, Y[::-1])
    assert "that were fitted" in str(caught[0].message)
