"""The folders are layers, each importing only from those before it, and Numba stays in one."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "blr_ref"

# Add each new top-level module or folder in its place. `__init__` is `blr_ref` itself.
LAYERS = [
    "_base", "datasets", "families", "problems", "layers", "rule", "algorithms", "rl", "fitting",
    "analysis", "comparing", "equations", "plot", "sklearn", "__init__", "figures", "_cli",
    "__main__", "_compiled",
]  # fmt: skip
STRANGERS = {("problems", "families")}  # A loss knows no family, although they come first.
GATE = "_base/twins.py"

# What Numba documents for its users. `numba.core`, `numba.np` and the like change without notice.
NUMBA_MODULES = {"extending", "types", "typed", "experimental", "config"}
NUMBA_NAMES = {"njit", "jit", "vectorize", "literal_unroll", "typeof", "carray", "from_dtype"}
NUMBA_NAMES |= {"float64", "int64", "uint64", "intp", "NumbaError", "__version__"}


def imported(source, file):
    """The full name of all that `source` imports, inside functions and by `import_module` too."""
    package = ".".join(["blr_ref", *Path(file).parent.parts])
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            if isinstance(name := node.args[0], ast.Constant):
                yield resolve_name(name.value, package)


def layer(name):
    top = f"{name}.".split(".")[1]
    return top if top in LAYERS else "__init__"


def upward(source, file):
    own = Path(file).parts[0].removesuffix(".py")
    allowed = {top for top in LAYERS[: LAYERS.index(own) + 1] if (own, top) not in STRANGERS}
    allowed |= {"_compiled"} if file == GATE else set()
    allowed |= {"figures"} if file == "__init__.py" else set()  # which loads only when used
    ours = [name for name in imported(source, file) if name.split(".")[0] == "blr_ref"]
    return {layer(name) for name in ours} - allowed


def compilers(source, file):
    """Any use of llvmlite, of Numba outside `_compiled`, or of Numba's internals."""
    names = list(imported(source, file))
    if "numba" in names:
        names += [ast.unparse(n) for n in ast.walk(ast.parse(source)) if type(n) is ast.Attribute]
    found = set()
    for name in names:
        top, *rest = name.split(".")
        public = not rest or rest[0] in NUMBA_MODULES | NUMBA_NAMES
        if top == "llvmlite" or (top == "numba" and not (public and file.startswith("_compiled/"))):
            found.add(name)
    return found


def private(source, file):
    """The underscore names that come from another folder than the file's own."""
    found = set()
    for name in imported(source, file):
        top, *folder = name.split(".")
        if top == "blr_ref" and folder and folder[-1][0] == "_" and folder[-1][:2] != "__":
            folder.pop()
            while not PACKAGE.joinpath(*folder).is_dir():
                folder.pop()
            if name.count(".") > 1 and Path(*folder) != Path(file).parent:
                found.add(name)
    return found


def circle(sources):
    """Some modules that import each other in a ring, or an empty list if there is none."""

    def module(file):
        return ".".join(["blr_ref", *Path(file).with_suffix("").parts]).removesuffix(".__init__")

    def home(name):
        while name and name not in graph:
            name = name.rpartition(".")[0]
        return name

    graph = {module(file): set() for file in sources}
    for file, source in sources.items():
        if file != GATE:
            graph[module(file)] = set(map(home, imported(source, file))) - {"", module(file)}
    # The studies use the public names, as a user's script does, and load only when they are run.
    graph.get("blr_ref", set()).discard("blr_ref.figures")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][:0:-1]
    return []


def sources():
    files = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    return {file: path.read_text(encoding="utf-8") for file, path in files.items()}


def test_no_modules_import_each_other_in_a_circle():
    assert circle(sources()) == []


@pytest.mark.parametrize(
    "closing",
    [
        "from .a import f",
        "from . import a",
        "if TYPE_CHECKING:\n    from ..rule.a import f",
        "def lazily():\n    import blr_ref.rule.a",
    ],
)
def test_a_circle_is_noticed(closing):
    chain = {"rule/a.py": "from .b import g", "rule/b.py": "from . import c", "rule/c.py": ""}
    assert circle(chain) == []
    assert sorted(circle(chain | {"rule/c.py": closing})) == [f"blr_ref.rule.{x}" for x in "abc"]


@pytest.mark.parametrize("rule", [upward, compilers, private])
def test_every_module_keeps_the_rule(rule):
    found = {file: rule(source, file) for file, source in sources().items()}
    assert {file: names for file, names in found.items() if names} == {}


def test_the_layers_are_the_packages_contents():
    tops = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    assert {top.removesuffix(".py") for top in tops} == set(LAYERS)


@pytest.mark.parametrize("folder, most", [(".", 6), ("fitting", 12)])
def test_few_modules_lie_outside_a_folder(folder, most):
    assert len(list((PACKAGE / folder).glob("*.py"))) <= most


@pytest.mark.parametrize(
    "rule, file, source, culprit",
    [
        (upward, "problems/a.py", "from ..rule.steps import step", "rule"),
        (upward, "problems/a.py", "from .. import algorithms", "algorithms"),
        (upward, "problems/a.py", "import blr_ref.families.full", "families"),
        (upward, "problems/a.py", "import blr_ref as blr", "__init__"),
        (upward, "problems/a.py", "def lazily():\n    from blr_ref import step", "__init__"),
        (upward, "figures/a.py", "from .._compiled import cache", "_compiled"),
        (upward, "_base/a.py", "import_module('blr_ref._compiled')", "_compiled"),
        (compilers, "rule/a.py", "import numba", "numba"),
        (compilers, "_compiled/a.py", "from llvmlite import ir", "llvmlite.ir"),
        (compilers, "_compiled/a.py", "from numba.core import caching", "numba.core.caching"),
        (compilers, "_compiled/a.py", "import numba\nnumba.core", "numba.core"),
        (private, "rule/a.py", "from ..families.full import _x", "blr_ref.families.full._x"),
        (private, "plot/a.py", "from ..fitting import _exact", "blr_ref.fitting._exact"),
    ],
)
def test_a_forbidden_import_is_noticed(rule, file, source, culprit):
    assert rule(source, file) == {culprit}


def test_the_fisher_route_does_not_import_the_explicit_one():
    file = "rule/fisher_route.py"
    names = imported((PACKAGE / file).read_text(encoding="utf-8"), file)
    used = {name.split(".")[2] for name in names if name.startswith("blr_ref.rule.")}
    assert used == {"expectations"}
