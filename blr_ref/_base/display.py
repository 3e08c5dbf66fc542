"""How a notebook shows our objects: small HTML tables, in which every text is escaped."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from html import escape

import numpy as np

from .immutable import Immutable

_ENTRIES, _ROWS, _LETTERS = 6, 20, 400  # the most shown of an axis, a named table and a text
_LEFT = 'style="text-align:left;vertical-align:baseline;padding:2px 8px"'
_RIGHT = 'style="text-align:right;padding:2px 8px"'
_NAME = _LEFT.replace("padding", "white-space:nowrap;padding")


def card(
    title: str, facts: Mapping[str, object], table: str = "", notes: Iterable[str] = ()
) -> str:
    """A title, a row for each fact, a `grid`, and notes. MathJax leaves its dollars alone."""
    rows = (f"<tr><th {_NAME}>{_text(k)}<td {_LEFT}>{_shown(v)}</tr>" for k, v in facts.items())
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto"><b>{_text(title)}</b>'
        f"<table>{''.join(rows)}</table>{table}{''.join(f'<p>{_text(n)}</p>' for n in notes)}</div>"
    )


def grid(values: np.ndarray, names: Sequence[str] = (), heads: Sequence[str] = ()) -> str:
    """The corner of a matrix. Of named rows, the first and the last are kept."""
    n = len(values)
    kept = [*range(_ROWS - 1), n - 1] if names and n > _ROWS else range(n)
    rows = ["<th>" + "".join(f"<th {_RIGHT}>{_text(head)}" for head in heads)] if heads else []
    for i in kept if names else kept[:_ENTRIES]:
        if names and i >= _ROWS:
            rows.append(f"<td {_LEFT} colspan={len(heads) + 1}>… {n - _ROWS:,} more rows")
        cells = "".join(f"<td {_RIGHT}>{value:.4g}" for value in values[i, :_ENTRIES])
        rows.append((f"<th {_LEFT}>{_text(names[i])}" if names else "") + cells)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def family(q: object) -> str:
    """Show q's mean and spread, and each argument of its constructor that it keeps by name."""
    names = ["mean", "std", *inspect.signature(type(q)).parameters]
    if np.ndim(precision := getattr(q, "precision", 0)) == 2 and np.size(precision) > 1e6:
        names.remove("std")  # It would invert the matrix.
    facts = {name: value for name in names if (value := getattr(q, name, None)) is not None}
    return card(type(q).__name__, {k: v for k, v in facts.items() if not callable(v)})


def _shown(value: object) -> str:
    if isinstance(value, Immutable) and hasattr(value, "_repr_html_"):
        return value._repr_html_()
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.ndim < 3:
        is_cut = max(value.shape, default=0) > _ENTRIES
        return grid(np.atleast_2d(value)) + f"… cut from shape {value.shape}" * is_cut
    if isinstance(value, tuple | list):
        more = f"… {len(value):,} in all" * (len(value) > _ENTRIES)
        return " ".join(map(_shown, value[:_ENTRIES])) + more
    return f"{value:.6g}" if isinstance(value, float) else _text(value)


def _text(value: object) -> str:
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value)[: _LETTERS + 1])
    return escape(text if len(text) <= _LETTERS else text[:_LETTERS] + "…")
