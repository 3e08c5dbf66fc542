"""A Sphinx extension that writes each section's text for style/search.js.

Sphinx's own search knows neither phrases nor how often a word occurs, and fetches its snippets,
which browsers forbid under file://. A script may be loaded there, so the text is one.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from matplotlib._mathtext_data import tex2uni
from sphinx import addnodes
from sphinx.application import Sphinx

PARTS = nodes.section | addnodes.desc  # A section, or a name in the API reference
UNREAD = PARTS | nodes.title | nodes.math_block | nodes.raw | nodes.comment | nodes.literal_block
UNREAD |= addnodes.desc_signature


def words(node: nodes.Node) -> str:
    if isinstance(node, nodes.math):
        return re.sub(r"\\([a-zA-Z]+|.)|[{}]", symbol, node.astext())
    if isinstance(node, nodes.Text):
        return node.astext()
    text = "".join(words(child) for child in node.children if not isinstance(child, UNREAD))
    return text if isinstance(node, nodes.Inline) else text + " "


def symbol(command: re.Match[str]) -> str:
    return chr(tex2uni[command[1]]) if command[1] in tex2uni else ""


def sections(app: Sphinx) -> Iterator[list[str]]:
    """Each section's page, anchor, page title, heading, text, code and part of the book."""
    trees = app.env.get_doctree("index").findall(addnodes.toctree)
    captions = {name: tree["caption"] for tree in trees for name in tree["includefiles"]}
    for name in sorted(app.env.found_docs - {"index"}):
        for part in app.env.get_doctree(name).findall(lambda node: isinstance(node, PARTS)):
            code = [child.astext() for child in part if isinstance(child, nodes.literal_block)]
            texts = [" ".join(text.split()) for text in (words(part), " ".join(code))]
            texts.append(captions.get(name, "") if part.parent is part.document else "")
            if isinstance(part, nodes.section):
                title = app.env.titles[name].astext()
                yield [f"{name}.html", part["ids"][0], title, words(part[0]).strip(), *texts]
            elif ids := part[0]["ids"]:  # A name counts as a page of its own.
                title = part[0].get("fullname", ids[0])
                yield [f"{name}.html", ids[0], title, title, *texts]


def write(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        text = json.dumps(list(sections(app)), ensure_ascii=False)
        (Path(app.outdir) / "sections.js").write_text(f"const SECTIONS = {text};", encoding="utf-8")


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("build-finished", write)
    return {"parallel_read_safe": True}
