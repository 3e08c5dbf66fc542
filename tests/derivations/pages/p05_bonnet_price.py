import numpy as np

import blr_ref as blr
from blr_ref.equations import Derived, around, grid
from tests.derivations.pages.common import standard_normal

ONE = blr.Gaussian([0.7], precision=2.5)
TWO = blr.Gaussian([0.3, -0.6], precision=[[2.0, 0.5], [0.5, 3.0]])
W = np.array([0.7, -0.4])


def _quartic(theta):
    return theta**4 + theta


def one(rng):
    return around(ONE, 4) | dict(
        ell=_quartic,
        theta=Derived(lambda m, v, epsilon: m + np.sqrt(v) * epsilon),
        law_epsilon=standard_normal("epsilon", 4),
        grid_epsilon=grid(-8, 8, 50),
        varphi=lambda epsilon: np.exp(-(epsilon**2) / 2) / np.sqrt(2 * np.pi),
    )


def density(rng):
    return around(TWO) | dict(theta=np.array([0.9, -0.2]), r=np.array([0.9, -0.2]) - TWO.mean)


def parts(rng):
    """The integrals are over one dimension; `theorems` checks their ends in two."""
    return around(ONE, 4) | dict(ell=_quartic, grid_theta=grid(-4, 5.4, 40))


def theorems(rng):
    return around(TWO, 3) | dict(ell=lambda theta: (theta @ W) ** 4 + theta[0] ** 3)


def natural(rng):
    loss = blr.Loss(_quartic, lambda t: 4 * t**3 + 1, lambda t: np.diag(12 * t**2))
    g, G = ONE.undo_chain_rule(blr.natural_gradient(ONE, loss, expectation=blr.gauss_hermite(4)))
    return around(ONE, 4) | dict(ell=_quartic, g=g.item(), G=G.item())


def curvatures(rng):
    """The library's risk for a network of one tanh unit."""
    model, X, y = blr.MLP([1, 1, 1], activation="tanh"), rng.normal(size=(3, 1)), rng.normal(size=3)
    risk = blr.Risk(model, X, y, likelihood="squared", prior_precision=0.7)
    theta = rng.normal(size=model.n_params)
    f = [lambda theta, x=x: model(theta, x[None]).item() for x in X]
    J = [[(fi(theta + d) - fi(theta - d)) / 2e-6 for d in 1e-6 * np.eye(theta.size)] for fi in f]
    scores = [lambda f, target=target: (f - target) ** 2 / 2 for target in y]
    constant = risk.value(np.zeros(theta.size)) - y @ y / 2
    return dict(
        ell=lambda theta: risk.value(theta) - constant,
        ell_=lambda i: scores[i - 1],
        f=f,
        J=np.array(J),
        theta=theta,
        delta=0.7,
        Id=np.eye(theta.size),
        range_i=3,
    )
