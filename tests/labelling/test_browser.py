"""The labelling page as its user works it."""

import mimetypes
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

import strainwise as sw
from strainwise.labelling import workbench

pytestmark = pytest.mark.slow


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def add(page, field, *names):
    """Type names as a user would: one click, and then only the keyboard."""
    page.click(f"#{field}-name")
    page.keyboard.type("".join(f"{name}\n" for name in names) + "\n")
    expect(page.locator("#classes" if field == "class" else "#lanes")).to_contain_text(names[-1])


def drag(page, start, end):
    """From one time to another, with the whole file of 120 s in view."""
    box = page.locator("#surface").bounding_box()
    x, y = [box["x"] + box["width"] * time / 120 for time in (start, end)], box["y"] + 100
    page.mouse.move(x[0], y)
    page.mouse.down()
    page.mouse.move(x[1], y, steps=2)
    page.mouse.up()


@contextmanager
def no_answer(page, what):
    """The next such request waits until the block ends, and then fails.

    Not by `page.route`: on a busy machine, a request can pass a route that has only just been set.
    """
    page.evaluate(
        """(what) => {
            const real = fetch;
            window.fail = null;
            window.fetch = (address, options) => {
                if (address !== `api/${what}`) return real(address, options);
                window.fetch = real;
                return new Promise((_, reject) => { window.fail = reject; });
            };
        }""",
        what,
    )
    yield
    page.wait_for_function("() => Boolean(window.fail)")
    page.evaluate("() => fail(new TypeError())")


def counts(page, *numbers):
    expect(page.locator("#classes .count")).to_have_text([re.compile(f"/ {n}$") for n in numbers])


def at(page, start):
    """The selection begins within 0.2 s of a whole second."""
    expect(page.locator("#when")).to_have_text(re.compile(rf"^({start}\.[01]|{start - 1}\.[89])"))


def spans(events):
    return [(round(event.start), round(event.end), event.label) for event in events]


def saved(table):
    return spans(sw.read_events(table))


def rename(page, name, to):
    page.get_by_label(f"Edit {name}", exact=True).click()
    if to is None:
        page.click("#remove")
    else:
        page.keyboard.type(f"{to}\n")


def test_label_reload_fit_and_go_on_with_the_model(tab, serve, recording, table, passages):
    page = tab(serve())
    add(page, "class", "car", "lorry")  # R, O and Y are the keys of classes, and A is that of a lane.
    expect(page.locator("#when")).to_contain_text("2026-03-02 08:00:0")
    assert not table.exists()
    press(page, *"12" * 4)  # Faster than the server answers.
    counts(page, 4, 4)
    assert saved(table) == passages[:8]
    assert spans(sw.read_events(table).labelled) == [(0, 60, "(labelled)")]  # Up to the next proposal.

    page.click("#channel-count")
    page.get_by_label("deck", exact=True).uncheck()
    page.reload()
    at(page, 60)
    expect(page.locator("#captions span")).to_have_text(["<b>web</b>", "FSST of deck [Hz]"])
    press(page, *"12" * 4)
    counts(page, 8, 8)
    assert saved(table) == passages

    run = sw.read(recording)
    model = sw.Classifier.fit([run], labels=table, features="waveform", steps=150, cells=16)
    proposed = sorted(model.predict(run), key=lambda event: event.confidence)
    assert sorted(spans(proposed)) == passages

    page.close()
    table.unlink()
    page = tab(serve(model=model))
    expect(page.locator("#what")).to_contain_text(f"{proposed[0].label}?")
    press(page, "Enter", "Delete", "Enter")
    expect(page.locator("#left")).to_contain_text(f"{len(passages) - 3} proposals left")
    assert saved(table) == sorted(spans([proposed[0], proposed[2]]))
    rename(page, proposed[3].label, "wagon")  # The model's proposals follow.
    expect(page.locator("#what")).to_contain_text("wagon?")


def test_drag_adjust_delete_undo_redo_and_mark(tab, serve, table):
    page = tab(serve())
    add(page, "class", "car", "bus")
    press(page, "Home")
    drag(page, 20, 30)
    press(page, "1")
    counts(page, 1, 0)
    drag(page, 30, 36)
    expect(page.locator("#when")).to_contain_text("to 3")
    press(page, "2")
    counts(page, 0, 1)
    assert saved(table) == [(20, 36, "bus")]
    written = table.read_text()
    press(page, "Delete")
    counts(page, 0, 0)
    page.reload()
    counts(page, 0, 0)
    press(page, "Control+z", "z", "z")
    expect(page.locator("#when")).to_contain_text(re.compile(r"to (30\.|29\.9)"))
    assert saved(table) == [(20, 30, "car")]
    press(page, "x", "Control+y")
    counts(page, 0, 1)
    assert table.read_text() == written

    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    press(page, "Home")
    drag(page, 64, 85)
    press(page, "m")
    expect(page.locator(".span.labelled")).to_have_count(2)
    assert spans(sw.read_events(table).labelled)[1] == (64, 85, "(labelled)")
    assert "span: 3." in questions[0]


