import numpy as np

from blr_ref.equations import law


def standard_normal(name, n=20):
    points, weights = np.polynomial.hermite_e.hermegauss(n)
    return law(name, points, weights / weights.sum())
