import numpy as np
import pandas as pd
import pytest

import strainwise as sw
from strainwise.io import read_pieces
from strainwise.io.columns.timeline import OneRowError

WAYS = ["frame", "csv", "parquet"]


def through(way, frame, folder, rate=10, **options):
    if way == "frame":
        return sw.Recording.from_pandas(frame, rate)
    getattr(frame, f"to_{way}")(folder / f"run.{way}", **options)
    return sw.read(folder / f"run.{way}", rate=rate)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("rate", [1, 10, 1000, 1024])
def test_dropped_rows_are_a_gap(way, rate, tmp_path):
    frame = pd.DataFrame({"a": np.sin(np.arange(40))}).drop([7, 8, 9])
    run = through(way, frame, tmp_path, rate)
    assert (run.names, run.rate) == (["a"], rate)
    np.testing.assert_allclose(run.channel("a").times(), frame.index / rate)


@pytest.mark.parametrize("way", WAYS)
def test_joined_frames_stay_separate_runs(way, tmp_path):
    one = pd.DataFrame({"a": np.sin(np.arange(20))})
    assert through(way, pd.concat([one, one]), tmp_path).channel("a").starts == ((0, 0), (20, 0))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("index", [np.arange(20.0), np.arange(20), np.delete(np.arange(21), 7)])
def test_row_numbers_give_no_rate(way, index, tmp_path):
    with pytest.raises(sw.StrainwiseError, match="rate="):
        through(way, pd.DataFrame({"a": np.sin(np.arange(20))}, index), tmp_path, None)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("names", [["gauge (A)", "gauge (B)"], ["acc[x]", "acc[y]"]])
def test_letters_that_tell_channels_apart_are_no_units(way, names, tmp_path):
    frame = pd.DataFrame(np.sin(np.arange(15)).reshape(5, 3), columns=[*names, "coil (A)"])
    run = through(way, frame, tmp_path, index=False)
    assert [(c.name, c.unit) for c in run.channels] == [(names[0], None), (names[1], None), ("coil", "A")]


@pytest.mark.parametrize("way", WAYS)
def test_catmans_marker_is_missing_in_any_format(way, tmp_path):
    frame = pd.DataFrame({"a": [0, 5, -1e6, 5, 0], "switched": [0, 0, -1e6, -1e6, 0]})
    with pytest.warns(sw.StrainwiseWarning, match="'a' is catman's mark"):
        run = through(way, frame, tmp_path, index=False)
    np.testing.assert_array_equal(run["a"], [0, 5, np.nan, 5, 0])
    np.testing.assert_array_equal(run["switched"], frame["switched"])


def test_a_piece_of_markers_alone_is_missing_too(tmp_path):
    pd.DataFrame({"a": [0, 5, 2, *[-1e6] * 5]}).to_parquet(tmp_path / "run.parquet")
    with pytest.warns(sw.StrainwiseWarning, match="catman") as told:
        pieces = list(read_pieces(tmp_path / "run.parquet", rate=1, rows=4))
    assert len(told) == 1
    assert np.isnan(pieces[1]["a"]).all()


def test_one_row_is_told_from_other_clock_faults(tmp_path):
    (tmp_path / "run.csv").write_text("time,s\n0,7\n")
    with pytest.raises(OneRowError, match="rate="):
        sw.read(tmp_path / "run.csv")


def test_masked_and_infinite_values_are_missing():
    given = np.ma.array([1, 99, np.inf, 2], mask=[0, 1, 0, 0])
    np.testing.assert_array_equal(sw.Recording.from_arrays({"a": given}, 10)["a"], [1, np.nan, np.nan, 2])
    assert given.data[1] == 99


def test_frames_and_series_serve_as_arrays():
    run = sw.Recording.from_arrays(pd.DataFrame([[1, 2], [3, 4]]), 10)
    assert ("1" in run, "2" in run, run["1"].tolist()) == (True, False, [2, 4])
    assert sw.Recording.from_pandas(pd.Series([1, 3, 2], name="a"), 10).names == ["a"]


@pytest.mark.parametrize("given", [{"arrays": {"a": ["x"]}}, {"arrays": {"a": [1]}, "start": "2024-01-01"}])
def test_wrong_kinds_of_argument_are_refused(given):
    with pytest.raises(sw.StrainwiseError):
        sw.Recording.from_arrays(rate=10, **given)
