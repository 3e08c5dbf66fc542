"""Regenerate docs/api.md from the code: python -m tests.api_reference"""

import inspect
import re
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "api.md"

# For each public module, its groups and the source files, or folders, that fill them.
GROUPS = {
    "blr_ref": {
        "Fitting in one call": "fitting",
        "Families": "families",
        "Models and losses": "models losses risk",
        "Expectations": "expectations",
        "The rule": "gradients fisher_route rule learning checks",
        "Checking your own maths": "verify",
        "Evidence, noise and norms": "evidence sgd_noise barron",
    },
    "blr_ref.algorithms": {
        "Optimisers": "optimization adaptive online_newton variational result",
        "Dropout, binary weights and search": "dropout binary evolution",
        "Inference": "conjugate kalman hidden_markov laplace gaussian_mixture cvi",
        "Beyond exponential families": "multimodal lie_group",
    },
    "blr_ref.datasets": {"Data": "datasets"},
    "blr_ref.rl": {"Reinforcement learning": "rl"},
    "blr_ref.plot": {"Plots": "plot"},
    "blr_ref.sklearn": {"Estimators": "sklearn"},
}

HEAD = """\
# API reference

Every public name, with a link to its source. `help(name)` gives its full description.
A class's methods and properties follow it; inherited ones are listed under the public base class.
A class shown without a signature is not for you to construct.
`python -m tests.api_reference` writes this page, and a test fails when it is stale.
"""


RETURNED = {"Posterior", "History", "Result"}  # Their constructors are not public.


def public(module):
    """What a module exports, apart from submodules."""
    module = import_module(module)
    names = getattr(module, "__all__", None) or [
        name
        for name, value in vars(module).items()
        if name[0] != "_" and getattr(value, "__module__", None) == module.__name__
    ]
    values = {name: getattr(module, name) for name in names}
    return {name: value for name, value in values.items() if not inspect.ismodule(value)}


def signature(value, *, method=False):
    """The arguments without annotations, and with functions as defaults shown by name."""
    if inspect.isclass(value) and (issubclass(value, Exception) or inspect.isabstract(value)):
        return ""
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(value).parameters.values()]
    text = str(inspect.Signature(bare[method:]))
    return re.sub(r"<function (\w+) at \w+>", r"\1", text).replace("'", '"')


def purpose(value):
    """The docstring's first paragraph, safe in a Markdown table."""
    text = " ".join((inspect.getdoc(value) or "").split("\n\n")[0].split()).replace("``", "`")
    parts = text.split("`")
    parts[::2] = [re.sub(r"([*<\[$])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts).replace("|", r"\|")


def members(cls, exported):
    """The methods and properties of a class that no exported base class already lists."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("blr_ref")]
    listed = {name for base in ours[1:] if base in exported for name in dir(base)}
    found = {}
    for base in ours:
        for name, value in vars(base).items():
            # scikit-learn plants methods of its own in its subclasses.
            if name in listed or re.fullmatch(r"_(?!_call__).*|set_\w+_request", name):
                continue
            if inspect.isfunction(value):
                found.setdefault(name, signature(value, method=True))
            elif isinstance(value, classmethod | staticmethod):
                found.setdefault(name, signature(getattr(cls, name)))
            elif hasattr(value, "__get__"):
                found.setdefault(name, "")
    return [f"`.{name}{arguments}`" for name, arguments in found.items()]


def row(name, value, exported):
    if not purpose(value):
        raise ValueError(f"{name} is public, but has no docstring.")
    file = Path(inspect.getfile(import_module(value.__module__)))
    path = "/".join(file.parts[-(value.__module__.count(".") + 1 + (file.stem == "__init__")) :])
    arguments, text = "" if name in RETURNED else signature(value), purpose(value)
    if inspect.isclass(value):
        bases = [base.__name__ for base in value.__mro__[1:] if base in exported]
        text += f" Extends `{bases[0]}`." if bases else ""
        text += f"<br>{', '.join(own)}" if (own := members(value, exported)) else ""
    return f"| [`{name}`](../{path}) | {arguments and f'`{arguments}`'} | {text} |"


def render():
    lines = [HEAD]
    for module, groups in GROUPS.items():
        left = public(module)
        exported = list(left.values())
        lines.append(f"## `{module}`\n")
        for title, sources in groups.items():
            lines += [f"### {title}\n"] * (len(groups) > 1)
            lines += ["| Name | Signature | Purpose |", "| --- | --- | --- |"]
            for source in sources.split():
                for name in sorted(left):
                    if len(groups) == 1 or source in left[name].__module__.split("."):
                        lines.append(row(name, left.pop(name), exported))
            lines.append("")
        if left:
            raise ValueError(f"no group of {module} holds {sorted(left)}. Add them to GROUPS.")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
