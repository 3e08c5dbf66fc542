"""The identities in derivations/, proved with SymPy. Nothing here uses the library."""

from itertools import combinations, product

import sympy as sp

theta, m, l1, mu1, mu2 = sp.symbols("theta m lambda1 mu1 mu2", real=True)
v, rho = sp.symbols("v rho", positive=True)
l2 = sp.Symbol("lambda2", negative=True)

# One Gaussian, N(m, v), in its three sets of coordinates.
T = sp.Matrix([theta, theta**2])
LAMBDA, MU = sp.Matrix([l1, l2]), sp.Matrix([mu1, mu2])
IN_LAMBDA = {m: -l1 / (2 * l2), v: -1 / (2 * l2)}
IN_MU = {m: mu1, v: mu2 - mu1**2}
NATURAL = sp.Matrix([m / v, -1 / (2 * v)])
A = -(l1**2) / (4 * l2) - sp.log(-l2 / sp.pi) / 2
ENTROPY = sp.log(2 * sp.pi * sp.E * v) / 2
QUINTIC = sum(c * theta**k for k, c in enumerate(sp.symbols("c:6")))

# A Gaussian in two dimensions, with its minimal statistics.
X, MEAN = sp.Matrix(sp.symbols("x:2")), sp.Matrix(sp.symbols("m:2"))
PAIRS = [(0, 0), (1, 0), (1, 1)]


def symmetric(name):
    a, b, c = sp.symbols(f"{name}:3")
    return sp.Matrix([[a, b], [b, c]])


def vanishes(expression):
    return all(sp.simplify(entry) == 0 for entry in sp.Matrix([expression]))


def gradient(f, variables):
    return sp.Matrix([f]).jacobian(variables).T


