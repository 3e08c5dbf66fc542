import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import matplotlib
import numpy as np
import pytest
from joblib import Parallel

import blr_ref
from blr_ref._base import sweep
from blr_ref._cli import main
from blr_ref.figures import registry, style
from blr_ref.figures.study import Run
from tests.figures import toy

REAL_FIGURES = registry.FIGURES


@pytest.fixture
def figures(tmp_path, monkeypatch):
    """Run `blr-ref figures` into tmp_path, with a toy default figure and a toy optional one."""
    entries = [
        registry.Entry(name, toy.__name__, "A toy", name == "toy") for name in ("toy", "more")
    ]
    monkeypatch.setattr(registry, "FIGURES", entries)
    return lambda *arguments: main(["figures", "--out", str(tmp_path), *arguments])


@pytest.fixture
def no_work(monkeypatch):
    return lambda: toy.change(monkeypatch, compute=lambda *_: pytest.fail("work was done"))


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "arguments, text",
    [("--help", "figures"), ("figures --list", "smoothing"), ("--version", blr_ref.__version__)],
)
def test_asking_for_information_loads_neither_numba_nor_matplotlib(arguments, text):
    command = [sys.executable, "-X", "importtime", "-m", "blr_ref", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert text in done.stdout
    assert "argparse" in loaded and not loaded & {"numba", "matplotlib"}


def test_every_registered_figure_has_its_own_name_and_a_study():
    assert len({entry.name for entry in REAL_FIGURES}) == len(REAL_FIGURES)
    for entry in REAL_FIGURES:
        assert callable(entry.load().compute) and entry.load().panels


def test_no_name_makes_the_default_set_in_three_formats(figures, tmp_path):
    assert figures("--seed", "4") == 0
    made = files(tmp_path)
    assert set(made) == {"toy.png", "toy.pdf", "toy.json"}
    assert made["toy.png"].startswith(b"\x89PNG") and made["toy.pdf"].startswith(b"%PDF")
    result = json.loads(made["toy.json"])
    assert (result["format"], result["seed"], result["quick"]) == (1, 4, False)
    assert (result["settings"], result["statistics"]) == (toy.SETTINGS, {"nan": None})


def test_all_makes_every_figure_and_ends_with_where_they_are(figures, tmp_path, capsys):
    assert figures("all") == 0
    pictures = list(map(Path, capsys.readouterr().out.split()[-2:]))
    assert pictures == [tmp_path / "toy.png", tmp_path / "more.png"]
    assert all(path.is_file() for path in pictures)


def test_the_seed_decides_the_numbers(figures, tmp_path):
    def numbers(seed):
        figures("--seed", seed, "--out", str(folder := tmp_path / str(len(os.listdir(tmp_path)))))
        return json.loads((folder / "toy.json").read_text())["data"]

    assert numbers("1") == numbers("1") != numbers("2")


def test_the_data_keep_six_significant_digits(figures, tmp_path):
    figures()
    saved = json.loads((tmp_path / "toy.json").read_text())["data"]["y"]
    np.testing.assert_allclose(saved, toy.compute(toy.SETTINGS, Run())[1]["y"], rtol=5e-6)


def test_jobs_reach_the_sweep(figures, monkeypatch):
    asked = []
    monkeypatch.setattr(joblib, "Parallel", lambda n, **_: asked.append(n) or Parallel(1))
    assert figures("--jobs", "2") == 0 and asked == [2]


def test_the_same_command_resumes_from_its_checkpoints(figures, monkeypatch):
    figures()
    monkeypatch.setattr(sweep, "_run", lambda *task: pytest.fail("a task ran again"))
    assert figures() == 0


def test_replot_gives_the_same_files_without_computing(figures, tmp_path, no_work):
    figures()
    before = files(tmp_path)
    (tmp_path / "toy.png").unlink()
    (tmp_path / "toy.pdf").unlink()
    no_work()
    assert figures("--replot") == 0
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    "spoil, message",
    [
        (None, "does not exist"),
        (lambda text: text[:50], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace('"quick"', '"slow"'), "damaged"),
        (lambda text: text.replace('"y"', '"z"'), "damaged"),
        (lambda text: text.replace('"toy"', '"more"'), "holds the figure 'more'"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "newer"),
    ],
)
def test_replot_explains_an_unusable_file(figures, tmp_path, capsys, spoil, message):
    figures()
    path = tmp_path / "toy.json"
    path.write_text(spoil(path.read_text())) if spoil else path.unlink()
    before = files(tmp_path)
    assert figures("--replot") == 1
    assert message in capsys.readouterr().err
    assert files(tmp_path) == before


