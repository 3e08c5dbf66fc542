"""The loss ℓ(y, f) = −log p(y | f) of one example, and its two derivatives in the output f."""

from ..._base import checks
from ._label_targets import for_labels
from .base import Likelihood
from .counts import Binomial, NegativeBinomial, Poisson
from .labels import Logistic, SmoothedHinge, Softmax
from .probit import Probit
from .real import GaussianNoise, Squared, StudentT

__all__ = [
    "LIKELIHOODS",
    "Binomial",
    "GaussianNoise",
    "Likelihood",
    "Logistic",
    "NegativeBinomial",
    "Poisson",
    "Probit",
    "SmoothedHinge",
    "Softmax",
    "Squared",
    "StudentT",
    "as_likelihood",
    "for_fit",
    "for_labels",
]

LIKELIHOODS: dict[str, Likelihood] = {
    "squared": Squared(),
    "logistic": Logistic(),
    "smoothed_hinge": SmoothedHinge(),
    "poisson": Poisson(),
    "softmax": Softmax(),
    "probit": Probit(),
    "binomial": Binomial(),
    "negative_binomial": NegativeBinomial(),
    "student_t": StudentT(),
}

# What other libraries call them. These are not accepted, so that each has one name.
_OTHER_NAMES = {
    **dict.fromkeys(["gaussian", "normal", "linear", "mse", "squared_error"], "squared"),
    **dict.fromkeys(["bernoulli", "binary", "logit", "log_loss"], "logistic"),
    **dict.fromkeys(["categorical", "multinomial", "multiclass"], "softmax"),
    **dict.fromkeys(["hinge", "svm"], "smoothed_hinge"),
}


def as_likelihood(likelihood: str | Likelihood) -> Likelihood:
    if isinstance(likelihood, Likelihood):
        return likelihood
    checks.not_a_class("likelihood", likelihood)
    if hasattr(likelihood, "slope"):
        raise TypeError(f"likelihood's class {type(likelihood).__name__} must extend Likelihood.")
    if isinstance(likelihood, str) and (name := _OTHER_NAMES.get(likelihood.lower())):
        raise ValueError(
            f"likelihood must be one of {', '.join(map(repr, LIKELIHOODS))}, and {likelihood!r} "
            f"has another name here. Pass likelihood={name!r}."
        )
    return LIKELIHOODS[checks.choice("likelihood", likelihood, LIKELIHOODS)]


def for_fit(likelihood: str | Likelihood) -> Likelihood:
    """As `as_likelihood`, but Gaussian noise has a precision of its own, which `fit` can learn."""
    likelihood = as_likelihood(likelihood)
    return GaussianNoise() if type(likelihood) is Squared and not vars(likelihood) else likelihood
