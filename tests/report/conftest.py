"""One of each page from small simulated inputs, and a browser tab for it."""

import contextlib
import io
import shlex
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import strainwise as sw
from strainwise.cli import main
from strainwise.simulate import bridge
from strainwise.simulate.weighing import Bridge

MARCH = datetime(2026, 3, 2, 8)
CURVE = "--curve en1993:71 --scale 0.21"
COMMANDS = {
    "sensor": "sensor evaluate load.model holed.csv --report",
    "drive": "drive load.model run.csv --limit x=1 -o next.csv --report",
    "study": "sensor study run.csv --inputs x --outputs load --cells 4 --minutes 0.01 -o s.model --report",
    "plot": "plot run.csv holed.csv days/0.csv --channels load,x,girder,deck_a,deck_b -o",
    "fatigue": f"fatigue days --channels weld {CURVE} --events labels.csv --report",
    "schedule": f"fatigue --schedule duty.csv --channels weld {CURVE} --against days/0.csv --report",
    "classifier": "classifier evaluate vehicles.model days --labels labels.csv --report",
    "wim": "wim evaluate weights.model week/0.parquet --vehicles known.csv --report",
    "life": "report site.toml --weight-limit 30 --prior-damage 0.25 -o",
}


@dataclass
class Written:
    path: Path
    command: str
    warnings: list[str]


def _rig(folder):
    """The load is 500 kN, and twice the input of one sample before."""
    random = np.random.default_rng(0)
    x = random.standard_normal(6000)
    load = 500 + 2 * np.roll(x, 1) + 0.01 * random.standard_normal(len(x))
    holed = np.where(np.arange(len(x)) < 700, 2000 - 3 * load, np.nan)
    for name, values in (("run.csv", load), ("holed.csv", holed), ("weak.csv", 200 + 0.6 * load)):
        arrays, units = {"x": x, "load": values}, {"x": "mm", "load": "kN"}
        sw.write(sw.Recording.from_arrays(arrays, 100, units=units, start=MARCH), folder / name)
    sw.VirtualSensor.fit([folder / "run.csv"], ["x"], ["load"], method="frf").save(folder / "load.model")


def _days(folder):
    """Three recordings, five days apart. The last has no labels."""
    (folder / "days").mkdir()
    labels = []
    for day in range(3):
        recording, own = bridge.traffic(60, seed=day, name=f"{day}.csv", vehicles_per_hour=900)
        sw.write(replace(recording, start=MARCH + timedelta(days=5 * day)), folder / "days" / recording.name)
        labels += [replace(e, label="long" if e.end - e.start > 0.5 else "short") for e in own if day < 2]
    sw.write_events(labels, folder / "labels.csv")
    (folder / "duty.csv").write_text("file,repeats\ndays/0.csv,1e7\ndays/1.csv,3\n")


def _classifier(folder):
    recording, labels = bridge.traffic(400, seed=9, vehicles_per_hour=1500)
    labels = [replace(e, label="long" if e.end - e.start > 0.5 else "short") for e in labels]
    options = {"features": "waveform", "layers": 1, "cells": 8, "steps": 150}
    sw.Classifier.fit([recording], labels, bridge.INPUTS, **options).save(folder / "vehicles.model")


def _site(folder):
    """A minute in every seventh hour of two weeks, without 9 to 11 March."""
    span = Bridge()
    sw.Weigher.fit(*span.calibration(), span.gauges, span.lanes).save(folder / "weights.model")
    (folder / "week").mkdir()
    for hour in (*range(0, 168, 7), 245):
        name, start = f"{hour}.parquet", datetime(2026, 3, 2) + timedelta(hours=hour)
        recording, known = span.traffic(60, seed=hour, name=name)
        sw.write(replace(recording, start=start), folder / "week" / name)
        if not hour:
            sw.write_events(known, folder / "known.csv")
    spot = "{name = 'toe', channel = 'weld', scale = 0.42, curve = 'en1993:71'}"
    (folder / "site.toml").write_text(f"files = 'week/*'\nweighing = 'weights.model'\nhot_spot = [{spot}]")
    sw.monitor.monitor(folder / "site.toml")


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Run a command that ends in the option for its page, or one of `COMMANDS`."""
    folder, written = tmp_path_factory.mktemp("pages"), {}
    with sw.errors.collected_warnings():
        for make in (_rig, _days, _classifier, _site):
            make(folder)

    def run(command):
        if command not in written:
            page = f"page{len(written)}.html"
            words = [*shlex.split(COMMANDS.get(command, command)), page]
            with (
                contextlib.chdir(folder),
                contextlib.redirect_stderr(io.StringIO()) as said,
                pytest.raises(SystemExit) as stopped,
            ):
                main(words)
            assert not stopped.value.code, said.getvalue()
            lines = said.getvalue().splitlines()
            warnings = [line.removeprefix("Warning: ") for line in lines if line.startswith("Warning: ")]
            written[command] = Written(folder / page, shlex.join(["strainwise", *words]), warnings)
        return written[command]

    return run


@pytest.fixture(params=COMMANDS)
def written(request, write):
    return write(request.param)


@pytest.fixture
def show(browser):
    """Open a page. A script error, or a request for anything else, fails the test."""
    faults = []

    def open_page(written, width=1366, height=640, **options):
        context = contexts.enter_context(
            browser.new_context(viewport={"width": width, "height": height}, **options)
        )
        page, address = context.new_page(), written.path.as_uri()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith((address, "data:")) or faults.append(r.url))
        page.goto(address, timeout=120_000)
        return page

    with contextlib.ExitStack() as contexts:
        yield open_page
    assert not faults
