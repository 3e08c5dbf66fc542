"""A posterior in words and a table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._base import display
from .._base.tables import listing
from .._base.types import Array
from ..problems.mlp import MLP
from ._predict import t_quantile
from ._prior import has_coefficients

if TYPE_CHECKING:
    from .posterior import Posterior


def summary(posterior: "Posterior", level: float) -> str:
    facts, names, rows, notes = _contents(posterior, level)
    lines = [f"{name:<16} {fact}" for name, fact in facts.items()]
    lines += ["", *table(names, rows, level)] if names else []
    return "\n".join(lines + ["", *notes] * bool(notes))


def html(posterior: "Posterior") -> str:
    facts, names, rows, notes = _contents(posterior, 0.95)
    grid = display.grid(rows, names, ["mean", "std", "2.5%", "97.5%"]) if names else ""
    return display.card("Posterior", facts, grid, notes)


def _contents(
    posterior: "Posterior", level: float
) -> tuple[dict[str, str], list[str], Array, list[str]]:
    """The facts, the names and rows of the table, and the notes."""
    p, steps = posterior, len(posterior.history)
    family = "full" if p.q.precision.ndim == 2 else "diagonal"
    likelihood, encoding, prior = p._solution.likelihood, p._encoding, p._solution.prior
    low, high = prior.precision.min(), prior.precision.max()
    verdict = "converged" if p.converged else "NOT CONVERGED"
    is_laplace = p.method == "laplace"
    kind = "Gaussian at a mode (Laplace, Gauss–Newton)" if is_laplace else "Gaussian"
    facts = {
        "Model": f"{p.model!r}, {p.likelihood} likelihood, {p.model.n_params} parameters",
        "Posterior": f"{family} {kind}, {verdict} after {steps} step{'s' * (steps != 1)}",
        "Laplace evidence" if is_laplace else "Evidence bound": f"{p.elbo:.2f}",
        "Prior precision": f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}",
    }
    if prior.is_full or prior.mean.any():
        facts["Prior precision"] = "that of the Gaussian given"
    for name, value in p.dispersion.items():
        if name == "noise_precision":  # Its root is finite where it is not itself.
            name, value = "noise std", encoding.y_scale * likelihood.dispersion[name] ** -0.5
        facts[name.capitalize()] = f"{value:.4g}"
    if np.isfinite(p._facts.dof):
        facts["Intervals"] = f"Student's t, {p._facts.dof:.1f} degrees of freedom"
    if p.classes is not None:
        labels, binary = p.classes.tolist(), likelihood.n_classes == 2
        facts["Classes"] = f"{labels[1]!r} against {labels[0]!r}" if binary else listing(labels)
    if references := [f"{name}[{levels[0]}]" for name, levels in encoding.levels.items()]:
        facts["Reference levels"] = ", ".join(references)
    names, rows = list[str](), np.empty((0, 4))
    notes = [f"Warning: {doubt}" for doubt in p._facts.doubts] + [*p._facts.notes]
    if has_coefficients(p.model):
        columns = np.stack([p.coefficients, p._coefficient_std(), *p.intervals(level)], axis=-1)
        names, rows = p._coefficient_names(), columns.swapaxes(0, -2).reshape(-1, 4)
    elif isinstance(p.model, MLP):
        notes.append("A network's weights mean little one by one: use predict(X, interval=0.9).")
    else:
        m, std, reach = p.q.mean, p.q.std, t_quantile((1 + level) / 2, p._facts.dof) * p.q.std
        names = [f"theta[{j}]" for j in range(m.size)]
        rows = np.column_stack([m, std, m - reach, m + reach])
        if encoding.x_center.any() or (encoding.x_scale != 1).any() or encoding.y_scale != 1:
            notes.append("The model saw standardised data. For your units, use standardize=False.")
    if constant := np.array(encoding.column_names)[encoding.constant].tolist():
        notes.append(f"Constant, so the data cannot tell their effect: {listing(constant)}.")
    if family == "full" and has_coefficients(p.model) and p.coefficients.ndim == 1:
        inflation = (np.diag(p.q.precision) * p.q.std**2)[:-1]  # of a variance, by the others
        if tangled := np.array(encoding.column_names)[inflation > 50].tolist():
            notes.append(
                f"Nearly collinear, so only their joint effect is clear: {listing(tangled)}."
            )
    if is_laplace and not p.model.is_linear:
        notes.append("Predictions are linearised at the mode. Pass draws of q to predictor only.")
    if family == "diagonal":
        notes.append("A diagonal Gaussian ignores correlations, so it tends to be too sure.")
    if likelihood.n_classes is None:
        notes.append("Only differences between classes matter; each interval alone is wider.")
    if not likelihood.is_probability:
        notes.append("This loss is no log probability, so probabilities are not calibrated.")
    return facts, names, rows, notes


def table(names: Sequence[str], rows: Array, level: float) -> list[str]:
    """A line for each name, with its mean, its standard deviation and its interval."""
    names = [name if name.isprintable() else repr(name)[1:-1] for name in names]
    width = max(map(len, names))
    heads = ["mean", "std", f"{50 * (1 - level):g}%", f"{50 * (1 + level):g}%"]
    with np.errstate(all="ignore"):  # A narrow interval needs more digits to tell its ends apart.
        needed = np.nan_to_num(np.ceil(np.log10(abs(rows[:, 0]) / rows[:, 1])) + 2)
    cells = [heads] + [
        [f"{mean:.{digits}g}", f"{std:.4g}", f"{low:.{digits}g}", f"{high:.{digits}g}"]
        for (mean, std, low, high), digits in zip(rows, needed.clip(4, 10).astype(int), strict=True)
    ]
    column = max(12, *(len(cell) + 1 for row in cells for cell in row))
    return [
        name.ljust(width) + "".join(cell.rjust(column) for cell in row)
        for name, row in zip(["", *names], cells, strict=True)
    ]
