"""Faults that users meet in other libraries, each as a small input with its right outcome.

Others of the kind are tested beside their code:

- a default that never learns the curvature, and a trace for porters: algorithms/test_variational
- sum or mean: test_a_mean_loss_with_its_n_gives_the_posterior_of_the_sum
- a step that leaves the family: test_rule
- Laplace at a saddle: algorithms/test_laplace
- NoisyNet's noise, the time limit and CartPole's bounds: rl/
- a read-only install: test_kernels_run_where_no_cache_can_be_written
"""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

import blr_ref as blr
from blr_ref.algorithms import adam, gradient_descent, momentum, newton, sag, saga, sgd

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
F = X @ [1.0, -1.0, 0.5]
TARGETS = {
    "squared": F + RNG.normal(size=60),
    "logistic": (LABELS := (F + RNG.logistic(size=60) > 0).astype(int)),
    "smoothed_hinge": LABELS,
    "poisson": RNG.poisson(np.exp(F)),
    "softmax": np.digitize(F + RNG.logistic(size=60), [-1, 1]),
}
RAW, START = X * [1, 1e4, 1], np.zeros(4)


def logistic(inputs, **options):
    return blr.Risk(blr.Linear(inputs.shape[1]), inputs, LABELS, likelihood="logistic", **options)


# A solver stalls on raw features.


@pytest.mark.parametrize("optimiser", [gradient_descent, sgd, sag, saga, momentum])
def test_a_run_stalled_by_one_large_column_says_so(optimiser):
    risk = logistic(RAW)
    with pytest.warns(UserWarning, match="not converged.*column 1 .*Standardise") as caught:
        result = optimiser(risk, START, steps=5000, rho=1e-11, rng=0)
    assert caught[0].filename == __file__
    assert result.history.losses[-1] > newton(risk, START, steps=20).history.losses[-1] + 5


@pytest.mark.parametrize("optimiser", [gradient_descent, sag, saga, adam])
@pytest.mark.parametrize(
    "inputs, prior",
    [(RAW, 1), (X * 1e4, 1), (X + [0, 1e4, 0], 1), (X * [1, 1e-4, 1], 0)],
    ids=["one large", "all large", "offset", "one small"],
)
def test_at_any_rho_a_run_reaches_newtons_optimum_or_complains(optimiser, inputs, prior):
    risk = logistic(inputs, prior_precision=prior)
    best = newton(risk, START, steps=20).history.losses[-1]
    for rho in 10.0 ** np.arange(-12, 0):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                result = optimiser(risk, START, steps=2000, rho=rho, rng=0)
            except blr.DomainError:
                continue
        warned = any("not converged" in str(warning.message) for warning in caught)
        assert warned or result.history.losses[-1] < best + 0.1


@pytest.mark.parametrize("sizes", [[3, 3], [3, 4, 3], [3, 40, 3]])
def test_a_stall_is_noticed_with_several_outputs_and_in_networks(sizes):
    model = blr.MLP(sizes)
    risk = blr.Risk(model, RAW, TARGETS["softmax"], likelihood="softmax")
    with pytest.warns(UserWarning, match="not converged.*column 1"):
        gradient_descent(risk, model.init(0) / 1e4, steps=100, rho=1e-10)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("optimiser", [gradient_descent, sag, saga])
def test_a_precision_that_matches_the_columns_reaches_newtons_optimum(optimiser):
    risk, precision = logistic(RAW), np.append((RAW**2).sum(axis=0), 60)
    result = optimiser(risk, START, steps=20000, rho=0.05, precision=precision, rng=0)
    assert_allclose(result.q.mean, newton(risk, START, steps=20).q.mean, rtol=1e-6)


@pytest.mark.filterwarnings("error")
def test_short_runs_on_even_columns_and_finished_runs_on_raw_ones_are_quiet():
    sag(logistic(X), START, steps=3, rho=1e-3, rng=0)
    sag(logistic(X * [1, 0, 20]), START, steps=3, rho=1e-5, rng=0)
    optimum = newton(logistic(RAW), START, steps=20).q.mean
    gradient_descent(logistic(RAW), optimum, steps=10, rho=1e-10)


# The rest concern `fit`.


