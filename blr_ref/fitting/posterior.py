"""What `fit` returns: q, read in the data's own units."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.importance import Importance
from .._base.types import Array, Labels, Seed
from ..algorithms.predict import Linearised, predict
from ..families.gaussian import GaussianFamily
from ..problems.likelihoods import Likelihood
from ..problems.model import Model
from . import coefficients, summary
from .diagnostics.importance import check
from .files import privacy, storage
from .fitted import Fitted
from .sites.leave_one_out import LeaveOneOut, leave_one_out
from .sites.update import forget, update

_NOT_LINEAR = (
    "only a linear model has coefficients, and this is {!r}. "
    "Use predict(X, interval=0.9), or q for the weights."
)


class Posterior:
    """A Gaussian over a model's parameters, made by `fit` or `load`.

    `q` and `prior_precision` belong to the model on standardised data. Everything else is in the
    data's units.

    Examples
    --------
    >>> from blr_ref import fit
    >>> posterior = fit([1, 2, 3, 4, 5], [1, 3, 2, 5, 4], likelihood="squared")
    >>> posterior.coefficients.shape, posterior.predict([3]).round(2)
    ((2,), array([3.]))
    """

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted

    def __repr__(self) -> str:
        return (
            f"<Posterior of {self.model!r}, likelihood={self.likelihood!r}, "
            f"elbo={self.elbo:.6g}, converged={self.converged}>"
        )

    def _repr_html_(self) -> str:
        return summary.html(self.fitted)

    @property
    def q(self) -> GaussianFamily:
        """The Gaussian over the model's parameters, on standardised data."""
        return self.fitted.q

    @property
    def elbo(self) -> float:
        """The lower bound on the log evidence, constants included; or Laplace's estimate of it."""
        return float(self.history[-1])

    @property
    def converged(self) -> bool:
        """Whether the fit met its stopping criterion."""
        return bool(self.fitted.solution.converged)

    @property
    def history(self) -> Array:
        """`elbo` after each step."""
        return self.fitted.solution.history

    @property
    def model(self) -> Model:
        """The model, which takes standardised inputs."""
        return self.fitted.model

    @property
    def method(self) -> str:
        """How q was found: "variational" or "laplace"."""
        return self.fitted.facts.method

    @property
    def predictor(self) -> Model:
        """What to pass draws of q through: the model, or for "laplace" its tangent at the mode."""
        if self.method == "laplace" and not self.model.is_linear:
            return Linearised(self.model, self.q.mean)
        return self.model

    @property
    def likelihood(self) -> str | Likelihood:
        """The likelihood's name, or your own likelihood."""
        return self.fitted.likelihood.name or self.fitted.likelihood

    @property
    def classes(self) -> Labels | None:
        """The labels in sorted order, or None unless classifying."""
        return self.fitted.units.classes

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The names of the columns, or None if X had none."""
        return self.fitted.units.feature_names

    @property
    def prior_precision(self) -> Array:
        """The prior's precision in the units of `q`, given or learned; a matrix if it is full."""
        return self.fitted.prior.precision

    @property
    def dispersion(self) -> dict[str, float]:
        """The likelihood's own parameters, given or learned, such as a noise level."""
        return self.fitted.dispersion

    @property
    def noise_precision(self) -> float | None:
        """One over the variance of the noise in y, or None unless the likelihood is "squared"."""
        return self.dispersion.get("noise_precision")

    @property
    def coefficients(self) -> Array:
        """A linear model's mean slopes, then its intercept. A softmax has a column a class."""
        if not self.model.has_coefficients:
            raise AttributeError(_NOT_LINEAR.format(self.model))
        return coefficients.mean(self.fitted)

    @property
    def coefficient_covariance(self) -> Array:
        """The covariance of ``coefficients.ravel()``."""
        size = self.coefficients.size
        root = coefficients.root(self.fitted).reshape(size, size)
        return root.T @ root

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each entry of ``coefficients.ravel()``; for other models, "theta[0]" on."""
        return coefficients.names(self.fitted)

    def intervals(self, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and the upper ends of a central credible interval for each coefficient.

        Where the noise level was learned, they carry its uncertainty too, by Student's t. For a
        model of your own they are of θ. A network's weights mean little one by one, and have none.
        """
        if self.model.has_hidden_units:
            raise ValueError(_NOT_LINEAR.format(self.model))
        return coefficients.intervals(self.fitted, level)

    def sample(self, n: int, rng: Seed) -> Array:
        """Draws of `coefficients` along a leading axis, spread as `intervals` are.

        For a model without coefficients they are draws of θ, to pass to `predictor`.
        """
        return coefficients.sample(self.fitted, checks.count("n", n, 0), checks.generator(rng))

    def to_arviz(self, n: int = 4000, rng: Seed = 0) -> Any:
        """ArviZ's container, with one chain of n independent draws. It needs the `arviz` extra."""
        draws = self.sample(checks.count("n", n), rng).reshape(n, -1)
        name = "coefficients" if self.model.has_coefficients else "theta"
        labels = {"coords": {"name": list(self.names)}, "dims": {name: ["name"]}}
        return summary.to_arviz({name: draws}, **labels)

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
        units, facts, likelihood = self.fitted.units, self.fitted.facts, self.fitted.likelihood
        if facts.has_offset and offset is None:
            raise ValueError(
                "the fit had an offset, and these rows have none. Pass theirs, or offset=0."
            )
        rows = units.transform(X)[:, 0] if facts.is_vector else units.transform(X)
        shift = units.read_offset(offset, X, self.fitted.n_outputs)
        result = predict(self.q, self.predictor, likelihood, rows, shift, tails, facts.dof)
        result = units.y_center + units.y_scale * result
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

        Pass all that was fitted, in any order. A row of weight 3 leaves two copies; the
        standardisation, the prior and the dispersions stay. This is exact for "squared".

        Returns
        -------
        A named tuple of arrays, with an entry for each row
            `prediction` and `log_loss`, had the row not been fitted; its `leverage`; and its
            `influence`, which is Cook's distance.
        """
        return leave_one_out(self.fitted, (X, y, sample_weight, offset))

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
        return check(self.fitted, (X, y, sample_weight, offset), rng)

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

        For a linear model with Gaussian noise it equals the fit to all the rows. Otherwise it comes
        within half a standard deviation of that, or refuses. A `memory` brings it closer: rows that
        were fitted before, as (X, y) or (X, y, sample_weight, offset). Keep those of highest
        leverage. With all of them it is that fit.
        """
        return Posterior(update(self.fitted, (X, y, sample_weight, offset), memory))

    def forget(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> "Posterior":
        """A new posterior, without these rows, which must be given as they were fitted.

        It is exact where `update` is, and otherwise close or refused. It is no guarantee of
        privacy: traces of the rows remain.
        """
        return Posterior(forget(self.fitted, (X, y, sample_weight, offset)))

    def summary(self, level: float = 0.95) -> str:
        """A report to print: the fit, and a linear model's coefficients with their intervals."""
        checks.tails("level", level)
        return summary.text(self.fitted, level)

    def save(self, path: storage.Location, *, allow_lone_rows: bool = False) -> None:
        """Write to exactly this path, without pickle. A failure leaves any old file intact.

        A row that has a level or a class to itself could be read back from the file. So that is
        refused, unless `allow_lone_rows` is true.
        """
        if not allow_lone_rows:
            privacy.refuse_lone_rows(self.fitted)
        storage.write(path, self.fitted)

    @classmethod
    def load(cls, path: storage.Location) -> Self:
        """Read a posterior that `save` wrote. A damaged or newer file raises ValueError.

        Returns
        -------
        `Posterior`

        Examples
        --------
        >>> from blr_ref import fit, load
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     fit([1, 2, 3, 4, 5], [1, 3, 2, 5, 4], likelihood="squared").save(folder + "/line")
        ...     load(folder + "/line").predict([3]).round(2)
        array([3.])
        """
        return cls(storage.read(path))
