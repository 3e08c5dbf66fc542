"""A saved posterior comes back exactly, or not at all."""

import datetime
import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from blr_ref import load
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
    with pytest.raises(ValueError, match="version 3, from a newer.*upgrade"):
        load(altered(path, {"version": 3, "likelihood": "unheard of"}))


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
