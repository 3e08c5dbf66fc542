"""Random chains, and classical answers that share no code with the library."""

import itertools

import numpy as np
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

import blr_ref as blr


def state_space(seed, n, d=3, p=2):
    rng = np.random.default_rng(seed)

    def covariance(k):
        return (root := rng.normal(size=(k, k))) @ root.T + 0.3 * np.eye(k)

    y = 2 * rng.normal(size=(n, p))
    y[rng.random((n, p)) < 0.3] = np.nan
    model = {
        "transition": 0.95 * np.linalg.qr(rng.normal(size=(d, d)))[0] * rng.uniform(0.6, 1, d),
        "transition_covariance": covariance(d),
        "observation": rng.normal(size=(p, d)),
        "observation_covariance": covariance(p),
    }
    return y, blr.Gaussian(rng.normal(size=d), precision=covariance(d)), model


def gain_form(y, prior, model):
    """The filter's results and the Rauch–Tung–Striebel smoother's."""
    A, Q, C, R = model.values()
    m, P, means, covs, evidence = prior.mean, prior.covariance, [], [], 0.0
    for row in y:
        if (o := ~np.isnan(row)).any():
            V, r = C[o] @ P @ C[o].T + R[o][:, o], row[o] - C[o] @ m
            K = P @ C[o].T @ np.linalg.inv(V)
            evidence -= (np.linalg.slogdet(2 * np.pi * V)[1] + r @ np.linalg.solve(V, r)) / 2
            m, P = m + K @ r, P - K @ V @ K.T
        means.append(m)
        covs.append(P)
        m, P = A @ m, A @ P @ A.T + Q
    ms, Ps, cross = np.array(means), np.array(covs), np.empty((len(y) - 1, *A.shape))
    for t in reversed(range(len(y) - 1)):
        ahead = A @ covs[t] @ A.T + Q
        G = covs[t] @ A.T @ np.linalg.inv(ahead)
        ms[t] += G @ (ms[t + 1] - A @ means[t])
        Ps[t] += G @ (Ps[t + 1] - ahead) @ G.T
        cross[t] = Ps[t + 1] @ G.T
    return (means, covs, evidence), (ms, Ps, cross, evidence)


def dense(y, prior, model):
    """Condition the joint Gaussian of all states and observations."""
    A, Q, C, R = model.values()
    n, d, o = len(y), len(A), ~np.isnan(y.ravel())
    M = np.linalg.inv(np.eye(n * d) - np.kron(np.eye(n, k=-1), A))
    m, P = M[:, :d] @ prior.mean, M @ block_diag(prior.covariance, *[Q] * (n - 1)) @ M.T
    evidence = 0.0
    if o.any():
        H = np.kron(np.eye(n), C)[o]
        V = H @ P @ H.T + np.kron(np.eye(n), R)[o][:, o]
        K, evidence = P @ H.T @ np.linalg.inv(V), multivariate_normal(H @ m, V).logpdf(y.ravel()[o])
        m, P = m + K @ (y.ravel()[o] - H @ m), P - K @ H @ P
    P, t = P.reshape(n, d, n, d), np.arange(n)
    return m.reshape(n, d), P[t, :, t], P[t[1:], :, t[:-1]], evidence


def hidden_chain(seed, n, K=3, zeros=True):
    rng = np.random.default_rng(seed)
    seen, weights = 2 * rng.normal(size=(n, K)), rng.uniform(0.1, 1, (K + 1, K))
    if zeros:  # State 0 stays possible.
        weights[:, 1:] *= rng.random((K + 1, K - 1)) > 0.3
        seen[:, 1:][rng.random((n, K - 1)) < 0.2] = -np.inf
    weights /= weights.sum(axis=1, keepdims=True)
    return seen, {"initial": weights[0], "transition": weights[1:]}


def paths(seen, initial, transition):
    """Every path, one-hot, and its joint probability with the observations."""
    n, K = seen.shape
    z = np.array(list(itertools.product(range(K), repeat=n)))
    prior = initial[z[:, 0]] * transition[z[:, :-1], z[:, 1:]].prod(axis=1)
    return np.eye(K)[z], prior * np.exp(seen[np.arange(n), z].sum(axis=1))


def enumeration(seen, model):
    z, joint = paths(seen, **model)
    w, heads = joint / joint.sum(), [paths(seen[: t + 1], **model) for t in range(len(seen))]
    filtered = [p @ head[:, -1] / p.sum() for head, p in heads]
    counts = np.einsum("p,ptj,ptk->jk", w, z[:, :-1], z[:, 1:])
    return np.einsum("p,ptk->tk", w, z), filtered, counts, np.log(joint.sum())


def gap(ours, theirs):
    pairs = zip(ours, theirs, strict=True)
    return float(np.max([np.abs(np.subtract(a, b)).max(initial=0) for a, b in pairs]))


def regression():
    """Bayesian linear regression by the rule, and by conditioning the joint Gaussian."""
    rng = np.random.default_rng(0)
    X, y, m = rng.normal(size=(12, 3)), rng.normal(size=12), rng.normal(size=3)
    i, j = np.tril_indices(3)
    eta = np.hstack([X * y[:, None], -X[:, i] * X[:, j] * np.where(i == j, 0.5, 1)])
    constant = -(y @ y + 12 * np.log(2 * np.pi)) / 2
    q, evidence = blr.algorithms.bayes_rule(blr.Gaussian(m, precision=2), eta, constant=constant)
    V = X @ X.T / 2 + np.eye(12)
    K = X.T @ np.linalg.inv(V) / 2
    exact = m + K @ (y - X @ m), (np.eye(3) - K @ X) / 2, multivariate_normal(X @ m, V).logpdf(y)
    return (q.mean, q.covariance, evidence), exact
