"""The Gaussians that an argument `family` can name."""

from ._gaussian import GaussianFamily
from .diagonal import DiagonalGaussian
from .full import Gaussian

FAMILIES: dict[str, type[GaussianFamily]] = {"full": Gaussian, "diagonal": DiagonalGaussian}
