"""Refuse a dense matrix that is too large to hold, before building any of it."""

_MOST_ROWS = 25_000  # 5 GB, and working with a matrix takes several copies


def check_square(
    what: str, size: int, remedy: str = "Use a DiagonalGaussian, as von and ivon do."
) -> None:
    if size > _MOST_ROWS:
        raise ValueError(
            f"{what} would be a {size:,} × {size:,} matrix of {8e-9 * size**2:,.0f} GB, too large "
            f"to hold. {remedy}"
        )


def check_fisher(size: int) -> None:
    remedy = "Use natural_gradient, which never forms it, and at this size a DiagonalGaussian."
    check_square("the Fisher matrix", size, remedy)
