"""A side condition never makes a truth false, and a small term never hides a slip."""

import numpy as np
import pytest

import blr_ref as blr

G = np.array([0.5, 2.0])
Q = blr.equations.around(blr.Gaussian([0.7], precision=2.5))


def check(text, symbols=None):
    return blr.check_equations(f"$${text}$$", symbols)


@pytest.mark.parametrize(
    "text, right, wrong, symbols",
    [
        (r"\beta^2 < @ \quad \text{for } 0<\beta<1", r"\beta", r"\beta^3", {}),
        (r"\log(1+x) \le @, \quad x > -1", "x", "x/2", {}),
        (r"x>0 \implies |x| = @", "x", "-x", {}),
        (r"ab<0 \Rightarrow |ab| = @", "-ab", "ab", {}),
        (r"|x| = @ \quad \forall x < 0", "-x", "x", {}),
        (r"|x| = @ \quad (x \ge 0)", "x", "-x", {}),
        (r"\sqrt{x^2} = @ \text{ if } x > 0", "x", "-x", {"x": 2.0}),
        (r"t^2 \ge @, \quad t=0,1,\ldots,T", "t", "t^3", {}),
        (r"a + b = @, \quad t=1,\dots,T", "b + a", "b", {}),
        (r"\beta^2 \le @, \quad \beta\in[0,1)", r"\beta", r"\beta^3", {}),
        (r"\mathbb{E}_{\epsilon\sim\mathcal N(0,1)}[\epsilon^2] = @", "1", "2", {}),
        (r"\mathbb{E}_{z\sim\mathcal N(1,4)}[z^2] = @", "5", "17", {}),
        (r"\nabla_{\sigma^2}\mathbb{E}_q[\theta^2] = @", "1", r"2\sigma", Q),
        (r"\max_i g_i = @", "2", "0.5", {"g": G, "range_i": 2, "i": 1}),
        (r"\underbrace{a+b}_{\text{old}} = @", "b+a", "b", {}),
        (r"s + \epsilon \approx @", "s", "2s", {"s": 1.0, "epsilon": 1e-4}),
    ],
)
def test_the_truth_passes_and_its_slip_is_false(text, right, wrong, symbols):
    assert str(check(text.replace("@", right), symbols)) == "1 checked, 0 not checked"
    with pytest.raises(AssertionError):
        check(text.replace("@", wrong), symbols)


@pytest.mark.parametrize(
    "text, symbols, message",
    [
        (r"x^2 = x, \quad x \in \{0, 1\}", {}, "cannot meet its condition"),
        (r"2x = 4 \implies x^2 = 4", {}, "cannot meet its condition"),
        (r"|x| = x \text{ for } x > 0", {"x": -1.0}, "break its condition"),
        (r"\lim_{t\to\infty} 2^{-t} = 0", {}, "lim is not read"),
        (r"\sum_{i=1}^\infty 2^{-i} = 1", {}, "infinite sum is not read"),
        (r"1 + \cdots + n = n(n+1)/2", {}, "dots is not read"),
        (r"1 = 2\beta_1 g", {"beta1": 0.5, "g": G}, "If `beta1` means beta_1"),
    ],
)
def test_what_cannot_be_tested_is_refused_with_its_cause(text, symbols, message):
    with pytest.raises(ValueError, match=message):
        check(text, symbols)


@pytest.mark.parametrize("sign, eta", [(r"\approx", 1e-3), ("=", 1e-7), (r"\gets", 1e-7)])
def test_a_small_step_of_the_wrong_sign_does_not_pass(sign, eta):
    x = np.array([1.2, -0.8])
    symbols = {"x": x, "g": G, "eta": eta, "y": x - eta * G, "after": {"y": x - eta * G}}
    assert check(rf"y {sign} x - \eta g", symbols).n_checked == 1
    with pytest.raises(ValueError, match="bind larger values"):
        check(rf"y {sign} x + \eta g", symbols)
