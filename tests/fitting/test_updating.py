"""update, forget and merge, against a plain fit to the rows that count."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import blr_ref as blr
from tests.fitting.test_staleness import data, distance


def table():
    """Three parts in different units. The first lacks a level, and has a constant column."""
    rng, part = np.random.default_rng(0), np.arange(90) // 30
    X = pd.DataFrame({"size": 100 + rng.normal(5 * part, 1 + part), "batch": 3.0 * (part == 1)})
    X["town"] = [rng.choice(list(["bc", "ab", "cd"][k])) for k in part]
    offset, weights = rng.normal(size=90), rng.uniform(0.5, 2, 90)
    y = 0.3 * X["size"].to_numpy() + (X["town"] == "b").to_numpy() + offset + rng.normal(size=90)
    return lambda rows: dict(
        X=X.iloc[rows], y=y[rows], sample_weight=weights[rows], offset=offset[rows]
    )


A, B, C, ALL, rows = slice(30), slice(30, 60), slice(60, 90), slice(90), table()
SETTINGS = [
    {},
    {"noise_precision": 0.8},
    {"prior_precision": "auto"},
    {"prior_precision": "auto", "wide_intercept": True},
    {"standardize": False, "prior_precision": 0.01},
]


def ridge(some, **settings):
    return blr.fit(**rows(some), likelihood="squared", **settings)


def kl(a, b):
    """In the data's units, where posteriors can be compared."""
    p, q = (
        blr.Gaussian(x.coefficients.ravel(), precision=np.linalg.inv(x.coefficient_covariance))
        for x in (a, b)
    )
    return p.kl(q)


def assert_same(a, b):
    assert_allclose(a.intervals(), b.intervals(), rtol=1e-5, atol=1e-6)
    assert_allclose([a.elbo, a.noise_precision], [b.elbo, b.noise_precision], rtol=1e-6)
    assert_allclose(a.prior_precision, b.prior_precision, rtol=1e-4, atol=1e-9)
    assert "Approximate" not in a.summary()


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_ridge_updates_in_any_order_and_merges_to_the_pooled_fit(settings):
    pooled, (a, b, c) = ridge(ALL, **settings), (ridge(s, **settings) for s in (A, B, C))
    assert_same(a.update(**rows(B)).update(**rows(C)), pooled)
    assert_same(c.update(**rows(A)).update(**rows(B)), pooled)
    assert_same(blr.merge(a, b, c), pooled)
    assert_same(blr.merge(blr.merge(c, b), a), pooled)


@pytest.mark.parametrize("settings", SETTINGS[:4], ids=str)
def test_ridge_forgets_exactly_down_to_lost_levels_and_constant_columns(settings):
    assert_same(ridge(ALL, **settings).forget(**rows(slice(30, 90))), ridge(A, **settings))


@pytest.mark.filterwarnings("ignore:.*noise level cannot be learned")
def test_rows_may_arrive_one_at_a_time():
    p = ridge(slice(3))
    for i in range(3, 12):
        p = p.update(**rows(slice(i, i + 1)))
    assert_same(p, ridge(slice(12)))


def test_a_given_prior_stays_in_the_datas_units_and_counts_once():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40, 2)) + np.arange(40)[:, None] / 10
    y, m0, s0 = X.sum(1) + rng.normal(size=40), np.array([1.0, 0.5, 0]), np.array([4.0, 9, 1])
    given = dict(likelihood="squared", noise_precision=1, prior=blr.Gaussian(m0, precision=s0))
    a, b, whole = (blr.fit(X[s], y[s], **given) for s in (slice(20), slice(20, 40), slice(40)))
    D = np.c_[X, np.ones(40)]
    mean = np.linalg.solve(np.diag(s0) + D.T @ D, s0 * m0 + D.T @ y)
    for p in blr.merge(a, b), a.update(X[20:], y[20:]):
        assert_allclose(p.coefficients, mean, rtol=1e-8)
        assert_same(p, whole)
    assert_same(whole.forget(X[20:], y[20:]), a)
    assert kl(blr.merge(a, b), whole) < 1e-10
    assert abs((a.coefficients + b.coefficients) / 2 - mean).max() > 0.01


def test_columns_are_merged_by_name():
    b = rows(B) | {"X": rows(B)["X"].iloc[:, ::-1]}
    assert_same(blr.merge(ridge(A), blr.fit(**b, likelihood="squared")), ridge(slice(60)))


def test_a_loaded_posterior_updates_and_the_result_saves(tmp_path):
    ridge(A, prior_precision="auto").save(path := tmp_path / "p.blr")
    blr.load(path).update(**rows(B)).save(path)
    pooled, new = ridge(slice(60), prior_precision="auto"), rows(B)["X"]
    assert_same(blr.load(path), pooled)
    assert_allclose(blr.load(path).predict(new, offset=0), pooled.predict(new, offset=0), 1e-6)


@pytest.fixture(scope="module")
def cancer():
    X, y = blr.datasets.breast_cancer()[:2]
    return X, y, blr.fit(X, y, likelihood="logistic")


def test_a_memory_brings_an_update_closer(cancer):
    X, y, pooled = cancer
    old, new = np.split(np.random.default_rng(0).permutation(569), [450])
    first = blr.fit(X[old], y[old], likelihood="logistic")
    kept = old[np.argsort(-first.leave_one_out(X[old], y[old]).leverage)[:100]]
    bare, p = (first.update(X[new], y[new], memory=m) for m in (None, (X[kept], y[kept])))
    assert kl(p, pooled) < kl(bare, pooled) / 10


