import threading
from datetime import datetime

import numpy as np
import pytest

import strainwise as sw
from strainwise.labelling import Server, Workbench


@pytest.fixture
def passages():
    """(start, end, label) of what the recording holds: short low humps and long high ones."""
    starts = 4.0 + 7 * np.arange(16)
    return [(s, s + 2, "lorry") if i % 2 else (s, s + 1, "car") for i, s in enumerate(starts)]


@pytest.fixture
def recording(tmp_path, passages):
    random = np.random.default_rng(0)
    signal = np.zeros(12_000)
    for start, end, label in passages:
        hump = np.sin(np.linspace(0, np.pi, round(100 * (end - start))))
        signal[round(100 * start) : round(100 * end)] = (20 if label == "car" else 60) * hump
    drift = 500 + np.arange(len(signal)) / 20_000
    arrays = {
        name: drift + signal + 0.3 * random.standard_normal(len(signal)) for name in ("deck", "<b>web</b>")
    }
    sw.write(sw.Recording.from_arrays(arrays, 100, start=datetime(2026, 3, 2, 8)), tmp_path / "run.parquet")
    return tmp_path / "run.parquet"


@pytest.fixture
def table(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def serve(recording, table):
    """Start a real server in this process and give its address."""
    started = []

    def start(files=(recording,), **options):
        server = Server(Workbench(files, table, **options))
        thread = threading.Thread(target=server.run)
        thread.start()
        started.append((server, thread))
        return server.address

    yield start
    for server, thread in started:
        server.stop()
        thread.join()
