import numpy as np
import pytest

from blr_ref.algorithms import forward_backward
from tests.algorithms.chains import enumeration, gap, hidden_chain, paths


@pytest.mark.parametrize("shape", [(1, 3), (4, 1), (8, 2), (5, 4)])
def test_forward_backward_matches_enumeration(shape):
    for seed in range(10):
        seen, model = hidden_chain(seed, *shape, zeros=seed > 1)
        assert gap(forward_backward(seen, **model), enumeration(seen, model)) < 1e-9


def test_an_explicit_natural_gradient_step_gives_the_same_marginals():
    seen, model = hidden_chain(0, 5, zeros=False)
    z, joint = paths(seen, **model)
    edges = z[:, :-1, 1:, None] * z[:, 1:, None, 1:]
    T = np.hstack([z[:, :, 1:].reshape(len(z), -1), edges.reshape(len(z), -1)])
    lam = np.random.default_rng(0).normal(size=T.shape[1]) / 2
    q = np.exp(T @ lam) / np.exp(T @ lam).sum()
    score = T - q @ T
    lam -= np.linalg.solve(score.T * q @ score, (q * np.log(q / joint)) @ score)
    q = np.exp(T @ lam) / np.exp(T @ lam).sum()
    assert gap([forward_backward(seen, **model).probs], [np.einsum("p,ptk->tk", q, z)]) < 1e-9


def test_ten_thousand_steps_match_the_scaled_recursions():
    seen, model = hidden_chain(0, 10_000, zeros=False)
    P, alpha, beta, scales = model["transition"], np.exp(seen), np.ones_like(seen), np.empty(10_000)
    for t in range(10_000):
        alpha[t] *= alpha[t - 1] @ P if t else model["initial"]
        scales[t] = alpha[t].sum()
        alpha[t] /= scales[t]
    for t in range(9_999, 0, -1):
        beta[t - 1] = P @ (np.exp(seen[t]) * beta[t]) / scales[t]
    ours = forward_backward(seen - 1000, **model)  # Every likelihood underflows.
    assert gap(ours[:2], (alpha * beta, alpha)) < 1e-9
    assert ours.log_evidence == pytest.approx(np.log(scales).sum() - 1e7, rel=1e-14)
    assert ours.transition_counts.sum() == pytest.approx(9_999, rel=1e-12)


def test_a_state_returns_from_below_the_smallest_float():
    ours = forward_backward([[0, -5000], [-np.inf, 0]], initial=[0.5, 0.5], transition=np.eye(2))
    assert gap((ours.probs, ours.log_evidence), ([[0, 1], [0, 1]], np.log(0.5) - 5000)) < 1e-9


@pytest.mark.parametrize(
    "change, message",
    [
        ({"initial": [0.5, 0.6]}, "initial must sum to 1"),
        ({"initial": [1.5, -0.5]}, "probabilities"),
        ({"transition": [[1, 0], [0.5, 0.4]]}, "row 1 of transition"),
        ({"transition": np.eye(3)}, "transition must have shape"),
        ({"log_likelihoods": [0, 0]}, "a row for each time"),
        ({"log_likelihoods": [[0, 0], [np.nan, 0]]}, "row 1.*missing"),
        ({"log_likelihoods": [[0, 0], [-np.inf, 0]]}, "impossible.*row 1"),
        ({"log_likelihoods": [[-np.inf, -np.inf]]}, "impossible.*row 0"),
    ],
)
def test_bad_input_is_explained(change, message):
    good = {"log_likelihoods": np.zeros((2, 2)), "initial": [1, 0], "transition": np.eye(2)}
    with pytest.raises(ValueError, match=message):
        forward_backward(**good | change)
