import numpy as np
import pytest

import strainwise as sw
from strainwise.recording import ChannelSpec
from strainwise.sensor.scores import SensorScores
from strainwise.sensor.training.restoration import damage_interval

pytestmark = pytest.mark.slow


def assessed(sensor, x):
    return sensor.assess(sw.Recording.from_arrays({"drive": x}, 100, units={"drive": "mm"}))[1]


def test_familiar_loads_are_not_flagged(sensor, plant):
    assert assessed(sensor, plant(seed=5)["drive"]).outside_time_share < 0.03


def test_a_larger_load_is_flagged_with_its_share_of_the_damage(plant):
    sensor = sw.VirtualSensor.fit(plant(), ["drive"], ["force"], method="frf")
    x = plant(seed=1, level=0.5)["drive"].copy()
    x[5000:6000] *= 8
    account = assessed(sensor, x)
    (span,) = account.outside
    assert (span.label, span.start, span.end) == (
        "amplitude",
        pytest.approx(49, abs=2),
        pytest.approx(61, abs=2),
    )
    assert 0.99 < account.damage[0].outside_share < 1
    assert "leave the training range" in account.cautions()[0]


def test_a_new_frequency_is_flagged_at_a_familiar_amplitude(sensor):
    account = assessed(sensor, np.sin(2 * np.pi * 0.4 * np.arange(3000)))
    assert {span.label for span in account.outside} == {"frequency"}
    assert account.outside_time_share > 0.9


def test_the_interval_covers_nine_new_blocks_in_ten():
    random, block, covered = np.random.default_rng(0), np.array([[0.0], [1.0], [0.0]]), []
    for _ in range(400):
        gains = np.exp(random.normal(0.02, 0.03, 13))
        ((low, high),) = damage_interval([block] * 12, [block * gain for gain in gains[:12]], 5)
        covered.append(low <= gains[12] ** 5 <= high)
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)


def test_scores_of_a_shrunken_sine():
    measured = 5 + np.sin(np.arange(4000) * np.pi / 10)[:, None]
    scores = SensorScores.of(
        [ChannelSpec("y", "N", 1)], [5 + 0.9 * (measured - 5)], [measured], [2 * measured], 5
    )
    (channel,) = scores.channels
    assert channel.rmse == pytest.approx(0.1 / 2**0.5)
    assert (channel.nrmse, channel.peak_error, channel.spectral_error) == pytest.approx((0.1, -0.1, 0.1))
    assert channel.damage_ratio == pytest.approx(0.9**5) == scores.multi_rain_ratio
    assert channel.damage_ratio_unfiltered == pytest.approx(0.45**5) == scores.multi_rain_ratio_unfiltered
