"""A `Risk` reads labels as `fit` does."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import blr_ref as blr

X = np.random.default_rng(0).normal(size=(12, 2))
CODES = np.array([2, 0, 1, 1, 0, 2, 2, 0, 1, 0, 0, 1])
WORDS = np.array(["ant", "bee", "cat"])
FORMS = {
    "array": lambda codes: WORDS[codes],
    "list": lambda codes: WORDS[codes].tolist(),
    "column": lambda codes: WORDS[codes, None],
    "pandas": lambda codes: pd.Series(WORDS[codes]),
    "categorical": lambda codes: pd.Series(pd.Categorical(WORDS[codes], WORDS[::-1])),
    "categorical numbers": lambda codes: pd.Series(10 * codes + 5, dtype="category"),
    "categorical codes": lambda codes: pd.Series(codes, dtype="category"),
    "polars": lambda codes: pl.Series(WORDS[codes].tolist(), dtype=pl.Categorical),
    "numbers": lambda codes: codes,
}


def risk(y, likelihood="logistic", outputs=1, **more):
    return blr.Risk(blr.Linear(2, outputs), X, y, likelihood=likelihood, **more)


def assert_same_loss(ours, theirs):
    theta = ours.model.init(0) + 0.3
    assert ours.value(theta) == theirs.value(theta)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(("likelihood", "K"), [("logistic", 1), ("probit", 1), ("softmax", 3)])
def test_labels_take_the_order_that_fit_gives_them(form, likelihood, K):
    codes = CODES % max(K, 2)
    ours = risk(form(codes), likelihood, K)
    assert_same_loss(ours, risk(codes, likelihood, K))
    fitted = blr.fit(X, form(codes), likelihood=likelihood, method="laplace")
    assert ours.classes.tolist() == fitted.classes.tolist()
    assert next(blr.minibatches(ours, 1, rng=0)).classes is ours.classes


@pytest.mark.parametrize(
    ("y", "classes"),
    [(CODES > 5, [False, True]), (np.ones(12), [0, 1]), (-np.ones(12), [-1, 1])],
)
def test_codes_name_both_classes_though_one_be_absent(y, classes):
    assert repr(risk(y).classes.tolist()) == repr(classes)


def test_amounts_have_no_classes():
    assert risk(CODES, "poisson").classes is None


def test_declared_classes_serve_rows_that_lack_some():
    ours = risk(WORDS[CODES % 2 + 1], "softmax", 3, classes=["cat", "ant", "bee"])
    assert_same_loss(ours, risk(CODES % 2 + 1, "softmax", 3))
    assert_same_loss(risk(CODES % 2 + 1, classes=[1, 2]), risk(CODES % 2))


def test_a_row_of_weight_zero_brings_no_class():
    ours = risk(WORDS[CODES], weight=CODES != 0)
    assert ours.classes.tolist() == ["bee", "cat"]
    assert_same_loss(ours, risk(CODES == 2, weight=CODES != 0))


@pytest.mark.parametrize(
    ("arguments", "more", "said"),
    [
        ((WORDS[CODES],), {}, "needs two classes, but y holds 3"),
        ((WORDS[0 * CODES],), {}, r"only one class, 'ant'.*classes=\[...\]"),
        ((WORDS[CODES], "softmax", 4), {}, "must have 3 outputs, and not 4"),
        ((WORDS[CODES], "softmax", 1), {}, "must have 3 outputs, and not 1"),
        ((WORDS[CODES % 2], "logistic", 2), {}, "must have 1 output, and not 2"),
        (([None, *WORDS[CODES[1:] % 2]],), {}, "y has a missing value"),
        ((WORDS[CODES],), {"classes": ["ant", "bee"]}, "y holds the class 'cat'"),
        ((CODES, "poisson"), {"classes": [0, 1]}, "has no classes"),
    ],
)
def test_bad_labels_are_refused(arguments, more, said):
    with pytest.raises(ValueError, match=said):
        risk(*arguments, **more)
