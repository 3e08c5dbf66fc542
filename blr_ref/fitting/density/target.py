"""A user's log density as a loss on free coordinates: ℓ(θ) = −log p(x(θ)) − log |dx/dθ|."""

import numpy as np

from ..._base.checks import DomainError
from ..._base.types import Array, Function, Real
from ...problems.data_term import Functions
from .coordinates import Coordinates, Parameters, shaped
from .whitened import Frame

BATCH = 1024  # the most points in one batched call
DOUBLE, SINGLE = 1e-14, 2e-7  # the relative rounding error of a sum of many float64s, or float32s
USE_DOUBLES = (
    "log_density computes in float32, which may be too coarse here. In JAX, first call "
    'jax.config.update("jax_enable_x64", True); in PyTorch, use float64 tensors.'
)


class Improper(Exception):
    """The density does not fall away towards `point`, so q grows without bound."""

    def __init__(self, point: Array) -> None:
        super().__init__("the density seems improper: its Gaussian grows without bound.")
        self.point = point


class Target(Functions):
    """ℓ and its gradient at a point a row. ℓ is +inf wherever log p is not finite."""

    def __init__(
        self, log_density: Function, gradient: Function | None, space: Coordinates, batched: bool
    ) -> None:
        super().__init__({}, None)
        self._given = {"log_density": log_density} | ({"gradient": gradient} if gradient else {})
        self.space, self.size, self._batched = space, space.size, batched
        self.n_evaluations = self.n_gradients = 0
        self.rounding = DOUBLE
        # Steps and searches overshoot. So an exception counts as a density of zero, except near
        # the start, and near q once that is known.
        self._is_checked = False
        self.bulk: Frame | None = None
        self._steps = np.full(self.size, 1e-4)  # of the last differences, and the next one's guess

    @np.errstate(all="ignore")
    def values(self, thetas: Array) -> Array:
        log_p = self._evaluate("log_density", self.space.bounded(thetas))[:, 0]
        losses = -log_p - self.space.log_jacobian(thetas)
        return np.where(np.isfinite(losses), losses, np.inf)

    @np.errstate(all="ignore")
    def gradients(self, thetas: Array) -> Array:
        if self.bulk is None:
            self.check_spread(thetas)
        self.n_gradients += len(thetas)
        if "gradient" in self._given:
            slopes = self._evaluate("gradient", self.space.bounded(thetas))
            return -self.space.chain_rule(thetas, slopes)
        rows = 4096 // self.size
        blocks = np.split(thetas, range(rows, len(thetas), rows))
        return np.concatenate([self._forward(block) for block in blocks])

    @np.errstate(all="ignore")
    def check(self, rng: np.random.Generator) -> None:
        """Try the functions at and near the start, and learn how many digits they give."""
        space, x = self.space, self.space.start
        for name in self._given:
            if not np.isfinite(found := self._evaluate(name, x[None])[0]).all():
                j = np.isfinite(found).argmin()
                entry = f" for {space.entries[j]}" if name == "gradient" else ""
                raise DomainError(
                    f"{name} is {found[j]}{entry} at the start, {space.described(x)}. Start where "
                    "it is finite, and give bounds to parameters that have them."
                )
        # Not at the start itself, where zeros and ones hide mistakes.
        near = space.free(x) + np.logspace(-1, -8, 8)[:, None] * rng.normal(size=(8, self.size))
        log_p = self._evaluate("log_density", space.bounded(near))[:, 0]
        near, log_p = near[np.isfinite(log_p)], log_p[np.isfinite(log_p)]
        if len(set(log_p)) > 1 and (log_p.astype(np.float32) == log_p).all():
            self.rounding = SINGLE
        if self._batched and len(near):
            alone = self._evaluate("log_density", space.bounded(near[:1]))[0, 0]
            if not np.isclose(alone, log_p[0], rtol=self.rounding**0.5, atol=self.rounding**0.5):
                raise ValueError(
                    f"log_density at {space.described(space.bounded(near[0]))} is {alone:.6g} "
                    f"alone, but {log_p[0]:.6g} in a batch. Do not sum over the leading axis."
                )
        if "gradient" in self._given and len(near):
            self._check_gradient(near[:1])
        self._is_checked = True

    def check_spread(self, thetas: Array) -> None:
        """A bounded parameter cannot run off for ever, as eᶿ leaves the floats at |θ| ≈ 700.

        So it counts as running off once draws from q span a hundred orders of magnitude.
        """
        reach = np.where(self.space.is_bounded, thetas, 0)
        if len(thetas) and np.ptp(reach, axis=0).max() > 100 * np.log(10):
            raise Improper(thetas[np.abs(reach).max(axis=1).argmax()])

    def _check_gradient(self, theta: Array) -> None:
        given, (measured, error) = self.gradients(theta)[0], self._differences(theta)
        allowed = 0.01 * np.abs(measured[0]) + error[0]
        for j in np.flatnonzero(np.isfinite(allowed) & ~(np.abs(given - measured[0]) <= allowed)):
            # Report both in the user's coordinates, by undoing the chain rule, which is affine.
            unit = np.array(self.space.entries) == self.space.names[j]
            zero, one = (self.space.chain_rule(theta[0], g * unit)[j] for g in (0.0, 1.0))
            theirs, ours = (-np.array([given[j], measured[0, j]]) - zero) / (one - zero)
            where = self.space.described(self.space.bounded(theta[0]))
            raise ValueError(
                f"gradient gives {theirs:.5g} for {self.space.names[j]}, but the slope of "
                f"log_density is {ours:.5g}, at {where}. Return the gradient of log_density "
                "itself, with no transform, or leave it out."
            )

    def _forward(self, thetas: Array) -> Array:
        """(ℓ(θ + h) − ℓ(θ)) / h at half the cost, with h scaled by the first point's differences.

        A point goes to `_differences` if ℓ changes too much to be linear, or too little to be read.
        """
        first, rest = self._differences(thetas[:1])[0], thetas[1:]
        if not len(rest):
            return first
        centre, h = self.values(rest)[:, None], (rest + self._steps / 10) - rest
        height = np.maximum(np.abs(centre), 1)
        noise, change = self.rounding * height, np.full(rest.shape, np.nan)
        fine = noise[:, 0] < 1e-9
        shifted = rest[fine, None] + h[fine, None] * np.eye(self.size)
        change[fine] = self.values(shifted.reshape(-1, self.size)).reshape(-1, self.size)
        change -= centre
        is_good = (100 * noise < np.abs(change)) & (np.abs(change) < 1e-3 * np.sqrt(height))
        slopes, again = change / h, ~is_good.all(axis=1)
        if again.any():
            slopes[again] = self._differences(rest[again])[0]
        return np.vstack([first, slopes])

    def _differences(self, thetas: Array) -> tuple[Array, Array]:
        """Central differences (ℓ(θ + h) − ℓ(θ − h)) / 2h, and a generous bound on their error.

        No fixed h suits every scale. If ℓ changes by about 1 over a length σ, truncation costs
        (h/σ)² and rounding costs noise · σ/h, so h/σ should be near ∛noise. The same three values
        measure h/σ, and an entry whose h proves far off is done again.
        """
        centre = self.values(thetas)[:, None]
        height = np.maximum(np.abs(centre), 1)
        noise = self.rounding * height
        wanted = np.maximum(np.cbrt(noise), 3 * np.sqrt(noise))
        longest = np.where(self.space.is_bounded, 0.1, 1e6 * (1 + np.abs(thetas)))
        limits = 4 * self.rounding * np.abs(thetas) + 1e-100, longest
        better = np.clip(self._steps, *limits)
        h, up, down = np.full((3, *thetas.shape), np.nan)
        pending = np.broadcast_to(np.isfinite(centre), thetas.shape)
        for _ in range(8):
            i, j = np.nonzero(pending)
            h[i, j] = (thetas + better)[i, j] - thetas[i, j]  # a step that rounding leaves whole
            shift = h[i, j, None] * (j[:, None] == np.arange(self.size))
            up[i, j], down[i, j] = np.split(
                self.values(np.vstack([thetas[i] + shift, thetas[i] - shift])), 2
            )
            bend = np.abs(up - 2 * centre + down)
            reach = np.fmax(np.sqrt(bend), np.abs(up - down) / (2 * np.sqrt(height)))  # h/σ
            better = np.clip(h * np.clip(wanted / reach, 1e-3, 1e3), *limits)
            if not (pending := (better < h / 5) | (better > 30 * h)).any():
                break
        if (usable := np.isfinite(better).all(axis=1)).any():
            self._steps = np.median(better[usable], axis=0)
        return (up - down) / (2 * h), (bend + 30 * noise) / h

    def _evaluate(self, name: str, xs: Array) -> Array:
        """A row of results for each point. A point that has overflowed is not passed on."""
        results = np.full((len(xs), xs.shape[1] if name == "gradient" else 1), np.nan)
        rows = np.flatnonzero(np.isfinite(xs).all(axis=1))
        self.n_evaluations += len(rows)
        if self._batched:
            for chosen in (rows[at : at + BATCH] for at in range(0, len(rows), BATCH)):
                results[chosen] = self._ask(name, xs[chosen])
        else:
            for row, point in zip(rows, self.space.each(xs[rows]), strict=True):
                results[row] = self._ask(name, xs[row], point)
        return results

    def _ask(self, name: str, x: Array, point: Parameters | None = None) -> Real:
        leading, returned = x.shape[:-1], False
        try:
            result = self._given[name](self.space.structured(x) if point is None else point)
            returned = True
            if name == "gradient":
                return self.space.flat(result, leading)
            if isinstance(result, float) and not leading:
                return result
            return shaped("its result", result, leading)[..., None]
        except Exception as error:
            if leading > (1,):
                # One of them may fail alone, and is then the one to name.
                each = np.vstack([self._ask(name, point[None]) for point in x])
                if np.isnan(each).any() and self._is_checked:
                    return each
            elif not returned and self._is_remote(x.ravel()):
                return np.full((*leading, x.size if name == "gradient" else 1), np.nan)
            where = self.space.described(x[0] if leading else x)
            where += f" (first of {len(x)} on the leading axis)" if leading else ""
            said = str(error).rstrip(".")
            if returned:
                raise ValueError(f"{name} returned the wrong thing at {where}: {said}.") from None
            raise ValueError(
                f"{name} raised {type(error).__name__} at {where}: {said}. If the density is zero "
                "there, return -inf, or exclude it by bounds."
            ) from error

    def _is_remote(self, x: Array) -> bool:
        if self.bulk is None:
            return self._is_checked
        noise = np.linalg.solve(self.bulk.L, self.space.free(x) - self.bulk.m)
        return not np.linalg.norm(noise) < np.sqrt(self.size) + 3
