"""The laws of `check_loss`: each derivative against differences of what it differentiates."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from .._base import checks
from .._base.matrices import as_matrix, split
from .._base.types import Array
from ..layers.base import Layer, Weights
from ..layers.network import Network
from ..problems.activations import Activation
from ..problems.likelihoods import Likelihood
from ..problems.loss import Loss
from ..problems.mlp import MLP
from ..problems.model import Model
from ..problems.risk import Risk

Law = tuple[str, float, float]  # its name, the error, and the error allowed
SMOOTH = 1e-5  # allowed by finite differences
_Map = Callable[[Array], Array | float]
_Errors = Iterator[tuple[str, float]]


def loss_laws(loss: Loss, theta: Array) -> Iterator[Law]:
    exempt: set[str] = set()
    if isinstance(loss, Risk):
        yield from _faults(loss, theta)
        if not isinstance(loss.likelihood, str):  # It may rightly bend downward, or have no bend.
            exempt = {"gauss_newton"} if loss.likelihood.has_bend else {"gauss_newton", "hessian"}

    def applies(name: str) -> bool:
        return name in loss.overridden() or (loss.data_term.supplies(name) and name not in exempt)

    gradient = loss.gradient(theta)
    yield "gradient = ∇value", _error(gradient, loss.value, theta), SMOOTH
    if applies("hessian"):
        yield "hessian = ∇gradient", _error(loss.hessian(theta), loss.gradient, theta), SMOOTH
    if applies("gauss_newton"):
        eigenvalues = np.linalg.eigvalsh(loss.gauss_newton(theta))
        negative = max(0.0, -eigenvalues[0]) / (abs(eigenvalues).max() or 1.0)
        yield "gauss_newton has no negative eigenvalue", negative, 1e-10
    if applies("per_example_gradients"):
        rows = np.vstack([loss.per_example_gradients(theta), loss.prior.gradient(theta)])
        gap = abs(rows.sum(axis=0) - gradient).max() / (abs(rows).sum(axis=0).max() or 1.0)
        yield "per_example_gradients sum to the gradient", gap, 1e-8


def _faults(risk: Risk, theta: Array) -> Iterator[Law]:
    """The first law that each part breaks. Its later laws rest on that one, so prove nothing."""
    X, y = risk.examples.X, risk.examples.y
    parts = [_model_errors(risk.model, theta, X[:: 1 + len(X) // 500])]
    if not isinstance(risk.likelihood, str):
        parts.append(_likelihood_errors(risk.likelihood, risk.examples.forward(theta)[0], y))
    for errors in parts:
        yield from [(law, error, SMOOTH) for law, error in errors if not error <= SMOOTH][:1]


def _likelihood_errors(likelihood: Likelihood, f: Array, y: Array) -> _Errors:
    """Rows are independent, so we move one output of every row at once."""
    n, still = len(f), np.zeros(f[0].size)

    def value(shift: Array) -> Array:
        return likelihood.value(f + shift, y).reshape(n, -1).sum(axis=1)

    def slope(shift: Array) -> Array:
        return likelihood.slope(f + shift, y).reshape(n, -1)

    yield "the likelihood's slope = ∂value/∂f", _error(slope(still).T, value, still)
    if likelihood.has_bend:
        B = np.asarray(likelihood.bend(f, y))
        B = B if B.ndim == 3 else np.broadcast_to(B, f.shape).reshape(n, -1, 1) * np.eye(still.size)
        yield "the likelihood's bend = ∂²value/∂f²", _error(B.transpose(2, 0, 1), slope, still)


def _model_errors(model: Model, theta: Array, X: Array) -> _Errors:
    f, tape = model.forward(theta, X)
    if isinstance(model, Network):
        weights, x = split(theta, model.matrix_shapes), X[:8].reshape(-1, *model.input_shape)
        for name, layer, own, seen in model.stack.visits(weights, x):
            if not type(layer).__module__.startswith("blr_ref."):
                yield from _layer_errors(name, layer, own, seen)
    if isinstance(model, MLP) and not isinstance(model.activation, str):
        plain = MLP(model.sizes, activation=model.activation)  # whose tape we can read
        with suppress(ValueError):  # A subclass may lay out θ or X in its own way.
            for z in plain.forward(theta, X)[1][1]:
                yield from _activation_errors(model.activation, z)
    slopes = np.random.default_rng(0).normal(size=f.shape)
    g = model.backward(theta, tape, slopes.copy())
    error = _error(g, lambda theta: (slopes * model.forward(theta, X)[0]).sum(), theta)
    yield "the model's backward = ∇ Σ slopes · f", error

    def gap(other: Array) -> float:
        return float(abs(other - g).max() / (abs(g).max() or 1.0))

    by_rows = np.tensordot(slopes.reshape(len(f), -1), model.jacobian(theta, X), 2)
    yield "the model's jacobian = ∂f/∂θ, each row on its own", gap(by_rows)
    if model.is_linear:
        moved = 1.1 * theta + 0.1
        elsewhere = model.backward(moved, model.forward(moved, X)[1], slopes)
        yield "the model's is_linear holds", gap(elsewhere)


def _layer_errors(name: str, layer: Layer, weights: Weights, x: Array) -> _Errors:
    """Along a few random directions. Nudges take x off any kink, and the weights off 0 and 1."""
    rng = np.random.default_rng(0)
    x = x + 1e-3 * x.std() * rng.normal(size=x.shape) * (x != x.round()).any()
    weights = [W * rng.uniform(0.8, 1.2, W.shape) + 0.01 * (W == 0) for W in weights]
    y, tape = layer.forward(weights, x)
    dy = rng.normal(size=y.shape)
    dx, gradients = layer.backward(weights, tape, dy.copy())
    parts = [x, *weights]
    for k, G in enumerate([dx, *gradients]):
        ways = rng.normal(size=(3, *parts[k].shape)) / np.sqrt(parts[k].size)

        def moved(steps: Array, k: int = k, ways: Array = ways) -> float:
            new = [*parts[:k], parts[k] + np.tensordot(steps, ways, 1), *parts[k + 1 :]]
            return float(np.vdot(dy, layer.forward(new[1:], new[0])[0]))

        slopes = ways.reshape(3, -1) @ as_matrix(G).ravel()
        of = f"the gradient of weights[{k - 1}]" if k else "dx"
        if k or not name.startswith("layer 0") or "inside" in name:  # The first dx is never used.
            yield f"{name}: backward gives {of}", _error(slopes, moved, np.zeros(3))


def _activation_errors(sigma: Activation, z: Array) -> _Errors:
    a, still = sigma.value(z), np.zeros(1)

    def slope(shift: Array) -> Array:
        return sigma.slope(z + shift, sigma.value(z + shift)) * np.ones(z.shape)

    yield "the activation's slope = σ′", _error(slope(still), lambda h: sigma.value(z + h), still)
    if hasattr(sigma, "bend"):
        yield "the activation's bend = σ″", _error(sigma.bend(z, a), slope, still)


def _error(claimed: Array, f: _Map, x: Array) -> float:
    """No one step suits every scale, but a wrong derivative is wrong at all of them."""
    steps = np.outer([1e-2, 1e-4, 1e-6, 1e-8], np.maximum(abs(x), 1))
    found = np.array([differences(f, x, h) for h in steps])
    gaps, size = np.fmin.reduce(abs(claimed - found)), np.fmax(abs(claimed), abs(found[1]))
    floor = 1e-3 * size.max() + 1e-7 * abs(np.asarray(f(x))).max() + 1e-12
    return float((gaps / np.maximum(size, floor)).max())


def differences(f: _Map, x: Array, steps: Array) -> Array:
    """Central differences of fourth order, shortened where they would leave f's domain."""

    def along(e: Array, h: float) -> Array:
        for _ in range(20):
            with suppress(checks.DomainError):
                near, far = (np.subtract(f(x + t * e), f(x - t * e)) for t in (h, 2 * h))
                return (8 * near - far) / (12 * h)
            h /= 10
        raise AssertionError(f"cannot differentiate at {x}: every neighbour is outside the domain.")

    return np.array([along(e, h) for e, h in zip(np.eye(x.size), steps, strict=True)])
