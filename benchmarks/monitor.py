"""The monitor on ten-minute files of simulated traffic: 8 channels, 200 Hz, two models, 4 hot spots.

Usage: monitor.py [FILES [FOLDER]]. The default is 1,000 files, which takes minutes. They are links to ten
distinct recordings, timed by their names, so the disk is not measured. The models have their default sizes
but little training. A folder keeps the recordings and models for the next run.
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import psutil

DISTINCT = 10
SITE = 'files = "in/*.parquet"\ntime_pattern = "%Y%m%d_%H%M"\nclassifier = "../vehicles.model"\n' + "".join(
    f'[[hot_spot]]\nname = "{name}"\nchannel = "{name}"\nscale = 0.21\ncurve = "en1993:71"\n{sensor}\n'
    for name, sensor in zip(
        ("weld", "rib", "web", "flange"), ['sensor = "../weld.model"', ""] * 2, strict=True
    )
)


def prepare(folder):
    import strainwise as sw
    from strainwise.simulate import bridge

    runs, labels = [], []
    for seed in range(DISTINCT):
        run, events = bridge.traffic(600, seed, name=f"{seed}.parquet", rate=200)
        mixed = {"rib": "deck_a", "web": "deck_b", "flange": "girder"}
        more = (
            replace(run.channel("weld"), name=n, values=(run["weld"] + run[c]) / 2) for n, c in mixed.items()
        )
        channels = tuple(replace(c, values=c.values.astype(np.float32)) for c in (*run.channels, *more))
        runs.append(replace(run, channels=channels))
        labels += events
        sw.write(runs[-1], folder / run.name)
    inputs = list(bridge.INPUTS)
    sw.Classifier.fit(runs, labels, inputs, features="both", steps=200).save(folder / "vehicles.model")
    sensor = sw.VirtualSensor.fit(
        runs[:2], inputs, ["weld", "web"], method="hybrid-input", band=(0.05, 100), steps=200
    )
    sensor.save(folder / "weld.model")


def site_with(files, folder, scratch):
    (scratch / "in").mkdir()
    for number in range(files):
        name = f"{datetime(2026, 3, 2) + timedelta(minutes=10 * number):%Y%m%d_%H%M}.parquet"
        (scratch / "in" / name).hardlink_to(folder / f"{number % DISTINCT}.parquet")
    (scratch / "site.toml").write_text(SITE)
    return scratch / "site.toml"


def run(*arguments):
    """A command's seconds, and the most memory in MB that all its processes held together."""
    began, peak = time.perf_counter(), 0
    command = psutil.Popen(
        [sys.executable, "-m", "strainwise", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    while command.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in (command, *command.children(recursive=True))))
        time.sleep(0.1)
    assert command.returncode == 0
    return time.perf_counter() - began, peak / 1e6


def main():
    files = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    with tempfile.TemporaryDirectory() as spare:
        folder = Path(sys.argv[2] if len(sys.argv) > 2 else spare)
        folder.mkdir(exist_ok=True)
        if not (folder / "weld.model").exists():
            prepare(folder)
        print("files  workers  seconds  x real time  memory, MB  rerun, s  report, s  ledger, MB")
        for count, workers in ((max(files // 10, 1), 0), (files, 0), (files, 2)):
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                site = site_with(count, folder, Path(scratch))
                options = ("--workers", workers) if workers else ()
                seconds, memory = run("monitor", site, *options)
                rerun, _ = run("monitor", site, *options)
                report, _ = run("report", site, "-o", site.with_name("report.html"))
                size = site.with_name("ledger.sqlite").stat().st_size / 1e6
            print(
                f"{count:5}  {workers or '-':>7}  {seconds:7.1f}  {600 * count / seconds:11,.0f}  "
                f"{memory:10.0f}  {rerun:8.1f}  {report:9.1f}  {size:10.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
