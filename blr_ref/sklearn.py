"""`fit` as scikit-learn estimators, for pipelines, cross-validation and grid searches."""

from __future__ import annotations

import numbers
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ._base import checks, tables
from ._base.levels import find_coding
from ._base.tables import Column
from ._base.types import Array, Labels, Seed
from .fitting.fit import fit as _fit
from .fitting.reading import read_weights
from .problems.mlp import MLP

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        "blr_ref.sklearn needs scikit-learn 1.6 or later: pip install 'scikit-learn>=1.6'. "
        "blr_ref.fit works without it."
    ) from error

__all__ = ["BLRClassifier", "BLRRegressor"]

_FOR_LABELS = ("logistic", "probit", "smoothed_hinge")
_FOR_AMOUNTS = ("squared", "student_t", "poisson", "negative_binomial")


class _Estimator(BaseEstimator):
    """What the two share. As scikit-learn asks, settings are checked only when fitting."""

    def _read(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Any, Column, Array]:
        """Check the data as `fit` does, where scikit-learn would drop an index or a mask."""
        tables.check_pairing(X=X, y=y, sample_weight=sample_weight)
        X = self._check_inputs(X)
        validate_data(self, X, y, skip_check_array=True)
        if tables.as_frame(y) is None and not np.ma.isMaskedArray(y):
            y = column_or_1d(tables.as_array("y", y), warn=True)
        [column] = tables.read_columns("y", y, len(X))
        if column.values.dtype.kind in "fc":
            column.numbers()  # refuses infinities
        return X, column, read_weights(sample_weight, len(X))

    def _check_inputs(self, X: ArrayLike) -> Any:
        """Plain numbers meet scikit-learn's checks, whose wording its users know."""
        if (frame := tables.as_frame(X)) is not None and len(frame.shape) == 2:
            return frame.to_native()
        if isinstance(X, list | tuple) and X and tables.by_label(X[0]) is not None:
            return X
        array = tables.as_array("X", X)
        if array.dtype.kind in "OUT" and any(isinstance(x, str | None) for x in array.flat):
            return check_array(array, dtype=object, ensure_all_finite=False, estimator=self)
        return check_array(array, dtype=np.float64, ensure_all_finite=False, estimator=self)

    def _fit_posterior(
        self, X: ArrayLike, y: Column, weight: Array, n_outputs: int, **settings: Any
    ) -> None:
        hidden, rng = self.hidden_layer_sizes, self.random_state
        if isinstance(hidden, numbers.Integral):
            hidden = (hidden,)
        checks.instance("hidden_layer_sizes", hidden, tuple | list, "a tuple such as (16, 16)")
        model = None
        if sizes := [checks.count("hidden_layer_sizes", n) for n in hidden]:
            inputs = len(find_coding(tables.read_table(X), weight > 0).column_names)
            model = MLP([inputs, *sizes, n_outputs], activation=self.activation)
        if rng is None or isinstance(rng, np.random.RandomState):
            rng = check_random_state(rng).randint(2**31 - 1)
        self.posterior_ = _fit(
            X,
            y,
            model=model,
            sample_weight=weight,
            wide_intercept=self.wide_intercept,
            family=self.family,
            prior_precision=self.prior_precision,
            standardize=self.standardize,
            steps=self.steps,
            rng=rng,
            **settings,
        )
        self.n_iter_ = len(self.posterior_.history)

    def _inputs(self, X: ArrayLike) -> Any:
        check_is_fitted(self, "posterior_")
        return validate_data(self, self._check_inputs(X), skip_check_array=True, reset=False)

    def _coefficients(self) -> Array:
        check_is_fitted(self, "posterior_")
        if self.posterior_.model.has_hidden_units:
            raise AttributeError("a network has no coef_ or intercept_. See posterior_.q.")
        return np.array(self.posterior_.coefficients)


