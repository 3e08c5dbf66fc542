"""Whether a mixture has converged: how far all further sweeps together would move it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._base.checks import DomainError
from ..._base.types import Array
from ...families.dirichlet import Dirichlet
from ...families.normal_wishart import NormalWishart
from ...families.product import Product

_PROBES = 20  # the most directions to explore, at one sweep each
_NUDGE = 1e-5


def has_converged(q: Product, sweep: Callable[[Product], Product], tolerance: float) -> bool:
    """Whether repeating `sweep` for ever would move no coordinate of `_Chart` by `tolerance`.

    A short step proves nothing, as EM can creep. With J the Jacobian of a sweep, the steps to come
    are δ, Jδ, J²δ, …, and sum to (I − J)⁻¹δ. Arnoldi's method finds that in their own span.
    """
    chart = _Chart(q)
    here = chart.coordinates(q)
    try:
        after = chart.coordinates(sweep(q))
        length = np.linalg.norm(after - here)
        if length < 1e-5 * tolerance:
            return True
        basis, J = [(after - here) / length], np.zeros((_PROBES + 1, _PROBES))
        for k in range(1, _PROBES + 1):
            image = chart.coordinates(sweep(chart.member(here + _NUDGE * basis[-1]))) - after
            image /= _NUDGE
            for i, direction in enumerate(basis):
                J[i, k - 1] = direction @ image
                image -= J[i, k - 1] * direction
            J[k, k - 1] = np.linalg.norm(image)
            total = np.linalg.solve(np.eye(k) - J[:k, :k], length * np.eye(k)[0])
            if J[k, k - 1] * abs(total[-1]) < 1e-4 * tolerance:  # what the span leaves out
                break
            basis.append(image / J[k, k - 1])
    except (DomainError, np.linalg.LinAlgError):  # A component is about to collapse.
        return False
    growing = np.linalg.eigvals(J[:k, :k]).real.max() >= 1  # as when leaving a saddle
    return bool(not growing and abs(total @ basis[:k]).max() <= tolerance)


class _Chart:
    """Coordinates near q, in which N labelled points give standard errors of about 1/√N.

    For each component: its log counts, and its mean and precision in units of its own spread, all
    times the root of its weight.
    """

    def __init__(self, q: Product) -> None:
        dirichlet, *components = q.factors
        counts = dirichlet.concentration + 1
        self._units = np.sqrt(counts / counts.sum())[:, None]
        self._frames = [(c.location, np.linalg.cholesky(c.dof * c.scale)) for c in components]
        self._d = components[0].location.size

    def coordinates(self, q: Product) -> Array:
        (dirichlet, *components), rows = q.factors, []
        for alpha, c, (m, L) in zip(dirichlet.concentration, components, self._frames, strict=True):
            counts = np.log([alpha, c.kappa, c.dof - self._d + 1])
            root = np.linalg.solve(L, np.linalg.cholesky(c.dof * c.scale))
            rows.append(np.concatenate([counts, (c.location - m) @ L, root.ravel()]))
        return (self._units * rows).ravel()

    def member(self, coordinates: Array) -> Product:
        rows, d, components = coordinates.reshape(len(self._units), -1) / self._units, self._d, []
        for row, (m, L) in zip(rows, self._frames, strict=True):
            kappa, dof = np.exp(row[1]), np.exp(row[2]) + d - 1
            location, root = (
                m + np.linalg.solve(L.T, row[3 : 3 + d]),
                L @ row[3 + d :].reshape(d, d),
            )
            scale = root @ root.T / dof
            components.append(NormalWishart(location, kappa=kappa, scale=scale, dof=dof))
        return Product(Dirichlet(np.exp(rows[:, 0])), *components)
