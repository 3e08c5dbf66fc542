"""Fitting |x| from points on 1 ≤ |x| ≤ 2 with a shallow ReLU network, by ten optimisers.

The objective is half the mean squared error plus λ times `weight_norm`. The slope must climb
from −1 to 1 across the gap, so every convex interpolant has the least semi-norm, 2.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

import blr_ref as blr
from blr_ref._base.types import Array

X = np.concatenate([np.linspace(-2, -1, 15), np.linspace(1, 2, 15)])
Y = np.abs(X)


@dataclass(frozen=True)
class Training:
    steps: int = 10_000  # GD and SGD take twice as many
    rate: float = 0.01  # of GD, SGD, momentum and weight noise, for the mean loss
    adam_rate: float = 0.002
    rmsprop_rate: float = 0.002  # Adam's
    adagrad_rate: float = 0.1  # Adam's times √steps/2, so that a steady gradient takes both as far
    batch_size: int = 8  # SGD's; the rest see all the data
    iterations: int = 500  # L-BFGS's limit
    noise: float = 0.03  # the fixed standard deviation of every parameter
    newton_rate: float = 0.5  # over the width, since all the units correct the same residual
    likelihood_weight: float = 1e4  # of OGN and VOGN: one over the variance of the targets' noise
    prior_precision: float = 30.0  # theirs too, so that an idle unit has a finite variance


def network(width: int) -> blr.MLP:
    return blr.MLP([1, width, 1], activation="relu")


def slope_variation(model: blr.MLP, theta: Array) -> float:
    """The total variation of f′ on (−2, 2), exactly: the slope jumps by a|w| at x = −b/w.

    A grid would miss kinks that cancel within a cell, and so flatter wide networks.
    """
    w, b, a = theta[:-1].reshape(3, model.sizes[1])
    inside = np.abs(b) < X.max() * np.abs(w)
    _, kink = np.unique(b[inside] / w[inside], return_inverse=True)
    return float(np.abs(np.bincount(kink, (a * np.abs(w))[inside])).sum())


def train(
    optimiser: str,
    model: blr.MLP,
    start: Array,
    decay: float,
    t: Training,
    rng: np.random.Generator,
) -> Array:
    """The final weights or, for the rule's optimisers, the mean of q."""
    n, width = len(X), model.sizes[1]
    penalty = n * decay * model.is_weight
    risk = blr.Risk(model, X, Y, likelihood="squared", prior_precision=penalty)
    if optimiser == "L-BFGS":
        options = {"maxiter": t.iterations, "ftol": 0.0, "gtol": 1e-6}
        return minimize(risk.value, start, jac=risk.gradient, method="L-BFGS-B", options=options).x
    if optimiser in ("OGN", "VOGN"):
        prior = t.prior_precision + t.likelihood_weight * penalty
        risk = blr.Risk(
            model, X, Y, likelihood="squared", prior_precision=prior, weight=t.likelihood_weight
        )
    newton: dict[str, Any] = {
        "precision": n * t.likelihood_weight,
        "beta2": 0.99,
        "curvature": "gauss_newton",
    }
    fixed = t.noise**-2  # The learning rate for the mean loss is ρN over the precision.
    recipes: dict[str, tuple[Any, float]] = {
        "GD": (partial(blr.algorithms.gradient_descent, precision=n), t.rate),
        "SGD": (partial(blr.algorithms.sgd, precision=n, batch_size=t.batch_size), t.rate),
        "momentum": (partial(blr.algorithms.momentum, precision=n), t.rate),
        "Adam": (blr.algorithms.adam, t.adam_rate),
        "RMSprop": (blr.algorithms.rmsprop, t.rmsprop_rate),
        "AdaGrad": (blr.algorithms.adagrad, t.adagrad_rate),
        "weight noise": (
            partial(blr.algorithms.momentum, precision=fixed, n_samples=1),
            t.rate * fixed / n,
        ),
        "OGN": (partial(blr.algorithms.ogn, **newton), t.newton_rate / width),
        "VOGN": (partial(blr.algorithms.vogn, **newton), t.newton_rate / width),
    }
    algorithm, rate = recipes[optimiser]
    steps = 2 * t.steps if optimiser in ("GD", "SGD") else t.steps

    def rho(step: int) -> float:
        """Constant, then falling to zero over the last fifth, so that noisy runs settle."""
        return rate * min(1.0, 5 * (1 - step / steps))

    return algorithm(risk, start, steps=steps, rho=rho, rng=rng, records=1).q.mean
