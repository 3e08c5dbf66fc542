"""Named algorithms, each a choice of family and approximation for the rule.

Every optimiser is called as ``name(loss, start, steps=..., rho=..., ...)``, and returns a `Result`.

loss : Loss
    A sum over examples. A `Risk` runs in a compiled loop.
start : vector
    The first mean.
steps : int
rho : float, or a function of t = 0, 1, …
    The step size of the mean.
batch_size : int, or None for all examples
    Each minibatch is a fresh uniform draw without replacement.
precision : number or vector
    The precision of q, or its first value if it is learned.
n_samples : int
    How many θ ~ q to average over in each step; 0 is the delta method. The prior's expected
    gradient δm is used exactly.
rng : seed or numpy.random.Generator
records : int
    How many steps the history keeps, besides the start.

Some also take `beta1`, the share of momentum kept at each step, and `beta2`, that of the
curvature's average. A failed run raises `DomainError` with its `step` and the `last` good q.
"""

from .adaptive import adam, rmsprop
from .online_newton import ogn, vogn, von
from .optimization import gradient_descent, momentum, newton, sag, saga, sgd
from .result import History, Result
from .variational import ivon, vadam, vprop

__all__ = [
    "History",
    "Result",
    "adam",
    "gradient_descent",
    "ivon",
    "momentum",
    "newton",
    "ogn",
    "rmsprop",
    "sag",
    "saga",
    "sgd",
    "vadam",
    "vogn",
    "von",
    "vprop",
]
