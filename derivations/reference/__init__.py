"""A Sphinx extension: a page for each public name, by autodoc, napoleon and autosummary.

On the site, the tables of docs/api.md give way to summaries that link to these pages.
"""

import inspect
import re
from itertools import groupby
from pathlib import Path
from textwrap import indent
from typing import Any

from . import docstrings, names

SETTINGS = {
    "default_role": "py:obj",
    "autodoc_typehints": "none",
    "autosummary_generate": False,
    "napoleon_google_docstring": False,
    "napoleon_use_param": False,
    "napoleon_use_rtype": False,
    "toc_object_entries_show_parents": "hide",
}


def escape(text: str, arguments: list[str]) -> str:
    """Keep |x| from being a substitution, and an argument from linking to its namesake."""

    def replace(found: re.Match[str]) -> str:
        if found[0] == "|":
            return r"\|"
        return f"`{found[0]}`" if found[1] in arguments else found[0]

    return re.sub(r"``.*?``|`([^`]*)`|\|", replace, text, flags=re.S)


def member(entry: names.Entry, name: str) -> str:
    if text := docstrings.attributes(entry.value).get(name):
        return f".. py:attribute:: {name}\n\n   {escape(text, [])}\n"
    value = getattr(entry.value, name, None)
    is_method = inspect.isfunction(value) or inspect.ismethod(value)
    kind = "method" if is_method else "property" if hasattr(value, "__get__") else "attribute"
    return f".. auto{kind}:: {name}\n"


def page(entry: names.Entry, source: str) -> str:
    """`source` is the address of its code, as seen from docs/."""
    module, _, name = entry.path.rpartition(".")
    links = [f"Manual: :doc:`/{entry.manual.removesuffix('.md')}`", f"`Source <../{source}>`__"]
    links.append(":doc:`All names </docs/api>`")
    body = f".. autofunction:: {name}\n"
    if inspect.isclass(entry.value):
        exported = names.public(module).values()
        bases = [base.__name__ for base in entry.value.__mro__[1:] if base in exported]
        members = [f"It also has the members of `{base}`.\n" for base in bases]
        members += [member(entry, each) for each in entry.members]
        body = f".. autoclass:: {name}\n\n" + indent("\n".join(members), "   ")
    title = entry.path.removeprefix("blr_ref.")
    head = f":orphan:\n\n{title}\n{'=' * len(title)}\n\n.. currentmodule:: {module}\n"
    return f"{head}\n{' · '.join(links)}\n\n{body}"


def write_pages(app: Any) -> None:
    index = Path(app.srcdir, "docs/api.md")
    text = index.read_text(encoding="utf-8") if index.exists() else ""
    head, *tables = re.split(r"^## `", text, flags=re.M)
    if not tables:
        return
    sources = re.findall(r'^\| (?:<a href="|\[`.*?`\]\()([^")]+)', "".join(tables), re.M)
    entries = list(names.entries())
    if len(sources) != len(entries):
        raise ValueError("docs/api.md is stale. Run python -m tests.api_reference")
    (folder := index.with_suffix("")).mkdir(exist_ok=True)
    for entry, source in zip(entries, sources, strict=True):
        (folder / f"{entry.path}.rst").write_text(page(entry, source), encoding="utf-8")
    for module, listed in groupby(entries, lambda entry: entry.module):
        head += f"## `{module}`\n\n"
        for title, group in groupby(listed, lambda entry: entry.group):
            rows = "".join(f"   {entry.name}\n" for entry in group)
            head += f"### {title}\n\n" * (len(names.GROUPS[module]) > 1)
            head += f"```{{eval-rst}}\n.. currentmodule:: {module}\n\n"
            head += f".. autosummary::\n   :nosignatures:\n\n{rows}```\n\n"
    index.write_text(head, encoding="utf-8")


def fill_in(app: Any, what: str, name: str, value: Any, options: Any, lines: list[str]) -> None:
    if what in ("attribute", "property"):
        # Napoleon takes what precedes a colon in the first line for a type, so a comment leads.
        lines[:] = ["..", "", *escape("\n".join(lines), []).split("\n")]
        return
    lines.clear()
    for title, body in docstrings.complete(value).items():
        body = body if title == "Examples" else escape(body, docstrings.arguments(value))
        lines += [title, "-" * len(title)] * bool(title) + body.split("\n") + [""]


def sign(app: Any, what: str, name: str, value: Any, *_: Any) -> tuple[str, None] | None:
    """The signature as the index has it."""
    if what in ("attribute", "property") or inspect.isclass(value) and issubclass(value, Exception):
        return None
    if getattr(value, "__name__", "") in names.RETURNED:
        return "", None
    return names.signature(value, method=what == "method" and inspect.isfunction(value)), None


def link(app: Any, env: Any, node: Any, text: Any) -> Any:
    """Let a docstring of any module name what `blr_ref` exports."""
    if node.get("refdomain") == "py":
        arguments = (node["refdoc"], app.builder, "obj", f"blr_ref.{node['reftarget']}", node, text)
        return env.get_domain("py").resolve_xref(env, *arguments)
    return None


def dashes(app: Any, tree: Any) -> None:
    """Sphinx writes " -- " after an argument and leaves it to smart quotes, which are off."""
    from docutils.nodes import Text  # The index and its tests need no Sphinx.

    for node in list(tree.findall(Text)) if app.env.docname.startswith("docs/api/") else []:
        if " -- " in node:
            node.parent.replace(node, Text(node.replace(" -- ", " – ")))


def configure(app: Any, config: Any) -> None:
    for name, value in SETTINGS.items():
        config[name] = value


def setup(app: Any) -> dict[str, bool]:
    for name in ("autodoc", "napoleon", "autosummary"):
        app.setup_extension(f"sphinx.ext.{name}")
    app.connect("config-inited", configure)
    app.connect("builder-inited", write_pages)
    app.connect("autodoc-process-docstring", fill_in, priority=400)  # Before napoleon reads it.
    app.connect("autodoc-process-signature", sign)
    app.connect("doctree-read", dashes)
    app.connect("missing-reference", link)
    return {"parallel_read_safe": True}
