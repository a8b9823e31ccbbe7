import itertools
import signal
import warnings

import numpy as np
import pytest
from scipy.signal import lfilter

import strainwise as sw
from strainwise.plumbing import progress

QUICK = {"steps": 200, "cells": 8, "layers": 1}


@pytest.mark.slow
def test_a_network_wins_on_a_nonlinear_system(sensor, plant):
    result = sensor.evaluate(plant(seed=1))
    assert sensor.method != "frf"
    assert sensor.method in sensor.reason
    assert {entry.method for entry in sensor.race} == {"frf", "lstm", "hybrid-input"}
    assert result.scores.nrmse < result.frf.nrmse / 4
    assert result.scores.multi_rain_ratio == pytest.approx(1, abs=0.1)
    assert 0.7 < sensor.validation.nrmse / result.scores.nrmse < 2  # It is taken before training ends.


@pytest.mark.slow
def test_the_frf_wins_on_a_noisy_linear_system():
    x, noise = np.random.default_rng(0).standard_normal((2, 10_000))
    run = sw.Recording.from_arrays({"x": x, "y": lfilter([1], [1, -0.8], x) + 0.3 * noise}, 100)
    sensor = sw.VirtualSensor.fit(run, ["x"], ["y"], **QUICK)
    assert sensor.method == "frf"
    assert "No network earned" in sensor.reason


@pytest.mark.slow
def test_a_seed_repeats_a_fit_exactly(plant, tmp_path):
    def stored(seed):
        options = QUICK | {"steps": 30, "method": "hybrid-input", "seed": seed}
        sw.VirtualSensor.fit(plant(), ["drive"], ["force"], **options).save(tmp_path / "model")
        return (tmp_path / "model").read_bytes()

    assert stored(1) == stored(1) != stored(2)


def test_nothing_crosses_the_seam_between_runs():
    """Each short run starts from rest and ends ringing, which a joined fit would blame on the next one."""
    runs = []
    for seed in range(60):
        x = np.pad(np.random.default_rng(seed).standard_normal(130), (20, 0))
        runs.append(sw.Recording.from_arrays({"x": x, "y": lfilter([1], [1, -1.5, 0.8], x)}, 100))
    assert sw.VirtualSensor.fit(runs, ["x"], ["y"], method="frf").validation.nrmse < 0.01


def test_validation_recordings_are_not_learnt_from(plant):
    honest = plant(seed=1)
    shifted = sw.Recording.from_arrays(
        {"drive": honest["drive"], "force": honest["force"] + 100}, 100, units={"drive": "mm", "force": "kN"}
    )
    with pytest.warns(sw.StrainwiseWarning, match="explain little"):
        sensor = sw.VirtualSensor.fit(plant(), ["drive"], ["force"], validate=shifted, method="frf")
    assert sensor.validation.channels[0].rmse == pytest.approx(100, rel=0.01)
    assert sensor.assess(honest)[0]["force"].mean() == pytest.approx(honest["force"].mean(), abs=0.3)


def test_a_band_keeps_drift_out_and_owns_up_to_the_damage_lost():
    time, x = (
        np.arange(20_000) / 100,
        lfilter([1, -1], [1, -0.5], np.random.default_rng(0).normal(size=20_000)),
    )
    run = sw.Recording.from_arrays({"x": x + time / 10, "y": 2 * x + 30 * np.sin(time / 20)}, 100)
    with pytest.warns(sw.StrainwiseWarning, match="band removes 9.%"):
        sensor = sw.VirtualSensor.fit(run, ["x"], ["y"], method="frf", band=(0.5, 50))
    scores = sensor.evaluate(run).scores.channels[0]
    assert scores.nrmse < 0.01
    assert scores.damage_ratio == pytest.approx(1, abs=0.02)
    assert scores.damage_ratio_unfiltered == pytest.approx(1 - sensor.band_loss["y"], rel=0.02)


def press_ctrl_c(monkeypatch, round, times=1):
    """Just before that round of training, which has a progress bar of its own, begins."""
    bar, rounds = progress.bar, itertools.count(1)

    def pressing(label):
        for _ in range(times if next(rounds) == round else 0):
            signal.raise_signal(signal.SIGINT)
        return bar(label)

    monkeypatch.setattr(progress, "bar", pressing)


@pytest.mark.slow
@pytest.mark.parametrize("round", [2, 3, 4])
def test_ctrl_c_gives_the_best_sensor_so_far(plant, monkeypatch, round):
    press_ctrl_c(monkeypatch, round)
    with pytest.warns(sw.StrainwiseWarning, match="interrupted"):
        stopped = sw.VirtualSensor.fit(plant(), ["drive"], ["force"], **QUICK | {"steps": 2000})
    assert stopped.validation.nrmse < stopped.frf_validation.nrmse / 2
    assert stopped.evaluate(plant(seed=1)).scores.nrmse < 3 * stopped.validation.nrmse
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_second_ctrl_c_ends_the_fit_at_once(plant, monkeypatch):
    press_ctrl_c(monkeypatch, 2, times=2)
    with pytest.raises(KeyboardInterrupt):
        sw.VirtualSensor.fit(plant(), ["drive"], ["force"], **QUICK | {"steps": 50})


