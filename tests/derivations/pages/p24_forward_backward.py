from itertools import product

import numpy as np

import blr_ref as blr
from blr_ref.equations import Derived


def one(rng):
    pi, w = np.array([0.2, 0.5, 0.3]), np.array([0.7, 0.15, 0.4])
    found = blr.algorithms.forward_backward([np.log(w)], initial=pi, transition=np.eye(3))
    return dict(pi=pi, w=w, A=found.log_evidence, mu=found.probs[0], range_j=3, k=2) | dict(
        lam=np.log(found.probs[0]) + found.log_evidence
    )


def _chain(rng, n, K=2):
    """Messages and the normaliser by listing paths, and the marginals from the library."""
    pi, P, w = rng.dirichlet([3] * K), rng.dirichlet([3] * K, K), rng.uniform(0.2, 2, (n, K))
    found = blr.algorithms.forward_backward(np.log(w), initial=pi, transition=P)
    a, b = np.log(np.vstack([pi * w[0], w[1:]])), np.log(P)

    def paths(length):
        return map(np.array, product(range(K), repeat=length))

    def weight(z, start=0):
        return P[z[:-1], z[1:]].prod() * w[start + np.arange(len(z)), z].prod()

    def p(z, y="y"):
        assert y == "y", "the second argument is the data"
        return pi[z[0] - 1] * weight(z - 1)

    def alpha(t):
        return lambda k: sum(p(z + 1) for z in paths(round(t)) if z[-1] == k - 1)

    def beta(t):
        t = round(t) - 1
        return lambda k: sum(weight(z, t) / w[t, z[0]] for z in paths(n - t) if z[0] == k - 1)

    def log_partition(a):
        return np.logaddexp.reduce(
            [a[range(n), z].sum() + b[z[:-1], z[1:]].sum() for z in paths(n)]
        )

    return dict(a=a, b=b, n=n, p=p, y="y", alpha_=alpha, beta_=beta, mu=found.probs) | dict(
        A=Derived(log_partition),
        q=lambda z: p(z) / np.exp(found.log_evidence),
        h=lambda z: float(p(z) > 0),
        **{f"range_{index}": K for index in "ijk"},
    )


def three(rng):
    return _chain(rng, 3)


def chain(rng):
    return _chain(rng, 4) | dict(z=np.array([2, 1, 1, 2]), t=2, j=1, k=2)
