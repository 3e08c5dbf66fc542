import numpy as np
from scipy import stats

import blr_ref as blr
from blr_ref.equations import Derived

M, W, KAPPA, NU = np.array([0.6, -1.3]), np.array([[0.7, 0.2], [0.2, 0.4]]), 2.7, 6.5


def _blocks(flat, off_diagonal=1.0):
    a, b, c = flat[3:6]
    return flat[:2], flat[2], np.array([[a, off_diagonal * b], [off_diagonal * b, c]]), flat[6]


def one(rng):
    m, scale, x, precision = 0.6, 0.7, -0.8, 1.9
    q = blr.NormalWishart([m], kappa=KAPPA, scale=scale, dof=NU)
    density = stats.gamma.pdf(precision, NU / 2, scale=2 * scale)
    density *= stats.norm.pdf(x, m, (KAPPA * precision) ** -0.5)
    return dict(q=density, c=-q.log_partition(), m=m, W=scale, kappa=KAPPA, nu=NU) | dict(
        x=x, Lambda=precision
    )


def family(rng):
    """Each constant is fixed by SciPy's density at Λ = I."""
    q = blr.NormalWishart(M, kappa=KAPPA, scale=W, dof=NU)
    (x, y), precision = rng.normal(size=(2, 2)), np.array([[2.1, -0.5], [-0.5, 1.4]])
    wishart, normal = stats.wishart(NU, W), stats.multivariate_normal
    q_1, q_2 = wishart.pdf(precision), normal.pdf(x, M, np.linalg.inv(KAPPA * precision))
    return dict(m=M, W=W, kappa=KAPPA, nu=NU, d=2, x=x, y=y, Lambda=precision) | dict(
        q_1=q_1,
        q_2=q_2,
        q=q_1 * q_2,
        c_1=wishart.logpdf(np.eye(2)) + np.sum(0.5 / np.linalg.eigvalsh(W)),
        c_2=normal.logpdf(M, M, 1 / KAPPA),
        c_3=normal.logpdf(y, y),
        ell=-normal.logpdf(y, x, np.linalg.inv(precision)),
        lam=_blocks(q.natural_params, 0.5),
        A=q.log_partition(),
    )


def chain(rng):
    """An f whose gradient in the library's μ is a random vector."""
    n = rng.normal(size=7)

    def mu(m, kappa, M, nu):
        return blr.NormalWishart(m, kappa=kappa, scale=M / nu, dof=nu).expectation_params

    at = dict(m=M, kappa=KAPPA, M=NU * W, nu=NU)
    f = Derived(lambda m, kappa, M, nu: n @ mu(m, kappa, M, nu))
    return at | dict(d=2, f=f, n=_blocks(n, 0.5), mu=_blocks(mu(**at)))
