"""The Bayesian Learning Rule: choose a family, choose an approximation, apply the rule.

λ ← λ − ρ ∇_μ ( E_q[ℓ] − H(q) )
"""

from . import algorithms, datasets, rl
from ._checks import DomainError
from .expectations import delta, gauss_hermite, monte_carlo
from .families.base import ExponentialFamily
from .families.bernoulli import Bernoulli
from .families.categorical import Categorical
from .families.diagonal import DiagonalGaussian
from .families.dirichlet import Beta, Dirichlet
from .families.fixed import FixedGaussian
from .families.full import Gaussian
from .families.gamma import Gamma
from .families.mixture import Mixture
from .families.normal_wishart import NormalWishart
from .families.product import Product
from .families.uniform import Uniform
from .fisher_route import natural_gradient_via_fisher
from .gradients import natural_gradient
from .learning import learn
from .losses import Loss
from .models.linear import Linear
from .models.mlp import MLP
from .risk import Risk, minibatches
from .rule import bayes_objective, positive_step, step
from .verify import check_family, check_loss

__version__ = "0.1.0"

__all__ = [
    "Bernoulli",
    "Beta",
    "Categorical",
    "DiagonalGaussian",
    "Dirichlet",
    "DomainError",
    "ExponentialFamily",
    "FixedGaussian",
    "Gamma",
    "Gaussian",
    "Linear",
    "Loss",
    "MLP",
    "Mixture",
    "NormalWishart",
    "Product",
    "Risk",
    "Uniform",
    "algorithms",
    "bayes_objective",
    "check_family",
    "check_loss",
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
