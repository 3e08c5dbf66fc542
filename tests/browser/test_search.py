"""A student's words find the lesson that teaches them."""

import pytest


def search(page, address, query):
    page.goto(f"{address}/search.html?q={query}")
    return page.locator("#search-results a").evaluate_all("all => all.map(a => a.href)")


@pytest.mark.parametrize(
    ("query", "lesson"),
    [
        ("leave one out", "42-sites"),
        ("cross-validation", "42-sites"),
        ("natural gradient", "03-natural-gradient"),
        ("ELBO", "04-mirror-descent"),
        ("Kalman filter", "23-kalman"),
        ("hidden Markov model", "24-forward-backward"),
        ("marginal likelihood", "37-evidence"),
        ("regularization", "39-minimum-norm"),
        ("backprop", "40-backpropagation"),
        ("expectation maximization", "26-em"),
        ("sharpness-aware minimization", "48-sam"),
    ],
)
def test_the_lesson_is_among_the_first_three(page, served, query, lesson):
    first = search(page, served, query)[:3]
    assert any(f"/{lesson}.html" in url for url in first), first


@pytest.mark.parametrize("word", ["optimiser", "generalisation", "linearised", "neighbour"])
def test_american_spelling_finds_the_same_pages(page, served, word):
    american = word.replace("is", "iz").replace("our", "or")
    assert search(page, served, american) == search(page, served, word) != []


def test_snippets_mark_the_words_even_without_a_server(page, site):
    search(page, site.as_uri(), "Stein's identity")
    assert "Stein" in page.locator("#search-results li:first-child mark").all_inner_texts()
    page.locator("#search-results a").first.click()
    assert "Stein's identity" in page.locator(":target").inner_text()


@pytest.mark.parametrize("query", ["zzyzx", "((", "<b>zzyzx</b>"])
def test_no_match_is_said(page, served, query):
    assert search(page, served, query) == []
    assert "No page" in page.locator("#search-status").inner_text()


def test_a_parts_title_finds_its_lessons(page, served):
    assert sum("/derivations/1" in url for url in search(page, served, "optimizer")[:10]) >= 5
