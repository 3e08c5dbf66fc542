"""Named algorithms, each a choice of family and approximation for the rule.

docs/algorithms.md lists them all. Inference algorithms take their model and data. Every optimiser
is called as ``name(loss, start, steps=..., rho=..., ...)``, and returns a `Result`.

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
from .binary import bayes_binn, straight_through
from .conjugate import bayes_rule
from .cvi import conjugate_computation_vi, gp_classification
from .dropout import dropout_sgd
from .evolution import natural_evolution_strategies, score_function_gradient
from .gaussian_mixture import em, svi, vmp
from .hidden_markov import forward_backward
from .kalman import kalman_filter, kalman_smoother
from .laplace import laplace_approximation
from .lie_group import learn_uniform, uniform_step
from .multimodal import learn_mixture, mixture_objective, mixture_step
from .online_newton import ogn, vogn, von
from .optimization import gradient_descent, momentum, newton, sag, saga, sgd
from .result import History, Result
from .variational import ivon, vadam, vprop

__all__ = [
    "History",
    "Result",
    "adam",
    "bayes_binn",
    "bayes_rule",
    "conjugate_computation_vi",
    "dropout_sgd",
    "em",
    "forward_backward",
    "gp_classification",
    "gradient_descent",
    "ivon",
    "kalman_filter",
    "kalman_smoother",
    "laplace_approximation",
    "learn_mixture",
    "learn_uniform",
    "mixture_objective",
    "mixture_step",
    "momentum",
    "natural_evolution_strategies",
    "newton",
    "ogn",
    "rmsprop",
    "sag",
    "saga",
    "score_function_gradient",
    "sgd",
    "straight_through",
    "svi",
    "uniform_step",
    "vadam",
    "vmp",
    "vogn",
    "von",
    "vprop",
]
