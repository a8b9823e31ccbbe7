import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from strainwise import Channel, Recording
from strainwise.dsp.screening.quality import survey
from strainwise.simulate import bridge

RNG = np.random.default_rng(0)
TIMES = np.arange(200_000) / 100
WAVE = 100 * np.sin(2 * np.pi * 0.731 * TIMES) + RNG.normal(size=len(TIMES))


def look(values, rate=100):
    return survey(Recording.from_arrays({"a": values}, rate))[0]


def spans(quality):
    return [(event.label, round(event.start * 100), round(event.end * 100)) for event in quality.spans]


def flawed():
    values = WAVE.copy()
    values[1000:1010] = np.nan
    values[5000], values[6000:6002] = 900, -700
    values[9000:9200] = values[9000]
    values[20_000:20_005] = -999
    values[60_000:140_000] = 3000
    return values


@pytest.mark.parametrize(
    "values",
    [WAVE, RNG.normal(size=200_000), np.round(20 * np.sin(TIMES * 2)), np.round(RNG.normal(0, 0.4, 9000))],
    ids=["wave", "noise", "rounded peaks", "last digit"],
)
def test_sound_signals_are_not_flagged(values):
    assert spans(look(values)) == []


def test_each_flaw_is_found_where_it_is():
    quality = look(flawed())
    assert spans(quality) == [
        ("missing", 1000, 1010),
        ("spike", 5000, 5001),
        ("spike", 6000, 6002),
        ("flat", 9000, 9200),
        ("marker", 20_000, 20_005),
        ("dead", 60_000, 140_000),
    ]
    assert (quality.samples, quality.missing, quality.min, quality.max) == (200_000, 10, -999, 3000)
    assert quality.mean == pytest.approx(np.nanmean(flawed()))


@pytest.mark.parametrize("length", [10, 40, 128])
def test_a_corrupt_packet_is_left_out(length):
    values = WAVE[:5000].copy()
    values[2000 : 2000 + length] = np.random.default_rng(length).uniform(-32_000, 32_000, length)
    assert spans(look(values)) == [("spike", 2000, 2000 + length)]


@given(
    st.sampled_from(["ringing", "half sine", "sine", "square"]),
    st.floats(4.5, 60),
    st.floats(0.01, 0.4),
    st.floats(1.5, 5),
)
def test_a_real_impact_is_no_corrupt_packet(shape, width, damping, exponent):
    phase = (np.arange(1000) + 0.4) / width
    impact = {
        "ringing": np.exp(-4 * np.pi * damping * phase) * np.sin(4 * np.pi * phase),
        "half sine": np.sin(np.pi * phase) * (phase < 1),
        "sine": np.sin(2 * np.pi * phase) * (phase < 1),
        "square": phase < 1,
    }[shape]
    values = np.random.default_rng(0).normal(size=3000) + 10**exponent * np.pad(impact, 1000)
    assert "spike" not in look(values).findings.counts


@pytest.mark.parametrize("order", [0, 1], ids=["strain", "its change"])
def test_axles_on_a_coarse_clock_are_no_corrupt_packet(order):
    deck = bridge.traffic(1800, rate=50, vehicles_per_hour=100)[0]["deck_a"]
    assert spans(look(np.diff(deck, order), 50)) == []


@pytest.mark.parametrize("frozen", [10, 600, 2000])
def test_a_new_zero_is_found_after_the_logger_has_frozen(frozen):
    values = WAVE[:10_000] + 1500 * (np.arange(10_000) >= 5000)
    values[5000 - frozen : 5000] = values[5000 - frozen]
    assert ("step", 5000, 5001) in spans(look(values))


def test_clipping():
    found = look(np.minimum(WAVE, 90)).findings
    assert [*found.counts] == ["clipped"]
    assert 100 * found.seconds["clipped"] == pytest.approx(np.count_nonzero(WAVE >= 90), rel=0.01)


def test_a_value_that_only_looks_like_a_marker():
    assert spans(look(np.round(WAVE * 15))) == []


@pytest.mark.parametrize("size", [999, 65_536, 70_001])
def test_the_cuts_do_not_matter(size):
    values = flawed()
    pieces = (
        Recording((Channel("a", values[i : i + size], 100, starts=((0, i / 100),)),))
        for i in range(0, len(values), size)
    )
    (found,), whole = survey(pieces), look(values)
    assert (spans(found), found.min, found.max) == (spans(whole), whole.min, whole.max)
    assert (found.mean, found.peak_loss) == pytest.approx((whole.mean, whole.peak_loss), rel=1e-3)


def test_noise_on_slow_cycles_is_not_coarse_sampling():
    assert not look(WAVE).coarse
    assert not look(100 * np.sin(TIMES) + RNG.normal(size=len(TIMES))).coarse


@pytest.mark.parametrize(("per_cycle", "coarse"), [(5.3, True), (7.1, True), (12.3, False), (20.3, False)])
def test_coarse_sampling_is_measured(per_cycle, coarse):
    values = np.sin(2 * np.pi * np.arange(20_000) / per_cycle)
    peaks = values[1:-1][(values[1:-1] > values[:-2]) & (values[1:-1] > values[2:])]
    quality = look(values)
    assert quality.coarse == coarse
    assert 0.5 < quality.peak_loss / (1 / peaks.mean() - 1) < 1.1
