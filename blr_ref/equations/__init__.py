"""What binds the symbols of `check_equations` beyond numbers, arrays and functions."""

from .symbols import Derived, around, grid, law

__all__ = ["Derived", "around", "grid", "law"]
