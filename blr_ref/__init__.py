"""The Bayesian Learning Rule: choose a family, choose an approximation, apply the rule.

λ ← λ − ρ ∇_μ ( E_q[ℓ] − H(q) )
"""

from . import algorithms, datasets, rl
from ._checks import DomainError
from .expectations import delta, gauss_hermite, monte_carlo
from .families.base import ExponentialFamily
from .families.diagonal import DiagonalGaussian
from .families.fixed import FixedGaussian
from .families.full import Gaussian
from .fisher_route import natural_gradient_via_fisher
from .gradients import natural_gradient
from .learning import learn
from .losses import Loss
from .models.linear import Linear
from .models.mlp import MLP
from .risk import Risk, minibatches
from .rule import bayes_objective, positive_step, step

__version__ = "0.1.0"

__all__ = [
    "MLP",
    "DiagonalGaussian",
    "DomainError",
    "ExponentialFamily",
    "FixedGaussian",
    "Gaussian",
    "Linear",
    "Loss",
    "Risk",
    "algorithms",
    "bayes_objective",
    "datasets",
    "delta",
    "gauss_hermite",
    "learn",
    "minibatches",
    "monte_carlo",
    "natural_gradient",
    "natural_gradient_via_fisher",
    "positive_step",
    "rl",
    "step",
]
