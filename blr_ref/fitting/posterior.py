"""What `fit` returns: q, read in the data's own units."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.immutable import Immutable
from .._base.importance import Importance
from .._base.types import Array, Labels, Seed
from .._base.warnings import warn
from ..families.gaussian import GaussianFamily
from ..problems.likelihoods import Likelihood
from ..problems.model import Model
from ..problems.prior import Prior
from . import _predict, _storage, _summary
from ._inputs import Encoding
from ._leave_one_out import LeaveOneOut, leave_one_out
from ._prior import has_coefficients
from ._problem import Facts, Solution


class Posterior(Immutable):
    """A Gaussian over a model's parameters, made by `fit` or `load`.

    `q` and `prior_precision` belong to the model on standardised data. Everything else is in the
    data's units.
    """

    def __init__(self, solution: Solution, encoding: Encoding, model: Model, facts: Facts) -> None:
        self._solution = solution._replace(
            history=checks.frozen(np.array(solution.history, dtype=np.float64)),
            prior=Prior(*(checks.frozen(np.array(part)) for part in solution.prior)),
        )
        self._encoding, self._model, self._facts = encoding, model, facts

    def __repr__(self) -> str:
        return (
            f"<Posterior of {self.model!r}, likelihood={self.likelihood!r}, "
            f"elbo={self.elbo:.6g}, converged={self.converged}>"
        )

    def _repr_html_(self) -> str:
        return _summary.html(self)

    @property
    def q(self) -> GaussianFamily:
        """The Gaussian over the model's parameters, on standardised data."""
        return self._solution.q

    @property
    def elbo(self) -> float:
        """The lower bound on the log evidence, constants included; or Laplace's estimate of it."""
        return float(self.history[-1])

    @property
    def converged(self) -> bool:
        """Whether the fit met its stopping criterion."""
        return bool(self._solution.converged)

    @property
    def history(self) -> Array:
        """`elbo` after each step."""
        return self._solution.history

    @property
    def model(self) -> Model:
        """The model, which takes standardised inputs."""
        return self._model

    @property
    def method(self) -> str:
        """How q was found: "variational" or "laplace"."""
        return self._facts.method

    @property
    def predictor(self) -> Model:
        """What to pass draws of q through: the model, or for "laplace" its tangent at the mode."""
        if self.method == "laplace" and not self.model.is_linear:
            return _predict.Linearised(self.model, self.q.mean)
        return self.model

    @property
    def likelihood(self) -> str | Likelihood:
        """The likelihood's name, or your own likelihood."""
        return self._solution.likelihood.name or self._solution.likelihood

    @property
    def classes(self) -> Labels | None:
        """The labels in sorted order, or None unless classifying."""
        return self._encoding.classes

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The names of the columns, or None if X had none."""
        return self._encoding.feature_names

    @property
    def prior_precision(self) -> Array:
        """The prior's precision in the units of `q`, given or learned; a matrix if it is full."""
        return self._solution.prior.precision

    @property
    def dispersion(self) -> dict[str, float]:
        """The likelihood's own parameters, given or learned, such as a noise level."""
        likelihood, unit = self._solution.likelihood, np.float64(self._encoding.y_scale)
        with np.errstate(over="ignore"):
            return {
                name: float(value * unit ** likelihood.dispersion_powers.get(name, 0))
                for name, value in likelihood.dispersion.items()
            }

    @property
    def noise_precision(self) -> float | None:
        """One over the variance of the noise in y, or None unless the likelihood is "squared"."""
        return self.dispersion.get("noise_precision")

    @property
    def coefficients(self) -> Array:
        """A linear model's mean slopes, then its intercept. A softmax has a column a class."""
        self._require_linear()
        mean = self._in_data_units(self.q.mean)
        mean[-1] += self._encoding.y_center
        return mean

    @property
    def coefficient_covariance(self) -> Array:
        """The covariance of ``coefficients.ravel()``."""
        root = self._coefficient_root().reshape(self.model.n_params, -1)
        return root.T @ root

    def intervals(self, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and the upper ends of a central credible interval for each coefficient.

        Where the noise level was learned, they carry its uncertainty too, by Student's t.
        """
        mean, std = self.coefficients, self._coefficient_std()
        reach = _predict.t_quantile(checks.tails("level", level)[1], self._facts.dof) * std
        return mean - reach, mean + reach

    def predict(
        self, X: Any, *, interval: float | None = None, offset: ArrayLike | None = None
    ) -> Any:
        """Predict for each row of X, averaging over the posterior.

        A row's prediction is the same on every call, whichever rows come with it.

        Parameters
        ----------
        X : array or data frame
            If it and the fitted data both have column names, columns are matched by name.
        interval : number between 0 and 1, optional
            The probability of a central interval: of a new observation for real targets and
            counts, and otherwise of the probability.
        offset : number or vector, optional
            As in `fit`, for these rows.

        Returns
        -------
        mean, or (mean, low, high) with `interval`
            The expected target or count, the probability of ``classes[1]``, or for a softmax a
            row of probabilities. The smoothed hinge is no log probability: its exp(−ℓ) is
            normalised over the two classes, which ranks rows but is not calibrated. With your
            own likelihood it is the average of its `mean(f)`, or else of the model's output.
        """
        tails = () if interval is None else checks.tails("interval", interval)
        encoding, facts, likelihood = self._encoding, self._facts, self._solution.likelihood
        if facts.has_offset and offset is None:
            warn("the fit had an offset, and these rows have none. Pass theirs, or offset=0.")
        rows = encoding.transform(X)[:, 0] if facts.is_vector else encoding.transform(X)
        outputs = self.model.forward(self.q.mean, rows[:1])[0].size
        shift = encoding.read_offset(offset, X, outputs)
        result = _predict.predict(self.q, self.predictor, likelihood, rows, shift, tails, facts.dof)
        result = encoding.y_center + encoding.y_scale * result
        return tuple(result) if tails else result[0]

    def predict_label(self, X: Any, *, offset: ArrayLike | None = None) -> Labels:
        """The most probable class of each row, as one of the labels that were fitted."""
        if self.classes is None:
            raise ValueError(
                f"predict_label needs classes, and likelihood={self.likelihood!r} has none. "
                "Use predict."
            )
        p = self.predict(X, offset=offset)
        return self.classes[p.argmax(axis=1) if p.ndim == 2 else (p > 0.5).astype(np.intp)]

    def leave_one_out(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> LeaveOneOut:
        """Judge each fitted row by the others, with no refit. The model must be linear.

        Pass all that was fitted, in any order. A row leaves with its whole weight; the
        standardisation, the prior and the dispersions stay. This is exact for "squared".

        Returns
        -------
        A named tuple of arrays, with an entry for each row
            `prediction` and `log_loss`, had the row not been fitted; its `leverage`; and its
            `influence`, which is Cook's distance.
        """
        fitted = self._solution, self._encoding, self.model, self._facts
        return leave_one_out(*fitted, X, y, sample_weight, offset)

    def check(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        rng: Seed = 0,
    ) -> Importance:
        """Compare q with the exact posterior at 4,000 draws, and warn if it seems to miss mass.

        Pass all that was fitted, in any order. A learned prior or dispersion is held at its value.

        Returns
        -------
        A named tuple
            `pareto_k`, which is −inf if q is exact; the importance-weighted `log_evidence`, in
            the data's units like `elbo`; and the `effective_sample_size` of the draws.
        """
        from ._check import check

        return check(self, (X, y, sample_weight, offset), rng)

    def update(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        memory: tuple[Any, ...] | None = None,
    ) -> "Posterior":
        """A new posterior, with these rows too.

        For a linear model with Gaussian noise and a full q it equals the fit to all the rows.
        Otherwise it is approximate, and a `memory` brings it closer: rows that were fitted before,
        as (X, y) or (X, y, sample_weight, offset). Keep those of highest leverage.
        """
        from ._updating import update

        self._require_variational("update")
        return update(self, (X, y, sample_weight, offset), memory)

    def forget(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> "Posterior":
        """A new posterior, without these rows, which must be given as they were fitted.

        It is exact where `update` is. It is no guarantee of privacy: traces of the rows remain.
        """
        from ._updating import forget

        self._require_variational("forget")
        return forget(self, (X, y, sample_weight, offset))

    def summary(self, level: float = 0.95) -> str:
        """A report to print: the fit, and a linear model's coefficients with their intervals."""
        checks.tails("level", level)
        return _summary.summary(self, level)

    def save(self, path: _storage.Location) -> None:
        """Write to exactly this path, without pickle. A failure leaves any old file intact."""
        _storage.write(path, self._solution, self._encoding, self.model, self._facts)

    @classmethod
    def load(cls, path: _storage.Location) -> Self:
        """Read a posterior that `save` wrote. A damaged or newer file raises ValueError."""
        return cls(*_storage.read(path))

    def _column_names(self) -> tuple[str, ...]:
        return self._encoding.column_names

    def _coefficient_names(self) -> list[str]:
        """A name for each coefficient; for a softmax, class by class."""
        names = [*self._column_names(), "intercept"]
        if (outputs := self.model.n_params // len(names)) == 1:
            return names
        labels = range(outputs) if self.classes is None else self.classes
        return [f"{label}: {name}" for label in labels for name in names]

    def _require_variational(self, name: str) -> None:
        if self.method != "variational":
            raise ValueError(
                f"{name} needs a variational posterior, and this has method={self.method!r}. "
                "Fit again on all the rows that count, or leave method out."
            )

    def _require_linear(self) -> None:
        if not has_coefficients(self.model):
            raise _NoCoefficients(
                f"only a linear model has coefficients, and this is {self.model!r}. "
                "Use predict(X, interval=0.9), or q for the weights."
            )

    def _in_data_units(self, thetas: Array) -> Array:
        """The linear part of the map from θ to coefficients: wᵀ(x − c)/s + b, multiplied out."""
        e = self._encoding
        table = e.y_scale * thetas.reshape(*thetas.shape[:-1], len(e.x_scale) + 1, -1)
        table[..., :-1, :] /= e.x_scale[:, None]
        table[..., -1, :] -= e.x_center @ table[..., :-1, :]
        return table[..., 0] if table.shape[-1] == 1 else table

    def _coefficient_root(self) -> Array:
        """R, where the coefficients' covariance is RᵀR."""
        self._require_linear()
        return self._in_data_units(self.q.factorised.spread)

    def _coefficient_std(self) -> Array:
        if self.q.precision.ndim == 2:
            return np.hypot.reduce(self._coefficient_root(), axis=0)
        # Independent terms add in squares, and a wide model has no room for a matrix.
        e = self._encoding
        std = e.y_scale * self.q.std.reshape(len(e.x_scale) + 1, -1)
        std[:-1] /= e.x_scale[:, None]
        std[-1] = np.hypot.reduce(np.append(e.x_center, 1.0)[:, None] * std, axis=0)
        return std[:, 0] if std.shape[1] == 1 else std


class _NoCoefficients(AttributeError, ValueError):
    """Asked of a network. As an AttributeError, it lets `hasattr` answer."""
