"""A lesson's slider works by keyboard and touch, from a server and from a folder."""

import re

import pytest

LESSON = "derivations/22-conjugate-bayes.html"
VALUES = ["0.05", "0.1", "0.2", "0.4", "0.6", "0.8", "1"]


def shown(page):
    """The value on display, which must be that of the one picture that can be seen."""
    picture, value = page.locator(".slider img:visible"), page.inner_text(".slider output")
    assert picture.get_attribute("src").endswith(f"-{VALUES.index(value)}.png")
    assert picture.evaluate("image => image.naturalWidth") > 0
    assert page.get_by_role("slider").get_attribute("aria-valuetext") == value
    return value


@pytest.mark.parametrize("origin", ["server", "folder"])
def test_the_keyboard_steps_through_the_frames(page, site, served, origin):
    page.goto(f"{served if origin == 'server' else site.as_uri()}/{LESSON}")
    page.context.set_offline(True)
    assert shown(page) == "0.2" and "Raise ρ" in page.inner_text(".slider .hint")
    page.get_by_role("slider", name="Step size ρ").focus()
    pictures, places = set(), []
    for key, value in [("ArrowRight", "0.4"), ("End", "1"), ("ArrowLeft", "0.8"), ("Home", "0.05")]:
        page.keyboard.press(key)
        assert shown(page) == value
        pictures.add(page.locator(".slider .frames").screenshot())
        places.append(page.get_by_role("slider").bounding_box())
    assert len(pictures) == 4 and places == places[:1] * 4


def test_a_finger_taps_and_drags_it(phone, served):
    phone.goto(f"{served}/{LESSON}")
    phone.get_by_role("slider").scroll_into_view_if_needed()
    box = phone.get_by_role("slider").bounding_box()
    left, right, y = box["x"] + 8, box["x"] + box["width"] - 8, box["y"] + box["height"] / 2
    assert box["height"] >= 44 and right < phone.viewport_size["width"]
    phone.touchscreen.tap(right, y)
    assert shown(phone) == "1"
    screen = phone.context.new_cdp_session(phone)
    for step in range(11):
        finger = {"x": right + (left - right) * step / 10, "y": y}
        kind = "touchMove" if step else "touchStart"
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert shown(phone) == "0.05"


def test_without_javascript_the_still_picture_stays(new_page, site):
    page = new_page(java_script_enabled=False)
    page.goto((site / LESSON).as_uri())
    assert page.locator(".slider img:visible").get_attribute("src").endswith("bayes.png")
    assert not page.is_visible(".slider input") and not page.is_visible(".slider .hint")


def test_a_lesson_with_all_its_pictures_is_under_a_megabyte(site):
    assert (lessons := list(site.glob("derivations/[0-9]*.html")))
    for lesson in lessons:
        pictures = set(re.findall(r'<img [^>]*?src="([^"]+)"', lesson.read_text("utf-8")))
        files = [lesson, *(lesson.parent / picture for picture in pictures)]
        assert sum(file.stat().st_size for file in files) < 1e6, lesson.name