def test_a_whole_memory_gives_the_pooled_fit_and_its_evidence(cancer):
    X, y, _ = cancer
    for settings in {}, {"family": "diagonal"}:
        old, pooled = (blr.fit(X[:n], y[:n], likelihood="logistic", **settings) for n in (300, 569))
        p = old.update(X[300:], y[300:], memory=(X[:300], y[:300]))
        assert_allclose(p.q.mean, pooled.q.mean, atol=1e-5)
        assert p.elbo == pytest.approx(pooled.elbo, abs=1e-5)


def test_forgetting_a_tenth_comes_close_to_a_refit_or_is_refused(cancer, tmp_path):
    X, y, pooled = cancer
    errors = []
    for seed in range(40):
        gone, left = np.split(np.random.default_rng(seed).permutation(569), [57])
        with suppress(ValueError):  # A few rows carry these nearly separable classes.
            p = pooled.forget(X[gone], y[gone])
            errors.append(distance(p, blr.fit(X[left], y[left], likelihood="logistic")))
    assert errors and max(errors) < 0.5
    p.save(tmp_path / "p.blr")
    assert "Approximate" in blr.load(tmp_path / "p.blr").summary()


def test_merging_classifiers_beats_averaging_their_means(cancer):
    X, y = cancer[0][:, :2], cancer[1]
    pooled = blr.fit(X, y, likelihood="logistic")
    parts = [blr.fit(X[k::2], y[k::2], likelihood="logistic") for k in range(2)]
    best = blr.Gaussian(pooled.coefficients, precision=np.linalg.inv(pooled.coefficient_covariance))
    average = np.mean([p.coefficients for p in parts], axis=0)
    assert best.log_pdf(blr.merge(*parts).coefficients) > best.log_pdf(average)


def test_a_softmax_learns_a_declared_class_later():
    rng, y = np.random.default_rng(0), np.repeat(list("abc"), 20)
    X = rng.normal(size=(60, 2)) + np.repeat([[0, 0], [2, 0], [0, 2]], 20, axis=0)
    old = blr.fit(X[:40], y[:40], likelihood="softmax", classes=list("cab"))
    p = old.update(X[40:], y[40:], memory=(X[:40], y[:40]))
    assert_allclose(p.predict(X), blr.fit(X, y, likelihood="softmax").predict(X), atol=0.02)
    with pytest.raises(ValueError, match=r"class 'c'.*classes="):
        blr.fit(X[:40], y[:40], likelihood="softmax").update(X[40:], y[40:])


def test_a_given_dispersion_is_held_and_the_others_are_learned_again():
    X, y, fit = data("student_t", 600, dispersion={"dof": 4})
    old, pooled = fit(X[:200], y[:200]), fit(X, y)
    new = old.update(X[200:], y[200:])
    assert new.dispersion["dof"] == 4
    gaps = [abs(p.dispersion["scale"] - pooled.dispersion["scale"]) for p in (new, old)]
    assert gaps[0] < gaps[1] / 3


def test_a_file_of_format_1_keeps_its_units_and_cannot_be_merged():
    old = blr.load(Path(__file__).with_name("format-1.blr"))
    X = old.fitted.units.x_center[None]
    y = [0.0] if old.classes is None else old.classes[:1]
    new = old.update(X, y)
    assert new.q.entropy() < old.q.entropy()
    assert np.array_equal(new.fitted.units.x_scale, old.fitted.units.x_scale)
    with pytest.raises(ValueError, match="differ"):
        blr.merge(old, blr.fit(np.r_[X, 2 * X], old.classes, likelihood=old.likelihood))


def test_what_cannot_be_forgotten_is_refused_and_changes_nothing(cancer):
    p, some = ridge(A), rows(slice(10))
    before = p.summary()
    for change, message in [
        (rows(A), "none would be left"),
        (some | {"y": some["y"] + 50}, "variance of y would be negative"),
        (some | {"offset": None}, "had an offset"),
        (rows(slice(28)) | {"y": rows(slice(28))["y"][::-1]}, "not all fitted"),
    ]:
        with pytest.raises(ValueError, match=message):
            p.forget(**change)
    assert p.summary() == before
    X, y, _ = cancer
    raw = blr.fit(X[:, :2], y, likelihood="logistic", standardize=False)
    with pytest.raises(ValueError, match="not all fitted"):
        raw.forget(X[:1, :2], y[:1], sample_weight=[500])


def test_parts_that_differ_are_refused():
    a, x, y = ridge(A), np.arange(8.0), np.array([0, 1] * 4)
    narrow = blr.fit(**rows(B) | {"X": rows(B)["X"][["size"]]}, likelihood="squared")
    binary = [blr.fit(x + k, y + k, likelihood="logistic") for k in (0, 1)]
    for parts, message in [
        ((a, a), "twice"),
        ((a, narrow), "columns"),
        ((a, binary[0]), "likelihood"),
        (binary, "classes"),
        ((a, ridge(B, prior_precision=2)), "kind of prior"),
        ((ridge(A, prior_precision=1), ridge(B, prior_precision=2)), "different priors"),
        ((a, ridge(B, noise_precision=1)), "given dispersions"),
        ((a, ridge(B, family="diagonal")), "family"),
    ]:
        with pytest.raises(ValueError, match=message):
            blr.merge(*parts)
    with pytest.raises(TypeError, match="tuple"):
        a.update(**rows(B), memory=x)


@pytest.mark.filterwarnings("ignore:fit has not converged")
def test_networks_trained_apart_are_not_merged():
    x, settings = np.linspace(-1, 1, 12), dict(model=blr.MLP([1, 2, 1]), steps=1)
    parts = [blr.fit(x, x**k, likelihood="squared", **settings) for k in (2, 3)]
    with pytest.raises(ValueError, match="different meanings"):
        blr.merge(*parts)
