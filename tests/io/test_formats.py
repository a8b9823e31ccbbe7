"""What is particular to each binary format."""

import gzip
import re
import sys
import wave
import zipfile
from datetime import UTC, datetime, timedelta

import h5py
import numpy as np
import pandas as pd
import pytest
import rpc3
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

from strainwise import Recording, StrainwiseError, StrainwiseWarning, io

RAMP = np.arange(100.0)


def test_rpc_length_is_frames_not_groups(tmp_path):
    path = tmp_path / "run.rsp"
    channels = [
        rpc3.Channel(name, "N", 0.01, np.arange(3000.0) * sign) for name, sign in (("a", 1), ("b", -1))
    ]
    frames = {"PTS_PER_FRAME": 512, "FRAMES": 5}
    rpc3.write(str(path), channels, datatype=float, extra_params=frames, omit_samples_param=True)
    np.testing.assert_array_equal(io.read(path)["b"], -np.arange(2560))


@pytest.mark.parametrize("int16", [False, True])
@pytest.mark.parametrize("length", [5, 2048, 5000])
@pytest.mark.filterwarnings("ignore:Partially filled last group")
def test_rpc_that_we_write_opens_in_rpc3_file(int16, length, tmp_path):
    values = {"Kraft ü": np.random.default_rng(0).normal(size=length), "idle": np.zeros(length)}
    io.write(
        Recording.from_arrays(values, 204.8, units={"Kraft ü": "µm/m"}), tmp_path / "out.drv", int16=int16
    )
    theirs, header = rpc3.read(str(tmp_path / "out.drv"))
    ours = io.read(tmp_path / "out.drv")
    assert (header["TIME_TYPE"], theirs[0].unit, theirs[0].dt, ours.rate) == (
        "DRIVE",
        "µm/m",
        1 / 204.8,
        204.8,
    )
    for channel in theirs:
        for found in (channel.data, ours[channel.name]):
            np.testing.assert_allclose(found, values[channel.name], atol=7e-5 if int16 else 3e-7)


def test_rpc_refuses_what_it_cannot_hold(saved, tmp_path):
    for text, message in (("0,1\n1,\n2,3\n", "missing values"), ("0,1\n1,2\n2,2\n9,3\n", "has a gap")):
        with pytest.raises(StrainwiseError, match=message):
            io.write(io.read(saved("time,a\n" + text)), tmp_path / "out.rsp")
    assert [path.name for path in tmp_path.iterdir()] == ["run.csv"]


def test_rpc_header_that_claims_too_much(sample_of, tmp_path):
    data = bytearray(sample_of("float.rsp").read_bytes())
    at = data.index(b"FRAMES\0") + 32
    data[at : at + 12] = b"999999999999"
    (tmp_path / "big.rsp").write_bytes(data)
    with pytest.raises(StrainwiseError, match="header claims"):
        io.read(tmp_path / "big.rsp")


def tdms(path, *channels):
    with TdmsWriter(path) as writer:
        writer.write_segment([ChannelObject(*channel) for channel in channels])
    return path


def test_tdms_scaling_is_applied_or_refused(tmp_path):
    def scale(kind):
        told = {"Scale_Type": kind, "Linear_Slope": 2.0, "Linear_Y_Intercept": 1.0}
        return {"wf_increment": 0.1, "NI_Number_Of_Scales": 1} | {
            f"NI_Scale[0]_{k}": v for k, v in told.items()
        }

    raw = RAMP.astype(np.int16)
    path = tdms(tmp_path / "a.tdms", ("g", "good", raw, scale("Linear")), ("g", "odd", raw, scale("Cubic")))
    np.testing.assert_array_equal(io.read(path, ["good"])["good"], 2 * RAMP + 1)
    with pytest.raises(StrainwiseError, match=r"channel 'odd' is stored raw.*Cubic"):
        io.read(path)


