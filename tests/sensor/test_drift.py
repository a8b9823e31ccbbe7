import numpy as np
import pytest
from scipy.signal import lfilter

import strainwise as sw


def fitted(*pairs):
    runs = [sw.Recording.from_arrays({"x": x, "y": y}, 100) for x, y in pairs]
    return sw.VirtualSensor.fit(runs, ["x"], ["y"], method="frf")


def noise(seed, samples=3000):
    return np.random.default_rng(seed).standard_normal(samples)


def test_gauges_rezeroed_between_runs_do_not_bend_the_sensor():
    with pytest.warns(sw.StrainwiseWarning, match="drifts"):
        sensor = fitted(*((noise(k), 2 * noise(k) + zero) for k, zero in enumerate((10, 15, 5))))
    frequencies, response = sensor.frequency_response()
    np.testing.assert_allclose(response[frequencies > 1], 2, atol=0.01)
    assert sensor.assess(sw.Recording.from_arrays({"x": noise(9)}, 100))[0]["y"].mean() == pytest.approx(
        10, 0.02
    )


def test_independent_drift_is_kept_out():
    x, drifts = noise(0, 100_000), [np.cumsum(noise(k, 100_000)) / 300 for k in (1, 2)]
    with pytest.warns(sw.StrainwiseWarning, match="drifts"):
        sensor = fitted((x + drifts[0], 2 * x + 2 * drifts[1]))
    assert sensor.validation.nrmse < 0.05
    assert sensor.band_loss["y"] < 0.08


def test_operating_points_are_no_drift():
    sensor = fitted(
        *((noise(k) + mean, 2 * np.roll(noise(k), 1) + 2 * mean) for k, mean in enumerate((50, -50)))
    )
    assert sensor.band is None
    np.testing.assert_allclose(np.abs(sensor.frequency_response()[1]), 2, atol=0.05)


def test_a_mean_that_follows_the_load_level_is_no_drift():
    inputs = [level * noise(k, 6000) for k, level in enumerate((1, 2, 3, 1.5))]
    assert fitted(*((x, x + 0.1 * x**2) for x in inputs)).band is None


def test_a_slow_response_is_no_drift():
    x = noise(0, 60_000)
    assert fitted((x, lfilter([1], [1, -0.999], x))).band is None
