"""The estimators keep scikit-learn's contract, and agree with its models where they should."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import blr_ref as blr
from blr_ref.sklearn import BLRClassifier, BLRRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2000, 2))
F = X @ [1.0, -0.5] + 0.3
TARGETS, LABELS = F + RNG.normal(size=2000), F + RNG.logistic(size=2000) > 0
COUNTS = RNG.poisson(np.exp(F))


@parametrize_with_checks(
    [BLRClassifier(likelihood=name) for name in ("logistic", "probit", "smoothed_hinge")]
    + [BLRRegressor()]
)
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


def test_the_regressor_with_unit_noise_is_ridge_regression():
    ours = BLRRegressor(prior_precision=30.0, noise_precision=1.0, standardize=False)
    ridge = Ridge(alpha=30.0, fit_intercept=False).fit(np.c_[X, np.ones(2000)], TARGETS)
    ours.fit(X, TARGETS)
    assert_allclose([*ours.coef_, ours.intercept_], ridge.coef_, rtol=1e-6)


@pytest.mark.parametrize(
    "ours, theirs, y",
    [
        (BLRClassifier(), LogisticRegression(), LABELS),
        (BLRClassifier(), LogisticRegression(), np.digitize(TARGETS, [-0.5, 1.0])),
        (BLRRegressor(likelihood="poisson"), PoissonRegressor(alpha=0), COUNTS),
    ],
)
def test_with_many_rows_the_coefficients_are_scikit_learns(ours, theirs, y):
    ours.fit(3 * X + 1, y), theirs.fit(3 * X + 1, y)
    assert ours.coef_.shape == theirs.coef_.shape
    assert np.shape(ours.intercept_) == np.shape(theirs.intercept_)
    assert_allclose(ours.coef_, theirs.coef_, atol=0.01)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=0.01)


def test_the_prior_is_one_over_c_on_standardised_columns_with_a_wide_intercept():
    inputs = X * [0.001, 50] + 7
    ours = BLRClassifier(prior_precision=300.0, wide_intercept=True).fit(inputs, LABELS)
    scaled = LogisticRegression(C=1 / 300).fit(scale(inputs), LABELS)
    assert_allclose(ours.coef_ * inputs.std(axis=0), scaled.coef_, rtol=0.01)


@pytest.mark.parametrize(
    "estimator, y, settings",
    [
        (BLRClassifier, LABELS, {"likelihood": "probit", "wide_intercept": True}),
        (BLRRegressor, COUNTS * RNG.poisson(2, 2000), {"likelihood": "negative_binomial"}),
        (BLRRegressor, TARGETS, {"likelihood": "student_t", "dispersion": {"dof": 4}}),
    ],
)
def test_text_columns_and_settings_reach_fit(estimator, y, settings):
    sites = np.array(["north", "east", "west"])[np.arange(300) % 3]
    frame = pytest.importorskip("pandas").DataFrame({"dose": X[:300, 0], "site": sites})
    settings = settings | {"prior_precision": 1.0}  # Dummies hide the reference from the default.
    model = estimator(**settings).fit(frame, y[:300])
    coded = np.c_[X[:300, 0], sites == "north", sites == "west"]
    expected = blr.fit(coded, y[:300], **settings)
    assert_allclose(model.coef_.ravel(), expected.coefficients[:-1])
    predict = getattr(model, "predict_proba", model.predict)
    assert_allclose(predict(frame).reshape(300, -1)[:, -1], expected.predict(coded))
    assert model.n_features_in_ == 2


@pytest.mark.parametrize("y", [COUNTS / 2, -COUNTS])
def test_the_poisson_regressor_refuses_what_is_no_count(y):
    with pytest.raises(ValueError, match="counts"):
        BLRRegressor(likelihood="poisson").fit(X, y)


def test_the_default_prior_is_that_of_fit_and_leaves_the_intercept_free():
    model = BLRRegressor().fit(X[:50], TARGETS[:50])
    assert model.prior_precision is None
    assert_allclose(
        model.coef_, blr.fit(X[:50], TARGETS[:50], likelihood="squared").coefficients[:2]
    )
    rare = np.arange(200) < 4
    ours, free = BLRClassifier().fit(X[:200], rare), LogisticRegression().fit(X[:200], rare)
    held = BLRClassifier(prior_precision=1.0).fit(X[:200], rare)
    assert ours.intercept_ < free.intercept_ + 0.1 < held.intercept_


def test_no_random_state_means_numpys_global_one(monkeypatch):
    def coefficients(seed):
        monkeypatch.setattr(np.random.mtrand, "_rand", np.random.RandomState(seed))
        model = BLRClassifier(random_state=None, prior_precision=1.0)
        return model.fit(X[:60], np.arange(60) % 3).coef_.tolist()

    assert coefficients(0) == coefficients(0) != coefficients(1)


@pytest.mark.parametrize("names", [["low", "high"], ["aa", "Aa", "AA"], [2, 1, 0]])
def test_the_classes_of_an_ordered_categorical_are_sorted_as_scikit_learn_sorts_them(names):
    pd = pytest.importorskip("pandas")
    codes = np.digitize(TARGETS, [-0.5, 1.0][: len(names) - 1])
    y = pd.Series(pd.Categorical.from_codes(codes, names, ordered=True))
    ours, theirs = BLRClassifier().fit(X, y), LogisticRegression().fit(X, y)
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    assert_allclose(ours.coef_, theirs.coef_, atol=0.03)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=0.01)


def test_intervals_cover_new_observations():
    low, high = BLRRegressor().fit(X[:1000], TARGETS[:1000]).predict_interval(X[1000:], 0.8)
    covered = (low < TARGETS[1000:]) & (TARGETS[1000:] < high)
    assert abs(covered.mean() - 0.8) < 4 * np.sqrt(0.8 * 0.2 / 1000)


@pytest.mark.parametrize(
    "estimator, y", [(BLRRegressor(), TARGETS + X[:, 0] ** 2), (BLRClassifier(), F**2 > 1)]
)
def test_a_grid_search_over_a_pipeline_finds_the_square_and_the_weak_prior(estimator, y):
    prior = f"{type(estimator).__name__.lower()}__prior_precision"
    grid = {"polynomialfeatures__degree": [1, 2], prior: [1e4, 1.0]}
    search = GridSearchCV(make_pipeline(PolynomialFeatures(), estimator), grid, cv=2)
    assert search.fit(X[:200], y[:200]).best_params_ == {"polynomialfeatures__degree": 2, prior: 1}


def test_hidden_layers_learn_what_a_line_cannot():
    inputs, y = X[:200], X[:200, 0] * X[:200, 1] > 0
    network = BLRClassifier(hidden_layer_sizes=(6,), random_state=np.random.RandomState(0))
    assert network.fit(inputs, y).score(inputs, y) > 0.85
    assert BLRClassifier().fit(inputs, y).score(inputs, y) < 0.7
    assert not hasattr(network, "coef_")


def test_a_class_without_weight_keeps_its_column_and_gets_no_probability():
    inputs, y = load_iris(return_X_y=True)
    p = BLRClassifier().fit(inputs, y, sample_weight=y != 1).predict_proba(inputs)
    two = blr.fit(inputs[y != 1], y[y != 1], likelihood="logistic").predict(inputs)
    assert_allclose(p, np.c_[1 - two, 0 * two, two], atol=1e-12)


def test_a_frames_names_reach_the_summary_and_are_checked():
    frame = pytest.importorskip("pandas").DataFrame(X, columns=["dose", "age"])
    model = BLRRegressor().fit(frame, TARGETS)
    assert "dose" in model.posterior_.summary()
    assert_allclose(model.predict(frame), X @ model.coef_ + model.intercept_)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["age", "dose"]])


@pytest.mark.parametrize("estimator", [BLRClassifier, BLRRegressor])
@pytest.mark.parametrize(
    "name, value",
    [
        ("likelihood", "softmax"),
        ("hidden_layer_sizes", (0,)),
        ("hidden_layer_sizes", None),
        ("family", "dense"),
        ("prior_precision", -1.0),
    ],
)
def test_a_bad_setting_is_named(estimator, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        estimator(**{name: value}).fit(X, LABELS.astype(int))


def test_without_scikit_learn_only_this_module_fails_and_says_what_to_install():
    code = (
        "import sys; sys.modules['sklearn'] = None\n"
        "import blr_ref; print('imported'); import blr_ref.sklearn"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout == "imported\n"
    assert "ImportError: blr_ref.sklearn needs scikit-learn 1.6 or later: pip" in run.stderr