def test_no_action_labels_what_the_user_has_not_seen(tab, serve, table, passages):
    page = tab(serve())
    add(page, "class", "car", "lorry")
    page.locator("#classes .choose").first.dblclick(delay=100)
    at(page, 11)
    page.locator("#delete").dblclick(delay=100)
    at(page, 18)

    press(page, *["ArrowRight"] * 4, "2")  # The selection is out of view.
    expect(page.locator("#message")).to_contain_text("out of view")
    assert saved(table) == passages[:1]

    with no_answer(page, "change"):
        press(page, "1", "2")  # The first of two keys fails, so the second would meet the wrong proposal.
    expect(page.locator("#message")).to_contain_text("does not answer")
    expect(page.locator("#status")).to_have_text("The last change was not saved")
    press(page, "1")
    at(page, 25)
    assert saved(table) == [passages[0], passages[2]]

    with no_answer(page, "revert"):
        press(page, "z")
    expect(page.locator("#message")).to_contain_text("does not answer")
    press(page, "z")
    at(page, 18)
    assert saved(table) == passages[:1]
    expect(page.locator("#left")).to_contain_text("1 dismissed")


def test_back_goes_the_way_that_the_user_came_and_dismissals_can_be_restored(tab, serve, table):
    page = tab(serve())
    add(page, "class", "car", "lorry")
    press(page, "1", "1", "n", "Delete", "b")
    expect(page.locator("#what")).to_have_text("Dismissed proposal")
    press(page, "b", "b")
    at(page, 11)
    expect(page.locator("#what")).to_have_text("car")
    press(page, "2")
    at(page, 18)
    assert saved(table) == [(4, 5, "car"), (11, 13, "lorry")]

    page.select_option("#through", label="dismissed proposals")
    at(page, 25)
    assert any(e.start < 26 < e.end for e in sw.read_events(table).labelled)
    page.get_by_role("button", name="Restore").click()
    expect(page.locator("#left")).to_have_text("This file: 14 proposals left, 0 dismissed.")
    assert not any(e.start < 26 < e.end for e in sw.read_events(table).labelled)


def test_the_rest_of_a_shortened_proposal_is_offered(tab, serve, table, monkeypatch):
    lorry = sw.Event("run.parquet", 25, 27, "lorry", 0.5, lane="slow")
    found = [sw.Event("run.parquet", 4, 19), lorry, sw.Event("run.parquet", 32, 33)]
    monkeypatch.setattr(workbench, "propose", lambda *_: found)
    page = tab(serve())
    add(page, "class", "car", "lorry")
    press(page, "Home")
    drag(page, 19, 6)
    press(page, "1")
    at(page, 6)
    assert spans(sw.read_events(table).labelled) == [(0, 6, "(labelled)")]
    page.reload()
    at(page, 6)
    press(page, "Home")
    drag(page, 6, 17)  # Now the last of the three.
    press(page, "1")
    counts(page, 2, 0)
    expect(page.locator("#when")).to_contain_text(re.compile(r"to (17\.[01]|16\.[89])"))
    press(page, "2")
    at(page, 25)
    assert saved(table) == [(4, 6, "car"), (6, 17, "lorry"), (17, 19, "car")]

    add(page, "lane", "slow", "fast")
    press(page, "s", "Enter")  # The lane was wrong, so nothing of this proposal is left.
    at(page, 32)
    assert sw.read_events(table)[-1].lane == "fast"
    expect(page.locator("#left")).to_contain_text("1 proposal left")


