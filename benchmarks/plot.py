"""Time `strainwise plot` from its start: to the first picture in Chromium, and to each kind of file."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from labelling import TIMED_KEY
from playwright.sync_api import Page, sync_playwright
from timing import best_seconds

import strainwise as sw

SIZES = {"1 min at 200 Hz": (60, 200), "1 h at 1 kHz": (3600, 1000), "10 h at 1 kHz": (36_000, 1000)}
CHANNELS = 4
COMMAND = [sys.executable, "-m", "strainwise", "plot"]

TIMED_ZOOM = """async (range) => {
    const plot = document.querySelector(".js-plotly-plot");
    const drawn = new Promise((resolve) => plot.once("plotly_restyle", resolve));
    const began = performance.now();
    Plotly.relayout(plot, { "xaxis.range": range });
    await drawn;
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now() - began;
}"""


def write(path: Path, seconds: int, rate: int) -> None:
    random, count = np.random.default_rng(0), seconds * rate
    swing = 20 * np.sin(np.arange(count) / rate * 2 * np.pi * 3.4)
    arrays = {f"gauge_{i}": swing + random.standard_normal(count) for i in range(CHANNELS)}
    sw.write(sw.Recording.from_arrays(arrays, rate), path)


def live(page: Page, path: Path) -> str:
    began = time.perf_counter()
    with subprocess.Popen(
        [*COMMAND, path], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        page.goto(server.stdout.readline())
        page.locator("#captions span").first.wait_for(timeout=120_000)
        first = time.perf_counter() - began
        page.locator("#spectra .trace").first.wait_for(timeout=120_000)
        spectra = time.perf_counter() - began
        zooms = [page.evaluate(TIMED_KEY, "ArrowUp") for _ in range(10)]
        page.goto("about:blank")
        server.kill()
    return f"lines after {first:.1f} s, spectra after {spectra:.1f} s, a zoom {np.median(zooms):.0f} ms"


def offline(page: Page, path: Path, seconds: int) -> str:
    began = time.perf_counter()
    page.goto(path.as_uri())
    page.evaluate(TIMED_ZOOM, [0, 0.9 * seconds])
    ready = time.perf_counter() - began
    zooms = [page.evaluate(TIMED_ZOOM, [0, seconds / 2**k]) for k in range(1, 10)]
    size = path.stat().st_size / 1e6
    return f"{size:.0f} MB, first zoom after {ready:.1f} s, a zoom {np.median(zooms):.0f} ms"


def main(folder: Path, page: Page) -> None:
    for name, (seconds, rate) in SIZES.items():
        write(path := folder / "run.parquet", seconds, rate)
        print(f"{CHANNELS} channels, {name}\n  live page: {live(page, path)}")
        for output in (folder / "run.png", folder / "run.html"):
            line = [*COMMAND, path, "-o", output]
            command = best_seconds(lambda line=line: subprocess.run(line, check=True, capture_output=True), 1)
            call = best_seconds(lambda path=path, output=output: sw.viewer.write_plot(path, output), 1)
            print(f"  {output.suffix}: the command {command:.1f} s, write_plot {call:.2f} s")
        print(f"  offline page: {offline(page, output, seconds)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        chromium = os.environ.get("STRAINWISE_CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium)
        main(Path(scratch), browser.new_page(viewport={"width": 1366, "height": 768}))
