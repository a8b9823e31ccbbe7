"""`strainwise plot`: the live page, the offline page and the pictures."""

import re
import sys
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
import uvicorn
from matplotlib.image import imread
from playwright.sync_api import expect
from scipy import signal

import strainwise as sw
from strainwise.viewer import offline, write_plot
from strainwise.viewer.folder import Folder
from strainwise.viewer.live import Viewer
from strainwise.viewer.overlay import Overlay

START, RATE, COUNT = datetime(2026, 3, 2, 8), 200, 120_000
TIME = np.arange(COUNT) / RATE
FORCE = 1000 + 3 * np.sin(2 * np.pi * 12.5 * TIME) + np.random.default_rng(0).standard_normal(COUNT)
ERROR = 0.01 * np.sin(TIME)
MARKUP = "<img src=x onerror=alert(1)> $a_$ %{x}"


def run(values, unit="kN", **more):
    return replace(sw.Recording.from_arrays({"force": values}, RATE, units={"force": unit}), **more)


@pytest.fixture
def files(tmp_path):
    """A measurement, and a prediction in another unit that begins 100 s later."""
    faulty = FORCE - 1000
    faulty[20_000], faulty[40_000], faulty[60_000:60_003], faulty[80_000:90_000] = -9999, 900, np.nan, 0
    measured = sw.Recording.from_arrays(
        {"force": FORCE, MARKUP: faulty}, RATE, units={"force": "kN"}, start=START
    )
    predicted = run(1000 * (FORCE + ERROR)[100 * RATE :], "N", start=START + timedelta(seconds=100))
    paths = [tmp_path / "measured.parquet", tmp_path / "predicted.parquet"]
    for recording, path in zip((measured, predicted), paths, strict=True):
        sw.write(recording, path)
    return paths


def lines(page, plot):
    """Each line's times and values, as the browser draws them."""
    script = "(plot) => plot.calcdata.map((line) => line.map(({x, y}) => [x ?? NaN, y ?? NaN]))"
    return [np.array(line, float).T for line in page.locator(plot).first.evaluate(script) if len(line) > 1]


def check_overlay(measured, predicted, whole=None):
    """Both lines have true samples at the same times, and in a `whole` span they have all of them."""
    for (times, values), truth in ((measured, FORCE), (predicted, FORCE + ERROR)):
        assert values == pytest.approx(truth[np.rint(times * RATE).astype(int)], abs=1e-5)
    assert measured[0][measured[0] >= 100 - 1e-6] == pytest.approx(predicted[0], abs=1e-6)
    if whole:
        assert np.diff(measured[0]) == pytest.approx(1 / RATE, abs=1e-6)
        assert measured[0][0] <= whole[0] < whole[1] <= measured[0][-1]
    else:
        assert (measured[1].min(), measured[1].max()) == pytest.approx((FORCE.min(), FORCE.max()), abs=1e-5)


@pytest.mark.slow
def test_the_live_page(tab, host, files, tmp_path):
    (tmp_path / "cut.parquet").write_bytes(files[0].read_bytes()[:999])
    page = tab(host(Viewer(Folder([tmp_path / "cut.parquet", *files], None, None))))
    expect(page.locator("#message")).to_contain_text("cut.parquet")
    expect(page.locator("#kinds i")).to_have_text(["missing 1", "marker 1", "spike 1", "dead 1"])
    expect(page.locator("#captions")).to_contain_text(MARKUP)
    check_overlay(*lines(page, "#plot")[:2])
    page.locator("#spectra .trace").first.wait_for()
    hertz, power = lines(page, "#spectra")[0]
    assert hertz[power.argmax()] == 12.5

    for key in "nn":
        page.keyboard.press(key)
    expect(page.locator("#found")).to_have_text(f"spike in {MARKUP} of measured.parquet at 200.000 s")
    page.wait_for_function("() => document.getElementById('plot').layout.xaxis.range[0] > 199")
    check_overlay(*lines(page, "#plot")[:2], whole=(199.6, 200.4))
    box = page.locator("#area").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2 + 25)  # At the spike's top.
    expect(page.locator("#clock")).to_have_text("200.000 s   2026-03-02 08:03:20.000")
    expected = [f"{value:.7g}" for value in (FORCE[40_000], (FORCE + ERROR)[40_000], 900)]
    expect(page.locator("#captions output b")).to_have_text(expected)

    page.click("#channel-count")
    page.uncheck("#screened")
    page.wait_for_function("() => document.getElementById('plot').layout.yaxis3.range[1] < 10")
    page.get_by_role("button", name="Files").click()
    page.get_by_label("Only predicted.parquet").click()
    expect(page.locator("#legend i")).to_have_text(["predicted.parquet"])
    expect(page.locator("#captions span")).to_have_text(["force [N]"])
    assert page.locator("img").count() == 0


