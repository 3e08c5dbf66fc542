"""The twin of the optimisers' `monitor.advance`: which runs it serves, and its side in Python."""

import numpy as np
from numpy.typing import ArrayLike

from .._base.types import Array, Derivatives
from ..algorithms.optimisers.adagrad import AdaGrad
from ..algorithms.optimisers.adam import Adam
from ..algorithms.optimisers.base import Optimiser, State
from ..algorithms.optimisers.descent import Descent, Momentum
from ..algorithms.optimisers.ivon import IVON
from ..algorithms.optimisers.loop import Progress
from ..algorithms.optimisers.monitor import Advance, check_state
from ..algorithms.optimisers.online_newton import OnlineNewton
from ..algorithms.optimisers.rmsprop import RMSprop
from ..algorithms.optimisers.sag import SAG, SAGA, SAGState
from ..algorithms.optimisers.steady_ivon import SteadyIVON
from ..algorithms.optimisers.vadam import Vadam, Vprop
from ..algorithms.result import Log
from ..families.fixed import FixedGaussian
from ..problems.loss import Loss
from ..problems.mlp import MLP
from ..problems.prior import Prior
from ..problems.risk import Risk
from . import cache, formulas

_FLOPS = 2**28  # between two returns to Python, where Ctrl-C is heard

# A run takes the twin if it plans this much work: about a second in NumPy, where compiling takes a
# few. The length decides, and not a step at which to switch, as the twin is 5 to 100 times quicker
# and even a thousand steps in NumPy would outlast most long runs.
_WORTH_COMPILING = 6e8  # multiplications
_OVERHEAD = 1e5  # of NumPy's calls for each sample, in the same units
_ELEMENTWISE = (
    Descent, Momentum, AdaGrad, RMSprop, Adam, OnlineNewton, Vprop, Vadam, IVON, SteadyIVON,
)  # fmt: skip


def advance(run: Progress, loss: Loss) -> Advance | None:
    if run.batches.draws:  # The kernel makes its own draws, and keeps none.
        return None
    if not (isinstance(loss, Risk) and formulas.is_builtin(loss, Risk)):
        return None
    model, optimiser = loss.model, run.optimiser
    if not (isinstance(model, MLP) and formulas.serves(loss.examples)):
        return None
    if not (type(loss.prior) is Prior and formulas.is_builtin(optimiser)):
        return None
    sweep = getattr(loss.examples, "calls", None) or 0  # from `speed_up`, for many short runs
    samples = max(run.planned, sweep) * max(run.n_samples, 1) * (1 + optimiser.mirrored)
    if samples * (_OVERHEAD + run.batches.size * model.n_params) < _WORTH_COMPILING:
        return None
    if isinstance(run.state, SAGState):
        served = type(optimiser) in (SAG, SAGA) and _table_fits(run.state, loss, model)
    else:
        served = type(optimiser) in _ELEMENTWISE
    return Twin(run, loss, model) if served and cache.available() else None


def _constants(optimiser: Optimiser) -> dict[str, object]:
    """What `update` reads from `self`."""
    names = set(type(optimiser).update.__code__.co_names) - {"curvature"}
    return {name: getattr(optimiser, name) for name in sorted(names) if hasattr(optimiser, name)}


def _vectors(state: State) -> list[str]:
    return [name for name in getattr(state, "_fields", ()) if name not in ("t", "table")]


def _table_fits(state: SAGState, risk: Risk, model: MLP) -> bool:
    """A linear model's table must be slopes times inputs, unlike one resumed from other data."""
    table, X = state.table, risk.examples.X
    if len(table) != len(X):
        return False
    if model.sizes[1:] != (1,) or not table.any():
        return True
    return np.allclose(table[:, :-1], table[:, -1:] * X, rtol=1e-12, atol=1e-300)


