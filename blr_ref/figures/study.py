"""What a study is, and how a user's changes to its settings are checked.

A study is a module with `SETTINGS`, `QUICK` (what a preview changes), ``compute(settings, run)``
and `PANELS`. It may add ``check(settings)``, `ANY_SIGN`, `CHOICES`, `TAKES_DATA` and `COLUMNS`;
docs/figures.md describes each.
"""

import ast
import difflib
import json
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from string import ascii_lowercase
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from blr_ref.figures import FigureError
from blr_ref.figures.results import Numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Text = str | Callable[[Numbers], str]


class Panel(NamedTuple):
    """One plot with one message. It is left out if the result's data lack the key `needs`."""

    title: Text
    draw: Callable[["Axes", Numbers], object]
    caption: Text
    needs: str | None = None


def panels_of(
    study: ModuleType, letters: Iterable[str] | None = None, result: Numbers | None = None
) -> dict[str, Panel]:
    """Return the chosen panels by letter: by default, all that the result has data for."""
    known = dict(zip(ascii_lowercase, study.PANELS, strict=False))
    held = {
        letter: panel
        for letter, panel in known.items()
        if result is None or panel.needs is None or panel.needs in result["data"]
    }
    if letters is None:
        return held
    text = "".join(map(str, letters)) if isinstance(letters, Iterable) else str(letters)
    chosen = text.lower().replace(",", "").replace(" ", "")
    if not chosen or not set(chosen) <= set(known):
        raise FigureError(f"panels must be among {', '.join(known)}, not {letters!r}.")
    if absent := [letter for letter in chosen if letter not in held]:
        raise FigureError(
            f"this result holds no data for panel {absent[0]}. "
            f"Choose from {', '.join(held)}, or run the figure anew."
        )
    return {letter: held[letter] for letter in chosen}


def describe(study: ModuleType, panel: Panel) -> str:
    """Return a panel's title without running anything, or its function's name if it takes a run."""
    with suppress(KeyError):
        title = panel.title
        return title({"settings": study.SETTINGS, "quick": False}) if callable(title) else title
    draw = getattr(panel.draw, "func", panel.draw)
    return getattr(draw, "__name__", "").replace("_", " ").strip().removeprefix("draw ")


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Numbers:
    """Return every setting under its dotted name."""
    flat: Numbers = {}
    for key, value in settings.items():
        nested = isinstance(value, Mapping) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def settings_of(
    study: ModuleType, *, quick: bool = False, changes: Mapping[str, object] | None = None
) -> Numbers:
    """Return the study's settings, with those of a preview and then the user's laid over them."""
    defaults = flatten(study.SETTINGS)
    values = defaults | (flatten(study.QUICK) if quick else {})
    for name, value in flatten(changes or {}).items():
        if name not in defaults:
            inside = [each for each in defaults if each.startswith(f"{name}.")]
            close = [each for each in defaults if each.endswith(f".{name}")]
            close = inside or close or difflib.get_close_matches(name, defaults, n=1)
            hint = f" Did you mean {' or '.join(map(repr, close[:3]))}?" if close else ""
            raise FigureError(f"unknown setting {name!r}.{hint} Choose from {', '.join(defaults)}.")
        values[name] = _checked(study, name, value, [defaults[name]])

    def nest(group: Numbers, prefix: str) -> Numbers:
        return {
            key: deepcopy(values[prefix + key])
            if prefix + key in defaults
            else nest(value, f"{prefix}{key}.")
            for key, value in group.items()
        }

    settings = nest(study.SETTINGS, "")
    if hasattr(study, "check"):
        try:
            study.check(settings)
        except ValueError as error:
            raise FigureError(str(error)) from None
    return settings


def _checked(study: ModuleType, name: str, value: Any, like: list[Any]) -> object:
    """Return the value as the kind of thing that the defaults in `like` are, or refuse it."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if not like or None in like:
        return value
    if isinstance(like[0], list):
        if isinstance(value, list | tuple | range) and (value or not like[0]):
            items = [item for each in like for item in each]
            return [_checked(study, name, item, items) for item in value]
        wanted = f"a list such as {json.dumps(like[0])}"
    elif choices := getattr(study, "CHOICES", {}).get(name):
        if value in list(choices):
            return value
        wanted = f"one of {', '.join(map(repr, choices))}"
    elif isinstance(like[0], bool | str | dict):
        if isinstance(value, type(like[0])):
            return value
        wanted = "true or false" if isinstance(like[0], bool) else f"like {like[0]!r}"
    else:
        whole = all(isinstance(each, int) for each in like)
        positive = min(like) > 0 and name not in getattr(study, "ANY_SIGN", ())
        finite = type(value) in (int, float) and math.isfinite(value)
        if finite and (value > 0 or not positive) and (value == int(value) or not whole):
            return int(value) if whole else float(value)
        wanted = f"a {'positive ' * positive}{'whole' if whole else 'finite'} number"
        wanted += f" such as {like[0]}"
    raise FigureError(f"the setting {name!r} takes {wanted}, not {value!r}.")


def parse(study: ModuleType, name: str, text: str) -> object:
    """Read the value of ``--set NAME=TEXT``. Strings need no quotes, and lists no brackets."""

    def literal(text: str) -> object:
        for read in json.loads, ast.literal_eval:
            with suppress(ValueError, SyntaxError, TypeError):
                return read(text.strip())
        return text.strip()

    default, value = flatten(study.SETTINGS).get(name), literal(text)
    if isinstance(default, list) and not isinstance(value, list | tuple):
        return [literal(item) for item in text.strip("[]").split(",")]
    return value
