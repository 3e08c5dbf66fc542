"""`fit` against full-rank variational inference, on standardised breast cancer.

The gain comes from the algorithm, not from Numba: natural-gradient steps on exact expectations,
against thousands of Adam's steps on sampled ones. An answer's distance is KL(q ‖ the optimal
Gaussian).
"""

import compileall
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.special import expit

from . import Race, Rival
from ._posterior_solvers import Answer, by_blackjax, by_numpyro, ours, signed_rows

GOAL = 0.01  # nats


@cache
def optimum() -> Answer:
    """The mean and precision with E[∇ℓ] = 0 and S = E[∇²ℓ], by quadrature on each margin."""
    Z, nodes = signed_rows(), np.linspace(-8, 8, 161)
    weights = np.exp(-(nodes**2) / 2) / np.exp(-(nodes**2) / 2).sum()
    mean, prior = np.zeros(Z.shape[1]), np.eye(Z.shape[1])
    precision = 100 * prior
    for _ in range(500):
        spread = np.sqrt((Z.T * np.linalg.solve(precision, Z.T)).sum(axis=0))
        wrong = expit(-(Z @ mean)[:, None] - spread[:, None] * nodes)
        g = mean - (wrong @ weights) @ Z
        G = prior + Z.T * (wrong * (1 - wrong) @ weights) @ Z
        if max(abs(g).max(), abs(G - precision).max()) < 1e-6:
            return mean, precision
        precision = (precision + G) / 2
        mean = mean - np.linalg.solve(precision, g) / 2
    raise RuntimeError("the search for the optimal Gaussian did not converge.")


def distance(mean: np.ndarray, covariance: np.ndarray) -> float:
    best, precision = optimum()
    ratio, shift = precision @ covariance, mean - best
    spread = np.trace(ratio) - len(mean) - np.linalg.slogdet(ratio)[1]
    return float(spread + shift @ precision @ shift) / 2


def in_a_new_process(solver: Callable) -> Rival:
    code = f"from {solver.__module__} import {solver.__name__} as solver; solver()()"
    folder = Path(__file__).parents[1]
    compileall.compile_dir(folder.parent / "blr_ref", quiet=1)  # as pip has done for the peers
    return partial(subprocess.run, [sys.executable, "-c", code], cwd=folder, check=True)


def races(name: str, solver: Callable) -> Iterator[Race]:
    fit, peer = ours(), solver()

    def prepare(*rivals: Rival) -> tuple[Rival, ...]:
        for who, solve in ("fit", fit), (name, peer):
            assert distance(*solve()) < GOAL, f"{who} missed the optimal Gaussian"
        return rivals

    steps = next(steps for steps in range(1, 100) if distance(*ours(steps)()) < GOAL)
    yield Race(f"`fit` to 0.01 nat ({steps} steps)", name, 20, partial(prepare, ours(steps), peer))
    yield Race("`fit` to convergence", name, 1, partial(prepare, fit, peer))
    cold = in_a_new_process(ours), in_a_new_process(solver)
    yield Race("`fit`, from process start", name, 10, partial(prepare, *cold))


RACES = [*races("BlackJAX", by_blackjax), *races("NumPyro", by_numpyro)]
