"""A precision that goes astray is reported, and the remedy in the report works."""

import re

import numpy as np
import pytest
from scipy.optimize import minimize

import blr_ref as blr
from blr_ref.algorithms import ivon, vadam, vogn, von, vprop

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


@pytest.mark.parametrize("optimiser", [ivon, vadam, vprop])
def test_a_runaway_precision_warns_and_a_start_at_the_minimum_cures_it(optimiser):
    with pytest.warns(UserWarning, match="far too narrow.*scipy.optimize.minimize"):
        q = optimiser(RAW, np.zeros(5), records=1, **RUN).q
    assert (q.std[:-1] < STD / 100).all()
    _from_a_minimum(optimiser)


def test_von_with_steins_estimate_fails_there_with_the_same_remedy():
    with pytest.raises(blr.DomainError, match="start from a minimum"):
        von(RAW, np.zeros(5), curvature="reparameterization", **RUN)
    _from_a_minimum(von, curvature="reparameterization")


def test_one_runaway_among_sound_parameters_warns():
    centre = np.append(np.zeros(9), 1e5)
    bowl = blr.Loss(lambda t: (t - centre) @ (t - centre) / 2, lambda t: t - centre)
    with pytest.warns(UserWarning, match="far too narrow"):
        q = ivon(bowl, np.zeros(10), **RUN).q
    assert q.std[-1] < 0.1 and (q.std[:-1] > 0.8).all()


def test_a_first_precision_that_lingers_warns_and_a_lower_one_cures_it():
    wide = blr.Loss(lambda t: 1e-8 * t @ t / 2, lambda t: 1e-8 * t)
    with pytest.warns(UserWarning, match="remembers its first value. Pass a lower precision"):
        ivon(wide, [0.0], **RUN)
    assert ivon(wide, [0.0], precision=1e-6, **RUN).q.std == pytest.approx(1e4, rel=0.2)


def test_squares_of_large_residuals_warn_and_ivon_cures_it():
    y = np.tile([-10.0, 10.0], 10)
    loss = blr.Loss(
        lambda t: ((t - y) ** 2).sum() / 2,
        lambda t: (t - y).sum(),
        per_example_gradients=lambda t: (t - y)[:, None],
    )
    with pytest.warns(UserWarning, match="use ivon"):
        vogn(loss, [0.0], **RUN)
    assert ivon(loss, [0.0], **RUN).q.precision == pytest.approx(20, rel=0.3)


def test_a_beta2_that_undoes_the_fit_warns_and_the_named_one_keeps_the_accuracy():
    images, digits = blr.datasets.digits()
    train, test = np.split(np.random.default_rng(0).permutation(5000), [4000])
    model = blr.MLP([196, 32, 10])
    risk = blr.Risk(model, images[train], digits[train], likelihood="softmax")

    def accuracy(**options):
        settings = dict(steps=6000, rho=0.02, precision=401, batch_size=50, rng=0)
        q = ivon(risk, model.init(0), **settings, **options).q
        return np.mean(model(q.mean, images[test]).argmax(axis=1) == digits[test])

    with pytest.warns(UserWarning, match="has got worse") as caught:
        assert accuracy() < 0.88
    assert accuracy(beta2=float(re.search(r"beta2=([\d.]+)", str(caught[0].message))[1])) > 0.91
