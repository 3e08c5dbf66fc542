"""A solution to problem set 6."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_expit

import blr_ref as blr

GRID = np.linspace(-8, 8, 16001)


def derivatives(z, a, b):
    """C1. ℓ, ℓ′ and ℓ″ for ℓ(z) = z²/2 − log σ(az + b). z is a number or an array."""
    u = a * z + b
    return z**2 / 2 - log_expit(u), z - a * expit(-u), 1 + a**2 * expit(u) * expit(-u)


def laplace(a, b):
    """C2. The mean and standard deviation of Laplace's approximation to p ∝ exp(−ℓ)."""
    mode = brentq(lambda z: derivatives(z, a, b)[1], -8, 8)
    return mode, derivatives(mode, a, b)[2] ** -0.5


def variational(a, b):
    """C3. The mean and standard deviation at the rule's fixed point, with accurate expectations."""
    m, s, rho = 0.0, 1.0, 0.2
    weights = np.exp(-(GRID**2) / 2) / np.exp(-(GRID**2) / 2).sum()
    for _ in range(1000):
        _, g, h = np.array(derivatives(m + GRID / np.sqrt(s), a, b)) @ weights
        if abs(g) < 1e-7 and abs(h - s) < 1e-7 * s:
            return m, s**-0.5
        s = (1 - rho) * s + rho * h
        m = m - rho * g / s
    raise RuntimeError("the rule did not settle. Lower rho.")


def divergence(mean, std, a, b):
    """C4. KL(q ‖ p) for q = N(mean, std²). A sum over GRID is accurate enough."""
    loss, dz = derivatives(GRID, a, b)[0], GRID[1] - GRID[0]
    log_p = -loss - np.log(np.exp(-loss).sum() * dz)
    log_q = blr.Gaussian([mean], precision=std**-2).log_pdf(GRID[:, None])
    return np.exp(log_q) @ (log_q - log_p) * dz
