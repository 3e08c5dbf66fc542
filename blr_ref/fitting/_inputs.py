"""From the data that people bring to the arrays that a solver needs.

Columns are centred and scaled, z = (x − center)/scale, so that one prior suits them whatever their
units. Means and variances are weighted, so that a weight of 3 equals three copies of a row.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base import checks, tables
from .._base.levels import Coding, Kept, Level, default_names, find_coding
from .._base.tables import Names, listing
from .._base.types import Array, Labels
from .._base.warnings import warn
from ..problems.likelihoods import Likelihood

Data = Sequence[Any]  # a user's X and y, and then perhaps sample_weight and offset

_ROUNDING = 32 * np.finfo(np.float64).eps  # A column that varies by less of its size is constant.


class Encoding(NamedTuple):
    """What was done to the data, so that new rows can be treated alike."""

    feature_names: Names | None  # of X as it was given; the arrays below describe coded columns
    classes: Labels | None
    x_center: Array
    x_scale: Array
    y_center: float
    y_scale: float
    constant: NDArray[np.bool_]  # which columns did not vary
    levels: dict[str, tuple[Level, ...]] = {}  # noqa: RUF012 (by column, the reference first)
    y_constant: bool = False  # whether a standardised y did not vary

    @property
    def coding(self) -> Coding:
        width = len(self.x_center) - sum(len(levels) - 2 for levels in self.levels.values())
        return Coding(self.feature_names or default_names(width), self.levels)

    @property
    def column_names(self) -> Names:
        """A name for each coded column."""
        return self.coding.column_names

    @property
    def raw(self) -> "Encoding":
        """The same columns, levels and classes, in the data's own units."""
        d = len(self.coding.column_names)
        return Encoding(
            *self[:2], np.zeros(d), np.ones(d), 0.0, 1.0, np.zeros(d, bool), self.levels
        )

    def with_levels(self, levels: dict[str, tuple[Level, ...]]) -> "Encoding":
        """`raw`, with other levels."""
        d = len(Coding(self.coding.names, levels).column_names)
        return self._replace(x_center=np.zeros(d), levels=levels).raw

    def transform(self, X: Any, kept: Kept = slice(None)) -> Array:
        """Check and standardise new rows. Columns are matched by name if both sides have names."""
        table, coding = tables.read_table(X, self.feature_names), self.coding
        if table.shape[1] != len(coding.names):
            hint = " For a single example, pass [x], or X.iloc[[i]]." if np.ndim(X) == 1 else ""
            raise ValueError(
                f"X must have the {len(coding.names)} columns that were fitted, "
                f"but has shape {np.shape(X)}.{hint}"
            )
        Z = coding.matrix(table, kept)
        Z -= self.x_center
        with np.errstate(over="ignore"):  # Prediction refuses an output that is not finite.
            Z /= self.x_scale
        return Z

    def read_offset(
        self, offset: ArrayLike | None, X: object, n_outputs: int | None = None
    ) -> Array | None:
        """The offsets of new rows, in standardised units."""
        if offset is None:
            return None
        table = tables.read_table(X, self.feature_names)
        tables.check_pairing(X=X, offset=offset)
        width = 1 if self.classes is None and n_outputs is None else n_outputs
        return tables.read_numbers("offset", offset, table.shape[0], width) / self.y_scale


class Rows(NamedTuple):
    """Rows of positive weight, in an encoding's units and in the order of a `Problem`'s fields."""

    X: Array
    y: Array
    weights: Array
    offset: Array | None


def read_rows(
    encoding: Encoding,
    likelihood: Likelihood,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
) -> Rows:
    """Check more rows, and treat them as the fitted ones were. They may hold one class alone."""
    tables.check_pairing(X=X, y=y, sample_weight=sample_weight, offset=offset)
    n = tables.read_table(X, encoding.feature_names).shape[0]
    weights = read_weights(sample_weight, n)
    kept: Kept = slice(None) if weights.all() else weights > 0
    X, outputs = encoding.transform(X, kept), 1
    if encoding.classes is None:
        y = likelihood.targets(_read_amounts(y, n, likelihood), (n,))[kept]
        y = (y - encoding.y_center) / encoding.y_scale if likelihood.in_units_of_y else y
    else:
        y, outputs = _class_targets(
            _places(y, n, kept, encoding.classes), encoding.classes, likelihood
        )
    if offset is not None:
        offset = tables.read_numbers("offset", offset, n, outputs)[kept] / encoding.y_scale
        if likelihood.is_count:
            _check_exposure(offset, y)
    return Rows(X, y, weights[kept], offset)


def _class_targets(codes: Array, classes: Labels, likelihood: Likelihood) -> tuple[Array, int]:
    """y as the likelihood reads it, and the number of outputs: one, or one for each class."""
    outputs = 1 if likelihood.n_classes == 2 else len(classes)
    shape = (len(codes),) if outputs == 1 else (len(codes), outputs)
    return likelihood.targets(codes, shape), outputs


