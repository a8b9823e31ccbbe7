import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import strainwise as sw
from strainwise.dsp.fir import Delayed, Fir, band_pass
from strainwise.dsp.frf import h1, refined_h1


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def frf_sensor(inputs, outputs, **settings):
    run = sw.Recording.from_arrays(inputs | outputs, 100)
    return sw.VirtualSensor.fit(run, list(inputs), list(outputs), method="frf", **settings)


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_a_delay_has_negative_phase(recipe):
    x = noise(20_000)
    sensor = frf_sensor({"x": x}, {"y": 2 * np.roll(x, 1)}, recipe=recipe)
    frequencies, response = sensor.frequency_response()
    at_10_hz = np.interp(10, frequencies, response[:, 0, 0])
    assert abs(at_10_hz) == pytest.approx(2, rel=0.01)
    assert np.angle(at_10_hz, deg=True) == pytest.approx(-36, abs=0.5)
    assert sensor.coherence.min() > 0.99


def test_h1_and_coherence_match_scipy():
    x = noise(8000)
    y = signal.lfilter([1, 0.5], [1, -0.7], x) + noise(8000, seed=1)
    ours, options = h1([np.column_stack([x, y])], 1, 128, ridge=0), {"nperseg": 128, "detrend": False}
    expected = signal.csd(x, y, **options)[1] / signal.welch(x, **options)[1]
    np.testing.assert_allclose(ours.response[:, 0, 0], expected)
    np.testing.assert_allclose(ours.coherence[:, 0], signal.coherence(x, y, **options)[1])


def test_refined_h1_recovers_a_matrix_of_filters_from_the_used_samples_alone():
    taps, x = noise(12, 2, 3, seed=1), noise(3000, 3)
    x[:, 1] += 2 * x[:, 0]
    y = np.column_stack(
        [sum(np.convolve(x[:, i], taps[:, o, i])[2:3002] for i in range(3)) for o in range(2)]
    )
    used = (np.arange(3000) % 500 > 100) & (np.arange(3000) < 2990)
    y[~used] = 1e3
    found = refined_h1([x], [y + 7], [used], 12, 2, 1e-9)
    np.testing.assert_allclose(found.taps, taps, atol=2e-3)
    np.testing.assert_allclose(found.offset, 7, atol=2e-3)


def test_identical_inputs_share_the_response():
    x = noise(10_000)
    _, response = frf_sensor({"a": x, "b": x.copy()}, {"y": 3 * x}).frequency_response()
    np.testing.assert_allclose(response, 1.5, atol=0.02)


def test_an_unexcited_band_is_not_amplified():
    x = signal.sosfilt(signal.butter(10, 0.2, output="sos"), noise(20_000))
    frequencies, response = frf_sensor({"x": x}, {"y": x + 0.1 * noise(20_000, seed=1)}).frequency_response()
    assert np.abs(response).max() < 1.5
    np.testing.assert_allclose(response[frequencies < 8], 1, atol=0.05)


def test_it_looks_ahead_only_where_that_helps():
    x = noise(10_000)
    late = np.roll(x, 3)
    assert frf_sensor({"x": x}, {"y": late + 0.1 * noise(10_000, seed=1)}).latency == 0
    inverse = frf_sensor({"late": late}, {"x": x})
    assert inverse.latency >= 0.03
    assert inverse.validation.nrmse < 0.01


@given(length=st.integers(1, 300), rows=st.integers(2, 3000), cut=st.floats(0, 1))
def test_a_filter_in_chunks_matches_scipy(length, rows, cut):
    taps, x, at = noise(length, 2, 1), noise(rows, 1, seed=1), 1 + int(cut * (rows - 2))
    line = Delayed(Fir(taps))
    got = np.concatenate([line.push(x[:at]), line.push(x[at:])])
    expected = signal.lfilter(taps[:, 1, 0], 1, x[:, 0] - x[0]) + x[0] * taps[:, 1].sum()
    np.testing.assert_allclose(got[:, 1], expected, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("low", "high"), [(0.01, 0.2), (0, 0.1), (0.003, 0.5), (0.2, 0.21), (0.1, 0.45)])
def test_the_band_filter_keeps_its_band(low, high):
    frequencies = np.linspace(0, 0.5, 4001)
    response = band_pass(low, high).response(frequencies)
    np.testing.assert_allclose(response[(frequencies >= low) & (frequencies <= high)], 1, atol=0.004)
    np.testing.assert_allclose(response[(frequencies < low / 3) | (frequencies > 1.25 * high)], 0, atol=0.004)
