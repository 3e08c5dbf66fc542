"""Each slider's comment is well formed, and its frames are what the lesson's code draws."""

import io

import numpy as np
import pytest
from PIL import Image

from derivations import refresh, sliders

COMMENT = "<!-- slider: k = 0, 0.25, 0.5, 0.75, 1 | Grey k | Raise k. -->\n"
LESSON = f"""# 1. A lesson

![A grey field](pictures/01-a.png)

```python
import matplotlib.pyplot as plt
```

{COMMENT}<!-- picture: 01-a -->
```python
k = 0.5
plt.figure(figsize=(2, 1))
plt.gca().set(facecolor=(k, k, k), ylabel="y\\n" * round(4 * k))
```
"""


def drawn(text):
    (slider,) = sliders.sliders("derivations/01-a", text)
    return sliders.frames(slider)


def test_every_slider_of_the_book_is_well_formed():
    texts = {f"derivations/{page.stem}": page.read_text("utf-8") for page in refresh.LESSONS}
    assert sum(bool(sliders.sliders(*page)) for page in texts.items()) >= 35


def test_each_frame_shows_its_value_and_all_are_cropped_alike():
    images = np.array([Image.open(io.BytesIO(frame)).convert("L") for frame in drawn(LESSON)])
    assert np.allclose(images[:, 50, -100], [0, 64, 128, 191, 255], atol=1)


def test_a_whole_value_is_a_float_where_the_code_assigns_a_float():
    assert len(drawn(LESSON.replace("plt.figure", "assert type(k) is float\nplt.figure"))) == 5


def test_the_manual_may_quote_a_comment():
    assert sliders.sliders("docs/book", COMMENT) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" | Raise k.", "", "on one line"),
        (" | Raise k.", " |\nRaise k.", "on one line"),
        ("<!-- slider:", "<!--Slider", "on one line"),
        ("Grey k", " ", "on one line"),
        (COMMENT, COMMENT + "Text.\n", "line before"),
        (COMMENT, COMMENT * 2, "line before"),
        ("0, 0.25, ", "", "5 to 9"),
        ("0.25", "1/4", "plain numbers"),
        ("0.25", "nan", "plain numbers"),
        ("0.25", "0.9", "in order"),
        ("0.25", "0.50", "once each"),
        ("k = 0.5", "k = 0.4", "add 0.4"),
        ("k = 0.5", "k = 1 / 2", "set k once"),
        ("k = 0.5", "j = 0.5", "set k once"),
        ("k = 0.5", "k = 0.5\nfor k in [1]: pass", "set k once"),
        ("k = 0.5", "if True:\n    k = 0.5", "set k once"),
        ("pictures/01-a", "pictures/01-b", "show pictures/01-a.png"),
        ("k = 0.5", "k = 0.5\n1 / k", "k = 0 raised ZeroDivisionError"),
        ("plt.gca().set(", "plt.plot([])\ndict(", "k changes nothing"),
    ],
)
def test_a_mistake_is_named_with_its_lesson(old, new, message):
    with pytest.raises(sliders.SliderError, match=f"derivations/01-a.md: .*{message}"):
        drawn(LESSON.replace(old, new))


def test_heavy_frames_are_refused(monkeypatch):
    monkeypatch.setattr(sliders, "BUDGET", 1000)
    with pytest.raises(sliders.SliderError, match="fewer values"):
        drawn(LESSON)
