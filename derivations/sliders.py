"""A Sphinx extension that puts a slider on a lesson's picture. The line before the picture's mark,

    <!-- slider: rho = 0.05, 0.1, 0.2, 0.5, 1 | Step size ρ | What to try, and what to see. -->

names a number that the picture's code assigns once, at top level. That code draws a frame for each
value when the site is built, so the browser only has to choose which to show.
"""

import ast
import contextlib
import html
import io
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import matplotlib.pyplot as plt
from joblib import Parallel, delayed
from matplotlib.transforms import Bbox

from derivations import refresh

if TYPE_CHECKING:
    from sphinx.application import Sphinx
    from sphinx.environment import BuildEnvironment

FORM = "<!-- slider: NAME = VALUE, VALUE, … | Label | Sentence -->"
MENTION = re.compile(r"<!--\s*slider\b", re.IGNORECASE)
COMMENT = re.compile(r"<!-- slider: (\w+) = ([^|\n]+) \| ([^|\s][^|\n]*) \| (\S.*) -->\n")
NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e-?\d+)?")
BUDGET = 500_000  # bytes for one slider's frames


class SliderError(ValueError):
    """A slider that cannot be built as it is written."""


class Slider(NamedTuple):
    lesson: str
    picture: str
    image: str  # the Markdown that shows the still picture
    name: str
    values: list[str]  # as the author wrote them
    start: int  # the index of the value that the code assigns
    label: str
    sentence: str
    before: str  # the lesson's earlier code
    code: str


def assignment(tree: ast.Module, name: str) -> ast.Assign:
    """The statement `name = number`, which must be the only one to bind that name."""
    bound = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
    ]
    for node in tree.body:
        if isinstance(node, ast.Assign) and node.targets == bound:
            if NUMBER.fullmatch(ast.unparse(node.value)):
                return node
    raise SliderError(f"the picture's code must set {name} once, at top level, as in {name} = 0.5")


def parse(lesson: str, text: str, position: int) -> Slider:
    """The slider whose comment begins at that position of the lesson's text."""
    if not (comment := COMMENT.match(text, position)):
        raise SliderError(f"write it on one line, as {FORM}")
    fence = refresh.FENCE.match(text, comment.end())
    if not fence or fence["mark"] != "picture":
        raise SliderError("put it on the line before <!-- picture: NAME -->")
    name, listed, label, sentence = comment.groups()
    values = [value.strip() for value in listed.split(",")]
    if not (5 <= len(values) <= 9 and all(map(NUMBER.fullmatch, values))):
        raise SliderError(f"give 5 to 9 plain numbers with commas between, not {listed}")
    numbers = [float(value) for value in values]
    if sorted(set(numbers)) not in (numbers, numbers[::-1]):
        raise SliderError(f"give the values in order and once each, not {listed}")
    assigned = ast.literal_eval(assignment(ast.parse(fence["body"]), name).value)
    if assigned not in numbers:
        raise SliderError(f"add {assigned} to its values, as the code sets {name} = {assigned}")
    picture, start = fence["name"], numbers.index(assigned)
    if not (
        image := re.search(rf"^!\[[^\]]*\]\(pictures/{re.escape(picture)}\.png\)$", text, re.M)
    ):
        raise SliderError(f"show pictures/{picture}.png on a line of its own")
    earlier = refresh.FENCE.finditer(text, 0, position)
    before = "".join(block["body"] for block in earlier if block["language"] == "python")
    return Slider(
        lesson, picture, image[0], name, values, start, label, sentence, before, fence["body"]
    )


def sliders(lesson: str, text: str) -> list[Slider]:
    """The sliders of a page. Only lessons have any, so the manual may quote the comment."""
    if not re.fullmatch(r"derivations/\d[^/]*", lesson):
        return []
    try:
        return [parse(lesson, text, mention.start()) for mention in MENTION.finditer(text)]
    except SliderError as error:
        raise SliderError(f"{lesson}.md: malformed slider comment: {error}") from None


