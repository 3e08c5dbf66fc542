"""What `fit` makes of priors, offsets, dispersions and own parts, and that all are saved."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import blr_ref as blr

rng = np.random.default_rng(0)
X = rng.normal([5.0, -300.0], [0.1, 40.0], (40, 2))
A, Z = np.column_stack([X, np.ones(40)]), (X - X.mean(axis=0)) / X.std(axis=0)
Y = 7 + Z @ [2.0, -1.0] + rng.normal(size=40)
COUNTS = rng.negative_binomial(3, 3 / (3 + np.exp(1 + Z[:, 0] / 2)))
M0, S0 = np.array([10.0, 0.0, -40.0]), np.array([[0.05, 0.1, 0], [0.1, 900, 0], [0, 0, 1e-3]])


class Noise(blr.Likelihood):
    def value(self, f, y):
        return ((f - y) ** 2 + np.log(2 * np.pi)) / 2

    def slope(self, f, y):
        return f - y

    def bend(self, f, y):
        return np.ones_like(f)


class Line(blr.Model):
    n_params, is_linear = 2, True

    def forward(self, theta, x):
        return theta[0] * x + theta[1], x

    def backward(self, theta, x, slopes):
        return np.array([slopes @ x, slopes.sum()])


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("S", [S0, np.diag(S0)], ids=["full", "diagonal"])
def test_a_prior_in_the_datas_units_gives_bayes_rule(S, standardize):
    prior = (blr.Gaussian if S.ndim == 2 else blr.DiagonalGaussian)(M0, precision=S)
    options = dict(prior=prior, noise_precision=2.0, standardize=standardize, offset=Z[:, 1])
    fit, S = blr.fit(X, Y, likelihood="squared", **options), S if S.ndim == 2 else np.diag(S)
    covariance, y = np.linalg.inv(S + 2 * A.T @ A), Y - Z[:, 1]
    np.testing.assert_allclose(fit.coefficients, covariance @ (S @ M0 + 2 * A.T @ y), rtol=1e-6)
    np.testing.assert_allclose(fit.coefficient_covariance, covariance, rtol=1e-6)
    marginal = stats.multivariate_normal(A @ M0, A @ np.linalg.solve(S, A.T) + np.eye(40) / 2)
    assert fit.elbo == pytest.approx(marginal.logpdf(y), abs=1e-5)


def test_under_a_flat_prior_the_intervals_are_students():
    fit = blr.fit(X[:6], Y[:6], likelihood="squared", prior_precision=1e-9)
    beta, (rss,), *_ = np.linalg.lstsq(A[:6], Y[:6])
    reach = stats.t.ppf(0.95, 3) * np.sqrt(rss / 3 * np.diag(np.linalg.inv(A[:6].T @ A[:6])))
    np.testing.assert_allclose(fit.intervals(0.9), [beta - reach, beta + reach], rtol=1e-4)


def test_a_wide_intercept_stays_wide_when_the_rest_is_learned():
    fit = blr.fit(X, COUNTS, likelihood="poisson", prior_precision="auto", wide_intercept=True)
    assert fit.prior_precision[0] == fit.prior_precision[1] != 1 and fit.prior_precision[2] == 1e-6
    assert fit.predict(X).sum() == pytest.approx(COUNTS.sum(), rel=1e-5)


def test_a_dispersion_is_held_in_the_datas_units():
    fit = blr.fit(X, 100 * Y, likelihood="student_t", dispersion={"scale": 80.0, "dof": 4})
    assert fit.dispersion == pytest.approx({"scale": 80.0, "dof": 4})


def test_a_users_parts_give_the_closed_form_and_pickle_but_do_not_save(tmp_path):
    fit = blr.fit(
        Z[:, 0], Y, likelihood=Noise(), model=Line(), standardize=False, prior_precision=1.0
    )
    design = np.column_stack([Z[:, 0], np.ones(40)])
    mean = np.linalg.solve(np.eye(2) + design.T @ design, design.T @ Y)
    np.testing.assert_allclose(fit.q.mean, mean, rtol=1e-6)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(fit)).predict([0.0, 1.0]), [mean[1], mean.sum()], rtol=1e-6
    )
    assert "theta[1]" in fit.summary()
    with pytest.raises(TypeError, match="pickle"):
        fit.save(tmp_path / "own.blr")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "likelihood, y",
    [
        ("squared", Y),
        ("student_t", Y),
        ("negative_binomial", COUNTS),
        ("probit", Y > 7),
        ("binomial", np.column_stack([COUNTS, COUNTS[::-1] + 1])),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_everything_survives_saving(likelihood, y, tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "colour": ["red", "green", "$$", "red"] * 10, "big": Y > 8})
    prior = blr.DiagonalGaussian(np.full(5, 0.1), precision=0.01)
    fit = blr.fit(frame, y, likelihood=likelihood, prior=prior, offset=Z[:, 1] / 9)
    fit.save(tmp_path / "fit.blr")
    loaded = blr.load(tmp_path / "fit.blr")
    assert loaded.summary() == fit.summary() and "colour[red]" in fit.summary()
    assert loaded.dispersion == fit.dispersion and loaded.fitted.facts == fit.fitted.facts
    np.testing.assert_array_equal(loaded.fitted.solution.prior.mean, fit.fitted.solution.prior.mean)
    np.testing.assert_array_equal(
        *(p.predict(frame, interval=0.9, offset=0.3) for p in (fit, loaded))
    )
    with pytest.raises(ValueError, match="offset=0"):
        loaded.predict(frame)


@pytest.mark.parametrize(
    "options, message",
    [
        (dict(prior=blr.Gaussian(M0, precision=1), wide_intercept=True), "Leave prior_precision"),
        (dict(prior=blr.Gaussian(M0[:2], precision=1)), "2 parameters, but the model has 3"),
        (
            dict(prior=blr.Gaussian(np.zeros(5), precision=1), model=blr.MLP([2, 1, 1])),
            "standardize=False",
        ),
        (dict(prior=1.0), "must be a Gaussian"),
        (dict(dispersion={"dof": 3}), "dof has no meaning.*'noise_precision'"),
    ],
)
def test_a_choice_that_makes_no_sense_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        blr.fit(X, Y, likelihood="squared", **options)


@pytest.mark.parametrize("likelihood", ["poisson", "negative_binomial"])
def test_an_exposure_without_its_logarithm_is_noticed(likelihood):
    rng = np.random.default_rng(1)
    exposure = rng.uniform(1, 10, 40)
    counts = rng.poisson(2 * exposure)
    with pytest.raises(ValueError, match=r"np.log\(exposure\)"):
        blr.fit(X, counts, likelihood=likelihood, offset=100 * exposure)
    with pytest.warns(UserWarning) as caught:
        blr.fit(X, counts, likelihood=likelihood, offset=exposure)
    assert "pass its logarithm" in str(caught[0].message)
    fit = blr.fit(X, counts, likelihood=likelihood, offset=np.log(exposure))
    assert fit.predict(X, offset=0).mean() == pytest.approx(2, rel=0.15)  # three standard errors


def test_trials_are_not_read_as_failures():
    with pytest.raises(ValueError, match="Subtract the successes"):
        blr.fit(X, pd.DataFrame({"hits": COUNTS, "trials": 40}), likelihood="binomial")


def test_a_users_wrong_derivative_or_impossible_target_is_named():
    class Wrong(Noise):
        def bend(self, f, y):
            return np.full_like(f, 2.0)

    class Positive(Noise):
        def value(self, f, y):
            return super().value(f, y) + np.log(y)

    with pytest.raises(ValueError, match="Wrong.bend is not the derivative of its slope"):
        blr.fit(X, (Y - 7) / 3, likelihood=Wrong())
    with pytest.raises(ValueError, match="not finite for y = 0.0, at row 3"):
        blr.fit(X, np.where(np.arange(40) == 3, 0.0, 1.0), likelihood=Positive())


def test_the_summary_points_out_columns_that_repeat_each_other():
    summary = blr.fit(X[:, [0, 1, 0]], Y, likelihood="squared", noise_precision=4.0).summary()
    assert "joint effect is clear: 'x0', 'x2'" in summary


def test_forgetting_weighted_rows_without_their_weights_is_refused(tmp_path):
    blr.fit(X, Y, likelihood="squared", sample_weight=2.0).save(tmp_path / "fit.blr")
    with pytest.raises(ValueError, match="the fit had weights"):
        blr.load(tmp_path / "fit.blr").forget(X[:5], Y[:5])
