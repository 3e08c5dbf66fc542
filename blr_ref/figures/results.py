"""A figure's numbers as JSON, in the format that docs/figures.md describes."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from blr_ref import __version__
from blr_ref.figures import FigureError

Numbers = dict[str, Any]

FORMAT = 1
_DIGITS = 6
_FIELDS = {"figure": str, "seed": int, "quick": bool}
_SECTIONS = ("settings", "statistics", "data")


def plain(value: object) -> Any:
    """Turn arrays, NumPy scalars and dataclasses into what JSON can hold, losing no digit."""
    return json.loads(json.dumps(value, default=_unwrap))


def _unwrap(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    raise TypeError(
        f"cannot save a {type(value).__name__} as JSON: "
        "use numbers, strings, arrays, lists, dicts and dataclasses."
    )


def _rounded(value: object, digits: int) -> object:
    """Keep so many significant digits. JSON has no NaN or infinity, so those become null."""
    if isinstance(value, dict):
        return {key: _rounded(item, digits) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item, digits) for item in value]
    if isinstance(value, float):
        return float(f"{value:.{digits}g}") if math.isfinite(value) else None
    return value


def assemble(name: str, identity: Numbers, numbers: Numbers) -> Numbers:
    """Return what NAME.json holds, from the run's seed and settings and what ``compute`` gave."""
    return {
        "format": FORMAT,
        "figure": name,
        "blr_ref": __version__,
        **identity,
        "statistics": _rounded(plain(numbers["statistics"]), _DIGITS),
        "data": _rounded(plain(numbers["data"]), _DIGITS),
    }


def encode(result: Numbers) -> bytes:
    """Return JSON with one key a line and each array on one line: compact, yet fit to read."""

    def text(value: object, indent: str) -> str:
        if not (isinstance(value, dict) and value):
            return json.dumps(value, separators=(",", ":"), allow_nan=False)
        inner = indent + "  "
        lines = [f"{inner}{json.dumps(key)}: {text(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"

    return (text(result, "") + "\n").encode()


def read(path: Path, name: str) -> Numbers:
    """Return the saved result of the named figure, or say why the file cannot serve."""
    try:
        result = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise FigureError(
            f"{path} does not exist. Make it with {_command(path, name)}, or check --out."
        ) from None
    except ValueError as error:
        raise damaged(path, name, str(error)) from None
    if not isinstance(result, dict) or not isinstance(result.get("format"), int):
        raise damaged(path, name, "it has no format number")
    if result["format"] > FORMAT:
        raise FigureError(
            f"{path} has format {result['format']}, which is newer than the format {FORMAT} that "
            f"blr_ref {__version__} reads. Upgrade blr_ref, or run without --replot."
        )
    for field, kind in (_FIELDS | dict.fromkeys(_SECTIONS, dict)).items():
        if not isinstance(result.get(field), kind):
            raise damaged(path, name, f"{field!r} is missing or of the wrong type")
    if result["figure"] != name:
        raise damaged(path, name, f"it holds the figure {result['figure']!r}")
    return result


def damaged(path: Path, name: str, reason: str) -> FigureError:
    return FigureError(f"{path} is damaged ({reason}). Remake it with {_command(path, name)}.")


def _command(path: Path, name: str) -> str:
    return f"`blr-ref figures {name}{' --quick' if path.stem == f'{name}-preview' else ''}`"
