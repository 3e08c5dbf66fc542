"""`fit_shards`, against `fit` on all of the rows."""

import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import blr_ref as blr

FIXED = dict(likelihood="logistic", prior_precision=1.0)


def split(k, *columns):
    parts = np.array_split(np.arange(len(columns[0])), k)
    return [tuple(getattr(c, "iloc", c)[rows] for c in columns) for rows in parts]


def assert_same(found, pooled):
    assert found.converged and found.q.kl(pooled.q) < 1e-6
    assert found.elbo == pytest.approx(pooled.elbo, abs=1e-5)
    assert found.dispersion == pytest.approx(pooled.dispersion, rel=1e-3)
    np.testing.assert_allclose(found.intervals(), pooled.intervals(), rtol=1e-2, atol=1e-3)


def table(likelihood, n=400):
    """Sorted so that shards differ in their means and spreads, and lack levels."""
    rng = np.random.default_rng(0)
    size, age = np.sort(rng.lognormal(5, 1, n)), rng.normal(40, 9, n)
    town = np.where(size > 200, rng.choice(["Ayr", "Bath"], n), rng.choice(["Bath", "Cork"], n))
    offset, weights = rng.normal(0, 0.3, n), rng.integers(0, 3, n)
    f = size / 900 - (age - 40) / 20 + 0.5 * (town == "Cork") + offset
    y = {
        "squared": 1e3 + f + rng.normal(size=n),
        "student_t": f + rng.standard_t(3, n),
        "poisson": rng.poisson(np.exp(f)),
        "negative_binomial": rng.poisson(np.exp(f) * rng.gamma(2, 0.5, n)),
        "binomial": np.column_stack([wins := rng.binomial(5, expit(f)), 5 - wins]),
    }.get(likelihood, np.where(rng.random(n) < expit(f), "yes", "no"))
    return pd.DataFrame(dict(size=size, town=town, age=age, one=1.0)), y, weights, offset


@pytest.mark.parametrize(("k", "by_label"), [(1, False), (5, False), (5, True), (20, True)])
def test_ten_rounds_reach_the_pooled_fit(k, by_label):
    X, y = blr.datasets.breast_cancer()
    rows = np.argsort(y, kind="stable") if by_label else slice(None)
    found = blr.fit_shards(split(k, X[rows], y[rows]), rounds=10, **FIXED)
    assert_same(found, blr.fit(X, y, **FIXED))


def test_large_shards_of_one_class_each_reach_the_pooled_fit():
    X, y = simulate(0, 20_000)
    shards = [(X[y == label], y[y == label]) for label in (True, False)]
    found = blr.fit_shards(shards, likelihood="logistic", rounds=10)
    assert_same(found, blr.fit(X, y, likelihood="logistic"))


@pytest.mark.parametrize(
    ("likelihood", "options"),
    [
        ("squared", {}),
        ("squared", dict(prior_precision="auto", wide_intercept=True)),
        ("squared", dict(noise_precision=0.9, standardize=False, prior_precision=1e-6)),
        ("probit", dict(prior=blr.Gaussian(np.zeros(6), precision=np.eye(6) + 0.2))),
        ("logistic", dict(prior_precision="auto")),
        ("poisson", dict(wide_intercept=True)),
        ("binomial", dict(prior_precision=np.arange(1.0, 7))),
        ("negative_binomial", {}),
        ("student_t", {}),
        ("student_t", dict(dispersion={"dof": 4})),
    ],
)
def test_unlike_shards_with_weights_and_offsets_give_a_whole_posterior(
    likelihood, options, tmp_path
):
    X, y, weights, offset = table(likelihood)
    shards = split(4, X, y, weights, offset)
    shards[1] = (shards[1][0].iloc[:, ::-1], *shards[1][1:])  # Columns match by name.
    options = options | dict(likelihood=likelihood)
    with ThreadPoolExecutor(2) as executor:
        blr.fit_shards(shards, executor=executor, rounds=10, **options).save(tmp_path / "q")
    found = blr.Posterior.load(tmp_path / "q")
    pooled = blr.fit(X, y, sample_weight=weights, offset=offset, **options)
    assert_same(found, pooled)
    ours, theirs = (p.predict(X[::80], offset=0) for p in (found, pooled))
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)
    assert "town[Cork]" in found.summary()


@pytest.mark.parametrize(("weight", "refused"), [(2.0, True), (1.0, False), (0.0, False)])
def test_forgetting_without_weights_is_refused_if_any_shard_had_them(weight, refused):
    X, y = simulate(0)
    weights = np.append(np.ones(199), weight)  # A row of weight 0 was never fitted.
    found = blr.fit_shards(split(2, X, y, weights), likelihood="logistic")
    with pytest.raises(ValueError, match="the fit had weights") if refused else nullcontext():
        assert found.forget(X[:5], y[:5]).fitted.facts.total_weight == weights[5:].sum()


def test_rounds_that_overshoot_recover():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = X @ [1, -0.5] + rng.standard_t(3, 600)
    found = blr.fit_shards(split(4, X[np.argsort(y)], np.sort(y)), likelihood="student_t")
    assert_same(found, blr.fit(X, y, likelihood="student_t"))


