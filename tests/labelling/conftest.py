"""The pages of `label` and `plot` run on a real server."""

import threading
from datetime import datetime, timedelta

import numpy as np
import pytest
from playwright.sync_api import expect

import strainwise as sw
from strainwise.labelling import Workbench
from strainwise.viewer.server import Server

expect.set_options(timeout=30_000)


@pytest.fixture
def passages():
    """(start, end, label) of what a recording holds: short low humps and long high ones."""
    starts = 4.0 + 7 * np.arange(16)
    return [(s, s + 2, "lorry") if i % 2 else (s, s + 1, "car") for i, s in enumerate(starts)]


@pytest.fixture
def record(tmp_path, passages):
    """Write two minutes, beginning so many hours after 08:00."""

    def write(name, hours=0):
        random = np.random.default_rng(hours)
        signal = 500 + np.arange(12_000) / 20_000
        for start, end, label in passages:
            hump = np.sin(np.linspace(0, np.pi, round(100 * (end - start))))
            signal[round(100 * start) : round(100 * end)] += (20 if label == "car" else 60) * hump
        arrays = {name: signal + 0.3 * random.standard_normal(len(signal)) for name in ("deck", "<b>web</b>")}
        start = datetime(2026, 3, 2, 8) + timedelta(hours=hours)
        sw.write(sw.Recording.from_arrays(arrays, 100, start=start), tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def recording(record):
    return record("run.parquet")


@pytest.fixture
def table(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def host():
    """Start a real server for a page in this process, and give its address."""
    started = []

    def start(page):
        server = Server(page)
        thread = threading.Thread(target=server.run)
        thread.start()
        started.append((server, thread))
        return server.address

    yield start
    for server, _ in started:
        server.stop()
    for _, thread in started:
        thread.join()


@pytest.fixture
def serve(host, recording, table):
    return lambda files=(recording,), **options: host(Workbench(files, table, **options))


@pytest.fixture
def tab(browser, host):
    """Open an address. A script error, or a request to anywhere else, fails the test."""
    faults = []

    def open_tab(address):
        page = context.new_page()
        root = address.partition("?")[0]
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith((root, "data:")) or faults.append(r.url))
        page.goto(address)
        page.locator(".scatterlayer .trace").first.wait_for(state="attached")
        return page

    # What is left of a screen of 1366 x 768 below the browser's own bars.
    with browser.new_context(viewport={"width": 1366, "height": 640}) as context:
        yield open_tab
    assert not faults
