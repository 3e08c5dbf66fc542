"""Test the displayed equations of a document on numbers."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import conditions, documents, latex, spelling
from .algebra import Value
from .names import RENAMED, spelled
from .statements import Checker

Symbols = Mapping[str, Value]


class Outcome(NamedTuple):
    place: str
    kind: str  # "checked", "not checked", "defined", "false" or "unreadable"
    reason: str = ""


@dataclass(frozen=True)
class EquationReport:
    """What `check_equations` did. Printing it gives a summary.

    Attributes
    ----------
    checked : tuple of str
        The file and line of each equation that was compared and held. A chain a = b = c is one.
    not_checked : tuple of (str, str)
        The place and the reason for each display that was skipped.

    Examples
    --------
    >>> print(check_equations("$$ y = 2x $$ $$ y^2 = 4x^2 $$"))
    1 checked, 0 not checked
    """

    checked: tuple[str, ...]
    not_checked: tuple[tuple[str, str], ...]

    @property
    def n_checked(self) -> int:
        """The number of equations that were compared and held."""
        return len(self.checked)

    def __str__(self) -> str:
        lines = [f"{place}: not checked: {reason}" for place, reason in self.not_checked]
        return "\n".join([f"{self.n_checked} checked, {len(lines)} not checked", *lines])


def check_equations(
    source: str | os.PathLike[str],
    symbols: Symbols | Callable[[np.random.Generator], Symbols] | None = None,
) -> EquationReport:
    r"""Evaluate each displayed equation of a document, and compare its sides.

    The text is parsed, and never run. docs/equations.md lists the notation and the limits.

    Parameters
    ----------
    source : str or Path
        LaTeX or Markdown text, or the Path of a ``.tex``, ``.md`` or ``.ipynb`` file. To pass over
        a display, put ``% not evaluated: REASON`` or ``<!-- not evaluated: REASON -->`` before it.
    symbols : dict or callable, optional
        Numbers, arrays, functions and families by name, as ``"beta_1"`` or ``r"\beta_1"``, or a
        function of a random generator that returns such a dict. An identity between numbers
        needs none: its unbound symbols are drawn at random.

    Returns
    -------
    EquationReport
        ``n_checked``, and in ``not_checked`` the rest with their reasons.

    Raises
    ------
    AssertionError
        If an equation is false. The message has every problem's file and line, and both sides.
    ValueError
        If none is false but one cannot be read or evaluated, or if there is no equation.

    Examples
    --------
    >>> check_equations(r"\[ (a + b)^2 = a^2 + 2ab + b^2 \]").n_checked
    1
    >>> check_equations(r"\[ \|m\|^2 = m^T m + 1 \]", {"m": [3.0, 4.0]})
    Traceback (most recent call last):
    AssertionError: <text>:1: = is false
      left:  25.
      right: 26.
      in:    \|m\|^2 = m^T m + 1
    0 checked, 0 not checked, 1 false, 0 unreadable
    """
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"source must be text or a Path, not {type(source).__name__}")
    blocks = documents.blocks(source if isinstance(source, str) else Path(source))
    if not blocks:
        name, advice = (
            ("source", " Give a file as a Path.") if isinstance(source, str) else (source, "")
        )
        raise ValueError(rf"{name} has no displayed equation, such as $$…$$ or \[…\].{advice}")
    given = symbols(np.random.default_rng(0)) if callable(symbols) else symbols
    if not isinstance(given, Mapping) and symbols is not None:
        raise TypeError(f"symbols must be a dict or return one, not {type(given).__name__}")
    return report(outcomes(blocks, _bound(given or {})))


def report(found: list[Outcome]) -> EquationReport:
    """Raise one error that lists every problem, if there is any."""
    kinds = [outcome.kind for outcome in found]
    problems = [f"{place}: {why}" for place, kind, why in found if kind in ("false", "unreadable")]
    if "unreadable" in kinds:
        problems.append(
            "To pass over a display, put `% not evaluated: REASON` before it, "
            "or in Markdown `<!-- not evaluated: REASON -->`."
        )
    if problems:
        counts = (
            f"{kinds.count(k)} {k}" for k in ("checked", "not checked", "false", "unreadable")
        )
        error = AssertionError if "false" in kinds else ValueError
        raise error("\n".join([*problems, ", ".join(counts)]))
    return EquationReport(
        tuple(place for place, kind, _ in found if kind == "checked"),
        tuple((place, why) for place, kind, why in found if kind == "not checked"),
    )


def _bound(symbols: Symbols) -> dict[str, Value]:
    """The symbols under the checker's names, with numbers and arrays as floats."""
    result = {}
    for key, value in symbols.items():
        if not isinstance(key, str):
            raise TypeError(f"the names in symbols must be strings, not {key!r}")
        name = "_".join(RENAMED.get(part, part) for part in key.split("_"))
        if not key.isidentifier() and not (name := spelled(latex.parse(spelling.tokens(key)).tree)):
            raise ValueError(f"symbols has the name {key!r}, which is not one symbol")
        if key == "after":
            value = _bound(value)
        elif isinstance(value, list | tuple) or hasattr(value, "__array__"):
            with suppress(TypeError, ValueError):  # A law, or a list of functions, stays as it is.
                value = np.asarray(value).astype(float, casting="same_kind")[()]
        result[name] = value
    return result


