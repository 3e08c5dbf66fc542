import blr_ref as blr
from tests import oracles
from tests.table.row import Row


def in_expectation():
    q = blr.Gaussian([0.5, -1], precision=[[2, 0.6], [0.6, 1]])
    loss, exact = oracles.quartic(2), blr.gauss_hermite(6)
    ours = blr.algorithms.score_function_gradient(q, blr.Loss(loss.value), expectation=exact)
    return abs(ours - blr.natural_gradient(q, loss, expectation=exact)).max()


ROWS = [
    Row(
        "Natural evolution strategies",
        "Gaussian",
        "score function, no entropy",
        "exact",
        "algorithms.natural_evolution_strategies",
        "33-evolution-strategies.md",
        "the explicit natural gradient, in expectation",
        in_expectation,
    )
]
