"""A linear classifier of the breast-cancer data by GD, SGD and SAG.

Against JAX and NumPy it is the report's SVM: a smoothed hinge, with weights drawn at each step.
Against scikit-learn it is logistic regression without weight noise, which both libraries offer.
"""

import warnings
from functools import partial

import jax
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, SGDClassifier

import blr_ref as blr
from workloads import Race

BATCH, RATE, STD, EPOCHS = 10, 1e-4, 0.01, 500
STEPS = {"gradient_descent": 15_000, "sgd": 60_000, "sag": 60_000}

raw, labels = blr.datasets.breast_cancer()
features = (raw - raw.mean(axis=0)) / raw.std(axis=0)
X, y = np.column_stack([features, np.ones(len(raw))]), 2.0 * labels - 1
N, D = X.shape
Z = y[:, None] * X  # The margins are Zθ.
svm = blr.Risk(blr.Linear(D - 1), features, y, likelihood="smoothed_hinge")
logistic = blr.Risk(blr.Linear(D - 1), features, y, likelihood="logistic")


def ours(name, steps, batch, noisy):
    options = dict(steps=steps, batch_size=batch, n_samples=int(noisy), rng=0)
    algorithm = getattr(blr.algorithms, name)
    return algorithm(svm, np.ones(D), rho=RATE / STD**2, precision=STD**-2, **options).q.mean


def draws(steps, batch, noisy):
    """All of a run's noise and minibatches at once. NumPy draws them faster than JAX does."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((steps, D)) if noisy else np.zeros((steps, D))
    if batch is None:
        return noise, None
    # Floyd's algorithm, for every step together: a repeated row would spoil SAG's sum.
    rows = np.empty((batch, steps), np.int32)
    for i, last in enumerate(range(N - batch, N)):
        row = rng.integers(last + 1, size=steps, dtype=np.int32)
        rows[i] = np.where((rows[:i] == row).any(axis=0), last, row)
    return noise, rows.T.copy()


def by_numpy(name, steps, batch, noisy):
    noise, batches = draws(steps, batch, noisy)
    m, stored, total = np.ones(D), np.zeros(N), np.zeros(D)
    for t, offset in enumerate(STD * noise):
        inputs = Z if batch is None else Z.take(batches[t], axis=0)
        slopes = np.minimum(np.maximum(inputs.dot(m + offset) - 1, -1), 0)
        if name == "sag":
            total += (slopes - stored[batches[t]]).dot(inputs)
            stored[batches[t]] = slopes
        else:
            total = slopes.dot(inputs) * (N / len(slopes))
        m -= RATE * (total + m)
    return m


@partial(jax.jit, static_argnums=0)
def scan(name, Z, noise, batches):
    def slopes_at(m, epsilon, inputs):
        return (inputs @ (m + STD * epsilon) - 1).clip(-1, 0)

    def descend(m, draw):
        epsilon, rows = draw
        inputs = Z if rows is None else Z[rows]
        return m - RATE * (slopes_at(m, epsilon, inputs) @ inputs * (N / len(inputs)) + m), None

    def average(state, draw):
        # Reading the next step's stored slopes after the write lets XLA update the table in place.
        (m, stored, old, total), (epsilon, rows, following) = state, draw
        slopes = slopes_at(m, epsilon, Z[rows])
        total += (slopes - old) @ Z[rows]
        stored = stored.at[rows].set(slopes, unique_indices=True, mode="promise_in_bounds")
        return (m - RATE * (total + m), stored, stored[following], total), None

    if name != "sag":
        return jax.lax.scan(descend, np.ones(D), (noise, batches))[0]
    start = np.ones(D), np.zeros(N), np.zeros(batches.shape[1]), np.zeros(D)
    following = jax.numpy.roll(batches, -1, 0)
    return jax.lax.scan(average, start, (noise, batches, following), unroll=4)[0][0]


def by_scan(name, steps, batch, noisy):
    return scan(name, Z, *draws(steps, batch, noisy)).block_until_ready()


def against_loop(peer, name):
    batch = None if name == "gradient_descent" else BATCH
    exact = name, 50, batch and N, False  # With every row and no noise, nothing is random.
    np.testing.assert_allclose(ours(*exact), peer(*exact), rtol=1e-9)
    rivals = [partial(rival, name, STEPS[name], batch, True) for rival in (ours, peer)]
    np.testing.assert_allclose(*(svm.value(np.asarray(run())) for run in rivals), rtol=0.05)
    return rivals


def against_sklearn(name, batch):
    rate = 1 / (N * (X * X).sum(axis=1).max() / 4 + N)  # About what scikit-learn's SAG chooses.
    common = dict(fit_intercept=False, max_iter=EPOCHS, random_state=0)
    if name == "sag":
        model = LogisticRegression(solver="sag", C=1.0, tol=0.0, **common)
    else:
        constant = dict(learning_rate="constant", eta0=N * rate)
        model = SGDClassifier("log_loss", alpha=1 / N, tol=None, **constant, **common)

    def our_fit():
        options = dict(steps=EPOCHS * N // batch, rho=rate * batch, batch_size=batch, rng=0)
        return getattr(blr.algorithms, name)(logistic, np.zeros(D), **options).q.mean

    def their_fit():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return model.fit(X, y).coef_[0]

    tolerance = 1e-4 if name == "sag" else 0.02  # SGD's noise does not vanish.
    values = logistic.value(our_fit()), logistic.value(their_fit())
    np.testing.assert_allclose(*values, rtol=tolerance)
    np.testing.assert_equal(np.max(model.n_iter_), EPOCHS)
    return our_fit, their_fit


LABELS = {"gradient_descent": "GD", "sgd": "SGD", "sag": "SAG"}
RACES = [
    Race(
        f"SVM by {label}",
        peer,
        partial(against_loop, loop, name),
        (STEPS[name],) * 2,
        "step",
    )
    for peer, loop in (("lax.scan", by_scan), ("NumPy", by_numpy))
    for name, label in LABELS.items()
] + [
    Race(
        f"Logistic {LABELS[name]}, our batch {batch}",
        "scikit-learn, batch 1",
        partial(against_sklearn, name, batch),
        (EPOCHS * N,) * 2,
        "sample",
    )
    for name in ("sgd", "sag")
    for batch in (1, BATCH)
]
