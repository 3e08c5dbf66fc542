"""What a named algorithm returns, and how it is recorded."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks, display
from .._base.types import Array, Indices
from .._base.warnings import warn
from ..families.bernoulli import Bernoulli
from ..families.gaussian import GaussianFamily
from ..problems.loss import Loss
from ..problems.model import Model
from ..problems.risk import Risk
from ..rule.expectations import delta
from .optimisers.loop import Progress
from .predict import Linearised, predict

Callback = Callable[[int, Any], object]


@dataclass(frozen=True, eq=False)
class History:
    """Evenly spaced records of a run, the start and the end among them.

    Attributes
    ----------
    steps : the steps recorded, from 0, or from where a resumed run took up
    means : the mean of q at each, one a row
    precisions : the precision of q at each, one a row; None unless it is diagonal
    losses : the whole loss at each mean, computed when first read

    Examples
    --------
    >>> from blr_ref import Loss, algorithms
    >>> bowl = Loss(lambda t: (t - 3) ** 2 / 2, lambda t: t - 3)
    >>> history = algorithms.gradient_descent(bowl, [1.0], steps=2, rho=0.5).history
    >>> history.steps, history.losses
    (array([0, 1, 2]), array([2.   , 0.5  , 0.125]))
    """

    steps: Indices
    means: Array = field(repr=False)
    _loss: Loss = field(repr=False)
    precisions: Array | None = field(default=None, repr=False)

    @functools.cached_property
    def losses(self) -> Array:
        return np.array([self._loss.value(mean) for mean in self.means])


@dataclass(frozen=True, eq=False)
class Result:
    """The final `q`, and a `history` whose size does not grow with the number of steps.

    An optimiser's result can be the `start` of its next call, which resumes the run.

    Attributes
    ----------
    q : the distribution at the last step
    history : the run's `History`

    Examples
    --------
    >>> from blr_ref import Loss, algorithms
    >>> bowl = Loss(lambda t: (t - 3) ** 2 / 2, lambda t: t - 3)
    >>> first = algorithms.gradient_descent(bowl, [1.0], steps=1, rho=0.5)
    >>> first.q.mean, algorithms.gradient_descent(bowl, first, steps=1, rho=0.5).q.mean
    (array([2.]), array([2.5]))
    """

    q: Any
    history: History
    progress: Progress | None = field(default=None, repr=False, kw_only=True)
    algorithm: str = field(default="", repr=False, kw_only=True)
    settings: dict[str, object] = field(default_factory=dict, repr=False, kw_only=True)

    @property
    def is_posterior(self) -> bool:
        """Whether q's spread is meant as uncertainty. Adam's, for one, only scales its steps.

        An `Optimiser` of your own says so by `aims_at_posterior`.
        """
        if self.progress is None:  # Straight-through and evolution strategies seek a point.
            seeks_a_point = isinstance(self.q, Bernoulli | GaussianFamily)
            seeks_a_point &= self.algorithm != "bayes_binn"
            return self._is_laplace or (hasattr(self.q, "sample") and not seeks_a_point)
        optimiser: Any = self.progress.optimiser
        if getattr(optimiser, "aims_at_posterior", False) or self.algorithm == "newton":
            return True
        return hasattr(optimiser, "share_kept") and bool(
            np.any(optimiser.share_kept(np.arange(1), np.zeros(1)))
        )

    @property
    def _is_laplace(self) -> bool:
        """Whether q comes from the curvature at its mean alone."""
        if (run := self.progress) is None:
            return hasattr(self, "log_evidence") or self.algorithm == "extended_kalman_filter"
        return not run.n_samples and getattr(run.optimiser, "expectation", delta) is delta

    def predictor(self, model: Model, q: Any, point: Array, average: bool) -> tuple[Any, Model]:
        """What predicts at some step of this run: its q or its point, and through which model."""
        if average and self._is_laplace and not model.is_linear:
            return q, Linearised(model, q.mean)
        return q if average else point, model

    def predict(
        self,
        X: Any,
        *,
        interval: float | None = None,
        offset: ArrayLike | None = None,
        average: bool | None = None,
        n_samples: int = 2048,
    ) -> Any:
        """Predict for each row of X, after a run on a `Risk`.

        Parameters
        ----------
        X : array or data frame
            Columns and their levels are read as the risk read its own.
        interval : number between 0 and 1, optional
            The probability of a central interval, as in `Posterior.predict`. For "squared", the
            noise's precision is the risk's `weight` if all rows share one, and otherwise 1.
        offset : number or array, optional
            For these rows. It is required if the risk had one.
        average : bool, optional
            Whether to average over q, or to predict at the history's last point. By default,
            `is_posterior`. If the run drew no samples, q is Laplace's approximation, and a
            network is linearised at its mean.
        n_samples : int
            The draws of θ, where the average has no closed form. They are the same on each call.

        Returns
        -------
        mean, or (mean, low, high) with `interval`
            The expected target or count, the probability of ``risk.classes[1]``, or for a
            softmax a row of probabilities in the order of ``risk.classes``.

        Examples
        --------
        >>> from blr_ref import Linear, algorithms
        >>> risk = Risk(Linear(1), [-2, -1, 1, 2], ["a", "a", "b", "b"], likelihood="logistic")
        >>> result = algorithms.newton(risk, [0, 0], steps=10)
        >>> result.predict([3.0]).round(2), result.predict([3.0], average=False).round(2)
        (array([0.86]), array([0.95]))
        """
        if not isinstance(risk := self.history._loss, Risk):
            raise TypeError("predict needs a run on a Risk: a plain Loss has no model.")
        checks.instance("average", average, bool | np.bool_ | None, "True, False or None")
        average = self.is_posterior if average is None else average
        if average and not hasattr(self.q, "sample"):
            raise ValueError("this run's q cannot sample. Pass average=False.")
        tails = () if interval is None else checks.tails("interval", interval)
        if tails and not average and risk.new_likelihood.n_classes != 0:
            raise ValueError(
                "interval needs a posterior: one point gives a probability no spread. Leave "
                "interval out, or average over the q of a method such as ivon or newton."
            )
        q, model = self.predictor(risk.model, self.q, self.history.means[-1], average)
        (X, shift), draws = risk.read_rows(X, offset), checks.count("n_samples", n_samples)
        mean, *ends = predict(q, model, risk.new_likelihood, X, shift, tails, np.inf, draws)
        return (mean, *ends) if ends else mean

    def _repr_html_(self) -> str:
        steps, means, loss = self.history.steps, self.history.means, self.history._loss
        facts = {f"loss at step {steps[i]}": loss.value(means[i]) for i in (0, -1)}
        settings = ", ".join(f"{k}={v!s}" for k, v in self.settings.items() if np.isscalar(v))
        title = f"Result of {self.algorithm}" if self.algorithm else "Result"
        return display.card(title, facts | {"q": self.q}, notes=[settings] * bool(settings))


class Log:
    """A history in the making, with a row for each of `steps`, of which `kept` are filled."""

    def __init__(self, steps: Indices, mean: Array, precision: Array | None) -> None:
        self.steps, self.kept = steps, 1
        self.means, self.precisions = np.tile(mean, (len(steps), 1)), None
        if precision is not None and np.ndim(precision) < 2:
            self.precisions = np.full(self.means.shape, precision)

    def note(self, t: int, mean: Array, precision: Array | None) -> bool:
        """Keep step t if it is due, and say whether it was."""
        if due := bool(t == self.steps[self.kept]):
            self.means[self.kept] = mean
            if self.precisions is not None:
                self.precisions[self.kept] = precision
            self.kept += 1
        return due

    def history(self, loss: Loss) -> History:
        precisions = None if self.precisions is None else self.precisions[: self.kept]
        return History(self.steps[: self.kept], self.means[: self.kept], loss, precisions)


def recorded_steps(steps: int, records: int) -> Indices:
    steps, records = checks.count("steps", steps, 0), checks.count("records", records)
    return np.linspace(0, steps, min(steps, records) + 1).round().astype(np.intp)


def stops(callback: Callback | None, t: int, q: object) -> bool:
    """Whether the callback ends the run here."""
    answer = callback and callback(t, q)
    if answer and not isinstance(answer, bool | np.bool_):
        warn(
            f"callback returned a {type(answer).__name__}, which counts as true, so the run stops "
            f"at step {t}. Return None to go on, or True to stop."
        )
    return bool(answer)


def check_callback(callback: Callback | None) -> None:
    checks.instance("callback", callback, Callable | None, "a function of (step, q)")
