"""Optimisers on weight matrices, each beside its paper's update or its authors' own run."""

import json
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import blr_ref as blr
from blr_ref.families.kronecker import KroneckerGaussian
from tests.table.row import Row

TRACE = json.loads((Path(__file__).parents[1] / "algorithms/matrix/evon_trace.json").read_text())
RATE, STEPS, DELTA = 0.1, 25, 0.7
_rng = np.random.default_rng(0)
X, Y = _rng.normal(size=(30, 2)) @ [[1, 0.8], [0, 0.5]], _rng.normal(size=(30, 4))
A, START = np.column_stack([X, np.ones(30)]), _rng.normal(size=(3, 4))
# Without it the gradient stays zero along one of SOAP's axes, where Adam magnifies rounding errors.
COUPLING = np.diag([1.0, 2, 3, 4]) + 0.5


def regression():
    return blr.Risk(blr.Linear(2, n_outputs=4), X, Y, likelihood="squared", prior_precision=DELTA)


def coupled(X, Y, P, delta):
    """A regression whose outputs' errors have the precision P."""
    return blr.Loss(
        lambda t: np.sum((E := X @ t.reshape(-1, len(P)) - Y) @ P * E) / 2,
        lambda t: (X.T @ (X @ t.reshape(-1, len(P)) - Y) @ P).ravel(),
        prior_precision=delta,
    )


def gradient(W):
    return A.T @ (A @ W - Y) @ COUPLING + DELTA * W


def shampoo():
    def root(F):
        P, sigma, _ = np.linalg.svd(F)
        return P / sigma**0.25 @ P.T

    W, L, R = START, 1e-4 * np.eye(3), 1e-4 * np.eye(4)
    for _ in range(STEPS):
        G = gradient(W)
        L, R = L + G @ G.T, R + G.T @ G
        yield (W := W - RATE * root(L) @ G @ root(R))


def soap(eps, beta3, every, beta=0.95):
    """Its first rotated gradient is diagonal up to rounding errors, which it divides by ε."""
    yield (W := START)
    G, u, v = gradient(W), 0, 0
    L, R = (1 - beta3) * G @ G.T, (1 - beta3) * G.T @ G
    U, _, Vt = np.linalg.svd(G)
    V = Vt.T
    for t in range(1, STEPS):
        G = gradient(W)
        u, v = beta * u + (1 - beta) * G, beta * v + (1 - beta) * (U.T @ G @ V) ** 2
        step = U.T @ u @ V / (1 - beta**t) / (np.sqrt(v / (1 - beta**t)) + eps)
        yield (W := W - RATE * U @ step @ V.T)
        L, R = beta3 * L + (1 - beta3) * G @ G.T, beta3 * R + (1 - beta3) * G.T @ G
        if t % every == 0:
            i, j = np.argsort(-np.diag(U.T @ L @ U)), np.argsort(-np.diag(V.T @ R @ V))
            U, V, v = np.linalg.qr(L @ U[:, i])[0], np.linalg.qr(R @ V[:, j])[0], v[i][:, j]


def muon(beta=0.95):
    """Newton–Schulz's iteration is a polynomial in the singular values."""
    W, u = START, 0
    for t in range(1, STEPS + 1):
        u = beta * u + (1 - beta) * (G := gradient(W))
        ahead = beta * u / (1 - beta ** (t + 1)) + (1 - beta) * G / (1 - beta**t)
        P, x, Qt = np.linalg.svd(ahead, full_matrices=False)
        x = x / (np.linalg.norm(x) + 1e-8)
        for _ in range(5):
            x = 3.4445 * x - 4.7750 * x**3 + 2.0315 * x**5
        yield (W := W - RATE * np.sqrt(4 / 3) * (P * x) @ Qt)


def path(name, **settings):
    loss, options = coupled(A, Y, COUPLING, DELTA), dict(steps=STEPS, rho=RATE, shapes=[(3, 4)])
    result = getattr(blr.algorithms, name)(loss, START.ravel(), **options, **settings)
    return result.history.means[1:].reshape(-1, 3, 4)


def textbook_error(update, **settings):
    return abs(path(update.__name__, **settings) - list(update(**settings))).max()


def kfac_error():
    """Every example has the same curvature in its outputs, so the Kronecker product is exact."""
    options = dict(steps=3, rho=1.0, beta1=0, beta2=0, n_samples=0)
    q = blr.algorithms.kfac(regression(), START.ravel(), **options).q
    covariance = np.linalg.inv(np.kron(A.T @ A, np.eye(4)) + DELTA * np.eye(12))
    mean = covariance @ (A.T @ Y).ravel()
    return max(abs(q.mean - mean).max(), abs(q.solve(np.eye(12)) - covariance).max())


def evon_error(run="unmodified"):
    """The draws are those of the authors' run, since the signs of eigenvectors are arbitrary."""
    samples, means, s = (np.reshape(TRACE[run][key], (-1, 6)) for key in ("sample", "mean", "s"))
    loss = coupled(*(np.array(TRACE[key]) for key in "XYP"), TRACE["delta"])
    options = {key: TRACE[key] for key in ("rho", "beta1", "beta2", "beta3", "every")}
    qs, draws = [], iter(samples)
    with warnings.catch_warnings(), patch.object(KroneckerGaussian, "sample") as sample:
        warnings.filterwarnings("ignore", ".*starting precision")
        sample.side_effect = lambda n, rng: next(draws)[None]
        blr.algorithms.evon(
            loss, np.ravel(TRACE["start"]), steps=len(samples), shapes=[(3, 2)], rng=0,
            precision=TRACE["precision0"], callback=lambda t, q: qs.append(q), **options,
        )  # fmt: skip
    ours = np.array([(q.mean, q.eigenvalues) for q in qs[-len(samples) :]])
    return max(abs(ours[:, 0] - means).max(), abs(ours[:, 1] / s - 1).max())


FAMILY, LESSON = "Gaussian, Kronecker eigenbasis", "53-shampoo-soap-muon.md"
ROWS = [
    Row(
        "Noisy K-FAC", FAMILY, "sampling, Gauss–Newton as a Kronecker product, momentum",
        "approximation", "algorithms.kfac", "52-matrix-normal.md",
        "exact posterior of a regression with four outputs, without sampling", kfac_error,
    ),
    *(
        Row(
            label, family, choice, "heuristic", f"algorithms.{update.__name__}", LESSON,
            "textbook iterates", partial(textbook_error, update, **settings),
        )
        for label, family, choice, update, settings in [
            ("Shampoo", FAMILY, "summed squares, fourth roots", shampoo, {}),
            ("SOAP", FAMILY, "Adam's, in Shampoo's axes", soap, dict(eps=1.0, beta3=0.5, every=4)),
            ("Muon", "no precision is learned", "momentum, orthogonalised step", muon, {}),
        ]
    ),
    Row(
        "EVON", FAMILY, "IVON's, in axes from squared gradients", "approximation",
        "algorithms.evon", "54-evon.md", "a run of its authors' code, with float32 axes",
        evon_error, 2e-6,
    ),
]  # fmt: skip
