"""Writing, finding files, `info` and `convert`."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import strainwise as sw
from strainwise import Channel, Recording, StrainwiseError, io

VALUES = np.array([1.5, np.nan, -2.25, 1e-9, 4, 5, 6.5, 7])
NAMES = {"force": "kN", "=cmd()": None, "a, b [1]": "µm/m", "gauge (mm)": None, "t": None}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(
    ("start", "origin"),
    [
        (None, 12.5),
        (datetime(2024, 3, 15, 14, 0, 0, 250), 0),
        (datetime(2024, 3, 15, 14, tzinfo=UTC), 0),
        (datetime(2024, 3, 15, 14, tzinfo=UTC), 1710511200),
    ],
)
def test_round_trip_keeps_clock_gaps_names_and_units(suffix, start, origin, tmp_path):
    starts = ((0, 0.0), (5, 10.0))
    channels = tuple(Channel(name, VALUES, 8, unit, starts) for name, unit in NAMES.items())
    io.write(Recording(channels, start=start, origin=origin), tmp_path / f"out{suffix}")
    back = io.read(tmp_path / f"out{suffix}")
    assert (back.start, back.origin, back.rate) == (start, origin, 8)
    assert {channel.name: channel.unit for channel in back.channels} == NAMES
    for channel in back.channels:
        np.testing.assert_array_equal(channel.values, VALUES)
        assert channel.starts == starts


def test_what_we_write_is_plain_for_other_tools(tmp_path):
    recording = replace(Recording.from_arrays({"y": [1, 2, 3], "=x": [4, 5, 6]}, 10), origin=0.1)
    io.write(recording, tmp_path / "out.csv")
    io.write(recording, tmp_path / "out.parquet")
    assert (tmp_path / "out.csv").read_text() == "time,y,'=x\n0.1,1.0,4.0\n0.2,2.0,5.0\n0.3,3.0,6.0\n"
    frame = pd.read_parquet(tmp_path / "out.parquet")
    assert frame.to_dict("list") == {"time": [0.1, 0.2, 0.3], "y": [1, 2, 3], "=x": [4, 5, 6]}


def test_an_input_is_never_overwritten(saved, cli):
    path = saved("time,a\n0,1\n1,2\n")
    with pytest.raises(StrainwiseError, match="also an input"):
        io.write(io.read(path), path)
    assert "also an input" in cli("convert", path, path).err
    assert path.read_text() == "time,a\n0,1\n1,2\n"


def test_a_failure_half_way_leaves_the_old_output(saved, tmp_path):
    def pieces():
        yield from io.read_pieces(saved("time,a\n" + "".join(f"{i},{i}\n" for i in range(3000))), rows=1000)
        raise StrainwiseError("broken")

    (tmp_path / "out.parquet").write_text("old")
    with pytest.raises(StrainwiseError, match="broken"):
        io.write(pieces(), tmp_path / "out.parquet")
    assert (tmp_path / "out.parquet").read_text() == "old"


def test_files_folders_and_patterns(saved, tmp_path):
    for name in ("run10.csv", "run2.CSV", "run[3].csv", "notes.md", ".hidden.csv"):
        saved("time,a\n", name=name)
    saved("file,start,end,label\n", name="labels.csv")
    assert [path.name for path in io.expand([tmp_path])] == ["run2.CSV", "run10.csv", "run[3].csv"]
    found = io.expand([tmp_path / "run[3].csv", f"{tmp_path}/*.csv"])
    assert [path.name for path in found] == ["run[3].csv", "run10.csv"]
    with pytest.raises(StrainwiseError, match="matches no file"):
        io.expand([tmp_path / "*.rsp"])


def test_info(saved, cli):
    path = saved("time,force [kN],dead,note\n0,1,,a\n0.5,,,b\n1,5,,c\n9,3,,d\n")
    (file,) = cli("info", path, "--json").json
    keys = ("name", "unit", "rate", "samples", "missing", "min", "max", "mean", "quality")
    assert [[channel[key] for key in keys] for channel in file["channels"]] == [
        ["force", "kN", 2, 4, 1, 1, 5, 3, {"gap": 1, "missing": 1}],
        ["dead", None, 2, 4, 4, None, None, None, {"gap": 1, "missing": 2}],
    ]
    shown = cli("info", path).out
    assert "gap for 7.5 s (at 1.5 s)" in shown
    assert "Skipped 'note': holds text." in shown


def test_convert_resamples_without_aliasing(tmp_path, cli):
    times = np.arange(4000) / 1000
    slow = np.sin(2 * np.pi * 5 * times)
    io.write(
        Recording.from_arrays({"a": slow + np.sin(2 * np.pi * 90 * times), "b": slow}, 1000),
        tmp_path / "in.csv",
    )
    assert (
        cli("convert", tmp_path / "in.csv", tmp_path / "out.rsp", "--resample", 100, "--channels", "a").code
        == 0
    )
    out = io.read(tmp_path / "out.rsp")
    assert (out.names, out.rate) == (["a"], 100)
    np.testing.assert_allclose(out["a"][40:-40], slow[::10][40:-40], atol=1e-3)
    assert "End it in .csv" in cli("convert", tmp_path / "in.csv", tmp_path / "out.xlsx").err


def test_info_loads_no_heavy_library(sample_of):
    code = (
        "import sys; from strainwise.cli import main\n"
        "try: main(['info', *sys.argv[1:]])\n"
        "finally: print(sorted({'numba', 'pandas', 'scipy', 'torch'} & sys.modules.keys()))"
    )
    files = [sample_of(name) for name in ("plain.csv", "pandas.parquet", "float.rsp")]
    done = subprocess.run([sys.executable, "-X", "utf8", "-c", code, *files], capture_output=True, check=True)
    assert done.stdout.splitlines()[-1] == b"[]"


@pytest.mark.parametrize(("offset", "int16"), [(1e6, False), (1e3, True)])
def test_rpc_tells_when_it_rounds_a_signal_away(offset, int16, tmp_path):
    def save(values):
        sw.write(sw.Recording.from_arrays({"s": values}, 100), tmp_path / "run.rsp", int16=int16)

    with pytest.warns(sw.StrainwiseWarning, match="'s' lies so far from zero"):
        save(offset + np.sin(np.arange(100)))
    save(offset / 100 + np.sin(np.arange(100)))
    save(np.full(100, offset + 0.1))


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        (["sg*"], ["sg1", "sg2", "sg10", "sg[1]"]),
        (["sg2", "sg?", "acc[x]"], ["sg2", "sg1", "acc[x]"]),
        (["sg[1]"], ["sg[1]"]),
        (["sg[1-2]"], ["sg1", "sg2"]),
        (["acc[?]"], ["acc[x]", "acc[y]"]),
    ],
)
def test_wildcards(asked, found, saved):
    path = saved("time,sg1,sg2,sg10,sg[1],acc[x],acc[y]\n0,1,2,3,4,5,6\n1,1,2,3,4,5,6\n")
    assert io.read(path, asked).names == io.match_channels(asked, io.read(path)) == found
    assert io.match_channels("sg?", path, without=["sg1"]) == ["sg2"]
    with pytest.raises(StrainwiseError, match=r"no channel 'weld\*'"):
        io.read(path, [*asked, "weld*"])


@pytest.mark.parametrize("rate", ["1e-6", "0", "-5", "nan"])
def test_an_absurd_rate_is_refused_at_once(rate, sample_of, tmp_path, cli):
    assert "is too low" in cli("convert", sample_of("plain.csv"), tmp_path / "a.csv", "--resample", rate).err


def test_a_wrong_type_is_named(tmp_path):
    for call in (
        lambda: sw.read(5),
        lambda: sw.read_events([]),
        lambda: sw.write(np.ones(3), tmp_path / "a.csv"),
    ):
        with pytest.raises(StrainwiseError, match="not a value of type"):
            call()


def test_a_suffix_that_promises_another_format_is_refused(sample_of, tmp_path, cli):
    run = sample_of("plain.csv")
    for *command, name in (
        ("sensor", "fit", run, "--inputs", "force", "--outputs", "strain", "-o", "m.fmu"),
        ("label", run, "--labels", "x.xlsx"),
        ("fatigue", run, "--channels", "force", "--curve", "m=3,range=100,cycles=2e6", "--report", "x.pdf"),
    ):
        assert "would be misnamed" in cli(*command, tmp_path / name).err
    assert not list(tmp_path.iterdir())
    assert io.spare_recordings(tmp_path / "rig.v2", suffix=".model") == tmp_path / "rig.v2"


@pytest.mark.slow
def test_info_describes_a_model(cli):
    models = sorted((Path(__file__).parents[1] / "stored").rglob("*.model"))
    assert len(models) >= 2
    for path, found in zip(models, cli("info", *models, "--json").json, strict=True):
        assert found["file"] == str(path)
        assert "inputs" in found
        assert repr(sw.load(path)) in cli("info", path).out


@pytest.mark.slow
def test_commands_take_wildcards(sample_of, tmp_path, cli):
    run, model = sample_of("plain.csv"), tmp_path / "a.model"
    counted = cli("fatigue", run, "--channels", "str*", "--curve", "m=3,range=100,cycles=2e6", "--json").json
    assert [channel["name"] for channel in counted["channels"]] == ["strain"]
    assert cli("passages", run, "--channels", "f?rce", "-o", tmp_path / "a.csv").code == 0
    assert (
        cli("sensor", "fit", run, "--inputs", "*", "--outputs", "f*", "--method", "frf", "-o", model).code
        == 0
    )
    sensor = sw.load(model)
    assert [spec.name for spec in (*sensor.inputs, *sensor.outputs)] == ["strain", "force"]
