"""With default settings, `fit` gives the right answer, or refuses with a remedy that works."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

import blr_ref as blr
from blr_ref.fitting.priors.learned import LearnedPrior
from blr_ref.fitting.sites.site import Site
from blr_ref.fitting.solve.shapes import best_strength
from tests.problems.own_parts import Decay

pytestmark = pytest.mark.filterwarnings("error")
LABELS = ["logistic", "probit", "smoothed_hinge"]
ONE_OUTPUT = ["squared", "student_t", "poisson", "negative_binomial", "binomial", *LABELS]


@pytest.fixture
def r():
    return np.random.default_rng(0)


def std(posterior):
    return np.diag(posterior.coefficient_covariance) ** 0.5


def least_squares(X, y):
    """The slopes and their standard errors."""
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    inverse = np.linalg.pinv(Z)
    slopes = inverse @ (y - y.mean())
    noise = np.linalg.norm(y - y.mean() - Z @ slopes) / np.sqrt(len(y) - len(slopes) - 1)
    return slopes / X.std(axis=0), noise * np.linalg.norm(inverse, axis=1) / X.std(axis=0)


def rows(likelihood, n=120):
    """Two close columns whose difference matters, and a small group."""
    r = np.random.default_rng(0)
    x, z = r.normal(size=(2, n))
    X = np.c_[x, x + 0.1 * z, np.arange(n) % 10 == 0]
    f = (x + 2 * z + X[:, 2]) / 2
    y = {
        "squared": f + r.normal(size=n),
        "student_t": f + r.standard_t(3, n),
        "poisson": r.poisson(np.exp(f)),
        "negative_binomial": r.poisson(np.exp(f) * r.gamma(2, 0.5, n)),
        "binomial": np.c_[(wins := r.binomial(5, expit(f))), 5 - wins],
    }
    return X, y.get(likelihood, 1 * (r.random(n) < expit(f)))


def assert_same(a, b, sds=0.01):
    assert (
        a.converged and b.converged and a.fitted.solution.choice[0] == b.fitted.solution.choice[0]
    )
    assert (abs(a.coefficients - b.coefficients) < sds * std(b)).all()
    assert_allclose(std(a), std(b), rtol=sds)


@pytest.mark.parametrize(("degree", "standardize"), [(2, True), (2, False), (3, True)])
def test_powers_of_the_year_predict_as_least_squares_on_centred_ones(r, degree, standardize):
    year, new, powers = r.uniform(2000, 2020, 100), np.r_[2000.0, 2010, 2020], 1 + np.arange(degree)
    y = 0.1 * (year - 2010) ** 2 + r.normal(size=100)
    fit = blr.fit(year[:, None] ** powers, y, likelihood="squared", standardize=standardize)
    best = np.polyval(np.polyfit(year - 2010, y, degree), new - 2010)
    assert_allclose(fit.predict(new[:, None] ** powers), best, atol=0.05)  # The noise is 1.
    assert "g-prior, as strong as the evidence favours, and a free intercept" in fit.summary()


@pytest.mark.parametrize("likelihood", ["squared", "logistic", "poisson"])
def test_raw_cubes_of_the_year_are_refused_with_the_remedy(r, likelihood):
    year = r.uniform(2000, 2020, 200)
    y = r.binomial(1, expit(0.03 * (year - 2010) ** 2 - 1))
    with pytest.raises(blr.DomainError, match="standardize=True"):
        blr.fit(year[:, None] ** [1, 2, 3], y, likelihood=likelihood, standardize=False)


@pytest.mark.parametrize("gap", [0.1, 1e-5])
def test_close_columns_keep_the_effect_of_their_difference(r, gap):
    x, z, noise = r.normal(size=(3, 60))
    X, y = np.c_[x, x + gap * z], z + noise
    fit, (best, errors) = blr.fit(X, y, likelihood="squared"), least_squares(X, y)
    assert (abs(fit.coefficients[:2] - best) < 0.5 * errors).all()
    assert_allclose(std(fit)[:2], errors, rtol=0.1)


@pytest.mark.parametrize("standardize", [True, False])
def test_a_difference_that_rounding_hides_is_refused_if_it_matters(r, standardize):
    start, seconds = 1.7e9 + r.uniform(0, 3e8, 200), r.uniform(0, 30, 200)
    X, y = pd.DataFrame({"start": start, "end": start + seconds}), r.normal(seconds / 5)
    options = dict(likelihood="squared", standardize=standardize)
    with pytest.raises(ValueError, match="between the columns 'start', 'end'"):
        blr.fit(X, y, **options)
    mended = blr.fit(X.assign(end=X.end - X.start), y, **options)
    assert abs(mended.coefficients[1] - 0.2) < 3 * std(mended)[1]


@pytest.mark.parametrize("copy", [np.float64, np.float32, np.ones_like, np.zeros_like])
@pytest.mark.parametrize("likelihood", ["squared", "poisson"])
def test_a_repeated_or_constant_column_changes_no_prediction(r, likelihood, copy):
    x = r.normal(size=200)
    y = r.normal(x) if likelihood == "squared" else r.poisson(np.exp(x))
    alone, both = (blr.fit(X, y, likelihood=likelihood).predict(X) for X in (x, np.c_[x, copy(x)]))
    assert_allclose(both, alone, rtol=0.02, atol=0.02)


def simulate(case, r):
    """The rows, the options, the true coefficients, and those that are judged."""
    n, truth, judged = {
        "rare events": (1000, [0.5, -0.5, -5], [2]),
        "a low rate": (200, [0.3, np.log(5e-6)], [1]),
        "a strong slope": (100, [4, 0], [0]),
        "many columns": (100, [*(-1.0) ** np.arange(25) / 5, 0.5], slice(25)),
    }[case]
    X, truth = r.normal(size=(n, len(truth) - 1)), np.array(truth)
    f, offset = X @ truth[:-1] + truth[-1], np.log(r.uniform(2e4, 8e4, n))
    if case == "a low rate":
        return (
            X,
            r.poisson(np.exp(f + offset)),
            dict(likelihood="poisson", offset=offset),
            truth,
            judged,
        )
    return X, r.random(n) < expit(f), dict(likelihood="logistic"), truth, judged


@pytest.mark.parametrize("case", ["rare events", "a low rate", "a strong slope", "many columns"])
def test_intervals_cover_a_fixed_truth(r, case):
    hits = []
    for _ in range(8 if case == "many columns" else 40):
        X, y, options, truth, judged = simulate(case, r)
        low, high = blr.fit(X, y, **options).intervals(0.9)
        hits.extend(((low < truth) & (truth < high))[judged])
    assert np.mean(hits) > 0.9 - 3 * 0.3 / np.sqrt(len(hits))


def test_two_zero_counts_are_no_certain_effect_and_leave_out_as_a_refit(r):
    y, rare = r.poisson(0.1, 4000), np.arange(4000) < 2
    X, y = pd.DataFrame({"g": np.where(rare, "rare", "common")}), y * ~rare
    fit = blr.fit(X, y, likelihood="poisson")
    low, high = fit.intervals()
    assert -10 < low[0] < 0 < high[0]
    refit = blr.fit(X[1:], y[1:], likelihood="poisson").predict(X[:1])[0]
    assert fit.leave_one_out(X, y).prediction[0] == pytest.approx(refit, rel=0.2)


def test_longley_has_more_evidence_than_under_a_flat_or_a_fixed_prior():
    data = pytest.importorskip("statsmodels.datasets.longley").load_pandas()
    X, y = data.exog.to_numpy(), data.endog.to_numpy()
    fit = blr.fit(X, y, likelihood="squared")
    for slopes in 1e-6, 1e-2, 1.0:  # The intercept is as free as in the default.
        other = blr.fit(X, y, likelihood="squared", prior_precision=[slopes] * 6 + [1e-4])
        assert fit.elbo > other.elbo


def test_star98_is_close_to_maximum_likelihood():
    sm = pytest.importorskip("statsmodels.api")
    data = sm.datasets.star98.load_pandas()
    X, y = data.exog.to_numpy(), data.endog.to_numpy()
    best = sm.GLM(y, sm.add_constant(X, prepend=False), sm.families.Binomial()).fit()
    with pytest.warns(UserWarning, match="overdispersed"):
        fit = blr.fit(X, y, likelihood="binomial")
    assert (abs(fit.coefficients - best.params) < 0.25 * best.bse).all()


@pytest.mark.parametrize("n", [20, 2000])
@pytest.mark.parametrize("likelihood", ["poisson", "logistic", "binomial"])
def test_rows_without_an_event_leave_about_half_a_one(r, likelihood, n):
    """Jeffreys' posterior for the expected number of events is Gamma(½)."""
    x, y = (
        r.normal(size=n),
        np.c_[np.zeros(n), np.ones(n)] if likelihood == "binomial" else np.zeros(n),
    )
    fit = blr.fit(x, y, likelihood=likelihood, classes=[0, 1] if likelihood == "logistic" else None)
    assert 0.2 < fit.predict(x).sum() < 1
    low, high = n * np.exp(fit.intervals(0.9))[:, -1]
    assert low < stats.gamma(0.5).median() < high


