"""How the cost of `fit` grows with the rows: OMP_NUM_THREADS=1 python benchmarks/fit_scaling.py

docs/accuracy.md has the method and the table that this prints.
"""

import argparse
import time
import tracemalloc

import numpy as np
from scipy.special import expit

import blr_ref as blr

COLUMNS, MEGABYTE = 30, 1e6


def simulate(rows: int, likelihood: str) -> tuple[np.ndarray, np.ndarray]:
    """Draw from the model itself, with the same coefficients at every size."""
    rng = np.random.default_rng(0)
    slopes = rng.normal(size=COLUMNS) / np.sqrt(COLUMNS)
    X = rng.normal(size=(rows, COLUMNS))
    if likelihood == "logistic":
        return X, rng.binomial(1, expit(X @ slopes))
    if likelihood == "poisson":
        return X, rng.poisson(np.exp(X @ slopes))
    return X, rng.normal(X @ slopes)


def measure(rows: int, likelihood: str, family: str) -> str:
    X, y = simulate(rows, likelihood)
    tracemalloc.start()  # It sees NumPy's arrays, and leaves out the data, which exists already.
    start = time.process_time()
    posterior = blr.fit(X, y, likelihood=likelihood, family=family)
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    steps = f"{len(posterior.history)}{'' if posterior.converged else ', not converged'}"
    return (
        f"| {likelihood} | {family} | {rows:,} | {steps} | {seconds:.2f} "
        f"| {1e6 * seconds / rows:.1f} | {peak / MEGABYTE:.0f} | {peak / X.nbytes:.1f} |"
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, nargs="+", default=[10**4, 10**5, 10**6], help="default: 10⁴ to 10⁶")
    add("--likelihood", choices=("logistic", "poisson", "squared"), default="logistic")
    options = parser.parse_args(arguments)
    if min(options.rows) < 100:
        parser.error("--rows must be at least 100.")
    print(
        "| Likelihood | Family | Rows | Steps | CPU, s | µs a row | Peak, MB | Peak / size of X |"
    )
    print("| --- " * 8 + "|")
    for family in ("full", "diagonal"):
        measure(1000, options.likelihood, family)  # Pay for imports and compilation first.
        for rows in options.rows:
            print(measure(rows, options.likelihood, family), flush=True)


if __name__ == "__main__":
    main()
