"""The Gaussians that an argument `family` can name."""

from .diagonal import DiagonalGaussian
from .full import Gaussian
from .gaussian import GaussianFamily

FAMILIES: dict[str, type[GaussianFamily]] = {"full": Gaussian, "diagonal": DiagonalGaussian}
