"""The committed figures belong to the present studies, and the first release's files still draw."""

import tarfile
from pathlib import Path

import pytest

import blr_ref as blr
from blr_ref.figures import drawing, results
from blr_ref.figures.registry import FIGURES, select
from blr_ref.figures.settings import settings_of

FOLDER = Path(__file__).parents[2] / "figures"
RELEASED = Path(__file__).with_name("released.tar.xz")  # figures/*.json of version 0.1.0, whole.
with tarfile.open(RELEASED) as archive:
    RELEASED_FILES = {Path(file.name).stem: archive.extractfile(file).read() for file in archive}

every_figure = pytest.mark.parametrize("entry", FIGURES, ids=lambda entry: entry.name)


def committed(name):
    return results.read(FOLDER / f"{name}.json", name)


def assert_draws(entry, result):
    figure = drawing.draw(entry.load(), result, drawing.Look())
    assert figure.axes and all(axes.has_data() or axes.child_axes for axes in figure.axes)


@every_figure
def test_a_committed_figure_has_exactly_its_studys_settings(entry):
    result = committed(entry.name)
    assert result.settings == entry.load().settings
    assert (result.seed, result.quick, result.own_data) == (0, False, None)


@every_figure
def test_a_committed_figure_is_in_the_gallery_and_draws_every_panel(entry):
    result = committed(entry.name)
    assert f"({entry.name}.png)" in (FOLDER / "README.md").read_text("utf-8")
    assert len(entry.load().chosen(None, result)) == len(entry.load().panels)
    assert_draws(entry, result)


@every_figure
def test_a_studys_own_settings_pass_its_checks(entry):
    study = entry.load()
    assert settings_of(study, changes=study.settings) == study.settings
    assert settings_of(study, changes=study.quick) == settings_of(study, quick=True)


@pytest.mark.parametrize("name", RELEASED_FILES)
def test_a_released_file_is_redrawn(name, tmp_path):
    (path := tmp_path / f"{name}.json").write_bytes(RELEASED_FILES[name])
    assert_draws(*select([name]), results.read(path, name))


@pytest.mark.parametrize("name", ["positive", "mixture"])
def test_a_preview_reports_the_same_statistics_as_the_committed_figure(name):
    preview = blr.figures.run(name, quick=True)
    assert preview.statistics.keys() == committed(name).statistics.keys()
