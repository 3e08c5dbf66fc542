"""LaTeX as people type it. Every formula is true, and becomes false when a side is changed."""

import numpy as np
import pytest

import blr_ref as blr

S, M = np.array([[2.0, 0.5], [0.5, 3.0]]), np.array([3.0, -4.0])
Q, P = blr.Gaussian([0.5], precision=4.0), blr.Gaussian([1.5], precision=4.0)
SYMBOLS = dict(S=S, Sigma=S, m=M, mu=M, A=[[1, 2], [0, 1]], q=Q, p=P, f=lambda x: x**3)

BY_VALUE = {
    "5": r"""\operatorname{tr}(S) ; \text{tr}(S) ; \mathrm{Tr}\left[S\right] ; \Tr S ; {\rm tr}\,S
        ; \mathop{\mathrm{tr}}\nolimits S ; \textrm{trace}\bigl(\mathbf{S}\bigr) ; \|m\| ; ||m||_2
        ; \left\|\bm{m}\right\| ; \lVert\boldsymbol\mu\rVert ; \norm{\vec m} ; \sqrt[3]{125}
        ; \max(1, 5, 2) ; \log_2 32 ; |m_1| + |-2| ; \big| |m_2| - 9 \big| ; 2 × 3 − 1 ; \|μ\|""",
    "5.75": r"|\Sigma| ; \det\Sigma ; \left|\boldsymbol{\Sigma}\right| ; e^{\ln|S|} ; \abs{S}",
    "25": r"""m^T m ; m^{T}m ; m^\top m ; m^\intercal m ; m^{\mathsf T} m ; m^\mathrm{T} m
        ; {m}^{\!\top}\!m ; \mathbf m^\mathbf{T} \mathbf m ; m^{\text{T}} m ; m^{\rm T} m
        ; \|m\|^2_2 ; \|m\|_2^2 ; \left< m, m \right> ; \sum\limits_{i=1}^2 m_i^2 ; {\bf m}^T m
        ; \sum_{i=1}^{2} m^2_i ; m^T A^{-T} A^T m ; m^T I m
        ; m^T S^{-1} \nabla_m \frac12 m^T S m ; \text{tr}(m m^T)""",
    "54": r"\|m\|_S^2 ; m^T \mathbf{S^{-1}} S^2 m ; 6 \|A\|_F^2 + 18 ; 3! \cdot 9 ; 9\binom42",
    "0.5": r"""\dfrac12 ; \tfrac{1}{2} ; .5 ; \nicefrac12 ; \mathbb{E}_{x \sim q}[x]
        ; \mathbb E_{q(z)}\left\{ z \right\} ; \int_0^1 x \, dx ; \sqrt\frac14
        ; \int_0^\infty e^{-2x} \mathrm{d}x ; \boxed{\textcolor{red}{1/2}} ; \sin 0.5\pi / 2
        ; \underset{m_0}{\operatorname{argmin}}\; m_0^2 - m_0""",
    "2": r"""\mathrm{KL}(q \| p) ; D_{KL}(q || p) ; D_\text{KL}\left(q \,\middle\|\, p\right)
        ; \operatorname{KL}[q \parallel p] ; f^\prime(1) - 1 ; f^2(2) / 32
        ; \left.\frac{d x^2}{dx}\right|_{x=1} ; \nabla_x f(x_t) - 1""",
}
IDENTITIES = [
    r"(a + b)^2 = a^2 + 2ab + b^2",
    r"\ln(xy) = \ln x + \ln y",
    r"\sin 2x = 2 \sin x \cos x",
    r"\alpha(1 - \alpha) = \alpha - \alpha^2",
    r"\frac{N}{M} \cdot M = N",
    r"\sum_{i=1}^n i = \frac{n(n + 1)}{2}",
    r"\sum_{k=0}^{t-1} \beta_1^k = \frac{1 - \beta_1^t}{1 - \beta_1}",
    r"\frac{\mathrm d}{\mathrm dx} \tanh x = 1 - \tanh^2 x",
    r"\frac{\partial^2}{\partial x^2} x^3 = 6x",
    r"\frac{\partial^2 (x^2 y)}{\partial x \partial y} = 2x",
    r"\int_0^a x\,dx = a^2/2",
    r"\sqrt{2\pi\sigma^2} = \sigma\sqrt{2\pi}",
    r"x = \log e^x",
    r"\frac{d}{dx} x \log x = \log x + 1",
    r"x * y = yx",
    r"|a||b| = |ab|",
    r"(1-\rho) s_t + \rho h = s_t - \rho (s_t - h)",
    r"g(x) := a x^2, \quad g(2) = 4a",
    r"\theta^{(t)} \theta^{(t)} = \theta_t^2",
    r"a + a &= 3a \nonumber \\[2pt] &\quad - a",
]


@pytest.mark.parametrize(
    "formula, value", [(f.strip(), v) for v, text in BY_VALUE.items() for f in text.split(" ; ")]
)
def test_a_spelling_has_its_value(formula, value):
    symbols = SYMBOLS | {"m_0": 0.1, "x_t": 1.0}
    assert blr.check_equations(rf"\[ {formula} = {value} \,. \]", symbols).n_checked == 1
    with pytest.raises(AssertionError):
        blr.check_equations(rf"\[ {formula} = {value} + 0.01 \]", symbols)


