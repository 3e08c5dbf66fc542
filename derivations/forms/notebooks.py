"""A lesson as a notebook, which needs no other file but the library."""

import ast
import base64
import re
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from blr_ref.plot import PALETTE

from .pages import FOLD, SOLUTION, WHEEL
from .references import edition, standalone

CELL = re.compile(
    r"^(?:<!-- (?P<mark>\w+):? ?(?P<name>\S*) ?-->\s*)?"
    r"```(?P<language>python|text)\n(?P<body>.*?)^```$",
    re.M | re.S,
)
SETUP = f'''import traceback

import matplotlib.pyplot as plt

plt.rc("axes", prop_cycle=plt.cycler(color={list(PALETTE)}))


def check(holds, detail=""):
    """Say if one of the lesson's claims fails, and carry on."""
    if not holds:
        line = traceback.extract_stack(limit=2)[0].line
        print("True of the lesson's numbers, but not of yours:", line, detail, sep="\\n  ")'''


def gentle(code: str) -> str:
    """Turn each `assert` into `check`, so that a changed number explains and does not stop."""
    lines = code.encode().splitlines(keepends=True)  # The parser counts columns in bytes.
    claims = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Assert)]
    for node in sorted(claims, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        given = ", ".join(ast.get_source_segment(code, n) for n in (node.test, node.msg) if n)
        before = lines[node.lineno - 1][: node.col_offset]
        after = lines[node.end_lineno - 1][node.end_col_offset :]
        lines[node.lineno - 1 : node.end_lineno] = [before + f"check({given})".encode() + after]
    return b"".join(lines).decode().rstrip()


def unfolded(text: str) -> str:
    """Take code out of its folds: a solution's follows its text, a picture's replaces the image."""

    def solution(fold: re.Match[str]) -> str:
        code = [cell["body"] for cell in CELL.finditer(fold[0]) if cell["language"] == "python"]
        prose = CELL.sub(lambda c: f"```\n{c['body']}```" * (c["language"] == "text"), fold[0])
        return prose + "".join(f"\n\n<!-- solution -->\n```python\n{body}```" for body in code)

    text = SOLUTION.sub(solution, text)
    text = FOLD.sub(lambda fold: fold[0] if fold[1] == "Solution" else fold[2], text)
    text = re.sub(r"<!-- slider: (\w+) =.*?\|.*?\| (.*?) -->", r"**Change `\1`.** \2\n", text)
    for cell in list(CELL.finditer(text)):
        image = rf"!\[[^\n]*\]\(pictures/{re.escape(cell['name'] or '')}\.png\)"
        if cell["mark"] == "picture" and (shown := re.search(image, text)):
            # The cell may move up to the image only if it passes no code that it might need.
            moves = "```python" not in text[shown.end() : text.index(cell[0])]
            text = text.replace(cell[0], "") if moves else text
            text = text.replace(shown[0], cell[0] if moves else "")
    return text


def notebook(page: Path, url: str = "") -> NotebookNode:
    """The `python` fences become cells. Excerpts stay text, and solutions stay folded."""

    def png(name: str) -> dict[str, str]:
        return {"image/png": base64.b64encode((page.parent / name).read_bytes()).decode()}

    def add_prose(prose: str) -> None:
        prose = re.sub(r"<!--.*?-->\n?", "", prose).replace("```py\n", "```python\n").strip()
        images = {name: Path(name).name for name in re.findall(r"\]\(([\w./-]+\.png)\)", prose)}
        for name, short in images.items():
            prose = prose.replace(f"({name})", f"(attachment:{short})")
        attached = {"attachments": {short: png(name) for name, short in images.items()}}
        if prose:
            cells.append(new_markdown_cell(prose, **(attached if images else {})))

    title, text = unfolded("".join(standalone(page, url))).split("\n", 1)
    text = re.sub(r"^( *)```math\n(.*?)^ *```$", r"\1$$\n\2\1$$", text, flags=re.M | re.S)
    fetch = "" if url else f"put `{WHEEL}`, from the front page of the book's site, beside it, and "
    opening = (
        f"{title}\n\nFrom *The Bayesian Learning Rule*. {edition(page, url)}\n\n"
        f"This notebook needs Python 3.11 or later, and the library. To install that, {fetch}"
        f"run `%pip install {url}{WHEEL}` once in a new cell. Then run the cells in order. "
        "A solution's code is the collapsed cell below it."
    )
    cells, done = [new_markdown_cell(opening), code := new_code_cell(SETUP)], 0
    for cell in CELL.finditer(text):
        if cell["language"] == "text" and cell["mark"] != "output":
            continue
        add_prose(text[done : cell.start()])
        done = cell.end()
        if cell["mark"] == "output":
            code.outputs.append(new_output("stream", text=cell["body"]))
            continue
        cells.append(code := new_code_cell(gentle(cell["body"])))
        if cell["mark"] == "picture":  # Stored as an output, which a run replaces.
            code.source += "\nplt.show()"
            code.outputs.append(new_output("display_data", png(f"pictures/{cell['name']}.png")))
        elif cell["mark"] == "solution":
            code.source = f"# The solution's code\n{code.source}"
            code.metadata["jupyter"] = {"source_hidden": True}
    add_prose(text[done:])
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernel})
