"""What every reader must do."""

import json
import locale

import numpy as np
import pytest

from strainwise import StrainwiseError, io
from strainwise.io.formats import FORMATS, format_of


@pytest.mark.slow
def test_every_format_has_a_sample(sample_of, writers):
    """WAV has no names and Dewesoft no writer, so they have tests of their own."""
    absent = set(FORMATS) - {format_of(sample_of(name)) for name in writers}
    assert {known.title for known in absent} == {"WAV", "Dewesoft"}


def test_values_rate_and_units(sample, known):
    rate, values, units = known
    recording = io.read(sample)
    assert (recording.names, recording.name, recording.path) == (list(values), sample.name, sample)
    for channel in recording.channels:
        np.testing.assert_allclose(
            channel.values, values[channel.name], atol=1.3e-3 if "int16" in sample.name else 1e-5
        )
        assert (channel.rate, channel.starts) == (rate, ((0, 0.0),))
        assert channel.unit == (None if sample.suffix == ".mat" else units[channel.name])


def test_only_the_channels_asked_for_in_their_order(sample):
    assert io.read(sample, ["strain", "force"]).names == ["strain", "force"]
    np.testing.assert_array_equal(io.read(sample, ["strain"]).channels[0].values, io.read(sample)["strain"])


def test_pieces_join_to_the_whole(sample):
    whole, pieces = io.read(sample), list(io.read_pieces(sample, rows=700))
    assert [len(piece["force"]) for piece in pieces] == [700] * 4 + [272]
    assert {(piece.start, piece.origin, piece.rate) for piece in pieces} == {
        (whole.start, whole.origin, whole.rate)
    }
    for channel in whole.channels:
        parts = [piece.channel(channel.name) for piece in pieces]
        np.testing.assert_array_equal(np.concatenate([part.values for part in parts]), channel.values)
        np.testing.assert_allclose(np.concatenate([part.times() for part in parts]), channel.times())


def test_a_mistyped_channel_gets_the_nearest_name(sample):
    with pytest.raises(StrainwiseError, match=r"no channel 'Strian'. Did you mean 'strain'"):
        io.read(sample, ["Strian"])


def test_a_rate_that_contradicts_the_file_is_refused(sample, known):
    assert io.read(sample, rate=known[0] * 1.0005).rate == known[0]
    with pytest.raises(StrainwiseError, match="200 Hz, but rate= says 50 Hz"):
        io.read(sample, rate=50)


def test_the_content_decides_the_format_not_the_name(sample, tmp_path):
    (tmp_path / "run.001").write_bytes(sample.read_bytes())
    assert io.read(tmp_path / "run.001").names == ["force", "strain"]


@pytest.mark.parametrize("share", [0.0, 0.001, 0.31, 0.6])
def test_a_cut_file_is_refused(sample, share, tmp_path):
    data = sample.read_bytes()
    end = int(len(data) * share)
    if format_of(sample).module == "delimited" and share > 0:
        end = data.index(b"\n", end) + 4  # A table that is cut between two rows is just a shorter table.
    (tmp_path / sample.name).write_bytes(data[:end])
    with pytest.raises(StrainwiseError, match=sample.name):
        io.read(tmp_path / sample.name)


def test_another_kind_of_file_is_refused(sample, tmp_path):
    (tmp_path / sample.name).write_bytes(b"PK\3\4" + np.random.default_rng(0).bytes(5000))
    with pytest.raises(StrainwiseError, match=r"does not begin like it|neither a known kind"):
        io.read(tmp_path / sample.name)


@pytest.mark.slow
def test_instruments_own_files(shared_data, cli):
    expected = json.loads((shared_data / "formats/expected.json").read_text(encoding="utf-8"))
    # The reference readers miss a name, keep quotes round a unit, and leave a unit in a name.
    mended = {"": ("pressure_Vacuum", "mbar"), "DMS_CN (um\\m)": ("DMS_CN", "um/m")}
    for name, told in expected.items():
        listed = cli("info", shared_data / "formats" / name, "--json").json[0]["channels"]
        found = {channel["name"]: channel for channel in listed}
        for want in told["channels"]:
            if want.get("is_time"):
                assert want["name"] not in found
                continue
            channel, unit = mended.get(want["name"], (want["name"], (want["unit"] or "").strip() or None))
            got = found[channel]
            assert (got["unit"], got["samples"]) == (unit, want["samples"]), want
            assert got["rate"] == pytest.approx(want["rate"] or 100, rel=1e-3), want
            for key in ("min", "max", "mean"):
                value = None if want["max"] == -1e6 else want[key]  # catman's mark for no value
                assert got[key] == (value and pytest.approx(value, rel=1e-6)), want
            assert ("marker" in got["quality"]) == (want["min"] == -999)
    assert io.read(shared_data / "formats/mat/dataBenchmark.mat").rate == 0.25
    assert io.read(shared_data / "formats/csv/waterloo_run25.csv").rate == 100
    assert io.read(shared_data / "formats/catman_binary/Example_Catman_Data.bin").rate == 20
    tables = shared_data / "formats/mat/test_tables_v7.mat"
    assert io.read(tables, ["timetable_from_sample_rate.data1"]).rate == 10_000
    assert io.read(tables, ["timetable_with_attrs.data1"]).channels[0].unit == "m/s"


def test_dewesoft_in_pieces_and_without_a_change_of_locale(shared_data):
    path, before = shared_data / "formats/dewesoft/Example_Drive01.d7d", locale.setlocale(locale.LC_ALL)
    pieces = [piece["CNT 0"] for piece in io.read_pieces(path, ["CNT 0"], rows=29)]
    np.testing.assert_array_equal(np.concatenate(pieces), io.read(path, ["CNT 0"])["CNT 0"])
    assert locale.setlocale(locale.LC_ALL) == before


@pytest.mark.parametrize("share", [0.001, 0.5, 0.99])
def test_a_cut_dewesoft_file_is_refused(share, shared_data, tmp_path):
    data = (shared_data / "formats/dewesoft/Example_Drive01.d7d").read_bytes()
    (tmp_path / "a.d7d").write_bytes(data[: int(share * len(data))])
    with pytest.raises(StrainwiseError, match="cut short"):
        io.read(tmp_path / "a.d7d")


@pytest.mark.parametrize(
    ("name", "channels"),
    [
        ("unit_row_sec.txt", {"Weld": "um/m", "Girder": "um/m"}),
        ("unit_backslash.csv", {"gauge": "um/m"}),
        ("comment_as_names.txt", dict.fromkeys(["column_2", "column_3", "column_4"])),
        ("scope_x_seconds.csv", {"CH1": "Volt"}),
        ("tek_side_header.csv", {"column_5": None}),
        ("mat_with_string.mat", {"force": None}),
        ("open_length.tdms", {"force": None}),
        ("d_exponent.uff", {"gauge": "N"}),
    ],
)
def test_files_with_traps(name, channels, shared_data):
    recording = io.read(shared_data / "faults" / name)
    assert {c.name: c.unit for c in recording.channels} == channels
    assert {(c.rate, len(c.values)) for c in recording.channels} == {(100, 200)}
