"""What the tests' Pyodide calls SciPy: a few functions in NumPy. Any other raises when called."""

import math
import sys
from statistics import NormalDist
from types import ModuleType, SimpleNamespace

import numpy as np

__path__ = []


def module(name, **contents):
    def missing(attribute):
        if attribute.startswith("__"):
            raise AttributeError(attribute)

        def refuse(*_, **__):
            raise NotImplementedError(f"the stand-in lacks scipy.{name}.{attribute}")

        return refuse

    made = sys.modules[f"scipy.{name}"] = ModuleType(f"scipy.{name}")
    vars(made).update(contents, __getattr__=missing, __path__=[])
    return made


def each(function):
    return lambda x: np.vectorize(function, otypes=[float])(x)[()]


def logsumexp(a, axis=None, b=1, keepdims=False):
    return np.logaddexp.reduce(a + np.log(b), axis=axis, keepdims=keepdims)


def log_softmax(x, axis=None):
    return x - logsumexp(x, axis, keepdims=True)


def log_expit(x):
    return -np.logaddexp(0, np.negative(x))


def digamma(x):
    z = np.add(x, 20.0)
    tail = np.log(z) - 1 / (2 * z) - 1 / (12 * z**2) + 1 / (120 * z**4) - 1 / (252 * z**6)
    return tail - sum(1 / np.add(x, k) for k in range(20))


def chdtrc(dof, x):
    """By the series of the incomplete gamma function, for one number."""
    powers = dof / 2 + np.arange(2000)
    return 1 - np.exp(powers * np.log(x / 2 + 1e-300) - x / 2 - gammaln(powers + 1)).sum()


def roots_sh_legendre(n):
    nodes, weights = np.polynomial.legendre.leggauss(n)
    return (nodes + 1) / 2, weights / 2


def dpotrf(a, lower):
    try:
        return np.linalg.cholesky(a), 0
    except np.linalg.LinAlgError:
        return a, 1


def solve_triangular(a, b, trans=0, lower=False, **_):
    a = np.tril(a) if lower else np.triu(a)
    return np.linalg.solve(a if trans in (0, "N") else a.T, b)


def cho_solve(factor, b):
    root = np.tril(factor[0]) if factor[1] else np.triu(factor[0]).T
    return np.linalg.solve(root @ root.T, b)


def dtrmm(alpha, a, b, side=0, lower=0, trans_a=0, **_):
    a = np.tril(a) if lower else np.triu(a)
    a = a.T if trans_a else a
    return alpha * (b @ a if side else a @ b)


def eigh(a, b=None, eigvals_only=False, **_):
    inverse = np.eye(len(a)) if b is None else np.linalg.inv(np.linalg.cholesky(b))
    values, vectors = np.linalg.eigh(inverse @ a @ inverse.T)
    return values if eigvals_only else (values, inverse.T @ vectors)


gammaln, ndtr = each(math.lgamma), each(lambda x: math.erfc(-x / 2**0.5) / 2)
special = module(
    "special",
    betaln=lambda a, b: gammaln(a) + gammaln(b) - gammaln(np.add(a, b)),
    chdtrc=chdtrc,
    digamma=digamma,
    expit=lambda x: np.exp(log_expit(x)),
    gammaln=gammaln,
    log_expit=log_expit,
    log_softmax=log_softmax,
    logit=lambda p: np.log(p) - np.log1p(np.negative(p)),
    logsumexp=logsumexp,
    ndtr=ndtr,
    ndtri=each(NormalDist().inv_cdf),
    roots_hermitenorm=np.polynomial.hermite_e.hermegauss,
    roots_sh_legendre=roots_sh_legendre,
    softmax=lambda x, axis=None: np.exp(log_softmax(x, axis)),
)
linalg = module(
    "linalg",
    blas=module(
        "linalg.blas",
        dtrmm=dtrmm,
        dtrsm=lambda c, a, b, side, lower: c * np.linalg.solve(a.T, b.T).T,
    ),
    eigh=eigh,
    lapack=module(
        "linalg.lapack", dpotrf=dpotrf, dpotrs=lambda a, b, lower: (cho_solve((a, lower), b), 0)
    ),
    cho_solve=cho_solve,
    solve_triangular=solve_triangular,
)
stats = module(
    "stats",
    norm=SimpleNamespace(
        pdf=lambda x, loc=0, scale=1: (
            np.exp(-(((x - loc) / scale) ** 2) / 2) / scale / math.tau**0.5
        ),
        logpdf=lambda x, loc=0, scale=1: (
            -(((x - loc) / scale) ** 2) / 2 - np.log(scale * math.tau**0.5)
        ),
        cdf=lambda x, loc=0, scale=1: ndtr((x - loc) / scale),
    ),
)
sparse = module("sparse", issparse=lambda _: False)
integrate, ndimage, optimize = map(module, ["integrate", "ndimage", "optimize"])
