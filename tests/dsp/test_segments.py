from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from strainwise import Channel, Recording, StrainwiseError, StrainwiseWarning, io, units
from strainwise.dsp.alignment.segments import align, align_pieces, left_out, split
from strainwise.recording import ChannelSpec

NOISE = np.random.default_rng(0).normal(size=6000)


def one(values, rate=10, unit=None, starts=((0, 0.0),)):
    return Recording((Channel("a", np.asarray(values), rate, unit, starts),))


def spans(events):
    return [(round(event.start, 6), round(event.end, 6), event.label) for event in events]


def pieces_of(recording, shares):
    """Cut every channel at the same shares of its rows."""
    for low, high in zip([0, *shares], [*shares, 1], strict=True):
        channels = []
        for c in recording.channels:
            a, b, times = round(low * len(c.values)), round(high * len(c.values)), np.append(c.times(), 0)
            starts = ((0, times[a]), *((row - a, time) for row, time in c.starts if a < row < b))
            channels.append(replace(c, values=c.values[a:b], starts=starts))
        yield replace(recording, channels=tuple(channels))


def test_aligning_invents_no_data():
    a, b = Channel("a", np.arange(5.0), 1), Channel("b", np.array([10.0, 20.0]), 0.5, starts=((0, 2.0),))
    aligned = align(Recording((a, b)), ["a", "b"])
    np.testing.assert_allclose(aligned["b"], [np.nan, np.nan, 10, 15, 20])
    assert [(segment.time, segment.row, segment.values.shape) for segment in split(aligned)] == [
        (2, 2, (3, 2))
    ]
    assert spans(left_out(aligned)) == [(0, 2, "missing or dead")]


def test_resampling_to_the_same_rate_changes_nothing(tmp_path):
    times = np.cumsum([0] + [0.1] * 19)
    (tmp_path / "a.csv").write_text("time,a\n" + "".join(f"{time},{i}\n" for i, time in enumerate(times)))
    assert align(io.read(tmp_path / "a.csv"), ["a"], 10)["a"].tolist() == list(range(20))


def test_a_rate_within_a_thousandth_is_the_same_and_costs_no_copy():
    recording = one(NOISE.astype(np.float32), 1023.54)
    aligned = align(recording, [ChannelSpec("a", None, 1024)])
    assert aligned.rate == 1023.54
    assert np.shares_memory(aligned["a"], recording["a"])


@pytest.mark.parametrize(("rate", "target"), [(1000, 100), (1024, 100), (120, 100), (30, 100)])
def test_tones_below_the_new_limit_pass_and_those_above_do_not_alias(rate, target):
    def tone(hertz, times):
        return np.sin(2 * np.pi * hertz * times)

    times, kept = np.arange(10 * rate) / rate, 0.39 * min(rate, target)
    values = tone(kept, times) + (tone(0.51 * target, times) if rate > target else 0)
    recording = Recording((Channel("a", values, rate), Channel("clock", np.arange(10.0 * target), target)))
    aligned = align(recording, ["a", "clock"], target).channels[0]
    np.testing.assert_allclose(aligned.values[150:-150], tone(kept, aligned.times())[150:-150], atol=4e-4)


def test_a_ramp_keeps_its_ends():
    np.testing.assert_allclose(
        align(one(np.arange(1001.0), 100), ["a"], 10)["a"], np.arange(0, 1001, 10), atol=1e-6
    )


def test_no_filter_crosses_a_missing_sample_or_a_gap():
    values = np.concatenate([np.zeros(205), [np.nan], np.ones(194), np.full(200, 2.0)])
    aligned = align(one(values, 100, starts=((0, 0.0), (400, 4.02))), ["a"], 10)
    assert [set(segment.values.ravel()) for segment in split(aligned)] == [{0}, {1}, {2}]


def test_a_gap_and_a_step_backwards_start_segments():
    aligned = align(one(np.arange(30.0), starts=((0, 0.0), (10, 5.0), (20, 0.5))), ["a"])
    assert [(segment.row, segment.time, len(segment.values)) for segment in split(aligned)] == [
        (0, 0, 10),
        (10, 5, 10),
        (20, 0.5, 10),
    ]
    assert spans(left_out(aligned)) == [(1, 5, "gap"), (6, 6, "clock runs backwards")]


