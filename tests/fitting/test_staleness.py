"""update, forget and merge come within half a standard deviation of a refit, or refuse."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import blr_ref as blr
from tests.problems.own_parts import Decay

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Hard data earns them.

REMEDY = "memory|fit_shards|[Rr]efit|Fit the remaining"
DRAW = {
    "squared": lambda r, f: r.normal(f),
    "student_t": lambda r, f: f + r.standard_t(4, len(f)),
    "logistic": lambda r, f: r.binomial(1, expit(f)),
    "poisson": lambda r, f: r.poisson(np.exp(f)),
    "negative_binomial": lambda r, f: r.negative_binomial(2, 2 / (2 + np.exp(f))),
}


def data(likelihood, n, seed=0, **settings):
    r = np.random.default_rng(seed)
    X = r.normal(size=(n, 2))
    settings |= {"classes": [0, 1]} if likelihood == "logistic" else {}
    fit = partial(blr.fit, likelihood=likelihood, **settings)
    return X, DRAW[likelihood](r, X @ [0.6, -0.4] + 0.5), fit


def distance(p, refit):
    if not p.model.has_coefficients:
        return (abs(p.q.mean - refit.q.mean) / refit.q.std).max()
    std = np.sqrt(refit.coefficient_covariance.diagonal())
    return (abs(p.coefficients - refit.coefficients).ravel() / std).max()


def assert_close_or_refused(act, refit):
    try:
        p = act()
    except ValueError as error:
        assert re.search(REMEDY, str(error))
    else:
        assert distance(p, refit) < 0.5


@pytest.mark.parametrize("family", ["full", "diagonal"])
@pytest.mark.parametrize("likelihood", DRAW)
def test_shuffled_batches_are_taken(likelihood, family):
    X, y, fit = data(likelihood, 900, family=family)
    a, b, whole = fit(X[:450], y[:450]), fit(X[450:], y[450:]), fit(X, y)
    for p in a.update(X[450:], y[450:]), blr.merge(a, b):
        assert distance(p, whole) < 0.25
        assert p.dispersion == pytest.approx(whole.dispersion, rel=0.15)
    assert distance(whole.forget(X[:90], y[:90]), fit(X[90:], y[90:])) < 0.25


@pytest.mark.parametrize("likelihood", DRAW)
@pytest.mark.parametrize("column, value", [(0, 9999999), (2, 9999)])
def test_forgetting_a_mistyped_row(likelihood, column, value):
    X, y, fit = data(likelihood, 500)
    if column < 2:
        X[0, column] = value
    elif likelihood != "logistic":
        y[0] = value
    assert_close_or_refused(partial(fit(X, y).forget, X[:1], y[:1]), fit(X[1:], y[1:]))


@pytest.mark.parametrize("likelihood", DRAW)
@pytest.mark.parametrize("seed", range(3))
def test_a_mistyped_row_among_the_old_ones(likelihood, seed):
    X, y, fit = data(likelihood, 300, seed)
    X[0, 0] *= 300
    assert_close_or_refused(partial(fit(X[:60], y[:60]).update, X[60:], y[60:]), fit(X, y))


@pytest.mark.parametrize("likelihood", DRAW)
@pytest.mark.parametrize("key", ["x", "y"])
def test_sorted_rows(likelihood, key):
    X, y, fit = data(likelihood, 600)
    y = y + (likelihood == "negative_binomial") * (np.arange(600) % 4 == 0)  # Not all 0 in a part
    parts = np.split(np.argsort(y if key == "y" else X[:, 0], kind="stable"), 3)
    fits, rest = [fit(X[rows], y[rows]) for rows in parts], np.r_[parts[1], parts[2]]
    assert_close_or_refused(partial(blr.merge, *fits), whole := fit(X, y))
    assert_close_or_refused(partial(fits[0].update, X[rest], y[rest]), whole)


def test_a_class_that_comes_late_is_refused_and_the_remedy_works():
    r, y = np.random.default_rng(0), np.repeat(list("abc"), 20)
    X = r.normal(size=(60, 2)) + np.repeat([[0, 0], [3, 0], [4, 1]], 20, axis=0)
    old = blr.fit(X[:40], y[:40], likelihood="softmax", classes=list("abc"))
    with pytest.raises(ValueError, match="standard deviations off.*memory"):
        old.update(X[40:], y[40:])
    p = old.update(X[40:], y[40:], memory=(X[:40], y[:40]))
    assert_allclose(p.coefficients, blr.fit(X, y, likelihood="softmax").coefficients, atol=1e-6)


@pytest.mark.parametrize("prior", [None, "auto"])
@pytest.mark.parametrize("likelihood", DRAW)
def test_what_a_small_first_batch_learned_is_learned_again(likelihood, prior):
    X, y, fit = data(likelihood, 2000, prior_precision=prior)
    first, whole = fit(X[:20], y[:20]), fit(X, y)
    assert_close_or_refused(partial(first.update, X[20:], y[20:]), whole)
    p = first.update(X[20:], y[20:], memory=(X[:20], y[:20]))
    assert_allclose(p.intervals(), whole.intervals(), rtol=1e-5)
    assert p.dispersion == pytest.approx(whole.dispersion, rel=1e-4)
    assert_allclose(p.prior_precision, whole.prior_precision, rtol=1e-3, atol=1e-9)


@pytest.mark.parametrize("likelihood", ["logistic", "negative_binomial"])
def test_weights_count_as_copies(likelihood):
    X, y, fit = data(likelihood, 600)
    X[300:] = 0.5 + 1.3 * X[300:]
    y[300:] = DRAW[likelihood](np.random.default_rng(1), X[300:] @ [0.6, -0.4] + 0.5)
    a, b = fit(X[:300], y[:300]), fit(X[300:], y[300:], sample_weight=np.full(300, 3))
    copies = np.tile(X[300:], (3, 1)), np.tile(y[300:], 3)
    for weighted, repeated in [
        (a.update(X[300:], y[300:], sample_weight=np.full(300, 3)), a.update(*copies)),
        (blr.merge(a, b), blr.merge(a, fit(*copies))),
    ]:
        assert_allclose(weighted.intervals(), repeated.intervals(), rtol=1e-4)
        assert weighted.dispersion == pytest.approx(repeated.dispersion, rel=1e-3)
        assert weighted.elbo == pytest.approx(repeated.elbo, abs=1e-2)


def test_merged_levels_keep_their_declared_order():
    r = np.random.default_rng(0)
    labels = np.r_[r.choice(["low", "mid"], 50), r.choice(["mid", "high"], 50)]
    X = pd.DataFrame({"g": pd.Categorical(labels, ["low", "mid", "high"], ordered=True)})
    y, fit = (
        X["g"].cat.codes.to_numpy() + r.normal(size=100),
        partial(blr.fit, likelihood="squared"),
    )
    merged, whole = blr.merge(fit(X[:50], y[:50]), fit(X[50:], y[50:])), fit(X, y)
    assert merged.names == whole.names
    assert_allclose(merged.intervals(), whole.intervals(), rtol=1e-5)


@pytest.mark.parametrize("likelihood", ["logistic", "negative_binomial"])
def test_a_saved_posterior_remembers_how_stale_it_is(likelihood, tmp_path):
    X, y, fit = data(likelihood, 600)
    p = fit(X[:200], y[:200]).update(X[200:400], y[200:400])
    p.save(tmp_path / "p.blr")
    kept, loaded = (each.update(X[400:], y[400:]) for each in (p, blr.load(tmp_path / "p.blr")))
    assert_allclose(loaded.intervals(), kept.intervals(), rtol=1e-5)
    errors = [float(each.fitted.facts.notes[0].split()[-3]) for each in (kept, loaded)]
    assert errors[1] == pytest.approx(errors[0], abs=0.05)


def test_a_wide_diagonal_fit_takes_a_few_rows_and_refuses_many():
    r = np.random.default_rng(0)
    X = r.normal(size=(3000, 520)) + r.normal(size=(3000, 1))
    y = X[:, 0] + r.normal(size=3000)
    settings = dict(family="diagonal", prior_precision=1.0, noise_precision=1.0, standardize=False)
    fit = partial(blr.fit, likelihood="squared", **settings)
    with pytest.raises(ValueError, match="memory"):
        fit(X[:1500], y[:1500]).update(X[1500:], y[1500:])
    assert distance(fit(X[1:], y[1:]).update(X[:1], X[:1, 0]), fit(X, np.r_[X[0, 0], y[1:]])) < 0.5


def test_a_nonlinear_model_is_judged_on_the_new_rows():
    r = np.random.default_rng(0)
    x = r.uniform(0, 3, 400)
    y = 2 * np.exp(-x) + 0.1 * r.normal(size=400)
    settings = dict(model=Decay(), standardize=False, prior_precision=0.1)
    fit = partial(blr.fit, likelihood="squared", noise_precision=100, **settings)
    assert distance(fit(x[:200], y[:200]).update(x[200:], y[200:]), fit(x, y)) < 0.25
    old, y = x > 2, np.where(x > 2, y, 3 * y)
    assert_close_or_refused(partial(fit(x[old], y[old]).update, x[~old], y[~old]), fit(x, y))


@pytest.mark.parametrize("family", ["full", "diagonal"])
def test_a_refused_merge_names_fit_shards_only_where_it_applies(family):
    r = np.random.default_rng(0)
    x = r.normal(size=300)
    a, b = (
        blr.fit(x, r.random(300) < expit(slope * x), likelihood="logistic", family=family)
        for slope in (6, -1)
    )
    with pytest.raises(ValueError, match="refit on all") as refusal:
        blr.merge(a, b)
    assert ("fit_shards" in str(refusal.value)) == (family == "full")
