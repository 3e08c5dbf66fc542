"""A posterior in words and a table, or as ArviZ's draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base import display
from .._base.tables import listing
from .._base.types import Array
from . import coefficients
from .fitted import Fitted
from .priors.default import strongest

Contents = tuple[dict[str, str], Sequence[str], Array, list[str]]  # facts, names, rows and notes


def text(p: Fitted, level: float) -> str:
    return as_text(_contents(p, level), level)


def html(p: Fitted) -> str:
    return as_html("Posterior", _contents(p, 0.95))


def as_text(contents: Contents, level: float) -> str:
    facts, names, rows, notes = contents
    lines = [f"{name:<16} {fact}" for name, fact in facts.items()]
    lines += ["", *_table(names, rows, level)] if names else []
    return "\n".join(lines + ["", *notes] * bool(notes))


def as_html(title: str, contents: Contents) -> str:
    facts, names, rows, notes = contents
    grid = display.grid(rows, names, ["mean", "std", "2.5%", "97.5%"]) if names else ""
    return display.card(title, facts, grid, notes)


def to_arviz(draws: dict[str, Array], **labels: Any) -> Any:
    """One chain of these draws."""
    if reserved := sorted({"chain", "draw"} & draws.keys()):
        raise ValueError(
            f"ArviZ keeps the name {reserved[0]!r} for an axis. Rename that parameter."
        )
    try:
        import arviz
    except ImportError as error:
        raise ImportError("to_arviz needs ArviZ. Run: pip install arviz") from error
    chain = {name: values[None] for name, values in draws.items()}
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(posterior=chain, **labels)
    return arviz.from_dict({"posterior": chain}, **labels)


def _contents(p: Fitted, level: float) -> Contents:
    steps = len(p.solution.history)
    family = "full" if p.q.precision.ndim == 2 else "diagonal"
    likelihood, units, prior = p.likelihood, p.units, p.prior
    low, high = prior.precision.min(), prior.precision.max()
    verdict = "converged" if p.solution.converged else "NOT CONVERGED"
    is_laplace = p.facts.method == "laplace"
    kind = "Gaussian at a mode (Laplace, Gauss–Newton)" if is_laplace else "Gaussian"
    name = likelihood.name or str(likelihood)
    facts = {
        "Model": f"{p.model!r}, {name} likelihood, {p.model.n_params} parameters",
        "Posterior": f"{family} {kind}, {verdict} after {steps} step{'s' * (steps != 1)}",
        "Laplace evidence" if is_laplace else "Evidence bound": f"{p.bound:.2f}",
        "Prior precision": f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}",
    }
    if p.facts.prior_kind == "default" and p.solution.choice:
        shape, strength = p.solution.choice
        facts["Prior precision"] = f"{strength:.4g}"
        free = ", and a free intercept" * (not p.model.is_weight.all())
        cap = strongest(p.model, likelihood, len(units.x_center), p.facts.total_weight)
        limit = "its cap allows" if strength > 0.99 * cap else "the evidence favours"
        facts["Prior"] = f"{shape}, as strong as {limit}{free}"
    elif prior.is_full or prior.mean.any():
        facts["Prior precision"] = "that of the Gaussian given"
    if p.statistics:
        weight = f", of total weight {p.facts.total_weight:,.6g}" * p.facts.is_weighted
        offset = "an" if p.facts.has_offset else "no"
        facts["Rows"] = f"{p.statistics.rows:,}{weight}, with {offset} offset"
    for name, value in p.dispersion.items():
        if name == "noise_precision":  # Its root is finite where it is not itself.
            name, value = "noise std", units.y_scale * likelihood.dispersion[name] ** -0.5
        facts[name.capitalize()] = f"{value:.4g}"
    if np.isfinite(p.facts.dof):
        facts["Intervals"] = f"Student's t, {p.facts.dof:.1f} degrees of freedom"
    if units.classes is not None:
        labels, binary = units.classes.tolist(), likelihood.n_classes == 2
        facts["Classes"] = f"{labels[1]!r} against {labels[0]!r}" if binary else listing(labels)
    if references := [f"{name}[{levels[0]}]" for name, levels in units.levels.items()]:
        facts["Reference levels"] = ", ".join(references)
    names: list[str] = []
    rows: Array = np.empty((0, 4))
    notes = [f"Warning: {message}" for message in p.facts.warnings] + [*p.facts.notes]
    if p.model.has_hidden_units:
        notes.append("A network's weights mean little one by one: use predict(X, interval=0.9).")
    else:
        columns = coefficients.mean(p), coefficients.std(p), *coefficients.intervals(p, level)
        order, every = coefficients.by_class(p), coefficients.names(p)
        names, rows = [every[j] for j in order], np.reshape(columns, (4, -1)).T[order]
        if not p.model.has_coefficients and not units.is_raw:
            notes.append("The model saw standardised data. For your units, use standardize=False.")
    if constant := np.array(units.column_names)[units.constant].tolist():
        notes.append(f"Constant, so the data cannot tell their effect: {listing(constant)}.")
    if family == "full" and p.model.has_coefficients and p.n_outputs == 1:
        inflation = (np.diag(p.q.precision) * p.q.std**2)[:-1]  # of a variance, by the others
        if tangled := np.array(units.column_names)[inflation > 50].tolist():
            notes.append(
                f"Nearly collinear, so only their joint effect is clear: {listing(tangled)}."
            )
    if is_laplace and not p.model.is_linear:
        notes.append("Predictions are linearised at the mode. Pass draws of q to predictor only.")
    if family == "diagonal":
        notes.append("A diagonal Gaussian ignores correlations, so it tends to be too sure.")
    if coefficients.is_centred(p) and p.model.has_coefficients:
        notes.append("Each coefficient is measured from the mean of all classes.")
    elif likelihood.n_classes is None:
        notes.append("Only differences between classes matter; each interval alone is wider.")
    if not likelihood.is_probability:
        notes.append("This loss is no log probability, so probabilities are not calibrated.")
    return facts, names, rows, notes


def _table(names: Sequence[str], rows: Array, level: float) -> list[str]:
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
