"""Problem set 6. Replace each `raise`, then run `python check.py`."""

import numpy as np
from scipy.optimize import brentq  # noqa: F401
from scipy.special import expit, log_expit  # noqa: F401

import blr_ref as blr  # noqa: F401

GRID = np.linspace(-8, 8, 16001)


def derivatives(z, a, b):
    """C1. ℓ, ℓ′ and ℓ″ for ℓ(z) = z²/2 − log σ(az + b). z is a number or an array."""
    raise NotImplementedError("derivatives")


def laplace(a, b):
    """C2. The mean and standard deviation of Laplace's approximation to p ∝ exp(−ℓ)."""
    raise NotImplementedError("laplace")


def variational(a, b):
    """C3. The mean and standard deviation at the rule's fixed point, with accurate expectations."""
    raise NotImplementedError("variational")


def divergence(mean, std, a, b):
    """C4. KL(q ‖ p) for q = N(mean, std²). A sum over GRID is accurate enough."""
    raise NotImplementedError("divergence")
