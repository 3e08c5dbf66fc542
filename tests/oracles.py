"""Finite differences, and losses written out by hand. No formula here comes from the library."""

import numpy as np
from scipy.special import expit

import blr_ref as blr
from blr_ref._base.noise import Stream

LIKELIHOODS = ["squared", "logistic", "smoothed_hinge", "softmax", "poisson"]
MEAN = np.array([0.4, -0.7, 0.2])
PRECISION = np.array([[6.0, 1.5, -1.0], [1.5, 5.0, 0.8], [-1.0, 0.8, 8.0]])
GAUSSIANS = ["fixed", "diagonal", "full"]


def gaussian(name, d=3):
    m, S = MEAN[:d], PRECISION[:d, :d]
    if name == "diagonal":
        return blr.DiagonalGaussian(m, precision=np.diag(S))
    return {"fixed": blr.FixedGaussian, "full": blr.Gaussian}[name](m, precision=S)


def assert_close(actual, expected, tolerance):
    """No error exceeds `tolerance` times the largest expected entry, or 1 if all are zero."""
    assert np.shape(actual) == np.shape(expected)
    atol = tolerance * (np.abs(expected).max() or 1.0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol, equal_nan=False)


def derivative(f, x, h=1e-4):
    """Central differences of fourth order. The last axis runs over x."""
    columns = [
        (8 * (f(x + e) - f(x - e)) - (f(x + 2 * e) - f(x - 2 * e))) / (12 * h)
        for e in h * np.eye(len(x))
    ]
    return np.stack(columns, axis=-1)


def examples(likelihood, n, n_features, n_outputs=1, seed=0):
    """Random inputs, and targets that suit the likelihood."""
    rng = np.random.default_rng(seed)
    X, shape = rng.normal(size=(n, n_features)), (n,) if n_outputs == 1 else (n, n_outputs)
    if likelihood == "squared":
        return X, rng.normal(size=shape)
    if likelihood == "poisson":
        return X, rng.poisson(2.0, size=shape)
    if likelihood == "softmax":
        return X, rng.integers(n_outputs, size=n)
    return X, rng.choice([-1.0, 1.0], size=shape)


def random_risk(model, likelihood, n=12, **options):
    X, y = examples(likelihood, n, model.sizes[0], model.sizes[-1])
    return blr.Risk(model, X, y, likelihood=likelihood, **options)


def as_plain_loss(risk):
    """The same problem as Python functions, which no kernel can reach."""
    delta = risk.prior_precision * np.ones(risk.model.n_params)
    return blr.Loss(
        lambda t: risk.value(t) - delta @ t**2 / 2,
        lambda t: risk.gradient(t) - delta * t,
        lambda t: risk.hessian(t) - np.diag(delta),
        gauss_newton=lambda t: risk.gauss_newton(t) - np.diag(delta),
        per_example_gradients=risk.per_example_gradients,
        prior_precision=delta,
    )


def quadratic(Q, b):
    """θᵀQθ/2 − bᵀθ."""
    Q, b = np.array(Q, float), np.array(b, float)
    return blr.Loss(lambda t: t @ Q @ t / 2 - b @ t, lambda t: Q @ t - b, lambda t: Q)


def _ridge_sum(d, value, slope, bend):
    """Σᵢ φ(aᵢᵀθ) + ‖θ‖²/4, which couples all coordinates."""
    A = np.random.default_rng(d).uniform(-1, 1, size=(5, d))
    return blr.Loss(
        lambda t: value(A @ t).sum(),
        lambda t: slope(A @ t) @ A,
        lambda t: (A.T * bend(A @ t)) @ A,
        prior_precision=0.5,
    )


def softplus(d):
    return _ridge_sum(d, lambda z: np.logaddexp(0, z), expit, lambda z: expit(z) * expit(-z))


def quartic(d):
    return _ridge_sum(
        d, lambda z: z**4 - z**3, lambda z: 4 * z**3 - 3 * z**2, lambda z: 12 * z**2 - 6 * z
    )


def waves(d):
    return _ridge_sum(
        d, lambda z: np.sin(2 * z), lambda z: 2 * np.cos(2 * z), lambda z: -4 * np.sin(2 * z)
    )


def loops_samples(n_samples, rng):
    """The samples that a named algorithm draws, as an expectation. Call it after `minibatches`."""
    stream = Stream(rng)

    def expectation(q):
        noise = np.array([stream.normal(q.mean.size) for _ in range(n_samples)])
        yield q.mean + q.std * noise, np.full(n_samples, 1 / n_samples)

    return expectation
