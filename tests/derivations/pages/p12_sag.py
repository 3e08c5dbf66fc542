from types import SimpleNamespace

import numpy as np

from blr_ref.algorithms.optimisers.sag import SAG, SAGA, SAGState
from blr_ref.equations import Derived
from tests.derivations.pages.p10_gradient_descent import batches


def two(rng):
    return {}


def with_table(rng, method):
    """The library's update from a stale table. Its estimate is read off the mean's move."""
    symbols, table, s, rho = batches(rng), rng.normal(size=(5, 2)), np.array([1.7, 2.9]), 0.3
    X, y, m = symbols["X"], symbols["y"], symbols["m"]

    def update(B):
        rows = np.array(B) - 1
        gradients = 5 / 2 * X[rows] * (X[rows] @ m - y[rows])[:, None]
        data = SimpleNamespace(rows=rows, per_example_gradients=gradients)
        state = SAGState(m, s, table.copy(), table.sum(axis=0))
        return method(5).update(state, data, SimpleNamespace(gradient=1.6 * m), rho)

    new = update([2, 5])
    return symbols | dict(
        B=[2, 5],
        S=np.diag(s),
        rho=rho,
        a=table.sum(axis=0),
        a_=lambda i: table[i - 1],
        g_hat=Derived(lambda B: s * (m - update(B).mean) / rho),
        i=2,
        after=dict(a=new.total, a_i=new.table[1], m=new.mean),
    )


def sag(rng):
    return with_table(rng, SAG)


def saga(rng):
    return with_table(rng, SAGA)


bias, unbiased = sag, saga
