import numpy as np
from scipy import special, stats

import blr_ref as blr
from blr_ref.equations import Derived, around, law
from blr_ref.equations.algebra import differences

SHAPE, RATE = 3.4, 1.7 * 1.3


def _quantiles(n):
    z, weights = np.polynomial.hermite_e.hermegauss(n)
    return special.ndtr(z), weights / weights.sum()


def gamma(rng):
    return around(blr.Gamma(SHAPE, RATE)) | dict(a=SHAPE, b=RATE, theta=0.7)


def velocity(rng):
    def w(theta):
        u = special.gammainc(SHAPE, RATE * theta)
        return differences(lambda a: special.gammaincinv(a, u) / RATE, SHAPE, 0.01)

    return around(blr.Gamma(SHAPE, RATE)) | dict(
        a=SHAPE,
        vary_a=lambda a: dict(a=a, q=blr.Gamma(a, RATE)),
        P=lambda theta, a: stats.gamma.cdf(theta, a, scale=1 / RATE),
        ell=lambda theta: theta**2,
        w=w,
        theta=0.7,
    )


def moves(rng):
    q = blr.Gamma(SHAPE, RATE)
    return dict(
        a=SHAPE,
        m=q.mean[0],
        mu=q.expectation_params,
        n=blr.natural_gradient_via_fisher(q, blr.Loss(lambda t: t**3), n_points=40),
        f=Derived(lambda a, m: stats.gamma.moment(3, a, scale=m / a)),
        ell=lambda theta: theta**3,
        law_u=law("u", *_quantiles(14)),
        z=Derived(lambda a, u: special.gammaincinv(a, u)),
        theta=Derived(lambda a, m, z: m * z / a),
    )


def dirichlet(rng):
    """The loss is θ₁²θ₂θ₃, whose expectation is a ratio of normalisers. Here k = 2."""
    alpha, powers = np.array([2.5, 3.2, 4.1]), np.array([2, 1, 1])
    q, others = blr.Dirichlet(alpha), alpha[0] + alpha[2]

    def f(alpha):
        return special.poch(alpha, powers).prod() / special.poch(alpha.sum(), powers.sum())

    u, weights = _quantiles(20)
    own = stats.beta.ppf(u, alpha[1], others)
    w = differences(lambda a: stats.beta.ppf(u, a, others), alpha[1], 0.01)
    splits, shares = special.roots_sh_jacobi(3, others - 1, alpha[0])
    draws = []
    for x, w_k in zip(own, w, strict=True):
        for split in splits:
            theta = np.array([(1 - x) * split, x, (1 - x) * (1 - split)])
            draws.append(dict(theta=theta, g=np.prod(theta**powers) * powers / theta, w_k=w_k))
    n = np.linalg.solve(q.fisher(), differences(f, alpha, 0.01))
    return dict(alpha=alpha, alpha_0=alpha.sum(), f=Derived(f), n=n, k=2, range_j=3) | dict(
        lam=q.natural_params,
        mu=q.expectation_params,
        law_q=(draws, np.outer(weights, shares / shares.sum()).ravel()),
    )
