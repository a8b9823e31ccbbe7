"""The CPU time to write each kind of page, and its size, for a small and a large simulated input."""

import tempfile
import time
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np

import strainwise as sw
from strainwise.fatigue.assessment import assess
from strainwise.monitor import monitor, summarise
from strainwise.report import fatigue, sensor
from strainwise.report import monitor as life


def run(samples, start=None, seed=0):
    x = np.random.default_rng(seed).standard_normal(samples)
    arrays = {"x": x, "weld": 20 * np.convolve(x, np.ones(8) / 3, "same")}
    return sw.Recording.from_arrays(arrays, 100, units={"x": "mm", "weld": "MPa"}, start=start)


def site(folder, files):
    folder.mkdir()
    for hour in range(files):
        sw.write(run(2000, datetime(2026, 3, 2) + timedelta(hours=hour), hour), folder / f"{hour}.parquet")
    spot = "{name = 'toe', channel = 'weld', curve = 'en1993:71'}"
    (folder / "site.toml").write_text(f"files = '*.parquet'\nhot_spot = [{spot}]")
    monitor(folder / "site.toml")
    return summarise(folder / "site.toml")


def pages(folder):
    model = sw.VirtualSensor.fit([run(20_000)], ["x"], ["weld"], method="frf")
    for size, samples in (("1 min", 6000), ("10 h", 3_600_000)):
        recording = run(samples, seed=1)
        yield f"sensor, {size}", partial(sensor.write_sensor_report, evaluation=model.evaluate([recording]))
        yield f"fatigue, {size}", partial(fatigue.write_report, assess(recording, ["weld"], "en1993:71"))
    for files in (24, 1000):
        yield f"life, {files} files", partial(life.write_report, site(folder / str(files), files))


with tempfile.TemporaryDirectory() as name, sw.errors.collected_warnings():
    page = Path(name) / "page.html"
    for title, write in pages(Path(name)):
        began = time.process_time()
        write(page)
        print(f"{title}: {time.process_time() - began:.2f} s, {page.stat().st_size / 1e6:.1f} MB")
