from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

import strainwise as sw
from strainwise.simulate import bridge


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


@pytest.mark.slow
def test_independent_drift_is_kept_out():
    x, drifts = noise(0, 100_000), [np.cumsum(noise(k, 100_000)) / 300 for k in (1, 2)]
    with pytest.warns(sw.StrainwiseWarning, match="each in its own way"):
        sensor = fitted((x + drifts[0], 2 * x + 2 * drifts[1]))
    assert sensor.validation.nrmse < 0.05
    assert sensor.band_loss["y"] < 0.08
    # Six hours in which the input warms up by several times its range.
    x = noise(3, 2_000_000) + 10 * np.sin(np.arange(2_000_000) * 2 * np.pi / 8_640_000)
    predicted, account = sensor.assess(sw.Recording.from_arrays({"x": x}, 100))
    assert np.ptp(predicted["y"].reshape(100, -1).mean(1)) < 0.1
    assert "slow" not in account.outside.counts()


def slow_load():
    x = 2.5 * np.sin(2 * np.pi * np.arange(60_000) / 12_000) + 0.3 * noise(5, 60_000)
    return sw.Recording.from_arrays({"x": x, "y": 20 * x}, 100)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"method": "frf"}, {"method": "hybrid-input", "steps": 100, "cells": 8}],
    ids=["frf", "network"],
)
def test_drift_in_training_does_not_hide_a_slow_load_in_service(settings):
    x = noise(0, 60_000)
    run = sw.Recording.from_arrays({"x": x, "y": 20 * x + np.linspace(-6, 6, len(x))}, 100)
    with pytest.warns(sw.StrainwiseWarning, match="An output drifts"):
        sensor = sw.VirtualSensor.fit(run, "x", "y", **settings)
    assert sensor.evaluate(slow_load()).scores.channels[0].damage_ratio_unfiltered == pytest.approx(
        1, abs=0.03
    )
    assert (sensor.band, sensor.latency) == (None, 0)
    assert sensor.evaluate(run).scores.nrmse < 0.01


def test_a_slow_load_below_the_band_is_flagged_with_its_damage():
    x = noise(0, 60_000)
    run = sw.Recording.from_arrays({"x": x, "y": 20 * x}, 100)
    sensor = sw.VirtualSensor.fit(run, "x", "y", method="frf", band=(0.05, 50))
    result = sensor.evaluate(slow_load())
    assert result.files[0].account.damage[0].outside_share > 0.9
    assert "slow swing" in " ".join(result.cautions())
    assert result.verdict == {"y": "unfit"}
    assert (
        "slow"
        not in sensor.assess(sw.Recording.from_arrays({"x": noise(1, 60_000)}, 100))[1].outside.counts()
    )


def test_a_stored_sensor_of_format_1_flags_a_queue_but_not_traffic():
    sensor = sw.load(Path(__file__).parents[1] / "stored" / "sensor-1.model")
    traffic, _ = bridge.traffic(900, 1)
    assert "slow" not in sensor.assess(traffic)[1].outside.counts()
    queue = 60 * (1 - np.cos(2 * np.pi * np.arange(90_000) / 12_000))
    channels = tuple(replace(c, values=c.values + queue * (c.name == "girder")) for c in traffic.channels)
    assert sensor.assess(replace(traffic, channels=channels))[1].damage[0].outside_share > 0.8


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