def _places(y: object, n_rows: int, kept: Kept, classes: Labels) -> Array:
    """Each row's place among classes that are already known."""
    [column] = tables.read_columns("y", y, n_rows)
    places = {label: k for k, label in enumerate(classes.tolist())}
    try:
        return np.array([places[label] for label in column.values[kept].tolist()], np.float64)
    except KeyError as error:
        raise ValueError(
            f"y holds the class {error.args[0]!r}, which is not among {listing(list(places))}. "
            "Drop such rows, or declare every class at the start, with fit(..., classes=[...])."
        ) from None


def prepare(
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None,
    offset: ArrayLike | None,
    likelihood: Likelihood,
    standardize: bool,
    declared: ArrayLike | None = None,
) -> tuple[Encoding, Array, Array, Array, Array | None]:
    """Check the data. Return its encoding, and X, y, weights and offsets of the rows that count."""
    checks.instance("standardize", standardize, bool | np.bool_, "True or False")
    tables.check_pairing(X=X, y=y, sample_weight=sample_weight, offset=offset)
    table = tables.read_table(X)
    n, weights = table.shape[0], read_weights(sample_weight, table.shape[0])
    kept: Kept = slice(None) if weights.all() else weights > 0
    coding = find_coding(table, kept)
    X, weights = coding.matrix(table, kept), weights[kept]

    classes, outputs, y_center, y_scale, flat = None, 1, 0.0, 1.0, False
    if likelihood.n_classes == 0:
        if declared is not None:
            raise ValueError(f"{likelihood.name or likelihood!r} has no classes. Leave them out.")
        y = likelihood.targets(_read_amounts(y, n, likelihood), (n,))[kept]
    else:
        if declared is None:
            classes, codes = code_labels(y, n, kept, likelihood)
        else:
            classes = read_classes(declared, likelihood)
            codes = _places(y, n, kept, classes)
        y, outputs = _class_targets(codes, classes, likelihood)
    if offset is not None:
        offset = tables.read_numbers("offset", offset, n, outputs)[kept]
        if likelihood.is_count:
            _check_exposure(offset, y)
    if likelihood.in_units_of_y and standardize:
        rest = y - (0.0 if offset is None else offset)  # what the model has to explain
        y_center, y_scale, flat = (  # type: ignore[assignment]
            part.item() for part in standardize_columns(rest[:, None], weights)
        )
        if y_scale < 1 / tables.LARGEST:
            raise ValueError(
                f"y {'is' if flat else 'varies by'} only about {y_scale:.0e}, so the precision of "
                "its noise is beyond floating point. Multiply y by a constant: use smaller units."
            )
        offset = None if offset is None else offset / y_scale
        y = rest if offset is None else rest + offset
    if standardize:
        center, scale, constant = standardize_columns(X, weights)
    else:
        center, scale, constant = np.zeros(X.shape[1]), np.ones(X.shape[1]), _is_flat(*_range(X))
    levels = dict(coding.levels)
    encoding = Encoding(table.names, classes, center, scale, y_center, y_scale, constant, levels)
    return encoding._replace(y_constant=flat), X, y, weights, offset


def read_classes(declared: ArrayLike, likelihood: Likelihood) -> Labels:
    """The classes that a caller declares, in sorted order."""
    labels, wanted = np.array(declared, dtype=object), likelihood.n_classes
    kinds = {isinstance(label, str) for label in labels.ravel()}
    classes = np.unique(labels.tolist()) if labels.ndim == 1 and len(kinds) == 1 else np.empty(0)
    if len(classes) < 2 or wanted not in (None, len(classes)):
        raise ValueError(
            f"classes must list {wanted or 'at least 2'} different labels, all text or all "
            f"numbers, for likelihood={likelihood.name or likelihood!r}, but is {declared!r}."
        )
    return checks.frozen(classes)


def _check_exposure(offset: Array, counts: Array) -> None:
    """An offset o makes the expected count proportional to exp(o)."""
    if offset.min() > 0 and offset.max() > 40:
        raise ValueError(
            f"offset reaches {offset.max():g}, but for counts it is the logarithm of the exposure. "
            "Pass np.log(exposure)."
        )
    if offset.min() > 0 and np.ptp(offset) > 3 and counts.any():
        # The deviances of one rate for all rows, as given and as if the logarithm were forgotten.
        given, logged = (-counts @ np.log(e / e.sum()) for e in (np.exp(offset), offset))
        if given - logged > 10 + 0.3 * counts.sum():
            warn(
                "the counts grow like offset, and not like exp(offset). If it is an exposure, pass "
                "its logarithm."
            )