def test_fit_reaches_the_same_posterior_on_raw_features():
    """The prior is rescaled with the column, so that only the units differ."""
    options = {"likelihood": "logistic", "standardize": False}
    raw = blr.fit(RAW, LABELS, prior_precision=[1, 1e8, 1, 1], **options)
    assert raw.converged
    usual = blr.fit(X, LABELS, prior_precision=1.0, **options)
    assert_allclose(raw.q.mean * [1, 1e4, 1, 1], usual.q.mean, atol=1e-4)


@pytest.mark.parametrize("likelihood", ["logistic", "softmax"])
def test_fit_says_when_it_has_not_converged(likelihood):
    with pytest.warns(UserWarning, match="not converged"):
        fit = blr.fit(X, TARGETS[likelihood], likelihood=likelihood, prior_precision=1.0, steps=2)
    assert not fit.converged


def test_fit_stays_in_the_family_where_the_loss_curves_downward():
    """With hidden units near zero the loss is a double well, as (θ² − 1)² is."""
    model, y = blr.MLP([3, 2, 1]), TARGETS["squared"]
    risk = blr.Risk(model, X, y, likelihood="squared")
    assert np.linalg.eigvalsh(risk.hessian(np.zeros(model.n_params))).min() < -1
    posterior = blr.fit(X, y, likelihood="squared", model=model, noise_precision=1.0)
    assert np.linalg.eigvalsh(posterior.q.precision).min() > 0
    assert np.mean((posterior.predict(X) - y) ** 2) < 0.6 * y.var()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_bad_cell_is_named_by_row_and_column(bad):
    spoilt, posterior = X.copy(), blr.fit(X, LABELS, likelihood="logistic")
    spoilt[17, 2] = bad
    for call in (logistic, posterior.predict, lambda X: blr.fit(X, LABELS, likelihood="logistic")):
        with pytest.raises(ValueError, match="(?=.*row 17)(?=.*column 2)"):
            call(spoilt)


@pytest.mark.parametrize("family", ["full", "diagonal"])
@pytest.mark.parametrize("likelihood", TARGETS)
def test_weights_equal_repeated_rows(likelihood, family):
    y, weight = TARGETS[likelihood], np.tile([1, 1, 50], 20)
    options = {"likelihood": likelihood, "family": family}
    weighted = blr.fit(X, y, sample_weight=weight, **options)
    repeated = blr.fit(X.repeat(weight, axis=0), y.repeat(weight), **options)
    assert_allclose(weighted.predict(X), repeated.predict(X), rtol=1e-4, atol=1e-6)
    assert_allclose(weighted.q.std, repeated.q.std, rtol=1e-4)
    assert weighted.elbo == pytest.approx(repeated.elbo)


@pytest.mark.parametrize("likelihood", ["logistic", "smoothed_hinge"])
@pytest.mark.parametrize("coding", [(-1, 1), (1, 2), (False, True), ("no", "yes")])
def test_every_coding_of_the_labels_gives_one_fit(likelihood, coding):
    usual = blr.fit(X, LABELS, likelihood=likelihood)
    recoded = blr.fit(X, np.array(coding)[LABELS], likelihood=likelihood)
    assert_allclose(recoded.coefficients, usual.coefficients, rtol=1e-12)
    assert list(recoded.predict_label(X)) == [coding[int(k)] for k in usual.predict_label(X)]


@pytest.mark.parametrize("standardize", [False, True])
def test_the_elbo_of_a_conjugate_model_is_its_log_evidence(standardize):
    inputs, y = 3 * X + 2, 7 * TARGETS["squared"] + 40
    options = {"prior_precision": 0.5, "noise_precision": 0.02, "standardize": standardize}
    posterior = blr.fit(inputs, y, likelihood="squared", **options)
    center, scale = (y.mean(), y.std()) if standardize else (0.0, 1.0)
    design = np.c_[(X - X.mean(axis=0)) / X.std(axis=0) if standardize else inputs, np.ones(60)]
    covariance = scale**2 * design @ design.T / 0.5 + np.eye(60) / 0.02
    evidence = multivariate_normal(np.full(60, center), covariance).logpdf(y)
    assert posterior.elbo == pytest.approx(evidence, abs=1e-6)
