"""A precision that goes astray is reported, and the remedy in the report works."""

from functools import partial

import numpy as np
import pytest
from scipy.optimize import minimize

import blr_ref as blr
from blr_ref.algorithms import ivon, ogn, slang, vadam, vogn, von, vprop

pytestmark = pytest.mark.filterwarnings("error")
RUN = dict(steps=5000, rho=0.01, rng=0)
_rng = np.random.default_rng(0)
X = np.column_stack([np.ones(46), _rng.gamma(4, 0.5, size=(46, 3))])
Y = X @ [-700, 200, 400, 300] + 280 * _rng.normal(size=46)
FITTED, (SQUARES,), *_ = np.linalg.lstsq(X, Y)
STD = np.sqrt(SQUARES / 42 / (X * X).sum(axis=0))  # of the best diagonal Gaussian


def _value(t):
    r = Y - X @ t[:-1]
    return r @ r / 2 * np.exp(-2 * t[-1]) + 45 * t[-1]


def _gradient(t):
    r, w = Y - X @ t[:-1], np.exp(-2 * t[-1])
    return np.append(-w * r @ X, 45 - w * r @ r)


RAW = blr.Loss(_value, _gradient)  # a regression in its own units, and the log of its noise


def _from_a_minimum(optimiser, **options):
    start = minimize(RAW.value, np.zeros(5), jac=RAW.gradient).x
    q = optimiser(RAW, start, **RUN, **options).q
    assert (abs(q.mean[:-1] - FITTED) < STD).all()
    assert (abs(np.log(q.std[:-1] / STD)) < np.log(2)).all()


@pytest.mark.parametrize("optimiser", [partial(ivon, beta2=0.998), vadam, vprop])
def test_a_runaway_precision_is_refused_and_a_start_at_the_minimum_cures_it(optimiser):
    with pytest.raises(blr.DomainError, match="far too narrow.*scipy.optimize.minimize") as error:
        optimiser(RAW, np.zeros(5), records=1, **RUN)
    assert (error.value.last.std[:-1] < STD / 100).all()
    _from_a_minimum(optimiser)


def test_ivons_default_warns_until_it_has_crossed_the_plateau():
    with pytest.warns(UserWarning, match="has not converged.*Take more steps"):
        ivon(RAW, np.zeros(5), steps=1000, rho=0.01, rng=0)
    q = ivon(RAW, np.zeros(5), steps=20_000, rho=0.01, rng=0).q
    assert (abs(q.mean[:-1] - FITTED) < 2 * STD).all()
    assert q.std[:-1] == pytest.approx(STD, rel=0.2)


def test_von_with_steins_estimate_fails_there_with_the_same_remedy():
    with pytest.raises(blr.DomainError, match="start from a minimum"):
        von(RAW, np.zeros(5), curvature="reparameterization", **RUN)
    _from_a_minimum(von, curvature="reparameterization")


def test_one_runaway_among_sound_parameters_is_refused():
    centre = np.append(np.zeros(9), 1e5)
    bowl = blr.Loss(lambda t: (t - centre) @ (t - centre) / 2, lambda t: t - centre)
    with pytest.raises(blr.DomainError, match="far too narrow") as error:
        ivon(bowl, np.zeros(10), beta2=0.998, **RUN)
    assert error.value.last.std[-1] < 0.1 and (error.value.last.std[:-1] > 0.8).all()


def test_a_first_precision_that_lingers_warns_and_a_lower_one_cures_it():
    wide = blr.Loss(lambda t: 1e-8 * t @ t / 2, lambda t: 1e-8 * t)
    with pytest.warns(UserWarning, match="left over from the start. Pass a lower precision"):
        ivon(wide, [0.0], beta2=0.998, **RUN)
    for options in {}, dict(beta2=0.998, precision=1e-6):
        assert ivon(wide, [0.0], **options, **RUN).q.std == pytest.approx(1e4, rel=0.2)


