"""The Bayesian Learning Rule: choose a family, choose an approximation, apply the rule.

λ ← λ − ρ ∇_μ ( E_q[ℓ] − H(q) )
"""

from . import algorithms, datasets, equations, figures, layers, plot, rl
from ._base.checks import DomainError
from .algorithms.optimisers.base import Optimiser
from .analysis.barron import barron_norm, minimum_barron_norm, weight_norm
from .analysis.evidence import evidence_bound, importance_evidence, laplace_evidence
from .analysis.sgd_noise import noise_scale, sgd_covariance
from .analysis.verify import check_family, check_loss
from .comparing.compare import compare
from .comparing.comparison import Comparison
from .comparing.scores import scores
from .equations.check import check_equations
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
from .fitting.density.approximate import approximate
from .fitting.density.approximation import Approximation
from .fitting.fit import fit
from .fitting.posterior import Posterior
from .fitting.sites.merge import merge
from .fitting.sites.shards import fit_shards
from .layers.network import Network
from .problems.likelihoods import Likelihood
from .problems.linear import Linear
from .problems.loss import Loss
from .problems.mlp import MLP
from .problems.model import Model
from .problems.risk import Risk, minibatches
from .rule.expectations import delta, gauss_hermite, monte_carlo
from .rule.fisher_route import natural_gradient_via_fisher
from .rule.gradients import natural_gradient
from .rule.learning import learn
from .rule.objective import bayes_objective
from .rule.positive import positive_step
from .rule.steps import step

__version__ = "0.1.0"

load = Posterior.load

__all__ = [
    "MLP",
    "Approximation",
    "Bernoulli",
    "Beta",
    "Categorical",
    "Comparison",
    "DiagonalGaussian",
    "Dirichlet",
    "DomainError",
    "ExponentialFamily",
    "FixedGaussian",
    "Gamma",
    "Gaussian",
    "Likelihood",
    "Linear",
    "Loss",
    "Mixture",
    "Model",
    "Network",
    "NormalWishart",
    "Optimiser",
    "Posterior",
    "Product",
    "Risk",
    "Uniform",
    "algorithms",
    "approximate",
    "barron_norm",
    "bayes_objective",
    "check_equations",
    "check_family",
    "check_loss",
    "compare",
    "datasets",
    "delta",
    "equations",
    "evidence_bound",
    "figures",
    "fit",
    "fit_shards",
    "gauss_hermite",
    "importance_evidence",
    "laplace_evidence",
    "layers",
    "learn",
    "load",
    "merge",
    "minibatches",
    "minimum_barron_norm",
    "monte_carlo",
    "natural_gradient",
    "natural_gradient_via_fisher",
    "noise_scale",
    "plot",
    "positive_step",
    "rl",
    "scores",
    "sgd_covariance",
    "step",
    "weight_norm",
]
