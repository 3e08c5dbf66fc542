"""A page that is read away from the site has to say where each of its links led."""

import datetime
import re
from collections.abc import Callable
from pathlib import Path

from blr_ref import __version__

from .pages import APPENDICES, read, relative, relink


def edition(source: Path, url: str) -> str:
    name = f"derivations/{source.name}" if source.is_file() else "derivations/"
    return f"blr_ref {__version__} · {datetime.date.today()} · Source: {name}" + (
        url and f" · {url}"
    )


def papers(text: str, bibliography: Path) -> list[str]:
    """The entries whose first author and year the text names. "The report" has no year."""
    text, cited = " ".join(text.split()), []
    for entry in re.finditer(r"^- \*\*(.+?)\.?\*\*.*(?:\n  .*)*", read(bibliography), re.M):
        *authors, year = entry[1].split()
        first = re.escape(re.split(r",| &| et al", " ".join(authors))[0])
        others = r"(?:(?:,| &| and| et al\.)[^\d\[\]().]{0,50})?" if authors[1:] else ""
        dated = rf"(?<!& )\b{first}{others} \(?{year}"
        if re.search(dated if year[:4].isdigit() else rf"{first}|[Tt]he report", text):
            cited.append(entry[0])
    return cited


def describe(file: Path, anchor: str, root: Path) -> str:
    """The page's title and the section's, as the site shows them, or else the file's path."""
    if file.suffix != ".md":
        return f"`{relative(file, root)}`"
    title, *sections = re.findall(r"^#+ (.*)", read(file), re.M)
    named = [s for s in sections if re.sub(r"[^\w -]", "", s.lower()).replace(" ", "-") == anchor]
    return ", section ".join(f"“{name}”" for name in [title, *named[:1]])


def standalone(
    page: Path, url: str = "", inner: Callable[[Path], str] | None = None
) -> tuple[str, str]:
    """The page's Markdown with no local link, and the closing sections that stand in for them.

    `url` is the site's address, if it has one. `inner` gives that of another of the book's pages.
    """
    folder, root, notes, figures = page.parent, page.parents[1], {}, {}
    bibliography = folder / "bibliography.md"

    def rewrite(link: re.Match[str], file: Path) -> str:
        label, anchor = link["label"], link["url"].partition("#")[2]
        if link["image"] or file == page:
            return link[0] if link["image"] else label
        if file == bibliography and papers(label, bibliography):
            return label
        if file.suffix == ".png":
            return f"{label} (figure {figures.setdefault(file, len(figures) + 1)}, below)"
        path = re.sub(r"\.md$", ".html", relative(file, root)).replace(".py", ".py.html")
        address = url and url + path
        number = file.name.partition("-")[0].lstrip("0") if file.parent == folder else ""
        if inner and file.parent == folder and (number.isdigit() or file.stem in APPENDICES):
            address = inner(file)
        shown = f"[{label}]({address})" if address else label
        if number.isdigit():
            return shown if re.search(rf"\b{number}\b", label) else f"{shown} (lesson {number})"
        return f"{shown} [{notes.setdefault(describe(file, anchor, root), len(notes) + 1)}]"

    text, end = relink(page, rewrite), ""
    for file, number in figures.items():
        end += f"\n\n## Figure {number}: the gallery's `{file.stem}`\n\n"
        end += f"![{file.stem}]({relative(file, folder)})"
    if page != bibliography and (cited := papers(text, bibliography)):
        end += "\n\n## Papers cited\n\n" + "\n".join(cited)
    if notes:
        end += "\n\n## Pages and code cited\n\nThese are on the book's site, and in its repository."
        end += "\n\n" + "\n".join(f"{number}. {note}" for note, number in notes.items())
    return text, end + "\n"
