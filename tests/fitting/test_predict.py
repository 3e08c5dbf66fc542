import numpy as np
import pytest
from scipy import special, stats

import blr_ref as blr
from blr_ref.algorithms.predict import predict
from blr_ref.problems import likelihoods as ours

X, OFFSET = np.array([[-1.0], [0.5], [4.0]]), np.array([0.3, -1.0, 0.5])
Q = blr.Gaussian([0.4, 1.0], precision=[[30.0, 5.0], [5.0, 10.0]])
DESIGN, TAILS = np.c_[X, np.ones(3)], (0.05, 0.95)
M, S = DESIGN @ Q.mean + OFFSET, np.sqrt(np.diag(DESIGN @ Q.covariance @ DESIGN.T))
Z = np.linspace(-9, 9, 6001)[:, None]
F, MASS = M + S * Z, special.softmax(-(Z[:, 0] ** 2) / 2)


class Line(blr.Model):
    n_params = 2

    def __init__(self, is_linear):
        self.is_linear = is_linear

    def forward(self, theta, X):
        return theta[0] * X[:, 0] + theta[1], X

    def backward(self, theta, X, slopes):
        return np.array([slopes @ X[:, 0], slopes.sum()])


class Own(blr.Likelihood):
    value = slope = None

    def __init__(self, mean=None):
        if mean:
            self.mean = mean


# A model and its error in a probability: that of quadrature, or 4 standard errors of 2,048 draws.
models = pytest.mark.parametrize(
    "model, error",
    [(blr.Linear(1), 1e-8), (blr.MLP([1, 1]), 1e-8), (Line(True), 1e-8), (Line(False), 0.02)],
)


@models
@pytest.mark.parametrize(
    "likelihood, law",
    [
        (ours.GaussianNoise(4.0), stats.norm(F, 0.5)),
        (ours.StudentT(0.5, 3.0), stats.t(3, F, 0.5)),
        (ours.StudentT(0.02, 1.5), stats.t(1.5, F, 0.02)),
        (ours.Poisson(), stats.poisson(np.exp(F))),
        (ours.NegativeBinomial(1.5), stats.nbinom(1.5, 1.5 / (1.5 + np.exp(F)))),
    ],
)
def test_an_interval_is_of_a_new_observation(model, error, likelihood, law):
    mean, *ends = predict(Q, model, likelihood, X, OFFSET, TAILS, np.inf)
    assert mean == pytest.approx(MASS @ law.mean(), rel=4 * error)
    for p, end in zip(TAILS, ends, strict=True):
        assert (MASS @ law.cdf(end) > p - error).all()
        assert (MASS @ law.cdf(end - likelihood.is_count) < p + error).all()


@models
@pytest.mark.parametrize(
    "likelihood, function",
    [
        (ours.Logistic(), special.expit),
        (ours.Binomial(), special.expit),
        (ours.Probit(), stats.norm.cdf),
        (Own(), lambda f: f),
        (Own(lambda f: np.exp(-f)), lambda f: np.exp(-f)),
        (Own(np.square), np.square),
    ],
)
def test_without_a_cdf_an_interval_is_of_the_prediction(model, error, likelihood, function):
    mean, *ends = predict(Q, model, likelihood, X, OFFSET, TAILS, np.inf)
    assert mean == pytest.approx(MASS @ function(F), rel=4 * error)
    for p, end in zip(TAILS, ends, strict=True):  # One step of the grid holds up to 0.0012.
        assert MASS @ (function(F) <= end) == pytest.approx([p] * 3, abs=error + 0.0025)


@pytest.mark.parametrize("model, error", [(blr.Linear(1), 1e-12), (Line(False), 0.15)])
def test_a_learned_noise_level_gives_students_t(model, error):
    _, *ends = predict(Q, model, ours.GaussianNoise(4.0), X, OFFSET, TAILS, 3.0)
    exact = stats.t(3, M, np.hypot(S, 0.5)).interval(0.9)
    assert np.array(ends) == pytest.approx(np.array(exact), abs=error)


def test_a_softmax_takes_an_offset_for_each_class():
    q, offset = (
        blr.DiagonalGaussian(np.zeros(6), precision=1e12),
        np.arange(9.0).reshape(3, 3) ** 0.5,
    )
    result = predict(q, blr.Linear(1, 3), ours.Softmax(), X, offset, TAILS, np.inf)
    assert result == pytest.approx(np.array([special.softmax(offset, axis=1)] * 3), abs=1e-5)
