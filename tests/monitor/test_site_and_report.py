import sqlite3
from contextlib import closing

import polars as pl
import pytest


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"top": "clasifier = 'a'"}, "clasifier"),
        ({"top": "classifier = 'absent.model'"}, "no model file"),
        ({"top": "rate = twenty"}, "line 3"),
        ({"top": "traffic_growth = 2"}, "0.02 for 2 %"),
        ({"top": "time_pattern = 'YYYYMMDD'"}, "%Y%m%d"),
        ({"top": "rezeroed = [2026-03-02]"}, "time of day"),
        ({"top": "rezeroed = [[1]]"}, "rezeroed"),
        ({"spot": "gamma_mf = 0"}, "gamma_mf"),
        ({"spot": "scale = 0"}, "scale"),
        ({"spot": "[[hot_spot]]\nname='toe'\nchannel='weld'\ncurve='en1993:71'"}, "same name"),
        ({"curve": "FAT71"}, "en1993:71"),
        ({"curve": "en1993:71"}, "needs stress"),
    ],
)
def test_a_faulty_site_file_gets_one_message(archive, signal, cli, options, words):
    archive.describe(**options).put(signal, unit="µm/m")
    result = cli("monitor", archive.site)
    assert (result.code, result.out, result.err.count("\n")) == (1, "", 1)
    assert words in result.err


def test_no_files_and_no_ledger(archive, cli):
    assert "No file matches" in cli("monitor", archive.site).err
    assert "Run strainwise monitor" in cli("report", archive.site).err


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("PRAGMA user_version = 99", "newer"),
        ("PRAGMA application_id = 0", "another program"),
        (None, "damaged"),
    ],
)
def test_a_ledger_that_is_not_ours_is_refused_and_left_alone(archive, signal, cli, statement, words):
    archive.put(signal)
    archive.run()
    ledger = archive.folder / "ledger.sqlite"
    if statement:
        with closing(sqlite3.connect(ledger)) as database:
            database.execute(statement)
    else:
        ledger.write_text("These are somebody's notes, and no database.")
    before = ledger.read_bytes()
    assert all(words in cli(command, archive.site).err for command in ("monitor", "report"))
    assert ledger.read_bytes() == before


def test_the_report_names_files_that_wait_and_never_replaces_an_input(archive, signal, cli):
    first = archive.put(signal, 0, 8000)
    archive.run()
    archive.put(signal, 8000)
    assert "not booked yet: 1" in cli("report", archive.site).err
    for path in (first, archive.site, archive.folder / "ledger.sqlite"):
        before = path.read_bytes()
        assert "also an input" in cli("report", archive.site, "-o", path).err
        assert path.read_bytes() == before


def test_a_week_of_stretches_gives_a_life(archive, signal, cli, tmp_path):
    for index in range(24):
        archive.put(
            signal - signal[1000 * index], 1000 * index, 1000 * index + 1000, late=index * (7 * 3600 - 50)
        )
    (archive.folder / "in/<img src=x>.csv").touch()
    archive.run()
    page = tmp_path / "report.html"
    plain, worn = (
        cli("report", archive.site, "--json", "-o", page, *more).json["hot_spots"][0]["life"]
        for more in ((), ("--prior-damage", 0.5))
    )
    assert plain["interval"][0] < plain["years"] < plain["interval"][1]
    assert worn["years"] == pytest.approx(plain["years"] - 0.5 / plain["damage_per_year"])
    text = page.read_text(encoding="utf-8")
    assert "years of life left" in text
    assert "&lt;img src=x&gt;.csv" in text
    assert "<img src=x>" not in text


@pytest.mark.parametrize(("suffix", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet)])
def test_export(archive, signal, exactly, cli, tmp_path, suffix, read):
    archive.cut(signal, [8000])
    archive.run()
    assert cli("report", archive.site, "--export", tmp_path / f"out.{suffix}").code == 0
    hourly = read(tmp_path / f"out-damage.{suffix}")
    assert hourly["damage"].sum() == exactly(signal)
    assert hourly.filter(label="unattributed")["seconds"].to_list() == pytest.approx([300, 900])
    spectrum = read(tmp_path / f"out-spectrum.{suffix}")
    assert (spectrum["count"] * (spectrum["range"] / 100) ** 3).sum() / 2e6 == pytest.approx(
        hourly["damage"].sum()
    )
