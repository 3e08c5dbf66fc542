"""Symbols of lesson 52. The rule's step comes from the Fisher route, on values of the loss."""

import numpy as np
from scipy import special, stats

import blr_ref as blr
from blr_ref.algorithms.matrix import factors


def _definite(rng, n):
    root = rng.normal(size=(n, n))
    return root @ root.T + np.eye(n)


def product(rng):
    A, B, (M, W) = _definite(rng, 2), _definite(rng, 3), rng.normal(size=(2, 2, 3))
    q = stats.matrix_normal(M, np.linalg.inv(A), np.linalg.inv(B))
    return dict(A=A, B=B, M=M, W=W, q=q.pdf, c=q.logpdf(0 * W), kron=np.kron, flat=np.ravel)


def rule(rng):
    A, B, M, rho = _definite(rng, 2), _definite(rng, 3), rng.normal(size=(2, 3)), 0.3
    X, upper = rng.normal(size=(4, 6)) / 2, np.triu_indices(2)

    def nodes(A):  # exact for the quartic loss times a quadratic statistic
        q = blr.Gaussian(M.ravel(), precision=np.kron(A, B))
        theta, w = q.quadrature(4)
        return theta, w, ((theta @ X.T) ** 4).sum(axis=1), q.log_pdf(theta)

    def expected(covariance):
        _, w, loss, _ = nodes(np.linalg.inv(covariance))
        return w @ loss

    theta, w, loss, log_q = nodes(A)
    W = theta.reshape(-1, 2, 3)
    squares = W @ B @ W.mT
    scores = np.column_stack([theta, squares[:, *upper] * [1, 2, 1]])
    scores -= w @ scores
    fisher = scores.T * w @ scores

    def natural(values):
        found = np.linalg.solve(fisher, scores.T * w @ values)
        return found[:6].reshape(2, 3), found[[6, 7, 7, 8]].reshape(2, 2)

    (g_1, g_2), (first, second) = natural(loss), natural(loss + log_q)
    A_new = -2 * (-A / 2 - rho * second)
    M_new = np.linalg.solve(A_new, A @ M @ B - rho * first) @ np.linalg.inv(B)

    T, V = np.zeros((2, 2)), np.linalg.inv(A)
    for i, k in np.ndindex(2, 2):  # bT/2 is the gradient in the rows' covariance
        E = np.outer(np.eye(2)[i], np.eye(2)[k]) * 1e-4
        T[i, k] = (expected(V + E + E.T) - expected(V - E - E.T)) / 4e-4 * 2 / 3
    G = (4 * w @ (theta @ X.T) ** 3 @ X).reshape(2, 3)
    H = (X.T * (12 * w @ (theta @ X.T) ** 2) @ X).reshape(2, 3, 2, 3).swapaxes(1, 2)
    given = dict(A=A, B=B, M=M, G=G, H=H, T=T, b=3, rho=rho, mu_2=np.tensordot(w, squares, 1))
    found = dict(g_1=g_1, g_2=g_2, A_new=A_new, M_new=M_new, after=dict(A=A_new, M=M_new))
    for i, k in (1, 2), (2, 2):
        yield given | found | dict(i=i, k=k)


def basis(rng):
    A, B, W = _definite(rng, 2), _definite(rng, 3), rng.normal(size=(2, 3))
    ((U, V),) = factors.eigen(((A, B),))[0].axes
    s = np.diag(np.kron(U, V).T @ (np.kron(A, B) + 0.6 * np.eye(6)) @ np.kron(U, V)).reshape(2, 3)
    alpha, beta = np.linalg.eigvalsh(A)[::-1], np.linalg.eigvalsh(B)[::-1]
    return dict(A=A, B=B, W=W, U=U, V=V, s=s, alpha=alpha, beta=beta, delta=0.6, i=2, j=3)


def kfac(rng):
    X, W = rng.normal(size=(5, 2)), rng.normal(size=(3, 3))
    risk = blr.Risk(blr.Linear(2, 3), X, [0, 1, 2, 0, 1], likelihood="softmax", prior_precision=0)
    x = np.column_stack([X, np.ones(5)])
    bends = np.array([np.diag(p) - np.outer(p, p) for p in special.softmax(x @ W, axis=1)])
    parts = dict(x=x, Lambda=bends, A=x.T @ x / 5, B=bends.sum(axis=0), N=5, range_n=5)
    return parts | dict(H=risk.hessian(W.ravel()), kron=np.kron)
