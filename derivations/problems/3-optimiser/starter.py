"""Problem set 3. Replace each `raise`, then run `python check.py`."""

from typing import NamedTuple

import numpy as np

import blr_ref as blr


def natural_gradient(m, g, h):
    """C1. ∇_μ E[ℓ] for q = N(m, I/s) and T = (θ, ‖θ‖²), as a vector of d + 1 numbers.

    g is E[∇ℓ] and h is the diagonal of E[∇²ℓ]. Like m, each has shape (d,).
    """
    raise NotImplementedError("natural_gradient")


def rule(m, s, g, h, rho):
    """C2 and C3. One step of the rule. Return the new m, and the new s, which is one number."""
    raise NotImplementedError("rule")


class State(NamedTuple):
    mean: np.ndarray
    precision: np.ndarray  # s, repeated d times: the library reads it as a diagonal


class Isotropic(blr.Optimiser):
    curvature = "hessian"

    def init(self, mean, precision):
        return State(mean, precision)

    def update(self, state, data, prior, rho):
        """C4. The next State. `data` and `prior` each have a `gradient` and a `curvature`."""
        raise NotImplementedError("update")


def bowl(curvatures):
    """Given: the loss ½ Σⱼ aⱼ (θⱼ − 1)², where a is `curvatures`."""
    a = np.array(curvatures, dtype=float)
    return blr.Loss(lambda t: a @ (t - 1) ** 2 / 2, lambda t: a * (t - 1), lambda t: np.diag(a))


def run(curvatures, rho, steps=100):
    """Given: your optimiser on a bowl, from θ = 0 and s = 1. See `.q` and `.history.losses`."""
    start = np.zeros(len(curvatures))
    return blr.algorithms.run(Isotropic(), bowl(curvatures), start, steps=steps, rho=rho)
