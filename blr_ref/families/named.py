"""An argument `family` takes a Gaussian family by its name or by its class."""

from .diagonal import DiagonalGaussian
from .fixed import FixedGaussian
from .full import Gaussian
from .gaussian import GaussianFamily

Family = str | type[GaussianFamily]

FAMILIES: dict[str, type[GaussianFamily]] = {"full": Gaussian, "diagonal": DiagonalGaussian}


def as_family(family: Family, *, fixed: bool = False) -> type[GaussianFamily]:
    """The class that `family` stands for. With `fixed`, `FixedGaussian` is a choice too.

    Examples
    --------
    >>> as_family("diagonal") is as_family(DiagonalGaussian) is DiagonalGaussian
    True
    """
    choices = FAMILIES | {"fixed": FixedGaussian} if fixed else FAMILIES
    for name, kind in choices.items():
        if family is kind or (isinstance(family, str) and family == name):
            return kind
    if isinstance(family, GaussianFamily):
        given = f"a distribution. Pass its class, {type(family).__name__}"
    else:
        given = family.__name__ if isinstance(family, type) else repr(family)
    names, kinds = map(repr, choices), (kind.__name__ for kind in choices.values())
    raise ValueError(
        f"family must be one of {', '.join(names)}, or one of the classes {', '.join(kinds)}, "
        f"not {given}."
    )
