import functools

import numpy as np
from scipy.optimize import linprog, minimize

import blr_ref as blr

MODEL = blr.MLP([2, 3, 1], activation="relu")
X, DECAY = np.array([-2.2, -1.3, -0.4, 0.4, 1.3, 2.2]), 0.06


def _units(theta):
    return dict(w=theta[:6].reshape(2, 3).T, b=theta[6:9], a=theta[9:12], c=theta[12], m=3)


def network(rng):
    for theta, x in zip(rng.normal(size=(2, 13)), rng.normal(size=(2, 2)), strict=True):
        f = functools.partial(lambda theta, x: MODEL(theta, x[None]).item(), theta)
        yield _units(theta) | dict(x=x, f=f, P=blr.weight_norm(MODEL, theta))


def unit(rng):
    return _units(rng.normal(size=13)) | dict(j=2, k=1.7)


def balanced(rng):
    units = _units(rng.normal(size=13))

    def norm(logs):
        k = np.exp(logs)
        parts = (units["w"].T * k).ravel(), units["b"] * k, units["a"] / k, [units["c"]]
        return blr.weight_norm(MODEL, np.concatenate(parts))

    return units | dict(range_j=3, P=minimize(norm, np.zeros(3)).fun)


def _dictionary(kinks):
    """Units that face each way, with each sign, so that their coefficients are not negative."""
    units = np.maximum(np.hstack([X[:, None] - kinks, kinks - X[:, None]]), 0)
    return np.hstack([units, -units])


def least(rng):
    units = _dictionary(X)
    for y in (rng.normal(size=6), 3 * X + X**2 / 5):
        costs, bounds = [1] * 24 + [0], [(0, None)] * 24 + [(None, None)]
        best = linprog(costs, A_eq=np.c_[units, np.ones(6)], b_eq=y, bounds=bounds).fun
        yield dict(s=np.diff(y) / np.diff(X), k=5, P_star=best)


@functools.cache
def _lasso():
    """The norm and the residuals of the best network with kinks at the data or at 0."""
    units, u = _dictionary(np.r_[X, 0]), abs(X) - abs(X).mean()
    units = units - units.mean(axis=0)

    def objective(a):
        r = u - units @ a
        return np.mean(r**2) / 2 + DECAY * a.sum(), DECAY - r @ units / 6

    options = dict(ftol=0, gtol=1e-12)
    a = minimize(objective, np.zeros(28), jac=True, bounds=[(0, None)] * 28, options=options).x
    return a.sum(), u - units @ a


def limit(rng):
    P, r = _lasso()
    k = np.polyfit(abs(X), abs(X) - r, 1)[0]
    return dict(k=k, P=P, MSE=np.mean(r**2), lam=DECAY, v=abs(X).var(), tolerance=1e-5)


def product(rng):
    data = [dict(x=x, u=abs(x), r=r) for x, r in zip(X, _lasso()[1], strict=True)]
    for t in (0.0, 0.9, 2.5):
        yield limit(rng) | dict(t=t, law_q=(data, np.full(6, 1 / 6)))


def prior(rng):
    """λ is what the library's risk charges for P, in units of its charge for half the MSE."""
    inputs, y, theta = rng.normal(size=(5, 2)), rng.normal(size=5), rng.normal(size=13)
    both, data = (
        blr.Risk(
            MODEL,
            inputs,
            y,
            likelihood="squared",
            weight=1 / 0.3,
            prior_precision=d * MODEL.is_weight,
        ).value(theta)
        for d in (1.7, 0.0)
    )
    for_mse = data / (np.mean((MODEL(theta, inputs) - y) ** 2) / 2)
    return dict(
        lam=(both - data) / blr.weight_norm(MODEL, theta) / for_mse, delta=1.7, tau=0.3, n=5
    )