class Twin:
    """Called as `monitor.advance`. Between calls it keeps only the kernel's layout of the data."""

    def __init__(self, run: Progress, risk: Risk, model: MLP) -> None:
        from . import batches, stepping
        from .arrays import aligned

        optimiser, d, size = run.optimiser, model.n_params, run.batches.size
        self.X, self.stores = risk.examples.X, isinstance(run.state, SAGState)
        self.only_slopes, gain = self.stores and model.sizes[1:] == (1,), len(self.X) / size
        if self.stores:
            coordinate, constants, curvature = stepping.stored(type(optimiser)), [gain], None
        else:
            read = _constants(optimiser)
            constants = np.array(list(read.values()), dtype=float).tolist()  # None becomes NaN.
            kinds: tuple[type, type] = type(optimiser), type(run.state)
            coordinate = stepping.elementwise(*kinds, tuple(read), None in read.values())
            is_read = "curvature" in type(optimiser).update.__code__.co_names
            curvature = run.curvature if is_read else None
        kind = None if curvature in ("reparameterization", "squared_gradient") else curvature
        build, data, cost = batches.source(risk.examples, model, size, kind, self.stores)
        parts = type(model.sigma), type(risk.examples.likelihood), kind, self.stores
        self.names = _vectors(run.state)
        self.kernel = cache.kernel(
            stepping.steps, coordinate, len(self.names), build, parts, curvature
        )
        self.data = tuple(map(_read_only, data))
        self.constants = (*constants, 0.0, 0.0, 0.0, 0.0)[:4]
        self.scale = 1.0 if self.stores else gain

        self.vectors, prior = aligned(stepping.N_ROWS, batches.padded(d)), risk.prior
        self.vectors[[1, 5]] = 1.0  # The padding is a standard normal.
        self.vectors[stepping.PRIOR_H, :d] = diagonal = prior.curvature(d, 1)
        self.vectors[stepping.PRIOR_MEAN, :d] = prior.mean
        self.full_prior = prior.precision - np.diag(diagonal) if prior.is_full else np.empty((0, d))
        self.full_prior = np.ascontiguousarray(self.full_prior)
        averages = curvature is not None or run.n_samples > 1
        self.estimate = Derivatives(
            self.vectors[stepping.MEAN_G if averages else stepping.G, :d],
            self.vectors[stepping.MEAN_H, :d],
        )
        self.turns = 1 + _FLOPS // (cost + 100 * d + self.full_prior.size + 1000)

    def __call__(self, run: Progress, loss: Loss, rhos: Array, log: Log) -> None:
        if not len(rhos):
            return
        first, d, batches = run.t, len(run.state.mean), run.batches
        for row, name in enumerate(self.names, 4 * (first % 2)):
            self.vectors[row, :d] = getattr(run.state, name)
        table = getattr(run.state, "table", np.empty((0, 0)))
        kept = table[:, -1:].copy() if self.only_slopes else table
        order = batches.order if batches.size < len(self.X) else np.arange(len(self.X))
        streams = np.array([batches.stream.position, run.noise.position], np.uint64)
        cursor, valid = np.array([first, 0, 0, log.kept]), True
        sizes = first, batches.size, run.n_samples, int(run.optimiser.mirrored), self.turns
        while valid and cursor[0] < first + len(rhos):
            valid = self.kernel(
                self.data, kept, self.vectors, self.full_prior, order, streams, cursor, sizes,
                run.optimiser.family is FixedGaussian, self.constants, self.scale,
                run.monitor.limit, rhos, log.steps, log.means, log.precisions,
            )  # fmt: skip
        run.t, _, _, log.kept = cursor.tolist()
        batches.stream.position, run.noise.position = streams.tolist()
        run.state = self._state(run.state, run.t)
        if self.only_slopes:
            (rows,) = np.nonzero(kept[:, 0] != table[:, -1])
            table[rows, :-1], table[rows, -1:] = kept[rows] * self.X[rows], kept[rows]
        if not valid:
            check_state(self._state(run.state, run.t + 1), self.estimate, run.monitor)

    def _state(self, like: State, t: int) -> State:
        vectors = self.vectors[4 * (t % 2) :][:4, : len(like.mean)].copy()
        fields = dict(zip(self.names, vectors, strict=False))
        return like._replace(**fields, **({"t": t} if hasattr(like, "t") else {}))  # type: ignore[attr-defined]


def _read_only(array: ArrayLike) -> np.ndarray:
    """One type for every array, so that its flags never cause a second compilation."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
