"""Each layer of the package imports only from itself and the layers before it."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "blr_ref"

# Add each new top-level module or subpackage to its layer. `__init__` is `blr_ref` itself.
LAYERS = {
    "ground": ["checks", "_files", "_kernels", "_types", "_warnings", "datasets"],
    "families": ["families"],
    "problems": ["_marginals", "likelihoods", "losses", "models", "risk"],
    "rule": ["pathwise", "expectations", "fisher_route", "gradients", "learning", "rule"],
    "algorithms": ["algorithms", "rl"],
    "users": [
        "__init__",
        "barron",
        "evidence",
        "sgd_noise",
        "fitting",
        "plot",
        "sklearn",
        "verify",
    ],
    "experiments": ["_experiments"],
    "entry": ["__main__", "_cli"],
}
STRANGERS = {("problems", "families")}  # A loss knows no family, although they come first.
LAYER_OF = {module: layer for layer, modules in LAYERS.items() for module in modules}


def imports(source, package):
    """The top-level modules of blr_ref that `source` imports, inside functions too."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{base}.{alias.name}" for alias in node.names]
    tops = [f"{name}.".split(".")[1] for name in names if name.split(".")[0] == "blr_ref"]
    return {top if top in LAYER_OF else "__init__" for top in tops}


def violations(module, source, package):
    order, own = list(LAYERS), LAYER_OF[module]
    allowed = [layer for layer in order[: order.index(own) + 1] if (own, layer) not in STRANGERS]
    return {name for name in imports(source, package) if LAYER_OF[name] not in allowed}


@pytest.mark.parametrize(
    "path", sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py")), ids=str
)
def test_a_module_imports_only_from_earlier_layers(path):
    module = path.parts[0].removesuffix(".py")
    assert module in LAYER_OF, f"add {module} to LAYERS"
    package = ".".join(["blr_ref", *path.parent.parts])
    assert not violations(module, (PACKAGE / path).read_text(encoding="utf-8"), package)


@pytest.mark.parametrize(
    "source, culprit",
    [
        ("from ..rule import step", "rule"),
        ("from .. import algorithms", "algorithms"),
        ("import blr_ref.families.full", "families"),
        ("import blr_ref as blr", "__init__"),
        ("def lazily():\n    from blr_ref import step", "__init__"),
    ],
)
def test_a_forbidden_import_is_noticed(source, culprit):
    assert violations("models", source, "blr_ref.models") == {culprit}


def test_the_fisher_route_does_not_import_the_explicit_one():
    source = (PACKAGE / "fisher_route.py").read_text(encoding="utf-8")
    assert not imports(source, "blr_ref") & {"gradients", "rule", "learning", "__init__"}