class BLRClassifier(ClassifierMixin, _Estimator):
    """A Bayesian classifier, whose probabilities are averaged over a Gaussian posterior.

    Parameters
    ----------
    likelihood : {"logistic", "probit", "smoothed_hinge"}
        "logistic" becomes a softmax for more than two classes. The others take only two.
    hidden_layer_sizes : tuple of int
        Empty for a linear model.
    activation : str
        That of the hidden layers, as in `MLP`.
    family, prior_precision, wide_intercept, standardize, steps
        As in `blr_ref.fit`. By default the intercept is free, and the evidence chooses a ridge or
        a g-prior for the slopes, and its strength.
    random_state : seed, Generator, RandomState or None
        None draws from NumPy's global state, which `numpy.random.seed` sets.

    Attributes
    ----------
    posterior_ : Posterior
    classes_, n_features_in_, feature_names_in_, n_iter_ : as usual in scikit-learn
        The classes are sorted, even those of an ordered categorical.
    coef_, intercept_ : a linear model's posterior means, shaped as in `LogisticRegression`,
        with an entry for each coded column

    Examples
    --------
    >>> model = BLRClassifier().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"])
    >>> model.predict([[0.5], [6.0]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        *,
        likelihood: str = "logistic",
        hidden_layer_sizes: tuple[int, ...] = (),
        activation: str = "tanh",
        family: str = "full",
        prior_precision: ArrayLike | str | None = None,
        wide_intercept: bool = False,
        standardize: bool = True,
        steps: int | None = None,
        random_state: Seed | np.random.RandomState = 0,
    ) -> None:
        self.likelihood = likelihood
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.family = family
        self.prior_precision = prior_precision
        self.wide_intercept = wide_intercept
        self.standardize = standardize
        self.steps = steps
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.likelihood == "logistic"
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the posterior. A row of weight 3 counts as three copies."""
        likelihood = checks.choice("likelihood", self.likelihood, _FOR_LABELS)
        X, column, weight = self._read(X, y, sample_weight)
        labels = column.values
        if labels.dtype == object and (plain := np.array(labels.tolist())).dtype.kind in "biuf":
            labels = plain  # scikit-learn knows only text among objects.
        check_classification_targets(labels)
        n_classes = len(np.unique(labels[weight > 0]))
        if n_classes < 2:
            raise ValueError("y holds only one class with any weight. A classifier needs two.")
        if n_classes > 2 and likelihood != "logistic":
            raise ValueError(
                f"Only binary classification is supported. y holds {n_classes} classes: use "
                "likelihood='logistic', or wrap this in OneVsRestClassifier."
            )
        likelihood, n_outputs = ("softmax", n_classes) if n_classes > 2 else (likelihood, 1)
        classes = np.unique(labels)
        in_sorted_order = column.categories and column.categories._replace(levels=classes.tolist())
        column = column._replace(values=labels, categories=in_sorted_order)
        self._fit_posterior(X, column, weight, n_outputs, likelihood=likelihood)
        self.classes_ = classes
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """The probability of each of `classes_`, one a column; 0 for a class without weight."""
        X = self._inputs(X)
        p, result = self.posterior_.predict(X), np.zeros((len(X), len(self.classes_)))
        columns = np.searchsorted(self.classes_, np.asarray(self.posterior_.classes))
        result[:, columns] = p if p.ndim == 2 else np.column_stack([1 - p, p])
        return result

    def predict(self, X: ArrayLike) -> Labels:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def coef_(self) -> Array:
        return np.atleast_2d(self._coefficients()[:-1].T)

    @property
    def intercept_(self) -> Array:
        return np.atleast_1d(self._coefficients()[-1])


class BLRRegressor(RegressorMixin, _Estimator):
    """Bayesian regression of one real target, or of counts.

    Parameters
    ----------
    likelihood : {"squared", "student_t", "poisson", "negative_binomial"}
    noise_precision : float or None
        For "squared", in the units of y. None learns it.
    dispersion : dict or None
        Values to hold fixed, such as ``{"dof": 4}``. The others are learned.
    hidden_layer_sizes, activation, family, prior_precision, wide_intercept
    standardize, steps, random_state
        As in `BLRClassifier`.

    Attributes
    ----------
    posterior_ : Posterior
    n_features_in_, feature_names_in_, n_iter_ : as usual in scikit-learn
    coef_, intercept_ : a linear model's posterior means, in the data's units

    Examples
    --------
    >>> model = BLRRegressor(noise_precision=1e6).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(3)
    array([7.])
    """

    def __init__(
        self,
        *,
        likelihood: str = "squared",
        hidden_layer_sizes: tuple[int, ...] = (),
        activation: str = "tanh",
        family: str = "full",
        prior_precision: ArrayLike | str | None = None,
        noise_precision: float | None = None,
        dispersion: dict[str, float] | None = None,
        wide_intercept: bool = False,
        standardize: bool = True,
        steps: int | None = None,
        random_state: Seed | np.random.RandomState = 0,
    ) -> None:
        self.likelihood = likelihood
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.family = family
        self.prior_precision = prior_precision
        self.noise_precision = noise_precision
        self.dispersion = dispersion
        self.wide_intercept = wide_intercept
        self.standardize = standardize
        self.steps = steps
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.likelihood in ("poisson", "negative_binomial")
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the posterior. A row of weight 3 counts as three copies."""
        likelihood = checks.choice("likelihood", self.likelihood, _FOR_AMOUNTS)
        self._fit_posterior(
            *self._read(X, y, sample_weight),
            n_outputs=1,
            likelihood=likelihood,
            noise_precision=self.noise_precision,
            dispersion=self.dispersion,
        )
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The mean of the target, averaged over the posterior."""
        X = self._inputs(X)
        return self.posterior_.predict(X)

    def predict_interval(self, X: ArrayLike, level: float = 0.95) -> tuple[Array, Array]:
        """The ends (low, high) of a central interval for a new observation at each row."""
        X = self._inputs(X)
        _, low, high = self.posterior_.predict(X, interval=level)
        return low, high

    @property
    def coef_(self) -> Array:
        return self._coefficients()[:-1]

    @property
    def intercept_(self) -> float:
        return float(self._coefficients()[-1])
