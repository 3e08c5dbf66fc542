"""Gaussian-process classification: CVI with a logistic loss on each value of the process."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks, tables
from ..._base.levels import Coding, find_coding, is_table
from ..._base.types import Array, Labels
from ...problems.inputs import read_targets
from ...problems.likelihoods import Logistic
from .cvi import _SitePosterior, conjugate_computation_vi

_Kernel = Callable[[Array, Array], ArrayLike]


@dataclass(frozen=True, eq=False)
class _GPClassifier:
    """A fitted classifier, whose `posterior` is over the logits of the training points."""

    posterior: _SitePosterior
    classes: Labels | None
    _X: Array = field(repr=False)
    _kernel: _Kernel = field(repr=False)
    _coding: Coding = field(repr=False)
    _names: tables.Names | None = field(repr=False)

    def latent(self, X: ArrayLike) -> tuple[Array, Array]:
        """The mean and the variance of the logit at each row of X."""
        if is_table(X) or self._coding.levels:
            X = self._coding.read(X, self._names)
        X = checks.points("X", X, self._X.shape[1]).reshape(-1, self._X.shape[1])
        parts = [np.empty((2, 0))]
        for start in range(0, len(X), 256):  # so that memory is linear in the number of rows
            rows = X[start : start + 256]
            cross, own = _gram(self._kernel, self._X, rows), _gram(self._kernel, rows, rows)
            parts.append(np.array(self.posterior._marginals(cross, np.diag(own))))
        mean, variance = np.hstack(parts)
        return mean, variance

    def predict(self, X: ArrayLike) -> Array:
        """The probability of ``classes[1]`` at each row of X, averaged over the logit."""
        return Logistic().expected_prediction(*self.latent(X))


def gp_classification(
    X: ArrayLike,
    y: ArrayLike,
    *,
    kernel: _Kernel,
    delta_method: bool = False,
    rho: float = 1.0,
    steps: int | None = None,
    tolerance: float = 1e-8,
) -> _GPClassifier:
    """Classify with a Gaussian process as the logit, fitted by `conjugate_computation_vi`.

    X has one point a row, or is a vector of one feature. It and the labels y are read as a `Risk`
    reads them, and new rows are matched by column name. `kernel` maps two stacks of points, with
    their levels coded, to their covariance matrix, as scikit-learn's kernels do. It is not tuned.

    Parameters
    ----------
    kernel : function
    delta_method, rho, steps, tolerance
        As in `conjugate_computation_vi`.

    Returns
    -------
    classifier
        With ``predict(X)``, ``latent(X)``, `classes`, and the training logits' `posterior`.

    Examples
    --------
    >>> def kernel(A, B):
    ...     return 4 * np.exp(-((A - B.T) ** 2) / 2)
    >>> gp_classification([-2, -1, 1, 2], [0, 0, 1, 1], kernel=kernel).predict([0, 50]).round(6)
    array([0.5, 0.5])
    """
    tables.check_pairing(X=X, y=y)
    table = tables.read_table(X if is_table(X) else checks.rows("X", X))
    coding = find_coding(table, unused=True)
    X = checks.frozen(coding.matrix(table))
    signs, classes = read_targets(Logistic(), y, (len(X),), slice(None), None)
    checks.instance("kernel", kernel, Callable, "a function of two stacks of points")
    posterior = conjugate_computation_vi(
        _gram(kernel, X, X),
        lambda m, v: Logistic().expected(m, v, signs),
        delta_method=delta_method,
        rho=rho,
        steps=steps,
        tolerance=tolerance,
    )
    return _GPClassifier(posterior, classes, X, kernel, coding, table.names)


def _gram(kernel: _Kernel, A: Array, B: Array) -> Array:
    K = checks.array("the result of kernel", kernel(A, B))
    if K.shape != (len(A), len(B)):
        raise ValueError(
            f"kernel must return one entry for each pair of points, shape {(len(A), len(B))}, "
            f"but returned shape {K.shape}."
        )
    return K
