"""The pages as their readers meet them: on a screen, on a phone, on paper and without scripts."""

import hashlib
import html
import re
import shlex
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from playwright.sync_api import expect

import strainwise as sw
from strainwise.monitor import summarise
from strainwise.report.monitor import write_report

pytestmark = pytest.mark.slow
PHONE = {"width": 390, "height": 800, "has_touch": True, "is_mobile": True}
A4 = 182 / 25.4 * 96, 269 / 25.4 * 96  # pixels within the margins
BOXES = """selector => [...document.querySelectorAll(selector)].map((element) => {
    const { left, right, height } = element.getBoundingClientRect();
    return [left, right, height];
})"""
LINES = """plot => Object.fromEntries(plot._fullData.filter((line) => line.x).map(
    ({ name, x, y }) => [name, [x, y].map((values) => Array.from(values, (v) => v ?? NaN))]))"""


def chart(page, caption):
    return page.locator("figure", has=page.locator("figcaption", has_text=caption)).locator(".chart").first


def lines(plot):
    return {name: np.array(rows, float) for name, rows in plot.evaluate(LINES).items()}


def rows(page, heading):
    table = page.locator("table", has=page.locator("th", has_text=heading)).first
    header, *cells = table.evaluate("t => [...t.rows].map((row) => [...row.cells].map((c) => c.textContent))")
    return [dict(zip(header, row, strict=True)) for row in cells]


def alerts(page):
    return page.locator(".alert").all_inner_texts()


def first_screen(page):
    return page.evaluate(
        """[...document.querySelectorAll("p, td, .headlines div")]
        .filter((part) => part.getBoundingClientRect().bottom <= innerHeight)
        .map((p) => p.innerText).join(" ")"""
    ).replace("\n", " ")


def test_without_scripts_a_page_has_its_warnings_its_sources_and_its_tables(show, written):
    page = show(written, java_script_enabled=False)
    text = page.locator("body").inner_text()
    assert set(written.warnings) <= set(alerts(page))
    assert "charts are missing because scripts" in text
    assert re.search(rf"Made on {date.today().year}-.* by Strainwise {re.escape(sw.__version__)}", text)
    assert written.command in text
    assert re.search(r"recorded\sfrom 2026-03-02 0[08]:00:00 to 2026-03-", text)
    recordings, folder = [row["recording"] for row in rows(page, "recording")], written.path.parent
    for word in shlex.split(written.command.partition(" -o ")[0].partition(" --report")[0]):
        if (folder / word).is_dir():
            assert {f"{word}/{file.name}" for file in (folder / word).iterdir()} <= set(recordings)
        elif (folder / word).is_file() and word not in recordings:
            assert hashlib.sha256((folder / word).read_bytes()).hexdigest() in text


def test_a_page_fits_a_phone_and_a_sheet_of_paper(show, written):
    page = show(written, **PHONE)
    charts = page.evaluate(BOXES, ".chart .main-svg:first-child")
    assert len(charts) == page.locator("figure").count() > 0
    assert min(right - left for left, right, _ in charts) > 340
    assert max(right for _, right, _ in charts + page.evaluate(BOXES, "td")) <= 390
    page.emulate_media(media="print")
    # The browser prints as soon as this event has been handled, so all is measured in the same moment.
    printing = f"""all => {{ dispatchEvent(new Event("beforeprint")); return all.map({BOXES}); }}"""
    selectors = ["body", ".chart", ".chart .main-svg:first-child", "figure, .short, tr"]
    body, places, charts, parts = map(np.array, page.evaluate(printing, selectors))
    assert charts[:, :2] == pytest.approx(places[:, :2], abs=1)
    assert 600 < parts[:, 1].max() - body[0, 0] <= A4[0]
    assert parts[:, 2].max() <= A4[1]


def test_a_swipe_over_a_chart_scrolls_and_signals_zoom_together(show, write):
    page = show(write("drive"), **PHONE)
    page.locator(".nsewdrag").first.scroll_into_view_if_needed()
    box, before = page.locator(".nsewdrag").first.bounding_box(), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for kind, down in (("touchStart", 150), *(("touchMove", down) for down in (110, 70, 30))):
        point = {"x": box["x"] + 100, "y": box["y"] + down}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    page.wait_for_function(f"scrollY > {before + 50}")
    target, drive = page.locator(".chart", has=page.locator(".annotation")).all()
    target.evaluate("p => Plotly.relayout(p, {'xaxis.range': [20, 21]})")
    page.wait_for_function("p => p.data[0].x[0] === 20", arg=drive.element_handle())