def test_what_the_rows_cannot_tell_is_refused_with_a_remedy(r):
    x, y = r.normal(size=(2, 50))
    with pytest.raises(ValueError, match="0 in every row.*'size'"):
        blr.fit(x, 0 * y, likelihood="negative_binomial")
    held = blr.fit(x, 0 * y, likelihood="negative_binomial", dispersion={"size": 2})
    assert held.predict(x).sum() < 1
    for n in 1, 2:
        with pytest.raises(ValueError, match=f"from {n} row.*noise_precision"):
            blr.fit(x[:n], y[:n], likelihood="squared")
    assert_allclose(blr.fit([1], [3], likelihood="squared", noise_precision=1).predict([1]), 3)
    with pytest.raises(ValueError, match="total weight 1.*averages 1"):
        blr.fit(x, y, likelihood="squared", sample_weight=np.full(50, 0.02))


def test_separable_classes_are_told_apart(r):
    X, new = r.normal(size=(2, 100, 2))
    fit = blr.fit(X, X[:, 0] > 0, likelihood="logistic")
    assert fit.intervals()[0][0] > 0 and np.mean(fit.predict_label(new) == (new[:, 0] > 0)) > 0.95


def test_weights_are_copies_in_leave_one_out(r):
    x = r.integers(0, 3, 900) * 1.0
    y = r.random(900) < 0.3 + 0.15 * x
    cells, first, w = np.unique(np.c_[x, y], axis=0, return_index=True, return_counts=True)
    fit = blr.fit(*cells.T, likelihood="logistic", sample_weight=w)
    copies = blr.fit(x, y, likelihood="logistic").leave_one_out(x, y)
    assert_allclose(fit.leave_one_out(*cells.T, sample_weight=w), np.array(copies)[:, first], 1e-4)


