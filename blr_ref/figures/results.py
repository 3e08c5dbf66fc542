"""A figure's numbers as JSON, in the format that docs/figures.md describes."""

import json
import math
from pathlib import Path
from typing import Any

from blr_ref import __version__
from blr_ref.figures.errors import FigureError
from blr_ref.figures.study import Result

FORMAT = 1
_FIELDS = {"figure": str, "seed": int, "quick": bool}
_FIELDS |= dict.fromkeys(("settings", "statistics", "data"), dict)


def rounded(value: object) -> Any:
    """Keep six significant digits. JSON has no NaN or infinity, so those become null."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    return value


def encode(result: Result) -> bytes:
    """Return JSON with one key a line and each array on one line: compact, yet fit to read."""

    def text(value: object, indent: str) -> str:
        if not (isinstance(value, dict) and value):
            return json.dumps(value, separators=(",", ":"), allow_nan=False)
        inner = indent + "  "
        lines = [f"{inner}{json.dumps(key)}: {text(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"

    head = {"format": FORMAT, "figure": result.figure, "blr_ref": __version__}
    fields = {key: value for key, value in vars(result).items() if value is not None}
    return (text(head | fields, "") + "\n").encode()


def read(path: Path, name: str) -> Result:
    """Return the saved result of the named figure, or say why the file cannot serve."""
    try:
        saved = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise FigureError(
            f"{path} does not exist. Make it with {_command(path, name)}, or check --out."
        ) from None
    except ValueError as error:
        raise damaged(path, name, str(error)) from None
    if not isinstance(saved, dict) or not isinstance(saved.get("format"), int):
        raise damaged(path, name, "it has no format number")
    if saved["format"] > FORMAT:
        raise FigureError(
            f"{path} has format {saved['format']}, which is newer than the format {FORMAT} that "
            f"blr_ref {__version__} reads. Upgrade blr_ref, or run without --replot."
        )
    for field, kind in _FIELDS.items():
        if not isinstance(saved.get(field), kind):
            raise damaged(path, name, f"{field!r} is missing or of the wrong type")
    if saved["figure"] != name:
        raise damaged(path, name, f"it holds the figure {saved['figure']!r}")
    return Result(own_data=saved.get("own_data"), **{field: saved[field] for field in _FIELDS})


def damaged(path: Path, name: str, reason: str) -> FigureError:
    return FigureError(f"{path} is damaged ({reason}). Remake it with {_command(path, name)}.")


def _command(path: Path, name: str) -> str:
    return f"`blr-ref figures {name}{' --quick' if path.stem == f'{name}-preview' else ''}`"
