"""How often update, forget and merge refuse, and how far from a refit they land when they do not.

OMP_NUM_THREADS=1 python benchmarks/updating.py prints the table in docs/updating.md. Each trial
draws a likelihood, a size, columns and slopes, and uses default settings.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial, reduce

import numpy as np
from calibration import DRAW, LABELS, SCALE
from joblib import Parallel, delayed

import blr_ref as blr

Array = np.ndarray
ORDERS = "shuffled", "sorted by a column", "sorted by y", "one wild row"
# "squared" is exact, and the slow likelihoods get few trials.
SHARES = dict(logistic=0.3, poisson=0.25, probit=0.15, binomial=0.15)
SHARES |= dict(negative_binomial=0.08, student_t=0.05, softmax=0.02)
SIZES = {"under 20": (0, 20), "20 or more": (20, np.inf)}  # rows a parameter, in the least batch


def data(r: np.random.Generator, likelihood: str, order: str) -> tuple[Array, Array]:
    d, outputs = (
        r.choice([1, 2, 5, 10, 20][: 3 if likelihood == "softmax" else 5]),
        LABELS[likelihood] if likelihood == "softmax" else 1,
    )
    n = min(int((d + 1) * outputs * np.exp(r.uniform(np.log(20), np.log(400)))), 2500)
    X = r.normal(size=(n, d)) + r.choice([0, 1]) * r.normal(size=(n, 1))
    if r.random() < 0.3:
        X[:, -1] = r.random(n) < r.choice([0.1, 0.5])
    f = X @ r.normal(size=(d, outputs)).squeeze(1 if outputs == 1 else ())
    f = (f - f.mean(0)) / (f.std() + 1e-9) * r.uniform(0.2, 2) * SCALE.get(likelihood, 1.0)
    y = DRAW[likelihood](r, f + r.uniform(-1, 1))
    if order == "one wild row":
        X[0, 0] *= 10 ** r.uniform(0.5, 3)
    keys = {"sorted by a column": X[:, 0], "sorted by y": y.reshape(n, -1)[:, 0]}
    rows = np.argsort(r.choice([-1, 1]) * keys.get(order, np.zeros(n)), kind="stable")
    return X[rows], y[rows]


def actions(X: Array, y: Array, fit: Callable, r: np.random.Generator) -> Iterator[tuple]:
    """Each with the size of its smallest batch, and the refit that it aims at."""
    n, whole = len(y), fit(X, y)
    parts = np.array_split(np.arange(n), r.choice([2, 2, 5]))
    fits = [fit(X[rows], y[rows]) for rows in parts]

    def stream() -> blr.Posterior:
        return reduce(lambda p, rows: p.update(X[rows], y[rows]), parts[1:], fits[0])

    yield "update", len(parts[0]), stream, whole
    yield "merge", len(parts[0]), partial(blr.merge, *fits), whole
    k = max(int(n * r.choice([0, 0.02, 0.1, 0.3])), 1)
    yield "forget", n - k, partial(whole.forget, X[:k], y[:k]), fit(X[k:], y[k:])


def distance(p: blr.Posterior, refit: blr.Posterior) -> float:
    """The largest error of a coefficient, in the refit's standard deviations."""
    std = np.sqrt(refit.coefficient_covariance.diagonal())
    return float((abs(p.coefficients - refit.coefficients).ravel() / std).max())


def trial(seed: tuple[int, int]) -> list[tuple[str, str, float, float]]:
    """For each action: its name, the order, the rows for each parameter, and the error or NaN."""
    warnings.simplefilter("ignore", UserWarning)
    r = np.random.default_rng(seed)
    likelihood = str(r.choice([*SHARES], p=[*SHARES.values()]))
    order = str(r.choice(ORDERS, p=[0.55, 0.15, 0.15, 0.15]))
    classes = range(LABELS[likelihood]) if likelihood in LABELS else None
    fit, found = partial(blr.fit, likelihood=likelihood, classes=classes), []
    X, y = data(r, likelihood, order)
    if likelihood == "negative_binomial" and order == "sorted by y":
        y[::4] += 1  # A part of nothing but zeros could not be fitted.
    for name, rows, act, refit in actions(X, y, fit, r):
        try:
            error = distance(act(), refit)
        except ValueError:
            error = np.nan
        found.append((name, order, rows / refit.q.mean.size, error))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    seeds = ((options.seed, k) for k in range(options.trials))
    found = sum(Parallel(options.jobs)(map(delayed(trial), seeds)), [])
    _, orders, sizes, errors = map(np.array, zip(*found, strict=True))
    print("| Rows | Rows a parameter | Calls | Refused | Over 0.5 sd | Largest error |")
    print("| --- " * 6 + "|")
    for order in ORDERS:
        for size, (low, high) in SIZES.items():
            e = errors[(orders == order) & (low <= sizes) & (sizes < high)]
            shares = f"{np.isnan(e).mean():.1%} | {(e > 0.5).mean():.1%}"
            print(f"| {order} | {size} | {len(e)} | {shares} | {np.nanmax([0, *e]):.2f} |")


if __name__ == "__main__":
    main()
