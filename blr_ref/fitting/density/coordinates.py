"""Between the user's named, bounded parameters x and one free vector θ.

x = low + eᶿ,   x = high − eᶿ,   or   x = low + (high − low) sigmoid(θ)

The entries of a vector may also constrain each other. They then follow from bounded ones u:

    ordered:  x = (u₁, u₁ + u₂, …), where u₂, … > 0;
    simplex:  x = (u, 1)/(1 + Σu), where u > 0.
"""

import math
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logsumexp

from ..._base import checks
from ..._base.tables import listing
from ..._base.types import Array

Parameters = Array | dict[str, Array]
JOINT = "simplex", "ordered", "positive_ordered"


class Coordinates:
    """The layout and bounds of the parameters. Its methods take a point, or a point a row."""

    def __init__(self, start: Any, bounds: Any, most: int) -> None:
        self.is_named = isinstance(start, Mapping)
        given = start if self.is_named else {"theta": start}
        parts = {name: checks.array(self._called("start", name), given[name]) for name in given}
        self.shapes = {name: part.shape for name, part in parts.items()}
        self.size = sum(part.size for part in parts.values())
        if self.size == 0:
            raise ValueError("start holds no parameters. Give a value for each, as in {'mu': 0.0}.")
        if self.size > most:
            raise ValueError(
                f"start holds {self.size:,} parameters, and a full Gaussian is offered for at most "
                f"{most}. Use blr.learn with a DiagonalGaussian, or blr.fit."
            )
        self.entries = tuple(
            f"{name}{list(index) if index else ''}"
            for name, shape in self.shapes.items()
            for index in np.ndindex(shape)
        )
        self.start = np.concatenate([part.ravel() for part in parts.values()])
        self.joint: list[tuple[str, slice]] = []  # each such vector's kind, and its place in x
        low, high = self._read_bounds(bounds)
        # The last entry of a simplex follows from the others.
        lasts = [at.stop - 1 for kind, at in self.joint if kind == "simplex"]
        self._is_free = ~np.isin(np.arange(self.size), lasts)
        self.low, self.high, self.size = (
            low[self._is_free],
            high[self._is_free],
            self.size - len(lasts),
        )
        self.names = tuple(compress(self.entries, self._is_free))
        self._check_start(low, high)
        self.is_between = np.isfinite(self.low) & np.isfinite(self.high)
        self.is_bounded = np.isfinite(self.low) | np.isfinite(self.high)

    @np.errstate(all="ignore")
    def free(self, x: Array) -> Array:
        """θ(x)."""
        u = x.copy()
        for kind, at in self.joint:
            v = x[..., at]
            u[..., at] = v / v[..., -1:] if kind == "simplex" else np.diff(v, prepend=0.0)
        u = u[..., self._is_free]
        above, below = np.log(u - self.low), np.log(self.high - u)
        return self._by_kind(above - below, above, below, u)

    @np.errstate(all="ignore")
    def bounded(self, theta: Array) -> Array:
        """x(θ). What rounds onto a bound becomes the nearest number inside it."""
        low, high, e = self.low, self.high, np.exp(theta)
        gap = (high - low) * expit(-np.abs(theta))  # to the nearer bound, which keeps the digits
        u = self._by_kind(np.where(theta < 0, low + gap, high - gap), low + e, high - e, theta)
        x = self._padded(np.where(np.isinf(u), u, u.clip(*np.nextafter([low, high], [high, low]))))
        for kind, at in self.joint:
            v = x[..., at]
            x[..., at] = v / v.sum(-1, keepdims=True) if kind == "simplex" else v.cumsum(-1)
        return x

    def log_jacobian(self, theta: Array) -> Array:
        """log |det dx/dθ|. A simplex of K entries adds K times the log of its last."""
        total = self._log_slopes(theta).sum(axis=-1)
        for kind, at in self.joint:
            if kind == "simplex":
                logs = self._padded(theta, 0.0)[..., at]
                total = total - logs.shape[-1] * logsumexp(logs, axis=-1)
        return np.asarray(total)

    def chain_rule(self, theta: Array, gradient: Array) -> Array:
        """The gradient in θ of log p(x(θ)) + log Jacobian, from that of log p in x."""
        in_u = gradient.copy()
        for kind, at in self.joint:
            g, x = gradient[..., at], self.bounded(theta)[..., at]
            if kind == "simplex":
                in_u[..., at] = (g - (g * x).sum(-1, keepdims=True) - x.shape[-1]) * x[..., -1:]
            else:
                in_u[..., at] = g[..., ::-1].cumsum(-1)[..., ::-1]
        pulled = in_u[..., self._is_free] * np.exp(self._log_slopes(theta))
        return self._by_kind(pulled - np.tanh(theta / 2), pulled + 1, 1 - pulled, pulled)

    def structured(self, x: Array) -> Parameters:
        """A copy of x in the structure of `start`, behind any leading axis."""
        parts, at = {}, 0
        for name, shape in self.shapes.items():
            part = x[..., at : (at := at + math.prod(shape))]
            parts[name] = part.reshape(x.shape[:-1] + shape).copy()[()]
        return parts if self.is_named else parts["theta"]

    def each(self, xs: Array) -> Iterable[Parameters]:
        """`structured` of each row, but quicker."""
        if not isinstance(parts := self.structured(xs), dict):
            return parts
        return (dict(zip(parts, row, strict=True)) for row in zip(*parts.values(), strict=True))

    def flat(self, parts: Any, leading: tuple[int, ...]) -> Array:
        """The reverse of `structured`, for what a user's gradient returns."""
        parts = parts if self.is_named else {"theta": parts}
        if not isinstance(parts, Mapping) or parts.keys() != self.shapes.keys():
            found = listing([*parts]) if isinstance(parts, Mapping) else type(parts).__name__
            raise ValueError(f"it must return a dict of {listing([*self.shapes])}, not {found}")
        columns = [
            shaped(self._called("its result", name), parts[name], leading + shape)
            for name, shape in self.shapes.items()
        ]
        return np.concatenate([column.reshape(*leading, -1) for column in columns], axis=-1)

    def described(self, x: Array) -> str:
        """One point, for a message."""
        parts = self.structured(x)
        named = parts if isinstance(parts, dict) else {"theta": parts}
        with np.printoptions(threshold=12, linewidth=999, formatter={"all": "{:.6g}".format}):
            shown = [f"{name}={np.array2string(np.asarray(v))}" for name, v in named.items()]
        return ", ".join(shown).replace("\n", "")

    def _log_slopes(self, theta: Array) -> Array:
        """log |du/dθ| for each coordinate."""
        between = np.log(self.high - self.low) + log_expit(theta) + log_expit(-theta)
        return self._by_kind(between, theta, theta, 0.0)

    def _padded(self, u: Array, last: float = 1.0) -> Array:
        """With a last entry for each simplex."""
        x = np.full((*u.shape[:-1], len(self.entries)), last)
        x[..., self._is_free] = u
        return x

    def _check_start(self, low: Array, high: Array) -> None:
        is_inside = (low < self.start) & (self.start < high)
        for kind, at in self.joint:
            v, is_inside[at] = self.start[at], True
            if kind == "simplex":
                wanted, is_met = "be positive and sum to 1", v.min() > 0 and abs(v.sum() - 1) < 1e-6
            else:
                wanted = "be positive and " * (kind != "ordered") + "rise strictly"
                is_met = (np.diff(v, prepend=low[at][0]) > 0).all()
            if not is_met:
                raise ValueError(
                    f"start has {v.tolist()} from {self.entries[at.start]} on, but under "
                    f"{kind!r} these must {wanted}. Start where they do."
                )
        for j in np.flatnonzero(~is_inside):
            name, ends = self.entries[j], f"({low[j]:g}, {high[j]:g})"
            if not low[j] < high[j]:
                raise ValueError(f"the bounds of {name} are {ends}. Give (low, high), low < high.")
            raise ValueError(
                f"start has {name}={self.start[j]:g}, which is not strictly inside its bounds "
                f"{ends}. Start between them."
            )

    def _by_kind(self, between: Array, above: Array, below: Array, free: Array | float) -> Array:
        one_sided = np.where(np.isfinite(self.low), above, below)
        return np.where(self.is_between, between, np.where(self.is_bounded, one_sided, free))

    def _called(self, whole: str, name: str) -> str:
        return f"{whole}[{name!r}]" if self.is_named else whole

    def _read_bounds(self, bounds: Any) -> tuple[Array, Array]:
        pairs = {} if bounds is None else bounds if self.is_named else {"theta": bounds}
        checks.instance("bounds", pairs, Mapping, "a dict like start, as in {'tau': (0, None)}")
        if unknown := [name for name in pairs if name not in self.shapes]:
            raise ValueError(
                f"bounds names {listing(unknown)}, but start has only {listing([*self.shapes])}."
            )
        lows, highs = list[Array](), list[Array]()
        for name, shape in self.shapes.items():
            pair, called = pairs.get(name, (None, None)), self._called("bounds", name)
            if isinstance(pair, str):
                kind, length = checks.choice(f"{called}, if text,", pair, JOINT), (1, *shape)[-1]
                if length < 2:
                    raise ValueError(
                        f"{called} is {kind!r}, which needs a last axis of two or more entries, "
                        f"but {name} has shape {shape}."
                    )
                firsts = sum(map(len, lows)) + np.arange(0, math.prod(shape), length)
                self.joint += [(kind, slice(first, first + length)) for first in firsts]
                pair = np.r_[-np.inf if kind == "ordered" else 0.0, np.zeros(length - 1)], None
            # SciPy's list of a pair for each of two parameters must not pass for (lows, highs).
            is_pair = isinstance(pair, tuple | list) and len(pair) == 2
            if not is_pair or (isinstance(pair, list) and not all(np.ndim(e) == 0 for e in pair)):
                raise ValueError(
                    f"{called} must be one tuple (low, high), each None, a number or an array of "
                    f"shape {shape}, not {pair!r}."
                )
            for ends, end, endless in zip((lows, highs), pair, (-np.inf, np.inf), strict=True):
                entries = np.asarray(end, dtype=object)
                values = checks.floats(called, np.where(entries == None, endless, entries))  # noqa: E711
                try:
                    ends.append(np.broadcast_to(values, shape).ravel())
                except ValueError:
                    raise ValueError(
                        f"{called} has an end of shape {values.shape}, but {name} has {shape}."
                    ) from None
        return np.concatenate(lows), np.concatenate(highs)


def shaped(name: str, value: object, shape: tuple[int, ...]) -> Array:
    """What a user's function returned, as floats of exactly this shape."""
    if (result := checks.floats(name, value)).shape != shape:
        wanted = f"have shape {shape}" if shape else "be one number (sum the terms)"
        raise ValueError(f"{name} must {wanted}, but has shape {result.shape}")
    return result