def test_tdms_rates_and_starts_are_kept_whichever_channels_are_read(tmp_path):
    def wave(step, second):
        return {"wf_increment": step, "wf_start_time": np.datetime64(f"2024-03-15T14:00:0{second}", "us")}

    path = tdms(
        tmp_path / "a.tdms", ("fast", "a", RAMP, wave(0.01, 0)), ("slow", "a", RAMP[:9], wave(0.5, 2))
    )
    assert [(c.name, c.rate) for c in io.read(path).channels] == [("fast/a", 100), ("slow/a", 2)]
    alone = io.read(path, ["slow/a"])
    assert (alone.start, alone.channels[0].starts) == (datetime(2024, 3, 15, 14, tzinfo=UTC), ((0, 2.0),))


def test_mdf_invalid_samples_are_missing(tmp_path):
    from asammdf import MDF, Signal

    with MDF(version="4.10") as file:
        file.append([Signal(RAMP, RAMP / 10, name="a", invalidation_bits=RAMP == 7)])
        file.save(tmp_path / "a.mf4")
    assert np.flatnonzero(np.isnan(io.read(tmp_path / "a.mf4")["a"])).tolist() == [7]


def test_an_event_log_does_not_make_a_file_unreadable(tmp_path):
    path = tdms(tmp_path / "a.tdms", ("rig", "a", RAMP, {"wf_increment": 0.1}), ("setup", "gains", RAMP[:3]))
    with pytest.warns(StrainwiseWarning, match=r"no rate for 'gains'.*1 of its channels are skipped"):
        assert io.read(path).names == ["a"]
    assert io.read(path, ["gains"], rate=2).rate == 2


def test_mdf_names_its_extra(sample_of, monkeypatch):
    path = sample_of("asam.mf4")
    monkeypatch.setitem(sys.modules, "asammdf", None)
    with pytest.raises(StrainwiseError, match="needs the 'mdf' extra"):
        io.read(path)


def test_uff_takes_only_time_histories_and_only_whole_ones(sample_of, saved):
    text = sample_of("ascii.uff").read_text(encoding="utf-8")
    response, spectrum = "\n    1         0    0", "\n    4         0    0"
    assert io.read(saved(text.replace(response, spectrum, 1), name="a.uff")).names == ["strain"]
    assert io.read(saved(text, "latin-1", "a.uff")).channel("strain").unit == "µm/m"
    with pytest.raises(StrainwiseError, match="no time histories"):
        io.read(saved(text.replace(response, spectrum), name="a.uff"))
    with pytest.raises(StrainwiseError, match="claims 9072 samples"):
        io.read(saved(text.replace("      3072", "      9072"), name="a.uff"))


def test_matlab_structs_and_matrices(tmp_path):
    rig = {
        "fs": 50,
        "load": {"data": RAMP, "unit": "kN"},
        "acc": np.c_[RAMP, -RAMP],
        "gains": [1.0, 2.0, 3.0],
    }
    savemat(tmp_path / "a.mat", {"rig": rig}, do_compression=True)
    recording = io.read(tmp_path / "a.mat")
    assert [(c.name, c.rate, c.unit) for c in recording.channels] == [
        ("rig.load.data", 50, "kN"),
        ("rig.acc.1", 50, None),
        ("rig.acc.2", 50, None),
    ]
    np.testing.assert_array_equal(recording["rig.acc.2"], -RAMP)


@pytest.mark.parametrize("settings", [{}, {"fs": 100.0, "dt": 4.0}, {"gain": 100.0}])
def test_a_rate_in_doubt_is_asked_for(settings, tmp_path):
    savemat(tmp_path / "a.mat", {"x": np.sin(RAMP), **settings})
    with pytest.raises(StrainwiseError, match="rate="):
        io.read(tmp_path / "a.mat")
    assert io.read(tmp_path / "a.mat", rate=8).rate == 8


