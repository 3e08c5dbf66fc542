"""Which optimisers commute with rotations.

Given the loss φ ↦ ℓ(Rᵀφ) and the start Rθ₀, such an optimiser visits Rθ₁, Rθ₂, … That holds for
a precision that is a multiple of I, or a full matrix. A learned diagonal is tied to the axes, and
commutes only with reordering and reflecting them.
"""

from functools import partial

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import special_ortho_group

import blr_ref as blr
from blr_ref import algorithms
from tests.algorithms.problem import DELTA, START, N, logistic

ROTATIONS = special_ortho_group.rvs(3, size=3, random_state=0)
SHUFFLE = np.array([[0, -1, 0], [0, 0, 1], [-1, 0, 0.0]])  # a rotation that takes axes to axes
NOISE = np.random.default_rng(1).normal(size=(4, 3))

COMMUTING = {
    "gradient_descent": {"precision": N},
    "sgd": {"precision": N, "batch_size": 4},
    "momentum": {"precision": N, "batch_size": 4},
    "sag": {"precision": N},
    "saga": {"precision": N},
    "newton": {},
}
DIAGONAL = {
    "adagrad": {},
    "rmsprop": {},
    "adam": {},
    "ogn": {},
    "vogn": {"n_samples": 0},
    "von": {"n_samples": 0},
    "vprop": {"n_samples": 0, "beta2": 0.8},
    "vadam": {"n_samples": 0, "beta2": 0.8},
}


def rotated(loss, R):
    return blr.Loss(
        lambda t: loss.value(R.T @ t),
        lambda t: R @ loss.gradient(R.T @ t),
        lambda t: R @ loss.hessian(R.T @ t) @ R.T,
        per_example_gradients=lambda t: loss.per_example_gradients(R.T @ t) @ R.T,
        prior_precision=DELTA,
    )


def gap(path, R):
    """How far the path of the rotated problem strays from the rotated path."""
    return np.abs(path(R) - path(np.eye(3)) @ R.T).max()


def optimiser_path(name, settings, R):
    optimiser, loss = getattr(algorithms, name), rotated(logistic(0.0), R)
    return optimiser(loss, R @ START, steps=30, rho=0.1, rng=0, **settings).history.means


@pytest.mark.parametrize("name", COMMUTING)
def test_an_isotropic_or_full_precision_commutes_with_rotations(name):
    path = partial(optimiser_path, name, COMMUTING[name])
    assert np.abs(path(np.eye(3))[-1] - START).max() > 0.1
    assert max(gap(path, R) for R in ROTATIONS) < 1e-12


@pytest.mark.parametrize("name", DIAGONAL)
def test_a_learned_diagonal_commutes_only_with_shuffling_the_axes(name):
    path = partial(optimiser_path, name, DIAGONAL[name])
    assert gap(path, SHUFFLE) < 1e-12
    assert min(gap(path, R) for R in ROTATIONS) > 1e-3


def test_a_fixed_precision_that_differs_between_axes_does_not_commute():
    path = partial(optimiser_path, "gradient_descent", {"precision": [N, 2 * N, 3 * N]})
    assert min(gap(path, R) for R in ROTATIONS) > 1e-3


def noisy_path(family, rule, curvature, R):
    """The rule with weight noise. Rε has the law of ε, so the rotated run may draw that."""

    def expectation(q):
        variances, axes = np.linalg.eigh(q.covariance)
        yield q.mean + NOISE @ R.T @ (axes * variances**0.5) @ axes.T, np.full(4, 1 / 4)

    q, loss = family(R @ START, precision=N), rotated(logistic(0.0), R)
    settings = {"expectation": expectation, "curvature": curvature, "rule": rule}
    return np.array([q.mean for q in blr.learn(q, loss, rho=0.1, steps=20, **settings)])


# A diagonal Gaussian with the second pair is IVON's core, which has no form without noise.
RULES = pytest.mark.parametrize(
    ("rule", "curvature"), [(blr.step, "hessian"), (blr.positive_step, "reparameterization")]
)


@RULES
@pytest.mark.parametrize("family", [blr.FixedGaussian, blr.Gaussian])
def test_with_weight_noise_isotropic_and_full_gaussians_commute(family, rule, curvature):
    path = partial(noisy_path, family, rule, curvature)
    assert max(gap(path, R) for R in ROTATIONS) < 1e-12


@RULES
def test_with_weight_noise_a_diagonal_gaussian_commutes_only_with_shuffles(rule, curvature):
    path = partial(noisy_path, blr.DiagonalGaussian, rule, curvature)
    assert gap(path, SHUFFLE) < 1e-12
    assert min(gap(path, R) for R in ROTATIONS) > 1e-3


@pytest.mark.parametrize(("name", "commutes"), [("momentum", True), ("adam", False)])
def test_rotating_a_networks_inputs_rotates_what_momentum_learns_but_not_adam(name, commutes):
    rng, model = np.random.default_rng(0), blr.MLP([3, 8, 1], activation="relu")
    X, unseen, start = rng.normal(size=(30, 3)), rng.normal(size=(50, 3)), model.init(rng)

    def predictions(R):
        y = np.linalg.norm(X, axis=1)
        risk = blr.Risk(model, X @ R.T, y, likelihood="squared", prior_precision=0.0)
        loss = blr.Loss(risk.value, risk.gradient)  # A plain loss needs no compilation.
        turned = block_diag(np.kron(R, np.eye(8)), np.eye(17)) @ start  # the first layer only
        q = getattr(algorithms, name)(loss, turned, steps=50, rho=0.02, precision=30).q
        return model(q.mean, unseen @ R.T)

    difference = np.abs(predictions(ROTATIONS[0]) - predictions(np.eye(3))).max()
    assert difference < 1e-12 if commutes else difference > 1e-2
