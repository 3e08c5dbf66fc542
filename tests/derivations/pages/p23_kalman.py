import numpy as np
from scipy import linalg, stats

import blr_ref as blr
from blr_ref.equations import grid
from blr_ref.equations.algebra import differences


def _model(rng):
    def covariance(d):
        root = rng.normal(size=(d, d))
        return root @ root.T + np.eye(d)

    A, C = rng.normal(size=(3, 3)), rng.normal(size=(2, 3))
    return A, covariance(3), C, covariance(2), rng.normal(size=3), covariance(3)


def _filter(y, A, Q, C, R, m, Sigma):
    model = dict(transition=A, transition_covariance=Q, observation=C, observation_covariance=R)
    return blr.algorithms.kalman_filter(y, blr.Gaussian(m, precision=linalg.inv(Sigma)), **model)


def one(rng):
    m, v, y, r = 0.4, 1.7, 2.3, 0.6

    def p(y, x):
        return stats.norm.pdf(y, x, r**0.5)

    x, weights = grid(-6, 8)
    weights = weights * p(y, x) * stats.norm.pdf(x, m, v**0.5)
    m_p = np.average(x, weights=weights)
    v_p = np.average((x - m_p) ** 2, weights=weights)
    return dict(m=m, v=v, y=y, r=r, x=0.8, p=p, c=np.log(p(y, 0)), m_p=m_p, v_p=v_p)


def update(rng):
    _, _, C, R, m, Sigma = model = _model(rng)
    y, x = rng.normal(size=2), rng.normal(size=3)
    new = _filter([y], *model)

    def p(y, x):
        return stats.multivariate_normal.pdf(y, C @ x, R)

    return dict(C=C, R=R, m=m, Sigma=Sigma, S=linalg.inv(Sigma), x=x, y=y, p=p) | dict(
        c=np.log(p(y, 0 * x)),
        m_p=new.means[0],
        S_p=linalg.inv(new.covariances[0]),
        K=differences(lambda y: _filter([y], *model).means[0], y, 0.1),
    )


def predict(rng):
    A, Q, *_ = model = _model(rng)
    (m_p, m), (Sigma_p, Sigma), _ = _filter([rng.normal(size=2), [np.nan] * 2], *model)
    return dict(A=A, Q=Q, m=m, m_p=m_p, Sigma=Sigma, Sigma_p=Sigma_p)


def path(rng):
    """The loss from SciPy's densities, and λ from conditioning the dense joint Gaussian."""
    A, Q, C, R, m, Sigma = _model(rng)
    y, x = rng.normal(size=(3, 2)), rng.normal(size=(3, 3))
    log_pdf = stats.multivariate_normal.logpdf

    def ell(x_t):
        states = np.array([x[0], x_t, x[2]])
        moves = log_pdf(states[1:] - states[:-1] @ A.T, cov=Q).sum()
        return -log_pdf(x[0], m, Sigma) - moves - log_pdf(y - states @ C.T, cov=R).sum()

    spread, sees = linalg.inv(np.eye(9) - np.kron(np.eye(3, k=-1), A)), np.kron(np.eye(3), C)
    mean, prior = spread[:, :3] @ m, spread @ linalg.block_diag(Sigma, Q, Q) @ spread.T
    gain = prior @ sees.T @ linalg.inv(sees @ prior @ sees.T + np.kron(np.eye(3), R))
    S = linalg.inv(prior - gain @ sees @ prior)
    b = S @ (mean + gain @ (y.ravel() - sees @ mean))
    states = dict(x_prev=x[0], x_t=x[1], x_next=x[2], y_t=y[1])
    blocks = dict(S_tt=S[3:6, 3:6], S_tprev=S[3:6, :3], b_t=b[3:6])
    return dict(A=A, Q=Q, C=C, R=R, ell=ell) | states | blocks


def roots(rng):
    _, _, C, R, m, Sigma = model = _model(rng)
    y, L = rng.normal(size=2), np.linalg.cholesky(Sigma)
    new = _filter([y], *model)
    u = dict(S_p=L.T @ linalg.solve(new.covariances[0], L), u_bar=linalg.solve(L, new.means[0] - m))
    return dict(C=C, R=R, L=L, m=m, y=y, Id=np.eye(3)) | u


def rotation(rng):
    (A, L_t, B, K), (v, noise, u_bar) = rng.normal(size=(4, 3, 3)), rng.normal(size=(3, 3))
    turn, upper = linalg.qr(np.hstack([A @ L_t, B]).T)
    u, e = np.split(linalg.solve(turn, np.hstack([v, noise])), 2)
    matrices = dict(A=A, L_t=L_t, B=B, Oh=turn, L=upper[:3].T, J=turn[:3, :3], H=turn[:3, 3:])
    later = dict(u_next=u, u_bar_next=u_bar, K_next=K, v_next=linalg.solve(K, u - u_bar))
    return matrices | later | dict(v_t=v, varepsilon=noise, e=e)
