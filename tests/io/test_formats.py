"""What is particular to each binary format."""

import sys
from datetime import UTC, datetime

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
    with pytest.raises(StrainwiseError, match="--rate"):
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
    with pytest.raises(StrainwiseError, match="--rate"):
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
