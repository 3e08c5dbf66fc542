"""The loss ℓ(y, f) of one example, with its first two derivatives in the model's output f.

The formulas take numbers or arrays. Outputs and targets have one row for each output of the
model and one column for each example. `Risk` chooses a likelihood by name.
"""

from typing import Any, NamedTuple

import numpy as np

from . import _checks
from ._kernels.elementary import exp, where
from ._kernels.jit import compiled_as, formula
from ._types import Array, Function


class _Likelihood(NamedTuple):
    value: Function  # ℓ
    slope: Function  # ∂ℓ/∂f
    bend: Function  # b, where ∂²ℓ/∂f² = diag(b) − coupling · bbᵀ
    normalize: Function  # changes f in place before the others see it
    coupling: float = 0.0


@formula
def _as_is(f: Array) -> None:
    pass


# Squared error: ℓ = (f − y)²/2.


@formula
def _squared(f: Any, y: Any) -> Any:
    return (f - y) ** 2 / 2


@formula
def _squared_slope(f: Any, y: Any) -> Any:
    return f - y


@formula
def _squared_bend(f: Any, y: Any) -> Any:
    return 1.0 + 0.0 * f


# Logistic: ℓ = log(1 + exp(−yf)) for y = ±1. Taking exp(−|yf|) avoids overflow.


@formula
def _logistic(f: Any, y: Any) -> Any:
    return np.logaddexp(0.0, -y * f)


@formula
def _logistic_slope(f: Any, y: Any) -> Any:
    odds = exp(-abs(f))
    return -y * where(y * f > 0.0, odds, 1.0) * (1.0 / (1.0 + odds))


@formula
def _logistic_bend(f: Any, y: Any) -> Any:
    odds = exp(-abs(f))
    likelier = 1.0 / (1.0 + odds)
    return odds * likelier * likelier


# Smoothed hinge of the margin z = yf: ½ − z below 0, (1 − z)²/2 on [0, 1), and 0 above.


@formula
def _hinge(f: Any, y: Any) -> Any:
    z = y * f
    return where(z >= 1.0, 0.0, where(z < 0.0, 0.5 - z, (1.0 - z) ** 2 / 2))


@formula
def _hinge_slope(f: Any, y: Any) -> Any:
    z = y * f
    return -y * where(z >= 1.0, 0.0, where(z < 0.0, 1.0, 1.0 - z))


@formula
def _hinge_bend(f: Any, y: Any) -> Any:
    z = y * f
    return where((z >= 0.0) & (z < 1.0), 1.0, 0.0)


# Poisson with rate exp(f): ℓ = exp(f) − yf + log y!.


@formula
def _poisson(f: Any, y: Any) -> Any:
    from scipy.special import gammaln

    return exp(f) - y * f + gammaln(y + 1.0)


@formula
def _poisson_slope(f: Any, y: Any) -> Any:
    return exp(f) - y


@formula
def _poisson_bend(f: Any, y: Any) -> Any:
    return exp(f)


# Softmax: with y one-hot and f normalised to log p, ℓ = −Σ yf. Its slope p − y and its Hessian
# diag(p) − ppᵀ are the Poisson's, but for the coupling between classes.


def _log_softmax_loop(f: Array) -> None:
    for i in range(f.shape[1]):
        top, total = -np.inf, 0.0
        for c in range(f.shape[0]):
            top = max(top, f[c, i])
        for c in range(f.shape[0]):
            f[c, i] -= top
            total += exp(f[c, i])
        log_total = np.log(total)
        for c in range(f.shape[0]):
            f[c, i] -= log_total


@compiled_as(_log_softmax_loop)
def _log_softmax(f: Array) -> None:
    from scipy.special import log_softmax

    f[...] = log_softmax(f, axis=-2)


@formula
def _softmax(f: Any, y: Any) -> Any:
    return -y * f


_LIKELIHOODS = {
    "squared": _Likelihood(_squared, _squared_slope, _squared_bend, _as_is),
    "logistic": _Likelihood(_logistic, _logistic_slope, _logistic_bend, _as_is),
    "smoothed_hinge": _Likelihood(_hinge, _hinge_slope, _hinge_bend, _as_is),
    "poisson": _Likelihood(_poisson, _poisson_slope, _poisson_bend, _as_is),
    "softmax": _Likelihood(_softmax, _poisson_slope, _poisson_bend, _log_softmax, 1.0),
}


def _targets(likelihood: str, y: Any, n_examples: int, n_outputs: int) -> Array:
    """Check y, and code it as the formulas expect it, one example a row."""
    y = _checks.array("y", y)
    columns = 1 if likelihood == "softmax" else n_outputs
    if y.shape != (n_examples, columns) and (columns, y.shape) != (1, (n_examples,)):
        shape = (n_examples,) if columns == 1 else (n_examples, columns)
        raise ValueError(
            f"y must have shape {shape}, to match the rows of X and the model's outputs, "
            f"but has shape {y.shape}."
        )
    y = y.reshape(n_examples, columns)
    if likelihood in ("logistic", "smoothed_hinge"):
        if not (np.isin(y, (0, 1)).all() or np.isin(y, (-1, 1)).all()):
            raise ValueError(
                f"y must hold the labels 0/1 or -1/+1 for likelihood={likelihood!r}, but holds "
                f"{np.unique(y)[:6].tolist()}. Recode it, as in y == positive_label."
            )
        return np.where(y == 1, 1.0, -1.0)
    if likelihood == "poisson" and (wrong := y[(y < 0) | (y % 1 != 0)]).size:
        raise ValueError(f"y must hold counts 0, 1, 2, … for a Poisson, but holds {wrong[0]:g}.")
    if likelihood == "softmax":
        if n_outputs < 2:
            raise ValueError(
                "likelihood='softmax' needs a model with one output for each class, but this has "
                "one. Add outputs, or use likelihood='logistic'."
            )
        if (wrong := y[~np.isin(y, np.arange(n_outputs))]).size:
            raise ValueError(
                f"y must hold the classes 0 to {n_outputs - 1}, one for each output of the model, "
                f"but holds {wrong[0]:g}. Recode it, as with numpy.unique(y, return_inverse=True)."
            )
        return (y == np.arange(n_outputs)).astype(np.float64)
    return y
