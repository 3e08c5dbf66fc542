"""A posterior in words and a table."""

from typing import TYPE_CHECKING

import numpy as np

from ._tables import listing

if TYPE_CHECKING:
    from .posterior import Posterior


def summary(posterior: "Posterior", level: float) -> str:
    p, steps = posterior, len(posterior.history)
    family = "full" if p.q.precision.ndim == 2 else "diagonal"
    low, high = p.prior_precision.min(), p.prior_precision.max()
    verdict = "converged" if p.converged else "NOT CONVERGED"
    facts = {
        "Model": f"{p.model!r}, {p.likelihood} likelihood, {p.model.n_params} parameters",
        "Posterior": f"{family} Gaussian, {verdict} after {steps} step{'s' * (steps != 1)}",
        "Evidence bound": f"{p.elbo:.2f}",
        "Prior precision": f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}",
    }
    if p.noise_precision is not None:
        facts["Noise std"] = f"{p.noise_precision**-0.5:.4g}"
    if p.classes is not None:
        labels = p.classes.tolist()
        softmax = p.likelihood == "softmax"
        facts["Classes"] = listing(labels) if softmax else f"{labels[1]!r} against {labels[0]!r}"
    lines = [f"{name:<17}{fact}" for name, fact in facts.items()]
    names = p._column_names()
    notes = []
    if len(p.model.sizes) == 2:
        lines += ["", *_table(p, level)]
    else:
        notes.append("A network's weights mean little one by one: use predict(X, interval=0.9).")
    if constant := [name for name, flat in zip(names, p._encoding.constant, strict=True) if flat]:
        notes.append(f"Constant, so the data cannot tell their effect: {listing(constant)}.")
    if family == "diagonal":
        notes.append("A diagonal Gaussian ignores correlations, so it tends to be too sure.")
    if p.likelihood == "softmax":
        notes.append("Only differences between classes matter; each interval alone is wider.")
    if p.likelihood == "smoothed_hinge":
        notes.append("The hinge is no log probability, so probabilities are not calibrated.")
    return "\n".join(lines + ["", *notes] * bool(notes))


def _table(posterior: "Posterior", level: float) -> list[str]:
    mean, std = posterior.coefficients, posterior._coefficient_std()
    columns = np.stack([mean, std, *posterior.intervals(level)], axis=-1)
    names = posterior._coefficient_names()
    if mean.ndim == 2:
        columns = columns.swapaxes(0, 1).reshape(-1, 4)
    width = max(map(len, names))
    heads = ["mean", "std", f"{50 * (1 - level):g}%", f"{50 * (1 + level):g}%"]
    return [" " * width + "".join(f"{head:>12}" for head in heads)] + [
        name.ljust(width) + "".join(f"{value:>12.4g}" for value in row)
        for name, row in zip(names, columns, strict=True)
    ]
