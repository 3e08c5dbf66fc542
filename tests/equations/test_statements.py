"""The reader of equations accepts what is true, however it is spaced, and nothing else."""

import numpy as np
import pytest

import blr_ref as blr
from blr_ref.equations import around, grid, law
from blr_ref.equations.spelling import tokens
from tests.derivations import corrupt

M, X, Y = np.array([[2.0, 0.5], [0.5, 3.0]]), np.array([0.3, -1.2]), np.array([0.7, 0.4])
ALGEBRA = dict(S=M, x=X, y=Y, a=1.5, Id=np.eye(2), range_i=2, range_j=2, B=[2])
ONE = around(blr.Gaussian([0.4], precision=2.5)) | dict(
    ell=lambda theta: theta**4 + theta, grid_theta=grid(-6, 6), rho=0.05
)
TWO = around(blr.Gaussian(X, precision=M), 3) | dict(ell=lambda theta: (theta @ Y) ** 4)
TRUE = [
    (r"\frac12 + \tfrac a3 = 1, \qquad 10.5/a^2 a = \frac{28}{9}.", ALGEBRA),
    (r"x^\top S y = \sum_i \sum_j x_i S_{ij} y_j = \mathrm{tr}\big(S y x^\top\big)", ALGEBRA),
    (r"(S + xx^\top)^{-1} x = \frac{S^{-1} x}{1 + x^\top S^{-1} x}", ALGEBRA),
    (r"\sum_{i \notin B} x_i + \sum_{i \in B} x_i = \sum_{i=1}^{2} x_i", ALGEBRA),
    (r"\begin{pmatrix} 2 & 0.5 \\ 0.5 & 3 \end{pmatrix} = S^{1/2} S^{1/2}", ALGEBRA),
    (r"p = a + 1, \quad x \leftarrow p\, x", ALGEBRA | dict(after=dict(x=2.5 * X))),
    (r"f(z) = z^2 - z, \quad f'(a) = 2a - 1, \quad f(a)^2 = 0.5625", ALGEBRA),
    (r"\mathbb E_z[z^2] = 5", dict(law_z=law("z", [1.0, 3.0]))),
    (r"e^a = 1 + a + \frac{a^2}{2} + O(a^3)", dict(a=1e-3)),
    (r"\mathbb E_q[\ell''(\theta)] = -\int \ell'(\theta)\, \partial_\theta q\, \mathrm d\theta",
     ONE),
    (r"F^{-1} \nabla_\lambda \mathbb{E}_q[\ell] = \nabla_\mu \mathbb E[\ell]", ONE),
    (r"\frac{\partial A}{\partial \lambda_2} = m^2 + \frac1s, \quad \nabla^2 A = \mathrm{Cov}_q[T]",
     ONE),
    (r"\arg\min_m \big[3m + (m - 1)^2\big] = -\frac{\rho}{0.1}", ONE),
    (r"\nabla_\Sigma \mathbb E_q[\ell] = \tfrac12 S\, \mathbb E_q[(\theta - m) \nabla\ell^\top]",
     TWO),
    (r"\mathcal N(x \mid m, \Sigma) = q(x) = \sqrt{\det \frac{S}{2\pi}}", TWO | dict(x=X)),
]  # fmt: skip


def check(text, symbols):
    blr.check_equations(f"$${text}$$", symbols)


@pytest.mark.parametrize("text, symbols", TRUE, ids=range(len(TRUE)))
def test_a_true_statement_passes_and_each_wrong_sign_or_inverse_fails(text, symbols):
    check(text, symbols)
    check(text.replace(r"\,", " ").replace("=", "\n \\;=\\; "), symbols)
    for kind, _, wrong in corrupt.slips(tokens(text)):
        if kind != "factor":
            with pytest.raises((AssertionError, ValueError)):
                check(" ".join(wrong), symbols)


@pytest.mark.parametrize(
    "text, message",
    [
        (r"p = a + 1", "nothing checks"),
        (r"x \leftarrow a x", "nothing checks"),
        (r"a + 1", "needs an ="),
        (r"a \le 1", "is false"),
        (r"x = a", "shapes"),
        (r"\log(-a) = \log(-a)", "not finite"),
    ],
)
def test_what_says_nothing_or_is_false_fails(text, message):
    with pytest.raises((AssertionError, ValueError), match=message):
        check(text, ALGEBRA)
