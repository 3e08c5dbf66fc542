"""Find the displayed equations of a LaTeX file, a Markdown page or a notebook."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .limits import limit
from .macros import DEFINITION, Macros, define

_DISPLAYS = "equation|align|gather|multline|eqnarray|flalign|alignat|displaymath|dmath"
_MARK = re.compile(r"\s*(checked|not evaluated|skip)\s*(?::(.*)|$)", re.DOTALL)
_LATEX = rf"""
    \\begin\s*\{{(?P<display>(?:{_DISPLAYS})\*?)\}}
  | \\begin\{{(?P<hidden>verbatim\*?|Verbatim|lstlisting|minted|comment)\}}
  | (?P<definition>{DEFINITION}) | \\(?:input|include|subfile)\s*\{{(?P<file>[^{{}}]*)\}}
  | \\end\{{document\}} | \\iffalse\b | \\verb\*?(?P<bar>[^\w\s]).{{0,200}}?(?P=bar)
  | \\\[ | \\[\\$%] | \$\$ | \$(?:[^$\n\\%]|\\(?!\w*command|def|Declare).){{1,300}}\$(?=\$[^$\s])\$
"""
_MARKDOWN = r"| <!-- | ^[ \t>]*(?P<fence>`{3,}|~{3,})(?P<language>[^`\n]*)$ | ``?[^`\n]{1,300}``?"
_OPENINGS = {  # In Markdown a per cent sign is mostly just that.
    "latex": _LATEX + "| (?P<comment>%.*)",
    "markdown": _LATEX + _MARKDOWN + "| (?P<comment>^%.*)",
    "either": _LATEX + _MARKDOWN + r"| (?P<comment>(?<!\d)%.*)",
}
_CLOSINGS = {"$$": r"\$\$", r"\[": r"(?<!\\)\\\]", "<!--": "-->", r"\iffalse": r"\\(fi|else)\b"}


class Block(NamedTuple):
    """One display, and the comment that marks it."""

    file: str
    line: int
    latex: str
    macros: Macros
    mark: str | None = None  # "checked", "not evaluated" or "skip"
    label: str | None = None  # what follows the mark's colon


def blocks(source: str | Path) -> list[Block]:
    """The displays of a text or a file, in order."""
    if isinstance(source, Path):
        return list(_file(source, {}, [source.resolve()]))
    found = list(_scan(source, "<text>", "either", {}, []))
    is_prose = re.search(r"[$%`]|(?<![\\\w])[A-Za-z]{3,} [A-Za-z]{2,}", source)
    if not found and not is_prose and re.search(r"[=<>]|\\(le|ge|approx|propto)", source):
        return [Block("<text>", 1, source, {})]
    return found


def _file(path: Path, macros: Macros, seen: list[Path]) -> Iterator[Block]:
    try:
        limit("bytes in a file", path.stat().st_size)
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise ValueError("this is not UTF-8 text: give the source file, saved as UTF-8")
        parts = _cells(text) if path.suffix.lower() == ".ipynb" else {"": text}
        limit("characters of text", sum(map(len, parts.values())))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    kinds = {".tex": "latex", ".md": "markdown", ".ipynb": "markdown"}
    for cell, text in parts.items():
        yield from _scan(
            text, f"{path}{cell}", kinds.get(path.suffix.lower(), "either"), macros, seen
        )


def _cells(text: str) -> dict[str, str]:
    try:
        cells = enumerate(json.loads(text)["cells"], 1)
        return {f", cell {n}": "".join(c["source"]) for n, c in cells if c["cell_type"] != "code"}
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ValueError("this is not a Jupyter notebook of format 4") from None


def _scan(text: str, file: str, kind: str, macros: Macros, seen: list[Path]) -> Iterator[Block]:
    openings = re.compile(_OPENINGS[kind], re.VERBOSE | re.MULTILINE)
    position, counted, line, mark = 0, 0, 1, None
    try:
        limit("characters of text", len(text))
        while (found := openings.search(text, position)) and found[0] != r"\end{document}":
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            mark = None if text[position : found.start()].strip() else mark
            body, position = _enclosed(text, found)
            language = (found.groupdict().get("language") or "").strip()
            if found["definition"]:
                position = define(text, found.start(), macros)
            elif found["comment"] or found[0] == "<!--":
                mark = _MARK.match(body or found[0].lstrip("%")) or mark
            elif found["file"]:
                yield from _included(Block(file, line, found["file"], {}), macros, seen)
            elif found[0] == r"\[" and kind != "latex" and not re.search(r"[=<>\\]", body):
                continue  # escaped brackets
            elif found["display"] or found[0] in ("$$", r"\[") or re.match(r"\{?math\b", language):
                body, mark = _without_asides(body, macros, mark)
                if body.strip():
                    words = (mark[1], " ".join((mark[2] or "").split())) if mark else (None, None)
                    body = r"\begin{alignat}" + body if "alignat" in found[0] else body
                    yield Block(file, line, body, dict(macros), *words)
                mark = None
    except ValueError as error:
        raise ValueError(f"{file}:{line}: {error}") from None


def _enclosed(text: str, opening: re.Match[str]) -> tuple[str, int]:
    """What lies between an opening and its closing, and where the text goes on."""
    closing = _CLOSINGS.get(opening[0])
    if name := opening["display"] or opening["hidden"]:
        closing = rf"\\end\s*\{{{re.escape(name)}\}}"
    elif fence := opening.groupdict().get("fence"):
        closing = rf"(?m:^)[ \t>]*{fence}+[ \t\r]*(?m:$)"
    if closing is None:
        return "", opening.end()
    comment = r"|\\[\\%]|%.*" if opening["display"] else ""
    for end in re.compile(f"(?P<end>{closing}){comment}").finditer(text, opening.end()):
        if end["end"]:
            return text[opening.end() : end.start()], end.end()
    raise ValueError(f"{opening[0].strip()} is never closed")


def _without_asides(
    body: str, macros: Macros, mark: re.Match[str] | None
) -> tuple[str, re.Match[str] | None]:
    """A display without its comments, definitions and quotation marks, and the mark in force."""
    kept, position, asides = [], 0, re.compile(rf"\\[\\%]|(%.*)|({DEFINITION})")
    while found := asides.search(body, position):
        kept.append(body[position : found.start() if found.lastindex else found.end()])
        position = define(body, found.start(), macros) if found[2] else found.end()
        kept.append("\n" * body.count("\n", found.start(), position))
        mark = (found[1] and _MARK.match(found[1].lstrip("%"))) or mark
    body = "".join(kept) + body[position:]
    is_quoted = re.search(r"\n[ >]*>[ ]*\Z", body[-80:])
    return re.sub(r"\n[ >]*", "\n", body) if is_quoted else body, mark


def _included(command: Block, macros: Macros, seen: list[Path]) -> Iterator[Block]:
    r"""Follow \input once for each file, and only within the main file's folder."""
    if seen:
        name, folder = command.latex.strip(), seen[0].parent
        path = (folder / (name if name.endswith(".tex") else f"{name}.tex")).resolve()
        if path in seen:
            return
        if path.is_relative_to(folder) and path.is_file():
            seen.append(path)
            yield from _file(path, macros, seen)
            return
    yield command._replace(mark="skip", label=f"{command.latex} is not in the document's folder")
