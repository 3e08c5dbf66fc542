"""`fit`, `Risk` and the estimators share one door, so each guard holds at all of them."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import blr_ref as blr
from blr_ref._base.levels import model_inputs
from blr_ref.sklearn import BLRRegressor

RNG = np.random.default_rng(0)
DATA = {
    "dose": RNG.normal(size=30).tolist(),
    "colour": ["red", "blue", "green"] * 10,
    "smokes": [True, False] * 15,
}
FRAME = pd.DataFrame(DATA)
CODED = pd.get_dummies(FRAME, drop_first=True).to_numpy(float)[:, [0, 2, 3, 1]]
Y = pd.Series(CODED @ [1, 2, -1, 0.5] + RNG.normal(size=30))
LIBRARIES = [(pd.DataFrame, pd.Series), (pl.DataFrame, pl.Series)]
LIBRARIES += [(pa.table, lambda values: pa.chunked_array([values]))]


def by_fit(X, y, weights=None):
    # The default prior knows a reference level as a group, which dummies made by hand hide.
    fit = blr.fit(X, y, likelihood="squared", sample_weight=weights, prior_precision=1.0)
    return fit.coefficients


def by_risk(X, y, weights=1.0):
    return blr.Risk(blr.Linear(4), X, y, likelihood="squared", weight=weights).gradient(np.ones(5))


def by_estimator(X, y, weights=None):
    return BLRRegressor(prior_precision=1.0).fit(X, y, weights).coef_


@pytest.fixture(params=[by_fit, by_risk, by_estimator])
def door(request):
    return request.param


@pytest.mark.parametrize("table, series", LIBRARIES)
def test_every_library_gives_the_result_of_dummies_made_by_hand(door, table, series):
    weights = [1.0, 2.0, 0.5, 0.0, 1.0] * 6
    result = door(table(DATA), series(Y.tolist()), series(weights))
    assert_allclose(result, door(CODED, Y.to_numpy(), weights))


def test_lists_and_object_arrays_are_coded_too(door):
    for X in FRAME.to_numpy(), FRAME.to_numpy().tolist():
        assert_allclose(door(X, Y), door(CODED, Y))


@pytest.mark.parametrize("table", [table for table, _ in LIBRARIES])
@pytest.mark.parametrize("name", DATA)
def test_a_null_is_named_by_column_and_row(door, table, name):
    with pytest.raises(ValueError, match=f"column '{name}' of X has a missing .* row 29"):
        door(table(DATA | {name: [*DATA[name][:-1], None]}), Y)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((FRAME, Y[::-1]), "y has the index of X in another order"),
        ((FRAME, Y, Y.abs()[::-1]), "weight has the index of X in another order"),
        ((CODED, Y, Y.abs()[::-1]), "weight has the index of y in another order"),
        ((FRAME.drop(3), Y.drop(20)), "row 3 has the index 4 in X, but 3 in y"),
        ((np.ma.masked_equal(CODED, CODED[2, 0]), Y), "column 0 of X has a missing .* row 2"),
        ((CODED, np.ma.masked_equal(Y, Y[2])), "y .*(row|index) 2"),
        ((CODED, Y.astype("Float64").mask(Y.index == 2)), "y has a missing .* row 2"),
        ((CODED, pl.Series([None, *Y[1:]])), "y has a missing .* row 0"),
        ((sparse.csr_array(CODED), Y), r"X is sparse.*toarray\(\)"),
        ((pl.LazyFrame(DATA), Y), "collect"),
    ],
)
def test_data_that_would_mislead_is_refused(door, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        door(*arguments)


def test_a_fresh_index_pairs_with_a_filtered_one_by_position(door):
    X, y = FRAME.drop(3), Y.drop(3)
    for pair in (X, y.reset_index(drop=True)), (X.reset_index(drop=True), y):
        assert_array_equal(door(*pair), door(X, y))


@pytest.mark.parametrize(
    "column, message",
    [
        ([*map(str, range(29)), "lost"], "looks like numbers.* 'lost' at row 29. Correct"),
        (["1,5", "2,25", "3"] * 10, "looks like numbers.* '1,5' at row 0.*decimal=','"),
        (["USD 3", "USD 4.5"] * 15, "looks like numbers.*strip any spaces and units"),
        (["1", "2"] * 15, "looks like numbers.*to_numeric.*categorical"),
        ([f"P{i}" for i in range(30)], "30 levels in 30 rows.* id"),
        (["red", "red ", "blue"] * 10, "'red ' at row 1, which differ only in spaces"),
        (["gr\u00fcn", "gru\u0308n", "red"] * 10, r"row 0, which differ only .* accents.*u0308"),
        (["red", " ", "blue"] * 10, "missing .* row 1"),
        (pd.date_range("2020-01-01", periods=30), "dates"),
        (pd.date_range("2020-01-01", periods=30, tz="UTC"), "dates"),
        ([datetime.date(2020, 1, 1)] * 30, "dates"),
        (["01/02/2024", "2024-02-03"] * 15, "dates"),
    ],
)
def test_a_column_of_neither_amounts_nor_levels_is_refused_by_name(door, column, message):
    with pytest.raises(ValueError, match=f"column 'colour' of X .*{message}"):
        door(FRAME.assign(colour=column), Y)


@pytest.mark.parametrize(
    "column, names",
    [
        (pd.Series(pd.Categorical(list("abc"), list("cab"))), ("c[a]", "c[b]")),
        (pd.Series(pd.Categorical([3, 1, 2], [3, 2, 1], ordered=True)), ("c[2]", "c[1]")),
        (pd.Series(pd.cut([1, 5, 5], [0, 2, 9])), ("c[(2, 9]]",)),
        (pd.Series(["18-25", "26-40", "41+"]), ("c[26-40]", "c[41+]")),
        (pl.Series(list("abc"), dtype=pl.Enum(list("cab"))), ("c[a]", "c[b]")),
        (pl.Series(list("cab"), dtype=pl.Categorical), ("c[b]", "c[c]")),
        (pa.array(list("cab")).dictionary_encode(), ("c[a]", "c[b]")),
        (pd.Series([True, False, True]), ("c",)),
    ],
)
def test_the_reference_is_a_categoricals_first_level_or_else_the_least(column, names):
    table = {pd.Series: pd.DataFrame, pl.Series: pl.DataFrame}.get(type(column), pa.table)
    assert model_inputs(table({"c": column}))[1].column_names == names


def test_a_model_of_the_wrong_width_is_told_the_coded_columns():
    with pytest.raises(ValueError, match=r"'dose', 'colour\[green\]', 'colour\[red\]', 'smokes'"):
        blr.Risk(blr.Linear(3), FRAME, Y, likelihood="squared")


def test_a_model_alone_codes_a_categorical_by_all_its_categories():
    model, theta = blr.Linear(4), np.arange(5.0)
    enum = pl.DataFrame(DATA).cast({"colour": pl.Enum(["blue", "green", "red"])})
    for X in FRAME.astype({"colour": "category"}), enum, enum.to_arrow():
        assert_allclose(model(theta, X[:1]), model(theta, CODED[:1]))


def test_a_model_alone_refuses_levels_that_only_these_rows_tell():
    loose = pl.DataFrame(DATA).cast({"colour": pl.Categorical})
    for X in FRAME, FRAME.to_numpy(), loose, loose.to_arrow():
        with pytest.raises(ValueError, match="cannot know which .* before you split"):
            blr.Linear(4)(np.arange(5.0), X)


def test_a_categorical_may_have_a_level_for_each_row_and_is_fitted_in_silence(recwarn):
    ids = pd.DataFrame({"id": [f"P{i:02}" for i in range(30)]}, dtype="category")
    ours = blr.Risk(blr.Linear(29), ids, Y, likelihood="squared")
    theirs = blr.Risk(blr.Linear(29), np.eye(30)[:, 1:], Y, likelihood="squared")
    assert ours.value(np.arange(30.0)) == theirs.value(np.arange(30.0)) and not recwarn
