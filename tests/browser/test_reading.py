"""Formulas, tables, figures and code, as a reader meets them."""

import io

import numpy as np
import pytest
from PIL import Image

CUT = """all => all.flatMap(formula => {
    const x = [...formula.querySelectorAll("mjx-math")].map(m => m.getBoundingClientRect().right);
    return Math.max(...x) > formula.getBoundingClientRect().right + 20 ? [formula] : [];
}).map(formula => formula.classList.add("cut")).length"""


def read(page, url):
    page.goto(url)
    page.evaluate("window.MathJax?.startup?.promise")
    page.evaluate("document.fonts.ready")


def corner(element):
    """The brightness of the top right corner, where no symbol reaches."""
    pixels = np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("L"))
    return pixels[1:3, -4:-2].mean()


def test_on_a_phone_a_cut_formula_has_a_shadow_until_it_is_scrolled_to_its_end(phone, served):
    cut = 0
    for lesson in ("05-bonnet-price", "13-momentum", "21-normal-wishart", "23-kalman"):
        read(phone, f"{served}/derivations/{lesson}.html")
        assert phone.evaluate("document.documentElement.scrollWidth") <= 390
        cut += phone.locator("article div.math:visible").evaluate_all(CUT)
        for formula in phone.locator(".cut").all():
            assert corner(formula) < 220
            formula.evaluate("formula => formula.scrollTo(formula.scrollWidth, 0)")
            assert corner(formula) > 245
    assert cut


@pytest.mark.parametrize("name", ["figures/README", "derivations/errata", "docs/accuracy"])
def test_on_a_phone_every_column_of_a_table_is_on_the_screen(phone, served, name):
    read(phone, f"{served}/{name}.html")
    edges = "all => all.map(cell => cell.getBoundingClientRect().right)"
    assert max(phone.locator("article td[data-column]").evaluate_all(edges)) <= 390


def test_a_figure_of_the_gallery_opens_at_its_full_size(page, served):
    page.goto(f"{served}/figures/README.html")
    page.locator("article img[src$='moons.png']").click()
    page.wait_for_url("**/moons.png")


def test_code_can_be_copied(page, served):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{served}/docs/plots.html")
    page.locator(".highlight-python .copybtn").first.click()
    assert "blr.fit(" in page.evaluate("navigator.clipboard.readText()")


@pytest.mark.parametrize("name", ["fit", "optimisers"])
def test_no_table_header_breaks_inside_a_word(page, served, name):
    read(page, f"{served}/docs/{name}.html")
    broken = """all => all.filter(c => !/[ -]/.test(c.innerText) && c.getClientRects().length > 1)
        .map(c => c.innerText)"""
    assert page.locator("article th code").evaluate_all(broken) == []