def test_hdf5_groups_have_their_own_clocks(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["fast/x"], file["fast/summary"] = RAMP, RAMP[:10]
        file["fast"].attrs["sampling rate"] = 1000
        file["slow/x"] = RAMP[:20]
        file.create_dataset("slow/time", data=RAMP[:20] * 250).attrs["unit"] = "ms"
        file["table"] = np.rec.fromarrays([RAMP / 5, RAMP], names="time,y")
        file["loop"] = file
        file["elsewhere"] = h5py.ExternalLink("other.h5", "/")
    assert {c.name: c.rate for c in io.read(tmp_path / "a.h5").channels} == {
        "fast/x": 1000,
        "slow/x": 4,
        "table/y": 5,
    }
    with pytest.raises(StrainwiseError, match="no rate for 'fast/summary'"):
        io.read(tmp_path / "a.h5", ["fast/summary"])


def test_hdf5_limits(tmp_path):
    with h5py.File(tmp_path / "deep.h5", "w") as file:
        file["g/" * 40 + "x"] = RAMP
    with h5py.File(tmp_path / "hollow.h5", "w") as file:
        file.create_dataset("x", (10**12,), "f8", chunks=True)
    for name, message in (("deep.h5", "over 32 deep"), ("hollow.h5", "claims more samples")):
        with pytest.raises(StrainwiseError, match=message):
            io.read(tmp_path / name, rate=1)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(RAMP / 50),
        pd.Index(RAMP / 50, name="time"),
        pd.Index(RAMP.astype(int) * 20, name="time [ms]"),
        pd.to_timedelta(RAMP * 20, "ms"),
        pd.date_range("2024-03-15", periods=100, freq="20ms"),
        pd.date_range("2024-03-15", periods=100, freq="20ms", tz="Europe/Berlin", name="when"),
        pd.date_range("2024-03-15", periods=100, freq="20ms", name="time").astype(str),
    ],
    ids=lambda index: f"{index.dtype} {index.name}",
)
def test_time_as_a_pandas_index(index, tmp_path):
    frame = pd.DataFrame(
        {"a": np.sin(RAMP).astype(np.float32), "n": RAMP.astype(int) % 7, "text": "x"}, index
    )
    frame.to_parquet(tmp_path / "a.parquet")
    for recording in (io.read(tmp_path / "a.parquet"), Recording.from_pandas(frame)):
        assert (recording.names, recording.rate, recording["a"].dtype) == (["a", "n"], 50, np.float32)
        if isinstance(index, pd.DatetimeIndex):
            assert recording.start == index[0].to_pydatetime()
            assert recording.to_pandas().index.tolist() == index.tolist()


@pytest.mark.parametrize("step", [1, 10])
def test_row_labels_are_neither_clock_nor_channel(step, tmp_path):
    frame = pd.DataFrame({"a": np.sin(RAMP)}).iloc[step * np.array([0, 1, 2, 3, 4, 6, 7])]
    frame.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(StrainwiseError, match="rate="):
        io.read(tmp_path / "a.parquet")
    assert io.read(tmp_path / "a.parquet", rate=5).names == Recording.from_pandas(frame, 5).names == ["a"]


def test_to_and_from_pandas():
    recording = Recording.from_arrays({"a": RAMP, "b (N)": -RAMP}, 8, units={"a": "kN"})
    frame = recording.to_pandas()
    np.testing.assert_array_equal(frame.index, RAMP / 8)
    back = Recording.from_pandas(frame)
    frame.iloc[0] = 99.0
    assert [(c.name, c.unit, c.rate, c.values[0]) for c in back.channels] == [
        ("a", "kN", 8, 0),
        ("b (N)", None, 8, 0),
    ]
    with pytest.raises(StrainwiseError, match="unit is given for 'c'"):
        Recording.from_pandas(frame, units={"c": "N"})


def rpc_with(path, frames=6, **records):
    """Two ramps of six frames of 512 points, in groups of 2,048, with some header records overwritten."""
    io.write(Recording.from_arrays({"a": np.arange(3072), "b": -np.arange(3072)}, 100), path)
    data = bytearray(path.read_bytes().replace(b"SAMPLES\0", b"REMARKS\0"))
    for key, value in {"PTS_PER_FRAME": 512, "FRAMES": frames, **records}.items():
        at = data.index(key.encode().ljust(32, b"\0"))
        data[at : at + 128] = (
            bytes(128) if value is None else data[at : at + 32] + str(value).encode().ljust(96, b"\0")
        )
    path.write_bytes(data)
    return path


def test_rpc_headers_that_leave_the_samples_in_doubt(tmp_path):
    for records, message in (({"PARTITIONS": 2}, "2 PARTITIONS"), ({"DATA_TYPE": None}, "no DATA_TYPE")):
        with pytest.raises(StrainwiseError, match=message):
            io.read(rpc_with(tmp_path / "a.rsp", **records))


