"""One run of one method from one seed, scored on rows that it has not seen."""

import copy
import inspect
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._base import checks, tables
from .._base.types import Array
from ..algorithms import Result, run
from ..algorithms.predict import log_losses, predict
from ..problems.likelihoods import Likelihood
from ..problems.model import Model
from ..problems.risk import Risk
from .scores import amount_scores, class_scores, read_classes
from .tuning import Setting

_GROUPS = 20  # of test rows, for the jackknife
_LISTENING = threading.RLock()  # Python's warning filters are shared by all threads.


class HeldOut:
    """Validation or test rows, read as the risk read its own."""

    def __init__(self, name: str, risk: Risk, data: Any, draws: int) -> None:
        if not isinstance(data, tuple | list) or len(data) not in (2, 3):
            raise TypeError(f"{name} must be (X, y), or (X, y, offset).")
        (X, y, *offset), self.likelihood, self.draws = data, risk.new_likelihood, draws
        try:
            tables.check_pairing(X=X, y=y)
            self.X, self.offset = risk.read_rows(X, offset[0] if offset else None)
            n, K = checks.count("the number of rows", len(self.X), 2), risk.examples.n_outputs
            if risk.classes is None:
                shape = (n, K) if K > 1 else (n,)
                self.y = self.likelihood.targets(tables.unframed("y", y, n), shape)
            else:
                K = len(risk.classes)
                self.y = read_classes(np.full((n, K), 1 / K), y, risk.classes)[1]
        except ValueError as error:
            raise ValueError(f"in {name}, {error}") from None

    def judge(self, q: Any, model: Model) -> tuple[Array, Callable[[Any], dict[str, float]]]:
        """The prediction, and its scores as a function of which rows count."""
        X, y, likelihood = self.X, self.y, self.likelihood
        [mean] = predict(q, model, likelihood, X, self.offset, (), np.inf, self.draws)
        if likelihood.n_classes != 0:
            P = mean if mean.ndim == 2 else np.column_stack([1 - mean, mean])
            return mean, lambda rows: class_scores(P[rows], y[rows])
        losses = log_losses(q, model, likelihood, X, y, self.offset, self.draws)
        knows_mean = likelihood.in_units_of_y or type(likelihood).mean is not Likelihood.mean
        return (
            mean,
            lambda rows: (
                {"log_loss": float(losses[rows].mean())}
                | (
                    amount_scores(mean[rows], y[rows])
                    if knows_mean and mean.shape == y.shape
                    else {}
                )
            ),
        )


def as_function(method: Any, setting: Setting) -> partial[Result]:
    """Any kind of method, as a function of the loss, the start and the keywords of `run`."""
    method = copy.deepcopy(method)  # No run may leave state behind for the next.
    if isinstance(getattr(method, "func", method), type):
        shared = inspect.signature(run).parameters
        method = method(**{key: x for key, x in setting.items() if key not in shared})
        setting = {key: x for key, x in setting.items() if key in shared}
    if hasattr(method, "update"):
        stein = getattr(method, "curvature", None) == "reparameterization"
        if stein or getattr(method, "aims_at_posterior", False):  # the defaults of `ivon`
            setting = {"n_samples": 1, "precision": None} | setting
        method = partial(run, method)
    if not callable(method):
        raise TypeError("it must be an Optimiser, or a function such as algorithms.adam")
    function = partial(method, **setting)
    inspect.signature(function.func).bind_partial(*function.args, **function.keywords)
    return function


@dataclass(frozen=True, eq=False)
class Protocol:
    """What all runs share."""

    risk: Risk
    start: Any
    steps: int
    batch_size: int | None
    records: int

    def call(
        self, method: Any, setting: Setting, seed: int, callback: Any = None
    ) -> partial[Result]:
        """A run, ready to go. One seed gives every method the same start and random stream."""
        function, (first, rng) = as_function(method, setting), np.random.default_rng(seed).spawn(2)
        shared = dict(steps=self.steps, rng=rng, records=self.records, callback=callback)
        if fixed := shared.keys() & function.keywords:
            raise TypeError(f"it fixes {min(fixed)}, which compare sets alike for all methods")
        takes = inspect.signature(function).parameters
        takes_all = any(p.kind is p.VAR_KEYWORD for p in takes.values())
        shared |= {"batch_size": self.batch_size}
        options = {k: x for k, x in shared.items() if takes_all or k in takes} | function.keywords
        start = self.risk.model.init if self.start is None else self.start
        start = [] if "start" in options else [start(first) if callable(start) else start]
        inspect.signature(function).bind(self.risk, *start, **options)
        return partial(function, self.risk, *start, **options)


def trial(
    protocol: Protocol,
    method: Any,
    setting: Setting,
    seed: int,
    rows: HeldOut,
    final: bool,
    keep: Any,
) -> dict[str, Any]:
    """The scores of a run, or why it diverged. A `final` run adds its curves and predictions."""
    risk, path = protocol.risk, []
    follow = (lambda t, q: path.append((t, copy.deepcopy(q)))) if final else None
    with _LISTENING, warnings.catch_warnings(record=True) as caught, np.errstate(all="ignore"):
        warnings.simplefilter("always")
        try:
            result = protocol.call(method, setting, seed, follow)()
            checks.instance("what a method returns", result, Result, "a Result")
            history, average = result.history, result.is_posterior
            judge = partial(_judge, rows, risk, result)
            prediction, score = judge(result.q, history.means[-1])
            found: dict[str, Any] = {"scores": score(slice(None)), "averaged": average}
            if not np.isfinite(list(found["scores"].values())).all():
                raise checks.DomainError("a held-out score is not finite.")
        except (ArithmeticError, ValueError) as error:
            broke = isinstance(error, checks.DomainError | ArithmeticError | np.linalg.LinAlgError)
            if not (broke or str(error).startswith("rho=")):  # Some methods refuse a long step.
                raise
            return {"diverged": str(error).partition(" The last good q")[0] or repr(error)}
        if not final:
            return found
        path = path or [(history.steps[-1], result.q)]
        points = dict(zip(history.steps.tolist(), history.means, strict=True))
        group = np.arange(len(rows.X)) % _GROUPS
        return found | {
            "steps": [t for t, _ in path],
            "training": risk.values(np.array([points[t] for t, _ in path])),
            "curve": [_scores_so_far(judge, q, points[t], found["scores"]) for t, q in path],
            "jackknife": [score(group != g) for g in np.unique(group)],
            "prediction": prediction,
            "kept": keep and keep(result),
            "warnings": [str(each.message) for each in caught],
        }


def _judge(rows: HeldOut, risk: Risk, result: Result, q: Any, point: Array) -> Any:
    return rows.judge(*result.predictor(risk.model, q, point, result.is_posterior))


def _scores_so_far(judge: Any, q: Any, point: Array, names: dict[str, float]) -> dict[str, float]:
    try:
        return judge(q, point)[1](slice(None))
    except checks.DomainError:  # A run may pass through wild predictions and recover.
        return {name: worst(name) for name in names}


def worst(score: str) -> float:
    """What a diverged run scores."""
    return {"accuracy": 0.0, "r2": -np.inf}.get(score, np.inf)
