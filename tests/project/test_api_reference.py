"""docs/api.md follows the code, and the reference says all that a caller needs."""

import doctest
import inspect
import re
import subprocess
import sys

import pytest

import blr_ref
from derivations.reference import docstrings, names
from tests import api_reference

pytest.importorskip("sklearn")
ROOT = api_reference.ROOT
ENTRIES = list(names.entries())
each_name = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.path)


def test_the_reference_is_not_stale():
    page = api_reference.PAGE.read_text(encoding="utf-8")
    assert page == api_reference.render(), "run python -m tests.api_reference"


def test_a_changed_default_changes_the_page(monkeypatch):
    monkeypatch.setitem(inspect.unwrap(blr_ref.step).__kwdefaults__, "temperature", 0.5)
    row = "[`step`](../blr_ref/rule/steps.py) | `(q, gradient, rho, *, temperature=0.5)` | Take"
    assert row in api_reference.render()


def test_a_new_method_is_not_promised_by_accident(monkeypatch):
    before = api_reference.render()
    monkeypatch.setattr(blr_ref.Gaussian, "helper", lambda self: None, raising=False)
    assert api_reference.render() == before


def test_a_promised_member_cannot_vanish(monkeypatch):
    monkeypatch.delattr(blr_ref.Posterior, "predict")
    with pytest.raises(ValueError, match=r"Posterior\.predict is promised"):
        api_reference.render()


def test_every_class_in_the_table_of_members_is_public():
    assert set(names.MEMBERS) <= {entry.name for entry in names.entries()}


def test_a_name_in_no_group_is_not_left_out_silently(monkeypatch):
    monkeypatch.delitem(names.GROUPS["blr_ref"], "Expectations")
    with pytest.raises(ValueError, match="gauss_hermite"):
        api_reference.render()


def test_a_name_without_a_docstring_is_refused(monkeypatch):
    monkeypatch.setattr(blr_ref.step, "__doc__", None)
    with pytest.raises(ValueError, match="step is public"):
        api_reference.render()


def undescribed(value):
    return set(docstrings.arguments(value)) - docstrings.singly(docstrings.parameters(value)).keys()


@each_name
def test_a_name_has_its_arguments_its_return_value_and_its_page_of_the_manual(entry):
    assert not undescribed(entry.value)
    written = docstrings.fields(docstrings.sections(entry.value).get("Parameters", ""))
    assert docstrings.singly(written).keys() <= set(docstrings.arguments(entry.value))
    assert inspect.isclass(entry.value) or {"Returns", "Yields"} & set(
        docstrings.complete(entry.value)
    )
    assert (ROOT / entry.manual).exists()


@each_name
def test_an_example_runs_as_the_site_shows_it(entry):
    text = docstrings.complete(entry.value)["Examples"]
    example = doctest.DocTestParser().get_doctest(text, {}, entry.path, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert tried and not failed


@each_name
def test_a_member_has_a_sentence_and_a_method_explains_its_arguments(entry):
    lacking = []
    for name in set(entry.members) - docstrings.attributes(entry.value).keys():
        value = getattr(entry.value, name, None)
        if inspect.isfunction(value) or inspect.ismethod(value):
            text = inspect.getdoc(value) or ""
            lacking += [f"{name}({a})" for a in undescribed(value) if f"`{a}`" not in text]
        elif hasattr(value, "__get__"):
            text = inspect.getdoc(value)
        else:
            text = re.search(rf'^    {name}\b.*\n    """', inspect.getsource(entry.value), re.M)
        lacking += [name] * (not text)
    assert not lacking


def test_an_optimiser_takes_the_shared_arguments_and_its_own_come_first():
    found = docstrings.parameters(blr_ref.algorithms.bayes_binn)
    assert "resumes" in docstrings.parameters(blr_ref.algorithms.adam)["start"][1]
    assert "The first λ" in found["start"][1] and "fresh uniform draw" in found["batch_size"][1]
    assert undescribed(lambda loss, novelty: None) == {"novelty"}


def manual():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    skipped = ("api.md", "architecture.md", "reading-plan.md")  # These are about the source.
    return "\n".join(page.read_text(encoding="utf-8") for page in pages if page.name not in skipped)


def listed(cls):
    return {name for base in cls.__mro__ for name in names.MEMBERS.get(base.__name__, "").split()}


def test_every_name_that_the_manual_uses_is_listed():
    paths = {entry.path for entry in ENTRIES} | names.GROUPS.keys()
    modules = "|".join(module.partition(".")[2] + r"\." for module in names.GROUPS if "." in module)
    used = set(re.findall(rf"(?<![\w/.-])blr(?:_ref)?\.((?:{modules})?[a-zA-Z]\w*)", manual()))
    assert len(used) > 30
    used -= {"zip", "figures.study"}  # A download; and a module that its page calls private.
    assert {f"blr_ref.{name}" for name in used} - paths == set()


@each_name
def test_every_member_that_the_manual_teaches_is_listed(entry):
    """As `Class.member` or `instance.member`, or in a table of what a subclass may define."""
    if inspect.isclass(cls := entry.value):
        instance = {"Comparison": "study", "Approximation": "result"}.get(entry.name, entry.name)
        taught = re.findall(rf"(?<![\w/.])(?:{entry.name}|{instance.lower()})\.(\w+)", manual())
        if entry.group == "Open parts":
            page = (ROOT / "docs/own-parts.md").read_text(encoding="utf-8")
            part = re.search(rf"(?s)\n## An? {entry.name.lower()}\n.*?\n## ", page)
            taught += re.findall(r"^\| `(\w+)", part[0], re.M)
        exists = {*dir(cls), *docstrings.attributes(cls), *inspect.get_annotations(cls)}
        namesake = listed(blr_ref.figures.FigureResult) if entry.name == "Result" else set()
        assert set(taught) & exists <= listed(cls) | namesake
        assert cls.__name__.startswith("BLR") or docstrings.attributes(cls).keys() <= listed(cls)


def test_sphinx_renders_every_name_without_a_warning(tmp_path):
    for tool in ("sphinx", "myst_parser"):
        pytest.importorskip(tool, reason='needs pip install ".[book]"')
    files = {page: "# Taught here\n" for page in [*names.MANUAL, "docs/book.md"]}
    files["docs/api.md"] = api_reference.render()
    files["index.md"] = "# Book\n\n```{toctree}\n" + "\n".join(files) + "\n```\n"
    files["conf.py"] = 'extensions = ["myst_parser", "derivations.reference"]\n'
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    command = [sys.executable, "-m", "sphinx", "-qW", "-b", "text", tmp_path, tmp_path / "out"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    pages = {page.stem: page.read_text(encoding="utf-8") for page in tmp_path.glob("out/*/api/*")}
    assert pages.keys() == {entry.path for entry in ENTRIES}
    for phrase in ("Taught here", "fresh uniform", "Returns:", "import adam"):
        assert phrase in " ".join(pages["blr_ref.algorithms.adam"].split())
    assert 'How q was found: "variational"' in pages["blr_ref.Posterior"]
    for entry in ENTRIES:
        for name in entry.members:
            assert re.search(rf"^   (\w+ )*{name}\b", pages[entry.path], re.M), (entry.path, name)
