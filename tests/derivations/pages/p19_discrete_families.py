import numpy as np

import blr_ref as blr
from blr_ref.equations import around, law


def coin(rng):
    def ell(theta):
        return np.exp(1.3 * theta) + 0.4

    q, rho = blr.Bernoulli([0.3]), 0.4
    new = blr.step(q, blr.natural_gradient_via_fisher(q, blr.Loss(ell)), rho)
    for theta in 0.0, 1.0:
        yield around(q) | dict(p=0.3, theta=theta, ell=ell, rho=rho, after={"lam": new.logits})


def classes(rng):
    p, table = np.array([0.15, 0.45, 0.1, 0.3]), rng.normal(size=4)

    def ell(theta):  # one-hot, or the number of a class
        return theta @ table if np.ndim(theta) else table[round(theta) - 1]

    return around(blr.Categorical(p)) | dict(p=p, ell=ell, K=4, k=2)


def pair(rng):
    symbols = around(blr.Bernoulli([0.3, 0.8]))

    def nodes(q):
        points, weights = q.quadrature(2)
        return [dict(theta_1=a, theta_2=b) for a, b in points], weights

    return symbols | dict(
        nodes=nodes,
        ell=lambda a, b: np.sin(1 + a + 2 * b + a * b),
        law_q_2=law("theta_2", [0.0, 1.0], [0.2, 0.8]),
    )


def factors(rng):
    own, other = blr.Categorical([0.2, 0.5, 0.3]), blr.Bernoulli([0.3, 0.8])

    def vary(mu_i):
        q_i = own.with_expectation_params(mu_i)
        return dict(q_i=q_i, q=blr.Product(q_i, other))

    def ell(theta, rest):
        return np.sin(np.hstack([theta, rest]) @ np.arange(1, 6))

    mu_i = own.expectation_params
    others = dict(rest=[], law_r=law("rest", *other.quadrature(2)))
    return around(own) | vary(mu_i) | others | dict(mu_i=mu_i, vary_mu_i=vary, ell=ell)
