import subprocess
import sys
import tracemalloc
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pytest

import strainwise as sw
from strainwise import io
from strainwise.fatigue.assessment import assess

CURVE = "m=3,range=100,cycles=2e6"
NOON = datetime(2026, 3, 2, 12)


def damage_of(table):
    return pytest.approx(
        sum(count * (size / 100) ** 3 for size, count in table.items()) / 2e6, rel=1e-9, abs=0
    )


@pytest.fixture
def file(tmp_path):
    def write(values, name="a.csv", unit="MPa", rate=10, **clock):
        channel = sw.Channel("s", np.array(values, float), rate, unit, clock.pop("starts", ((0, 0.0),)))
        sw.write(sw.Recording((channel,), **clock), tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def fatigue(cli):
    return lambda *more, curve=CURVE: cli("fatigue", *more, "--channels", "s", "--curve", curve)


@pytest.fixture
def counted(fatigue):
    return lambda *more, **options: fatigue(*more, "--json", **options).json["channels"][0]


def test_damage_with_its_conventions(file, fatigue, counted):
    path = file([0, 100, 0, 100, 0], unit=None)
    found = counted(path)
    assert (found["name"], found["cycles"], found["damage"]) == ("s", 2, pytest.approx(1e-6))
    assert found["equivalent_range"] == pytest.approx(1)
    out = fatigue(path).out
    assert all(words in out for words in ("half cycles", "gamma_mf 1, gamma_ff 1", "not scaled", "ranges"))


@pytest.mark.parametrize(
    ("options", "table"),
    [
        (("--residue", "repeat"), {2: 1, 10: 1}),
        (("--gamma-mf", 1.5, "--gamma-ff", 2), {6: 1, 18: 0.5, 30: 0.5}),
        (("--scale", -2), {4: 1, 12: 0.5, 20: 0.5}),
        (("--mean-stress", "goodman:10"), {4: 1, 20: 1}),
        (("--mean-stress", "goodman:10", "--scale", -1), {2: 1, 6: 0.5, 10: 0.5}),
    ],
)
def test_options(file, counted, options, table):
    assert counted(file([0, 10, 4, 6, 4]), *options)["damage"] == damage_of(table)


def test_units(file, fatigue, counted):
    assert counted(file([0, 1e5, 0], unit="kPa"))["damage"] == damage_of({100: 1})
    strain = file([0, 71 / 0.21, 0], unit="µm/m")
    assert "needs stress" in fatigue(strain, curve="en1993:71").err
    assert counted(strain, "--scale", 0.21, curve="en1993:71")["damage"] == pytest.approx(1 / 2e6)
    assert counted(file([0, 2]), file([1e4, 0], "b.csv", "kPa"))["damage"] == damage_of({10: 1})
    assert "same unit" in fatigue(file([0, 2]), file([1, 0], "b.csv", "V")).err


def test_files_join_in_the_order_given_or_count_alone(file, counted):
    a, b = file([0, 2, 0]), file([10, 12, 10], "b.csv")
    assert counted(a, b)["damage"] == damage_of({2: 1.5, 12: 0.5})
    alone = counted(a, b, "--separate")
    assert alone["damage"] == damage_of({2: 2})
    assert [row["damage"] for row in alone["by_file"]] == [damage_of({2: 1})] * 2


@pytest.mark.parametrize("clock", [lambda t: {"start": NOON + timedelta(seconds=t)}, lambda t: {"origin": t}])
def test_files_join_by_their_clocks_and_overlaps_count_once(file, counted, clock):
    x = np.random.default_rng(0).normal(size=300).cumsum()
    spans = ((200, 300), (0, 120), (90, 200), (10, 20))
    paths = [file(x[a:b], f"{a}.csv", **clock(a / 10)) for a, b in spans]
    found = counted(*paths)
    assert (found["damage"], found["segments"]) == (damage_of(sw.rainflow(x).table()), 1)
    as_given = np.concatenate([x[a:b] for a, b in spans])
    assert counted(*paths, "--in-order")["damage"] == damage_of(sw.rainflow(as_given).table())


def test_other_values_at_the_same_time_are_refused(file, fatigue):
    assert "--separate" in fatigue(file([0, 2, 0], start=NOON), file([1, 5, 1], "b.csv", start=NOON)).err


def test_a_missing_value_does_not_hide_the_damage(file, fatigue, counted):
    path = file([0, 5, np.nan, -5, 0])
    found = counted(path)
    assert (found["damage"], found["segments"]) == (damage_of({5: 1, 10: 0.5}), 2)
    assert found["left_out"] == [{"file": "a.csv", "start": 0.2, "end": 0.3, "reason": "missing"}]
    assert "left out: missing (0.1 s)" in fatigue(path).err


def test_gaps_and_dead_spans_are_reported(file, counted):
    x = np.random.default_rng(0).normal(size=4000)
    broken = np.where((np.arange(4000) >= 1000) & (np.arange(4000) < 2000), -50, x)
    found = counted(file(broken, starts=((0, 0.0), (3000, 500.0))))
    assert found["damage"] == damage_of(sw.rainflow(np.delete(x, slice(1000, 2000))).table())
    assert [(s["reason"], s["start"], s["end"]) for s in found["left_out"]] == [
        ("dead", 100, 200),
        ("gap", 300, 500),
    ]
    assert (found["segments"], found["seconds"]) == (3, 300)


def test_zero_damage_is_not_infinite_life(file, fatigue):
    assert "no proof of infinite life" in fatigue(file([0, 5, 0]), curve="en1993:71").err


@pytest.mark.parametrize(("samples_in_cycle", "coarse"), [(4.3, True), (30.3, False)])
def test_coarse_sampling_is_pointed_out(file, fatigue, samples_in_cycle, coarse):
    path = file(50 * np.sin(2 * np.pi * np.arange(3000) / samples_in_cycle))
    assert ("too coarse" in fatigue(path).err) == coarse


def test_pieces_change_nothing(file, monkeypatch):
    x = np.round(np.random.default_rng(0).normal(size=9000).cumsum())
    x[2000:2900], x[5000:5100] = 500, np.nan
    path = file(x, "a.parquet")
    events = sw.Events(sw.Event("a.parquet", t, t + 4, "ab"[t % 2]) for t in range(0, 890, 7))
    (whole,) = assess(path, ["s"], CURVE, events=events).channels
    for rows in (97, 1500):
        monkeypatch.setattr(io, "read_pieces", partial(io.reading.read_pieces, rows=rows))
        (cut,) = assess(path, ["s"], CURVE, events=events).channels
        assert cut.by_class == pytest.approx(whole.by_class, rel=1e-12)
        assert (cut.cycles, cut.spans, cut.segments) == (whole.cycles, whole.spans, 3)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(file, monkeypatch):
    monkeypatch.setattr(io, "read_pieces", partial(io.reading.read_pieces, rows=20_000))
    peaks = []
    for length in (200_000, 200_000, 2_000_000):
        x = np.random.default_rng(0).normal(size=length)
        x[length // 2 :] = 0
        path = file(x, "a.parquet")
        tracemalloc.start()
        assess(path, ["s"], CURVE)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def traffic(sign=1, drift=0.0):
    """A lorry of 100 at 20 s with a rebound, a car of 30 at 50 s, and something unlabelled of 50 at 80 s."""
    time = np.arange(1000) / 10
    loads = ((20, 100), (22, -5), (50, 30), (80, 50))
    return sign * sum(size * np.maximum(1 - abs(time - at), 0) for at, size in loads) + drift * time


@pytest.fixture
def events(tmp_path):
    (tmp_path / "events.csv").write_text("file,start,end,label\na.csv,19,23,lorry\na.csv,49,51,car\n")
    return tmp_path / "events.csv"


@pytest.mark.parametrize(("sign", "zero"), [(1, 0), (-1, 0), (1, -700)])
def test_each_cycle_goes_to_the_passage_that_made_it(file, counted, events, sign, zero):
    found = counted(file(traffic(sign) + zero), "--events", events)
    assert found["by_class"] == {
        "car": damage_of({30: 1}),
        "lorry": damage_of({100: 0.5, 105: 0.5}),
        "unattributed": damage_of({55: 0.5, 50: 0.5}),
    }
    assert sum(found["by_class"].values()) == pytest.approx(found["damage"])


def test_a_slow_swing_is_not_charged_to_the_vehicle_at_its_top(file, counted, tmp_path):
    time = np.arange(20_000) / 10
    x = 100 * np.sin(np.pi * time / 2000) + 20 * np.maximum(1 - abs(time - 1000), 0)
    (tmp_path / "e.csv").write_text("file,start,end,label\na.csv,999,1001,car\n")
    found = counted(file(x), "--events", tmp_path / "e.csv")
    assert found["by_class"] == {"car": 0, "unattributed": pytest.approx(found["damage"])}


def test_events_for_other_files_or_times_are_refused(file, fatigue, events):
    assert "Did you mean 'a.csv'" in fatigue(file(traffic(), "aa.csv"), "--events", events).err
    assert "lies outside a.csv" in fatigue(file(traffic()[:300]), "--events", events).err


def test_report(file, fatigue, events, tmp_path):
    path = file(traffic())
    assert fatigue(path, "--events", events, "--report", tmp_path / "r.html").code == 0
    assert all(
        words in (tmp_path / "r.html").read_text("utf-8") for words in ("lorry", "Range spectrum", "gamma_mf")
    )
    assert "also an input" in fatigue(path, "--events", events, "--report", events).err


@pytest.mark.slow
def test_no_heavy_library_is_imported(file):
    command = [
        "-X",
        "importtime",
        "-m",
        "strainwise",
        "fatigue",
        file([0, 1, 0]),
        "--channels=s",
        "--curve",
        CURVE,
    ]
    imported = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True).stderr
    assert {"torch", "plotly", "pandas", "scipy.signal"}.isdisjoint(
        line.split()[-1] for line in imported.splitlines()
    )


def test_one_timed_row_does_no_damage(cli, tmp_path):
    (tmp_path / "one.csv").write_text("time,s\n0,7\n")
    result = cli("fatigue", tmp_path / "one.csv", "--channels", "s", "--curve", CURVE, "--json").json
    assert (result["channels"][0]["cycles"], result["channels"][0]["damage"]) == (0, 0)
