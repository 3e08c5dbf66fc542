"""Every kind of table gives the result of a plain one, or advice that works when followed."""

import re
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import blr_ref as blr
from blr_ref.sklearn import BLRRegressor

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": RNG.normal(size=30),
        "size": pd.Categorical(["mid", "low", "high"] * 10, ["low", "mid", "high"]),
        "town": ["Ely", "Ayr"] * 15,
        "smokes": RNG.random(30) < 0.5,
        "cost": [Decimal(int(k)) / 4 for k in RNG.integers(100, size=30)],
    }
)
CODED = np.c_[FRAME.x, FRAME["size"] == "mid", FRAME["size"] == "high", FRAME.town == "Ely"]
CODED = np.c_[CODED, FRAME.smokes, FRAME.cost].astype(float)
Y = CODED @ [1, 1, 2, -1, 0.5, 0.1] + RNG.normal(size=30)
fit = partial(blr.fit, likelihood="squared", prior_precision=1.0)


class Stream:
    """Nothing but Arrow's C interface."""

    def __init__(self, table):
        self.table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__(requested_schema)


def in_chunks(table):
    return pa.concat_tables([table[:0], table[:7], table[7:]])


KINDS = {
    "batch": lambda table: table.to_batches()[0],
    "reader": lambda table: in_chunks(table).to_reader(),
    "stream": Stream,
    "chunks": in_chunks,
    "structs": lambda table: table.to_struct_array().combine_chunks(),
    "pandas": lambda table: in_chunks(table).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_every_arrow_table_is_read_by_name_at_every_door(kind):
    table, expected = pa.table(FRAME), fit(CODED, Y)
    turned = table.select(table.column_names[::-1])
    p = fit(kind(table), pa.array(Y))
    assert_allclose(p.coefficients, expected.coefficients)
    assert_allclose(p.predict(kind(turned), offset=Y), expected.predict(CODED, offset=Y))
    twice = fit(CODED, Y, sample_weight=2).coefficients
    assert_allclose(p.update(kind(turned), Y).coefficients, twice, atol=1e-8)  # Noise is learned.
    shards = blr.fit_shards([(kind(table), Y), (kind(turned), Y)], **fit.keywords)
    assert_allclose(shards.coefficients, twice, atol=1e-8)
    model = BLRRegressor(prior_precision=1.0).fit(kind(table), pa.array(Y))
    assert_allclose(model.predict(kind(table)), expected.predict(CODED))
    risks = [blr.Risk(blr.Linear(6), X, Y, likelihood="squared") for X in (kind(table), CODED)]
    assert risks[0].value(np.arange(7.0)) == risks[1].value(np.arange(7.0))


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("name", FRAME)
def test_an_arrow_null_is_named_by_column_and_row(kind, name):
    table = pa.table(FRAME)
    column = table[name].take(pa.array([*range(29), None]))
    table = table.set_column(table.column_names.index(name), name, column)
    with pytest.raises(ValueError, match=f"column '{name}' of X has a missing .* row 29"):
        fit(kind(table), Y)


def test_a_parquet_file_gives_the_frames_fit_and_its_stored_index_is_no_feature(tmp_path):
    FRAME.set_axis(np.arange(30) ** 2).to_parquet(path := tmp_path / "rows.parquet")
    for X in pd.read_parquet(path, dtype_backend="pyarrow"), pq.read_table(path):
        assert_allclose(fit(X, Y).coefficients, fit(CODED, Y).coefficients)
    assert fit(pl.read_parquet(path), Y).feature_names == tuple(FRAME)


def test_chunks_with_dictionaries_of_their_own_are_read_by_value():
    parts = ["b", "a"] * 5, ["c", "a"] * 10
    column = pa.chunked_array([pa.array(part).dictionary_encode() for part in parts])
    expected = fit(pd.Categorical(parts[0] + parts[1], list("bac")), Y)
    assert_allclose(fit(column, Y).coefficients, expected.coefficients)


def test_a_bare_categorical_has_no_index_to_contradict():
    shuffled = FRAME.sample(frac=1, random_state=0)
    y = pd.cut(shuffled.x.to_numpy(), 2, labels=["low", "high"])
    assert blr.fit(shuffled[["cost"]], y, likelihood="logistic").classes.tolist() == ["low", "high"]


def test_an_xarray_is_an_array_and_its_coordinates_are_no_columns():
    xr = pytest.importorskip("xarray")
    x, y = (xr.DataArray(values, {"time": np.arange(30)}) for values in (CODED[:, 0], Y))
    assert_allclose(fit(x, y).coefficients, fit(CODED[:, 0], Y).coefficients)


def test_named_tuples_are_read_by_name():
    p, rows = fit(FRAME, Y), [*FRAME.iloc[:, ::-1].itertuples(index=False)]
    assert_allclose(p.predict(rows), p.predict(FRAME))
    assert_allclose(p.predict(rows[0]), p.predict(FRAME[:1]))
    spaced = FRAME.rename(columns={"x": "the dose"})
    assert_allclose(fit(spaced, Y).predict([*spaced.itertuples(index=False)]), p.predict(FRAME))


def refusal(call, *arguments, **options):
    with pytest.raises((TypeError, ValueError)) as error:
        call(*arguments, **options)
    return str(error.value)


def test_integer_column_labels_are_named_as_they_must_be_typed():
    X = pd.DataFrame(CODED)
    p = fit(X[[1, 0]], Y)
    extra = eval(re.search(r"Drop the columns (\[.*\])", refusal(p.predict, X))[1])
    expected = p.predict(CODED[:, [1, 0]])
    assert_allclose(p.predict(X.drop(columns=extra)), expected)
    assert_allclose(p.predict(X[[0, 1]].iloc[0]), expected[:1])


@pytest.mark.parametrize("X", [FRAME.to_dict("list"), FRAME.to_records(index=False)])
def test_named_columns_outside_a_frame_are_told_to_become_one(X):
    assert "Pass pandas.DataFrame(X)" in refusal(fit, X, Y)
    assert fit(pd.DataFrame(X), Y).feature_names == tuple(FRAME)


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table])
@pytest.mark.parametrize("names", [("failures", "successes"), ("successes", "trials")])
def test_counts_whose_names_contradict_their_places_are_refused(table, names):
    y = table(dict(zip(names, [[1] * 30, [2] * 30], strict=True)))
    assert "y must hold successes and" in refusal(fit, CODED, y, likelihood="binomial")


