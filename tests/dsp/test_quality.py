import numpy as np
import pytest

from strainwise import Channel, Recording
from strainwise.dsp.screening.quality import survey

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
