"""Measured channels: the answer is that of one count over the whole record, whatever became of the files."""

import shutil
import tempfile
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import nptdms
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import strainwise as sw

CURVE = "m=3,range=100,cycles=2e6"


def test_the_cycle_between_two_files_is_counted(archive):
    archive.cut(np.array([0, 2, 0, 10, 12, 10.0]), [3])
    assert archive.damage() == pytest.approx((1.5 * 2**3 + 0.5 * 12**3) / 100**3 / 2e6, rel=1e-12, abs=0)


@pytest.mark.slow
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_any_cuts_overlaps_order_restarts_and_deletions(archives, tmp_path, signal, exactly, data):
    archive = archives(Path(tempfile.mkdtemp(dir=tmp_path)).name)
    cuts = data.draw(st.sets(st.integers(1, 239), max_size=5))
    edges = [0, *sorted(100 * cut + cut % 7 for cut in cuts), len(signal)]
    spans = [(a, b + data.draw(st.sampled_from([0, 0, 1, 700, 9000]))) for a, b in pairwise(edges)]
    for first, end in data.draw(st.permutations(spans)):
        archive.put(signal, first, end)
        if data.draw(st.booleans()):
            archive.run()
            for path in sorted((archive.folder / "in").iterdir()):
                if data.draw(st.booleans()):
                    path.unlink()
    assert archive.damage() == exactly(signal)
    assert archive.summary().hot_spots[0].detail.seconds.sum() == pytest.approx(1200)
    assert archive.run().booked == 0


def test_deleting_and_renaming_files_changes_nothing(archive, signal, exactly):
    first, second, third = archive.cut(signal, [8000, 16000])
    archive.run()
    first.unlink()
    second.rename(second.with_name("other.parquet"))
    assert archive.run().booked == 0
    shutil.rmtree(third.parent)
    assert archive.damage() == exactly(signal)


def test_the_folder_can_be_moved_and_inputs_are_untouched(archive, signal, exactly):
    files = archive.cut(signal, [8000])
    before = [(path.read_bytes(), path.stat().st_mtime_ns) for path in files]
    archive.run()
    assert before == [(path.read_bytes(), path.stat().st_mtime_ns) for path in files]
    archive.folder = Path(shutil.copytree(archive.folder, archive.folder.with_name("copy")))
    assert archive.run().booked == 0
    assert archive.damage() == exactly(signal)


def test_duplicates_count_once_in_any_format(archive, signal, exactly):
    first, _ = archive.cut(signal, [8000])
    shutil.copy(first, first.with_name("twin.parquet"))
    archive.put(signal, 8000, 10_000, name="part.csv")
    assert archive.damage() == exactly(signal)
    assert archive.summary().repeated == pytest.approx({"in/twin.parquet": 400, "in/part.csv": 100})


def test_other_values_for_the_same_time_are_reported(archive, signal, cli):
    archive.put(signal, 0, 8000)
    archive.put(-signal, 4000, 12_000, name="rival.parquet")
    for _ in range(2):
        result = cli("monitor", archive.site)
        assert result.code == 3
        assert "rival.parquet and from0.parquet hold different values" in result.err


@pytest.mark.parametrize("late", [0, 5])
def test_a_changed_file_replaces_its_old_version_only_when_that_is_withdrawn(
    archive, signal, exactly, cli, late
):
    archive.put(3 * signal)
    archive.run()
    archive.put(signal, late=late)
    result = cli("monitor", archive.site)
    assert (result.code, "--withdraw from0.parquet" in result.err) == (3, True)
    assert (
        archive.summary().hot_spots[0].damage
        >= sw.SNCurve.parse(CURVE).damage(sw.rainflow(3 * signal)) * 0.999
    )
    assert cli("monitor", archive.site, "--withdraw", "from0.parquet").code == 0
    assert archive.damage() == exactly(signal)


def test_a_name_used_again_keeps_the_earlier_damage(archive, signal, exactly):
    archive.put(signal, 0, 8000, name="latest.parquet")
    archive.run()
    archive.put(signal, 8000, name="latest.parquet")
    assert archive.damage() == exactly(signal)


@pytest.mark.parametrize("name", ["b.parquet", "b.csv"])
def test_a_half_written_file_is_booked_in_full_once_it_is_whole(archive, signal, exactly, cli, name):
    archive.put(signal, 0, 8000)
    path = archive.put(signal, 8000, name=name)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    cli("monitor", archive.site)
    path.write_bytes(whole)
    assert archive.damage() == exactly(signal)


