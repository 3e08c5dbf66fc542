"""Reading the book's Markdown: its parts, its links and its folds."""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from blr_ref import __version__

WHEEL = f"blr_ref-{__version__}-py3-none-any.whl"
STYLE = Path(__file__).resolve().parents[1] / "style"
APPENDICES = ("notation", "equations", "errata", "bibliography")
# Code and formulas are matched first, so that f[i](x) in them is not taken for a link.
LINK = re.compile(
    r"^ *```(?s:.*?)^ *```$|`[^`\n]*`|\$[^$\n]*\$"
    r"|(?P<image>!?)\[(?P<label>(?:[^\[\]]|\[[^\[\]]*\])*)\]\((?P<url>[^)\s]+)\)",
    re.MULTILINE,
)
SOLUTION = re.compile(r"<details>\s*<summary>Solution</summary>(.*?)</details>", re.DOTALL)
FOLD = re.compile(r"<details>\s*<summary>(.*?)</summary>(.*?)</details>", re.DOTALL)


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def write(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def relink(page: Path, rewrite: Callable[[re.Match[str], Path], str]) -> str:
    """The page's text, with `rewrite(link, file)` for each link or image of a local file."""

    def replace(link: re.Match[str]) -> str:
        if not link["url"] or re.match(r"[a-z]+:", link["url"]):
            return link[0]
        file = (page.parent / (unquote(link["url"]).partition("#")[0] or page.name)).resolve()
        if not file.exists():
            sys.exit(f"{page}: dead link to {link['url']}")
        return rewrite(link, file / "README.md" if file.is_dir() else file)

    return LINK.sub(replace, read(page))


def parts(folder: Path) -> dict[str, list[Path]]:
    """Each `## Part` of the README, with the lessons that begin the rows of its table."""
    sections = re.findall(r"^## (Part .*)\n((?:(?!## ).*\n)*)", read(folder / "README.md"), re.M)
    row = re.compile(r"^\| *\[[^\]]*\]\((\d[^)#]*\.md)\)", re.M)
    found = {title: [folder / name for name in row.findall(body)] for title, body in sections}
    listed = sum(found.values(), [])
    if odd := [page.name for page in folder.glob("[0-9]*.md") if listed.count(page) != 1]:
        sys.exit(f"{folder / 'README.md'}: list {', '.join(odd)} once, under a '## Part' heading")
    return found
