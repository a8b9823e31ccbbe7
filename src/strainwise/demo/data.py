"""The demo's simulated recordings, in the formats that rigs and loggers write."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from strainwise import io
from strainwise.events import Event, Events
from strainwise.recording import Recording
from strainwise.simulate import bridge, rig, weighing

_MONDAY = datetime(2026, 3, 2)
_SITE = f"""\
name = "Simulated bridge"
files = "week/*.parquet"
ledger = "ledger.sqlite"
classifier = "vehicles.model"

[[hot_spot]]
name = "cross beam weld"
channel = "{bridge.HOT_SPOT}"
sensor = "weld.model"  # the gauge on the weld was there for the training days only
scale = {bridge.MPA_PER_UNIT}  # MPa for each µm/m
curve = "en1993:71"
"""
_WEIGHING_SITE = f"""\
name = "Simulated two-lane bridge"
files = "week/*.parquet"
weighing = "weights.model"
legal_weight = 40  # tonnes

[[hot_spot]]
name = "girder weld"
channel = "weld"
scale = {bridge.MPA_PER_UNIT}
curve = "en1993:71"
"""
TWO_LANES = weighing.Bridge()


def write_rig(folder: Path) -> None:
    folder.mkdir()
    io.write(rig.noise(240), folder / "noise.rsp")
    io.write(rig.service(60), folder / "service.rsp")
    (folder / "duty.csv").write_text("file,repeats\nresponse2.rsp,2000\nnoise.rsp,5\n", encoding="utf-8")


def play_on_rig(drive: Path, response: Path) -> None:
    io.write(rig.play(io.read(drive)), response)


def write_bridge(folder: Path) -> None:
    """Labelled stretches from one week, and unlabelled ones without the weld's gauge from the next."""
    for part, days in (("train", (0, 1, 2)), ("test", (3,))):
        (folder / part).mkdir(parents=True)
        labels: list[Event] = []
        for day in days:
            start = _MONDAY + timedelta(days=day, hours=8 + 3 * day)
            recording, passages = bridge.traffic(1200, day, name=f"day{day + 1}.csv", start=start)
            io.write(_as_logged(recording), folder / part / recording.name)
            labels += passages
        io.write_events(Events(labels), folder / f"{part}_labels.csv")
    (folder / "week").mkdir()
    for hour, start, busy in _week():
        recording, _ = bridge.traffic(180, 100 + hour, start=start, vehicles_per_hour=900 * busy)
        io.write(
            _as_logged(recording.select(bridge.INPUTS)), folder / "week" / f"{start:%Y%m%d_%H%M}.parquet"
        )
    (folder / "site.toml").write_text(_SITE, encoding="utf-8")


def write_weighing(folder: Path) -> None:
    """Runs of known lorries, a test stretch with every vehicle's static weight, and a week."""
    test, truth = TWO_LANES.traffic(900, 1, name="test.parquet")
    for part, (runs, known) in {"calibration": TWO_LANES.calibration(), "test": ([test], truth)}.items():
        (folder / part).mkdir(parents=True)
        for run in runs:
            io.write(run, folder / part / run.name)
        io.write_events(known, folder / f"{part}_vehicles.csv")
    (folder / "week").mkdir()
    for hour, start, busy in _week():
        recording, _ = TWO_LANES.traffic(120, 100 + hour, start=start, vehicles_per_hour=900 * busy)
        io.write(recording, folder / "week" / f"{start:%Y%m%d_%H%M}.parquet")
    (folder / "site.toml").write_text(_WEIGHING_SITE, encoding="utf-8")


def _week() -> Iterator[tuple[int, datetime, float]]:
    """Every fifth hour, which meets each hour of the day, with its start and how busy it is."""
    for hour in range(0, 7 * 24, 5):
        start = _MONDAY + timedelta(days=7, hours=hour)
        daily = 0.55 - 0.45 * np.cos(2 * np.pi * (start.hour - 2) / 24)
        yield hour, start, daily * (0.6 if start.weekday() > 4 else 1)


def _as_logged(recording: Recording) -> Recording:
    """With a logger's few decimals, which keeps the text files small."""
    return replace(
        recording, channels=tuple(replace(c, values=c.values.round(4)) for c in recording.channels)
    )
