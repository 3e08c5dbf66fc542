"""Regenerate docs/api.md from the code: python -m tests.api_reference"""

import inspect
import re
from importlib import import_module
from itertools import groupby
from pathlib import Path

from derivations.reference import docstrings, names

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "api.md"

HEAD = """\
# API reference

Every public name. On the [book's site](book.md) each has a page with its arguments, its return
value, an example and its members. Inherited members are listed under the public base class.
A class shown without a signature is not for you to construct, though you may
[subclass the open parts](own-parts.md).

What this page lists keeps working in later releases, under the names given here. Any other name or
member is private, with or without an underscore. Module paths, pickles and random streams are not
promised: a seed repeats its results on one version, and [`save`](saving.md) writes files that last.
"""


def purpose(value):
    """The docstring's first paragraph, safe in a Markdown table."""
    text = " ".join((inspect.getdoc(value) or "").split("\n\n")[0].split()).replace("``", "`")
    parts = text.split("`")
    parts[::2] = [re.sub(r"([*<\[$])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts).replace("|", r"\|")


def member(cls, name):
    """A method with its arguments, or the bare name of a property or an attribute."""
    declared = {key for base in cls.__mro__ for key in inspect.get_annotations(base)}
    declared |= docstrings.attributes(cls).keys()
    if name not in declared and not hasattr(cls, name):
        raise ValueError(f"{cls.__name__}.{name} is promised, but does not exist.")
    value = getattr(cls, name, None)
    if not inspect.isroutine(value) or inspect.ismethoddescriptor(value):
        return f"`.{name}`"
    unbound = inspect.isfunction(inspect.getattr_static(cls, name))
    return f"`.{name}{names.signature(value, method=unbound)}`"


def row(entry):
    name, value, exported = entry.name, entry.value, list(names.public(entry.module).values())
    if not purpose(value):
        raise ValueError(f"{name} is public, but has no docstring.")
    file = Path(inspect.getfile(import_module(value.__module__)))
    path = "/".join(file.parts[-(value.__module__.count(".") + 1 + (file.stem == "__init__")) :])
    arguments, text = entry.signature, purpose(value)
    if inspect.isclass(value):
        bases = [base.__name__ for base in value.__mro__[1:] if base in exported]
        text += f" Extends `{bases[0]}`." if bases else ""
        own = [member(value, each) for each in entry.members]
        text += f"<br>{', '.join(own)}" if own else ""
    return f"| [`{name}`](../{path}) | {arguments and f'`{arguments}`'} | {text} |"


def render():
    lines = [HEAD]
    for module, entries in groupby(names.entries(), lambda entry: entry.module):
        lines.append(f"## `{module}`\n")
        for title, group in groupby(entries, lambda entry: entry.group):
            lines += [f"### {title}\n"] * (len(names.GROUPS[module]) > 1)
            lines += ["| Name | Signature | Purpose |", "| --- | --- | --- |", *map(row, group), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
