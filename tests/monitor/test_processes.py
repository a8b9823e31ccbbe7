"""Real processes: killed, out of disk, in each other's way, following a folder, and on Dask."""

import json
import re
import signal as signals
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")
FILES = 120


@contextmanager
def running(*arguments, module="strainwise"):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def booked(archive):
    try:
        uri = (archive.folder / "ledger.sqlite").as_uri() + "?mode=rw"
        with closing(sqlite3.connect(uri, uri=True, timeout=0)) as ledger:
            return ledger.execute("SELECT count(*) FROM parts").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.fixture
def full(archive, signal):
    archive.cut(signal, range(200, len(signal), 200))
    return archive


@pytest.mark.slow
def test_a_rerun_after_kill_9_gives_the_same_answer(full, signal, exactly):
    ledger, journal = full.folder / "ledger.sqlite", full.folder / "ledger.sqlite-journal"
    for moment in (ledger.exists, lambda: booked(full) > 5, lambda: booked(full) > 30 and journal.exists()):
        with running("monitor", full.site) as process:
            until(lambda moment=moment: moment() or process.poll() is not None)
    assert 5 < booked(full) <= FILES
    assert full.damage() == exactly(signal)


@pytest.mark.slow
@pytest.mark.parametrize("room", [20_000, 180_000])
def test_a_rerun_after_a_full_disk_gives_the_same_answer(full, signal, exactly, room):
    exactly(signal)  # Compile now: the limit would stop Numba's cache too.
    limited = (
        f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room})); "
        "from strainwise.cli import main; main()"
    )
    result = subprocess.run(
        [sys.executable, "-B", "-c", limited, "monitor", full.site], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Cannot use the ledger")
    assert (booked(full) > 0) == (room > 20_000)
    assert full.damage() == exactly(signal)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signals.SIGINT, signals.SIGTERM])
def test_watch_follows_the_folder_alone_and_stops_cleanly(archive, signal, exactly, cli, stop):
    archive.put(signal, 6000)
    with running("monitor", archive.site, "--watch", "--json") as process:
        until(lambda: booked(archive) == 1)
        second = cli("monitor", archive.site)
        assert second.code == 1
        assert "Another monitor" in second.err
        archive.put(signal, 0, 6000)
        until(lambda: booked(archive) == 2)
        assert cli("report", archive.site, "--json").json["hot_spots"][0]["damage"] == exactly(signal)
        process.send_signal(stop)
        out, err = process.communicate(timeout=60)
    assert process.returncode == 0, err
    assert json.loads(out)["files"] == 2


@pytest.mark.slow
def test_a_scheduler_whose_worker_is_killed(full, signal, exactly, tmp_path):
    pytest.importorskip("distributed")
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with running("--port", 0, *local, module="distributed.cli.dask_scheduler") as scheduler:
        address = next(
            found[1] for line in scheduler.stderr if (found := re.search(r"Scheduler at: +(\S+)", line))
        )
        options = (address, *local, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path)
        with (
            running(*options, module="distributed.cli.dask_worker") as doomed,
            running(*options, module="distributed.cli.dask_worker") as survivor,
        ):
            for worker in (doomed, survivor):
                next(line for line in worker.stderr if "Registered to" in line)
            with running("monitor", full.site, "--scheduler", address) as process:
                until(lambda: booked(full) > 0)
                doomed.kill()
                unfinished = process.poll() is None
                _, err = process.communicate(timeout=120)
    assert unfinished
    assert process.returncode == 0, err
    assert full.run().booked == 0
    assert full.damage() == exactly(signal)


@pytest.mark.slow
def test_local_workers_give_the_same_report(archives, signal, cli):
    pytest.importorskip("distributed")
    reports = []
    for name, options in (("here", ()), ("there", ("--workers", 2))):
        archive = archives(name)
        archive.cut(signal, range(3000, len(signal), 3000))
        assert cli("monitor", archive.site, *options).code == 0
        reports.append(cli("report", archive.site, "--json").json)
    assert reports[0] == reports[1]
