"""The experiments behind ``blr-ref figures``.

A figure is one line of `registry` and one module with two functions: ``compute(run)`` returns
its settings, data and statistics, and ``draw(result)`` turns those into a Matplotlib figure.
"""


class FigureError(Exception):
    """A figure cannot be made, for a reason that the user can put right."""
