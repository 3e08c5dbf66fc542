"""A solution to problem set 3."""

from typing import NamedTuple

import numpy as np

import blr_ref as blr


def natural_gradient(m, g, h):
    """C1. ∇_μ E[ℓ] for q = N(m, I/s) and T = (θ, ‖θ‖²), as a vector of d + 1 numbers.

    g is E[∇ℓ] and h is the diagonal of E[∇²ℓ]. Like m, each has shape (d,).
    """
    return np.append(g - h.mean() * m, h.mean() / 2)


def rule(m, s, g, h, rho):
    """C2 and C3. One step of the rule. Return the new m, and the new s, which is one number."""
    s = (1 - rho) * s + rho * h.mean()
    return m - rho * g / s, s


class State(NamedTuple):
    mean: np.ndarray
    precision: np.ndarray  # s, repeated d times: the library reads it as a diagonal


class Isotropic(blr.Optimiser):
    curvature = "hessian"

    def init(self, mean, precision):
        return State(mean, precision)

    def update(self, state, data, prior, rho):
        """C4. The next State. `data` and `prior` each have a `gradient` and a `curvature`."""
        g, h = data.gradient + prior.gradient, data.curvature + prior.curvature
        m, s = rule(state.mean, state.precision[0], g, h, rho)
        return State(m, np.full(m.size, s))


def bowl(curvatures):
    """Given: the loss ½ Σⱼ aⱼ (θⱼ − 1)², where a is `curvatures`."""
    a = np.array(curvatures, dtype=float)
    return blr.Loss(lambda t: a @ (t - 1) ** 2 / 2, lambda t: a * (t - 1), lambda t: np.diag(a))


def run(curvatures, rho, steps=100):
    """Given: your optimiser on a bowl, from θ = 0 and s = 1. See `.q` and `.history.losses`."""
    start = np.zeros(len(curvatures))
    return blr.algorithms.run(Isotropic(), bowl(curvatures), start, steps=steps, rho=rho)
