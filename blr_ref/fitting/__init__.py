"""`fit`: from a table of data to a posterior, in one call."""

from ._fit import fit
from ._shards import fit_shards
from ._updating import merge
from .posterior import Posterior

__all__ = ["Posterior", "fit", "merge", "fit_shards"]