@pytest.mark.parametrize("frames", [5, 6])
def test_rpc_half_frames_whether_counted_or_not(frames, tmp_path):
    with pytest.warns(StrainwiseWarning, match="HALF_FRAMES"):
        values = io.read(rpc_with(tmp_path / "a.rsp", frames, HALF_FRAMES=1))["b"]
    np.testing.assert_array_equal(values, -np.arange(3072))


def test_tdms_steps_have_a_unit(tmp_path):
    path = tdms(
        tmp_path / "a.tdms",
        ("g", "a", RAMP, {"wf_increment": 10.0, "wf_xunit_string": "ms"}),
        ("g", "spectrum", RAMP, {"wf_increment": 0.5, "wf_xunit_string": "Hz"}),
    )
    assert [(c.name, c.rate) for c in io.read(path).channels] == [("a", 100)]


@pytest.mark.parametrize(("seconds", "starts"), [([0, 60, 61], {100: 60}), ([0, 1, 2], {}), ([0, 0, 0], {})])
def test_tdms_bursts_stay_apart(seconds, starts, tmp_path):
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        for second in seconds:
            told = {
                "wf_increment": 0.01,
                "wf_start_time": np.datetime64("2024-03-15T14:00:00.000000") + second * 10**6,
            }
            writer.write_segment([ChannelObject("g", "a", RAMP, told)])
    recording = io.read(tmp_path / "a.tdms")
    assert (recording.start, dict(recording.channels[0].starts)) == (
        datetime(2024, 3, 15, 14, tzinfo=UTC),
        {0: 0} | starts,
    )


def test_tdms_after_a_power_cut(tmp_path):
    data = bytearray(tdms(tmp_path / "a.tdms", ("g", "a", RAMP, {"wf_increment": 0.1})).read_bytes())
    data[12:20] = b"\xff" * 8
    (tmp_path / "a.tdms").write_bytes(data[:-11])
    np.testing.assert_array_equal(io.read(tmp_path / "a.tdms")["a"], RAMP[:98])


def test_mdf_words_for_some_values_are_missing_ones(tmp_path):
    from asammdf import MDF, Signal

    words = {"lower_0": 0, "upper_0": 0, "text_0": b"fault", "default_addr": {"a": 0.5, "b": 0.0}}
    states = {"val_0": 0, "text_0": b"off", "val_1": 1, "text_1": b"on"}
    with MDF(version="4.10") as file:
        file.append(
            [
                Signal(RAMP.astype(int), RAMP / 10, name=n, conversion=c)
                for n, c in (("a", words), ("state", states))
            ]
        )
        path = file.save(tmp_path / "a.mdf")
    recording = io.read(path)
    assert recording.names == ["a"]
    np.testing.assert_array_equal(recording["a"], [np.nan, *RAMP[1:] / 2])


def test_mdf_channel_that_is_all_invalid(tmp_path):
    from asammdf import MDF, Signal

    with MDF(version="4.10") as file:
        file.append([Signal(RAMP, RAMP / 10, name="a")])
        file.groups[0].channels[1].flags |= 1
        file.save(tmp_path / "a.mf4")
    assert np.isnan(io.read(tmp_path / "a.mf4")["a"]).all()


@pytest.mark.parametrize(
    ("date", "start"), [(b"15:03:2024", datetime(2024, 3, 15, 14)), (b"00:00:0000", None)]
)
def test_mdf_3_start_is_the_loggers_own_time(date, start, tmp_path):
    from asammdf import MDF, Signal

    with MDF(version="3.00") as file:
        file.append([Signal(RAMP, RAMP / 10, name="a")])
        file.header.date, file.header.time, file.header.abs_time = date, b"14:00:00", 0
        file.save(tmp_path / "a.mdf")
    assert io.read(tmp_path / "a.mdf").start == start


