"""Write this folder's fixtures: python -m tests.project.release.record

Run it only on a release's own code. The fixtures say what later code must keep, so remaking them
to pass a test defeats them.
"""

import inspect
import json
import re
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

import blr_ref as blr
from tests.project.release import cases, interface
from tests.project.release.cases import HERE, X, targets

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
    (HERE / name).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def names():
    """Every name in docs/api.md, with its parameters if the page shows them."""
    found = {}
    for line in (ROOT / "docs" / "api.md").read_text(encoding="utf-8").splitlines():
        if heading := re.fullmatch(r"## `(.+)`", line):
            module = heading[1]
        elif row := re.match(r"\| \[`(\w+)`\]\S+ \| (`?)", line):
            value, key = getattr(import_module(module), row[1]), f"{module}:{row[1]}"
            found[key] = {"parameters": interface.parameters(value)} if row[2] else {}
            if base := re.search(r"Extends `(\w+)`", line):
                found[key]["extends"] = base[1]
            for name, call in re.findall(r"`\.(\w+)(\(?)", line.partition("<br>")[2]):
                member = inspect.unwrap(getattr(value, name))
                found[f"{key}.{name}"] = (
                    {"parameters": interface.parameters(member)} if call else {}
                )
    return found


def posteriors():
    for likelihood in cases.LIKELIHOODS:
        y = targets(likelihood, 3 if likelihood == "softmax" else 1)
        for family in ("full", "diagonal"):
            yield f"{likelihood}-{family}", blr.fit(X, y, likelihood=likelihood, family=family)
    net = blr.MLP([2, 2, 1])
    yield "tanh-network", blr.fit(X, targets("logistic"), likelihood="logistic", model=net)
    how = dict(model=blr.MLP([2, 2, 1], activation="relu"), family="diagonal", noise_precision=3.0)
    yield "relu-network", blr.fit(X, targets("squared"), likelihood="squared", **how)
    frame = pd.DataFrame(X, columns=["größe", "price ($)"])
    labels = np.array(["no", "sí"])[targets("logistic")]
    yield "named", blr.fit(frame, labels, likelihood="logistic", prior_precision="auto")
    labels = np.array(["ant", "bee", "cat"])[targets("softmax", 3)]
    yield "text-classes", blr.fit(X, labels, likelihood="softmax", standardize=False)


def main():
    write("names.json", names())
    write("command.json", {command: interface.usage(command) for command in interface.COMMANDS})
    write("results.json", {name: plain(case()) for name, case in cases.CASES.items()})
    (HERE / "posteriors").mkdir(exist_ok=True)
    stored = {}
    for name, posterior in posteriors():
        posterior.save(HERE / "posteriors" / f"{name}.blr")
        stored[name] = {
            "attributes": plain(cases.attributes(posterior)),
            "predict": plain(posterior.predict(X[:4], interval=0.8)),
        }
        if posterior.classes is not None:
            stored[name]["labels"] = plain(posterior.predict_label(X[:4]))
    write("posteriors.json", stored)
    shutil.copy(ROOT / "figures" / "positive.json", HERE)


if __name__ == "__main__":
    main()
