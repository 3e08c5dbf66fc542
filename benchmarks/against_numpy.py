"""The kernels beside plain NumPy: python benchmarks/against_numpy.py"""

from timing import race  # isort: skip

from functools import partial

import numpy as np

import blr_ref as blr

STEPS, BATCH, RATE, STD = 60_000, 10, 1e-4, 0.01
raw, labels = blr.datasets.breast_cancer()
features = (raw - raw.mean(axis=0)) / raw.std(axis=0)
X, y = np.column_stack([features, np.ones(len(raw))]), 2.0 * labels - 1
N, D = X.shape
svm = blr.Risk(blr.Linear(D - 1), features, y, likelihood="smoothed_hinge")
logistic = blr.Risk(blr.Linear(D - 1), features, y, likelihood="logistic")


def numpy_svm(name: str) -> np.ndarray:
    rng, m, stored, total = np.random.default_rng(0), np.ones(D), np.zeros(N), np.zeros(D)
    for _ in range(STEPS):
        rows = slice(None) if name == "gradient_descent" else rng.choice(N, BATCH, replace=False)
        inputs, signs = X[rows], y[rows]
        margins = signs * (inputs @ (m + STD * rng.standard_normal(D)))
        slopes = -signs * np.clip(1 - margins, 0, 1)
        if name == "sag":
            total += (slopes - stored[rows]) @ inputs
            stored[rows] = slopes
        else:
            total = (slopes @ inputs) * (N / len(slopes))
        m = m - RATE * (total + m)
    return m


def our_svm(name: str) -> np.ndarray:
    batch, precision = None if name == "gradient_descent" else BATCH, STD**-2
    options = dict(steps=STEPS, rho=RATE * precision, precision=precision, n_samples=1, rng=0)
    return getattr(blr.algorithms, name)(svm, np.ones(D), batch_size=batch, **options).q.mean


def numpy_gradient(q: blr.Gaussian, rng: np.random.Generator) -> np.ndarray:
    thetas, m = q.sample(32, rng), q.mean
    p = 1 / (1 + np.exp(y * (thetas @ X.T)))
    g, c = (-y * p.mean(axis=0)) @ X + thetas.mean(axis=0), (p - p * p).mean(axis=0)
    if q.precision.ndim == 1:
        h = c @ (X * X) + 1
        return np.concatenate([g - h * m, h / 2])
    H = (X.T * c) @ X + np.eye(D)
    return np.concatenate([g - H @ m, (H - np.diag(np.diag(H)) / 2)[np.tril_indices(D)]])


def report(name: str, times: dict[str, float]) -> None:
    ours, theirs = times["ours"], times["numpy"]
    print(f"{name:28} ours {ours:7.3f} s   NumPy {theirs:7.3f} s   {theirs / ours:5.1f}×")


def main() -> None:
    totals = {"ours": 0.0, "numpy": 0.0}
    for name in ("gradient_descent", "sgd", "sag"):
        np.testing.assert_allclose(svm.value(our_svm(name)), svm.value(numpy_svm(name)), rtol=0.05)
        times = race({"ours": partial(our_svm, name), "numpy": partial(numpy_svm, name)}, rounds=1)
        totals = {key: totals[key] + times[key] for key in totals}
        report(name, times)
    report("the three SVM runs", totals)
    for family in (blr.DiagonalGaussian, blr.Gaussian):
        q, rng = family(np.full(D, 0.1), precision=10.0), np.random.default_rng(0)
        ours = partial(blr.natural_gradient, q, logistic, expectation=blr.monte_carlo(32, 0))
        theirs = partial(numpy_gradient, q, rng)
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-9, atol=1e-9)
        rivals = {"ours": ours, "numpy": theirs}
        times = race({k: lambda f=f: [f() for _ in range(500)] for k, f in rivals.items()})
        report(f"500 × {family.__name__}", times)


if __name__ == "__main__":
    main()
