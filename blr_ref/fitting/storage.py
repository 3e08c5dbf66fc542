"""A posterior on disk: a zip of a JSON header and NumPy arrays, as `docs/saving.md` describes."""

import io
import json
import os
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._base import checks
from .._base.files import write_atomically
from .._base.types import Array
from ..families.fixed import FixedGaussian
from ..families.named import FAMILIES
from ..problems.likelihoods import for_fit
from ..problems.linear import Linear
from ..problems.mlp import MLP
from ..problems.prior import Prior
from .fitted import Facts, Fitted
from .solve.problem import METHODS, Solution
from .units import Units

FORMAT, VERSION = "blr_ref.Posterior", 2
_PRIOR_KINDS = "precision", "gaussian", "auto", "auto_slopes"

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]
Location = str | os.PathLike[str]

# What zipfile, json, NumPy and our own checks raise on bytes that they cannot make sense of.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)


def write(path: Location, fitted: Fitted) -> None:
    solution, units, model, facts = fitted.solution, fitted.units, fitted.model, fitted.facts
    path = _path(path)
    if path.exists() and not path.is_file():
        raise ValueError(f"path must name a regular file, which {path} is not. Choose another.")
    likelihood = solution.likelihood
    if not (isinstance(model, MLP) and type(model) in (Linear, MLP)) or not (
        isinstance(model.activation, str) and likelihood.name
    ):
        raise TypeError(
            f"a file holds no code, so only built-in parts can be saved, not {model!r} with "
            f"{likelihood!r}. Use pickle for a posterior with a part of your own."
        )
    header = {
        "format": FORMAT,
        "version": VERSION,
        "likelihood": likelihood.name,
        "family": "full" if solution.q.precision.ndim == 2 else "diagonal",
        "sizes": model.sizes,
        "activation": None if isinstance(model, Linear) else model.activation,
        "converged": bool(solution.converged),
        "dispersion": {name: float(x) for name, x in likelihood.dispersion.items()},
        "learned": facts.learned,
        "dof": facts.dof if np.isfinite(facts.dof) else None,
        "total_weight": None if np.isnan(facts.total_weight) else float(facts.total_weight),
        "method": facts.method,
        "has_offset": facts.has_offset,
        "is_weighted": facts.is_weighted,
        "doubts": facts.warnings,
        "standardized": facts.standardized,
        "prior_kind": facts.prior_kind,
        "notes": facts.notes,
        "y_constant": units.y_constant,
        "levels": units.levels,
        "feature_names": units.feature_names,
        "y_center": units.y_center,
        "y_scale": units.y_scale,
    }
    arrays = {
        "mean": solution.q.mean,
        "precision": solution.q.precision,
        "prior_mean": solution.prior.mean,
        "prior_precision": solution.prior.precision,
        "history": solution.history,
        "x_center": units.x_center,
        "x_scale": units.x_scale,
        "constant": units.constant,
    }
    if units.classes is not None:
        if units.classes.dtype == object:
            raise TypeError(
                f"labels of type {type(units.classes[0]).__name__} cannot be saved without "
                "pickle. Fit again with labels that are text, numbers or booleans."
            )
        arrays["classes"] = units.classes
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:  # A bare ZipInfo has no date, so bytes repeat.
        archive.writestr(zipfile.ZipInfo("header.json"), json.dumps(header, indent=1))
        for name, values in arrays.items():
            member = io.BytesIO()
            np.save(member, values, allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), member.getvalue())
    try:
        write_atomically({path.resolve(): buffer.getvalue()})
    except OSError as error:  # Name the caller's path, not the temporary one.
        raise OSError(error.errno, f"cannot save here ({error.strerror})", str(path)) from None


def read(path: Location) -> Fitted:
    contents = _path(path).read_bytes()
    try:
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            header = json.loads(archive.read("header.json"))
            checks.choice("format", header["format"], [FORMAT])
            if (version := checks.count("version", header["version"])) <= VERSION:
                arrays = {
                    name.removesuffix(".npy"): _array(archive, name)
                    for name in archive.namelist()
                    if name.endswith(".npy")
                }
                if version == 1:
                    header, arrays = _from_version_1(header, arrays)
                fitted = _parts(header, arrays)
                return _uncounted(fitted) if header["total_weight"] is None else fitted
    except _DAMAGE as error:
        cause = f"missing: {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(
            f"{path} is damaged, or was not written by Posterior.save ({cause}). "
            "Restore it from a copy, or fit and save again."
        ) from None
    raise ValueError(
        f"{path} has format version {version}, from a newer blr_ref. This one reads up to "
        f"version {VERSION}: upgrade it."
    )


