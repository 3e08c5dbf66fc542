"""`blr.figures.run`, and drawing and saving what it returns."""

import json
import shutil
import subprocess
import sys

import matplotlib
import numpy as np
import pytest

import blr_ref as blr
from blr_ref.figures import drawing, registry, results
from tests.figures import toy

X, Y = np.eye(4), [0, 0, 1, 1]


@pytest.fixture(autouse=True)
def only_the_toy(monkeypatch):
    monkeypatch.setattr(registry, "FIGURES", [registry.Entry("toy", toy.__name__, "A toy")])
    with matplotlib.style.context("default"):
        yield


def run(**options):
    return blr.figures.run("toy", **options)


def titles(figure):
    return [axes.get_title("left") for axes in figure.axes]


def test_importing_the_package_loads_no_study_and_no_matplotlib():
    code = "import sys, blr_ref as blr; blr.figures; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "blr_ref.figures.making"} & set(loaded)


def test_a_setting_steers_the_run_and_leaves_the_defaults_alone():
    half, whole = run(rate=0.5), run(rate=1)
    np.testing.assert_allclose(2 * np.array(half.data["y"]), whole.data["y"], rtol=1e-5)
    half.settings["net"]["sizes"].append(9)
    assert run().settings["net"]["sizes"] == [2, 3] and run().settings["rate"] == 1 / 3


def test_a_nested_setting_is_a_dict_or_a_dotted_name_and_outranks_the_preview():
    expected = toy.SETTINGS["net"] | {"sizes": [4, 5]}
    assert run(quick=True, net={"sizes": np.array([4, 5])}).settings["net"] == expected
    assert run(**{"net.sizes": (4, 5.0)}).settings["net"] == expected
    assert run(quick=True, shift=-1).settings["net"]["sizes"] == [2]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"rat": 1}, "Did you mean 'rate'.*Choose from rate, shift, net.sizes"),
        ({"kind": "relu"}, "Did you mean 'net.kind'"),
        ({"net": 3}, "Did you mean 'net.sizes'"),
        ({"rate": 0}, "positive finite number"),
        ({"rate": True}, "positive finite number"),
        ({"shift": np.nan}, "takes a finite number"),
        ({"rate": 2}, "rate must be at most 1, not 2"),
        ({"net.sizes": 3}, r"a list such as \[2, 3\]"),
        ({"net.sizes": []}, "a list"),
        ({"net.sizes": [2.5]}, "positive whole number"),
        ({"net.kind": "elu"}, "one of 'tanh', 'relu'"),
        ({"net.Adam 0.1": 1}, "true or false"),
        ({"seed": -1}, "seed must"),
        ({"jobs": 0.5}, "jobs must"),
        ({"data": X}, "a pair"),
        ({"data": (X, [0, 1])}, "one value for each"),
        ({"data": (X * np.nan, Y)}, "NaN"),
    ],
)
def test_a_wrong_name_or_value_gets_the_valid_ones_before_any_work(options, message, monkeypatch):
    toy.change(monkeypatch, compute=lambda *_: pytest.fail("work was done"))
    with pytest.raises(ValueError, match=message):
        run(**options)


def test_own_data_reach_only_a_study_that_takes_them(monkeypatch):
    assert run(data=(X, Y)).data["X"] == X.tolist()
    toy.change(monkeypatch, takes_data=False)
    with pytest.raises(ValueError, match="takes no data"):
        run(data=(X, Y))


def test_the_chosen_panels_bring_their_own_captions():
    result = run(rate=0.25)
    assert titles(result.draw()) == ["(a) Toy", "(b) Again"]
    assert titles(result.draw("b,a")) == titles(result.draw(["b", "a"])) == ["(b) Again", "(a) Toy"]
    assert result.draw().get_supxlabel().startswith("(a) The rate is 0.25. (b) Some")
    assert result.draw("a").get_supxlabel() == "The rate is 0.25."
    assert result.draw(caption=False).get_supxlabel() == ""
    for letters, message in ("z", "among a, b, c"), (1, "among"), ("c", "no data for panel c"):
        with pytest.raises(ValueError, match=message):
            result.draw(letters)


