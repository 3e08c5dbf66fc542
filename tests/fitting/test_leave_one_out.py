"""Leaving one out, against real refits and against statsmodels."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import blr_ref as blr


def rows(likelihood, n=60):
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(n, 2)), 0.3 * rng.normal(size=n)
    f = X @ [1.0, -0.5] + offset
    successes = rng.binomial(5, 1 / (1 + np.exp(-f)))
    y = {
        "squared": 40 + 7 * (f + rng.normal(size=n)),
        "student_t": f + rng.standard_t(4, n),
        "poisson": rng.poisson(np.exp(f + 1)),
        "negative_binomial": rng.poisson(np.exp(f + 1) * rng.gamma(3, 1 / 3, n)),
        "binomial": np.c_[successes, 5 - successes],
        "softmax": np.digitize(f + rng.normal(size=n), [-0.6, 0.6]),
    }.get(likelihood, 1 * (f + rng.logistic(size=n) > 0))
    offset = np.outer(offset, [1, 0, -1]) if likelihood == "softmax" else offset
    return X, y, dict(sample_weight=rng.integers(1, 3, n) * (np.arange(n) != 1), offset=offset)


def without(i, given):
    """One copy of the row leaves."""
    return given | dict(sample_weight=np.maximum(given["sample_weight"] - (np.arange(60) == i), 0))


@pytest.mark.parametrize("family", ["full", "diagonal"])
def test_ridge_equals_its_refits(family):
    X, y, given = rows("squared")
    settings = dict(likelihood="squared", noise_precision=0.02, standardize=False, family=family)
    settings["prior_precision"] = 0.01
    held_out = blr.fit(X, y, **settings, **given).leave_one_out(X, y, **given)
    for i in range(4):
        refit = blr.fit(X, y, **settings, **without(i, given))
        mean, _, high = refit.predict(X[[i]], offset=given["offset"][i], interval=0.9)
        loss = -stats.norm.logpdf(y[i], mean, (high - mean) / stats.norm.ppf(0.95))
        assert_allclose([held_out.prediction[[i]], held_out.log_loss[[i]]], [mean, loss], 1e-7)
    assert held_out.leverage[1] == held_out.influence[1] == 0  # Its weight is zero.


@pytest.mark.filterwarnings("ignore:y is overdispersed")  # The offset is left out.
def test_influence_is_cooks_distance():
    sm = pytest.importorskip("statsmodels.api")
    X, y, _ = rows("squared")
    ours = blr.fit(X, y, likelihood="squared", prior_precision=1e-9)
    held_out, theirs = ours.leave_one_out(X, y), sm.OLS(y, sm.add_constant(X)).fit().get_influence()
    assert_allclose(held_out.influence, theirs.cooks_distance[0], 1e-5)
    assert_allclose(held_out.leverage, theirs.hat_matrix_diag, 1e-7)
    assert_allclose(y - held_out.prediction, theirs.resid_press, 1e-6)
    std = np.sqrt(1 / ours.noise_precision / (1 - theirs.hat_matrix_diag))
    assert_allclose(held_out.log_loss, -stats.norm.logpdf(theirs.resid_press, 0, std), 1e-6)
    for name, family in ("poisson", sm.families.Poisson()), ("logistic", sm.families.Binomial()):
        X, y, _ = rows(name, 500)
        held_out = blr.fit(X, y, likelihood=name, prior_precision=1e-9).leave_one_out(X, y)
        cook = sm.GLM(y, sm.add_constant(X), family).fit().get_influence().cooks_distance[0]
        assert_allclose(held_out.influence, cook, atol=0.03 * cook.max())


def test_breast_cancer_agrees_with_refits():
    X, y = blr.datasets.breast_cancer()
    held_out = blr.fit(X, y, likelihood="logistic", prior_precision=1.0).leave_one_out(X, y)
    assert held_out.log_loss.mean() == pytest.approx(0.0746, rel=0.02)  # that of all 569 refits
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    for i in np.argsort(-held_out.influence)[:4]:
        settings = dict(likelihood="logistic", standardize=False, prior_precision=1.0)
        refit = blr.fit(np.delete(Z, i, 0), np.delete(y, i), **settings)
        assert held_out.prediction[i] == pytest.approx(refit.predict(Z[[i]])[0], abs=0.03)


DENSITIES = {
    "logistic": lambda y, f: stats.logistic.cdf((2 * y - 1) * f),
    "probit": lambda y, f: stats.norm.cdf((2 * y - 1) * f),
    "student_t": lambda y, f: stats.t.pdf(y - f, 4),
    "poisson": lambda y, f: stats.poisson.pmf(y, np.exp(f)),
    "negative_binomial": lambda y, f: stats.nbinom.pmf(y, 3, 3 / (3 + np.exp(f))),
    "binomial": lambda y, f: stats.binom.pmf(y[0], 5, stats.logistic.cdf(f)),
}
FIXED = {"student_t": {"scale": 1, "dof": 4}, "negative_binomial": {"size": 3}}


@pytest.mark.parametrize("family", ["full", "diagonal"])
@pytest.mark.parametrize("name", [*DENSITIES, "smoothed_hinge", "softmax"])
def test_every_likelihood_moves_as_a_refit_does(name, family):
    X, y, given = rows(name)
    settings = dict(likelihood=name, standardize=False, dispersion=FIXED.get(name), family=family)
    settings["prior_precision"] = 1.0
    posterior = blr.fit(X, y, **settings, **given)
    held_out = posterior.leave_one_out(X, y, **given)
    i = held_out.influence.argmax()
    refit, offset = blr.fit(X, y, **settings, **without(i, given)), given["offset"][[i]]
    before, after = (each.predict(X[[i]], offset=offset)[0] for each in (posterior, refit))
    assert abs(held_out.prediction[i] - after).max() < 0.25 * abs(before - after).max()
    if name in DENSITIES:
        x, z = np.append(X[i], 1), stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
        f = x @ refit.q.mean + offset + np.sqrt(x @ refit.q.covariance @ x) * z
        loss = -np.log(DENSITIES[name](y[i], f).mean())
        assert held_out.log_loss[i] == pytest.approx(loss, rel=0.05)
    if posterior.classes is not None:
        p = held_out.prediction
        p = p if p.ndim == 2 else np.c_[1 - p, p]
        assert_allclose(np.exp(-held_out.log_loss), p[np.arange(60), y], atol=1e-4)


@pytest.mark.parametrize("name", ["poisson", "softmax"])
def test_a_laplace_fit_moves_as_its_refit_does(name):
    X, y, given = rows(name)
    settings = dict(likelihood=name, standardize=False, method="laplace", prior_precision=1.0)
    posterior = blr.fit(X, y, **settings, **given)
    held_out = posterior.leave_one_out(X, y, **given)
    i = held_out.influence.argmax()
    refit, offset = blr.fit(X, y, **settings, **without(i, given)), given["offset"][[i]]
    before, after = (each.predict(X[[i]], offset=offset)[0] for each in (posterior, refit))
    assert abs(held_out.prediction[i] - after).max() < 0.25 * abs(before - after).max()


def test_a_frame_may_come_in_any_order_and_after_load(tmp_path):
    X, y, _ = rows("logistic")
    frame = pd.DataFrame({"dose": X[:, 0], "site": np.resize(list("abc"), 60)})
    y = np.array(["no", "yes"])[y]
    posterior = blr.fit(frame, y, likelihood="logistic")
    posterior.save(tmp_path / "p")
    turned = blr.Posterior.load(tmp_path / "p").leave_one_out(frame.iloc[::-1, ::-1], y[::-1])
    assert_allclose(np.array(turned)[:, ::-1], posterior.leave_one_out(frame, y), 1e-8)


def test_other_rows_and_networks_are_refused():
    X, y, given = rows("poisson")
    posterior = blr.fit(X, y, likelihood="poisson", **given)
    with pytest.raises(ValueError, match="had an offset"):
        posterior.leave_one_out(X, y)
    with pytest.raises(ValueError, match="these count 60"):
        posterior.leave_one_out(X, y, offset=given["offset"])
    for wrong in (X, y[::-1]), (1e3 * X, y):
        with pytest.raises(ValueError, match="miss the posterior"):
            posterior.leave_one_out(*wrong, **given)
    with pytest.warns(UserWarning, match="miss the posterior"):
        posterior.leave_one_out(X, y + 2 * (np.arange(60) == 0), **given)
    network = blr.fit(X, y, likelihood="poisson", model=blr.MLP([2, 2, 1]), **given)
    with pytest.raises(ValueError, match="needs a linear model"):
        network.leave_one_out(X, y)


def test_a_row_that_stands_alone_is_named():
    X, y, _ = rows("squared")
    X[:, 1] = np.arange(60) == 7
    posterior = blr.fit(X, y, likelihood="squared", prior_precision=1e-6)
    with pytest.warns(UserWarning, match="near or above 1 at row 7"):
        assert np.isfinite(posterior.leave_one_out(X, y)).all()
    posterior = blr.fit(X, y, likelihood="squared", prior_precision=1e-14)
    with pytest.warns(UserWarning, match="NaN"):
        held_out = posterior.leave_one_out(X, y)
    assert np.flatnonzero(np.isnan(held_out.log_loss)).tolist() == [7]
    ax = blr.plot.influence(held_out, ax=Figure().subplots())
    assert len(ax.collections[0].get_offsets()) == 59


def test_the_plot_names_the_most_influential_rows():
    X, y, _ = rows("squared")
    X[9], y[9] = (4, 0), 0
    held_out = blr.fit(X, y, likelihood="squared").leave_one_out(X, y)
    names = [f"${i}^$" for i in range(60)]
    ax = blr.plot.influence(held_out, top=2, names=names, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    assert len(ax.texts) == 2 and ax.texts[0].get_text() == "$9^$"
    assert ax.texts[0].xy == (held_out.leverage[9], held_out.log_loss[9])
    with pytest.raises(ValueError, match="each of the 60 rows"):
        blr.plot.influence(held_out, names=["a"])