@pytest.mark.parametrize(
    ("source", "target", "factor"),
    [
        ("KN", "N", 1000),
        ("N/mm²", "MPa", 1),
        ("MPA", "N/mm^2", 1),
        ("mPa", "MPa", 1e-9),
        ("MV", "mV", 1e9),
        ("µm/m", "microstrain", 1),
        ("μm/m", "um/m", 1),
        ("mm/m", "µε", 1000),
        ("g", "m/s²", 9.80665),
        ("ksi", "MPa", 6.894757),
        ("kN·m", "Nm", 1000),
        ("furlong", "furlong", 1),
        ("Nm", "nm", None),
        ("mV", "mV/V", None),
        ("µm/m", "MPa", None),
        ("°F", "°C", None),
    ],
)
def test_units(source, target, factor):
    assert units.factor(source, target) == (factor and pytest.approx(factor, rel=1e-6))


def test_a_spec_converts_or_refuses():
    aligned = align(one(np.float32([1, 2]), unit="kN"), [ChannelSpec("a", "N", 10)]).channels[0]
    assert (aligned.values.tolist(), aligned.unit, aligned.values.dtype) == ([1000, 2000], "N", np.float32)
    with pytest.raises(StrainwiseError, match="'a' is in mm, which cannot be converted to N"):
        align(one([1.0], unit="mm"), [ChannelSpec("a", "N", 10)])
    with pytest.raises(StrainwiseError, match="sampled at 10 Hz, but 20 Hz is needed"):
        align(one([1.0]), [ChannelSpec("a", None, 20)])
    assert align(one(NOISE), [ChannelSpec("a", None, 5)]).rate == 5


@pytest.mark.parametrize(("found", "wanted"), [("kN", None), (None, "kN")])
def test_a_unit_on_one_side_only_is_said(found, wanted):
    with pytest.warns(StrainwiseWarning, match="kN"):
        assert align(one([1.0], unit=found), [ChannelSpec("a", wanted, 10)])["a"].tolist() == [1]


def test_a_stuck_gauge_is_left_out_with_its_leap():
    recording = one(np.concatenate([NOISE[:100], np.full(600, 5000.0), NOISE[:100]]))
    aligned = align(recording, ["a"])
    assert spans(left_out(aligned)) == [(10, 70, "missing or dead")]
    assert not len(left_out(align(recording, ["a"], keep_flat=["a"])))
    assert split(align(one(np.zeros(600)), ["a"])) == []


@pytest.mark.parametrize("way", [np.linspace(0, 100, 50), np.zeros(50)], ids=["ramp", "step"])
def test_a_peak_that_is_held_for_hours_still_counts(way):
    values = align(one(np.concatenate([way, np.full(20_000, 100.0), way[::-1]])), ["a"])["a"]
    assert (np.nanmax(values), np.isnan(values[500])) == (100, True)


@pytest.mark.parametrize(("length", "rate"), [(499, 1), (2900, 100)])
def test_a_short_plateau_is_load(length, rate):
    assert len(split(align(one(np.concatenate([NOISE, np.zeros(length), NOISE]), rate), ["a"]))) == 1


@given(
    st.lists(st.floats(0, 1), max_size=6).map(sorted),
    st.sampled_from([None, 7.0]),
    st.sampled_from([["a"], ["a", "twin"], ["slow", "a"]]),
    st.integers(0, 5000),
    st.sampled_from([300.05, 330.0, 1.0]),
)
def test_the_cuts_do_not_matter(shares, rate, names, stuck, resumed):
    values = NOISE.copy()
    values[stuck : stuck + 520], values[4000] = 50.0, np.nan
    a = Channel("a", values, 10, starts=((0, 0.0), (3000, resumed)))
    slow = Channel("slow", NOISE[:1700], 3, starts=((0, 0.7), (1000, 340.0)))
    recording = Recording((a, replace(a, name="twin", values=NOISE), slow))
    whole, parts = (
        align(recording, names, rate),
        list(align_pieces(pieces_of(recording, shares), names, rate)),
    )
    for name in names:
        np.testing.assert_allclose(np.concatenate([part[name] for part in parts]), whole[name], atol=1e-7)
        np.testing.assert_allclose(
            np.concatenate([p.channel(name).times() for p in parts]), whole.channel(name).times()
        )


def test_hours_of_one_value_pass_through_in_bounded_pieces():
    pieces = (one(np.zeros(1000), starts=((0, 100.0 * i),)) for i in range(200))
    aligned = [piece["a"] for piece in align_pieces(pieces, ["a"])]
    assert max(map(len, aligned)) < 25_000
    assert np.isnan(np.concatenate(aligned)).sum() == 200_000
