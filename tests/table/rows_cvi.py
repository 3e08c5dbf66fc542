import numpy as np

import blr_ref as blr
from blr_ref.datasets import two_moons
from tests.table.row import Row


def sites():
    X, y = two_moons(20, 0.3, 0)
    x = X[:, :1]
    ours = blr.algorithms.gp_classification(
        x, y, kernel=lambda a, b: a @ b.T + 1, tolerance=1e-12
    ).posterior
    risk = blr.Risk(blr.Linear(1), x, y, likelihood="logistic")
    start, exact = blr.Gaussian([0, 0], precision=1), blr.gauss_hermite(40)
    *_, q = blr.learn(start, risk, rho=0.8, steps=40, expectation=exact)
    A = np.c_[x, np.ones(len(x))]
    variance = np.diag(A @ q.covariance @ A.T)
    return max(abs(ours.mean - A @ q.mean).max(), abs(ours.variance - variance).max())


def gp_laplace():
    from sklearn.gaussian_process import GaussianProcessClassifier
    from sklearn.gaussian_process.kernels import RBF

    (X, y), kernel = two_moons(40, 0.3, 0), 4 * RBF(0.8)
    peer = GaussianProcessClassifier(kernel, optimizer=None).fit(X, y).base_estimator_
    q = blr.algorithms.gp_classification(
        X, y, kernel=kernel, delta_method=True, tolerance=1e-12
    ).posterior
    evidence = q.log_evidence - peer.log_marginal_likelihood_value_
    return max(abs(q.mean - peer.f_cached).max(), abs(evidence))


ROWS = [
    Row(
        "Non-conjugate VI (CVI)",
        "Gaussian prior × sites",
        "none (quadrature)",
        "exact",
        "algorithms.conjugate_computation_vi",
        "29-cvi.md",
        "the rule on a linear model's weights",
        sites,
    ),
    Row(
        "GP classification by Laplace",
        "Gaussian prior × sites",
        "delta method",
        "approximation",
        "algorithms.gp_classification",
        "29-cvi.md",
        "scikit-learn's GP classifier",
        gp_laplace,
    ),
]