def test_a_categorical_keeps_its_reference_level():
    X, y, *_ = table("squared")
    X["town"] = pd.Categorical(X["town"], ["Cork", "Unused", "Bath", "Ayr"])
    found = blr.fit_shards(split(4, X, y), likelihood="squared")
    assert_same(found, blr.fit(X, y, likelihood="squared"))


def test_shards_of_one_row_are_enough():
    X, y = simulate(0, 12)
    found = blr.fit_shards(split(12, X[:, 0], y), likelihood="logistic")
    assert_same(found, blr.fit(X[:, 0], y, likelihood="logistic"))


def test_too_few_rounds_warn_and_progress_counts_them(capsys):
    with pytest.warns(UserWarning, match="not converged after 2 rounds"):
        found = blr.fit_shards(
            split(2, *simulate(0)), likelihood="logistic", rounds=2, progress=True
        )
    assert not found.converged and "2 rounds" in capsys.readouterr().err


def simulate(seed, n=200):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    return X, rng.random(n) < expit(X @ [2.0, -1.0])


@pytest.mark.parametrize("likelihood", ["logistic", "squared"])
def test_what_travels_can_be_pickled_and_does_not_grow_with_the_rows(likelihood):
    class Wire(ThreadPoolExecutor):
        def submit(self, job, token):
            sent = pickle.dumps(job)
            future = super().submit(pickle.loads(sent), token)
            sizes.extend([len(sent), len(pickle.dumps(future.result()))])
            return future

    sizes, shards = [], [partial(simulate, seed, 5000) for seed in range(2)]
    with Wire(1) as executor:
        blr.fit_shards(shards, likelihood=likelihood, executor=executor)
    assert max(sizes) < 5000  # bytes, where one shard's labels alone take as many


def test_a_fault_names_its_shard():
    X, y, weights, offset = table("logistic")
    seeds = iter(range(100))
    for shard, error, message in [
        ((X.drop(columns="age"), y), ValueError, "lacks 'age'"),
        ((X.assign(town=1.0), y), ValueError, "'town'"),
        ((X.assign(age=np.nan), y), ValueError, "missing value"),
        ((X, y[1:]), ValueError, "one value for each"),
        ((X, y == "yes"), ValueError, "labels"),
        ((X, y, weights, offset), ValueError, "offset"),
        (X, TypeError, r"\(X, y\)"),
        (partial(np.load, "no such file"), RuntimeError, "FileNotFoundError"),
        (lambda: (X.assign(age=X.age + next(seeds)), y), ValueError, "same rows"),
    ]:
        with pytest.raises(error, match=rf"shards\[1\].*{message}"):
            blr.fit_shards([(X, y), shard], likelihood="logistic")


def test_what_makes_no_sense_is_refused():
    X, y = simulate(0)
    for shards, options, message in [
        ([], {}, "at least one"),
        ([(X, y | True)], {}, "only one class"),
        ([(X, 1 * y), (X, 2 * y)], {}, "two classes"),
        ([(X, y)], dict(likelihood="softmax"), "merge"),
        ([(X, y)], dict(executor=4), "executor"),
        ([(X, y)], dict(rounds=0), "rounds"),
        ([(X, y)], dict(noise_precision=1.0), "no meaning"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            blr.fit_shards(shards, **dict(likelihood="logistic") | options)


def test_a_dask_cluster_survives_the_loss_of_a_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    parts, caller = [simulate(seed) for seed in range(4)], os.getpid()
    for k, (X, y) in enumerate(parts):
        np.savez(tmp_path / f"{k}.npz", X=X, y=y)

    def load(k):
        assert os.getpid() != caller
        with open(tmp_path / f"{k}.log", "a") as log:
            print(os.getpid(), file=log)
        if k == 2 and len((tmp_path / "2.log").read_text().split()) == 4:  # in the second round
            os.kill(os.getpid(), signal.SIGTERM)
        with np.load(tmp_path / f"{k}.npz") as file:
            return file["X"], file["y"]

    small = dict(n_workers=2, threads_per_worker=1, memory_limit="1GB", local_directory=tmp_path)
    private = dict(host="127.0.0.1", dashboard_address=None, silence_logs=50)
    quiet = dict(scheduler_kwargs=dict(dashboard=False, dashboard_address="127.0.0.1:0"))
    with (
        distributed.LocalCluster(**small, **private, **quiet) as cluster,
        distributed.Client(cluster) as client,
    ):
        shards = [partial(load, k) for k in range(4)]
        found = blr.fit_shards(shards, executor=client.get_executor(), **FIXED)
    alone = blr.fit_shards(parts, **FIXED)
    np.testing.assert_allclose(found.history, alone.history, rtol=1e-12)
    pids = (tmp_path / "2.log").read_text().split()
    assert pids[3] not in pids[4:] and len(pids) > len(found.history) + 2  # It was run again.
    X, y = map(np.concatenate, zip(*parts, strict=True))
    assert_same(found, blr.fit(X, y, **FIXED))
