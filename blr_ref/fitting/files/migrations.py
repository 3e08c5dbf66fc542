"""From each earlier format to the next."""

from typing import Any

import numpy as np

from ...problems.likelihoods import for_fit

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def from_version_1(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """It knew one dispersion, a prior mean of zero, and nothing of the rows that were fitted.

    Without a count of the rows, no standardisation can be pooled with that of others. So the units
    and the prior stay as they are, like those of a fit that was given both. Gaussian noise tells
    the count after all: each row adds its precision to that of the intercept.
    """
    known, weight = for_fit(header["likelihood"]).dispersion, None
    if known and header["activation"] is None:
        gain = arrays["precision"].flat[-1] - arrays["prior_precision"].flat[-1]
        weight = float(gain / header["noise_precision"])
    added: Header = {
        "dispersion": {name: header[name] for name in known},
        "total_weight": weight,
        "dof": None,
        "prior_kind": "gaussian",
        "levels": {},
        **{name: [] for name in ("learned", "doubts", "notes")},
        **dict.fromkeys(["has_offset", "is_weighted", "standardized", "y_constant"], False),
    }
    return header | added, arrays | {"prior_mean": np.zeros(arrays["mean"].shape)}


def from_version_2(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """It kept no statistics but the standardisation. A weight of 1 must pass for one row.

    If its `total_weight` is unknown, it is a file of version 1 that was saved again.
    """
    header = {"method": "variational"} | header
    header |= {"prior_choice": None, "orders": {}, "statistics": None, "sites": None}
    if (weight := header["total_weight"]) is None:
        return header | {"standardized": False, "prior_kind": "gaussian"}, arrays
    if not header["standardized"]:
        return header, arrays
    mean = np.append(arrays["x_center"], header["y_center"])
    y_std = header["y_scale"] * (not header["y_constant"])
    std = np.append(arrays["x_scale"] * ~arrays["constant"].astype(bool), y_std)
    # A column of zeros and ones, with a share p of ones, has the variance p(1 − p).
    tallies = [
        [[0.0, round((1 - p) * weight)], [1.0, round(p * weight)]]
        if abs(p) <= 1 and abs(s * s - p * (1 - p)) < 1e-9 * s * s
        else None
        for p, s in zip(mean[:-1].tolist(), std[:-1].tolist(), strict=True)
    ]
    targets = header["sizes"][-1] + (header["likelihood"] == "binomial")
    header["statistics"] = dict(rows=round(weight), tallies=tallies + [None] * targets, wild=[])
    return header, arrays | {"column_mean": mean, "column_std": std, "column_widest": std}


MIGRATIONS = from_version_1, from_version_2
