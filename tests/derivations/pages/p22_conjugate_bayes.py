import numpy as np
from scipy import special, stats

import blr_ref as blr
from blr_ref.equations import Derived, around, grid

Y, DELTA = 1.7, 2.4


def _ell(theta):
    return -stats.norm.logpdf(Y, theta) - stats.norm.logpdf(theta, 0, DELTA**-0.5)


def one(rng):
    q, rho = blr.Gaussian([0.4], precision=1.5), 0.3
    new = blr.step(q, blr.natural_gradient_via_fisher(q, blr.Loss(_ell)), rho)
    model = dict(y=Y, delta=DELTA, ell=_ell, c=_ell(0), theta=0.8)
    return around(q, 3) | model | dict(rho=rho, after=dict(lam=new.natural_params))


def posterior(rng):
    theta, weights = grid(-6, 6)
    weights = weights * np.exp(-_ell(theta))
    m = np.average(theta, weights=weights)
    return dict(y=Y, delta=DELTA, m=m, s=1 / np.average((theta - m) ** 2, weights=weights))


def _coin(q):
    """A Beta as λ = (a, b), so that its base measure is not 1. The data are the text "y"."""
    points, weights = grid(0, 1)

    def p(*given):
        if len(given) == 2:
            return stats.binom.pmf({"y": 7}[given[0]], 11, given[1])
        if isinstance(given[0], str):
            return stats.betabinom.pmf(7, 11, 2.5, 3.5)
        return stats.beta.pdf(given[0], 2.5, 3.5)

    def objective(q):
        beta = stats.beta(q.a[0], q.b[0])
        return -weights @ (beta.pdf(points) * np.log(p("y", points) * p(points))) - beta.entropy()

    return around(q, 16) | dict(
        p=p,
        y="y",
        theta=0.35,
        h=lambda theta: 1 / (theta * (1 - theta)),
        lam=Derived(lambda q: np.hstack([q.a, q.b])),
        lam_0=np.array([2.5, 3.5]),
        eta=np.array([7.0, 4.0]),
        c=np.log(special.comb(11, 7)),
        A=lambda lam: special.betaln(*lam),
        L=Derived(objective),
        step=2e-4,
    )


def general(rng):
    q, rho = blr.Beta(6.0, 4.5), 0.3
    symbols = _coin(q)
    loss = blr.Loss(lambda t: -np.log(symbols["p"]("y", t) * symbols["p"](t)))
    new = blr.step(q, blr.natural_gradient_via_fisher(q, loss), rho)
    return symbols | dict(rho=rho, after=dict(lam=np.hstack([new.a, new.b])))


def landed(rng):
    return _coin(blr.algorithms.bayes_rule(blr.Beta(2.5, 3.5), [7, 4]).q)