def test_uff_unit_system_and_fortran_exponents(sample_of, saved, known):
    text = sample_of("ascii.uff").read_text(encoding="utf-8").replace("E+", "D+")
    text = text.replace("         0    0    0    0 force", "        13    0    0    0 force")
    factors = "".join(f"{value:25.17E}".replace("E", "D") for value in (39.37007874, 0.2248089431, 1.8))
    system = f"    -1\n   164\n{7:10}{'IN':20}{2:10}\n{factors}\n{459.67:25.17E}\n    -1\n"
    force = io.read(saved(system + text.replace("kN  ", "NONE"), name="a.uff")).channel("force")
    assert force.unit == "N"
    np.testing.assert_allclose(force.values, known[1]["force"] * 4.4482216)
    with pytest.warns(StrainwiseWarning, match="'force' is read in kN"):
        np.testing.assert_allclose(io.read(saved(system + text, name="a.uff"))["force"], known[1]["force"])


def test_hdf5_with_a_user_block_and_packed_times(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=2048) as file:
        file["x"], file["time"] = RAMP, RAMP.astype(np.int16)
        file["time"].attrs.update(scale_factor=0.01, add_offset=5.0, units="s")
    recording = io.read(tmp_path / "a.h5")
    assert (recording.rate, recording.origin) == (100, 5)


