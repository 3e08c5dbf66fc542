"""Under a nearly flat prior, the posterior is the maximum-likelihood fit, up to terms in 1/n."""

import numpy as np
import pytest
from scipy import special, stats

import blr_ref as blr

sm = pytest.importorskip("statsmodels.api")

N, FLAT = 3000, dict(prior_precision=1e-8)
_rng = np.random.default_rng(0)
X = _rng.normal([1, -2], [1, 3], (N, 2))
DESIGN, OFFSET, WEIGHTS = np.c_[X, np.ones(N)], _rng.normal(0, 0.4, N), _rng.integers(1, 4, N)
F = DESIGN @ [0.5, 0.15, 0.2] + OFFSET
COPIES = np.repeat(np.arange(N), WEIGHTS)


def fit(y, likelihood, **options):
    return blr.fit(
        X, y, likelihood=likelihood, offset=OFFSET, sample_weight=WEIGHTS, **FLAT, **options
    )


def assert_agrees(posterior, peer):
    """The posterior's mean and the peak differ by about 1/√n standard errors."""
    low, high = posterior.intervals(special.erf(0.5**0.5))
    assert (abs(posterior.coefficients - peer.params[:3]) < 0.05 * peer.bse[:3]).all()
    assert (high - low) / 2 == pytest.approx(peer.bse[:3], rel=0.01)


families = sm.families
GLMS = {
    "logistic": (families.Binomial(), lambda r: r.binomial(1, special.expit(F))),
    "probit": (
        families.Binomial(families.links.Probit()),
        lambda r: r.binomial(1, special.ndtr(F)),
    ),
    "binomial": (
        families.Binomial(),
        lambda r: r.multinomial(1 + np.arange(N) % 9, special.expit(np.c_[F, -F])),
    ),
    "poisson": (families.Poisson(), lambda r: r.poisson(np.exp(F))),
    "squared": (families.Gaussian(), lambda r: r.normal(F, 2.0)),
}


@pytest.mark.parametrize("name", GLMS)
def test_a_glm_with_an_offset_and_weights(name):
    family, draw = GLMS[name]
    y = draw(np.random.default_rng(1))
    peer = sm.GLM(y[COPIES], DESIGN[COPIES], family, offset=OFFSET[COPIES]).fit(method="newton")
    posterior = fit(y, name)
    assert_agrees(posterior, peer)
    expected = peer.predict(DESIGN[:9], offset=OFFSET[:9])
    assert posterior.predict(X[:9], offset=OFFSET[:9]) == pytest.approx(expected, abs=0.005)


def test_a_negative_binomial_learns_its_size():
    y = np.random.default_rng(2).negative_binomial(2, 2 / (2 + np.exp(F)))
    model = sm.NegativeBinomial(y[COPIES], DESIGN[COPIES], offset=OFFSET[COPIES])
    peer, posterior = model.fit(method="newton", disp=0), fit(y, "negative_binomial")
    assert_agrees(posterior, peer)
    assert 1 / posterior.dispersion["size"] == pytest.approx(peer.params[3], abs=0.1 * peer.bse[3])


@pytest.mark.parametrize("held", [{}, {"dof": 4.0}])
def test_students_t_learns_its_scale_and_its_tails(held):
    from statsmodels.miscmodels.tmodel import TLinearModel

    y = stats.t(3, F, 2.0).rvs(random_state=3)
    model = TLinearModel((y - OFFSET)[COPIES], DESIGN[COPIES], fix_df=held.get("dof", False))
    peer, posterior = (
        model.fit(method="bfgs", gtol=1e-7, disp=0),
        fit(y, "student_t", dispersion=held),
    )
    assert_agrees(posterior, peer)
    expected = {"scale": peer.params[-1], "dof": peer.params[-2]} | held
    assert posterior.dispersion == pytest.approx(expected, rel=0.003)


def test_few_rows_give_the_intervals_of_least_squares():
    y = np.random.default_rng(4).normal(F)[:8]
    peer = sm.OLS(y - OFFSET[:8], DESIGN[:8]).fit()
    posterior = blr.fit(X[:8], y, likelihood="squared", offset=OFFSET[:8], **FLAT)
    _, *ends = posterior.predict(X[8:12], interval=0.9, offset=OFFSET[8:12])
    expected = peer.get_prediction(DESIGN[8:12]).conf_int(obs=True, alpha=0.1).T + OFFSET[8:12]
    assert np.array(ends) == pytest.approx(expected, abs=1e-4)


def test_exposures_give_the_slope_of_the_rate():
    x, counts, exposure = np.arange(6.0), [1, 3, 2, 9, 7, 20], np.array([2, 4, 1.5, 5, 2, 4])
    peer = sm.GLM(counts, np.c_[x, np.ones(6)], families.Poisson(), exposure=exposure).fit()
    posterior = blr.fit(x, counts, likelihood="poisson", offset=np.log(exposure), **FLAT)
    assert peer.params[0] == pytest.approx(0.475, abs=5e-4)
    # With 42 events the posterior is skewed, so its mean lies a little above its peak.
    assert posterior.coefficients[0] == pytest.approx(peer.params[0], abs=0.1 * peer.bse[0])
