from blr_ref import algorithms
from tests.algorithms import chains
from tests.table.row import Row


def _filter():
    y, prior, model = chains.state_space(0, 50)
    ours = algorithms.kalman_filter(y, prior, **model)
    return chains.gap(ours, chains.gain_form(y, prior, model)[0])


def _smoother():
    y, prior, model = chains.state_space(0, 20)
    return chains.gap(algorithms.kalman_smoother(y, prior, **model), chains.dense(y, prior, model))


def _forward_backward():
    seen, model = chains.hidden_chain(0, 6)
    return chains.gap(algorithms.forward_backward(seen, **model), chains.enumeration(seen, model))


ROWS = [
    Row(
        "Bayes' rule",
        "Any conjugate family",
        "None; ρ = 1",
        "exact",
        "algorithms.bayes_rule",
        "22-conjugate-bayes.md",
        "Closed-form linear regression",
        lambda: chains.gap(*chains.regression()),
    ),
    Row(
        "Kalman filter",
        "Full Gaussian",
        "None; ρ = 1 for each observation",
        "exact",
        "algorithms.kalman_filter",
        "23-kalman.md",
        "The gain form",
        _filter,
    ),
    Row(
        "Kalman smoother",
        "Gaussian over the whole path",
        "None; the filter's steps, then λ → μ",
        "exact",
        "algorithms.kalman_smoother",
        "23-kalman.md",
        "Dense Gaussian algebra",
        _smoother,
    ),
    Row(
        "Forward–backward",
        "Markov chain",
        "None; ρ = 1, then λ → μ",
        "exact",
        "algorithms.forward_backward",
        "24-forward-backward.md",
        "Enumeration of all paths",
        _forward_backward,
    ),
]
