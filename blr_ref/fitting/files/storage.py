"""A posterior on disk: a zip of a JSON header and NumPy arrays, as `docs/saving.md` describes."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..._base import checks
from ..._base.files import write_atomically
from ..._base.types import Array
from ...families.fixed import FixedGaussian
from ...families.named import FAMILIES
from ...problems.likelihoods import for_fit
from ...problems.linear import Linear
from ...problems.mlp import MLP
from ...problems.prior import Prior
from ..fitted import Facts, Fitted
from ..sites.expansion import Expansion, Sites
from ..sites.site import Site
from ..solve.problem import METHODS, Solution
from ..statistics import Statistics
from ..units import Units
from .migrations import MIGRATIONS, Arrays, Header
from .privacy import blurred_pull

FORMAT, VERSION = "blr_ref.Posterior", 3
_PRIOR_KINDS = "default", "precision", "gaussian", "auto", "auto_slopes"

Member = Callable[[str, tuple[int, ...] | None], np.ndarray]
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
            f"a file holds no code, so only Linear and MLP with built-in parts can be saved, not "
            f"{model!r} with {likelihood!r}. Use pickle for any other posterior."
        )
    header: Header = {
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
        "prior_choice": solution.choice,
        "notes": facts.notes,
        "y_constant": units.y_constant,
        "levels": units.levels,
        "orders": units.orders,
        "feature_names": units.feature_names,
        "y_center": units.y_center,
        "y_scale": units.y_scale,
    }
    arrays: Arrays = {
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
    header["statistics"] = fitted.statistics and _put_statistics(fitted.statistics, arrays)
    header["sites"] = fitted.sites and _put_sites(fitted.sites, fitted, arrays)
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


def _put_statistics(seen: Statistics, arrays: Arrays) -> Header:
    arrays |= {"column_mean": seen.mean, "column_std": seen.std, "column_widest": seen.widest}
    if seen.correlation is not None:
        arrays["correlation"] = seen.correlation
    tallies = [tally and [*tally.items()] for tally in seen.tallies]
    return {"rows": seen.rows, "tallies": tallies, "wild": seen.wild}


def _put_sites(sites: Sites, fitted: Fitted, arrays: Arrays) -> Header:
    parameters, dispersions, q = sites.parameters, sites.dispersions, fitted.q
    arrays["site_linear"], arrays["site_precision"] = (
        parameters.site.linear,
        parameters.site.precision,
    )
    arrays["site_pull"] = blurred_pull(parameters.anchors, q)
    return {
        "constant": float(parameters.site.constant),
        "moved": parameters.moved(q.mean),
        "spread": parameters.spread,
        "dispersions": [
            [float(t.constant), t.linear.tolist(), t.precision.tolist()]
            for t in (dispersions.site, dispersions.anchors)
        ],
    }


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
                for migrate in MIGRATIONS[version - 1 :]:
                    header, arrays = migrate(header, arrays)
                return _parts(header, arrays)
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
    choice = header["prior_choice"]
    solution = Solution(
        family(member("mean", (size,)), precision=precision),
        checks.vector("history", member("history")),
        header["converged"],
        Prior(prior.mean, prior.precision),
        likelihood,
        choice=choice and (str(choice[0]), checks.positive("prior_choice", choice[1])),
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
        {name: tuple(levels) for name, levels in dict(header["orders"]).items()},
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
        method=checks.choice("method", header["method"], METHODS),
        standardized=bool(header["standardized"]),
        prior_kind=checks.choice("prior_kind", header["prior_kind"], _PRIOR_KINDS),
        notes=tuple(map(str, header["notes"])),
    )
    seen, sites = header["statistics"], header["sites"]
    if facts.prior_kind == "default" and not (seen and choice):
        raise ValueError("the default prior lacks its statistics")
    seen = seen and _statistics(seen, member, facts.total_weight, d, "correlation" in arrays)
    sites = sites and _sites(sites, member, solution.q.mean, len(facts.learned))
    return Fitted(solution, units, model, facts, seen, sites)


def _statistics(
    entry: Header, member: Member, weight: float, d: int, correlated: bool
) -> Statistics:
    names = "column_mean", "column_std", "column_widest"
    mean, std, widest = (checks.vector(name, member(name, None), d + 1) for name in names)
    tallies = tuple(t and {float(x): int(n) for x, n in t} for t in entry["tallies"])
    if len(tallies) <= d:
        raise ValueError(f"tallies does not cover {d} columns and y")
    R = checks.array("correlation", member("correlation", (d, d))) if correlated else None
    wild = tuple(range(d)[j] for j in entry["wild"])
    return Statistics(weight, int(entry["rows"]), mean, std, widest, tallies, R, wild)


def _sites(entry: Header, member: Member, m: Array, learned: int) -> Sites:
    linear, pull = (checks.vector(k, member(k, None), m.size) for k in ("site_linear", "site_pull"))
    G = member("site_precision", m.shape * min(member("site_precision", None).ndim, 2))
    constant, moved, spread = (checks.number(k, entry[k]) for k in ("constant", "moved", "spread"))
    site = Site(constant, linear, checks.array("site_precision", G))
    of_dispersions, anchors = (
        Site(float(c), np.reshape(h, learned), np.reshape(S, (learned, learned)))
        for c, h, S in entry["dispersions"]
    )
    parameters = Expansion(site, Site.around(m, moved / 2, pull, G), spread)
    return Sites(parameters, Expansion(of_dispersions, anchors, 0.0))
