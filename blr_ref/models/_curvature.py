"""Three curvatures of Σᵢ wᵢ ℓ(yᵢ, f_θ(xᵢ)), each a weighted sum of outer products of gradients.

    empirical Fisher    Σ w ∇ℓ ∇ℓᵀ
    Gauss–Newton        Σ w Jᵀ (∂²ℓ/∂f²) J,    J = ∂f/∂θ
    Hessian             Gauss–Newton + Σ w (∂ℓ/∂f) ∇²f

Each runs after `propagate`, and adds `scale` times its matrix to G, or its diagonal if G is a
vector. The notation is that of `_backprop`.
"""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.elementary import where
from .._kernels.jit import allocating, formula
from .._kernels.loops import add_scaled, apply, combine, fill, scale_columns, set_all, times
from .._kernels.products import product_transpose
from .._types import Array, Function, Indices
from ._backprop import Activation, Work, backward, each_gradient


class Curvature(NamedTuple):
    of_network: Function
    of_row: Function  # For a linear model, the c in Σ w c xxᵀ, from ∂ℓ/∂f and ∂²ℓ/∂f².


class Parts(NamedTuple):
    """The formulas that a kernel is compiled for."""

    activation: Activation
    likelihood: Any
    curvature: Curvature


@allocating
def _add_outer(layout: Indices, A: Array, D: Array, v: Array, scale: float, G: Array) -> None:
    """Add scale · Σᵢ vᵢ jᵢjᵢᵀ, where jᵢ is the gradient that D encodes for example i."""
    if G.ndim == 1:  # The entries of jᵢ are products a·d, so their squares are a²·d².
        for k in range(len(layout)):
            n, m, start, stop = layout[k, 0], layout[k, 1], layout[k, 2], layout[k, 3]
            a2, d2 = np.empty((n + 1, len(v))), np.empty((m, len(v)))
            fill(a2, times, A[k, : n + 1], A[k, : n + 1])
            fill(d2, times, D[k + 1, :m], D[k + 1, :m])
            scale_columns(d2, v)
            add_scaled(G[start:stop], scale, _times_transpose(a2, d2))
    else:
        J = each_gradient(layout, A, D, len(G))
        weighted = J.copy()
        scale_columns(weighted, v)
        add_scaled(G, scale, _times_transpose(weighted, J))


@allocating
def _times_transpose(a: Array, b: Array) -> Array:
    out = np.empty((len(a), len(b)))
    product_transpose(a, b, out)
    return out


@formula
def _reciprocal(w: Any) -> Any:
    return 1.0 / where(w > 0.0, w, np.inf)


@allocating
def _empirical_fisher(
    parts: Parts, layout: Indices, theta: Array, work: Work, scale: float, G: Array
) -> None:
    A, D, _, w = work
    v = w.copy()
    apply(_reciprocal, v)  # D already carries w, and is squared.
    _add_outer(layout, A, D, v[0], scale, G)


@allocating
def _gauss_newton(
    parts: Parts, layout: Indices, theta: Array, work: Work, scale: float, G: Array
) -> None:
    # ∂²ℓ/∂f² = Σ_c b_c u_c u_cᵀ with u_c = e_c − coupling · b: one backward pass for each u_c.
    A, _, Y, w = work
    b, U, top = np.empty(Y.shape), np.empty(A.shape), len(layout)
    fill(b, parts.likelihood.bend, A[top, : len(Y)], Y)
    v = b.copy()
    scale_columns(v, w[0])
    for c in range(len(Y)):
        set_all(U[top, : len(Y)], 0.0)
        set_all(U[top, c : c + 1], 1.0)
        add_scaled(U[top, : len(Y)], -parts.likelihood.coupling, b)
        backward(parts.activation, layout, theta, A, U)
        _add_outer(layout, A, U, v[c], scale, G)


@allocating
def _hessian(
    parts: Parts, layout: Indices, theta: Array, work: Work, scale: float, G: Array
) -> None:
    # f bends in two ways at each hidden unit a = σ(z): through σ″, which adds
    # (∂ℓ/∂a) σ″ ∇z ∇zᵀ, and through the products of a with its outgoing weights.
    _gauss_newton(parts, layout, theta, work, scale, G)
    A, D, _, _ = work
    U = np.empty(A.shape)
    for k in range(1, len(layout)):
        n, m, start = layout[k, 0], layout[k, 1], layout[k, 2]
        for unit in range(n):
            set_all(U[k, :n], 0.0)
            set_all(U[k, unit : unit + 1], 1.0)
            backward(parts.activation, layout[:k], theta, A, U)  # U now encodes ∇z.
            v = A[k, unit : unit + 1].copy()
            apply(parts.activation.relative_bend, v)
            scale_columns(v, D[k, unit])
            _add_outer(layout[:k], A, U, v[0], scale, G)
            if G.ndim == 2:  # The products reach no diagonal entry.
                set_all(v, 1.0)
                combine(parts.activation.pull_back, v, A[k, unit : unit + 1])
                slopes = each_gradient(layout[:k], A, U, start)
                scale_columns(slopes, v[0])  # ∇a = σ′ ∇z
                _add_both_ways(G, start + unit * m, scale, _times_transpose(D[k + 1, :m], slopes))


@formula
def _add_both_ways(G: Array, first_row: int, scale: float, block: Array) -> None:
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            G[first_row + i, j] += scale * block[i, j]
            G[j, first_row + i] += scale * block[i, j]


@formula
def _bend(slope: Any, bend: Any) -> Any:
    return bend


@formula
def _squared_slope(slope: Any, bend: Any) -> Any:
    return slope * slope


CURVATURES = {
    "hessian": Curvature(_hessian, _bend),
    "gauss_newton": Curvature(_gauss_newton, _bend),
    "empirical_fisher": Curvature(_empirical_fisher, _squared_slope),
}