def test_a_dask_frame_is_told_to_compute_and_its_series_keeps_its_order():
    lazy = pytest.importorskip("dask.dataframe").from_pandas(FRAME.astype({"cost": float}), 2)
    X = eval("lazy" + re.search(r"Call (\S+\(\))", refusal(fit, lazy, Y))[1])
    assert_allclose(fit(X, Y).coefficients, fit(CODED, Y).coefficients)
    assert fit(lazy["size"], Y).names == fit(FRAME["size"], Y).names


@pytest.mark.parametrize(
    "column",
    [pl.Series(CODED), pl.Series(CODED.tolist()), pl.DataFrame(CODED).to_struct()],
    ids=["Array", "List", "Struct"],
)
def test_a_nested_polars_column_is_told_how_to_unnest(column):
    alone = eval("column" + re.search(r"lone series' (\S+),", refusal(fit, column, Y))[1])
    assert_allclose(fit(alone, Y).coefficients, fit(CODED, Y).coefficients)
    X = pl.DataFrame({"both": column})
    X = eval("X" + refusal(fit, X, Y).split("a frame's ")[1].removesuffix("."))
    assert_allclose(fit(X, Y).coefficients, fit(CODED, Y).coefficients)


@pytest.mark.parametrize("name, y", [("gaussian", Y), ("Normal", Y), ("bernoulli", Y > 2)])
def test_another_librarys_name_for_a_likelihood_is_translated(name, y):
    ours = re.search(r"Pass likelihood='(\w+)'", refusal(fit, CODED, y, likelihood=name))[1]
    assert fit(CODED, y, likelihood=ours).likelihood == (
        "logistic" if y.dtype == bool else "squared"
    )


HALVES = [(CODED[:15], Y[:15]), (CODED[15:], Y[15:])]


def test_futures_serve_as_shards():
    with ThreadPoolExecutor(1) as pool:
        found = blr.fit_shards([pool.submit(tuple, half) for half in HALVES], **fit.keywords)
    assert_allclose(found.coefficients, fit(CODED, Y).coefficients)


def test_scattered_dask_futures_serve_as_shards(tmp_path):
    distributed = pytest.importorskip("distributed")
    small = dict(n_workers=1, threads_per_worker=1, local_directory=tmp_path)
    private = dict(host="127.0.0.1", dashboard_address=None, silence_logs=50)
    quiet = dict(scheduler_kwargs=dict(dashboard=False, dashboard_address="127.0.0.1:0"))
    with (
        distributed.LocalCluster(**small, **private, **quiet) as cluster,
        distributed.Client(cluster) as client,
    ):
        for shards in client.scatter(HALVES), [client.scatter(half) for half in HALVES]:
            for executor in client.get_executor(), None:
                found = blr.fit_shards(shards, executor=executor, **fit.keywords)
                assert_allclose(found.coefficients, fit(CODED, Y).coefficients)


def test_a_gaussian_process_reads_tables_and_labels_as_a_risk_does():
    classify = partial(blr.algorithms.gp_classification, kernel=lambda A, B: 1 + A @ B.T / 50)
    y = pd.Series(pd.Categorical(np.where(Y > 2, "high", "low"), ["low", "high"], ordered=True))
    found, expected = classify(FRAME, y), classify(CODED, Y > 2).predict(CODED)
    assert found.classes.tolist() == ["low", "high"]
    assert_allclose(found.predict(FRAME.iloc[:1, ::-1]), expected[:1])
    assert_allclose(classify(FRAME, y.astype(str)).predict(FRAME), 1 - expected)
    assert "another order" in refusal(classify, FRAME, y[::-1])
    assert "If it means 'Ely'" in refusal(found.predict, FRAME.assign(town="ely"))
