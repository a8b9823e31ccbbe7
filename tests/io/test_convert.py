"""Trimming, units, merged loggers and upsampling."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import strainwise as sw
from strainwise import io

NOON = datetime(2026, 3, 2, 12)
NOISE = np.random.default_rng(0).normal(size=6000)


def wave(time):
    return np.sin(2 * np.pi * 3 * time) + np.cos(7 * time)


@pytest.fixture
def file(tmp_path):
    def write(name, rate=100, start=None, units=None, **arrays):
        sw.write(sw.Recording.from_arrays(arrays, rate, start=start, units=units), tmp_path / name)
        return tmp_path / name

    return write


@pytest.mark.parametrize("suffix", ["csv", "rsp"])
def test_a_trimmed_file_keeps_its_samples_and_gets_its_units(cli, file, tmp_path, suffix):
    x = np.where(np.arange(6000) == 1500, -9999, NOISE).astype(np.float32)
    source, out = file("a.csv", g1=x, g2=x, f=x, units={"f": "kN"}), tmp_path / f"b.{suffix}"
    result = cli("convert", source, out, "--start", 10.1, "--end", 20, "--unit", "g*=µm/m", "--unit", "f=KN")
    written = sw.read(out)
    assert (result.err, [c.unit for c in written.channels]) == (f"Wrote {out}\n", ["µm/m", "µm/m", "kN"])
    assert np.array_equal(written["g2"], x[1010:2000])
    assert written.origin == (10.1 if suffix == "csv" else 0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--start", 70), "it lasts 60 s"),
        (("--start", 5, "--end", 5), "after it"),
        (("--unit", "f=N"), "only a missing unit"),
        (("--unit", "ff=N"), "Did you mean 'f'"),
        (("--unit", "kN"), "NAME=UNIT"),
        (("--resample", 1e6), "too high"),
        (("--channels", "ff"), "Did you mean 'f'"),
    ],
)
def test_wrong_options_write_nothing(cli, file, tmp_path, options, words):
    result = cli("convert", file("a.csv", f=NOISE, units={"f": "kN"}), tmp_path / "b.csv", *options)
    assert (bool(result.code), words in result.err, (tmp_path / "b.csv").exists()) == (True, True, False)


@pytest.mark.parametrize("rows", [500, 1 << 19])
@pytest.mark.parametrize(("rate", "early"), [(100, 20), (100, 20.0037), (40, 7.31)])
def test_loggers_are_merged_by_their_clocks(file, tmp_path, monkeypatch, rows, rate, early):
    monkeypatch.setattr("strainwise.io.conversion.PIECE_ROWS", rows)
    faulty, time = np.where(np.arange(6000) == 99, -9999, NOISE), np.arange(100 * rate) / rate - early
    main = file("a.pq", start=NOON, f=faulty)
    other = file("b.pq", rate, NOON - timedelta(seconds=early), f=wave(time), g=wave(time))
    with sw.errors.collected_warnings():
        io.convert(main, tmp_path / "c.pq", merge=[other], derive='sum = f + "b/f"')
    merged, expected = sw.read(tmp_path / "c.pq"), wave(np.arange(6000) / 100)
    assert (merged.names, merged.start) == (["f", "b/f", "g", "sum"], NOON)
    assert np.array_equal(merged["f"], faulty)
    assert np.allclose(merged["g"], expected, 0, 0.02)
    assert np.allclose(merged["g"][100:], expected[100:], 0, 2e-4)
    assert np.allclose(merged["sum"][100:], (NOISE + expected)[100:], 0, 2e-4)


def test_a_marker_of_a_merged_logger_is_not_smeared(cli, file, tmp_path):
    x = np.where(np.arange(6000) == 900, -9999, wave(np.arange(6000) / 100))
    other = file("b.pq", start=NOON + timedelta(seconds=10.005), g=x)
    result = cli("convert", file("a.pq", start=NOON, f=NOISE), tmp_path / "c.pq", "--merge", other)
    merged = sw.read(tmp_path / "c.pq")["g"]
    assert np.flatnonzero(np.isnan(merged)).tolist() == [*range(1001), 1900, 1901]
    assert np.nanmax(np.abs(merged)) < 2.1
    assert all(words in result.err for words in ("marker", "only a part"))


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (None, "has a date"),
        (NOON.replace(tzinfo=UTC), "has a time zone"),
        (NOON + timedelta(hours=1), "share no time"),
        (NOON - timedelta(hours=1), "share no time"),
    ],
)
def test_clocks_that_do_not_meet_are_refused(cli, file, tmp_path, start, words):
    files = (
        file("a.pq", start=NOON, f=NOISE),
        tmp_path / "c.pq",
        "--merge",
        file("b.pq", start=start, g=NOISE),
    )
    assert words in cli("convert", *files).err
    assert not files[1].exists()


def test_upsampling_finds_the_peaks_between_the_samples(cli, file, tmp_path):
    source = file("a.pq", s=50 * np.sin(2 * np.pi * np.arange(6000) / 4.3))
    words = ("--curve", "m=5,range=100,cycles=1", "--json")
    coarse = cli("fatigue", source, *words)
    assert "convert --resample" in coarse.err
    assert cli("convert", source, tmp_path / "b.pq", "--resample", 1000).code == 0
    assert np.array_equal(sw.read(tmp_path / "b.pq")["s"][::10], sw.read(source)["s"])
    fine = cli("fatigue", tmp_path / "b.pq", *words)
    assert coarse.json["channels"][0]["damage"] < 0.8 * 6000 / 4.3
    assert (fine.json["channels"][0]["damage"], fine.err) == (pytest.approx(6000 / 4.3, rel=0.006), "")