def test_too_many_levels_are_refused_before_they_are_coded(r):
    X = pd.DataFrame({"g": r.choice([f"c{i}" for i in range(4000)], 40_000)})
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="family='diagonal'"):
            blr.fit(X, r.poisson(2, 40_000), likelihood="poisson")
        assert tracemalloc.get_traced_memory()[1] < 50e6  # The coded table would take 1.3 GB.
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("near", [0.0, -3.0])
@pytest.mark.parametrize("dense", [True, False])
def test_the_best_strength_is_that_of_a_search_of_the_exact_evidence(r, dense, near):
    A, root = r.normal(size=(20, 4)), r.normal(size=(3, 3))
    A = A if dense else np.linalg.qr(A)[0] * [1, 2, 3, 4]
    y, mean = A @ [3, -2, 1, 9] + r.normal(size=20), np.r_[0.5, 0, 0, 7]
    F, P = np.diag([0, 0, 0, 0.01]), np.pad(root @ root.T if dense else np.diag([1, 2, 5]), (0, 1))

    def score(log):
        evidence = stats.multivariate_normal(
            A @ mean, A @ np.linalg.solve(F + np.exp(log) * P, A.T) + np.eye(20)
        )
        scale = np.exp(-log / 2)  # The density of its logarithm is taken up to a constant.
        return evidence.logpdf(y) + np.log(stats.halfcauchy.pdf(scale) * scale * np.pi / 2)

    kept = np.array if dense else np.diag
    site = Site(stats.norm.logpdf(y).sum(), y @ A, kept(A.T @ A))
    prior = LearnedPrior("any", mean, kept(F), kept(P), 3, (1e-4, 100))
    best = optimize.minimize_scalar(lambda log: -score(log), bounds=(-9, 4))
    assert_allclose(best_strength(site, prior, near, -9, 4), [best.x, -best.fun], atol=1e-4)
    assert_allclose(best_strength(site, prior, near, 2, 4), [2, score(2)], atol=1e-8)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("likelihood", ["squared", "logistic", "poisson"])
def test_a_change_of_units_changes_only_the_units(likelihood, standardize):
    (X, y), scales = rows(likelihood), np.array([1e-3, 50, -7])
    unit, shift = (1e3, -4e5) if likelihood == "squared" else (1, 0)
    moved = X * scales + [0.1, 2000, 3]
    a = blr.fit(X, y, likelihood=likelihood)
    b = blr.fit(moved, unit * y + shift, likelihood=likelihood, standardize=standardize)
    assert_allclose((b.predict(moved) - shift) / unit, a.predict(X), rtol=1e-4, atol=1e-4)
    assert_allclose(std(b)[:3] * abs(scales) / unit, std(a)[:3], rtol=1e-4)


@pytest.mark.parametrize("likelihood", ["squared", "negative_binomial", "probit"])
def test_weights_equal_repeated_rows(likelihood):
    (X, y), w = rows(likelihood), np.arange(120) % 4
    repeated = blr.fit(X.repeat(w, axis=0), y.repeat(w), likelihood=likelihood)
    assert_same(blr.fit(X, y, likelihood=likelihood, sample_weight=w), repeated, 1e-4)


