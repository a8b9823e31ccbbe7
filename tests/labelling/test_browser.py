"""The page in real headless Chromium: the one on PATH, or the one that STRAINWISE_CHROMIUM names."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import strainwise as sw

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("STRAINWISE_CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    chromium = next(filter(None, map(shutil.which, filter(None, names))), None)
    if chromium is None:
        pytest.skip("there is no Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser, serve):
    """Open an address. A script error, or a request to anywhere else, fails the test."""
    faults = []

    def open_tab(address, classes=()):
        page = context.new_page()
        root = address.partition("?")[0]
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith((root, "data:")) or faults.append(r.url))
        page.goto(address)
        page.locator("#lanes span").first.wait_for()
        for name in classes:
            page.fill("#class-name", name)
            page.keyboard.press("Enter")
        return page

    with browser.new_context(viewport={"width": 1200, "height": 700}) as context:
        yield open_tab
    assert not faults


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def drag(page, start, end):
    """From one time to another, with the whole file of 120 s in view."""
    box = page.locator("#surface").bounding_box()
    x, y = [box["x"] + box["width"] * time / 120 for time in (start, end)], box["y"] + 100
    page.mouse.move(x[0], y)
    page.mouse.down()
    page.mouse.move(x[1], y, steps=2)
    page.mouse.up()


def counts(page, *numbers):
    expect(page.locator(".count")).to_have_text([f"{n} / {n}" for n in numbers])


def spans(events):
    return [(round(event.start), round(event.end), event.label) for event in events]


def test_label_reload_fit_and_go_on_with_the_model(tab, serve, recording, table, passages):
    page = tab(serve(), ["car", "lorry"])
    expect(page.locator("#when")).to_contain_text("2026-03-02 08:00:0")
    assert not table.exists()
    press(page, *"12" * 4)  # Faster than the server answers.
    counts(page, 4, 4)
    page.reload()
    counts(page, 4, 4)
    assert spans(sw.read_events(table)) == passages[:8]
    press(page, "n", *"12" * 4)
    counts(page, 8, 8)
    assert spans(sw.read_events(table)) == passages

    run = sw.read(recording)
    model = sw.Classifier.fit([run], labels=sw.read_events(table), features="waveform", steps=150, cells=16)
    proposed = sorted(model.predict(run), key=lambda event: event.confidence)
    assert spans(sorted(proposed, key=lambda event: event.start)) == passages

    page.close()
    table.unlink()
    page = tab(serve(model=model))
    expect(page.locator("#what")).to_contain_text(f"{proposed[0].label}?")
    press(page, "Enter", "Delete", "Enter")
    expect(page.locator("#left")).to_contain_text(str(len(passages) - 3))
    assert spans(sw.read_events(table)) == sorted(spans([proposed[0], proposed[2]]))


def test_drag_adjust_delete_undo_and_mark(tab, serve, table):
    page = tab(serve(), ["car", "bus"])
    press(page, "Home")
    drag(page, 20, 30)
    press(page, "1")
    counts(page, 1, 0)
    drag(page, 30, 36)
    expect(page.locator("#when")).to_contain_text("to 3")
    press(page, "2")
    counts(page, 0, 1)
    assert spans(sw.read_events(table)) == [(20, 36, "bus")]
    press(page, "Delete")
    counts(page, 0, 0)
    assert not sw.read_events(table)
    page.reload()
    counts(page, 0, 0)
    press(page, "Control+z", "z", "z")
    expect(page.locator("#when")).to_contain_text("to 30.")
    assert spans(sw.read_events(table)) == [(20, 30, "car")]

    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    press(page, "Home")
    drag(page, 15, 45)
    press(page, "m")
    expect(page.locator("#coverage")).to_contain_text("25 %")
    assert spans(sw.read_events(table).labelled) == [(15, 45, "(labelled)")]
    assert "span: 3." in questions[0]


def test_a_second_tab_loses_nothing_and_names_stay_text(tab, serve, table):
    markup = "<img src=x onerror=alert(1)>"
    address = serve()
    first = tab(address, [markup, "bus"])
    counts(first, 0, 0)
    second = tab(address)
    press(first, "1")
    counts(first, 1, 0)
    press(second, "Escape", "n", "n", "2")
    counts(second, 1, 1)
    counts(first, 1, 1)
    assert [event.label for event in sw.read_events(table)] == [markup, "bus"]
    expect(first.locator("#classes")).to_contain_text(markup)
    expect(first.locator("#lanes")).to_contain_text("<b>web</b>")
    assert first.locator("img, #lanes b, #channels b").count() == 0
