"""IVON again, with the compiled twins turned off: the NumPy lines that a student reads."""

from functools import partial
from unittest.mock import patch

from . import Race, Rival, ivon


def without_twins(n: int, m: int, samples: int, steps: int, few: int) -> tuple[Rival, Rival]:
    ours, peer = ivon.against_torch(n, m, samples, steps, few)
    return patch("blr_ref._compiled.cache.available", lambda: False)(ours), peer


def race(n: int, m: int, samples: int) -> Race:
    name = f"IVON in plain NumPy, {n}-{m}-1, {samples} sample" + "s" * (samples > 1)
    steps = max(2000 // samples, 600), 400 // samples
    prepare = partial(without_twins, n, m, samples, *steps)
    return Race(name, "PyTorch, ivon-opt", prepare, steps, "step")


RACES = [race(n, m, samples) for n, m, samples, _ in ivon.SIZES]
