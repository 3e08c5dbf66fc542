import numpy as np

import blr_ref as blr
from blr_ref.datasets import two_moons
from tests.table.row import Row


def laplace():
    from sklearn.linear_model import LogisticRegression

    X, y = two_moons(40, 0.3, 0)
    A = np.c_[X, np.ones(len(X))]
    peer = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-14).fit(A, y)
    hessian = (A.T * peer.predict_proba(A).prod(axis=1)) @ A + np.eye(3)
    risk = blr.Risk(blr.Linear(2), X, y, likelihood="logistic")
    q = blr.algorithms.laplace_approximation(risk, np.zeros(3), tolerance=1e-12).q
    return max(abs(q.mean - peer.coef_[0]).max(), abs(q.precision - hessian).max())


ROWS = [
    Row(
        "Laplace's method",
        "full Gaussian",
        "delta method",
        "approximation",
        "algorithms.laplace_approximation",
        "25-laplace.md",
        "scikit-learn's mode, and the Hessian there",
        laplace,
    )
]
