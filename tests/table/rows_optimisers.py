"""Each optimiser beside its textbook update, in the papers' units (a mean loss, and δ/N)."""

from functools import partial

import numpy as np

import blr_ref as blr
from tests.algorithms.problem import DELTA, START, STEPS, N, draws, gradients, hessian, logistic
from tests.table.row import Row

RATE, B1, B2, D = 0.02, 0.9, 0.95, DELTA / N
SAMPLED = ("von", "vogn", "vprop", "vadam", "ivon")


def textbook(name, size):
    m, u, table = START, np.zeros(3), np.zeros((N, 3))
    h = np.zeros(3) if name in ("adagrad", "rmsprop", "adam", "vprop", "vadam") else np.ones(3)
    for t, (rows, noise) in enumerate(draws(0, size, int(name in SAMPLED)), start=1):
        sigma = 1 / np.sqrt(N * (h + D))
        theta = m + sigma * noise[0]
        each = gradients(theta)[rows]
        g = each.mean(axis=0)
        whole, c1, c2 = g + D * m, 1 - B1**t, 1 - B2**t
        if name in ("gradient_descent", "sgd"):
            move = whole
        elif name == "momentum":
            move = u = B1 * u + whole
        elif name in ("sag", "saga"):
            unbiased = whole - table[rows].mean(axis=0) + table.mean(axis=0)
            table[rows] = each
            move = unbiased if name == "saga" else table.mean(axis=0) + D * m
        elif name == "newton":
            move = np.linalg.solve(hessian(m) / N + D * np.eye(3), whole) / RATE
        elif name in ("von", "vogn", "ogn"):
            fresh = np.diag(hessian(theta)) / N if name == "von" else (each**2).mean(axis=0)
            h = B2 * h + (1 - B2) * fresh
            move = whole / (h + D)
        elif name == "adagrad":
            h = h + whole**2
            move = whole / (np.sqrt(h) + 1e-10 / N)
        elif name == "ivon":
            fresh, u = g * noise[0] / sigma, B1 * u + (1 - B1) * g
            h = B2 * h + (1 - B2) * fresh + (1 - B2) ** 2 * (h - fresh) ** 2 / (2 * (h + D))
            move = (u / c1 + D * m) / (h + D)
        else:
            squared, guard = (g**2, D) if name in SAMPLED else (whole**2, 1e-8 / N)
            u, h = B1 * u + (1 - B1) * whole, B2 * h + (1 - B2) * squared
            top, bottom = (u / c1, h / c2) if "adam" in name else (whole, h)
            move = top / (np.sqrt(bottom) + guard)
        yield (m := m - RATE * move)


def deviation(name, family):
    size = N if name in ("gradient_descent", "newton") else 5
    options = {
        "FixedGaussian": dict(rho=RATE, precision=N, batch_size=size),
        "DiagonalGaussian": dict(rho=RATE, beta2=B2, batch_size=size),
        "Gaussian": {},
    }[family]
    if name == "adagrad":  # It sums its squares, and forgets none.
        del options["beta2"]
    result = getattr(blr.algorithms, name)(logistic(), START, steps=STEPS, rng=0, **options)
    return abs(result.history.means[1:] - list(textbook(name, size))).max()


FIXED, DIAGONAL, NEAR = "FixedGaussian", "DiagonalGaussian", "approximation"
ROWS = [
    Row(
        label, family, choice, status, f"algorithms.{name}", f"{page}.md", "textbook iterates",
        partial(deviation, name, family), 1e-10,
    )
    for label, name, family, choice, status, page in [
        ("Gradient descent", "gradient_descent", FIXED, "delta", NEAR, "10-gradient-descent"),
        ("SGD", "sgd", FIXED, "delta, minibatch", NEAR, "10-gradient-descent"),
        ("Newton", "newton", "Gaussian", "delta, ρ = 1", NEAR, "11-newton"),
        ("SAG", "sag", FIXED, "delta, stored gradients", NEAR, "12-sag"),
        ("SAGA", "saga", FIXED, "delta, control variate", NEAR, "12-sag"),
        ("Momentum", "momentum", FIXED, "delta, a second KL term", NEAR, "13-momentum"),
        ("AdaGrad", "adagrad", DIAGONAL, "summed squares, root", "heuristic", "14-rmsprop-adam"),
        ("RMSprop", "rmsprop", DIAGONAL, "squared gradient, root", "heuristic", "14-rmsprop-adam"),
        ("Adam", "adam", DIAGONAL, "RMSprop's, momentum", "heuristic", "14-rmsprop-adam"),
        ("VON", "von", DIAGONAL, "sampling", "exact", "15-online-newton"),
        ("VOGN", "vogn", DIAGONAL, "sampling, empirical Fisher", NEAR, "15-online-newton"),
        ("OGN", "ogn", DIAGONAL, "delta, empirical Fisher", NEAR, "15-online-newton"),
        ("Vprop", "vprop", DIAGONAL, "RMSprop's, sampling", "heuristic", "16-vprop-vadam"),
        ("Vadam", "vadam", DIAGONAL, "Adam's, sampling", "heuristic", "16-vprop-vadam"),
        ("IVON", "ivon", DIAGONAL, "Stein, positive step, momentum", NEAR, "17-ivon"),
    ]
]  # fmt: skip
