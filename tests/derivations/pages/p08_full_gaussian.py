import numpy as np
from scipy.optimize import brentq

import blr_ref as blr
from blr_ref.equations import around
from blr_ref.equations.algebra import differences
from tests.derivations.pages.p06_fixed_gaussian import setting


def with_moments(mu_1, mu_2):
    flat = np.concatenate([mu_1, mu_2[np.tril_indices(2)]])
    return blr.Gaussian([0.0, 0.0], precision=1.0).with_expectation_params(flat)


def one(rng):
    return setting(rng, blr.Gaussian, 1)


def general(rng):
    symbols = setting(rng, blr.Gaussian, 2)
    mu = symbols["q"].expectation_params
    mu_1, mu_2 = mu[:2], mu[2:][[[0, 1], [1, 2]]]
    a, B = 1e-6 * np.array([0.7, -0.3]), 1e-6 * np.array([[0.5, 0.2], [0.2, -0.9]])

    def vary(mu_1, mu_2):
        return dict(q=with_moments(mu_1, mu_2))

    return symbols | dict(
        mu_1=mu_1,
        mu_2=mu_2,
        vary_mu_1=vary,
        vary_mu_2=vary,
        a=a,
        B=B,
        q_p=with_moments(mu_1 + a, mu_2 + B),
        roughly=1e-4,
    )


def moments(rng):
    return around(setting(rng, blr.Gaussian, 3)["q"], 3) | dict(i=1, j=2, k=3, el=2)


def ridge(rng):
    X, y, m = rng.normal(size=(5, 2)), rng.normal(size=5), rng.normal(size=2)
    # The penalty as two more rows of a least-squares problem.
    rows, targets = np.vstack([X, np.sqrt(1.7) * np.eye(2)]), np.append(y, [0, 0])

    def ell(theta):
        return np.sum((rows @ theta - targets) ** 2) / 2

    def slope(theta):
        return differences(ell, theta, 0.1)

    G = differences(slope, m, 0.1)
    loss = blr.Loss(ell, slope, lambda t: G)
    (new,) = blr.learn(blr.Gaussian(m, precision=0.6), loss, rho=1.0, steps=1)
    symbols = dict(X=X, y=y, delta=1.7, Id=np.eye(2), theta=rng.normal(size=2), ell=ell)
    return symbols | dict(G=G, g=slope(m), m_t=m, m_next=new.mean, S_next=new.precision)


def positive(rng):
    return setting(rng, blr.Gaussian, 2, blr.positive_step)


def extra(rng):
    """Search for a downward curvature at which the library's positive step stands still."""
    q, rho = setting(rng, blr.Gaussian, 2)["q"], 0.3

    def stepped(g, c):
        return blr.positive_step(q, q.chain_rule(np.full(2, g), c * q.precision), rho)

    c = brentq(lambda c: np.trace(stepped(0.0, c).precision - q.precision), -100, 0)
    g = brentq(lambda g: stepped(g, c).mean[0] - q.mean[0], -1, 2)
    symbols = dict(g=round(g, 9), G=c * q.precision, S=q.precision, rho=rho)
    # The rule's own proposal, read from natural parameters that no Gaussian has.
    lam = q.natural_params + rho * (q.entropy_gradient() - q.chain_rule(np.zeros(2), symbols["G"]))
    P = -q.undo_chain_rule(lam)[1]
    return symbols | dict(P=P, S_next=stepped(g, c).precision)