def average(polynomial):
    """The mean under N(m, v), from the central moments (k − 1)!! v^(k/2)."""
    terms = sp.Poly(polynomial.subs(theta, m + theta), theta).terms()
    return sum(c * sp.factorial2(k - 1) * v ** (k // 2) for (k,), c in terms if k % 2 == 0)


def log_density(mean, variance):
    return -((theta - mean) ** 2) / (2 * variance) - sp.log(2 * sp.pi * variance) / 2


def kl_to(mean, variance):
    return average(log_density(m, v) - log_density(mean, variance))


def covariance_of_statistics():
    centred = T - T.applyfunc(average)
    return (centred * centred.T).applyfunc(average)


def test_log_partition_generates_the_moments():
    assert vanishes(sp.expand_log(log_density(m, v).subs(IN_LAMBDA) - (LAMBDA.dot(T) - A)))
    assert vanishes(gradient(A, LAMBDA) - T.applyfunc(average).subs(IN_LAMBDA))
    assert vanishes(sp.hessian(A, LAMBDA) - covariance_of_statistics().subs(IN_LAMBDA))


def test_fisher_is_the_curvature_of_kl():
    m0, v0 = sp.symbols("m0 v0", positive=True)
    kl = kl_to(m0, v0).subs(IN_LAMBDA)
    no_step = {m0: IN_LAMBDA[m], v0: IN_LAMBDA[v]}
    assert vanishes(gradient(kl, LAMBDA).subs(no_step))
    assert vanishes(sp.hessian(kl, LAMBDA).subs(no_step) - sp.hessian(A, LAMBDA))


def test_natural_gradient_is_the_gradient_in_mu():
    f = average(QUINTIC)
    in_lambda = gradient(f.subs(IN_LAMBDA), LAMBDA).subs(dict(zip(LAMBDA, NATURAL, strict=True)))
    in_mu = gradient(f.subs(IN_MU), MU).subs({mu1: m, mu2: m**2 + v})
    assert vanishes((covariance_of_statistics().inv() * in_lambda - in_mu).expand())
    score = T - T.applyfunc(average)
    assert vanishes(((score * QUINTIC).applyfunc(average) - in_lambda).expand())


def test_kl_gradient_in_mu_is_the_change_in_lambda():
    m0, v0 = sp.symbols("m0 v0", positive=True)
    change = NATURAL.subs(IN_MU) - NATURAL.subs({m: m0, v: v0})
    assert vanishes(gradient(kl_to(m0, v0).subs(IN_MU), MU) - change)


def test_entropy_gradient_is_minus_lambda():
    assert vanishes(ENTROPY + average(log_density(m, v)))
    assert vanishes(gradient(ENTROPY.subs(IN_MU), MU) + NATURAL.subs(IN_MU))


def test_gaussian_density_obeys_bonnet_and_price():
    """∇_m q = −∇_θ q and ∇_Σ q = ½∇²_θ q, from which both follow for any loss, by parts."""
    sigma, r = symmetric("s"), X - MEAN
    log_q = -(r.T * sigma.adjugate() * r)[0] / (2 * sigma.det()) - sp.log(sigma.det()) / 2
    score = gradient(log_q, X)
    assert vanishes((gradient(log_q, MEAN) + score).applyfunc(sp.cancel))
    hessian_over_q = sp.hessian(log_q, X) + score * score.T
    for i, j in PAIRS:
        copies = 1 if i == j else 2  # one symbol fills both places off the diagonal
        assert sp.cancel(log_q.diff(sigma[i, j]) - copies * hessian_over_q[i, j] / 2) == 0


def test_steins_form_is_the_expected_hessian():
    G = average(QUINTIC.diff(theta, 2))
    assert vanishes(average((theta - m) * QUINTIC.diff(theta)) / v - G)
    assert vanishes(average(QUINTIC).diff(v) - G / 2)


def test_fixed_gaussian_base_measure_cancels_the_entropy_gradient():
    lam, log_h = m / v, log_density(0, v)
    assert vanishes(log_density(m, v) - (log_h + lam * theta - v * lam**2 / 2))
    assert vanishes(-lam - average(log_h).diff(m))


def test_rule_for_a_diagonal_gaussian():
    objective = (average(QUINTIC) - ENTROPY).subs(IN_MU)
    new = NATURAL - rho * gradient(objective, MU).subs({mu1: m, mu2: m**2 + v})
    g, G = average(QUINTIC.diff(theta)), average(QUINTIC.diff(theta, 2))
    s = (1 - rho) / v + rho * G
    assert vanishes((new - sp.Matrix([s * m - rho * g, -s / 2])).expand())


def test_rule_for_a_full_gaussian():
    """To first order E[ℓ] is <g, m> + <G, Σ>/2, by Bonnet's and Price's theorems."""
    g, G, second_moment = sp.Matrix(sp.symbols("g:2")), symmetric("G"), symmetric("P")
    sigma = second_moment - MEAN * MEAN.T
    S = sigma.adjugate() / sigma.det()
    mu = [*MEAN, *(second_moment[pair] for pair in PAIRS)]
    objective = g.dot(MEAN) + (G * sigma).trace() / 2 - sp.log(sigma.det()) / 2

    def natural(shift, precision):
        return sp.Matrix([*shift, *(-precision[i, j] / (1 + (i == j)) for i, j in PAIRS)])

    new_S = (1 - rho) * S + rho * G
    stepped = natural(S * MEAN, S) - rho * gradient(objective, mu)
    assert vanishes((stepped - natural(new_S * MEAN - rho * g, new_S)).applyfunc(sp.cancel))


def test_fisher_blocks_of_a_full_gaussian():
    sigma = symmetric("s")
    P = sigma + MEAN * MEAN.T
    generating_function = sp.exp(X.dot(MEAN) + (X.T * sigma * X)[0] / 2)

    def moment(*indices):
        return generating_function.diff(*(X[i] for i in indices)).subs(dict.fromkeys(X, 0))

    for (i, j), (k, n) in product(PAIRS, repeat=2):
        third = MEAN[k] * sigma[i, n] + MEAN[n] * sigma[i, k]
        fourth = P[i, k] * P[j, n] + P[i, n] * P[j, k] - 2 * MEAN[i] * MEAN[j] * MEAN[k] * MEAN[n]
        assert sp.expand(moment(i, k, n) - moment(i) * moment(k, n) - third) == 0
        assert sp.expand(moment(i, j, k, n) - moment(i, j) * moment(k, n) - fourth) == 0


def test_positive_step_is_half_the_precision_plus_a_square():
    S, D = sp.symbols("S D", commutative=False)
    square = (S - rho * D) * S**-1 * (S - rho * D)
    assert sp.expand(S - rho * D + rho**2 / 2 * D * S**-1 * D - (S + square) / 2) == 0


def test_smoothing_damps_ripples_and_shifts_from_walls():
    """Completing the square leaves a constant times a Gaussian density, which integrates to 1."""
    a, k = sp.Symbol("a"), sp.Symbol("k", positive=True)
    exponent = a * m + a**2 * v / 2
    assert vanishes(a * theta + log_density(m, v) - exponent - log_density(m + a * v, v))
    ripple = sp.re(sp.exp(exponent.subs(a, sp.I * k)))
    assert vanishes(ripple - sp.exp(-(k**2) * v / 2) * sp.cos(k * m))
    assert vanishes(1 - sp.exp(exponent.subs(a, -k).subs(m, k * v / 2)))


def test_smoothing_widens_a_well():
    w = sp.Symbol("w", positive=True)
    smoothed = sp.log(w / sp.sqrt(w**2 + v)) - m**2 / (2 * (w**2 + v))
    density = log_density(m * w**2 / (w**2 + v), v * w**2 / (w**2 + v))
    integrand = -(theta**2) / (2 * w**2) + log_density(m, v)
    assert vanishes(sp.expand_log(integrand - smoothed - density))


def test_smoothing_adds_a_curvature_penalty():
    penalised = (QUINTIC + v * QUINTIC.diff(theta, 2) / 2).subs(theta, m)
    remainder = v**2 * QUINTIC.diff(theta, 4).subs(theta, m) / 8
    assert sp.expand(average(QUINTIC) - penalised - remainder) == 0


def over_batches(estimate, n, size):
    return sum(estimate(batch) for batch in combinations(range(n), size)) / sp.binomial(n, size)


def test_minibatch_gradient_is_unbiased():
    g = sp.symbols("g:5")
    assert vanishes(over_batches(lambda B: 5 * sum(g[i] for i in B) / 2, 5, 2) - sum(g))


def test_bias_of_the_sag_estimate():
    g, a = sp.symbols("g:5"), sp.symbols("a:5")
    mean = over_batches(lambda B: sum(a) + sum(g[i] - a[i] for i in B), 5, 2)
    assert vanishes(mean - sum(g) - (1 - sp.Rational(2, 5)) * (sum(a) - sum(g)))


def test_the_saga_estimate_is_unbiased():
    g, a = sp.symbols("g:5"), sp.symbols("a:5")
    mean = over_batches(lambda B: sum(a) + 5 * sum(g[i] - a[i] for i in B) / 2, 5, 2)
    assert vanishes(mean - sum(g))


def test_a_second_kl_term_gives_momentum():
    g, gamma, now, before = sp.symbols("g gamma now before", real=True)
    penalty = (1 + gamma) * kl_to(now, v) - gamma * kl_to(before, v)
    heavy_ball = now - rho * v * g + gamma * (now - before)
    assert vanishes((g * m + penalty / rho).diff(m).subs(m, heavy_ball))


def test_adam_is_a_heavy_ball_with_a_changing_scale():
    g, u, beta, c_old, c = sp.symbols("g u beta c_old c")
    last_move, move = -rho * u / c_old, -rho * (beta * u + (1 - beta) * g) / c
    assert vanishes(move + rho * (1 - beta) * g / c - beta * c_old / c * last_move)


def test_gradient_and_hessian_of_the_softmax_loss():
    f = sp.Matrix(sp.symbols("f:3", real=True))
    total = sum(f.applyfunc(sp.exp))
    loss, p = sp.log(total) - f[0], f.applyfunc(sp.exp) / total
    assert vanishes(gradient(loss, f) - p + sp.Matrix([1, 0, 0]))
    assert vanishes(sp.hessian(loss, f) - sp.diag(*p) + p * p.T)


def test_a_squared_mean_is_not_a_mean_square():
    g, w = sp.symbols("g:5"), sp.Rational(5 - 2, 2 * (5 - 1))
    mean = over_batches(lambda B: (5 * sum(g[i] for i in B) / 2) ** 2 / 5, 5, 2)
    assert sp.expand(mean - w * sum(x**2 for x in g) - (1 - w) * sum(g) ** 2 / 5) == 0


def test_ivons_precision_is_a_sum_of_squares():
    s, h = sp.symbols("s h")
    proposed = (1 - rho) * s + rho * h
    assert vanishes(proposed + rho**2 * (s - h) ** 2 / (2 * s) - (s + proposed**2 / s) / 2)


def test_natural_gradient_in_the_mean_and_standard_deviation():
    sigma, tau = sp.symbols("sigma tau", positive=True)
    score = gradient(log_density(m, sigma**2), [m, sigma])
    fisher = (score * score.T).applyfunc(average).subs(v, sigma**2).applyfunc(sp.simplify)
    assert vanishes(fisher - sp.diag(1, 2) / sigma**2)

    objective = (average(QUINTIC) - tau * ENTROPY).subs(v, sigma**2)
    direction = -fisher.inv() * gradient(objective, [m, sigma])
    g, G = (average(QUINTIC.diff(theta, k)).subs(v, sigma**2) for k in (1, 2))
    assert sp.expand(direction[0] + sigma**2 * g) == 0
    assert sp.expand((sigma**-2).diff(sigma) * direction[1] - (G - tau / sigma**2)) == 0
