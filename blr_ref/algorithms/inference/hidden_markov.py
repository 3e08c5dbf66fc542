"""Forward–backward (Rabiner 1989) as the map λ → μ after one step of the rule.

    q(z) = h(z) exp(Σₜ a[t, zₜ] + Σₜ b[zₜ, zₜ₊₁] − A),    λ = (a, b)

T holds an indicator for each time and state, and the count of each transition. These coordinates
are not minimal, so the step is the rule in its mirror form, which needs no F⁻¹. A probability of
zero has no finite λ and belongs to h, which is 0 on impossible paths and 1 on the rest.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.types import Array
from ...rule.steps import descend


class _Marginals(NamedTuple):
    probs: Array
    filtered: Array
    transition_counts: Array
    log_evidence: float


def forward_backward(
    log_likelihoods: ArrayLike, *, initial: ArrayLike, transition: ArrayLike
) -> _Marginals:
    """Find the posterior marginals of a hidden Markov chain, in O(nK²) time and O(nK + K²) memory.

    One step with ρ = 1 copies the log potentials into λ. The recursions then compute μ = ∇A; the
    rule does not derive them.

    Parameters
    ----------
    log_likelihoods : array of shape (n, K)
        log p(yₜ | zₜ = k), which may be −inf. A row of zeros is a missing observation.
    initial : vector of K probabilities
    transition : (K, K) matrix
        Row j is p(zₜ₊₁ | zₜ = j). Zeros are allowed here and in `initial`.

    Returns
    -------
    probs, filtered : arrays of shape (n, K)
        p(zₜ = k) given all observations, and given those up to t.
    transition_counts : (K, K) matrix
        The expected number of moves from j to k, as Baum–Welch needs.
    log_evidence : float

    Examples
    --------
    >>> seen = np.log([[0.5, 0.5], [0.9, 0.3]])
    >>> forward_backward(seen, initial=[0.5, 0.5], transition=np.eye(2)).probs[0]
    array([0.75, 0.25])
    """
    nodes = checks.floats("log_likelihoods", log_likelihoods)
    if nodes.ndim != 2 or nodes.size == 0:
        raise ValueError(
            "log_likelihoods must have a row for each time and a column for each state, "
            f"but has shape {nodes.shape}."
        )
    if not (nodes < np.inf).all():
        raise ValueError(
            f"log_likelihoods holds NaN or +inf at row {np.argwhere(~(nodes < np.inf))[0, 0]}. "
            "For a missing observation, pass a row of zeros."
        )
    n, K = nodes.shape
    # A row's constant moves only the evidence, and would swamp the log probabilities if large.
    shifts = np.nan_to_num(nodes.max(axis=1, keepdims=True), neginf=0.0)
    nodes -= shifts
    nodes[0] += _log_probabilities("initial", initial, (K,))
    potentials = np.vstack([nodes, _log_probabilities("transition", transition, (K, K))])

    # Where h = 1, ℓ = −⟨η, T⟩ and H = A − ⟨λ, μ⟩. Start from λ = 0: all possible paths alike.
    possible = potentials > -np.inf
    eta, lam = potentials[possible], np.zeros(possible.sum())
    potentials[possible] = descend(lam, -eta, -lam, 1.0)

    chain = _marginals(potentials[:n], potentials[n:])
    return chain._replace(log_evidence=chain.log_evidence + float(shifts.sum()))


def _marginals(a: Array, b: Array) -> _Marginals:
    """μ and A from λ + log h. Messages are logarithms, normalised at each time."""
    log_sum = np.logaddexp.reduce
    forward, scales = a.copy(), np.empty(len(a))
    for t in range(len(a)):
        if t:
            forward[t] += log_sum(forward[t - 1, :, None] + b, axis=0)
        scales[t] = log_sum(forward[t])
        if scales[t] == -np.inf:
            raise checks.DomainError(
                f"the observations are impossible: no state can explain row {t} of "
                "log_likelihoods. Check its -inf entries and the zeros in initial and transition."
            )
        forward[t] -= scales[t]

    backward, counts = np.zeros_like(a), np.zeros_like(b)
    for t in reversed(range(len(a) - 1)):
        ahead = b + (a[t + 1] + backward[t + 1] - scales[t + 1])
        backward[t] = log_sum(ahead, axis=1)
        counts += np.exp(forward[t, :, None] + ahead)
    both = forward + backward
    probs = np.exp(both - log_sum(both, axis=1, keepdims=True))
    return _Marginals(probs, np.exp(forward), counts, float(scales.sum()))


def _log_probabilities(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Array:
    probs = checks.array(name, value)
    if probs.shape != shape:
        raise ValueError(
            f"{name} must have shape {shape} to match log_likelihoods, but has shape {probs.shape}."
        )
    checks.probabilities(name, probs)
    with np.errstate(divide="ignore"):
        return np.log(probs / probs.sum(axis=-1, keepdims=True))
