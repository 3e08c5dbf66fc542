"""A study's settings, with a user's changes checked and laid over them."""

import ast
import difflib
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from blr_ref.figures.errors import FigureError
from blr_ref.figures.study import Numbers, Study


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Numbers:
    """Return every setting under its dotted name."""
    flat: Numbers = {}
    for key, value in settings.items():
        nested = isinstance(value, Mapping) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def settings_of(study: Study, quick: bool = False, changes: Numbers | None = None) -> Numbers:
    """Return the study's settings, with those of a preview and then the user's laid over them."""
    defaults = flatten(study.settings)
    values = defaults | (flatten(study.quick) if quick else {})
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

    settings = nest(study.settings, "")
    try:
        for name, holds, wanted in study.requirements(settings):
            if not holds:
                raise ValueError(f"{name} must be {wanted}, not {values[name]!r}.")
    except ValueError as error:  # A study may also leave the refusal to the library.
        raise FigureError(str(error)) from None
    return settings


def _checked(study: Study, name: str, value: Any, like: list[Any]) -> object:
    """Return the value as the kind of thing that the defaults in `like` are, or refuse it."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if not like or None in like:
        return value
    if isinstance(like[0], list):
        if isinstance(value, list | tuple | range) and (value or not like[0]):
            items = [item for each in like for item in each]
            return [_checked(study, name, item, items) for item in value]
        wanted = f"a list such as {json.dumps(like[0])}"
    elif choices := study.choices.get(name):
        if value in list(choices):
            return value
        wanted = f"one of {', '.join(map(repr, choices))}"
    elif isinstance(like[0], bool | str | dict):
        if isinstance(value, type(like[0])):
            return value
        wanted = "true or false" if isinstance(like[0], bool) else f"like {like[0]!r}"
    else:
        whole = all(isinstance(each, int) for each in like)
        positive = min(like) > 0 and name not in study.any_sign
        finite = type(value) in (int, float) and math.isfinite(value)
        if finite and (value > 0 or not positive) and (value == int(value) or not whole):
            return int(value) if whole else float(value)
        wanted = f"a {'positive ' * positive}{'whole' if whole else 'finite'} number"
        wanted += f" such as {like[0]}"
    raise FigureError(f"the setting {name!r} takes {wanted}, not {value!r}.")


def parse(study: Study, name: str, text: str) -> object:
    """Read the value of ``--set NAME=TEXT``. Strings need no quotes, and lists no brackets."""

    def literal(text: str) -> object:
        for read in json.loads, ast.literal_eval:
            with suppress(ValueError, SyntaxError, TypeError):
                return read(text.strip())
        return text.strip()

    default, value = flatten(study.settings).get(name), literal(text)
    if isinstance(default, list) and not isinstance(value, list | tuple):
        return [literal(item) for item in text.strip("[]").split(",")]
    return value