def test_bad_files_are_set_aside_and_the_run_goes_on(archive, signal, exactly, cli):
    archive.cut(signal[:9000], [4000])
    (archive.folder / "in/empty.parquet").touch()
    archive.put({"Weld": signal}, 9000, 10_000, name="misnamed.parquet")
    archive.put(signal, 10_000, 11_000, name="volts.parquet", unit="V")
    sw.write(sw.Recording.from_arrays({"weld": signal}, 20), archive.folder / "in/undated.parquet")
    back = sw.Channel("weld", signal, 20, "MPa", ((0, 0), (9000, 100)))
    sw.write(sw.Recording((back,), start=archive.start + timedelta(1)), archive.folder / "in/back.parquet")
    for _ in range(2):
        assert cli("monitor", archive.site).code == 3
    report = cli("report", archive.site, "--json").json
    reasons = {Path(row["file"]).stem: row["reason"] for row in report["set_aside"]}
    words = {
        "back": "runs back",
        "empty": "empty",
        "misnamed": "'Weld'",
        "undated": "no date",
        "volts": "in V",
    }
    assert reasons.keys() == words.keys()
    assert all(word in reasons[file] for file, word in words.items())
    assert report["hot_spots"][0]["damage"] == exactly(signal[:9000])


def test_a_booked_file_that_is_later_damaged_keeps_its_damage(archive, signal, exactly):
    first, _ = archive.cut(signal, [8000])
    archive.run()
    first.write_bytes(b"PAR1")
    assert [*archive.run().set_aside] == ["in/from0.parquet"]
    assert archive.summary().hot_spots[0].damage == exactly(signal)


def test_units_are_converted(archive, signal, exactly):
    archive.put(signal, 0, 8000)
    archive.put(signal * 1000, 8000, unit="kPa")
    assert archive.damage() == exactly(signal)


def test_residues_carry_across_gaps_and_nothing_is_filled_in(archive, signal, exactly):
    holed = signal.copy()
    holed[3000:3500] = holed[8000:14_000] = np.nan
    archive.put(holed, 0, 8000)
    archive.put(holed, 14_000)
    assert archive.damage() == exactly(holed)
    assert archive.summary().hot_spots[0].availability == pytest.approx(1 - 6500 / 24_000)


@pytest.mark.parametrize("cuts", [[], [8300], [8010, 8500, 8790]])
def test_a_dead_gauge_is_left_out_wherever_the_cuts_fall(archive, signal, exactly, cuts):
    dead = signal.copy()
    dead[8000:8800] = -999
    archive.cut(dead, cuts)
    assert archive.damage() == exactly(np.delete(signal, slice(8000, 8800)))
    assert "40 s of the recordings" in archive.summary().notes[0]


@pytest.mark.parametrize("cuts", [[8000], [5000, 12_000]])
@pytest.mark.parametrize("where", ["top", "spot"])
def test_residues_do_not_carry_across_a_declared_rezero(archive, signal, exactly, cuts, where):
    stepped = signal + 10 * (np.arange(len(signal)) >= 8000)  # too small to be found
    archive.cut(stepped, cuts)
    assert archive.damage() == exactly(stepped)
    archive.describe(**{where: "rezeroed = [2026-03-02T10:01:40]"})
    assert archive.damage() == exactly(signal[:8000], signal[8000:])
    assert archive.summary().notes == []


def test_a_rezero_may_be_a_span(archive, signal, exactly):
    archive.put(signal + 500 * (np.arange(len(signal)) >= 8123))
    archive.describe(spot="rezeroed = [[2026-03-02T10:01:40, 2026-03-02T10:02:30]]")
    assert archive.damage() == exactly(signal[:8000], signal[9000:])


def test_a_rezero_within_a_deleted_file_is_pointed_out(archive, signal):
    path = archive.put(signal)
    archive.run()
    path.unlink()
    archive.describe(spot="rezeroed = [2026-03-02T10:01:40]").run()
    assert "booked before its re-zero was declared" in archive.summary().notes[0]


def test_times_in_names_order_files_without_a_clock(archive, signal, exactly):
    archive.describe(top='rate = 20\ntime_pattern = "%d.%m.%Y %H-%M-%S"')
    for prefix, (first, end) in zip("cab", pairwise([0, 8013, 16_005, 24_000]), strict=True):
        time = archive.start + timedelta(seconds=first / 20)
        np.savetxt(
            archive.folder / f"in/{prefix} {time:%d.%m.%Y %H-%M-%S}.csv",
            signal[first:end],
            header="weld",
            comments="",
        )
    assert archive.damage() == exactly(signal)


