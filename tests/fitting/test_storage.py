"""A saved posterior comes back exactly, or not at all."""

import datetime
import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from blr_ref import fit, load
from tests.fitting.by_hand import LIKELIHOODS, X, posterior

FORMAT_1 = Path(__file__).with_name("format-1.blr")  # Never regenerate it: users have such files.


@pytest.fixture
def path(tmp_path):
    return tmp_path / "posterior"


def altered(path, header=(), **arrays):
    with zipfile.ZipFile(FORMAT_1) as old, zipfile.ZipFile(path, "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        members["header.json"] = json.dumps(json.loads(members["header.json"]) | dict(header))
        for name, values in arrays.items():
            np.save(buffer := io.BytesIO(), values)
            members[f"{name}.npy"] = buffer.getvalue()
        for name, contents in members.items():
            new.writestr(name, contents)
    return path


@pytest.mark.parametrize("family, hidden", [("full", ()), ("diagonal", ()), ("full", (3,))])
@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_the_round_trip_is_exact(likelihood, family, hidden, path):
    before = posterior(likelihood, family, hidden)
    before.save(str(path))
    assert list(path.parent.iterdir()) == [path]
    after, contents = load(path), path.read_bytes()
    assert type(after.q) is type(before.q) and after.summary() == before.summary()
    assert_array_equal(after.q.natural_params, before.q.natural_params)
    assert_array_equal(after.predict(X, interval=0.9), before.predict(X, interval=0.9))
    after.save(path)
    assert path.read_bytes() == contents


@pytest.mark.parametrize("pair", [("né", "是"), (False, True), (-1, 2**60 + 1), (0.1, 0.2)])
def test_labels_keep_their_type(pair, path):
    posterior("logistic", y=np.array(pair * 6, dtype=object)).save(path)
    assert repr(load(path).classes.tolist()) == repr(list(pair))


def test_labels_that_would_need_pickle_are_refused(path):
    with pytest.raises(TypeError, match="date cannot be saved"):
        posterior("logistic", y=[datetime.date(2020, 1, day) for day in (1, 2)] * 6).save(path)


def test_a_format_1_file_still_loads():
    p = load(FORMAT_1)
    assert p.feature_names == ("age", "dose") and p.classes.tolist() == ["no", "yes"]
    assert (p.likelihood, p.elbo, p.converged) == ("logistic", -2.5, True)
    assert_array_equal(p.q.precision, [[4, 1, 0], [1, 3, 0], [0, 0, 2]])
    assert_allclose(p.coefficients, [0.1, -4, 4.5])
    assert p.predict_label([[40, 1], [40, 3]]).tolist() == ["yes", "no"]


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        posterior("squared").save(path)
    assert path.read_bytes() == b"old" and list(path.parent.iterdir()) == [path]


def test_a_wrong_path_is_named(path):
    with pytest.raises(FileNotFoundError, match="posterior.inner'"):
        posterior("squared").save(path / "inner")
    with pytest.raises(ValueError, match="regular file"):
        posterior("squared").save(path.parent)
    with pytest.raises(FileNotFoundError):
        load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    with pytest.raises(ValueError, match="version 4, from a newer.*upgrade"):
        load(altered(path, {"version": 4, "likelihood": "unheard of"}))


@pytest.mark.parametrize(
    "header, arrays",
    [
        ({"format": "other"}, {}),
        ({"sizes": [3, 1]}, {}),
        ({"likelihood": "softmax"}, {}),
        ({"feature_names": ["age"]}, {}),
        ({"y_scale": 0}, {}),
        ({}, {"precision": -np.eye(3)}),
        ({}, {"mean": [0, np.nan, 0]}),
        ({}, {"x_scale": [1.0, 0.0]}),
        ({}, {"classes": np.array(["no", "yes"], dtype=object)}),  # would be unpickled
    ],
)
def test_parts_that_do_not_fit_are_refused(header, arrays, path):
    with pytest.raises(ValueError, match="posterior is damaged"):
        load(altered(path, header, **arrays))


def test_a_cut_file_is_refused(path):
    contents = FORMAT_1.read_bytes()
    for length in range(0, len(contents), 37):
        path.write_bytes(contents[:length])
        with pytest.raises(ValueError, match="damaged"):
            load(path)


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    contents, expected = FORMAT_1.read_bytes(), load(FORMAT_1).summary()
    for place in range(0, len(contents), 7):
        damaged = bytearray(contents)
        damaged[place] ^= 1 << place % 8
        path.write_bytes(damaged)
        try:
            assert load(path).summary() == expected
        except ValueError as error:
            assert "damaged" in str(error)


def patients():
    r = np.random.default_rng(0)
    table = pd.DataFrame({"age": r.uniform(20, 70, 200), "dx": r.choice(["a", "b"], 200)})
    return table, 3 * table["age"].to_numpy() + 10 * r.normal(size=200)


@pytest.mark.parametrize("level", ["rare", "0 comes first"])
def test_a_row_with_a_level_to_itself_is_not_given_away(level, path):
    table, y = patients()
    table.loc[7, "dx"] = level
    p = fit(table, y, likelihood="squared")
    with pytest.raises(ValueError, match=rf"only one row has .?dx\[{level}\].*allow_lone_rows"):
        p.save(path)
    assert not path.exists()
    p.save(path, allow_lone_rows=True)
    assert_array_equal(load(path).coefficients, p.coefficients)


def test_a_row_that_is_left_alone_or_comes_alone_is_not_given_away(path):
    table, y = patients()
    table["flag"] = 1.0 * (np.arange(200) < 2)
    both = fit(table, y, likelihood="squared")
    both.save(path)
    rest = fit(table[2:], y[2:], likelihood="squared")
    for p in load(path).forget(table[:1], y[:1]), rest.update(table[:1], y[:1]):
        with pytest.raises(ValueError, match="only one row has .?flag = 1"):
            p.save(path)


def test_a_lone_class_is_not_given_away(path):
    table, _ = patients()
    with pytest.raises(ValueError, match="only one row has .?the class True"):
        fit(table, np.arange(200) == 3, likelihood="logistic").save(path)


@pytest.mark.parametrize("likelihood", ["squared", "logistic"])
def test_the_default_prior_is_stored_and_learned_again(likelihood, path):
    table, y = patients()
    y = y if likelihood == "squared" else y + 60 * np.cos(np.arange(200)) > 135
    before = fit(table[:120], y[:120], likelihood=likelihood)
    before.save(path)
    assert load(path).summary() == before.summary()
    a, b = (p.update(table[120:], y[120:]) for p in (load(path), before))
    assert_allclose(a.intervals(), b.intervals(), rtol=1e-6)
    assert a.prior_precision[0] != before.prior_precision[0]