def frames(slider: Slider) -> list[bytes]:
    """A PNG for each value. All are cropped alike, so that the axes stay where they are."""
    where, namespace, figures = f"{slider.lesson}.md", {"__name__": "__main__"}, []
    tree = ast.parse(slider.code)
    statement = assignment(tree, slider.name)
    kind = float if isinstance(ast.literal_eval(statement.value), float) else ast.literal_eval
    with refresh.book_style(), contextlib.redirect_stdout(io.StringIO()):
        exec(slider.before, namespace)
        for value in slider.values:
            plt.close("all")
            statement.value = ast.copy_location(ast.Constant(kind(value)), statement)
            try:
                exec(compile(tree, f"<the picture of {where}>", "exec"), dict(namespace))
            except Exception as error:
                raise SliderError(f"{where}: {slider.name} = {value} raised {error!r}") from error
            figures.append(plt.gcf())
            figures[-1].draw_without_rendering()  # A layout moves the axes only when it draws.
        box = Bbox.union([figure.get_tightbbox() for figure in figures]).padded(0.1)
        drawn = [refresh.png(figure, box) for figure in figures]
        plt.close("all")
    if len(set(drawn)) == 1:
        raise SliderError(f"{where}: {slider.name} changes nothing. Use it in the picture's code.")
    if (size := sum(map(len, drawn))) > BUDGET:
        raise SliderError(
            f"{where}: the frames take {size:,} bytes, and {BUDGET:,} are allowed. "
            "Give fewer values, or draw a smaller figure."
        )
    return drawn


def markup(slider: Slider) -> str:
    """The still picture, and the hidden frames and control that slider.js shows in its place."""
    label, key = html.escape(slider.label), f"slider-{slider.picture}"
    alt, images = html.escape(slider.image[2:].partition("]")[0]), ""
    for index, value in enumerate(slider.values):
        value = value.replace("-", "−")
        described = alt if index == slider.start else f"The same picture with {label} at {value}"
        images += f'<img src="../_frames/{slider.picture}-{index}.png" alt="{described}" '
        images += f'data-value="{value}">'
    return f"""<div class="slider"><div class="still">

{slider.image}

</div><div class="live" hidden><div class="frames">{images}</div>
<div class="control"><label for="{key}">{label}</label> <output for="{key}" aria-hidden="true">
</output><input type="range" id="{key}" min="0" max="{len(slider.values) - 1}"
value="{slider.start}" autocomplete="off" aria-describedby="{key}-hint"></div>
<div class="hint" id="{key}-hint">

{slider.sentence}

</div></div></div>
"""


def draw(app: "Sphinx", env: "BuildEnvironment", pages: list[str]) -> None:
    try:
        texts = {page: Path(env.doc2path(page)).read_text(encoding="utf-8") for page in pages}
        found = [slider for page, text in texts.items() for slider in sliders(page, text)]
        drawn = Parallel(n_jobs=-1 if len(found) > 1 else 1)(map(delayed(frames), found))
    except SliderError as error:
        sys.exit(str(error))  # Sphinx would bury it in a report of a crash.
    (folder := Path(app.outdir) / "_frames").mkdir(parents=True, exist_ok=True)
    for slider, images in zip(found, drawn, strict=True):
        for index, image in enumerate(images):
            (folder / f"{slider.picture}-{index}.png").write_bytes(image)


def insert(app: "Sphinx", page: str, source: list[str]) -> None:
    for slider in sliders(page, source[0]):
        source[0] = source[0].replace(slider.image, markup(slider), 1)


def setup(app: "Sphinx") -> dict[str, bool]:
    static = [str(refresh.FOLDER / "style" / name) for name in ("slider.css", "slider.js")]
    app.connect("config-inited", lambda _, config: config.html_static_path.extend(static))
    app.add_css_file("slider.css")
    app.add_js_file("slider.js", loading_method="defer")
    app.connect("env-before-read-docs", draw)
    app.connect("source-read", insert, priority=400)  # before others rewrite the fences
    return {"parallel_read_safe": True, "parallel_write_safe": True}
