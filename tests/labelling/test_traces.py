"""What the viewer draws of a channel."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strainwise as sw
from strainwise.dsp.traces import Trace, thinned
from strainwise.viewer.spectrogram import FsstImage

NOISE = np.random.default_rng(0).standard_normal(200_000)
SLOW = np.interp(np.arange(50_000) * 4 + 0.5, np.arange(len(NOISE)), NOISE)
# Short bursts, as from a triggered logger, with missing samples too.
BURSTS = sw.Channel(
    "a", np.where(NOISE > 3.5, np.nan, NOISE), 1e4, starts=tuple((50 * k, k / 20) for k in range(4000))
)
CHANNELS = [
    sw.Channel("a", NOISE, 1000.0),
    sw.Channel("a", NOISE + 0.01 * np.roll(NOISE, 7), 1000.0),
    sw.Channel("a", SLOW, 250.0, starts=((0, 0.0005),)),
    BURSTS,
]
TRACES, TIMES = [Trace(channel) for channel in CHANNELS], [channel.times() for channel in CHANNELS]
VIEWS = given(st.integers(0, 199_000), st.integers(2, 200_000), st.integers(10, 300))


@VIEWS
def test_lines_are_true_samples_and_keep_the_peaks_under_each_pixel(first, length, pixels):
    start, end = (first - 0.437) / 1000, (first + length - 0.437) / 1000
    edges = np.linspace(start, end, pixels + 1)
    for channel, trace, times in zip(CHANNELS, TRACES, TIMES, strict=True):
        (line,) = thinned([trace], start, end, pixels)
        x, y = (array[np.isfinite(line.values)] for array in line[:2])
        assert np.array_equal(y, channel.values[np.searchsorted(times, x - 1e-9)])
        assert len(x) <= 4 * pixels + 6
        for low, high in zip(edges[:-1:7], edges[1::7], strict=True):
            under = channel.values[slice(*np.searchsorted(times, [low + 1e-5, high - 1e-5]))]
            if np.isfinite(under).any():
                drawn = y[(x >= low - 1e-5) & (x <= high)]
                assert drawn.min() <= np.nanmin(under) <= np.nanmax(under) <= drawn.max()


@VIEWS
def test_lines_together_show_no_difference_that_is_not_in_the_data(first, length, pixels):
    start, end = first / 1000, (first + length) / 1000
    one, other = thinned(TRACES[:2], start, end, pixels)
    assert np.array_equal(one.times, other.times)
    assert np.abs(one.values - other.values).max() < 0.05
    # On another clock, each line passes through its true value wherever the other has a peak.
    fast, slow = thinned(TRACES[::2], start, end, pixels)
    peak = fast.times[[np.argmax(np.where((fast.times >= start) & (fast.times < end), fast.values, -np.inf))]]
    assert np.interp(peak, *slow[:2]) == pytest.approx(np.interp(peak, TIMES[2], SLOW))


@pytest.mark.parametrize("pixels", [100, 4000])
def test_a_gap_breaks_the_line_and_blanks_the_image(pixels):
    channel = sw.Channel("a", NOISE, 1000.0, starts=((0, 0.0), (100_000, 300.0)))
    ((times, values, _),) = thinned([Trace(channel)], 0, 400, pixels)
    (gap,) = np.flatnonzero(np.isnan(values))
    assert times[[gap - 1, gap + 1]] == pytest.approx([99.999, 300])
    image = FsstImage(channel).image(0, 400, pixels)
    assert not image[:, int(0.26 * pixels) : int(0.74 * pixels)].any()
    assert image[:, int(0.76 * pixels) :].any(axis=0).all()


def test_a_sample_that_stands_alone_gets_a_dot():
    values = np.where((np.arange(9000) < 3000) | (np.arange(9000) == 6000), NOISE[:9000], np.nan)
    trace = Trace(sw.Channel("a", values, 100.0))
    assert [thinned([trace], 0, end, 100)[0].dots for end in (0.1, 25, 90)] == [True, False, True]
    assert (trace.sample(60.004), trace.sample(60.006)) == (NOISE[6000], None)


@pytest.mark.parametrize("view", [(0, 200), (100, 140), (119, 123), (120, 120.9)])
def test_the_image_shows_a_brief_tone_at_its_time_and_frequency(view):
    time = np.arange(len(NOISE)) / 1000
    tone = np.sin(2 * np.pi * 125 * time) * np.exp(-(((time - 120.5) / 0.2) ** 2))
    picture = FsstImage(sw.Channel("a", 900 + 0.01 * NOISE + tone, 1000.0))
    image = picture.image(*view, 400)
    row = image.max(axis=1).argmax()
    low, high = np.linspace(*picture.band, len(image) + 1)[row : row + 2]
    assert low < 125 < high
    middle = np.flatnonzero(image[row] > 0.9 * image[row].max()).mean() + 0.5
    assert middle == pytest.approx(400 * (120.5 - view[0]) / (view[1] - view[0]), abs=2)


@pytest.mark.parametrize("values", [np.zeros(500), np.full(500, np.nan), np.ones(1)])
def test_channels_without_signal_are_shown_blank(values):
    channel = sw.Channel("a", values, 100.0)
    assert not FsstImage(channel).image(0, 5, 50).any()
    assert not thinned([Trace(channel)], 0, 5, 50)[0].values[1:].any()
    with sw.errors.collected_warnings():
        assert not sw.passages(sw.Recording((channel,)))
