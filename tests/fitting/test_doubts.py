"""Each warning names a remedy, which is followed here to the right value. Sound fits are quiet."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit

import blr_ref as blr

pytestmark = pytest.mark.filterwarnings("error")
GIVEN = dict(prior_precision=1.0)


@pytest.fixture
def r():
    return np.random.default_rng(0)


def loud(match, X, y, **settings):
    with pytest.warns(UserWarning) as caught:
        posterior = blr.fit(X, y, **settings)
    assert any(match in str(warning.message) for warning in caught), [w.message for w in caught]
    return posterior, " ".join(str(warning.message) for warning in caught)


def errors(posterior, truth):
    """In standard deviations."""
    return abs(posterior.coefficients - truth) / np.diag(posterior.coefficient_covariance) ** 0.5


@pytest.mark.parametrize("likelihood", ["logistic", "poisson", "negative_binomial"])
@pytest.mark.parametrize("family", ["full", "diagonal"])
def test_a_wide_intercept_predicts_as_many_rare_events_as_were_seen(r, likelihood, family):
    X, y = r.normal(size=(1000, 2)), 1 * (np.arange(1000) < 5)
    settings = dict(likelihood=likelihood, family=family, **GIVEN)
    assert loud("wide_intercept=True", X, y, **settings)[0].predict(X).sum() > 9
    # The totals agree at the optimum only if the link is canonical, as it is for a large size.
    held = {"size": 100} if likelihood == "negative_binomial" else None
    mended = blr.fit(X, y, wide_intercept=True, dispersion=held, **settings)
    assert mended.predict(X).sum() == pytest.approx(5, abs=0.05)


def test_a_wide_intercept_mends_a_rare_class_of_a_softmax(r):
    X, y = r.normal(size=(1000, 1)), np.append(np.zeros(3, int), r.integers(1, 3, 997))
    held, _ = loud("wide_intercept=True", X, y, likelihood="softmax", **GIVEN)
    assert held.predict(X)[:, 0].sum() > 5
    for remedy in {}, dict(wide_intercept=True, **GIVEN):
        mended = blr.fit(X, y, likelihood="softmax", **remedy)
        assert mended.predict(X)[:, 0].sum() == pytest.approx(3, abs=0.5)


def test_a_wide_intercept_mends_a_raw_target_far_from_zero(r):
    X = r.normal(size=(50, 1))
    y = 100 + X[:, 0] + r.normal(size=50)
    settings = dict(likelihood="squared", standardize=False, **GIVEN)
    loud("wide_intercept=True", X, y, **settings)
    assert errors(blr.fit(X, y, wide_intercept=True, **settings), [1, 100]).max() < 3


@pytest.mark.parametrize("remedy", [None, 0.01, "auto"])
def test_a_lower_precision_frees_a_large_slope(r, remedy):
    X = r.normal(size=(1000, 2))
    y = r.binomial(1, expit(8 * X[:, 1]))
    held, message = loud("the default is used", X, y, likelihood="logistic", **GIVEN)
    assert "'x1'" in message
    best = minimize(lambda t: np.logaddexp(0, (1 - 2 * y) * (X @ t[:2] + t[2])).sum(), np.zeros(3))
    assert errors(held, best.x)[1] > 2
    assert errors(blr.fit(X, y, likelihood="logistic", prior_precision=remedy), best.x).max() < 0.5


def test_many_slopes_that_are_each_a_little_too_large_are_noticed(r):
    X = r.normal(size=(100, 30))
    y = X @ np.full(30, 2.5) + r.normal(size=100)
    settings = dict(likelihood="squared", standardize=False, noise_precision=1.0)
    loud("holds the coefficients back", X, y, **settings, **GIVEN)
    best = np.linalg.lstsq(np.column_stack([X, np.ones(100)]), y, rcond=None)[0]
    assert errors(blr.fit(X, y, prior_precision=0.01, **settings), best).max() < 0.05


def test_a_given_prior_that_contradicts_the_data_is_named(r):
    x = r.normal(size=50)
    y = 2 * x + r.normal(size=50)
    firm = blr.Gaussian([-1.0, 0.0], precision=[[20.0, 1.0], [1.0, 1.0]])
    loud("the default is used", x, y, likelihood="squared", prior=firm)
    assert errors(blr.fit(x, y, likelihood="squared"), [2, 0]).max() < 3


def test_the_negative_binomial_mends_overdispersed_counts(r):
    X, exposure = r.normal(size=(2000, 1)), r.uniform(1, 3, 2000)
    y = r.poisson(exposure * np.exp(1 + X[:, 0] / 2) * r.gamma(2, 1 / 2, 2000))
    loud("likelihood='negative_binomial'", X, y, likelihood="poisson", offset=np.log(exposure))
    mended = blr.fit(X, y, likelihood="negative_binomial", offset=np.log(exposure))
    assert errors(mended, [0.5, 1]).max() < 3
    assert mended.dispersion["size"] == pytest.approx(2, rel=0.15)


def test_an_exposure_is_not_mistaken_for_overdispersion(r):
    X, offset = r.normal(size=(300, 1)), r.normal(size=300)
    y = r.poisson(np.exp(1 + offset))
    loud("overdispersed", X, y, likelihood="poisson")
    assert errors(blr.fit(X, y, likelihood="poisson", offset=offset), [0, 1]).max() < 3


def test_the_weight_that_is_named_mends_an_overdispersed_binomial(r):
    X, k = r.normal(size=(1000, 1)), r.binomial(20, r.beta(2, 2, 1000))
    y = np.column_stack([k, 20 - k])
    ratio = float(loud("Divide sample_weight", X, y, likelihood="binomial")[1].split()[-1][:-1])
    mended = blr.fit(X, y, likelihood="binomial", sample_weight=np.ones(1000) / ratio)
    # The logit of a mean share near ½ has 4 times its standard error.
    right = 4 * stats.betabinom(20, 2, 2).std() / 20 / np.sqrt(1000)
    assert np.diag(mended.coefficient_covariance) ** 0.5 == pytest.approx([right] * 2, rel=0.07)


def test_a_given_noise_level_that_is_too_low_is_better_learned(r):
    x = r.normal(size=500)
    y = x + 3 * r.normal(size=500)
    loud("Leave out noise_precision", x, y, likelihood="squared", noise_precision=1.0)
    assert blr.fit(x, y, likelihood="squared").noise_precision == pytest.approx(1 / 9, rel=0.2)


@pytest.mark.parametrize(("shape", "family"), [((50, 200), "full"), ((100, 300), "diagonal")])
def test_more_columns_than_rows_and_a_given_prior_need_a_given_noise_level(r, shape, family):
    X = r.normal(size=shape)
    y, repeats = r.normal(2 * X[:, 0], size=(2, len(X)))
    loud("Give noise_precision", X, y, likelihood="squared", family=family, **GIVEN)
    for remedy in {}, dict(noise_precision=1.0, **GIVEN):
        mended = blr.fit(X, y, likelihood="squared", family=family, **remedy)
        _, low, high = mended.predict(X, interval=0.9)
        assert np.mean((low < repeats) & (repeats < high)) > 0.9 - 3 * 0.3 / np.sqrt(len(X))


def test_weights_that_sum_to_one_are_named_as_the_cause(r):
    x, y = r.normal(size=(2, 50))
    loud("total weight 1", x, y, likelihood="squared", sample_weight=np.full(50, 0.02), **GIVEN)


@pytest.mark.parametrize(
    ("likelihood", "advice", "remedy"),
    [
        ("squared", "give noise_precision", dict(noise_precision=1e6)),
        ("student_t", "dispersion={'scale': ...}", dict(dispersion={"scale": 1e-3})),
    ],
)
def test_exact_data_needs_a_given_noise_level(likelihood, advice, remedy):
    x = np.linspace(0, 10, 50)
    loud(advice, x, 3 * x + 1, likelihood=likelihood)
    mended = blr.fit(x, 3 * x + 1, likelihood=likelihood, **remedy)
    assert mended.coefficients == pytest.approx([3, 1], abs=1e-5)


def test_students_t_mends_gross_outliers(r):
    x = r.normal(size=200)
    y = 2 * x + r.normal(size=200) + 40 * (np.arange(200) < 6)
    swayed, message = loud("likelihood='student_t'", x, y, likelihood="squared")
    assert "6 of 200" in message and swayed.coefficients[1] > 1
    assert blr.fit(x, y, likelihood="student_t").coefficients == pytest.approx([2, 0], abs=0.25)


def test_a_limit_that_is_a_simpler_model_is_no_fault(r):
    X = r.normal(size=(300, 3))
    assert blr.fit(X, r.binomial(4, 0.5, 300), likelihood="negative_binomial").converged
    assert blr.fit(X, r.uniform(size=300), likelihood="student_t").converged
    noise = r.normal(size=300)
    noise -= X @ np.linalg.lstsq(X, noise, rcond=None)[0]
    assert blr.fit(X, noise, likelihood="squared", prior_precision="auto").converged


@pytest.mark.parametrize("settings", [{}, {"family": "diagonal"}, {"prior_precision": "auto"}])
def test_breast_cancer_is_quiet(settings):
    assert blr.fit(*blr.datasets.breast_cancer(), likelihood="logistic", **settings).converged


def test_a_learned_noise_level_gives_the_classical_t_intervals(r):
    X, y = r.normal(size=(10, 6)), r.normal(size=10)
    design = np.column_stack([X, np.ones(10)])
    best, squares, *_ = np.linalg.lstsq(design, y, rcond=None)
    std = np.sqrt(squares / 3 * np.diag(np.linalg.inv(design.T @ design)))
    flat = blr.fit(X, y, likelihood="squared", prior_precision=1e-8)
    assert np.allclose(flat.intervals(0.9), stats.t(3, best, std).interval(0.9), atol=1e-4)
    given = blr.fit(
        X, y, likelihood="squared", prior_precision=1e-8, noise_precision=3 / squares[0]
    )
    assert np.allclose(given.intervals(0.9), stats.norm(best, std).interval(0.9), atol=1e-4)


def test_the_default_prior_spares_slopes_that_few_labels_would_inflate(r):
    X, truth = r.normal(size=(100, 25)), np.append(np.full(25, 0.2), 0.0)
    y = X @ truth[:-1] + r.normal(size=100) > 0
    inflated, mended = (blr.fit(X, y, likelihood="probit", **prior) for prior in (GIVEN, {}))
    before, after = (np.linalg.norm(fit.coefficients - truth) for fit in (inflated, mended))
    assert after < before
    assert np.mean(errors(mended, truth) < 1.645) > 0.9 - 3 * 0.3 / np.sqrt(26)


@pytest.mark.parametrize("likelihood", ["squared", "poisson", "logistic", "softmax"])
def test_a_mistyped_x_is_named_by_column_and_row(r, likelihood):
    X, weights = r.normal(5, 1, (400, 2)), np.arange(400) > 2
    f = (X - 5) @ [-0.3, 0.7]
    y = {"squared": r.normal(f), "poisson": r.poisson(np.exp(f))}
    y = y.get(likelihood, 1 * (r.random(400) < expit(f)))
    X[7, 1], y[7] = 100 * X[7, 1], 0
    with pytest.warns(UserWarning, match="column 'x1' of X has a value at row 7 "):
        blr.fit(X, y, likelihood=likelihood, sample_weight=1.0 * weights)
    blr.fit(np.delete(X, 7, 0), np.delete(y, 7), likelihood=likelihood)


def test_a_far_value_that_the_fit_ignores_and_log_normal_columns_are_quiet(r):
    x = np.append(500, r.normal(size=400))
    assert blr.fit(x, r.random(401) < expit(x), likelihood="logistic").coefficients[0] > 0.6
    wild = 0
    for _ in range(20):
        fit = blr.fit(r.lognormal(0, 2, (100, 3)), r.normal(size=100), likelihood="squared")
        wild += len(fit.fitted.statistics.wild)
    assert wild > 3
