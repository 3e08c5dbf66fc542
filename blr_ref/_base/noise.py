"""The random numbers of the optimisers.

NumPy's generators make each number from the one before. Here the n-th number is a hash of n
(SplitMix64; Steele, Lea & Flood 2014), so a stream is only a position, which the caller's generator
chooses. That makes a run easy to resume, and lets its compiled twin draw the very same numbers.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partialmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import checks
from .types import Array, Indices, Seed

STRIDE = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_AHEAD = 2**12  # numbers made at once


def scrambled(z: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """52 random bits from each multiple of STRIDE."""
    z = (z ^ (z >> np.uint64(30))) * _MIXERS[0]
    z = (z ^ (z >> np.uint64(27))) * _MIXERS[1]
    return (z ^ (z >> np.uint64(31))) >> np.uint64(12)


def _box_muller(uniforms: Array) -> Array:
    """Two standard normal numbers from each pair of uniform ones, along the last axis."""
    radius = np.sqrt(-2 * np.log(uniforms[..., ::2]))
    t = np.tan(np.pi * uniforms[..., 1::2])  # of half the angle: it gives both cosine and sine
    scale = radius / (1 + t * t)
    return np.concatenate([scale * (1 - t * t), scale * 2 * t], axis=-1)


class Stream:
    """An endless sequence of random numbers, and how far it has been read."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.position = int(rng.integers(2**64, size=1, dtype=np.uint64)[0])

    def uniform(self, n: int) -> Array:
        return next(self._rows(n, np.asarray, 1))

    def normal(self, n: int) -> Array:
        return next(self._rows(n + n % 2, _box_muller, 1))[:n]

    # These two repeat the two above, but work ahead, so nothing else may read in between.

    def uniforms(self, n: int) -> Iterator[Array]:
        return self._rows(n, np.asarray, 1 + _AHEAD // n)

    def normals(self, n: int) -> Iterator[Array]:
        return (row[:n] for row in self._rows(n + n % 2, _box_muller, 1 + _AHEAD // n))

    def _rows(self, width: int, shape: Callable[[Array], Array], at_once: int) -> Iterator[Array]:
        while True:
            positions = np.arange(at_once * width, dtype=np.uint64) + np.uint64(self.position)
            uniforms = (scrambled(positions * STRIDE).astype(np.int64) + 0.5) / 2**52  # in (0, 1)
            for row in shape(uniforms.reshape(at_once, width)):
                self.position = (self.position + width) % 2**64
                yield row


class Draws(np.random.Generator):
    """Pass this as `rng`, to record a run's minibatches and noise, or to supply your own.

    Parameters
    ----------
    rng : seed or numpy.random.Generator
        The source of whatever is not supplied. Recording does not change what it gives.
    batches : sequence of integer vectors, optional
        The rows of each step, at most `batch_size` of them.
    noise : sequence of arrays, optional
        Numbers before any scaling, such as ε in θ = m + σε. They are standard normal, but uniform
        on [0, 1) for Dropout and standard logistic for BayesBiNN. They are read in order, so an
        array may hold one draw or several.

    Attributes
    ----------
    batches, noise : list of arrays
        What has been used so far. Noise is every normal, uniform, logistic or Gumbel number, also
        in a `sample` of your own. Other distributions are left to `rng`, and are not recorded.

    Examples
    --------
    >>> from blr_ref import Gaussian
    >>> draws = Draws(noise=[[1.0], [-2.0]])
    >>> Gaussian([10.0], precision=4.0).sample(2, draws).ravel(), draws.noise[0].shape
    (array([10.5,  9. ]), (2, 1))
    """

    def __init__(
        self, rng: Seed = None, *, batches: Iterable[ArrayLike] | None = None,
        noise: Iterable[ArrayLike] | None = None,
    ) -> None:  # fmt: skip
        super().__init__(checks.generator(rng).bit_generator)
        self.batches: list[Indices] = []
        self.noise: list[Array] = []
        for name, given in ("batches", batches), ("noise", noise):
            checks.instance(name, given, Iterable | None, "a sequence of arrays")
        self._batches = None if batches is None else deque(np.asarray(b).copy() for b in batches)
        flat = (checks.array("noise", each).flatten() for each in (() if noise is None else noise))
        self._noise = None if noise is None else deque(flat)

    def __reduce__(self) -> tuple[Any, ...]:
        return Draws, (self.bit_generator,), vars(self)

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state)

    def standard_normal(self, size: Any = None) -> Any:  # type: ignore[override]
        return self.use_noise(super().standard_normal(size))

    def random(self, size: Any = None) -> Any:  # type: ignore[override]
        if np.any(((u := self.use_noise(super().random(size))) < 0) | (u > 1)):
            raise ValueError("noise must lie between 0 and 1 where the run draws uniform numbers.")
        return u

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + np.subtract(high, low) * self.random(size or np.broadcast(low, high).shape)

    def _scaled(self, name: str, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        drawn = getattr(super(), name)(size=size or np.broadcast(loc, scale).shape)
        return loc + scale * self.use_noise(drawn)

    normal: Any = partialmethod(_scaled, "normal")
    logistic: Any = partialmethod(_scaled, "logistic")
    gumbel: Any = partialmethod(_scaled, "gumbel")

    def over(self, rng: np.random.Generator) -> "Draws":
        """The same record and supply, over another source."""
        vars(other := Draws(rng)).update(vars(self))
        return other

    def use_noise(self, drawn: ArrayLike) -> Array:
        """Record the noise that was drawn, or the supplied noise that takes its place."""
        noise, left = np.array(drawn), self._noise
        if left is not None and noise.size:
            if left and left[0].size > noise.size:
                left.extendleft(np.split(left.popleft(), [noise.size])[::-1])
            parts, missing = [], noise.size
            while left and left[0].size <= missing:
                parts.append(left.popleft())
                missing -= parts[-1].size
            if missing:
                raise ValueError(
                    f"noise {'does not fit' if left else 'ran out at'} draw {len(self.noise) + 1}, "
                    f"of shape {noise.shape}. Supply whole draws, for every sample of every step."
                )
            noise = np.concatenate(parts).reshape(noise.shape)
        self.noise.append(noise.copy())
        return noise[()]

    def use_rows(self, drawn: Indices, n: int, distinct: bool) -> Indices:
        """The same for a minibatch of n examples."""
        rows, t, size = drawn, len(self.batches), len(drawn)
        if self._batches is not None:
            if not self._batches:
                raise ValueError(f"batches ran out after {t} steps. Supply more, or lower steps.")
            rows = self._batches.popleft()
            is_vector = rows.ndim == 1 and rows.size and rows.dtype.kind in "iu"
            if not (is_vector and 0 <= rows.min() and rows.max() < n):
                raise ValueError(f"batches[{t}] must be a vector of integers from 0 to {n - 1}.")
            if len(rows) > size or len(rows) < size == n:
                raise ValueError(f"batches[{t}] has {len(rows)} rows. Pass that as batch_size.")
            if (distinct or size == n) and len(set(rows)) < len(rows):
                raise ValueError(f"batches[{t}] repeats a row. This run needs distinct ones.")
        self.batches.append(rows.astype(np.intp))
        return drawn if size == n else rows.astype(np.intp)


class Batches:
    """Iterating yields the rows of one minibatch after another: each a uniform subset of the n."""

    draws: Draws | None = None
    distinct = False  # whether supplied rows must be so too

    def __init__(self, rng: np.random.Generator, n: int, size: int) -> None:
        self.stream, self.order, self.size = Stream(rng), np.arange(n), size
        self.draws = rng if isinstance(rng, Draws) else None

    def __iter__(self) -> Iterator[Indices]:
        for rows in self._drawn():
            yield self.draws.use_rows(rows, len(self.order), self.distinct) if self.draws else rows

    def _drawn(self) -> Iterator[Indices]:
        n, order = len(self.order), self.order.data
        while self.size == n:
            yield self.order
        places = np.arange(self.size)
        for uniforms in self.stream.uniforms(self.size):  # a partial Fisher–Yates shuffle
            for i, j in enumerate((places + (uniforms * (n - places)).astype(np.intp)).tolist()):
                order[i], order[j] = order[j], order[i]
            yield self.order[: self.size].copy()