def test_a_panel_may_set_its_title_and_a_shared_caption_is_given_once():
    figure = run(data=(X, Y)).draw("ac")
    assert titles(figure) == ["(a) 4 rows", "(c) 4 rows"]
    assert figure.get_supxlabel() == "(a, c) The rate is 0.33."


@pytest.mark.parametrize("width, inches", [("column", 3.4), ("page", 8.5), ("slide", 12), (5, 5)])
def test_the_caption_fills_the_width_and_keeps_its_formulas_whole(width, inches):
    figure = run().draw(width=width)
    figure.draw_without_rendering()
    (caption,) = figure.texts
    assert figure.get_figwidth() == inches
    assert 0.7 < caption.get_window_extent().x1 / figure.bbox.width <= 1
    assert all(line.count("$") % 2 == 0 for line in caption.get_text().splitlines())


def test_a_slide_has_large_text_even_when_it_is_rendered_later():
    figure = run().draw("a", width="slide")
    figure.axes[0].set_xticks(range(9))
    figure.draw_without_rendering()
    assert {label.get_fontsize() for label in figure.axes[0].get_xticklabels()} == {20}


def test_the_users_settings_rule_and_ours_fill_in_the_rest():
    with matplotlib.rc_context({"font.size": 13, "font.family": "serif", "lines.linewidth": 4}):
        before = dict(matplotlib.rcParams)
        (axes,) = run().draw("a").axes
        assert dict(matplotlib.rcParams) == before
    assert (axes.xaxis.label.get_size(), axes.xaxis.label.get_family()) == (13, ["serif"])
    assert axes.lines[0].get_linewidth() == 4 and not axes.spines["top"].get_visible()


@pytest.mark.parametrize("varied", [{"rate": 0.5}, {"seed": 1}, {"data": (X, Y)}, {"quick": True}])
def test_saving_a_varied_run_keeps_the_full_one_unless_asked(varied, tmp_path):
    full = {path: path.read_bytes() for path in run().save(tmp_path, formats=["svg"])}
    result = run(**varied)
    assert not set(result.save(tmp_path, formats=["svg"])) & set(full)
    assert all(path.read_bytes() == data for path, data in full.items())
    assert set(result.save(tmp_path, formats=["svg"], overwrite=True)) == set(full)
    assert json.loads((tmp_path / "toy.json").read_text())["data"] == result.data


def test_runs_on_different_data_do_not_replace_each_other(tmp_path):
    saved = [run(data=(k * X, Y)).save(tmp_path, formats="svg")[0] for k in (1, 2, 3)]
    assert len(set(saved)) == 3


def test_a_path_with_a_suffix_names_the_one_file(tmp_path):
    for name in "new/fig.1.svg", "numbers.json":
        assert run().save(tmp_path / name) == [tmp_path / name]
    assert b"<svg" in (tmp_path / "new/fig.1.svg").read_bytes()
    assert results.read(tmp_path / "numbers.json", "toy").settings == toy.SETTINGS


def test_pgf_says_that_it_needs_latex(tmp_path):
    with (
        matplotlib.rc_context({"pgf.texsystem": "lualatex"}),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("PATH", str(tmp_path))
        with pytest.raises(ValueError, match="needs LaTeX, and lualatex is not"):
            drawing.Look(formats=("pgf",))


@pytest.mark.skipif(not shutil.which("xelatex"), reason="needs LaTeX")
def test_latex_typesets_a_pgf_file_with_its_images(tmp_path, monkeypatch):
    image = toy.Panel("Image", lambda axes, result: axes.imshow(X) and r"95% of $\rho$.")
    toy.change(monkeypatch, panels=[image])
    assert [path.name for path in run().save(tmp_path / "a.pgf")] == ["a-img0.png", "a.pgf"]
    document = r"\documentclass{article}\usepackage{pgf}\def\mathdefault#1{#1}"
    (tmp_path / "b.tex").write_text(document + r"\begin{document}\input{a.pgf}\end{document}")
    command = ["xelatex", "-halt-on-error", "-no-pdf", "b.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
