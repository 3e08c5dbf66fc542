import numpy as np

import blr_ref as blr
from tests.derivations.pages.p08_full_gaussian import extra, positive

__all__ = ["extra", "general", "hilltop", "one"]
RULES = blr.step, blr.positive_step


def one(rng):
    q, rho = blr.Gaussian([0.4], precision=2.3), 0.3
    for G in (-1.4, 5.2):
        p, new = (rule(q, [0.1, G / 2], rho).precision.item() for rule in RULES)
        yield dict(s=2.3, G=G, rho=rho, p=p, s_next=new)


def general(rng):
    symbols = positive(rng) | dict(u=rng.normal(size=2))
    yield symbols
    # The bound is nearly reached near a direction in which the rule proposes zero precision.
    q, rho, u, g = (symbols[name] for name in ("q", "rho", "u", "g"))
    along = q.precision @ u
    G = q.precision - np.outer(along, along) / (rho * u @ along)
    G += 0.8 * np.outer([u[1], -u[0]], [u[1], -u[0]])
    new = blr.positive_step(q, q.chain_rule(g, G), rho)
    after = dict(m=new.mean, S=new.precision)
    yield symbols | dict(G=G, S_next=new.precision, after=after, u=u + [1e-2, 0])


def hilltop(rng):
    hill = blr.Loss(lambda t: np.cos(t).sum(), lambda t: -np.sin(t), lambda t: np.diag(-np.cos(t)))
    for rho in (0.3, 0.7, 1.4):
        start = blr.Gaussian([0.0], precision=1.9)
        *_, end = blr.learn(start, hill, rho=rho, steps=80, rule=blr.positive_step)
        yield dict(rho=rho, s=end.precision.item())