@pytest.mark.slow
def test_the_offline_page_zooms_to_the_samples(cli, tab, files, tmp_path):
    assert cli("plot", *files, "-o", tmp_path / "run.html", "--json").json["output"].endswith("run.html")
    page, plot = tab((tmp_path / "run.html").as_uri()), ".js-plotly-plot"
    expect(page.locator("body")).to_contain_text("holds all 339,997 samples")
    expect(page.locator(".legend").first).to_contain_text("predicted.parquetmarkerspikedeadmissing")
    check_overlay(*lines(page, plot)[:2])

    def zoom(start, end):
        page.locator(plot).first.evaluate(
            "(p, range) => Plotly.relayout(p, {'xaxis.range': range})", [start, end]
        )
        page.wait_for_function(
            f"() => Math.abs(document.querySelector('{plot}').data[0].x[0] - {start}) < 0.01"
        )
        return lines(page, plot)

    measured, predicted, faulty = zoom(299.5, 300.5)
    check_overlay(measured, predicted, whole=(299.5, 300.5))
    (gap,) = np.flatnonzero(np.isnan(faulty[1]))
    assert faulty[0][[gap - 1, gap + 1]] == pytest.approx([299.995, 300.015])
    area = page.locator(".nsewdrag").first
    area.hover()
    at = 300 * RATE
    hovered = [f"measured.parquet : {FORCE[at]:.7g}", f"predicted.parquet : {(FORCE + ERROR)[at]:.7g}"]
    expect(page.locator(".hoverlayer .legend .traces")).to_have_text(hovered)
    expect(page.locator(".annotation").nth(1)).to_have_text(MARKUP)
    area.dblclick(force=True, delay=0)
    page.wait_for_function(f"() => document.querySelector('{plot}').data[0].x[0] === 0")
    measured, predicted, faulty = lines(page, plot)
    check_overlay(measured, predicted)
    assert (faulty[1].min(), faulty[1].max()) == pytest.approx((-9999, 900))
    assert page.locator("img").count() == 0


@pytest.mark.slow
def test_a_page_that_cannot_hold_all_samples_says_so_and_keeps_the_peaks(tab, files, tmp_path, monkeypatch):
    monkeypatch.setattr(offline, "MOST_SAMPLES", 80_000)
    write_plot(files, tmp_path / "run.html", ["f*"])
    page = tab((tmp_path / "run.html").as_uri())
    expect(page.locator("body")).to_contain_text("does not show every sample")
    expect(page.locator("body")).to_contain_text("lowest sample of every 0.12 s")
    page.locator(".js-plotly-plot").first.evaluate("(p) => Plotly.relayout(p, {'xaxis.range': [240, 252]})")
    page.wait_for_function("() => document.querySelector('.js-plotly-plot').data[0].x[0] > 239")
    measured, predicted = lines(page, ".js-plotly-plot")
    assert np.array_equal(measured[0], predicted[0])
    peaks = FORCE[240 * RATE : 252 * RATE].reshape(-1, 24).max(axis=1)
    assert np.abs(measured[1][:, None] - peaks).min(axis=0).max() < 1e-5
    assert len(measured[0]) < 500