@pytest.mark.parametrize("identity", IDENTITIES)
def test_a_scalar_identity_needs_no_bindings(identity):
    assert blr.check_equations(f"$${identity}$$").n_checked == 1
    with pytest.raises(AssertionError, match="so drawn"):
        blr.check_equations(f"$${identity} + 0.01$$")


@pytest.mark.parametrize(
    "claim", [r"\sqrt{x^2} = x", r"x^2 \le x", r"x^2 \le 50", "1 < 1", "x = 2x"]
)
def test_what_holds_only_for_some_numbers_is_false(claim):
    with pytest.raises(AssertionError):
        blr.check_equations(f"$${claim}$$")


@pytest.mark.parametrize(
    "claim, message",
    [
        ("AB = BA", "unbound symbols: A, B"),
        (r"\mathbf a \mathbf b = \mathbf b \mathbf a", "unbound symbols: a, b"),
        ("x y^T = y x^T", "unbound symbols: x, y"),
        ("f(x + y) = f(x) + f(y)", "unbound symbols: f, x, y"),
        (r"\sum_{i=1}^3 x_i = 3 x_i", "unbound symbols: x"),
        (r"\mathbb E_q[x^2] = \mathbb E_q[x]^2", "unbound symbols: q"),
        (r"\foo x = x \foo", "unbound symbols: foo"),
        (r"\sin x \approx x", "unbound symbols: x"),
        ("y = 2x", "unbound symbols: y, x"),
        (r"m \gets m - \rho g", "unbound symbols: m, rho, g"),
        ("10^{400} = 10^{500}", "not finite"),
        (r"1 \ne 1", "cannot test"),
        (r"\sin^{-1} 1 = 1", "inverse"),
        ("(1 + 2 = 3", "brackets"),
    ],
)
def test_what_cannot_be_tested_is_refused(claim, message):
    with pytest.raises(ValueError, match=message):
        blr.check_equations(f"$${claim}$$")


@pytest.mark.parametrize(
    "ambiguous, meanings",
    [
        (r"m \cdot m", [r"m^\top m", r"m \odot m"]),
        (r"m \cdot 2 m", [r"2 m^\top \cdot m", r"2 \cdot m \odot m"]),
        (r"S m \cdot m", [r"m^\top S m", r"(S \cdot m) \odot m"]),
        (r"\text{tr} S^{-1} S", [r"\tr(S^{-1} S)", r"\tr(S^{-1}) S"]),
        (r"\tr S \cdot S", [r"\tr(S \cdot S)", r"\tr(S) \cdot S"]),
        (r"\det S A", [r"\det S \cdot \det A", r"A \det S"]),
        (r"\log xy", [r"\log(xy)", r"\log x \cdot y"]),
        (r"1/2 \cdot x", [r"\frac12 \cdot x", r"1/(2 \cdot x)"]),
        ("1/2 x", ["(1/2) x", "1/(2x)"]),
        (r"\tr (S + A) S", [r"\tr((S + A) S)", r"S \tr(S + A)"]),
        (r"\log \frac12 x", [r"\log(\frac12 x)", r"x \log \frac12"]),
        ("1e-3", ["10^{-3}", "e - 3"]),
        ("2.5E+3", [r"2.5 \cdot 10^3"]),
        (r"2\mathrm{e}{-3}", [r"2 \cdot 10^{-3}", r"2 \cdot e - 3"]),
        (r"1\text{e-3}", ["0.001", "1"]),
    ],
)
def test_an_ambiguous_spelling_is_refused_and_its_meanings_can_be_written(ambiguous, meanings):
    symbols = SYMBOLS | {"x": 1.7, "y": 0.6}
    for meaning in meanings:
        with pytest.raises(ValueError, match="ambiguous"):
            blr.check_equations(f"$${meaning} = {ambiguous}$$", symbols)
        assert blr.check_equations(f"$${meaning} = {meaning}$$", symbols).n_checked == 1


def test_rows_and_quantifiers_end_a_statement():
    text = (
        r"\begin{align} a + a &= 2a \quad \forall a \\ -b &= 0 - b \text{ for all } b \end{align}"
    )
    assert blr.check_equations(text).n_checked == 2


def test_bold_is_plain_unless_bound_apart():
    assert blr.check_equations(r"$$\bm S = \mathbf{S} = S$$", {"S": S}).n_checked == 1
    assert blr.check_equations(r"$$\bm S = 2S$$", {"S": S, r"\mathbf{S}": 2 * S}).n_checked == 1


def test_an_update_is_compared_with_the_code():
    text, symbols = r"$$m_{t+1} \gets \lambda m_t$$", {"m_t": M, "lambda": 2}
    assert blr.check_equations(text, symbols | {"m_{t+1}": 2 * M}).n_checked == 1
    with pytest.raises(AssertionError, match=r"left: +\[ *9\. +-12\.\]\n +right: \[ *6\. +-8\.\]"):
        blr.check_equations(text, symbols | {"m_next": 3 * M})
