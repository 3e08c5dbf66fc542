"""Warnings that name the caller's line. Python shows a warning once for each line it names."""

import inspect
import os
import warnings

import numpy as np

# NumPy's frames lie between ours where np.errstate is a decorator.
_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep, os.path.dirname(np.__file__) + os.sep


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn from the nearest frame outside the package, however many of ours lie between."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(_OURS):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
