"""Parts as a student would write them."""

import numpy as np
from scipy.special import expit, log_ndtr, log_softmax, softmax
from scipy.stats import norm

import blr_ref as blr

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, 24)
LABELS = (np.sin(2 * X) + 0.5 * RNG.normal(size=24) > 0).astype(int)
TARGETS = 2 * np.exp(-0.5 * X) + 0.3 * RNG.normal(size=24)
PLANE = RNG.normal(size=(24, 2))
WORDS = np.array(["ash", "elm", "oak"])[RNG.integers(3, size=24)]


class Probit(blr.Likelihood):
    def value(self, f, y):
        return -log_ndtr((2 * y - 1) * f)

    def slope(self, f, y):
        z = (2 * y - 1) * f
        return (1 - 2 * y) * np.exp(-z * z / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)

    def bend(self, f, y):
        slope = Probit.slope(self, f, y)
        return slope * (slope - f)


class Cauchy(blr.Likelihood):
    """It bends downward far from y."""

    def value(self, f, y):
        return np.log(np.pi * (1 + (f - y) ** 2))

    def slope(self, f, y):
        return 2 * (f - y) / (1 + (f - y) ** 2)

    def bend(self, f, y):
        return 2 * (1 - (f - y) ** 2) / (1 + (f - y) ** 2) ** 2


class Normal(blr.Likelihood):
    """Of one output, or of several that do not interact."""

    def value(self, f, y):
        return -norm.logpdf(y, f).reshape(len(f), -1).sum(axis=1)

    def slope(self, f, y):
        return f - y

    def bend(self, f, y):
        return np.ones_like(f)


class NoBend(blr.Likelihood):
    value, slope = Normal.value, Normal.slope


class Trees(blr.Likelihood):
    """A softmax whose labels are text."""

    names = np.array(["ash", "elm", "oak"])

    def value(self, f, y):
        return -log_softmax(f, axis=1)[y[:, None] == self.names]

    def slope(self, f, y):
        return softmax(f, axis=1) - (y[:, None] == self.names)

    def bend(self, f, y):
        return np.array([np.diag(p) - np.outer(p, p) for p in softmax(f, axis=1)])


class RBF(blr.Model):
    n_params, is_linear, centres = 3, True, np.array([-1.0, 0.0, 1.0])

    def forward(self, theta, X):
        features = np.exp(-((X[:, None] - self.centres) ** 2))
        return features @ theta, features

    def backward(self, theta, features, slopes):
        return slopes @ features


class Decay(blr.Model):
    n_params = 2

    def forward(self, theta, X):
        shape = np.exp(-theta[1] * X)
        return theta[0] * shape, (X, shape)

    def backward(self, theta, tape, slopes):
        X, shape = tape
        return np.array([slopes @ shape, -theta[0] * slopes @ (X * shape)])


class Waves(blr.Model):
    """fₖ = sin(xᵀθₖ), for each of K outputs."""

    def __init__(self, K):
        self.n_params = 2 * K

    def forward(self, theta, X):
        z = X @ theta.reshape(2, -1)
        return np.sin(z), (X, z)

    def backward(self, theta, tape, slopes):
        X, z = tape
        return (X.T @ (slopes * np.cos(z))).ravel()


class Sigmoid:
    def value(self, z):
        return expit(z)

    def slope(self, z, a):
        return a * (1 - a)


class BentSigmoid(Sigmoid):
    def bend(self, z, a):
        return a * (1 - a) * (1 - 2 * a)


def changed(part, **methods):
    """A subclass with other methods or attributes."""
    return type(part.__name__, (part,), methods)


def gaussian_prior(family, d):
    root = np.random.default_rng(1).normal(size=(d, d)) / d
    S = root @ root.T + 2 * np.eye(d)
    diagonal = family is blr.DiagonalGaussian
    return family(np.linspace(0.6, -0.3, d), precision=np.diag(S) if diagonal else S)


CASES = {
    "probit on bumps": (RBF(), X, LABELS, Probit()),
    "decay": (Decay(), X, TARGETS, Normal()),
    "text labels": (Waves(3), PLANE, WORDS, Trees()),
    "two columns": (Waves(2), PLANE, np.sin(PLANE), Normal()),
    "sigmoid": (blr.MLP([1, 2, 1], activation=Sigmoid()), X, LABELS, Probit()),
    "bent sigmoid": (blr.MLP([1, 2, 1], activation=BentSigmoid()), X, LABELS, Probit()),
}


def risk_of(case, **options):
    model, X, y, likelihood = CASES[case]
    prior = gaussian_prior(blr.Gaussian, model.n_params)
    return blr.Risk(model, X, y, likelihood=likelihood, prior=prior, **options)
