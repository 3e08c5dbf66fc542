"""Levels and classes as people type them, in one table or spread over several batches."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import blr_ref as blr

RNG = np.random.default_rng(0)
x, NOISE = RNG.normal(size=(2, 120))
HIGH = RNG.random(120) < expit(2 * x)
squared = partial(blr.fit, likelihood="squared")
logistic = partial(blr.fit, likelihood="logistic")


def table(column):
    return pd.DataFrame({"g": column})


def cycle(*levels, n=120):
    return [levels[i % len(levels)] for i in range(n)]


def ordered(values, order):
    return pd.Categorical(values, order, ordered=True)


def by_fit(a, b):
    return squared(pd.concat([a[0], b[0]], ignore_index=True), np.r_[a[1], b[1]])


def by_update(a, b):
    return squared(*a).update(*b)


def by_merge(a, b):
    return blr.merge(squared(*a), squared(*b))


def by_shards(a, b):
    return blr.fit_shards([a, b], likelihood="squared")


def batches(first, second):
    n = len(first)
    return (table(first), NOISE[:n]), (table(second), NOISE[n : n + len(second)])


def assert_as_pooled(route, a, b):
    found, pooled = route(a, b), by_fit(a, b)
    assert found.names == pooled.names
    assert_allclose(found.coefficients, pooled.coefficients, atol=1e-5)


ROUTES = pytest.mark.parametrize("route", [by_update, by_merge, by_shards])
SPELLINGS = [
    ("mid", "Mid"),
    ("mid", "mid "),
    ("mid", "\ufeffmid"),
    ("a b", "a\u00a0b"),
    ("gr\u00fcn", "gru\u0308n"),
    ("don't", "don\u2019t"),
    ("mid", "\uff4did"),
]
COLUMNS = [list, pd.Categorical, partial(pl.Series, dtype=pl.Categorical)]
COLUMNS += [lambda values: pa.array(values).dictionary_encode()]


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("one, other", SPELLINGS)
def test_two_spellings_are_refused_in_x_and_in_y(column, one, other):
    values = column(cycle("low", one, other))
    for X, y, likelihood in (values, x, "squared"), (x, values, "logistic"), (x, values, "softmax"):
        with pytest.raises(ValueError, match="(row 1 and .* row 2|row 2 and .* row 1), which diff"):
            blr.fit(X, y, likelihood=likelihood)


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("blank", ["", "  ", "\u200b", str(np.nan)])
def test_a_blank_is_a_missing_value_in_x_and_in_y(column, blank):
    values = column(cycle("low", blank))
    for call in (
        partial(squared, values, x),
        partial(logistic, x, values),
        partial(blr.fit_shards, [(x, values)], likelihood="logistic"),
    ):
        with pytest.raises(ValueError, match=r"missing value \((blank text|nan)\) at row 1"):
            call()


def test_a_misspelt_category_does_no_harm_once_its_rows_are_mended():
    clean = cycle("low", "mid")
    mended = table(pd.Categorical(clean, ["", "Mid", "low", "mid"]))
    assert_allclose(squared(mended, x).coefficients, squared(table(clean), x).coefficients)
    with pytest.raises(ValueError, match="only in case"):
        squared(mended, x).update(table(["Mid"]), [0.0])


@ROUTES
@pytest.mark.parametrize("column", [list, pd.Categorical])
@pytest.mark.parametrize("one, other", SPELLINGS[:2])
def test_a_second_spelling_in_another_batch_is_refused(route, column, one, other):
    with pytest.raises(ValueError, match=f"differ only.*{other!r}"):
        route(*batches(column(cycle("low", one, n=60)), column(cycle("low", other, n=60))))


def test_a_near_miss_in_new_rows_is_named():
    X, y = table(cycle("1", "mid", "top")), np.where(HIGH, "yes", "no")
    p = logistic(X, y)
    with pytest.raises(ValueError, match="'MID ' at row 0.*If it means 'mid'"):
        p.predict(table(["MID "]))
    with pytest.raises(ValueError, match="level 1 at row 0.*If it means '1'"):
        p.predict(table([1]))
    with pytest.raises(ValueError, match="'Yes'.*If it means 'yes'"):
        p.update(X[:1], ["Yes"])
    with pytest.raises(ValueError, match=r"'Yes' in shards\[1\] and 'yes' in shards\[0\]"):
        blr.fit_shards([(X, y), (X[:1], ["Yes"])], likelihood="logistic")


def test_an_unknown_level_is_placed_among_all_rows_and_not_those_of_positive_weight():
    with pytest.raises(ValueError, match="'new' at row 2"):
        p = squared(table(cycle("a", "b")), x)
        p.forget(table(["a", "a", "new"]), x[:3], sample_weight=[0, 1, 1])


GENOTYPES = ["aa", "Aa", "AA"]


def test_levels_that_differ_only_in_case_are_kept_once_they_are_declared():
    genes, plain = cycle(*GENOTYPES), cycle("p", "q", "r")
    with pytest.raises(ValueError, match=r"Categorical\(column, categories, ordered=True\).*Enum"):
        squared(table(genes), x)
    for column in ordered(genes, GENOTYPES), pl.Series(genes, dtype=pl.Enum(GENOTYPES)):
        assert_allclose(squared(column, x).coefficients, squared(plain, x).coefficients)
        assert blr.fit(x, column, likelihood="softmax").classes.tolist() == GENOTYPES


@ROUTES
@pytest.mark.parametrize("order", [GENOTYPES, ["low", "mid", "high"]])
@pytest.mark.parametrize("flip", [1, -1])
def test_batches_that_each_lack_a_level_keep_the_declared_order(route, order, flip):
    parts = [ordered(cycle(*some, n=60), order) for some in (order[:2], order[1:])]
    assert_as_pooled(route, *batches(*parts[::flip]))


def test_a_saved_fit_knows_the_place_of_a_level_that_comes_later_as_text(tmp_path):
    a, b = batches(ordered(cycle("Aa", "AA", n=60), GENOTYPES), cycle("aa", "AA", n=60))
    squared(*a).save(tmp_path / "p.blr")
    found = blr.load(tmp_path / "p.blr").update(*b)
    pooled = by_fit(a, (table(ordered(b[0]["g"], GENOTYPES)), b[1]))
    assert found.names == pooled.names
    assert_allclose(found.coefficients, pooled.coefficients, atol=1e-5)


def test_a_plain_number_is_a_new_level_only_if_it_was_a_category():
    p = squared(table(pd.Categorical(cycle(1, 2), [3, 2, 1])), x)
    assert p.update(table([3]), [0.0]).names == ("g[2]", "g[1]", "intercept")
    with pytest.raises(ValueError, match="the level 4 at row 0"):
        p.update(table([4]), [0.0])


def test_a_forgotten_reference_comes_back_as_the_reference():
    X = table(pd.Categorical(cycle("low", "mid", "high"), ["low", "mid", "high"]))
    low, p = (X["g"] == "low").to_numpy(), squared(X, x)
    assert p.forget(X[low], x[low]).update(X[low].astype(str), x[low]).names == p.names


@ROUTES
def test_text_batches_are_sorted_together(route):
    assert_as_pooled(route, *batches(cycle("m", "z", n=60), cycle("z", "a", n=60)))


@pytest.mark.parametrize("route", [by_update, by_shards])
@pytest.mark.parametrize(
    "first, second",
    [
        (cycle(*"abcdefghijkl", n=100), list("abcdefghijkl")),
        (cycle(*"abcdefghijk", n=100), list("abcdefghijkl")),
        (cycle("1", "none", "other", n=100), ["1"] * 3),
        (cycle("1", "none", "other", "unsure", n=100), ["2"] * 3),
    ],
)
def test_a_small_batch_is_judged_with_the_other_rows(route, first, second):
    assert_as_pooled(route, *batches(first, second))


@pytest.mark.parametrize("route", [by_fit, by_update, by_shards])
def test_what_the_pooled_rows_show_to_be_numbers_is_refused(route):
    with pytest.raises(ValueError, match="looks like numbers"):
        route(*batches(cycle("none", "some", n=60), cycle("1.5", "2.5", "7", n=60)))


def test_ids_are_refused_though_no_shard_has_many():
    shards = [(table([f"P{k}{i}" for i in range(5)]), x[:5]) for k in range(4)]
    with pytest.raises(ValueError, match="20 levels in 20 rows"):
        blr.fit_shards(shards, likelihood="squared")


@pytest.mark.parametrize("fit, y", [(squared, NOISE), (logistic, HIGH)])
def test_a_batch_without_rows_adds_nothing(fit, y):
    X = table(cycle("a", "b")).assign(x=x)
    p = fit(X, y)
    for empty in (X[:0], y[:0]), ([], []), (X, y, np.zeros(120)):
        found = blr.fit_shards([empty, (X, y)], **fit.keywords)
        assert_allclose(found.coefficients, p.coefficients, atol=1e-3)
    assert_allclose(p.update(X[:0], y[:0]).coefficients, p.coefficients)
    with pytest.raises(ValueError, match=r"shards\[2\] must have the columns of shards\[1\]"):
        blr.fit_shards([([], []), (X, y), (X[["x"]], y)], **fit.keywords)
    with pytest.raises(ValueError, match=r"shards\[1\]: y must hold one value"):
        blr.fit_shards([(X, y), (X, y[:0])], **fit.keywords)
    with pytest.raises(ValueError, match="no shard has a row"):
        blr.fit_shards([([], [])], **fit.keywords)


@pytest.mark.parametrize("unit", [" kg", "kg", "g", " °C", " m²", " km/h"])
def test_amounts_with_a_unit_are_refused_with_advice_that_works(unit):
    amounts = np.arange(120) % 4 + 0.5
    X = table([f"{amount}{unit}" for amount in amounts])
    with pytest.raises(ValueError, match="looks like numbers") as error:
        squared(X, x)
    advice = str(error.value).split("pandas' ")[1].split(". If")[0]
    mended = eval(f"X['g']{advice}")
    assert_allclose(squared(mended, x).coefficients, squared(amounts, x).coefficients)


@pytest.mark.parametrize(
    "levels",
    [
        ["4th", "5th", "6th"],
        ["1A", "2A", "3A"],
        ["2WD", "4WD"],
        ["1 poor", "2 fair", "3 good"],
        ["0-9 years", "10-19 years", "20-29 years"],
    ],
)
def test_names_that_start_with_a_number_are_levels(levels):
    assert len(squared(table(cycle(*levels)), x).names) == len(levels)


WORDS, ORDER = np.where(HIGH, "high", "low").tolist(), ["low", "high"]
ORDERED = {
    "series": pd.Series(ordered(WORDS, ["none", *ORDER])),
    "bare": ordered(WORDS, ORDER),
    "frame": table(ordered(WORDS, ORDER)),
    "numbers": pd.Series(ordered(1 - HIGH, [1, 0])),
    "polars": pl.Series(WORDS, dtype=pl.Enum(ORDER)),
    "arrow": pa.DictionaryArray.from_arrays(1 * HIGH, ORDER, ordered=True),
    "arrow in pandas": pa.array(ordered(WORDS, ORDER)).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("y", ORDERED.values(), ids=ORDERED)
def test_an_ordered_y_keeps_its_order_everywhere(y, tmp_path):
    p, coded = logistic(x, y), logistic(x, HIGH)
    assert_allclose(p.predict(x), coded.predict(x))
    assert (p.predict_label(x) == p.classes[1 * coded.predict_label(x)]).all()
    shards = blr.fit_shards([(x[:1], y[:1]), (x[1:], y[1:])], likelihood="logistic")
    assert_allclose(shards.coefficients, coded.coefficients, atol=1e-3)
    risks = [blr.Risk(blr.Linear(1), x, labels, likelihood="logistic") for labels in (y, HIGH)]
    assert risks[0].value([1.0, 0.0]) == risks[1].value([1.0, 0.0])
    p.save(tmp_path / "p.blr")
    later = blr.load(tmp_path / "p.blr").update(x[:9], p.classes[1 * HIGH[:9]])
    assert_allclose(later.coefficients, coded.update(x[:9], HIGH[:9]).coefficients)


def test_classes_says_which_there_are_and_an_ordered_y_says_their_order():
    assert logistic(x, WORDS, classes=ORDER).classes.tolist() == ["high", "low"]
    y = ordered(["low"] * 120, ORDER)
    risk = partial(blr.Risk, blr.Linear(1), x, y, likelihood="logistic")
    assert risk(classes=["high", "low"]).classes.tolist() == ORDER
    with pytest.raises(ValueError, match="'top', which has no place in the order of y"):
        risk(classes=["low", "top"])


def test_classes_in_most_rows_are_refused_unless_y_is_categorical(recwarn):
    y = [f"c{i % 70}" for i in range(120)]
    risk = partial(blr.Risk, blr.Linear(1, 70), x, likelihood="softmax")
    with pytest.raises(ValueError, match="70 classes in 120 rows.*make y categorical"):
        risk(y)
    assert len(risk(pd.Categorical(y)).classes) == 70 and not recwarn


@pytest.mark.parametrize(
    "odd, message",
    [
        ("N/A", r"missing value \(N/A\) at row 0"),
        ("#N/A", r"missing value \(#N/A\) at row 0"),
        ("Yes ", "in case and spacing.*write 'yes' for 'Yes '"),
        ("yse", "3: 'no', 'yes', 'yse'. One occurs only once, the text 'yse' at row 0"),
    ],
)
def test_one_odd_label_is_named(odd, message):
    with pytest.raises(ValueError, match=message):
        blr.fit(np.arange(21), [odd, *np.array(["yes", "no"] * 10)], likelihood="logistic")
