"""The cost of `fit` beside two point estimates: OMP_NUM_THREADS=1 python benchmarks/fit_scaling.py

docs/performance.md has the table that this prints.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable

import numpy as np
import statsmodels.api as sm
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor

import blr_ref as blr

SHAPES = [(10**4, 30), (10**5, 30), (10**6, 30), (10**5, 200)]
LIKELIHOODS = ["logistic", "poisson"]


def simulate(rows: int, columns: int, likelihood: str) -> tuple[np.ndarray, np.ndarray]:
    """Draw from the model itself, with the same coefficients for any number of rows."""
    rng = np.random.default_rng(0)
    slopes = rng.normal(size=columns) / np.sqrt(columns)
    X = rng.normal(size=(rows, columns))
    f = X @ slopes
    return X, rng.binomial(1, expit(f)) if likelihood == "logistic" else rng.poisson(np.exp(f))


def seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def measure(rows: int, columns: int, likelihood: str, family: str, repeats: int) -> str:
    X, y = simulate(rows, columns, likelihood)
    design, is_logistic = sm.add_constant(X), likelihood == "logistic"
    model = sm.Logit if is_logistic else sm.Poisson  # Their Newton's method is faster than GLM's.
    peer = LogisticRegression(C=1.0) if is_logistic else PoissonRegressor(alpha=1 / rows)
    calls = [
        lambda: blr.fit(X, y, likelihood=likelihood, family=family),
        lambda: model(y, design).fit(disp=False),
        lambda: peer.set_params(solver="newton-cholesky").fit(X, y),
    ]
    ours, statsmodels, sklearn = np.min([[seconds(c) for c in calls] for _ in range(repeats)], 0)
    tracemalloc.start()  # It sees NumPy's arrays, and leaves out the data, which exists already.
    posterior = calls[0]()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    steps = f"{len(posterior.history)}{'' if posterior.converged else ', not converged'}"
    return (
        f"| {likelihood} | {rows:,} × {columns} | {steps} | {ours:.3f} | {ours / statsmodels:.2f} "
        f"| {ours / sklearn:.2f} | {peak / X.nbytes:.1f} |"
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, nargs="+", help="default: 10⁴ to 10⁶ of 30 columns, and 10⁵ of 200")
    add("--columns", type=int, default=30, help="to go with --rows")
    add("--likelihood", choices=LIKELIHOODS, nargs="+", default=LIKELIHOODS)
    add("--family", choices=("full", "diagonal"), default="full")
    add("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    shapes = [(rows, options.columns) for rows in options.rows] if options.rows else SHAPES
    if min(options.columns, options.repeats) < 1 or any(n < 10 * d for n, d in shapes):
        parser.error("--columns and --repeats must be positive, and --rows ten times --columns.")
    print(
        "| Likelihood | X | Steps | CPU, s | Over statsmodels' | Over scikit-learn's "
        "| Peak memory over X's |"
    )
    print("| --- " * 7 + "|")
    for likelihood in options.likelihood:
        measure(3000, 5, likelihood, options.family, 1)  # Pay for imports first.
        for shape in shapes:
            print(measure(*shape, likelihood, options.family, options.repeats), flush=True)


if __name__ == "__main__":
    main()
