"""Find out whether a piece of code runs the function that a document says it does."""

import inspect
import sys


class _Reached(BaseException):
    """Ends the run early, and no `except Exception` on the way can swallow it."""


def _codes(member):
    """The code of a function or a property, or of all the public ones of a class."""
    if inspect.isclass(member):
        items = [item for base in member.__mro__[:-1] for item in vars(base).items()]
        return {code for name, each in items if not name.startswith("_") for code in _codes(each)}
    function = inspect.unwrap(getattr(member, "fget", member))
    return {function.__code__} if inspect.isfunction(function) else set()


def reaches(run, *targets):
    """Whether run() enters one of the targets, at which it is stopped.

    A class is entered by using a public method or property of an instance, not by making one.
    """
    wanted = {code: target for target in targets for code in _codes(target)}

    def watch(frame, event, _):
        target = wanted.get(frame.f_code) if event == "call" else None
        if target and (
            not inspect.isclass(target) or isinstance(frame.f_locals.get("self"), target)
        ):
            raise _Reached

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        run()
    except _Reached:
        return True
    finally:
        sys.setprofile(before)
    return False