def test_a_preview_is_stamped_and_replaces_only_previews(figures, tmp_path, capsys):
    figures("--quick")
    figures("--quick")
    preview = files(tmp_path)
    assert len(preview) == 3 and json.loads(preview["toy.json"])["quick"]
    figures()
    full = files(tmp_path)
    assert full["toy.png"] != preview["toy.png"]  # The toy's numbers are the same in both.
    figures("--quick")
    renamed = {name.replace("toy", "toy-preview"): data for name, data in preview.items()}
    assert files(tmp_path) == full | renamed
    assert "kept the existing" in capsys.readouterr().out


def test_an_unknown_name_fails_before_any_work(figures, no_work, capsys):
    no_work()
    assert figures("toy", "moer") == 1
    assert "Did you mean 'more'?" in capsys.readouterr().err


def test_a_blocked_file_fails_before_work_on_any_figure(figures, tmp_path, no_work, capsys):
    no_work()
    (tmp_path / "more.pdf").mkdir()
    assert figures("all") == 1
    assert "more.pdf is a folder" in capsys.readouterr().err


def test_an_unwritable_folder_fails_before_any_work(figures, tmp_path, no_work, capsys):
    no_work()
    (tmp_path / "file").touch()
    assert figures("--out", str(tmp_path / "file" / "inside")) == 1
    assert "cannot write to the folder" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--jobs=0", "--jobs=two", "--seed=-1"])
def test_bad_numbers_are_refused(figures, capsys, option):
    with pytest.raises(SystemExit, match="2"):
        figures(option)
    assert f"argument {option[:6]}" in capsys.readouterr().err


@pytest.mark.parametrize("error, status", [(KeyboardInterrupt(), 130), (OSError("disk full"), 1)])
def test_a_stop_while_writing_leaves_the_old_files_whole(
    figures, tmp_path, monkeypatch, error, status
):
    figures()
    before, writes = files(tmp_path), []

    def stop_at_the_last_file(descriptor):
        writes.append(descriptor)
        if len(writes) == 3:
            raise error

    toy.change(monkeypatch, compute=lambda *_: ({}, {"y": [1]}))
    monkeypatch.setattr(os, "fsync", stop_at_the_last_file)
    assert figures("--seed", "1", "--overwrite") == status
    assert files(tmp_path) == before


def test_an_interrupt_inside_a_kernel_exits_cleanly(figures, monkeypatch):
    def interrupted(settings, run):
        raise SystemError from KeyboardInterrupt()

    toy.change(monkeypatch, compute=interrupted)
    assert figures() == 130


def test_each_algorithm_has_a_colour_and_a_marker_of_its_own():
    looks = [look for name, look in style.LOOKS.items() if name != "weight noise"]
    assert all(len({look[key] for look in looks}) == len(looks) for key in ("color", "marker"))


def test_a_quick_replot_names_a_cut_file_and_a_command_that_mends_it(figures, tmp_path, capsys):
    figures("--quick")
    for name, command in ("toy.json", ["toy"]), ("toy-preview.json", ["toy", "--quick"]):
        (tmp_path / name).write_text('{"format": 1, "fig')
        assert figures("--quick", "--replot") == 1
        message = capsys.readouterr().err
        assert f"{name} is damaged" in message and f"figures {' '.join(command)}`" in message
        assert figures(*command) == figures(*command, "--replot") == 0


def test_the_command_prints_to_a_stream_without_greek(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "FIGURES", [registry.Entry("toy", toy.__name__, "ρ", True)])
    with (tmp_path / "pipe").open("w", encoding="cp1252") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main(["figures", "--list"]) == 0
    assert rb"toy * \u03c1" in (tmp_path / "pipe").read_bytes()


