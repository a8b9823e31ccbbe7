"""Inputs that are no use as they were measured, and combinations of inputs that are new."""

import numpy as np
import pytest
from scipy.signal import lfilter

import strainwise as sw


def coloured(seed, count, samples=20_000):
    return lfilter([0.44], [1, -0.9], np.random.default_rng(seed).standard_normal((count, samples)))


def recording(**arrays):
    return sw.Recording.from_arrays(arrays, 100)


def wheel(seed, start=0.0):
    """Drag goes with the square of the speed, and the encoder counts on."""
    speed = 5 + coloured(seed, 1)[0]
    return recording(angle=start + np.cumsum(speed), drag=speed**2)


@pytest.mark.slow
def test_an_encoder_angle_serves_as_well_as_its_speed():
    sensor = sw.VirtualSensor.fit(
        wheel(0), "angle", "drag", method="hybrid-input", steps=300, cells=8, layers=1
    )
    result = sensor.evaluate(wheel(1, start=1e7), skip=1)
    assert result.scores.nrmse < result.frf.nrmse / 3
    assert result.scores.multi_rain_ratio == pytest.approx(1, abs=0.1)
    assert result.files[0].account.outside_time_share < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("cuts", [[], [1], [0, 1, 1, 2, 50]])
def test_a_stream_of_angles_is_causal_and_gives_the_whole_prediction(cuts):
    sensor, run = sw.VirtualSensor.fit(wheel(0), "angle", "drag", method="frf", max_latency=0), wheel(1)
    stream, chunks = sensor.stream(), np.split(run["angle"], cuts)
    rows = [stream.push(chunk) for chunk in chunks]
    assert [*map(len, rows), len(stream.finish())] == [*map(len, chunks), 0]
    np.testing.assert_allclose(np.concatenate(rows)[:, 0], sensor.assess(run)[0]["drag"], atol=1e-3)


@pytest.mark.filterwarnings("ignore:The excitation repeats")
def test_a_rising_input_keeps_its_level_where_the_output_follows_that():
    travel = np.cumsum(np.abs(coloured(0, 1)[0]))
    sensor = sw.VirtualSensor.fit(recording(travel=travel, force=3 * travel), "travel", "force", method="frf")
    np.testing.assert_allclose(
        sensor.assess(recording(travel=travel[9000:]))[0]["force"], 3 * travel[9000:], 1e-2
    )


@pytest.mark.slow
@pytest.mark.parametrize("turns", [True, False])
@pytest.mark.parametrize("gear", [1, 3.7])
def test_the_twist_of_a_shaft_is_found_between_its_angles(turns, gear):
    def shaft(seed, start):
        speed, torque = coloured(seed, 2)
        angle = start + np.cumsum(3 + speed / 2) if turns else 1e3 * speed
        return recording(motor=gear * angle, wheel=angle - 1e-3 * torque, torque=torque)

    sensor = sw.VirtualSensor.fit(shaft(0, 0), ["motor", "wheel"], "torque", method="frf")
    result = sensor.evaluate(shaft(1, 1e7))
    assert result.scores.nrmse < 0.01
    assert result.files[0].account.outside_time_share < 0.05
    holed = shaft(1, 1e7)
    holed = recording(
        motor=holed["motor"],
        wheel=np.where(np.arange(len(holed["wheel"])) % 999 < 990, holed["wheel"], np.nan),
        torque=holed["torque"],
    )
    assert sensor.evaluate(holed).scores.nrmse < 0.02
    np.testing.assert_allclose(sensor.frequency_response()[1][5, 0], [1e3 / gear, -1e3], rtol=0.01)


def flagged(training, service):
    run = recording(a=training[0], b=training[1], y=training[0] + 2 * training[1])
    sensor = sw.VirtualSensor.fit(run, ["a", "b"], "y", method="frf")
    return sensor.assess(recording(a=service[0], b=service[1]))[1]


def test_gauges_that_moved_together_are_flagged_when_they_move_apart():
    together = np.array([[1, 0.1], [1, -0.1]])
    assert flagged(together @ coloured(0, 2), together @ coloured(1, 2)).outside_time_share < 0.05
    account = flagged(together @ coloured(0, 2), 0.7 * together @ coloured(1, 2) * [[1], [-1]])
    assert set(account.outside.counts()) == {"combination"}
    assert account.outside_time_share > 0.9


def test_axes_that_were_loaded_in_turn_are_flagged_when_loaded_at_once():
    first = np.arange(20_000) % 2000 < 1000
    account = flagged(np.tanh(coloured(0, 2)) * [first, ~first], np.tanh(coloured(1, 1)) * [[0.95], [0.95]])
    assert "combination" in account.outside.counts()
    assert account.damage[0].outside_share > 0.5


def test_the_training_inputs_amplitude_rate_and_band_are_stored(tmp_path):
    time = np.arange(30_000) / 100
    sweep = 1 + 2 * np.sin(2 * np.pi * (2 * time + time**2 / 100))  # from 2 to 8 Hz
    sw.VirtualSensor.fit(recording(x=sweep, y=3 * sweep), "x", "y", method="frf").save(tmp_path / "m")
    excitation = sw.load(tmp_path / "m").excitation
    assert (*excitation.lowest, *excitation.highest) == pytest.approx((-1, 3), abs=1e-3)
    assert excitation.fastest == pytest.approx([2 * 2 * np.pi * 8], rel=0.02)
    assert excitation.band(100)[0] == pytest.approx([2, 8], abs=0.3)
