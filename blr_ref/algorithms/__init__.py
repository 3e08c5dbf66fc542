"""Named algorithms, each a choice of family and approximation for the rule.

docs/algorithms.md lists them all. Inference algorithms take their model and data. Every optimiser
is called as ``name(loss, start, steps=..., rho=..., ...)``, and returns a `Result`. A failed run
raises `DomainError` with its `step` and the `last` good q.

Parameters
----------
loss : Loss
    A sum over examples.
start : vector, or an earlier Result
    The first mean. A result resumes its run: the state, the count of steps, the random stream, and
    any setting that this call leaves out. `precision` and `rng` then play no part.
steps : int
    How many steps to take.
rho : float, or a function of t = 0, 1, …
    The step size of the mean.
batch_size : int, or None for all examples
    Each minibatch is a fresh uniform draw without replacement.
precision : number or vector
    The precision of q, or its first value if it is learned.
n_samples : int
    How many θ ~ q to average over in each step; 0 is the delta method. The prior's expected
    gradient δm is used exactly.
rng : seed, numpy.random.Generator or Draws
    `Draws` records or supplies the minibatches and noise, in a resumed run too.
records : int
    How many steps the history keeps, besides the start.
callback : function of (step, q), optional
    Called at each record, the start included. A true result stops the run.
beta1 : float
    β₁, the share of momentum kept at each step.
beta2 : float
    β₂, the share of the curvature's average kept at each step.
eps : float
    ε, added to the square root that divides the gradient.
"""

from .._base.noise import Draws
from .discrete.binary import bayes_binn, straight_through
from .discrete.dropout import dropout_sgd
from .evolution import natural_evolution_strategies, score_function_gradient
from .geometry.lie_group import learn_uniform, uniform_step
from .geometry.multimodal import learn_mixture, mixture_objective, mixture_step
from .inference.conjugate import bayes_rule
from .inference.cvi import conjugate_computation_vi
from .inference.extended_kalman import extended_kalman_filter
from .inference.gaussian_mixture import em, svi, vmp
from .inference.gaussian_process import gp_classification
from .inference.hidden_markov import forward_backward
from .inference.kalman import kalman_filter, kalman_smoother
from .inference.laplace import laplace_approximation
from .matrix.evon import evon
from .matrix.kfac import kfac
from .matrix.muon import muon
from .matrix.shampoo import shampoo
from .matrix.soap import soap
from .optimisers.adagrad import adagrad
from .optimisers.adam import adam
from .optimisers.descent import gradient_descent, momentum, sgd
from .optimisers.ivon import ivon
from .optimisers.newton import newton
from .optimisers.online_newton import ogn, vogn, von
from .optimisers.rmsprop import rmsprop
from .optimisers.run import run
from .optimisers.sag import sag, saga
from .optimisers.sam import sam
from .optimisers.slang import slang
from .optimisers.svrg import svrg
from .optimisers.vadam import vadam, vprop
from .result import History, Result

__all__ = [
    "Draws",
    "History",
    "Result",
    "adagrad",
    "adam",
    "bayes_binn",
    "bayes_rule",
    "conjugate_computation_vi",
    "dropout_sgd",
    "em",
    "evon",
    "extended_kalman_filter",
    "forward_backward",
    "gp_classification",
    "gradient_descent",
    "ivon",
    "kalman_filter",
    "kalman_smoother",
    "kfac",
    "laplace_approximation",
    "learn_mixture",
    "learn_uniform",
    "mixture_objective",
    "mixture_step",
    "momentum",
    "muon",
    "natural_evolution_strategies",
    "newton",
    "ogn",
    "rmsprop",
    "run",
    "sag",
    "saga",
    "sam",
    "score_function_gradient",
    "sgd",
    "shampoo",
    "slang",
    "soap",
    "straight_through",
    "svi",
    "svrg",
    "uniform_step",
    "vadam",
    "vmp",
    "vogn",
    "von",
    "vprop",
]