@pytest.mark.parametrize("optimiser", [von, vogn, ogn, partial(slang, rank=1)])
def test_a_start_that_is_returned_as_the_answer_warns(optimiser):
    bowl = blr.Risk(blr.Linear(1), [1, 1, -1, -1], [1, -1, 1, -1], likelihood="squared")
    options = dict(steps=100, precision=60.0, rng=0)
    with pytest.warns(UserWarning, match="starting precision still has weight 0.90.*raise rho"):
        optimiser(bowl, [0.0, 0.0], rho=0.001, **options)
    assert optimiser(bowl, [0.0, 0.0], rho=0.1, **options).q.std == pytest.approx(5**-0.5, rel=0.3)


@pytest.mark.parametrize("n, size", [(5000, 1), (500, 100)])
def test_ivons_default_finds_the_best_diagonal_gaussian_of_a_regression(n, size):
    rng = np.random.default_rng(0)
    A = np.c_[rng.normal(size=(n, 5)), np.ones(n)]
    y = size * A[:, :5] @ np.linspace(-1, 1, 5) + rng.normal(size=n)
    S = A.T @ A + np.eye(6)
    mean, std = np.linalg.solve(S, A.T @ y), np.diag(S) ** -0.5
    risk = blr.Risk(blr.Linear(5), A[:, :5], y, likelihood="squared")
    q = ivon(risk, np.zeros(6), steps=2000, rho=0.01, batch_size=32, rng=2).q
    assert q.std == pytest.approx(std, rel=0.1)
    wander = (0.01 * n / 32 / 2) ** 0.5  # of the mean at a constant rho, in units of std
    assert (abs(q.mean - mean) < 4 * wander * std).all()


def test_squares_of_large_residuals_are_refused_and_ivon_cures_it():
    y = np.tile([-10.0, 10.0], 10)
    loss = blr.Loss(
        lambda t: ((t - y) ** 2).sum() / 2,
        lambda t: (t - y).sum(),
        per_example_gradients=lambda t: (t - y)[:, None],
    )
    with pytest.raises(blr.DomainError, match="use ivon"):
        vogn(loss, [0.0], **RUN)
    assert ivon(loss, [0.0], **RUN).q.precision == pytest.approx(20, rel=0.3)


def test_a_beta2_that_undoes_a_networks_fit_warns_and_the_default_keeps_the_accuracy():
    images, digits = blr.datasets.digits()
    train, test = np.split(np.random.default_rng(0).permutation(5000), [4000])
    model = blr.MLP([196, 32, 10], activation="relu")
    risk = blr.Risk(model, images[train], digits[train], likelihood="softmax")

    def accuracy(**options):
        q = ivon(risk, model.init(0), steps=1500, rho=0.05, batch_size=32, rng=0, **options).q
        return np.mean(model(q.mean, images[test]).argmax(axis=1) == digits[test])

    with pytest.warns(UserWarning, match="has got worse"):
        assert accuracy(beta2=1 - 10 / 1500) < 0.82
    assert accuracy() > 0.88


def test_correlated_columns_far_from_rest_are_reported_and_arrive_from_a_minimum():
    X, y = pytest.importorskip("sklearn.datasets").load_diabetes(return_X_y=True)
    risk = blr.Risk(blr.Linear(10), 21 * X, y, likelihood="squared", prior_precision=1.0)
    with pytest.warns(UserWarning, match="not converged.*from a minimum"):
        ivon(risk, np.zeros(11), steps=2000, rho=0.01, rng=0)
    start = minimize(risk.value, np.zeros(11), jac=risk.gradient).x
    q, A = ivon(risk, start, steps=2000, rho=0.01, rng=0).q, np.c_[21 * X, np.ones(len(X))]
    assert (abs(q.mean - np.linalg.solve(A.T @ A + np.eye(11), A.T @ y)) < q.std).all()
