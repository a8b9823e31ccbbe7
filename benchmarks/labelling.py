"""Time from a key press to the redrawn labelling page, in headless Chromium, on an hour at 1 kHz."""

import os
import shutil
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import strainwise as sw
from strainwise.labelling import Workbench
from strainwise.viewer.server import Server

RATE, SECONDS, CHANNELS, PASSAGES = 1000, 3600, 4, 600

# The second animation frame begins when the first has been painted.
TIMED_KEY = """async (key) => {
    const frame = () => new Promise(requestAnimationFrame);
    const drawn = new Promise((resolve) => document.getElementById("plot").once("plotly_afterplot", resolve));
    const began = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    await drawn;
    await frame();
    await frame();
    return performance.now() - began;
}"""


def write_hour(folder: Path) -> None:
    """Noise with a passage every six seconds, of which every other one is labelled."""
    random = np.random.default_rng(0)
    starts = 2.0 + np.arange(PASSAGES) * SECONDS / PASSAGES
    signal = np.zeros(RATE * SECONDS)
    pulse = np.hanning(RATE) * (1 + 0.3 * np.sin(np.arange(RATE) / 4))
    for start in (starts * RATE).astype(int):
        signal[start : start + RATE] = random.uniform(20, 100) * pulse
    arrays = {f"gauge_{i}": signal + random.standard_normal(len(signal)) for i in range(CHANNELS)}
    sw.write(sw.Recording.from_arrays(arrays, RATE), folder / "hour.parquet")
    labels = sw.Events(sw.Event("hour.parquet", start, start + 1, "lorry") for start in starts[::2])
    sw.write_events(labels, folder / "labels.csv")


def main(folder: Path) -> None:
    write_hour(folder)
    began = time.perf_counter()
    server = Server(Workbench([folder / "hour.parquet"], folder / "labels.csv"))
    threading.Thread(target=server.run, daemon=True).start()
    with sync_playwright() as playwright:
        chromium = os.environ.get("STRAINWISE_CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.goto(server.address)
        page.locator("#captions span").first.wait_for()
        print(f"{CHANNELS} channels, {SECONDS} s at {RATE} Hz, {PASSAGES} spans, 1600 x 900 pixels")
        print(f"first picture after {time.perf_counter() - began:.1f} s, the browser's start included")
        times = {
            "label and move on": [page.evaluate(TIMED_KEY, "1") for _ in range(15)],
            "zoom": [],
            "pan": [],
        }
        page.evaluate(TIMED_KEY, "Home")
        for _ in range(15):  # Each step halves the view: from an hour to a tenth of a second.
            times["zoom"].append(page.evaluate(TIMED_KEY, "ArrowUp"))
            times["pan"] += [page.evaluate(TIMED_KEY, key) for key in ("ArrowRight", "ArrowLeft")]
        browser.close()
    server.stop()
    print(f"{'':<20}{'median ms':>10}{'worst ms':>10}")
    for name, taken in times.items():
        print(f"{name:<20}{np.median(taken):>10.0f}{max(taken):>10.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
