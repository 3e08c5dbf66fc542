"""Each lesson's code runs, and the page shows what that code prints and what the library holds."""

import re

import pytest

from derivations import refresh

NUMBER = re.compile(r"(-?\d+(?:\.\d*)?(?:e[-+]?\d+)?)")
every_lesson = pytest.mark.parametrize("page", refresh.LESSONS, ids=lambda page: page.stem)


def agree(shown, printed):
    """Equal but for spacing and the last digit of a decimal, which another processor may move."""
    shown, printed = (NUMBER.split(text) for text in (shown, printed))
    if [word.split() for word in shown[::2]] != [word.split() for word in printed[::2]]:
        return False
    for a, b in zip(shown[1::2], printed[1::2], strict=True):
        digits = re.search(r"\.(\d+)(e.*)?$", a)
        unit = float(f"1{digits[2] or ''}") / 10 ** len(digits[1]) if digits else 0.0
        if abs(float(a) - float(b)) > 1.01 * unit:
            return False
    return True


@every_lesson
def test_the_page_shows_what_its_code_prints(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new = map(refresh.FENCE.finditer, (page.read_text("utf-8"), refresh.refreshed(page)))
    for shown, fresh in zip(old, new, strict=True):
        if not (shown["mark"] == "output" and agree(shown["body"], fresh["body"])):
            assert shown["body"] == fresh["body"], f"run python derivations/refresh.py {page.stem}"


@every_lesson
def test_a_lesson_has_a_picture_an_excerpt_a_result_and_exercises(page):
    text = page.read_text("utf-8")
    fences = list(refresh.FENCE.finditer(text))
    assert {"picture", "excerpt", "output"} <= {f["mark"] for f in fences if f["body"].strip()}
    drawn = {fence["name"] for fence in fences if fence["mark"] == "picture"}
    assert drawn == set(re.findall(r"!\[[^\]]+\]\(pictures/(.+?)\.png\)", text))
    assert text.count("<summary>Solution</summary>") >= 3


def test_a_changed_result_is_noticed():
    assert agree("m = [0.25  1.5e-03], 7 steps", "m = [0.26 1.4e-03], 7 steps")
    assert not agree("m = 0.25", "m = 0.27") and not agree("7 steps", "8 steps")
    assert not agree("True", "False")
