"""Run a page's code, and send back its text, pictures and errors. Plain Python: see worker.js."""

import ast
import base64
import contextlib
import io
import linecache
import re
import runpy
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import matplotlib.pyplot as plt
from tqdm import tqdm

from blr_ref.plot import PALETTE

Send = Callable[[str, str], object]  # A kind of output, and its content.
LIMIT = 20_000  # Characters: an endless loop that prints must not freeze the page.
OWN = re.compile(r"^block \d+$|starter\.py$")
CHECK = "An assert checks the lesson's own numbers. That is expected if you changed one."


class Printed(io.TextIOWrapper):
    def __init__(self, send: Send) -> None:
        super().__init__(io.BytesIO(), encoding="utf-8")
        self.send, self.room = send, LIMIT

    def write(self, text: str) -> int:
        if text and self.room >= 0:
            self.send("text", text[: self.room])
            self.room -= len(text)
            if self.room < 0:
                self.send("text", f"\n[Only the first {LIMIT:,} characters are shown.]\n")
        return len(text)


def describe(error: BaseException) -> str:
    """The traceback, with the reader's own lines only: the library's would bury the message."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if OWN.search(frame.filename)]
    return "".join(report.format())


@contextlib.contextmanager
def shown(send: Send) -> Iterator[None]:
    """Send what is printed as it comes, and the figures at `plt.show()` or at the end."""

    def show(*_: object, **__: object) -> None:
        for number in plt.get_fignums():
            png = io.BytesIO()
            plt.figure(number).savefig(png, format="png", dpi=130, bbox_inches="tight")
            send("picture", base64.b64encode(png.getvalue()).decode())
        plt.close("all")

    out, plain_show, plt.show = Printed(send), plt.show, show
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(out):
            with warnings.catch_warnings():  # Or a warning would show on the first run only.
                yield
                show()
    finally:
        plt.show = plain_show
        plt.close("all")


class Kernel:
    def __init__(self, send: Send) -> None:
        tqdm.monitor_interval = 0  # Its monitor is a thread, and the browser's Python has none.
        self.send = send
        self.forget()

    def forget(self) -> None:
        self.names, self.done = {"__name__": "__main__"}, []
        plt.rcdefaults()
        plt.switch_backend("Agg")
        plt.rc("axes", prop_cycle=plt.cycler(color=PALETTE))

    def lesson(self, blocks: list[str]) -> int | None:
        """Show what the last block does after the others. Return the index of one that fails.

        The result depends on the blocks alone, and not on what was run before.
        """
        last = len(blocks) - 1
        if self.done != blocks[: min(len(self.done), last)]:
            self.forget()
        for index in range(len(self.done), len(blocks)):
            name, code = f"block {index + 1}", blocks[index]
            self.send("progress", "Running…" if index == last else f"Running {name} first…")
            linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
            try:
                with shown(self.send if index == last else lambda *_: None):
                    for statement in ast.parse(code, name).body:
                        try:
                            exec(compile(ast.Module([statement], []), name, "exec"), self.names)
                        except AssertionError:  # Go on, so that a changed number shows its result.
                            if not isinstance(statement, ast.Assert):
                                raise
                            print(f"Line {statement.lineno} is no longer true. {CHECK}")
            except BaseException as error:
                advice = CHECK if isinstance(error, AssertionError) else ""
                self.send("error", describe(error) + advice)
                self.forget()
                return index
            self.done.append(code)
        return None

    def problem_set(self, folder: str, starter: str, script: str) -> int | None:
        """Do what `python script` does in the set's folder. Return 0 if it raises an error."""
        self.forget()
        self.send("progress", "Running…")
        Path(folder, "starter.py").write_text(starter, encoding="utf-8")
        linecache.clearcache()
        argv, sys.argv = sys.argv, [script]
        sys.path.insert(0, folder)
        try:
            with contextlib.chdir(folder), shown(self.send):
                try:
                    runpy.run_path(script, run_name="__main__")
                except SystemExit as stop:
                    if isinstance(stop.code, str):
                        print(stop.code)
        except BaseException as error:
            self.send("error", describe(error))
            return 0
        finally:
            sys.argv = argv
            sys.path.remove(folder)
        return None
