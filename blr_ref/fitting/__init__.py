"""From a table of data, or a log density, to a posterior, in one call."""

from ._fit import fit
from ._shards import fit_shards
from ._updating import merge
from .density.approximate import approximate
from .density.approximation import Approximation
from .posterior import Posterior

__all__ = ["Posterior", "fit", "merge", "fit_shards", "Approximation", "approximate"]