@pytest.mark.parametrize(
    ("inputs", "settings", "message"),
    [
        (["driv"], {}, "Did you mean 'drive'"),
        (["force"], {}, "named twice"),
        (["drive"], {"cells": 0}, "cells"),
        (["drive"], {"band": (1, 10), "max_latency": 0.1}, "Raise max_latency="),
        (["drive"], {"recipe": "paper", "max_latency": 0}, "always looks ahead"),
        (["drive"], {"band": (5, 2)}, "LOW < HIGH"),
        (["drive"], {"band": (60, 70)}, "half the rate"),
        (["drive"], {"band": (1e-6, 10)}, "too low"),
        (["drive"], {"epochs": 3}, "recipe='paper'"),
        (["drive"], {"device": "abacus"}, "abacus"),
    ],
)
def test_bad_settings_are_named(plant, inputs, settings, message):
    with pytest.raises(sw.StrainwiseError, match=message):
        sw.VirtualSensor.fit(plant(), inputs, ["force"], **settings)


def test_bad_data_are_named(plant):
    with pytest.raises(sw.StrainwiseError, match="Too few"):
        sw.VirtualSensor.fit(plant(samples=50), ["drive"], ["force"])
    with pytest.raises(sw.StrainwiseError, match="also a training recording"):
        sw.VirtualSensor.fit(plant(), ["drive"], ["force"], validate=plant())
    with pytest.raises(sw.StrainwiseError, match="'x' never changes"):
        sw.VirtualSensor.fit(sw.Recording.from_arrays({"x": [1] * 200, "y": range(200)}, 1), ["x"], ["y"])


def test_a_long_dead_time_is_found():
    x = np.random.default_rng(0).standard_normal(40_000)
    run = sw.Recording.from_arrays({"x": x, "y": np.roll(x, 1000)}, 100)
    assert sw.VirtualSensor.fit(run, "x", "y", method="frf").validation.nrmse < 0.01


@pytest.mark.slow
def test_an_output_faster_than_the_inputs_is_judged_with_all_its_damage():
    time = np.arange(20_000) / 200
    x = np.sin(2 * np.pi * time + np.cumsum(np.random.default_rng(0).normal(size=20_000)) / 20)
    y = x + 0.5 * np.sin(2 * np.pi * 60 * time)
    run = sw.Recording((sw.Channel("x", x[::4], 50), sw.Channel("y", y, 200)))
    with warnings.catch_warnings(action="ignore", category=sw.StrainwiseWarning):
        sensor = sw.VirtualSensor.fit(run, "x", "y", method="frf")
    assert sensor.least_squares_validation.channels[0].damage_ratio < 0.2


def test_a_no_value_marker_is_not_learnt_as_load(plant):
    run = plant()
    force = np.where(np.arange(12_000) == 700, -999, run["force"])
    marked = sw.Recording.from_arrays({"x": run["drive"], "y": force}, 100)
    with pytest.warns(sw.StrainwiseWarning, match="'y': no-value marker"):
        sensor = sw.VirtualSensor.fit(marked, "x", "y", method="frf")
    assert sensor.predictor.outputs.deviation[0] == pytest.approx(run["force"].std(), rel=1e-3)


def saturating(seed, samples, noise=0.0):
    x, hiss = np.random.default_rng(seed).standard_normal((2, samples))
    return sw.Recording.from_arrays({"x": x, "y": np.tanh(3 * x) + noise * hiss}, 100)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The sensor is unfit")
def test_a_short_noisy_record_is_not_learnt_by_heart():
    sensor = sw.VirtualSensor.fit(saturating(0, 1000, 0.3), "x", "y", method="lstm", layers=1, steps=600)
    assert "mean of 6 networks" in sensor.reason
    assert sensor.evaluate(saturating(1, 3000), least_squares=True).scores.channels[0].rmse < 0.3 / 2


@pytest.mark.slow
def test_ample_minutes_end_when_the_record_cannot_use_them():
    sensor = sw.VirtualSensor.fit(saturating(0, 300), "x", "y", method="lstm", layers=1, cells=4, minutes=5)
    assert sensor.race[-1].steps < 6000
    assert sensor.validation.nrmse < sensor.frf_validation.nrmse / 4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The sensor is unfit")  # after ten steps
@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_pytorchs_own_lstm_trains_to_the_same_sensor(plant, recipe):
    """Any device but "cpu" takes the path that a GPU does."""
    options = {"method": "hybrid-input", "recipe": recipe, "steps": 10, "cells": 5, "layers": 2}
    ours, theirs = (
        sw.VirtualSensor.fit(plant(), "drive", "force", device=device, **options)
        for device in ("cpu", "cpu:0")
    )
    assert np.ravel(theirs.race[-1].curve) == pytest.approx(np.ravel(ours.race[-1].curve), rel=2e-3)


@pytest.mark.slow
def test_a_very_long_record_is_fitted_on_stretches_that_hold_its_largest_load():
    x = np.random.default_rng(0).standard_normal(2_500_000)
    x[1_700_000:1_701_000] *= 3
    run = sw.Recording.from_arrays({"x": x, "y": 2 * np.roll(x, 1)}, 100)
    sensor = sw.VirtualSensor.fit(run, "x", "y", method="frf")
    assert sensor.validation.nrmse < 1e-3
    assert "amplitude" not in sensor.assess(run)[1].outside.counts()


@pytest.mark.slow
def test_a_run_that_begins_on_a_peak_is_not_taken_to_have_stood_there():
    """A held peak is a load that no vibration gives, and a network may never recover from it."""
    x = np.random.default_rng(0).standard_normal(10_000)
    run = sw.Recording.from_arrays({"x": x, "y": lfilter([0.1], [1, -0.9], x)}, 100)
    sensor = sw.VirtualSensor.fit(run, "x", "y", method="lstm", **QUICK)
    peak = int(x[:9000].argmax())
    assert np.abs(sensor.predictor(x[peak:, None])[:, 0] - run["y"][peak:]).max() < 0.2 * x[peak]
