import numpy as np

import blr_ref as blr
from blr_ref.equations import grid

MIX = np.array([[1.0, 0.4, -0.2], [-0.3, 1.2, 0.5], [0.1, 0.2, 0.8]])


def _peak(mix, n):
    """A skewed loss, whose exp(−ℓ) has the integral Γ(n) along each axis but for a constant."""
    shift = np.log(n) - 0.6

    def ell(theta):
        u = mix @ np.atleast_1d(theta) + shift
        return np.sum(np.exp(u) - n * u - n + n * np.log(n)) + 0.07

    loss = blr.Loss(
        ell,
        lambda t: (np.exp(mix @ t + shift) - n) @ mix,
        lambda t: mix.T * np.exp(mix @ t + shift) @ mix,
    )
    u, weights = grid(-12 / n**0.5, 12 / n**0.5)
    area = weights @ np.exp(-n * (np.expm1(u) - u))
    return ell, loss, area ** len(mix) * np.exp(-0.07) / np.linalg.det(mix)


def mode(rng):
    ell, loss, Z = _peak(np.eye(1), 400.0)
    q = blr.algorithms.laplace_approximation(loss, [0.0]).q
    found = dict(m=q.mean[0], s=q.precision.item())
    return found | dict(ell=ell, Z=Z, theta=0.615, grid_theta=grid(0, 1.2))


def matrix_mode(rng):
    ell, loss, Z = _peak(MIX, 40.0)
    q = blr.algorithms.laplace_approximation(loss, np.zeros(3)).q
    return dict(ell=ell, Z=Z, q=q, m=q.mean, S=q.precision, d=3, roughly=3e-3)


def _stepped(mix, q):
    ell, loss, _ = _peak(mix, 3.0)
    return dict(ell=ell, rho=0.3), blr.step(q, blr.natural_gradient(q, loss), 0.3)


def update(rng):
    symbols, new = _stepped(np.eye(1), blr.Gaussian([0.45], precision=1.7))
    return symbols | dict(m=0.45, s=1.7, after=dict(m=new.mean, s=new.precision))


def matrix_update(rng):
    m, S = rng.normal(size=3), MIX @ MIX.T + np.eye(3)
    symbols, new = _stepped(MIX, blr.Gaussian(m, precision=S))
    return symbols | dict(m=m, S=S, after=dict(m=new.mean, S=new.precision))
