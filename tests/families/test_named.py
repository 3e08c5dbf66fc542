"""A family is chosen by its name or by its class."""

import numpy as np
import pytest

import blr_ref as blr
from blr_ref.families.named import as_family


@pytest.mark.parametrize(
    ("name", "kind"),
    [("full", blr.Gaussian), ("diagonal", blr.DiagonalGaussian), ("fixed", blr.FixedGaussian)],
)
def test_a_name_and_a_class_choose_the_same_family(name, kind):
    assert as_family(name, fixed=True) is as_family(kind, fixed=True) is kind


@pytest.mark.parametrize(
    ("family", "said"),
    [
        ("fixed", "not 'fixed'"),
        (blr.FixedGaussian, "not FixedGaussian"),
        (blr.Gamma, "not Gamma"),
        (None, "not None"),
        (np.array(["full", "full"]), "not array"),
        (blr.Gaussian([0.0], precision=1.0), "Pass its class, Gaussian"),
    ],
)
def test_any_other_family_is_refused_with_the_choices(family, said):
    with pytest.raises(ValueError, match=f"'full', 'diagonal', .* DiagonalGaussian, .*{said}"):
        as_family(family)
