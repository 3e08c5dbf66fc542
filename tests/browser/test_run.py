"""The Run button. BLR_TEST_PYODIDE names the folder that runtime.py filled.

The browser never reaches Pyodide's host: Playwright answers for it from that folder.
"""

import contextlib
import io
import json
import os
import re
import zipfile
from pathlib import Path

import pytest

from derivations import run

expect = pytest.importorskip("playwright.sync_api").expect
LESSON, SET = "derivations/10-gradient-descent", "derivations/problems/3-optimiser/README"
SOLUTION = run.ROOT / "derivations/problems/solutions/3-optimiser.py"
FIT = """import numpy as np, blr_ref as blr
rng = np.random.default_rng(0)
X = rng.normal(size=(80, 2))
print(blr.fit(X, X[:, 0] > rng.logistic(size=80), likelihood="logistic").q.mean.round(3))
"""


@pytest.fixture(scope="module")
def runtime():
    if "BLR_TEST_PYODIDE" not in os.environ:
        pytest.skip("BLR_TEST_PYODIDE does not name a folder made by tests.browser.runtime")
    return Path(os.environ["BLR_TEST_PYODIDE"])


def connect(page, runtime, url=run.OFFICIAL, without=None):
    def answer(route):
        name = route.request.url.removeprefix(url)
        if without and name.startswith(without):
            return route.abort()
        route.fulfill(path=runtime / name, headers={"Access-Control-Allow-Origin": "*"})

    page.context.route(f"{url}*", answer)


def press(block, name):
    block.get_by_role("button", name=name, exact=True).click()


def result(block, button="Run"):
    press(block, button)
    expect(block.locator("button").get_by_text("Stop")).to_have_count(0, timeout=120_000)
    return block.locator(".run-output").text_content()


def write(block, code):
    if not block.locator(".cm-editor").count():
        press(block, "Edit")
    block.get_by_role("textbox").press("ControlOrMeta+a")
    block.page.keyboard.insert_text(code)


def open_blocks(page, url):
    page.goto(url)
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    return page.locator(".run").all()


def test_each_python_block_has_a_button_and_nothing_is_fetched_until_it_is_pressed(page, served):
    fetched = []
    page.context.on("request", lambda request: fetched.append(request.url))
    blocks = open_blocks(page, f"{served}/{LESSON}.html")
    assert len(blocks) == (run.ROOT / f"{LESSON}.md").read_text().count("```python\n")
    assert all(url.startswith(served) for url in fetched)
    assert set(re.findall(r"/run/([\w.-]+)", " ".join(fetched))) == {"run.js", "run.css"}
    fetched.clear()
    write(blocks[0], "1")
    assert [url for url in fetched if "/run/" in url] == [f"{served}/_static/run/codemirror.js"]


def test_a_lesson_is_run_edited_broken_stopped_and_reset(page, served, runtime):
    connect(page, runtime)
    picture, second, *_, last = open_blocks(page, f"{served}/{LESSON}.html")
    printed = page.locator(".run + .highlight-text pre").first.text_content()
    assert result(page.locator(".run:has(+ .highlight-text)").first) == printed
    assert result(picture) == ""
    expect(picture.locator(".run-output img")).to_have_js_property("naturalWidth", 1)

    write(picture, "import sys\nx = [20]")
    write(second, "x[0] += 1\nprint(sys.platform, 2 * x[0], '<b>')")
    assert result(second) == result(second) == "emscripten 42 <b>\n"

    write(second, FIT)
    with contextlib.redirect_stdout(io.StringIO()) as native:
        exec(FIT, {})
    assert result(second) == native.getvalue()

    write(second, "import blr_ref as blr\nblr.Gaussian([0.0], precision=-1.0)")
    assert re.search(r'(?s)"block 2", line 2.*precision=-1.0.*Error: ', result(second))
    result(last)
    expect(last.get_by_role("status")).to_contain_text("an earlier one raised an error")
    press(last, "Go to block 2")
    expect(second).to_be_in_viewport()
    write(second, "print(")
    assert "SyntaxError" in result(second)
    write(second, "import lark, numba")
    assert "No module named 'numba'" in result(second)

    write(second, "while True: print('again')")
    second.get_by_role("textbox").press("Shift+Enter")
    expect(second).to_contain_text("Only the first 20,000 characters")
    press(second, "Stop")
    expect(second.get_by_role("status")).to_have_text("Stopped.")
    press(picture, "Reset")
    press(second, "Reset")
    assert result(page.locator(".run:has(+ .highlight-text)").first) == printed


def test_a_set_is_worked_on_a_phone_with_a_lecturers_own_pyodide(phone, served, site, runtime):
    settings = json.loads((site / "_static/run/settings.json").read_text()) | {"pyodide": "own/"}
    phone.context.route("**/settings.json", lambda route: route.fulfill(json=settings))
    connect(phone, runtime, f"{served}/own/")
    (block,) = open_blocks(phone, f"{served}/{SET}.html")
    assert "0 of 4 parts pass" in result(block)
    write(block, SOLUTION.read_text().replace("m - rho", "m + rho"))
    assert "It walks uphill" in result(block)
    write(block, work := SOLUTION.read_text() + "if __name__ == '__main__': print('mine')")
    assert "4 of 4 parts pass" in result(block)
    assert result(block, "Run as script") == "mine\n"
    assert phone.evaluate("document.documentElement.scrollWidth") <= 390

    phone.reload()
    expect(block.get_by_role("textbox")).to_contain_text("A solution")
    press(block, "Reset")  # Playwright declines the question, so the work stays.
    with phone.expect_download() as download:
        press(block, "Download")
    assert download.value.path().read_text() == work
    phone.on("dialog", lambda dialog: dialog.accept())
    press(block, "Reset")
    phone.reload()
    expect(block).to_contain_text("NotImplementedError")


@pytest.mark.parametrize("without", ["pyodide.mjs", "pyodide.asm.wasm", "scipy"])
def test_a_failed_download_offers_the_notebook(page, served, runtime, without):
    connect(page, runtime, without=without)
    block = open_blocks(page, f"{served}/{LESSON}.html")[1]
    result(block)
    expect(block.get_by_role("status")).to_contain_text("It needs a network connection")
    assert page.request.get(
        block.get_by_role("status").get_by_role("link").get_attribute("href")
    ).ok


@pytest.mark.parametrize(("name", "offer"), [(LESSON, ".ipynb"), (SET, ".zip")])
def test_a_page_opened_as_a_file_says_so_and_offers_a_download(page, site, name, offer):
    block = open_blocks(page, (site / f"{name}.html").as_uri())[0]
    result(block)
    expect(status := block.get_by_role("status")).to_contain_text("opened as a file")
    assert status.get_by_role("link").get_attribute("href").endswith(offer)


def test_the_site_carries_the_library_but_no_stand_in_or_solution(site):
    folder = site / "_static/run"
    settings = json.loads((folder / "settings.json").read_text())
    assert [name.partition("-")[0] for name in settings["wheels"]] == ["blr_ref", "lark"]
    archives = [*folder.glob("*.whl"), *folder.glob("*.zip")]
    names = [name for archive in archives for name in zipfile.ZipFile(archive).namelist()]
    assert "3-optimiser/check.py" in names
    assert not [name for name in names if re.match("scipy|matplotlib|solutions", name)]
