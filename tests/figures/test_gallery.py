from pathlib import Path

import pytest

from blr_ref.figures import results
from blr_ref.figures.making import Run, make
from blr_ref.figures.registry import FIGURES, select

FOLDER = Path(__file__).parents[2] / "figures"


@pytest.mark.parametrize("entry", FIGURES, ids=lambda entry: entry.name)
def test_every_figure_is_committed_at_full_size_and_still_draws(entry):
    result = results.read(FOLDER / f"{entry.name}.json", entry.name)
    assert not result["quick"]
    assert f"({entry.name}.png)" in (FOLDER / "README.md").read_text("utf-8")
    assert all(axes.has_data() for axes in entry.load().draw(result).axes)


@pytest.mark.parametrize("name", ["positive", "mixture"])
def test_a_preview_reports_the_same_statistics_as_the_committed_figure(name, tmp_path):
    stem = make(*select([name]), Run(tmp_path, quick=True))
    preview = results.read(stem.with_suffix(".json"), name)["statistics"]
    assert preview.keys() == results.read(FOLDER / f"{name}.json", name)["statistics"].keys()
