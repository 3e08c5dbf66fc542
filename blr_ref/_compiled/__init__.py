"""Compiled twins of the NumPy code. Nothing here needs reading, and nothing else imports Numba.

Each function takes a job, and returns None if the NumPy reference is to run it.
"""

from typing import TYPE_CHECKING

from .parts import heat_map, speed_up  # noqa: F401
from .rule import natural_gradient, step  # noqa: F401

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..algorithms.optimisers.loop import Progress
    from ..problems.loss import Loss
    from ..rl.dqn import Learner
    from .optimising import Advance


def advance(run: "Progress", loss: "Loss") -> "Advance | None":
    from . import optimising

    return optimising.advance(run, loss)


def episode(learner: "Learner") -> "Callable[[], int] | None":
    from . import cache, formulas

    agent, n_params = learner.agent, learner.network.n_params
    short = learner.episodes * agent.n_samples <= 100
    # So large a network spends its time in BLAS either way, and a kernel would hold up Ctrl-C.
    large = n_params * (learner.settings.batch_size + 30) * agent.n_samples > 5e6
    parts = learner, learner.network, agent, agent.plain_optimiser, agent.noisy_optimiser
    if short or large or not all(map(formulas.is_builtin, parts)) or not cache.available():
        return None
    from . import episodes

    return episodes.Twin(learner)
