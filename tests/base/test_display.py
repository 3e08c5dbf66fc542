"""What a notebook shows of a family, a result and a posterior."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import blr_ref as blr

NORMAL = blr.Gaussian([1.5, -2.5], precision=[[4.0, 0.0], [0.0, 16.0]])
HOSTILE = "<b>$a$ & b</b>"


def words(value):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", value._repr_html_())).split())


@pytest.mark.parametrize(
    ("q", "expected"),
    [
        (NORMAL, "mean 1.5 -2.5 std 0.5 0.25 precision 4 0 0 16"),
        (blr.DiagonalGaussian([1.0], precision=4.0), "mean 1 std 0.5 precision 4"),
        (blr.FixedGaussian([1.0], precision=4.0), "mean 1 std 0.5 precision 4"),
        (blr.Bernoulli([0.25]), "probs 0.25 logits -1.099"),
        (blr.Categorical([0.25, 0.75]), "probs 0.25 0.75"),
        (blr.Gamma(3.0, 2.0), "mean 1.5 shape 3 rate 2"),
        (blr.Beta(1.0, 3.0), "mean 0.25 a 1 b 3"),
        (blr.Dirichlet([1.0, 3.0]), "mean 0.25 0.75 concentration 1 3"),
        (blr.NormalWishart([0.0], kappa=2.0, scale=[[1.0]], dof=3.0), "kappa 2 scale 1 dof 3"),
        (blr.Product(NORMAL, blr.Gamma(3.0, 2.0)), "Gamma mean 1.5 shape 3 rate 2"),
        (blr.Mixture([NORMAL, NORMAL], [0.25, 0.75]), "0 16 weights 0.25 0.75"),
        (blr.Uniform([4.0]), "mean 2 upper 4"),
    ],
)
def test_every_family_shows_its_name_and_parameters(q, expected):
    assert words(q).startswith(type(q).__name__) and expected in words(q)


def test_an_own_family_shows_its_own_arguments_as_text():
    class Labelled(blr.Gamma):
        def __init__(self, label, unkept):
            super().__init__(1.0, unkept)
            self.label = label

    assert words(Labelled(HOSTILE, 2.0)) == f"Labelled mean 0.5 label {HOSTILE}"


def test_large_families_are_cut_and_say_so():
    wide = blr.DiagonalGaussian(np.zeros(10**5), precision=1.0)
    dense = blr.Gaussian(np.zeros(1001), precision=np.eye(1001))
    assert "(100000,)" in words(wide) and "(1001, 1001)" in words(dense)
    assert "std" not in words(dense) and len(words(dense)) < 300
    assert "50 in all" in words(blr.Mixture([NORMAL] * 50))


def test_a_result_evaluates_the_loss_at_its_two_ends_only():
    calls = []
    loss = blr.Loss(lambda t: calls.append(t) or t @ t / 2, lambda t: t)
    result = blr.algorithms.gradient_descent(loss, [8.0], steps=3, rho=0.5)
    calls.clear()
    assert "gradient_descent loss at step 0 32 loss at step 3 0.5 q" in words(result)
    assert len(calls) == 2


def test_a_posterior_shows_its_summary_cut_with_names_as_text():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(80, 30)), columns=[HOSTILE, *(f"x{j}" for j in range(29))])
    posterior = blr.fit(X, rng.normal(size=80), likelihood="squared")
    shown, (low, high) = words(posterior), posterior.intervals()
    assert f"{HOSTILE} {posterior.coefficients[0]:.4g}" in shown
    assert "11 more rows intercept" in shown and f"{low[-1]:.4g} {high[-1]:.4g}" in shown
