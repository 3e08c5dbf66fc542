"""How large a document may be. docs/equations.md lists these for users."""

LIMITS = {
    "bytes in a file": 50_000_000,  # A notebook holds its pictures.
    "characters of text": 1_000_000,
    "macros": 2000,
    "tokens in a display, with its macros expanded": 5000,
    "levels of nesting": 50,
    "terms in nested sums, integrals and derivatives": 100_000,
    "derivatives of one function": 4,
    "entries in a computed array": 1_000_000,
    "operations in an equation": 2_000_000,
}


def limit(what: str, size: float) -> None:
    """Raise ValueError if `size` is past the limit on `what`."""
    if not size <= LIMITS[what]:
        raise ValueError(f"the limit is {LIMITS[what]:,} {what}")