def test_the_overlay_shows_the_true_error_at_every_zoom(show, write):
    written = write("sensor evaluate load.model run.csv --report")
    run = sw.read(written.path.with_name("run.csv"))
    error = sw.load(written.path.with_name("load.model")).predict(run)["load"] - run["load"]
    page = show(written)
    assert re.search(r"load fit for fatigue [\d.]+ to [\d.]+", first_screen(page))
    plot = page.locator(".chart").first

    def check():
        (time, measured), (_, predicted), (_, drawn) = map(lines(plot).get, ("measured", "frf", "error"))
        true = pytest.approx(error[np.rint(100 * time).astype(int)], abs=2e-4)
        assert (predicted - measured, drawn) == (true, true)
        return time

    assert len(check()) < 6000
    plot.evaluate("p => Plotly.relayout(p, {'xaxis.range': [26.5, 26.7]})")
    page.wait_for_function("document.querySelector('.chart').data[0].x[0] > 26")
    assert check() == pytest.approx(np.arange(2650, 2671) / 100)
    plot.locator(".nsewdrag").first.hover()
    expect(plot.locator(".hoverlayer .traces")).to_have_count(3)
    shown = dict(text.split(" : ") for text in plot.locator(".hoverlayer .traces").all_text_contents())
    assert float(shown["error"].replace("−", "-")) == pytest.approx(error[2660], abs=2e-4)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sensor", "only 7 of 60 s are scored"),
        ("sensor", "is unfit for 'load'. It finds only 0% of the measured damage"),
        ("sensor", "the wrong sign"),
        ("sensor evaluate load.model weak.csv --report", r"finds 1[23][.\d]* times the measured"),
        ("fatigue", "There are no events for 2.csv"),
        ("schedule", "the detail is used up"),
        ("report site.toml --prior-damage 1 -o", "the detail is used up"),
    ],
)
def test_what_a_reader_must_not_miss_stands_above_the_first_section(write, command, expected):
    top = write(command).path.read_text("utf-8").partition("<body>")[2].partition("<h2")[0]
    assert re.search(f'class="alert">.*{expected}', html.unescape(top))


def test_recordings_days_apart_fill_the_axis_and_the_curve_has_its_corners(show, write):
    page = show(write("fatigue"))
    signal = chart(page, "The signal as counted")
    start, end = signal.evaluate("p => p._fullLayout.xaxis.range")
    assert 180 < end - start < 220
    assert signal.locator(".annotation").all_text_contents() == ["0.csv", "1.csv", "2.csv"]
    spectrum = chart(page, "Range spectrum")
    assert spectrum.locator(".textpoint").all_text_contents() == ["knee 52.3", "cut-off 28.7"]
    assert lines(spectrum)["S-N curve"][1].max() >= lines(spectrum)["weld"][1].max()
    assert spectrum.locator(".ytitle").text_content() == "range [MPa]"


def test_the_life_page_answers_the_owner(show, write):
    page = show(written := write("life"))
    summary = summarise(written.path.with_name("site.toml"), prior_damage=0.25, weight_limit=30)
    (spot,), weighing, text = summary.hot_spots, summary.weighing(), page.locator("body").inner_text()
    screen = first_screen(page)
    assert float(re.search(r"([\d.]+) years of life left", screen)[1]) == pytest.approx(spot.life.years, 0.01)
    for words in (
        "90 % interval",
        "leaves out",
        "en1993:71",
        "0.25 prior",
        "99.8% of the time",
        "alarms: none",
    ):
        assert words in screen
    assert float(rows(page, "years gained")[0]["years gained"]) == pytest.approx(spot.years_gained, 0.01)
    for words in (
        "no other vehicles carry",
        "constant-amplitude limit",
        f"{weighing['overloaded']}\nover 40 t",
    ):
        assert words in text
    for heading in ("class", "lane", re.compile("^weight$")):
        assert sum(float(row["damage"]) for row in rows(page, heading)) == pytest.approx(spot.damage, 0.02)
    gaps = chart(page, "Damage booked each day").evaluate("p => p.layout.shapes.map((s) => [s.x0, s.x1])")
    assert gaps == [["2026-03-08T12:00", "2026-03-11T12:00"]]  # The bars stand on midnight.
    for row in rows(page, "rank")[:3]:
        ((_, stress),) = lines(chart(page, f"No. {row['rank']}:")).values()
        assert np.ptp(stress) == pytest.approx(float(row["range [MPa]"]), 1e-3)


def test_a_page_from_python_says_why_there_is_no_life_and_how_it_was_made(show, write, tmp_path):
    written = write("life")
    summary = summarise(written.path.with_name("site.toml"), traffic_growth=0.02)
    (spot,) = summary.hot_spots
    alarm = sw.monitor.Alarm(
        "reversed", ("weld",), summary.traffic.parts["start"][3], None, -1, None, False, True
    )
    withheld = replace(spot, life=type(spot.life)(why_none="Check it."))
    shown = replace(summary, hot_spots=[spot, withheld], alarms=(alarm,))
    write_report(shown, tmp_path / "life.html")
    page = show(replace(written, path=tmp_path / "life.html"), java_script_enabled=False)
    assert alerts(page)[:2] == [f"Alarm: {alarm}", "No life for toe: Check it."]
    assert rows(page, "years left")[0]["years left"] == "no figure"
    write_report(summary, tmp_path / "life.html")
    assert "traffic_growth=0.02" in (tmp_path / "life.html").read_text("utf-8").partition("Python call")[2]


def test_a_mistake_is_linked_to_its_signal(show, write):
    page = show(write("classifier"))
    row = rows(page, "mistake")[0]
    page.get_by_role("link", name="show").first.click()
    expect(
        page.locator("figcaption", has_text=f"{row['file']} at {float(row['start [s]']):.2f} s").first
    ).to_be_in_viewport()