def test_plain_seconds_order_files_too(archive, signal, exactly):
    for name, first in (("b", 0), ("a", 12_000)):
        channel = sw.Channel("weld", signal[first : first + 12_000], 20)
        sw.write(sw.Recording((channel,), origin=first / 20), archive.folder / f"in/{name}.parquet")
    assert archive.damage() == exactly(signal)
    assert [*archive.summary().as_dict()["vehicles_by_day"]] == ["day 1"]


def test_a_hot_spot_added_later_is_booked_from_the_files_still_there(archive, signal, exactly):
    first, _ = archive.cut({"weld": signal, "rib": signal / 2}, [8000])
    archive.run()
    first.unlink()
    archive.describe(spot='[[hot_spot]]\nname = "rib"\nchannel = "rib"\ncurve = "m=3,range=100,cycles=2e6"')
    assert archive.damage() == exactly(signal)
    assert archive.summary().hot_spots[1].damage == exactly(signal[8000:] / 2)


@pytest.mark.parametrize("curve", ["en1993:36", "m=8,range=50,cycles=1e6", "m=4,range=20,cycles=1e6"])
def test_another_curve_scale_and_factor_after_the_recordings_are_gone(archive, signal, curve):
    files = archive.cut(signal, [8000, 16_000])
    archive.run()
    for path in files:
        path.unlink()
    archive.describe(top="gamma_mf = 1.35", spot="scale = 2.0", curve=curve)
    expected = sw.SNCurve.parse(curve, gamma_mf=1.35).damage(sw.rainflow(2 * signal))
    assert archive.summary().hot_spots[0].damage == pytest.approx(expected, rel=2e-3, abs=0)


def test_the_ledger_does_not_grow_with_samples(archives):
    sizes = []
    for rate in (20, 2000):
        archive = archives(str(rate), rate=rate)
        archive.put(np.random.default_rng(0).normal(size=200 * rate))
        archive.run()
        sizes.append((archive.folder / "ledger.sqlite").stat().st_size)
    assert sizes[1] - sizes[0] <= 8192


def test_a_loggers_own_marker_can_be_declared_missing(archive, signal, exactly):
    marked = np.where(np.arange(len(signal)) % 5000 == 99, -77.5, signal)
    archive.cut(marked, [8000])
    archive.describe(top="keep = ['spike']")
    assert archive.damage() == exactly(marked)
    archive.describe(top="keep = ['spike']\nmissing_values = [-77.5]")
    assert archive.damage() == exactly(marked[marked != -77.5])


def test_a_wrongly_booked_file_can_be_withdrawn(archive, signal, exactly, cli):
    archive.put(signal)
    path = archive.put(9 * signal, name="reset.parquet", late=-20 * 365 * 86400)
    archive.run()
    assert "days lie between" in archive.summary().notes[0]
    assert "Move it away" in cli("monitor", archive.site, "--withdraw", "reset.parquet").err
    path.unlink()
    assert cli("monitor", archive.site, "--withdraw", "reset.parquet").code == 0
    assert archive.damage() == exactly(signal)


def test_a_file_that_starts_with_a_deleted_one_is_not_dropped_in_silence(archive, signal):
    path = archive.put(signal)
    archive.run()
    path.unlink()
    archive.put(-signal, name="next.parquet")
    assert [*archive.run().set_aside] == ["in/next.parquet"]


def test_channels_of_different_rates_and_a_gauge_that_never_lived(archive, signal, exactly):
    for first, end in pairwise([0, 8003, 16_001, 24_000]):
        slow = signal[::10][-(-first // 10) : -(-end // 10)]
        arrays = {"weld": (slow, 2, -first % 10 / 20), "rib": (0 * signal[first:end], 20, 0)}
        start = archive.start + timedelta(seconds=first / 20)
        with nptdms.TdmsWriter(archive.folder / f"in/{first}.tdms") as file:
            for name, (values, rate, late) in arrays.items():
                clock = {"wf_increment": 1 / rate, "wf_start_time": start + timedelta(seconds=late)}
                file.write_segment(
                    [nptdms.ChannelObject("site", name, values, clock | {"wf_start_offset": 0.0})]
                )
    archive.describe(spot='[[hot_spot]]\nname = "rib"\nchannel = "rib"\ncurve = "en1993:71"\nscale = 1')
    assert archive.damage() == exactly(signal[::10])
    dead = archive.summary().hot_spots[1]
    assert (dead.damage, dead.availability, dead.life.years) == (0, 0, None)
