"""What the tests' Pyodide calls Matplotlib. It draws nothing: each figure is one grey pixel."""

import base64
import sys

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="
)


class Anything:
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *_, **__):
        return self

    def __iter__(self):
        yield self


class Figure(Anything):
    def savefig(self, file, **_):
        file.write(base64.b64decode(PIXEL))


class Pyplot(Anything):
    def __init__(self):
        self.figures = []

    def figure(self, number=None, **_):
        if number is None:
            self.figures.append(Figure())
        return self.figures[-1 if number is None else number]

    def subplots(self, rows=1, columns=1, **_):
        axes = rows * columns
        return self.figure(), Anything() if axes == 1 else [Anything() for _ in range(axes)]

    def get_fignums(self):
        return range(len(self.figures))

    def close(self, _):
        self.figures.clear()


__path__ = []
pyplot = sys.modules["matplotlib.pyplot"] = Pyplot()
