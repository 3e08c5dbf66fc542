"""A posterior on disk: a zip of a JSON header and NumPy arrays, as `docs/saving.md` describes."""

import io
import json
import os
import zipfile
import zlib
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
from ..problems.model import Model
from ..problems.prior import Prior
from ._inputs import Encoding
from ._problem import METHODS, Facts, Solution

FORMAT, VERSION = "blr_ref.Posterior", 2
_PRIOR_KINDS = "precision", "gaussian", "auto", "auto_slopes"

Header = dict[str, Any]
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


def write(
    path: Location, solution: Solution, encoding: Encoding, model: Model, facts: Facts
) -> None:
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
        "doubts": facts.doubts,
        "standardized": facts.standardized,
        "prior_kind": facts.prior_kind,
        "notes": facts.notes,
        "y_constant": encoding.y_constant,
        "levels": encoding.levels,
        "feature_names": encoding.feature_names,
        "y_center": encoding.y_center,
        "y_scale": encoding.y_scale,
    }
    arrays = {
        "mean": solution.q.mean,
        "precision": solution.q.precision,
        "prior_mean": solution.prior.mean,
        "prior_precision": solution.prior.precision,
        "history": solution.history,
        "x_center": encoding.x_center,
        "x_scale": encoding.x_scale,
        "constant": encoding.constant,
    }
    if encoding.classes is not None:
        if encoding.classes.dtype == object:
            raise TypeError(
                f"labels of type {type(encoding.classes[0]).__name__} cannot be saved without "
                "pickle. Fit again with labels that are text, numbers or booleans."
            )
        arrays["classes"] = encoding.classes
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


def read(path: Location) -> tuple[Solution, Encoding, MLP, Facts]:
    contents = _path(path).read_bytes()
    try:
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            header = json.loads(archive.read("header.json"))
            checks.choice("format", header["format"], [FORMAT])
            if (version := checks.count("version", header["version"])) <= VERSION:
                return _parts(_from_version_1(header) if version == 1 else header, archive)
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


def _from_version_1(header: Header) -> Header:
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
    return header | unknown | added | {"dispersion": {name: header[name] for name in known}}


def _parts(header: Header, archive: zipfile.ZipFile) -> tuple[Solution, Encoding, MLP, Facts]:
    """Rebuild a posterior's parts, and check that they fit one another."""

    def member(name: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
        # Reading a member whole is what makes zipfile verify its checksum.
        values = np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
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
    mean = np.zeros(size) if header["version"] == 1 else member("prior_mean", (size,))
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
    encoding = Encoding(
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
    if len(encoding.column_names) != d or (names and len(set(names)) < len(names)):
        raise ValueError(f"feature_names does not name {d} columns")
    weight, dof = header["total_weight"], header["dof"]
    facts = Facts(
        np.nan if weight is None else checks.positive("total_weight", weight),
        np.inf if dof is None else checks.positive("dof", dof),
        tuple(checks.choice("learned", name, dispersion) for name in header["learned"]),
        bool(header["has_offset"]),
        is_weighted=bool(header["is_weighted"]),
        doubts=tuple(map(str, header["doubts"])),
        method=checks.choice("method", header.get("method", "variational"), METHODS),
        standardized=bool(header["standardized"]),
        prior_kind=checks.choice("prior_kind", header["prior_kind"], _PRIOR_KINDS),
        notes=tuple(map(str, header["notes"])),
    )
    return solution, encoding, model, facts