@pytest.mark.slow
def test_pictures(cli, files, tmp_path):
    peak = np.zeros(COUNT)
    peak[77_777] = 1
    write_plot(run(peak + 1e-3 * FORCE), tmp_path / "peak.png")
    red, _, blue, _ = imread(tmp_path / "peak.png")[:, :1300].transpose(2, 0, 1)
    heights = (blue - red > 0.2)[60:].sum(axis=0)
    assert heights.max() > 10 * np.median(heights[heights > 0])
    assert cli("plot", *files, "-o", tmp_path / "run.svg", "--start", 390, "--end", 460).code == 0
    texts = re.findall(r"<!-- (.*?) -->", (tmp_path / "run.svg").read_text(encoding="utf-8"))
    assert {"force [kN]", "dead", "predicted.parquet"} <= {*texts}
    assert "spike" not in texts
    options = ["--derive", "twice [kN] = 2 * force", "--keep", "spike"]
    assert cli("plot", files[0], "-o", tmp_path / "run.svg", "--end", 250, *options).code == 0
    texts = re.findall(r"<!-- (.*?) -->", (tmp_path / "run.svg").read_text(encoding="utf-8"))
    assert {"twice [kN]", "marker", "spike"} & {*texts} == {"twice [kN]", "marker"}
    write_plot(files, tmp_path / "run.pdf", ["force"])
    assert (tmp_path / "run.pdf").read_bytes().startswith(b"%PDF")


def test_spectra_are_welch_s_without_the_screened_samples():
    spiked = FORCE.copy()
    spiked[-1000] = -9999
    (panel,) = Overlay([run(FORCE), run(spiked)]).panels
    (hertz, power), (_, screened) = panel.spectra(0, 600)
    expected = signal.welch(FORCE - FORCE.mean(), RATE, nperseg=2 * len(hertz), detrend=False)
    assert (hertz, power[:-1]) == (pytest.approx(expected[0][1:]), pytest.approx(expected[1][1:-1]))
    assert screened == pytest.approx(power, rel=0.2)


@pytest.mark.parametrize(
    ("clock", "begins"),
    [
        ({"start": START + timedelta(seconds=590)}, 590),
        ({"start": START + timedelta(seconds=599.9)}, 0),  # The logger's next file.
        ({"start": START + timedelta(days=1)}, 0),
        ({}, 0),
    ],
)
def test_files_are_placed_by_their_clocks_if_they_ran_together(clock, begins):
    (panel,) = Overlay([run(FORCE, start=START), run(FORCE[:1000], **clock)]).panels
    assert panel.lines[1].trace(True).extent[0] == begins


def test_a_clock_that_runs_backwards_hides_no_sample_and_other_quantities_stay_apart():
    channel = sw.Channel("force", FORCE[:300], 10.0, "kN", ((0, 0.0), (100, 5.0), (200, 20.0)))
    force, other = Overlay([sw.Recording((channel,)), run(FORCE[:50], "V")]).panels
    (points,) = force.points(0, 35, 1000, True)
    assert np.array_equal(points.values[np.isfinite(points.values)], FORCE[:300])
    marks = {kind: spans.tolist() for kind, spans in force.marks(0, 35, 100).items()}
    assert (marks, other.title) == ({"gap": [[20, 25]], "clock runs backwards": [[10, 10]]}, "force [V]")


def test_the_command_refuses_what_it_cannot_draw(cli, files, tmp_path, monkeypatch):
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: None)
    assert (
        "predicted.parquet has no"
        in cli("plot", *files, "--channels", "<img*", "-o", tmp_path / "a.html").err
    )
    assert cli("plot", *files, "--channels", "<img*,force", "--json").json["address"]
    assert "Did you mean 'force'" in cli("plot", *files, "--channels", "force,forze").err
    assert ".html, .png" in cli("plot", files[0], "-o", files[1]).err
    assert "from 0 to 600" in cli("plot", files[0], "--start", 700).err
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "strainwise.viewer.picture", raising=False)
    assert '".[pictures]"' in cli("plot", files[0], "-o", tmp_path / "run.png").err
