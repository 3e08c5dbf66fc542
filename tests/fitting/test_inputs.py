"""`first_rows` takes the data that people bring, and refuses the rest by name and row."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import blr_ref as blr
from blr_ref.fitting.reading import first_rows
from blr_ref.problems.likelihoods import for_fit

X = np.array([[1.0, 10.0], [2.0, 40.0], [4.0, 20.0], [8.0, 30.0]])
Y = np.array([0.0, 1.0, 1.0, 0.0])


def prepared(X=X, y=Y, weights=None, likelihood="squared", standardize=True, offset=None):
    units, rows, _ = first_rows(for_fit(likelihood), (X, y, weights, offset), standardize)
    return units, *rows[:3]


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e140])
def test_weights_standardise_as_repeated_rows_do_in_any_unit(unit):
    counts = [1, 0, 2, 50]
    units, Z, y, weights = prepared(X * unit, weights=counts)
    many, targets, kept = X.repeat(counts, axis=0), Y.repeat(counts), [0, 2, 3]
    assert_allclose(Z, (X[kept] - many.mean(axis=0)) / many.std(axis=0))
    assert_allclose(y, (Y[kept] - targets.mean()) / targets.std())
    assert_allclose(units.transform(X * unit)[kept], Z)
    assert weights.tolist() == [1, 2, 50]


@pytest.mark.parametrize("column", [[0.0] * 4, [-7.0] * 4, [0.3, 0.1 + 0.2, 0.3, 0.3]])
@pytest.mark.parametrize("unit", [1.0, 1e20])
def test_a_column_constant_up_to_rounding_becomes_zero(column, unit):
    column = np.array(column) * unit
    units, Z, y, _ = prepared(column, column)
    assert units.constant.all() and not Z.any() and not y.any()
    assert_allclose(units.transform(column), 0, atol=1e-14)


def test_a_small_spread_on_a_large_offset_is_kept():
    assert_allclose(prepared(X + 1e13)[1], prepared()[1])


def test_without_standardising_only_the_shapes_change():
    units, Z, y, _ = prepared(X[:, 0], Y[:, None], standardize=False)
    assert_array_equal(Z, X[:, :1])
    assert_array_equal(y, Y)
    assert_array_equal(units.transform([3, 4]), [[3], [4]])


def test_the_callers_arrays_are_left_alone():
    mine = X.copy(), Y.copy(), Y + 1
    prepared(*mine)[0].transform(mine[0])
    for now, before in zip(mine, (X, Y, Y + 1), strict=True):
        assert_array_equal(now, before)


@pytest.mark.parametrize(
    "pair", [(0, 1), (-1, 1), (1, 2), (0.5, 2.5), (False, True), ("no", "yes"), (b"a", b"b")]
)
@pytest.mark.parametrize("container", [list, np.array, lambda y: np.array(y, dtype=object)])
def test_every_coding_of_two_classes_gives_the_same_targets(pair, container):
    units, _, y, _ = prepared(y=container([pair[int(k)] for k in Y]), likelihood="logistic")
    assert_array_equal(y, 2 * Y - 1)
    assert units.classes.tolist() == list(pair) and units.classes.dtype != object


def test_a_class_of_zero_weight_is_absent():
    units, _, y, _ = prepared(y=list("cabd"), weights=[1, 1, 0, 1], likelihood="softmax")
    assert units.classes.tolist() == list("acd") and y.argmax(axis=1).tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"X": np.where(X == 20, np.nan, X)}, "column 1 of X has a missing value .* row 2"),
        ({"X": np.ma.masked_equal(X, 20)}, "column 1 of X has a missing value .* row 2"),
        ({"X": [1, None, 2, None]}, "column 0 of X has a missing value .* row 1 and 1 more"),
        ({"X": np.where(X == 20, -np.inf, X)}, "column 1 of X must be finite.* -inf at row 2"),
        ({"X": [[1, 2], [1, 2], [1, 2], [1, "a"]]}, "column 1 of X .* text 'a' at row 3"),
        ({"X": X * 1j}, "real numbers"),
        ({"X": [[1, 2], [3]]}, "X must be rectangular"),
        ({"X": X[:0]}, r"at least one.*\(0, 2\)"),
        ({"X": X[:, :0]}, r"at least one.*\(4, 0\)"),
        ({"X": X[None]}, r"\(1, 4, 2\)"),
        ({"X": sparse.csr_array(X)}, "sparse.*toarray"),
        ({"y": None}, "y must be an array"),
        ({"y": Y[:3]}, "each of the 4 rows"),
        ({"y": X}, r"y must .*\(4, 2\)"),
        ({"y": list("abab")}, "text 'a' at row 0.*logistic"),
        ({"y": ["a", np.nan, "b", "a"], "likelihood": "logistic"}, "y has a missing .* row 1"),
        ({"y": [0, np.inf, 0, 0], "likelihood": "logistic"}, "y must be finite"),
        ({"y": ["a", 1, "a", 1], "likelihood": "logistic"}, "int and str"),
        ({"y": list("aaaa"), "likelihood": "softmax"}, "only one class, 'a'"),
        ({"weights": Y, "likelihood": "logistic"}, "only one class.*positive weight"),
        ({"y": list("abca"), "likelihood": "smoothed_hinge"}, "holds 3.*softmax"),
        ({"y": [0.1, 0.2, 0.3, 1], "likelihood": "softmax"}, "continuous"),
        ({"y": [0, 1, -2, 3], "likelihood": "poisson"}, "counts.* -2"),
        ({"y": [0, 1.5, 2, 3], "likelihood": "poisson"}, "counts.* 1.5"),
        ({"weights": [1, 1, -1, 1]}, "sample_weight must not be negative.* row 2"),
        ({"weights": [1, np.nan, 1, 1]}, "sample_weight has a missing .* row 1"),
        ({"weights": [0, 0, 0, 0]}, "zero for every row"),
        ({"offset": [0, None, 0, 0]}, "offset has a missing .* row 1"),
        ({"offset": Y, "likelihood": "softmax"}, "offset must hold 2 values"),
        ({"y": Y * 1e-170}, "y varies by only about 5e-171.*Multiply y"),
        ({"X": np.arange(200), "y": np.arange(200), "likelihood": "softmax"}, "200 classes.* id"),
        ({"weights": [1, 1]}, "sample_weight must hold one value"),
    ],
)
def test_bad_data_is_refused_with_its_place(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        prepared(**arguments)


def test_a_frames_columns_are_matched_by_name(pd):
    frame = pd.DataFrame(X, columns=["age", "dose"])
    units, Z, *_ = prepared(frame)
    assert units.feature_names == ("age", "dose")
    assert prepared(frame["dose"])[0].feature_names == ("dose",)
    assert_allclose(units.transform(frame[["dose", "age"]]), Z)
    assert_allclose(units.transform(X), Z)
    for wrong, message in [
        (frame[["age"]], "lacks 'dose'"),
        (frame.assign(id=1), "extra 'id'"),
        (frame[["age", "dose", "age"]], "several columns named 'age'"),
        (X[0], r"single example, pass \[x\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            units.transform(wrong)


@pytest.mark.parametrize("dtype", ["Int64", "Float32", "boolean", "object"])
def test_a_nullable_column_is_read_unless_a_value_is_missing(pd, dtype):
    frame = pd.DataFrame({"cost": map(Decimal, "1234"), "dose": pd.array(Y, dtype=dtype)})
    assert_array_equal(prepared(frame, standardize=False)[1], np.c_[1:5, Y])
    frame.index = list("wxyz")
    frame.loc["y", "dose"] = pd.NA
    with pytest.raises(ValueError, match=r"column 'dose' of X has a missing .* row 2 \(index y\)"):
        prepared(frame)


@pytest.mark.parametrize("dtype", ["string", "category", "object"])
def test_pandas_labels_are_read_unless_one_is_missing(pd, dtype):
    y = prepared(y=pd.Series(list("abba"), dtype=dtype), likelihood="softmax")[2]
    assert_array_equal(y[:, 1], Y)
    with pytest.raises(ValueError, match="y has a missing .* row 1"):
        prepared(y=pd.Series(["a", None, "b", "a"], dtype=dtype), likelihood="softmax")


def test_arrays_and_lists_import_no_frame_library():
    code = (
        "import sys, blr_ref; blr_ref.fit([[1, 'a'], [2, 'b']], ['a', 'b'], likelihood='logistic');"
        "print({'pandas', 'narwhals'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_many_blocks_standardise_as_one():
    rng = np.random.default_rng(0)
    many = rng.normal(1e6, [1, 10, 100], size=(30_001, 3))
    many[:-1, 0] = 5.0  # Only the last, short block shows that it varies.
    units, Z, *_ = prepared(many, many[:, 1])
    assert not units.constant.any()
    assert_allclose(Z, (many - many.mean(axis=0)) / many.std(axis=0), atol=1e-7)


def test_an_offset_of_a_real_target_is_as_good_as_subtracted():
    offset = np.array([100.0, -3.0, 7.0, 0.5])
    units, (_, y, _, shift), _ = first_rows(for_fit("squared"), (X, Y, None, offset), True)
    assert_allclose(y - shift, prepared(y=Y - offset)[2])
    assert_allclose(units.read_offset(offset, X), shift)
    with pytest.raises(ValueError, match="offset must hold one value for each of the 2 rows"):
        units.read_offset(offset, X[:2])


def test_labelled_rows_are_matched_by_name(pd):
    frame = pd.DataFrame({"age": X[:, 0], "site": list("abca"), "dose": X[:, 1]})
    units, Z, *_ = prepared(frame)
    row = frame.iloc[1][::-1]
    for one in row, [row], row.to_dict(), [row.to_dict()], row.rename("Ann"):
        assert_allclose(units.transform(one), Z[[1]])
    assert_allclose(units.transform([row, frame.iloc[2]]), Z[1:3])
    with pytest.raises(ValueError, match="lacks 'age'"):
        units.transform([row.drop("age")])


def test_a_labelled_prior_is_matched_by_name(pd):
    frame = pd.DataFrame({"age": X[:, 0], "site": list("abba")})
    labelled = pd.Series({"intercept": 3.0, "site[b]": 2.0, "age": 1.0})
    units = prepared(frame)[0]
    assert units.coding.per_parameter("p", labelled, 2).tolist() == [1, 1, 2, 2, 3, 3]
    assert (
        blr.fit(frame, Y, likelihood="logistic", prior_precision=labelled).prior_precision[0] == 1
    )
    risk = blr.Risk(blr.Linear(2), frame, Y, likelihood="squared", prior_precision=labelled)
    assert risk.prior_precision.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="p is matched .* lacks 'age'"):
        units.coding.per_parameter("p", labelled.drop("age"), 1)


def test_a_level_without_weight_or_rows_is_left_out_and_refused_later(pd):
    frame = pd.DataFrame({"site": pd.Categorical(list("cabb"), categories=list("zcba"))})
    units = prepared(frame, weights=[0, 1, 1, 1])[0]
    assert units.levels == {"site": ("b", "a")} and units.column_names == ("site[a]",)
    for level in "czq":
        with pytest.raises(ValueError, match=f"'site' of X has the level '{level}' at row 1"):
            units.transform(pd.DataFrame({"site": ["a", level]}))


def test_text_in_lists_is_coded_and_named_by_position():
    rows = [[1.0, "red", True], [2, "blue", False], [4, "green", True], [8, "red", True]]
    units, Z, *_ = prepared(rows, standardize=False)
    assert units.column_names == ("x0", "x1[green]", "x1[red]", "x2")
    assert Z.tolist() == [[1, 0, 1, 1], [2, 0, 0, 0], [4, 1, 0, 1], [8, 0, 1, 1]]
    assert_array_equal(units.transform(np.array(rows, dtype=object)[:1]), Z[:1])