def test_set_reads_numbers_strings_flags_and_lists(figures, tmp_path):
    for sizes, expected in ("4,5", [4, 5]), ("[4, 1e1]", [4, 10]), ("7", [7]):
        changes = [f"net.sizes={sizes}", "rate=.5", "net.kind=relu", "net.Adam 0.1=false"]
        assert figures("--overwrite", "--format=svg", *(f"--set={each}" for each in changes)) == 0
        net = {"sizes": expected, "kind": "relu", "Adam 0.1": False}
        saved = json.loads((tmp_path / "toy.json").read_text())["settings"]
        assert saved == {"rate": 0.5, "shift": 1.0, "net": net}


@pytest.mark.parametrize(
    "option, valid",
    [
        ("--set=rat=1", "rate, shift"),
        ("--set=rate=fast", "positive finite number"),
        ("--set=net.kind=elu", "'tanh', 'relu'"),
        ("--panels=z", "a, b, c"),
        ("--width=poster", "column, page, slide"),
        ("--width=nan", "column, page, slide"),
        ("--format=jpg", "png, pdf, svg, pgf"),
        ("--style=missing", "ggplot"),
    ],
)
def test_a_wrong_choice_gets_the_valid_ones_before_any_work(
    figures, no_work, capsys, option, valid
):
    no_work()
    assert figures(option) == 1
    assert valid in capsys.readouterr().err


@pytest.mark.parametrize(
    "option",
    ["--seed=1", "--set=rate=1", "--panels=b", "--width=4.5", "--no-caption", "--style=bmh"],
)
def test_a_variation_keeps_the_full_files_and_says_where_it_wrote(
    figures, tmp_path, capsys, no_work, option
):
    figures("--format=svg")
    full = files(tmp_path)
    assert figures("--format=svg", option) == 0
    varied, said = files(tmp_path), capsys.readouterr().out
    assert varied.items() > full.items() and all(name in said for name in varied)
    (picture,) = (name for name in varied.keys() - full.keys() if name.endswith(".svg"))
    assert figures("--format=svg", option, "--overwrite", "--out", str(tmp_path / "new")) == 0
    assert files(tmp_path / "new")["toy.svg"] == varied[picture] != full["toy.svg"]
    (tmp_path / picture).unlink()
    no_work()
    assert figures("--format=svg", option, "--replot") == 0 and files(tmp_path) == varied


def test_a_view_keeps_saved_numbers_that_differ_from_its_own(figures, tmp_path, monkeypatch):
    figures()
    full = files(tmp_path)
    toy.change(monkeypatch, compute=lambda *_: ({}, {"y": [1]}))
    assert figures("--panels=a") == 0 and files(tmp_path).items() > full.items()


def test_replot_refuses_settings_that_the_file_was_not_made_with(figures, capsys):
    figures("--format=svg")
    assert figures("--replot", "--set=rate=1") == 1
    assert "other settings" in capsys.readouterr().err


def test_only_a_style_that_is_asked_for_changes_the_commands_look(figures, tmp_path):
    (sheet := tmp_path / "paper.mplstyle").write_text("axes.facecolor: abcdef")
    with matplotlib.rc_context({"axes.facecolor": "#fedcba"}):
        figures("--format=svg")
        figures("--format=svg", "--style", str(sheet))
    assert "#fedcba" not in (tmp_path / "toy.svg").read_text()
    assert "#abcdef" in (tmp_path / "toy-view-paper.svg").read_text()


def test_list_with_a_name_shows_its_settings_and_panels(figures, no_work, capsys):
    no_work()
    assert figures("toy", "--list") == 0
    said = capsys.readouterr().out
    assert "net.sizes = [2, 3]  (--quick: [2])" in said and "b  Again" in said


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_previews_and_variations_leave_a_clone_clean(figures, tmp_path):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=tmp_path, text=True)

    shutil.copy(Path(__file__).parents[1] / ".gitignore", tmp_path)
    figures(out := f"--out={tmp_path / 'figures'}")
    git("init", "-q")
    git("add", ".")
    for option in "--quick", "--seed=1", "--panels=a", "--format=svg":
        assert figures(out, option) == 0
    assert git("ls-files", "--others", "--modified", "--exclude-standard") == ""
