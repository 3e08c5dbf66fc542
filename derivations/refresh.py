"""Bring the lessons' excerpts, printed results and pictures up to date with their code.

    python derivations/refresh.py [PAGE …]      # as in 17-ivon; by default, every lesson

A comment before a fence says what it is:

    <!-- excerpt: FILE NAME -->   a `py` fence: that definition in blr_ref/FILE, less its docstring
    <!-- picture: NAME -->        a `python` fence, whose figure becomes pictures/NAME.png
    <!-- output -->               a `text` fence: what the last `python` fence printed

A picture may also have a slider: see sliders.py.
"""

import ast
import contextlib
import io
import re
import sys
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from PIL import Image

from blr_ref.plot import PALETTE

FOLDER = Path(__file__).resolve().parent
LESSONS = sorted(FOLDER.glob("[0-9]*.md"))
FENCE = re.compile(
    r"^(?:<!-- (?P<mark>excerpt|picture|output):? ?(?P<name>.*?) -->\n+)?"
    r"```(?P<language>\w+)\n(?P<body>(?s:.*?))^```$",
    re.MULTILINE,
)


def excerpt(file: str, name: str) -> str:
    source = (FOLDER.parent / "blr_ref" / file).read_text(encoding="utf-8")
    node = ast.parse(source)
    for part in name.split("."):
        (node,) = (n for n in node.body if getattr(n, "name", None) == part)
    lines = dict(enumerate(source.splitlines(keepends=True), start=1))
    for inner in ast.walk(node):
        if isinstance(inner, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(inner):
            for number in range(inner.body[0].lineno, inner.body[0].end_lineno + 1):
                lines[number] = ""
    return textwrap.dedent("".join(lines[n] for n in range(node.lineno, node.end_lineno + 1)))


def book_style() -> contextlib.AbstractContextManager[None]:
    plt.switch_backend("Agg")
    return plt.style.context(["default", {"axes.prop_cycle": plt.cycler(color=PALETTE)}])


def png(figure: Figure, box: Bbox | str = "tight") -> bytes:
    figure.savefig(full := io.BytesIO(), format="png", dpi=130, bbox_inches=box)
    Image.open(full).convert("RGB").quantize(128).save(small := io.BytesIO(), format="png")
    return small.getvalue()


def refreshed(page: Path, draw: bool = False) -> str:
    """Run the page's code in order, and return its text with fresh excerpts and results."""
    text, namespace, printed = page.read_text(encoding="utf-8"), {"__name__": "__main__"}, ""

    def replace(fence: re.Match[str]) -> str:
        nonlocal printed
        body = fence["body"]
        if fence["mark"] == "excerpt":
            body = excerpt(*fence["name"].split())
        elif fence["mark"] == "output":
            body = printed
        elif fence["language"] == "python":
            source = "\n" * text.count("\n", 0, fence.start("body")) + body  # for tracebacks
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(compile(source, str(page), "exec"), namespace)
            printed = "".join(line.rstrip() + "\n" for line in output.getvalue().splitlines())
            if fence["mark"] == "picture" and draw:
                (FOLDER / "pictures" / f"{fence['name']}.png").write_bytes(png(plt.gcf()))
            plt.close("all")
        return text[fence.start() : fence.start("body")] + body + "```"

    with book_style():
        return FENCE.sub(replace, text)


if __name__ == "__main__":
    for page in [FOLDER / f"{name}.md" for name in sys.argv[1:]] or LESSONS:
        page.write_text(refreshed(page, draw=True), encoding="utf-8")
