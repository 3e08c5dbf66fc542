"""`fit` against full-rank variational inference, on standardised breast cancer.

The gain comes from the algorithm, not from Numba: natural-gradient steps on exact expectations,
against thousands of Adam's steps on sampled ones. An answer's distance is KL(q ‖ the optimal
Gaussian).
"""

import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import release
from scipy.special import expit

from . import Race, Rival, _posterior_solvers
from ._posterior_solvers import Answer, by_blackjax, by_numpyro, network, ours, signed_rows
from .start_up import today

NEAR = 0.01  # nats
RELEASE_STEPS = 7  # the fewest that bring the release so near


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


def in_a_new_process(solver: Callable, tree: Path) -> Rival:
    """With the `blr_ref` that is in `tree`."""
    code = f"from runpy import run_path; {_loaded(solver)}()()"
    return partial(subprocess.run, [sys.executable, "-c", code], cwd=tree, check=True)


def _loaded(solver: Callable) -> str:
    return f"run_path({_posterior_solvers.__file__!r})[{solver.__name__!r}]"


@cache
def checked(solver: Callable, *arguments: int) -> Callable[[], Answer]:
    solve = solver(*arguments)
    assert distance(*solve()) < NEAR, f"{solver.__name__} ended far from the optimal Gaussian"
    return solve


def to_a_hundredth(peer: Callable | None) -> tuple[Rival, Rival]:
    steps = next(steps for steps in range(1, 100) if distance(*ours(steps)()) < NEAR)
    if peer:
        return ours(steps), checked(peer)
    return ours(steps), release.rival(f"{_loaded(ours)}({RELEASE_STEPS})")


def to_convergence(peer: Callable | None) -> tuple[Rival, Rival]:
    return checked(ours), checked(peer) if peer else release.rival(f"{_loaded(ours)}()")


def from_process_start(peer: Callable | None) -> tuple[Rival, Rival]:
    theirs = in_a_new_process(peer, today()) if peer else in_a_new_process(ours, release.tree())
    return in_a_new_process(ours, today()), theirs


def on_a_network() -> tuple[Rival, Rival]:
    return network(), release.rival(f"{_loaded(network)}()")


RACES = [
    Race(name, label, partial(prepare, peer))
    for name, prepare in (
        ("`fit` to 0.01 nat", to_a_hundredth),
        ("`fit` to convergence", to_convergence),
        ("`fit`, from process start", from_process_start),
    )
    for label, peer in (("BlackJAX", by_blackjax), ("NumPyro", by_numpyro), (release.NAME, None))
] + [Race("`fit`, a 30-8-1 network, 20 steps", release.NAME, on_a_network)]
