import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strainwise as sw
from strainwise.dsp.fsst import fsst_blocks

RATE = 200.0
TIME = np.arange(2000) / RATE
INSIDE = slice(200, -200)


def noise(length, seed=0):
    return np.random.default_rng(seed).standard_normal(length)


@pytest.mark.parametrize(("window", "hop"), [(128, 1), (256, 7), (101, 3)])
def test_ridges_lie_within_a_bin_of_the_tones_and_show_their_amplitudes(window, hop):
    signal = np.sin(2 * np.pi * 4 * TIME) + 0.5 * np.sin(2 * np.pi * 25 * TIME)
    values, frequencies, times = sw.fsst(signal, RATE, window=window, hop=hop)
    assert values.shape == (len(frequencies), len(times))
    np.testing.assert_allclose(times, TIME[::hop])
    inside = np.abs(values[:, (times > 1) & (times < 9)])
    for tone, amplitude, near in [(4, 1.0, frequencies < 15), (25, 0.5, frequencies >= 15)]:
        assert np.abs(frequencies[near][inside[near].argmax(axis=0)] - tone).max() <= RATE / window
        assert np.median(inside[near].max(axis=0)) == pytest.approx(amplitude, rel=0.15)


def test_a_tone_is_squeezed_into_one_bin_with_its_phase():
    values, frequencies, _ = sw.fsst(3 * np.cos(2 * np.pi * 40.3 * TIME), RATE)
    ridge = np.abs(frequencies - 40.3).argmin()
    np.testing.assert_allclose(values[ridge, INSIDE], 3 * np.exp(2j * np.pi * 40.3 * TIME[INSIDE]), atol=5e-3)


def test_the_ridge_follows_a_chirp():
    values, frequencies, times = sw.fsst(np.cos(2 * np.pi * (10 * TIME + 3 * TIME**2)), RATE)
    ridge = frequencies[np.abs(values).argmax(axis=0)]
    assert np.abs(ridge - (10 + 6 * times))[INSIDE].max() < 0.6 * RATE / 128


@given(st.integers(1, 300), st.integers(4, 70), st.integers(1, 9))
def test_summing_over_frequency_gives_the_signal_back(length, window, hop):
    signal = 5 + noise(length)
    np.testing.assert_allclose(
        sw.fsst(signal, RATE, window, hop).values.real.sum(0), signal[::hop], atol=1e-4
    )


@given(st.integers(1, 300), st.integers(4, 70), st.integers(1, 90), st.integers(1, 50))
def test_the_block_size_never_changes_the_result(length, window, hop, block):
    whole = sw.fsst(noise(length), RATE, window, hop)
    blocks = list(fsst_blocks(noise(length), RATE, window, hop, block=block))
    np.testing.assert_allclose(np.hstack([b.values for b in blocks]), whole.values, atol=1e-6)
    np.testing.assert_array_equal(np.hstack([b.times for b in blocks]), whole.times)


def test_threads_give_the_same_result(monkeypatch):
    results = []
    for threads in (1, 3):
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        results.append(sw.fsst(noise(20_000), RATE).values)
    np.testing.assert_array_equal(*results)


def test_a_band_is_a_slice_of_the_whole():
    whole, band = sw.fsst(noise(500), RATE), sw.fsst(noise(500), RATE, band=(10, 25))
    kept = (whole.frequencies >= 10) & (whole.frequencies <= 25)
    np.testing.assert_array_equal(band.frequencies, whole.frequencies[kept])
    np.testing.assert_array_equal(band.values, whole.values[kept])


def test_a_missing_value_blanks_just_the_columns_that_see_it():
    signal = noise(200)
    signal[100] = np.nan
    blank = np.isnan(sw.fsst(signal, RATE, window=32).values)
    assert list(np.flatnonzero(blank.all(axis=0))) == list(np.flatnonzero(blank.any(axis=0)))
    assert list(np.flatnonzero(blank.all(axis=0))) == list(range(85, 117))


def test_silence_stays_zero():
    assert not sw.fsst(np.zeros(300), RATE).values.any()


@pytest.mark.slow
def test_agrees_with_ssqueezepy():
    from scipy.signal import get_window

    signal = np.cos(2 * np.pi * (20 * TIME + 2 * TIME**2)) + 0.5 * np.sin(2 * np.pi * 81 * TIME)
    signal += 0.05 * noise(len(TIME))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        peer = pytest.importorskip("ssqueezepy")
        theirs, _, frequencies, _ = peer.ssq_stft(signal, get_window(("kaiser", 10), 128), n_fft=128, fs=RATE)
    ours = sw.fsst(signal, RATE)
    np.testing.assert_allclose(ours.frequencies, frequencies, rtol=1e-6)
    # Theirs is scaled by the width of a bin, ours to the amplitude. A few may round the other way.
    theirs = theirs * 2 / RATE
    assert np.abs(ours.values - theirs)[1:-1].sum() < 0.01 * np.abs(theirs).sum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"array": []}, "one column"),
        ({"array": np.zeros((9, 2))}, "one column"),
        ({"array": [1j, 2]}, "real numbers"),
        ({"rate": 0}, "rate"),
        ({"window": 2}, "window"),
        ({"window": 12.5}, "whole number"),
        ({"hop": 0}, "hop"),
        ({"band": (30, 20)}, "No frequency"),
        ({"band": (150, 190)}, "No frequency"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(sw.StrainwiseError, match=message):
        sw.fsst(**{"array": noise(50), "rate": RATE, **arguments})
