"""`fit_shards` on ten million rows: OMP_NUM_THREADS=1 python benchmarks/shards.py

Each shard simulates its own rows in a worker. docs/updating.md has the figures that this prints.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.special import expit

import blr_ref as blr

SLOPES = np.linspace(-0.5, 0.5, 10)


def load(seed: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Uniform columns, whose spread differs from shard to shard."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1 + seed % 4, size=(rows, len(SLOPES)))
    return X, rng.random(rows) < expit(X @ SLOPES)


def peak() -> float:
    """The most memory that this process has held, in MB."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def watch(folder: str) -> None:
    """Have this worker leave its peak at the start and at the end."""
    from multiprocessing.util import Finalize

    path, idle = Path(folder, str(os.getpid())), peak()
    Finalize(None, lambda: path.write_text(f"{idle} {peak()}"), exitpriority=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10**7)
    parser.add_argument("--shards", type=int, default=20)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    rows, idle, start = args.rows // args.shards, peak(), time.perf_counter()
    shards = [partial(load, seed, rows) for seed in range(args.shards)]
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(args.workers, get_context("spawn"), watch, (folder,)) as executor:
            posterior = blr.fit_shards(shards, likelihood="logistic", executor=executor)
        workers = [[*map(float, path.read_text().split())] for path in Path(folder).iterdir()]
    seconds, size = time.perf_counter() - start, rows * (8 * len(SLOPES) + 1) / 1e6
    errors = posterior.coefficients - np.append(SLOPES, 0)
    chi2 = errors @ np.linalg.solve(posterior.coefficient_covariance, errors)
    print(f"{rows * args.shards:,} rows ({size * args.shards:.0f} MB) in {args.shards} shards")
    print(f"converged={posterior.converged} in {seconds:.0f} s")
    print(f"{sum(os.times()[:4]):.0f} s of CPU; χ² of the truth {chi2:.1f} on {errors.size} dof\n")
    print("| Process | Its shard, MB | Idle, MB | Peak, MB |\n| --- | --- | --- | --- |")
    print(f"| Caller | none | {idle:.0f} | {peak():.0f} |")
    for k, (before, after) in enumerate(workers, 1):
        print(f"| Worker {k} | {size:.0f} | {before:.0f} | {after:.0f} |")


if __name__ == "__main__":
    main()
