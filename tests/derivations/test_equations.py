"""Each row of derivations/equations.md cites a test that runs the row's function."""

import inspect
import re
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest

from tests.tracing import reaches

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "derivations" / "equations.md").read_text("utf-8")
LINK = r"\[`(\w+)`\]\(\.\./(\S+)\.py\)"
ROWS = re.findall(rf"\| {LINK} \| {LINK} \|$", PAGE, re.MULTILINE)


def descendants(cls):
    return [cls, *(each for child in cls.__subclasses__() for each in descendants(child))]


def listed(name, source):
    """A function, a class, or a method together with its overrides."""
    names = vars(import_module(source.replace("/", ".")))
    if name in names:
        return [names[name]]
    owners = [cls for cls in names.values() if inspect.isclass(cls) and name in vars(cls)]
    return [vars(cls).get(name) for owner in owners for cls in descendants(owner)]


class Tracer:
    """A pytest plugin that runs a test's cases only until one of them enters a target."""

    def __init__(self, targets):
        self.targets, self.reached, self.skipped = targets, False, False

    def pytest_pyfunc_call(self, pyfuncitem):
        test = pyfuncitem.obj
        arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
        if reaches(partial(test, **arguments), *self.targets):
            self.reached, pyfuncitem.session.shouldstop = True, "reached"
        return True

    def pytest_runtest_logreport(self, report):
        self.skipped |= report.skipped


def test_every_row_names_a_function_and_a_test():
    assert len(ROWS) == PAGE.count("\n| ") - 2 * PAGE.count("\n| --- ") > 0


@pytest.mark.parametrize(("name", "source", "test", "file"), ROWS, ids=[row[0] for row in ROWS])
def test_the_cited_test_runs_the_listed_function(name, source, test, file, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    tracer, without = Tracer(listed(name, source)), ["cacheprovider", "unraisableexception"]
    pytest.main([f"{ROOT / file}.py::{test}", *(f"-pno:{each}" for each in without)], [tracer])
    if tracer.skipped and not tracer.reached:
        pytest.skip(f"{test} needs an oracle that is not installed")
    assert tracer.reached, f"{test} never runs {name}"