def test_a_folder_with_a_damaged_file(tab, serve, record, table, tmp_path):
    files = [tmp_path / "a.parquet", record("b.parquet"), tmp_path / "c.parquet", record("d.parquet", 3)]
    for damaged in files[::2]:
        damaged.write_bytes(files[1].read_bytes()[:2000])
    table.write_text(
        "file,start,end,label,remark\nday/b.parquet,0,120,(labelled),\nday/b.parquet,4,5,car,red\n"
        "day/b.parquet,11,13,bus,\nd.parquet,18,19,car,blue\n"
    )
    page = tab(serve(files))
    expect(page.locator("#message")).to_contain_text("a.parquet")
    expect(page.locator("#folder")).to_have_text("1 of 4 files done, 3 labels.")
    expect(page.locator(".span.label")).to_have_text(["bus", "car"])
    press(page, "n")
    expect(page.locator("#message")).to_contain_text("c.parquet")
    expect(page.locator("#clock")).to_contain_text("2026-03-02 11:00:0")
    expect(page.locator("#file option")).to_have_text(
        [
            "a.parquet · cannot be read",
            "b.parquet · 2 labels · done",
            "c.parquet · cannot be read",
            "d.parquet · 1 label · 15 left",
        ]
    )

    press(page, "g")
    page.keyboard.type("8:01:30\n")
    expect(page.locator("#clock")).to_have_text("90.00 s   2026-03-02 08:01:30.00")
    expect(page.locator("#file")).to_have_value("1")

    page.select_option("#through", label="labels: car")
    at(page, 4)
    press(page, "n")
    at(page, 18)
    press(page, "b")
    at(page, 4)
    press(page, "1")
    counts(page, 2, 1)
    rows = [(e.file, e.label, dict(e.other)["remark"]) for e in sw.read_events(table)]
    assert rows == [
        ("d.parquet", "car", "blue"),
        ("day/b.parquet", "bus", "red"),
        ("day/b.parquet", "bus", ""),
    ]


def test_thirteen_classes_in_two_lanes_are_renamed_merged_and_removed(tab, serve, table):
    names = [f"class {letter}" for letter in "abcdefghijklm"]
    table.write_text(
        "file,start,end,label\n" + "".join(f"old.csv,{i},{i + 1},{n}\n" for i, n in enumerate(names))
    )
    page = tab(serve())
    add(page, "lane", "slow", "fast")
    rename(page, "no lane", "slow")
    expect(page.locator("#lanes .count")).to_have_text(["13", "0"])
    assert page.evaluate(
        "[...document.querySelectorAll('html, aside')].every(e => e.scrollHeight <= e.clientHeight)"
    )

    press(page, "e")  # The thirteenth class, and then a vehicle beside it.
    at(page, 11)
    press(page, "Home")
    drag(page, 2.5, 4.6)
    press(page, "1")
    expect(page.locator("#lanes .count")).to_have_text(["15", "0"])  # It gave way in the same lane.
    press(page, "z", "s", "1")
    expect(page.locator("#lanes .count")).to_have_text(["14", "1"])
    beside, first = [e for e in sw.read_events(table) if e.file == "run.parquet"]
    assert (beside.lane, beside.label, first.lane, first.label) == ("fast", "class a", "slow", "class m")
    assert beside.end > first.start + 0.3

    before = table.read_text()
    for name, to in (("class a", "car"), ("class m", "Car"), ("class b", None)):
        rename(page, name, to)
        expect(page.locator("#classes")).not_to_contain_text(name)  # A click during the redrawing is lost.
    counts(page, 4, *[1] * 11)
    assert list(sw.read_events(table).counts()) == ["car", *names[2:12], "unknown"]
    rename(page, "fast", "slow")
    expect(page.locator("#message")).to_contain_text("overlap")
    press(page, *"zzz")
    expect(page.locator("#classes .choose span:first-of-type")).to_have_text(names)
    assert table.read_text() == before


def test_a_second_tab_loses_nothing_and_names_stay_text(tab, serve, table, monkeypatch):
    monkeypatch.setattr(mimetypes, "_db", mimetypes.MimeTypes())
    mimetypes.add_type("text/plain", ".js")  # As the registry of Windows may have it.
    markup = "<img src=x onerror=alert(1)>"
    address = serve()
    first = tab(address)
    add(first, "class", markup, "bus")
    add(first, "lane", markup)
    second = tab(address)
    press(first, "1")
    counts(first, 1, 0)
    press(second, "n", "2")
    counts(second, 1, 1)
    assert [event.label for event in sw.read_events(table)] == [markup, "bus"]
    expect(first.locator("#captions")).to_contain_text("<b>web</b>")
    assert first.locator("img, #captions b, #channels b").count() == 0
    press(first, "z")  # The other tab has since lengthened this label's mark.
    counts(first, 0, 1)
    assert not any(e.start < 4.5 < e.end for e in sw.read_events(table).labelled)
