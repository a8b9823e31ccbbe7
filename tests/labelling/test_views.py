import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strainwise as sw
from strainwise.labelling.views import Picture, Trace, check_clock

NOISE = np.random.default_rng(0).standard_normal(200_000)
TRACE = Trace(sw.Channel("a", NOISE, 1000.0))


@given(st.integers(0, 199_000), st.integers(2, 200_000), st.integers(10, 1500))
def test_a_line_keeps_the_peaks_of_any_view_within_its_pixels(first, length, pixels):
    start, end = (first - 0.5) / 1000, (first + length - 0.5) / 1000
    times, values = TRACE.line(start, end, pixels)
    inside, whole = values[(times > start) & (times < end)], NOISE[first : first + length]
    assert (inside.min(), inside.max()) == (whole.min(), whole.max())
    assert np.array_equal(values, NOISE[np.round(times * 1000).astype(int)])
    assert len(times) <= 2 * pixels + 2


@pytest.mark.parametrize("pixels", [100, 4000])
def test_a_gap_breaks_the_line_and_blanks_the_picture(pixels):
    channel = sw.Channel("a", NOISE, 1000.0, starts=((0, 0.0), (100_000, 300.0)))
    times, values = Trace(channel).line(0, 400, pixels)
    assert np.isnan(values[times < 200][-1])
    assert np.isnan(values).sum() == 1
    image = Picture(channel).image(0, 400, pixels)
    assert not image[:, int(0.26 * pixels) : int(0.74 * pixels)].any()
    assert image[:, int(0.76 * pixels) :].any(axis=0).all()


@pytest.mark.parametrize("view", [(0, 200), (100, 140), (119, 123), (120, 120.9)])
def test_the_picture_shows_a_brief_tone_at_its_time_and_frequency(view):
    time = np.arange(len(NOISE)) / 1000
    tone = np.sin(2 * np.pi * 125 * time) * np.exp(-(((time - 120.5) / 0.2) ** 2))
    picture = Picture(sw.Channel("a", 900 + 0.01 * NOISE + tone, 1000.0))
    image = picture.image(*view, 400)
    row = image.max(axis=1).argmax()
    low, high = np.linspace(*picture.band, len(image) + 1)[row : row + 2]
    assert low < 125 < high
    middle = np.flatnonzero(image[row] > 0.9 * image[row].max()).mean() + 0.5
    assert middle == pytest.approx(400 * (120.5 - view[0]) / (view[1] - view[0]), abs=2)


@pytest.mark.parametrize("values", [np.zeros(500), np.full(500, np.nan), np.ones(1)])
def test_channels_without_signal_are_shown_blank(values):
    channel = sw.Channel("a", values, 100.0)
    assert not Picture(channel).image(0, 5, 50).any()
    assert len(Trace(channel).line(0, 5, 50)[0])
    assert not sw.passages(sw.Recording((channel,)))


def test_a_clock_that_runs_backwards_is_refused():
    with pytest.raises(sw.StrainwiseError, match="backwards"):
        check_clock(sw.Channel("a", NOISE[:200], 10.0, starts=((0, 0.0), (100, 5.0))), "run.csv")


def test_activity_proposes_each_passage_and_nothing_else(recording, passages):
    found = [(event.start, event.end) for event in sw.passages(sw.read(recording))]
    assert np.array(found) == pytest.approx(np.array([row[:2] for row in passages]), abs=0.15)
