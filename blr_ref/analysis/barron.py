"""The size of a shallow ReLU network, and the least size that fits data on a line.

For f(x) = c + Σⱼ aⱼ relu(wⱼ·x + bⱼ), as in Park, Pelakh and Wojtowytsch (2023),

    [f] ≤ Σⱼ |aⱼ| ‖wⱼ‖ ≤ Σⱼ (aⱼ² + ‖wⱼ‖²)/2,

and the Barron semi-norm [f] is the least of either sum over all networks that compute f. Biases
are free. See derivations/39-minimum-norm.md.
"""

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from ..problems.mlp import MLP


def weight_norm(model: MLP, theta: ArrayLike) -> float:
    """Half the sum of the squared weights, without the biases: what weight decay penalises.

    A `Risk` with ``prior_precision=delta * model.is_weight`` adds δ times this to the loss.

    Parameters
    ----------
    model : MLP

    Returns
    -------
    float

    Examples
    --------
    >>> model = MLP([1, 1, 1], activation="relu")
    >>> weight_norm(model, [1.0, 7.0, 4.0, 7.0])  # w, b, a, c
    8.5
    """
    checks.instance("model", model, MLP, "a Linear or an MLP")
    weights = checks.vector("theta", theta, model.n_params)[model.is_weight]
    return float(weights @ weights / 2)


def barron_norm(model: MLP, theta: ArrayLike) -> float:
    """Σⱼ |aⱼ| ‖wⱼ‖ over the units of a ReLU network with one hidden layer and one output.

    It is the least `weight_norm` that rescaling each unit can reach. It bounds the function's
    semi-norm [f] from above: units that cancel, or are never active, still count.

    Parameters
    ----------
    model : MLP

    Returns
    -------
    float

    Examples
    --------
    >>> model = MLP([1, 1, 1], activation="relu")
    >>> barron_norm(model, [1.0, 7.0, 4.0, 7.0])  # w, b, a, c
    4.0
    """
    checks.instance("model", model, MLP, "an MLP")
    if model.activation != "relu" or model.sizes[2:] != (1,):
        raise ValueError(
            f"model must be a ReLU network with one hidden layer and one output, not {model!r}. "
            "Use MLP([inputs, width, 1], activation='relu'), or weight_norm for other models."
        )
    inputs, width, _ = model.sizes
    weights = checks.vector("theta", theta, model.n_params)[model.is_weight]
    w, a = weights[:-width].reshape(inputs, width), weights[-width:]
    return float(np.abs(a) @ np.linalg.norm(w, axis=0))


def minimum_barron_norm(x: ArrayLike, y: ArrayLike) -> float:
    """The least `barron_norm` of any network, however wide, through the points (xᵢ, yᵢ).

    With s₁, …, sₖ the slopes between neighbouring points, it is

        max(V, (V + |s₁ + sₖ|)/2),   V = Σᵢ |sᵢ₊₁ − sᵢ|.

    Joining the dots attains it; the second term arises because a straight line is not free.

    Parameters
    ----------
    x : vector, or a matrix of one column
        The inputs, in any order. One may repeat, if its target does too.
    y : vector

    Returns
    -------
    float

    Examples
    --------
    >>> minimum_barron_norm([-2, -1, 1, 2], [2, 1, 1, 2])  # |x|
    2.0
    >>> minimum_barron_norm([0, 1, 2], [0, 1, 2])  # relu(x)
    1.0
    """
    x = checks.array("x", x)
    x = checks.vector("x", x[:, 0] if x.shape[1:] == (1,) else x)
    y = checks.vector("y", y, len(x))
    x, y = np.unique(np.column_stack([x, y]), axis=0).T
    if (ties := np.diff(x) == 0).any():
        raise ValueError(
            f"x = {x[:-1][ties][0]:g} has two different targets in y, so no function "
            "interpolates the data. Average the targets of each repeated x."
        )
    if len(x) == 1:
        return 0.0
    slopes = np.diff(y) / np.diff(x)
    bends = np.abs(np.diff(slopes)).sum()
    # Units pay for each bend, and for the part of the end slopes that the bends cannot supply.
    return float(max(bends, (bends + abs(slopes[0] + slopes[-1])) / 2))
