"""Symbols of page 40: the library's two passes. The reader differentiates the forward one."""

import numpy as np

import blr_ref as blr
from blr_ref.equations import Derived


def _layer(a, W, b):
    """A network of one layer, on one example."""
    theta = np.append(W, b)
    return blr.MLP([np.size(a), np.size(b)]).forward(theta, np.atleast_2d(a))[0].squeeze()[()]


def chain(rng):
    net, theta, x, y = blr.MLP([1, 1, 1]), np.array([0.7, -0.4, 1.6, 0.3]), 1.3, -0.6
    f, tape = net.forward(theta, np.array([[x]]))
    d_1, d_2 = (D.item() for D in net.backpropagate(tape, (f - y)[:, None]))
    return dict(zip(["w_1", "b_1", "w_2", "b_2"], theta, strict=True)) | dict(
        x=x,
        y=y,
        d_1=d_1,
        d_2=d_2,
        sigma=lambda z: np.tanh(z),
        z=Derived(lambda x, w_1, b_1: _layer(x, w_1, b_1)),
        a=Derived(lambda z: net.sigma.value(z)),
        f=Derived(lambda a, w_2, b_2: _layer(a, w_2, b_2)),
        ell=Derived(lambda f: -np.log(np.exp(-((f - y) ** 2) / 2))),
    )


def layer(rng):
    a, W, b = rng.normal(size=3), rng.normal(size=(3, 2)), rng.normal(size=2)
    return dict(a=a, W=W, b=b, i=3, j=2, range_i=3, range_j=2) | dict(
        z=Derived(lambda a, W, b: _layer(a, W, b)),
        ell=Derived(lambda z: np.sin(z).sum()),
        d=np.cos(_layer(a, W, b)),
    )


def matrices(rng):
    net, X = blr.MLP([2, 3, 2, 1]), rng.normal(size=(4, 2))
    theta = rng.normal(size=net.n_params)
    f, tape = net.forward(theta, X)
    (layers, Z, A), D = tape, net.backpropagate(tape, np.cos(f)[:, None])

    def loss(W_k, b_k):
        changed = theta.copy()
        W, b = net.layers(changed)[1]
        W[:], b[:] = W_k, b_k
        return np.sin(net.forward(changed, X)[0]).sum()

    return dict(k=2, A=A, Z=Z, D=D, W_k=layers[1][0], b_k=layers[1][1], range_n=4) | dict(
        ell=Derived(loss), sigma_p=lambda z: np.cosh(z) ** -2
    )