def _range(table: Array) -> tuple[Array, Array]:
    """Each column's least and greatest. Comparing whole blocks is quicker than short rows."""
    blocks = tables.blocks(table)
    low, high = table[blocks[0]].copy(), table[blocks[0]].copy()
    for rows in blocks[1:]:
        n = len(block := table[rows])
        np.minimum(low[:n], block, out=low[:n])
        np.maximum(high[:n], block, out=high[:n])
    return low.min(axis=0), high.max(axis=0)


def _is_flat(low: Array, high: Array) -> NDArray[np.bool_]:
    return high - low <= _ROUNDING * np.maximum(-low, high)


def standardize_columns(table: Array, weights: Array) -> tuple[Array, Array, NDArray[np.bool_]]:
    """Standardise the columns in place. Return their centres and scales, and which are constant.

    A constant column becomes zero. Its size serves as its scale, which keeps units out of it.
    """
    (low, high), shares = _range(table), weights / weights.sum()
    constant = _is_flat(low, high)
    span = np.where(constant, np.where(high == 0, 1.0, np.abs(high)), high - low)
    rough = np.where(constant, low, shares @ table)
    mean, square = np.zeros((2, len(span)))
    for rows in tables.blocks(table):
        block = table[rows]
        block -= rough
        block /= span  # Within ±1, no square overflows and no large offset swamps the spread.
        mean += shares[rows] @ block
        square += shares[rows] @ block**2
    mean[constant] = 0.0
    spread = np.sqrt(np.where(constant, 1.0, square - mean**2))
    factor = np.where(constant, 0.0, 1 / spread)
    for rows in tables.blocks(table):
        block = table[rows]
        block -= mean
        block *= factor
    return rough + span * mean, span * spread, constant


def read_weights(sample_weight: ArrayLike | None, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = tables.read_numbers("sample_weight", sample_weight, n_rows)
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight must not be negative, but holds {weights.min():g} at row "
            f"{weights.argmin()}. A weight says how many times a row counts."
        )
    if weights.max() == 0:
        raise ValueError("sample_weight is zero for every row. Give some row a positive weight.")
    return weights


def _read_amounts(y: object, n_rows: int, likelihood: Likelihood) -> Labels:
    columns = tables.read_columns("y", y, n_rows, 1 if likelihood.in_units_of_y else None)
    last = str([*getattr(y, "columns", [""])][-1]).lower()
    if likelihood.name and len(columns) == 2 and last in ("n", "total", "trials"):
        raise ValueError(
            f"y must hold successes and failures, but its second column is named {last!r}. "
            "Subtract the successes from it, and call it 'failures'."
        )
    if likelihood.name is None and not likelihood.in_units_of_y:  # A user's own gets y as given.
        return tables.stacked([column.values for column in columns])
    remedy = "Convert it to numbers, or for classes use likelihood='logistic' or 'softmax'."
    return tables.stacked([column.numbers(remedy) for column in columns])


def code_labels(y: object, n_rows: int, kept: Kept, likelihood: Likelihood) -> tuple[Labels, Array]:
    """The classes in sorted order, and each row's place among them."""
    [column] = tables.read_columns("y", y, n_rows)
    if column.values.dtype.kind in "fc":
        column.numbers()
    y = column.values[kept]
    try:
        classes = np.unique(y)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in y})
        raise ValueError(
            f"y holds labels that cannot be sorted, of type {' and '.join(kinds)}. "
            "Make them all text or all numbers."
        ) from None
    codes, labels = np.searchsorted(classes, y), classes.tolist()
    if classes.dtype.kind in "OT" and (plain := np.array(labels)).shape == classes.shape:
        classes = plain  # Text and numbers get a dtype of their own, which needs no pickle.
    choice = f"likelihood={likelihood.name or likelihood!r}"
    if len(labels) == 1:
        which = "given" if len(y) == n_rows else "of positive weight"
        raise ValueError(
            f"y holds only one class, {labels[0]!r}, in the rows {which}. "
            "A classifier needs examples of at least two. If the others come later, name them "
            "all in classes=[...]."
        )
    if len(labels) > 2 and classes.dtype.kind == "f" and (classes % 1 != 0).any():
        raise ValueError(
            f"y looks continuous ({listing(labels)}), but {choice} needs classes. "
            "Use likelihood='squared', or pass the labels as text."
        )
    if likelihood.n_classes not in (None, len(labels)):
        raise ValueError(
            f"{choice} needs {'two' if likelihood.n_classes == 2 else likelihood.n_classes} "
            f"classes, but y holds {len(labels)}: {listing(labels)}. Use likelihood='softmax'."
        )
    if len(labels) >= 10 and 2 * len(labels) > len(y):
        fault = (
            f"y holds {len(labels):,} classes in {len(y):,} rows ({listing(labels)}), as an id or "
            "an amount does. Pass the column of classes, group the rare ones, or for amounts use "
            "likelihood='squared'."
        )
        if len(labels) > max(20, 0.9 * len(y)):
            raise ValueError(fault)
        warn(fault)
    return checks.frozen(classes), codes.astype(np.float64)
