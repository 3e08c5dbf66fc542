"""How often `approximate` is right: OMP_NUM_THREADS=1 python benchmarks/approximate.py

A run is right if each mean is within 0.2 of the true standard deviation, each standard deviation
is within 20%, and each 90% interval holds 85% to 95% of the exact draws. A parameter with a heavy
tail is judged by its interval alone. docs/approximate.md has the results.
"""

import argparse
import time
import warnings
from collections import Counter

import numpy as np
from targets import DEVELOPMENT, HELD_OUT, Target

import blr_ref as blr

SUITES = {"development": DEVELOPMENT, "held-out": HELD_OUT}


def errors(draws: np.ndarray, exact: np.ndarray, heavy=()) -> np.ndarray:
    """The worst of a mean, of a spread and of an interval, each over what is allowed."""
    light = np.delete(np.arange(exact.shape[1]), list(heavy))
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    held, std = ((low <= exact) & (exact <= high)).mean(axis=0), exact.std(axis=0)
    means, spreads = abs(draws.mean(0) - exact.mean(0)) / std, abs(draws.std(0) / std - 1)
    worst = means[light].max(initial=0), spreads[light].max(initial=0), abs(held - 0.9).max()
    return np.array(worst) / [0.2, 0.2, 0.05]


def run(target: Target, seed: int) -> blr.Approximation:
    with warnings.catch_warnings(action="ignore"):
        return blr.approximate(
            target.log_density, target.start, bounds=target.bounds, batched=True, rng=seed
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for suite in options.suites:
        tally: Counter[str] = Counter()
        for name, target in SUITES[suite].items():
            exact = target.draws(np.random.default_rng(0))
            for seed in range(options.seeds):
                began, result = time.process_time(), run(target, seed)
                taken = time.process_time() - began
                off = errors(result.sample(40_000, 0), exact, target.heavy)
                verdict = "right" if off.max() < 1 else "WRONG"
                tally[verdict := verdict + ", warned" * (not result.reliable)] += 1
                cost = f"{result.n_evaluations:9,} values {taken:5.1f} s"
                print(f"{name:24} {verdict:14} {off.round(2)!s:18} {cost}", flush=True)
        print(suite, dict(tally))


if __name__ == "__main__":
    main()