def test_no_hdf5_attribute_that_changes_the_values_is_passed_over(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["x"], file["pair"], file["dt"] = RAMP, np.column_stack([RAMP, RAMP]), 10
        file["dt"].attrs["units"] = "ms"
        file["x"].attrs["missing_value"] = RAMP[3]
        file["pair"].attrs["scale_factor"] = [1.0, 2.0]
    recording = io.read(path)
    assert (recording.rate, [*recording.names]) == (100, ["x"])
    assert np.flatnonzero(np.isnan(recording["x"])).tolist() == [3]
    with pytest.raises(StrainwiseError, match="several values for its scale_factor"):
        io.read(path, ["pair"])


@pytest.mark.parametrize("version", ["v7", "v7.3"])
@pytest.mark.filterwarnings("ignore:.*(infer_string|mat_to_|MATLAB)")
def test_matlab_tables_timetables_and_other_objects(version, tmp_path, monkeypatch, cli):
    import matio

    timetable = pd.DataFrame(
        {"force": RAMP}, pd.date_range("2024-03-15", periods=100, freq="20ms", name="Time")
    )
    table = pd.DataFrame({"t": RAMP / 10, "x": -RAMP})
    note = np.array([["text"]], np.dtypes.StringDType())
    matio.save_to_mat(tmp_path / "a.mat", {"tt": timetable, "rig": {"log": table, "note": note}}, version)
    (found,) = cli("info", tmp_path / "a.mat", "--json").json
    assert {c["name"]: (c["unit"], c["rate"], c["max"]) for c in found["channels"]} == {
        "tt.force": (None, 50, 99),
        "rig.log.x": (None, 10, 0),
    }
    assert found["skipped"]["rig.note"] == "is a MATLAB string"
    monkeypatch.setitem(sys.modules, "matio", None)
    with pytest.raises(StrainwiseError, match="timetable, which needs the 'matlab' extra"):
        io.read(tmp_path / "a.mat")


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_wav_counts_fractions_of_full_scale(width, tmp_path):
    full = 2 ** (8 * width - 1)
    counts = [value + full * (width == 1) for value in (0, -full, full // 2, full // 4)]
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((2, width, 5120, 0, "NONE", ""))
        file.writeframes(b"".join(count.to_bytes(width, "little", signed=width > 1) for count in counts))
    found = [(c.name, c.rate, c.values.tolist()) for c in io.read(tmp_path / "a.wav").channels]
    assert found == [("channel_1", 5120, [0, 0.5]), ("channel_2", 5120, [-1, 0.25])]
    (tmp_path / "b.wav").write_bytes((tmp_path / "a.wav").read_bytes()[:-12])
    with pytest.raises(StrainwiseError, match="cut short"):
        io.read(tmp_path / "b.wav")


def test_catman_start_and_pause(writers, tmp_path):
    writers["catman.bin"](tmp_path / "a.bin", 1, np.arange(3072) / 200 + 60 * (np.arange(3072) >= 1000))
    recording = io.read(tmp_path / "a.bin")
    assert (recording.start, recording.channels[0].starts) == (
        datetime(2024, 3, 15, 14),
        ((0, 0), (1000, 65)),
    )


def test_imc_agrees_with_imctermite(sample_of, tmp_path):
    from imctermite import imctermite

    # The same bytes as scaled 16-bit integers, 2.5 s after the trigger.
    data = (
        sample_of("imc.raw")
        .read_bytes()
        .replace(b",8,8,64,", b",2,4,16,")
        .replace(b",1,0.0,0.0,", b",1,2.5,0.0,")
    )
    (tmp_path / "a.raw").write_bytes(data.replace(b",0,1.0,0.0,", b",1,0.5,7.0,"))
    ours = io.read(tmp_path / "a.raw")
    for theirs, channel in zip(
        imctermite(bytes(tmp_path / "a.raw")).get_channels(True), ours.channels, strict=True
    ):
        np.testing.assert_array_equal(channel.values, theirs["ydata"])
        np.testing.assert_allclose(ours.origin + channel.times(), theirs["xdata"])
    assert ours.start == datetime(2024, 3, 15, 14, 0, 2, 500_000)


def workbook(path, **sheets):
    import openpyxl

    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_excel_dates_errors_and_several_sheets(tmp_path):
    times = [datetime(2024, 3, 15, 23, 59, 59) + timedelta(seconds=i / 2) for i in range(4)]
    one = [
        ["Test 7"],
        ["Time", "a", "b"],
        *([t, v, 1.125] for t, v in zip(times, [700, "#DIV/0!", 1e-9, 2], strict=True)),
    ]
    two = [["Time", "a"], *([t, 1] for t in times)]
    recording = io.read(workbook(tmp_path / "a.xlsx", one=one, two=two))
    assert (recording.names, recording.rate, recording.start) == (["one/a", "b", "two/a"], 2, times[0])
    np.testing.assert_array_equal(recording["one/a"], [700, np.nan, 1e-9, 2])
    with pytest.raises(StrainwiseError, match=re.escape(f"{tmp_path / 'b.xlsx'}: line 4 has '1.2.5'")):
        io.read(workbook(tmp_path / "b.xlsx", one=[["t", "a"], [0, 1], [1, 2], [2, "1.2.5"], [3, 4]]))


def test_excel_numbers_beside_text_with_decimal_commas(tmp_path):
    path = workbook(tmp_path / "a.xlsx", one=[["t", "a"], [0, "1,5"], [0.5, 1.125], [1, "2,25"], [1.5, -64]])
    assert io.read(path)["a"].tolist() == [1.5, 1.125, 2.25, -64]


def test_excel_with_a_stray_cell_in_the_far_corner(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(StrainwiseError, match="stray cells"):
        io.read(tmp_path / "a.xlsx")


def test_archives_that_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("strainwise.io.formats.archive.FREE_BYTES", 10**6)
    table = b"time,a\n0,1\n1,2\n"
    for name, members in {
        "two.zip": {"a.csv": table, "b.csv": table},
        "bomb.zip": {"a.csv": bytes(10**7)},
    }.items():
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, data in members.items():
                archive.writestr(member, data)
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(bytes(10**7)))
    (tmp_path / "twice.gz").write_bytes(gzip.compress(gzip.compress(table)))
    (tmp_path / "bad.gz").write_bytes(gzip.compress(table + b"2,1.2.5\n3,4\n"))
    told = {"two.zip": "holds 2 recordings", "twice.gz": "holds another archive", "bad.gz": ": line 4"}
    for name, message in (told | dict.fromkeys(["bomb.zip", "bomb.gz"], "unpacks to over")).items():
        with pytest.raises(StrainwiseError, match=f"{re.escape(str(tmp_path / name))} ?{message}"):
            io.read(tmp_path / name)


def test_a_folder_counts_no_run_twice_and_no_stray_file(sample_of, tmp_path):
    def found(**files):
        for name, sample in files.items():
            (tmp_path / name.replace("_", ".")).write_bytes(sample_of(sample).read_bytes())
        return [path.name for path in io.expand(tmp_path)]

    assert found(notes_xlsx="book.xlsx", backup_zip="ni.zip") == ["backup.zip", "notes.xlsx"]
    assert found(a_bin="catman.bin", firmware_bin="float.rsp", b_csv_gz="plain.csv.gz") == [
        "a.bin",
        "b.csv.gz",
    ]
    assert found(a_txt="catman.txt", b_csv="plain.csv") == ["a.txt", "b.csv"]