def _path(path: Location) -> Path:
    checks.instance("path", path, str | os.PathLike, "a string or a Path")
    return Path(path).expanduser()


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Reading a member whole is what makes zipfile verify its checksum."""
    return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)


def _from_version_1(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """It knew one dispersion, a prior mean of zero, and nothing of the rows that were fitted."""
    known = for_fit(header["likelihood"]).dispersion
    unknown = dict.fromkeys(["dof", "total_weight"])
    added = {
        "learned": [],
        "has_offset": False,
        "is_weighted": False,
        "doubts": [],
        "levels": {},
        "notes": [],
    }
    added |= {"standardized": True, "prior_kind": "precision", "y_constant": False}
    header = header | unknown | added | {"dispersion": {name: header[name] for name in known}}
    return header, arrays | {"prior_mean": np.zeros(arrays["mean"].shape)}


def _uncounted(p: Fitted) -> Fitted:
    """Without a count of the rows, no standardisation can be pooled with that of others.

    So the units and the prior stay as they are, like those of a fit that was given both. Gaussian
    noise tells the count after all: each row adds its precision to that of the intercept.
    """
    facts, size = p.facts._replace(standardized=False, prior_kind="gaussian"), p.q.mean.size
    if p.likelihood.is_conjugate and p.model.is_linear:
        gain = p.q.precision.flat[-1] - p.prior.curvature(size, 1)[-1]
        facts = facts._replace(
            total_weight=float(gain / p.likelihood.dispersion["noise_precision"])
        )
    return replace(p, facts=facts)


def _parts(header: Header, arrays: Arrays) -> Fitted:
    """Rebuild a posterior's parts, and check that they fit one another."""

    def member(name: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
        values = arrays[name]
        if shape not in (None, values.shape):
            raise ValueError(f"{name} has shape {values.shape}, not {shape}")
        return values

    def positive(name: str, size: int) -> Array:
        values = checks.vector(name, member(name), size)
        checks.positive(name, values.min())
        return values

    likelihood = for_fit(header["likelihood"])
    if dispersion := {
        k: checks.positive(k, header["dispersion"][k]) for k in likelihood.dispersion
    }:
        likelihood = likelihood.with_dispersion(**dispersion)
    family = FAMILIES[checks.choice("family", header["family"], FAMILIES)]
    sizes, activation = header["sizes"], header["activation"]
    model = Linear(*sizes) if activation is None else MLP(sizes, activation=activation)
    d, outputs, size = model.sizes[0], model.sizes[-1], model.n_params
    if (outputs > 1) != (likelihood.n_classes is None):
        raise ValueError(f"{outputs} outputs do not suit likelihood={likelihood.name!r}")
    checks.instance("converged", header["converged"], bool, "true or false")
    mean = member("prior_mean", (size,))
    prior = FixedGaussian(mean, precision=member("prior_precision"))  # which checks them
    precision = member("precision", (size,) * family.curvature_ndim)
    solution = Solution(
        family(member("mean", (size,)), precision=precision),
        checks.vector("history", member("history")),
        header["converged"],
        Prior(prior.mean, prior.precision),
        likelihood,
    )
    names, classified = header["feature_names"], likelihood.n_classes != 0
    units = Units(
        None if names is None else tuple(map(str, names)),
        checks.frozen(member("classes", (max(outputs, 2),))) if classified else None,
        checks.vector("x_center", member("x_center"), d),
        positive("x_scale", d),
        checks.number("y_center", header["y_center"]),
        checks.positive("y_scale", header["y_scale"]),
        member("constant", (d,)).astype(bool),
        {name: tuple(levels) for name, levels in dict(header["levels"]).items()},
        bool(header["y_constant"]),
    )
    if len(units.column_names) != d or (names and len(set(names)) < len(names)):
        raise ValueError(f"feature_names does not name {d} columns")
    weight, dof = header["total_weight"], header["dof"]
    facts = Facts(
        np.nan if weight is None else checks.positive("total_weight", weight),
        np.inf if dof is None else checks.positive("dof", dof),
        tuple(checks.choice("learned", name, dispersion) for name in header["learned"]),
        bool(header["has_offset"]),
        is_weighted=bool(header["is_weighted"]),
        warnings=tuple(map(str, header["doubts"])),
        method=checks.choice("method", header.get("method", "variational"), METHODS),
        standardized=bool(header["standardized"]),
        prior_kind=checks.choice("prior_kind", header["prior_kind"], _PRIOR_KINDS),
        notes=tuple(map(str, header["notes"])),
    )
    return Fitted(solution, units, model, facts)
