"""What a user of a notebook tries first on recordings, channels and cycles."""

import inspect
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import strainwise as sw
from strainwise.fatigue import assessment, multi_rain, pseudo_damage
from strainwise.fatigue.assessment import Schedule, assess

X = np.random.default_rng(0).normal(size=100_000)
RUN = sw.Recording.from_arrays(
    {"<b>a": X, "b": 1e4 * X}, 100, units={"<b>a": "µm/m", "b": "kPa"}, start=datetime(2026, 3, 2)
)
CURVE = sw.SNCurve.en1993(71)


@pytest.mark.parametrize(
    "made",
    [
        lambda: RUN,
        lambda: RUN.channels[0],
        lambda: sw.rainflow(RUN.channels[0]),
        lambda: sw.rainflow([]),
        lambda: sw.Events([sw.Event("a.csv", 1, 2, "car")]),
        lambda: sw.rainflow(X).matrix(),
        lambda: sw.rainflow(X).crossings(),
        lambda: sw.rainflow([3, 3]).matrix(),
        lambda: sw.rainflow([3, 3]).crossings(),
        lambda: assess(RUN, curve="m=3,range=1,cycles=1"),
    ],
)
def test_results_are_short_to_show_and_give_frames_dicts_and_figures(made):
    result = made()
    assert len(repr(result)) < 1200
    assert "<table>" in result._repr_html_()
    assert "<b>" not in result._repr_html_()
    assert isinstance(result.to_pandas(), pd.DataFrame | pd.Series)
    assert isinstance(result.as_dict(), dict)
    assert len(result.plot().to_json()) < 300_000


def test_a_plot_keeps_the_peaks_and_breaks_at_a_gap():
    channel = sw.Channel("a", X, 100, starts=((0, 0.0), (60_000, 900.0)))
    (line,) = channel.plot().data
    assert (np.nanmax(line.y), np.nanmin(line.y), np.isnan(line.y).sum()) == (X.max(), X.min(), 1)
    assert line.x[np.nanargmax(line.y)] == channel.times()[X.argmax()] == channel.to_pandas().idxmax()
    assert sw.Channel(**channel.as_dict()).starts == channel.starts


def test_counted_channels_keep_their_unit():
    assert CURVE.damage(sw.rainflow(RUN.channel("b"))) == pytest.approx(CURVE.damage(sw.rainflow(10 * X)))
    with pytest.raises(sw.StrainwiseError, match="needs stress"):
        CURVE.damage(sw.rainflow(RUN.channel("<b>a")))
    assert pseudo_damage(RUN.channels[0]) == pseudo_damage(X)


def test_the_standards_example_as_matrix_and_crossings():
    x = [-2, 1, -3, 5, -1, 3, -4, 4, -2]
    for cycles in (sw.rainflow(x), sw.rainflow(x[:4]) + sw.rainflow(x[4:])):
        rows = cycles.matrix(bins=9).to_pandas()[["range_from", "mean_from", "count"]].to_numpy().tolist()
        halves = [[3, -1], [4, -1], [6, 1], [8, 0], [8, 1], [9, 0]]
        assert rows == sorted([[4, 1, 1], *([*cell, 0.5] for cell in halves)])
        crossings = cycles.crossings(bins=9)
        assert crossings.levels.tolist() == [-3, -2, -1, 0, 1, 2, 3, 4, 5]
        assert crossings.counts.tolist() == [1, 2, 3, 4, 4, 3, 3, 2, 1]


@pytest.mark.parametrize("wrong", [RUN, "12", None, {"a": 1}, [[1], [1, 2]], X * 1j, object()])
@pytest.mark.parametrize("function", [sw.rainflow, pseudo_damage, multi_rain, CURVE.damage])
def test_a_wrong_signal_is_refused(function, wrong):
    with pytest.raises(sw.StrainwiseError):
        function(wrong)


@pytest.mark.parametrize(
    "call",
    [
        lambda: sw.Recording(X),
        lambda: sw.Recording.from_arrays(X, 100),
        lambda: sw.Recording.from_arrays({"a": X}, "100"),
        lambda: sw.Recording.from_arrays({"a": X}, 100, units="kN"),
        lambda: sw.Recording.from_pandas(X, 100),
        lambda: sw.Recording.from_pandas(pd.DataFrame({"a": X}), "fast"),
        lambda: sw.Channel("a", "b", 100),
        lambda: RUN[0],
        lambda: RUN[["b"]],
        lambda: RUN.select(3),
        lambda: RUN.plot(points=None),
        lambda: sw.write(RUN, 3),
        lambda: sw.io.expand(3),
        lambda: sw.rainflow(X) + X,
        lambda: sw.rainflow(X).matrix("8"),
        lambda: sw.rainflow(X).equivalent_range("5"),
        lambda: sw.SNCurve.parse(71),
        lambda: assess(X, ["b"], CURVE),
        lambda: assess(RUN, 3, CURVE),
        lambda: assess(RUN, ["b"], 71),
        lambda: assess(RUN, ["b"]),
        lambda: assess(RUN, ["b"], CURVE, scale="1"),
        lambda: assess(RUN, ["b"], CURVE, mean_stress=510),
        lambda: assess(RUN, ["b"], CURVE, events=3),
        lambda: sw.load(RUN),
        lambda: sw.monitor.summarise({"files": "*.csv"}),
        lambda: sw.write_events(pd.DataFrame({"file": ["a.csv"]}), "never.csv"),
        lambda: Schedule(3),
        lambda: Schedule([RUN]),
        lambda: Schedule([(X, 2)]),
        lambda: Schedule([(RUN, 2.5)]),
    ],
)
def test_a_wrong_type_is_refused(call):
    with pytest.raises(sw.StrainwiseError):
        call()


def test_a_frame_is_not_taken_for_file_names():
    with pytest.raises(sw.StrainwiseError, match="not a value of type DataFrame"):
        sw.passages(RUN.to_pandas())


@pytest.mark.slow
def test_a_channel_a_single_name_and_a_category_as_text_serve_too():
    channel = RUN.channel("b").between(0, 5)
    assert np.array_equal(sw.fsst(channel, 100).values, sw.fsst(channel.values, 100).values)
    assert sw.passages(RUN, "<b>a") == sw.passages(RUN, ["<b>a"])
    assert sw.SNCurve.en1993("71") == sw.SNCurve.en1993(71.0) == CURVE


def test_public_names_show_how_to_use_them():
    names = [getattr(module, name) for module in (sw.fatigue, assessment, sw.io) for name in module.__all__]
    for each in [*names, sw.Recording, sw.Channel, sw.Event, sw.Events]:
        if inspect.isfunction(each) or (inspect.isclass(each) and not issubclass(each, Exception)):
            assert "(" in inspect.getdoc(each).partition("`")[2] + inspect.getdoc(each).partition(">>>")[2], (
                each
            )