def outcomes(blocks: Iterable[documents.Block], symbols: dict[str, Value]) -> list[Outcome]:
    """What became of each statement. A definition that no check rests on is a problem."""
    checker, found = Checker(symbols), []
    waiting: dict[str, set[int]] = {}  # for each symbol, the definitions that its value rests on
    unused: dict[int, str] = {}
    for block in blocks:
        if block.mark in ("not evaluated", "skip"):
            found.append(
                Outcome(f"{block.file}:{block.line}", "not checked", block.label or "skipped")
            )
            continue
        for outcome in _statements(block, checker):
            rests_on = {i for name in checker.used for i in waiting.get(name, ())}
            if outcome.kind == "defined":
                waiting[checker.defined] = rests_on | {len(found)}
                unused[len(found)] = checker.defined
            else:
                unused = {i: name for i, name in unused.items() if i not in rests_on}
            found.append(outcome)
    for i, name in unused.items():
        free = {x for x, _ in checker.definitions.get(name, [])} - checker.symbols.keys() - {""}
        remedy = f'Give its new value as symbols["after"]["{name}"]'
        if name in checker.definitions:
            remedy = f"Bind the unbound symbols: {', '.join([name, *sorted(free)])}"
        found[i] = Outcome(
            found[i].place, "unreadable", f"nothing checks what is said of {name}. {remedy}"
        )
    return found


def _statements(block: documents.Block, checker: Checker) -> Iterator[Outcome]:
    try:
        tokens = spelling.tokens(block.latex, block.macros)
        if not tokens:
            raise ValueError("it holds only text")
    except ValueError as error:
        checker.used = set()
        yield Outcome(f"{block.file}:{block.line}", "unreadable", str(error))
        return
    apart = {part for name in checker.symbols for part in name.split("_")}
    plain = {t: "\\" + t[3:] for t in tokens if t.startswith(r"\bf") and t[1:] not in apart}
    bold = frozenset(RENAMED.get(t[1:], t[1:]) for t in plain.values())
    checker.clauses = list(conditions.clauses([plain.get(t, t) for t in tokens]))
    if all(clause.condition for clause in checker.clauses):  # They are conditions of nothing.
        checker.clauses = [conditions.Clause(c.tokens, False, None) for c in checker.clauses]
    for clause in checker.clauses:
        if checker.is_condition(clause):
            continue
        part = clause.tokens
        lines = [t.line for t in part if isinstance(t, spelling.Relation)]
        kind, reason, checker.step, checker.used = "checked", "", 0, set()
        try:
            tree, outer = latex.parse(part)
            lines = list(outer) or lines
            if not checker.check(tree, bold):
                kind, reason = "defined", f"it defines {checker.defined}"
        except AssertionError as error:
            kind, reason = "false", str(error)
        except Exception as error:  # A user's function may raise anything.
            cause = (
                ""
                if isinstance(error, ValueError)
                else f"cannot evaluate it: {type(error).__name__}: "
            )
            kind, reason = "unreadable", f"{cause}{error}"
        line = lines[checker.step] if lines else 0
        if kind in ("false", "unreadable"):
            rows = block.latex.split("\n")
            shown = re.sub(r"\s+", " ", rows[line] if lines and line < len(rows) else block.latex)
            reason += f"\n  in:    {shown.strip()[:200]}"
        yield Outcome(f"{block.file}:{block.line + line}", kind, reason)
