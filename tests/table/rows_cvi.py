import numpy as np
from scipy.optimize import minimize, root

import blr_ref as blr
from blr_ref.datasets import two_moons
from tests.table.row import Row


def sites():
    """SciPy minimises the negative ELBO over any mean and Cholesky factor, knowing no sites."""
    x, signs = np.array([-2.0, -1.2, 0.0, 0.7, 2.0]), np.array([-1, 1, -1, 1, 1])
    K = 2 * np.exp(-((x[:, None] - x) ** 2) / 2)
    ours = blr.algorithms.gp_classification(x, signs, kernel=lambda *_: K, tolerance=1e-13)

    z, weights = np.polynomial.hermite_e.hermegauss(100)
    lower, inverse = np.tril_indices(5), np.linalg.inv(K)

    def unpack(p):
        L = np.zeros((5, 5), p.dtype)
        L[lower] = p[5:]
        return p[:5], L

    def objective(p):
        m, L = unpack(p)
        f = m[:, None] + np.sqrt((L**2).sum(axis=1))[:, None] * z
        loss = np.log(1 + np.exp(-signs[:, None] * f)).sum(axis=0) @ weights / weights.sum()
        log_dets = np.linalg.slogdet(K)[1] - np.log(np.diag(L) ** 2).sum()
        return loss + (np.trace(L.T @ inverse @ L) + m @ inverse @ m - 5 + log_dets) / 2

    def slope(p):  # by complex steps, which lose no digits
        return np.array([objective(p + 1e-30j * e).imag / 1e-30 for e in np.eye(len(p))])

    near = minimize(objective, np.r_[np.zeros(5), np.eye(5)[lower]], jac=slope).x
    best = root(slope, near, tol=1e-14).x
    (m, L), q = unpack(best), ours.posterior
    gaps = q.mean - m, q.variance - (L**2).sum(axis=1), [q.log_evidence + objective(best)]
    return abs(np.concatenate(gaps)).max()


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
        "SciPy's maximum of the ELBO over all Gaussians",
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