@pytest.mark.parametrize("likelihood", ONE_OUTPUT)
def test_shards_sorted_by_y_give_the_pooled_fit(likelihood):
    X, y = rows(likelihood)
    key = y if y.ndim == 1 else y[:, 0]
    high = key > (0 if likelihood in LABELS else np.median(key))  # Labels: one class a shard.
    found = blr.fit_shards([(X[high], y[high]), (X[~high], y[~high])], likelihood=likelihood)
    assert_same(found, blr.fit(X, y, likelihood=likelihood))


def test_shards_of_breast_cancer_give_the_pooled_ridge():
    X, y = blr.datasets.breast_cancer()
    found = blr.fit_shards([(X[y == k], y[y == k]) for k in np.unique(y)], likelihood="logistic")
    assert_same(found, blr.fit(X, y, likelihood="logistic"))
    assert "ridge, as strong as the evidence favours" in found.summary()


def test_the_estimators_use_it():
    estimators = pytest.importorskip("blr_ref.sklearn")
    for cls, name in (estimators.BLRRegressor, "squared"), (estimators.BLRClassifier, "logistic"):
        X, y = rows(name)
        assert_same(cls().fit(X, y).posterior_, blr.fit(X, y, likelihood=name), 1e-9)


def test_a_users_likelihood_may_have_outputs_of_any_size(r):
    class Noise(blr.Likelihood):
        def value(self, f, y):
            return -stats.norm.logpdf(y, f, 100)

        def slope(self, f, y):
            return (f - y) / 100**2

        def bend(self, f, y):
            return np.full_like(f, 100.0**-2)

    X = r.normal(size=(50, 2))
    y = r.normal(3e4 + X @ [500, -2000], 100)
    fit, A = blr.fit(X, y, likelihood=Noise()), np.c_[X, np.ones(50)]
    errors = 100 * np.diag(np.linalg.inv(A.T @ A)) ** 0.5
    assert (abs(fit.coefficients - np.linalg.lstsq(A, y)[0]) < 0.1 * errors).all()
    assert_allclose(std(fit), errors, rtol=0.01)


def test_a_users_nonlinear_model_agrees_with_least_squares(r):
    x = np.linspace(0, 4, 60)
    y = r.normal(200 * np.exp(-0.7 * x), 5)
    fit = blr.fit(x, y, likelihood="squared", model=Decay(), standardize=False)
    best, covariance = optimize.curve_fit(lambda x, a, b: a * np.exp(-b * x), x, y, [200, 0.7])
    assert (abs(fit.q.mean - best) < 0.2 * fit.q.std).all()
    assert_allclose(fit.q.std, np.diag(covariance) ** 0.5, rtol=0.1)


def test_a_network_is_unsure_in_a_gap_and_saves_and_updates(r, tmp_path):
    x = r.uniform(1, 3, 80) * np.resize([-1, 1], 80)
    y, gap = r.normal(np.sin(2 * x), 0.1), np.linspace(-1, 1, 21)
    options = dict(likelihood="squared", model=blr.MLP([1, 8, 1]))
    blr.fit(x[:60], y[:60], **options).save(tmp_path / "net.blr")
    loaded, whole = blr.load(tmp_path / "net.blr"), blr.fit(x, y, **options)
    assert "Laplace" in loaded.summary()
    updated = loaded.update(x[60:], y[60:], memory=(x[:60], y[:60]))
    assert_allclose(updated.predict(x), whole.predict(x), atol=0.01)  # The noise is 0.1.
    _, low, high = whole.predict(gap, interval=0.9)
    assert np.mean((low < np.sin(2 * gap)) & (np.sin(2 * gap) < high)) >= 0.85


def test_a_large_effect_of_two_rows_on_a_real_target_is_covered(r):
    hits = []
    for _ in range(60):
        X = pd.DataFrame(r.normal(size=(500, 10))).add_prefix("x")
        X["g"] = ["z"] * 2 + list(r.choice(list("abcd"), 498))
        low, high = blr.fit(X, r.normal(5 * (X.g == "z")), likelihood="squared").intervals(0.95)
        hits.append(low[-2] < 5 < high[-2])
    assert np.mean(hits) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 60)


def test_the_summary_gives_the_rows_the_offset_and_a_strength_at_its_cap(r):
    X, y = r.normal(size=(300, 10)), r.poisson(2, 300)
    text = blr.fit(X, y, likelihood="poisson", offset=np.ones(300)).summary()
    assert "300, with an offset" in text and "as strong as its cap allows" in text
    text = blr.fit(X, X.sum(axis=1) > y - 2, likelihood="probit", sample_weight=[2] * 300).summary()
    assert "300, of total weight 600, with no offset" in text and "evidence favours" in text
