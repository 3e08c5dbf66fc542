"""Write the fixtures in `later/`: python -m tests.project.release.record

Run it only on a release's own code. The fixtures say what later code must keep, so remaking them
to pass a test defeats them. Those beside this file come from the first release's code.
"""

import inspect
import json
import re
import warnings
from contextlib import suppress
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import numpy as np

import blr_ref as blr
from tests.project.release import interface, later_cases
from tests.project.release.cases import HERE
from tests.project.release.later_cases import FITS, LATER, SECOND, SHARDED

ROOT = Path(blr.__file__).parents[1]


def plain(value):
    """As JSON, to 12 significant digits."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    value = np.asarray(value).tolist()
    if isinstance(value, list):
        return [plain(item) for item in value]
    return float(f"{value:.12g}") if isinstance(value, float) else value


def write(name, entries):
    """One entry a line."""
    compact = dict(separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    lines = [f'"{key}":{json.dumps(value, **compact)}' for key, value in entries.items()]
    (LATER / name).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def names():
    """Every name in docs/api.md, with its parameters if the page shows them."""
    found = {}
    for line in (ROOT / "docs" / "api.md").read_text(encoding="utf-8").splitlines():
        if heading := re.fullmatch(r"## `(.+)`", line):
            module = heading[1]
        elif row := re.match(r"\| \[`([\w.]+)`\]\S+ \| (`?)", line):
            value, key = attrgetter(row[1])(import_module(module)), f"{module}:{row[1]}"
            is_called = row[2] and row[1] != "Approximation"  # Only `approximate` makes one.
            found[key] = {"parameters": interface.parameters(value)} if is_called else {}
            if base := re.search(r"Extends `(\w+)`", line):
                found[key]["extends"] = base[1]
            for name, call in re.findall(r"`\.(\w+)(\(?)", line.partition("<br>")[2]):
                member = inspect.unwrap(getattr(value, name)) if call else None
                found[f"{key}.{name}"] = (
                    {"parameters": interface.parameters(member)} if call else {}
                )
    return found


def answers(calls):
    """The result of each call that the release does not refuse."""
    found = {}
    for name, call in calls.items():
        with suppress(ValueError):
            found[name] = plain(call())
    return found


def save_posteriors():
    """Write each file, and yield its name with that of the fit that it comes from."""
    folder = LATER / "posteriors"
    folder.mkdir(exist_ok=True)
    for name in FITS:
        made = {name: (first := later_cases.fit(name))}
        if first.method == "variational":
            made[f"{name}.second"] = second = later_cases.fit(name, SECOND)
        if name in SHARDED and name.endswith("-table"):
            made[f"{name}.update"] = later_cases.update(first, name)
            made[f"{name}.forget"] = later_cases.forget(first, name)
            made[f"{name}.merge"] = blr.merge(first, second)
            made[f"{name}.fit_shards"] = later_cases.fit_shards(name)
        for file, posterior in made.items():
            posterior.save(folder / f"{file}.blr")
            yield file, name


def main():
    warnings.simplefilter("ignore", UserWarning)
    LATER.mkdir(exist_ok=True)
    write("names.json", names())
    write("command.json", {command: interface.usage(command) for command in interface.COMMANDS})
    write("results.json", {name: plain(case()) for name, case in later_cases.CASES.items()})
    opened, reused = {}, {}
    for file, name in list(save_posteriors()):
        posterior = later_cases.load(file)
        if not file.endswith(".second"):
            opened[file] = {
                "attributes": plain(later_cases.attributes(posterior)),
                "predictions": plain(later_cases.predictions(posterior, name)),
                "summary": later_cases.summary(posterior),
            }
            reused[file] = answers(later_cases.reused(file))
    for path in sorted((HERE / "posteriors").iterdir()):
        reused[f"format-1/{path.stem}"] = answers(later_cases.reused_format_1(path.stem))
    write("posteriors.json", opened)
    write("reused.json", reused)


if __name__ == "__main__":
    main()
