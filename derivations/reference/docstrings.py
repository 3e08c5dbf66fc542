"""Complete a docstring with what the package says only once.

An argument that a docstring leaves out is described by the first of these to have it: the function
that it names as having the same arguments; for an optimiser or a plot, its module; and `SHARED`.
"""

import ast
import builtins
import doctest
import inspect
import re
from importlib import import_module
from textwrap import indent
from typing import Any

from . import names

SHARED = """
loss : Loss
    ℓ, a function of the parameters.
risk : Risk
    A model's loss on data.
q : a family
    The distribution over the parameters.
theta : array
    The parameters θ.
expectation : delta, monte_carlo(...) or gauss_hermite(...)
    How to average over q.
curvature : str
    What stands for the Hessian, as in `natural_gradient`.
temperature : float
    τ, the weight of the entropy.
X : array or data frame
    The inputs, one row for each example.
y : array
    The targets or labels, one for each example.
f : array of shape (n,) or (n, K)
    The model's outputs.
sample_weight : vector, optional
    A weight of 3 counts as three copies of the row.
offset : vector, optional
    Added to the model's output for these rows.
level : float
    The probability of a central interval, between 0 and 1.
n, n_samples : int
    How many draws to make.
n_points : int
    The points of quadrature along each axis.
batch_size : int
    M, the examples in a minibatch.
rng : seed or numpy.random.Generator
    The source of randomness.
lam : vector
    The natural parameters λ.
mu : vector
    The expectation parameters μ.
other : a family
    A distribution of the same kind and size.
path : str or Path
    The file.
"""

# For a function that is annotated with one of these types, and has no section on it.
RETURNS = {
    "Approximation": "Its `q`, draws, intervals, and the checks that say whether to trust them.",
    "Axes": "The Matplotlib axes that were drawn on.",
    "FigureResult": "The run's numbers, which it can draw and save.",
    "Posterior": "It predicts, gives intervals, takes in more rows, and can be saved.",
    "Result": "The final `q`, and the run's `history`.",
}

Fields = dict[str, tuple[str, str]]  # By "a" or "a, b": a type, and an indented description.
FIELD = re.compile(r"^(\**\w+(?:, \**\w+)*)(?: : (.*))?$((?:\n+ .*)*)", re.M)
SAME = re.compile(r"arguments\s+are\s+those\s+of\s+`(\w+)`|`(\w+)`, whose arguments")


def sections(value: Any) -> dict[str, str]:
    """A NumPy docstring by its headings. What comes before them is under ""."""
    parts = ["", *re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(value) or "", flags=re.M)]
    return {title: body.strip("\n") for title, body in zip(parts[::2], parts[1::2], strict=True)}


def fields(text: str) -> Fields:
    return {key: (kind, body) for key, kind, body in FIELD.findall(text)}


def singly(found: Fields) -> Fields:
    return {name.lstrip("*"): field for key, field in found.items() for name in key.split(", ")}


def attributes(cls: type) -> dict[str, str]:
    """What the section "Attributes" says of each."""
    found = singly(fields(sections(cls).get("Attributes", "")))
    return {
        name: " ".join((kind + "." * bool(body and kind and kind[-1] not in ".,") + body).split())
        for name, (kind, body) in found.items()
    }


def arguments(value: Any) -> list[str]:
    if inspect.isclass(value) and (value.__name__ in names.RETURNED or not names.signature(value)):
        return []
    return [name for name in inspect.signature(value).parameters if name != "self"]


def parameters(value: Any) -> Fields:
    """The arguments that are described anywhere, in the order of the signature."""
    parts, wanted = sections(value), arguments(value)
    own, shared = fields(parts.get("Parameters", "")), singly(fields(SHARED))
    is_optimiser = {"loss", "start", "steps", "rho"} <= set(wanted)
    if is_optimiser or value.__module__.startswith("blr_ref.plot."):
        module = import_module("blr_ref.algorithms" if is_optimiser else "blr_ref.plot")
        shared |= singly(fields(sections(module)["Parameters"]))
    if same := SAME.search(parts[""]):
        other = next(entry for entry in names.entries() if entry.name == (same[1] or same[2]))
        shared |= singly(parameters(other.value))
    keys = {name: key for key in own for name in singly({key: own[key]})}
    known = shared | own
    return {key: known[key] for name in wanted if (key := keys.get(name, name)) in known}


def returns(value: Any) -> str:
    annotation = inspect.signature(value).return_annotation
    kind = getattr(annotation, "__name__", annotation)
    return f"`{kind}`\n    {RETURNS[kind]}" if kind in RETURNS else ""


def imports(value: Any, example: str) -> str:
    """The lines that let an example run outside its module."""
    code = "".join(each.source for each in doctest.DocTestParser().get_examples(example))
    used, bound = set(), set(dir(builtins))
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name)
    scope, needed = vars(import_module(value.__module__)), used - bound
    lines = ">>> import numpy as np\n" * ("np" in needed)
    for module in names.GROUPS:
        public = names.public(module)
        if found := [name for name in sorted(needed & public.keys()) if name in scope]:
            found = [name for name in found if public[name] == scope[name]]
            lines += f">>> from {module} import {', '.join(found)}\n" * bool(found)
    return lines


def complete(value: Any) -> dict[str, str]:
    """The sections that the reference shows. Attributes are shown apart, as members."""
    parts = sections(value)
    parts.pop("Attributes", None)
    remarks = FIELD.sub("", parts.pop("Parameters", "")).strip()
    described = [
        (f"{key} : {kind}" if kind else key) + body
        if body or len(kind.split()) < 4
        else f"{key}\n{indent(kind, '    ')}"  # A phrase after the colon is no type.
        for key, (kind, body) in parameters(value).items()
    ]
    done = {"": f"{parts.pop('')}\n\n{remarks}", "Parameters": "\n".join(described)}
    if not inspect.isclass(value) and "Yields" not in parts:
        done["Returns"] = returns(value)
    if example := parts.get("Examples"):
        parts["Examples"] = example.replace(">>>", imports(value, example) + ">>>", 1)
    return {title: body for title, body in (done | parts).items() if body.strip()}
