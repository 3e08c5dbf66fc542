"""docs/api.md follows the code."""

import inspect

import pytest

import blr_ref
from tests import api_reference


@pytest.fixture(autouse=True)
def needs_the_extra():
    pytest.importorskip("sklearn")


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
    names = {name for module in api_reference.GROUPS for name in api_reference.public(module)}
    assert set(api_reference.MEMBERS) <= names


def test_a_name_in_no_group_is_not_left_out_silently(monkeypatch):
    monkeypatch.delitem(api_reference.GROUPS["blr_ref"], "Expectations")
    with pytest.raises(ValueError, match="gauss_hermite"):
        api_reference.render()


def test_a_name_without_a_docstring_is_refused(monkeypatch):
    monkeypatch.setattr(blr_ref.step, "__doc__", None)
    with pytest.raises(ValueError, match="step is public"):
        api_reference.render()
