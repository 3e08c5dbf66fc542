"""`fit` against full-rank variational inference, on standardised breast cancer.

The gain comes from the algorithm, not from Numba: natural-gradient steps on exact expectations,
against thousands of Adam's steps on sampled ones. An answer's distance is KL(q ‖ the optimal
Gaussian).
"""

import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy.special import expit

from . import Race, Rival, _posterior_solvers
from ._posterior_solvers import Answer, by_blackjax, by_numpyro, ours, signed_rows
from .start_up import CLONE, install

NEAR = 0.01  # nats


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
    loaded = f"run_path({_posterior_solvers.__file__!r})[{solver.__name__!r}]"
    code = f"from runpy import run_path; {loaded}()()"
    return partial(subprocess.run, [sys.executable, "-c", code], cwd=CLONE, check=True)


@cache
def checked(solver: Callable, *arguments: int) -> Callable[[], Answer]:
    solve = solver(*arguments)
    assert distance(*solve()) < NEAR, f"{solver.__name__} ended far from the optimal Gaussian"
    return solve


def to_a_hundredth(peer: Callable) -> tuple[Rival, Rival]:
    steps = next(steps for steps in range(1, 100) if distance(*ours(steps)()) < NEAR)
    return ours(steps), checked(peer)


def to_convergence(peer: Callable) -> tuple[Rival, Rival]:
    return checked(ours), checked(peer)


def from_process_start(peer: Callable) -> tuple[Rival, Rival]:
    install()
    return in_a_new_process(ours), in_a_new_process(peer)


RACES = [
    Race(name, label, partial(prepare, peer))
    for name, prepare in (
        ("`fit` to 0.01 nat", to_a_hundredth),
        ("`fit` to convergence", to_convergence),
        ("`fit`, from process start", from_process_start),
    )
    for label, peer in (("BlackJAX", by_blackjax), ("NumPyro", by_numpyro))
]
