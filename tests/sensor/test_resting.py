"""Seasons and new zeros move a gauge's resting level, and are no load."""

from dataclasses import replace

import numpy as np
import pytest

import strainwise as sw
from strainwise.simulate import bridge, systems

pytestmark = pytest.mark.slow
PER_KELVIN = {"girder": -3.0, "deck_a": 2.0, "deck_b": 1.6, "weld": 0.8}


def moved(recording, **by):
    channels = tuple(replace(c, values=c.values + by.get(c.name, 0)) for c in recording.channels)
    return replace(recording, channels=channels)


def season(recording, kelvin):
    return moved(recording, **{name: kelvin * gain for name, gain in PER_KELVIN.items()})


@pytest.fixture(scope="module")
def weld(tmp_path_factory):
    days = [bridge.traffic(600, day)[0] for day in range(3)]
    fitted = sw.VirtualSensor.fit(
        days, bridge.INPUTS, "weld", method="hybrid-input", steps=300, cells=8, layers=1
    )
    fitted.save(path := tmp_path_factory.mktemp("weld") / "weld.model")
    return sw.load(path)


@pytest.fixture(scope="module")
def traffic():
    return bridge.traffic(600, 9, weight=0.9)[0]


@pytest.mark.parametrize("kelvin", [-25, 15, 30])
def test_a_season_is_not_flagged_and_its_thermal_strain_is_predicted(weld, traffic, kelvin):
    result = weld.evaluate(season(traffic, kelvin))
    assert result.files[0].account.outside_time_share <= weld.assess(traffic)[1].outside_time_share < 0.01
    assert result.scores.channels[0].damage_ratio == pytest.approx(1, abs=0.07)
    assert result.scores.channels[0].rmse < 0.1 * 0.8 * abs(kelvin)


def test_strain_gauges_meet_the_seasons_also_if_training_saw_one_temperature():
    def gauge(seed, level):
        random = np.random.default_rng(seed)
        x = 100 * np.convolve(random.random(60_000) < 0.002, np.hanning(20), "same") + random.normal(
            size=60_000
        )
        return sw.Recording.from_arrays({"x": x + level, "y": 2 * x}, 100, units={"x": "µm/m"})

    sensor = sw.VirtualSensor.fit(gauge(0, 0), "x", "y", method="frf")
    assert sensor.assess(gauge(1, -150))[1].outside_time_share < 0.02


@pytest.mark.parametrize("zero", [{"deck_a": 1500}, {"girder": -300}, {"acceleration": 3}], ids=str)
def test_a_new_zero_changes_neither_damage_nor_flags(weld, traffic, zero):
    before, after = (weld.assess(own)[1] for own in (traffic, moved(traffic, **zero)))
    assert after.damage[0].pseudo_damage == pytest.approx(before.damage[0].pseudo_damage, rel=0.06)
    assert after.outside_time_share < 0.01


def test_heavier_lorries_and_a_slow_load_are_flagged_in_any_season(weld, traffic):
    heavy = bridge.traffic(600, 9, weight=1.6)[0]
    slow = moved(traffic, girder=150 * (1 - np.cos(np.arange(60_000) / 5000)))
    for recording in (heavy, slow):
        assert weld.assess(season(recording, -25))[1].damage[0].outside_share > 0.6


def test_neither_chunks_nor_a_start_under_a_lorry_change_the_prediction(weld, traffic):
    winter = season(traffic, -25)
    x, whole = np.column_stack([winter[name] for name in bridge.INPUTS]), weld.assess(winter)[0]["weld"]
    first = int(winter["girder"][:30_000].argmax())
    stream, settled = weld.stream(), round(weld.settling * weld.rate)
    y = np.concatenate([*map(stream.push, np.array_split(x[first:], 37)), stream.finish()])[:, 0]
    np.testing.assert_allclose(y[settled:], whole[first + settled :], atol=0.02)
    np.testing.assert_allclose(y[500:], whole[first + 500 :], atol=0.03 * np.ptp(whole))


def test_onnx_follows_the_level_as_predict_does(weld, traffic, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    from strainwise.export import export_onnx

    facts, winter = export_onnx(weld, path := tmp_path / "weld.onnx"), season(traffic, -25)
    session, state, rows = onnxruntime.InferenceSession(path), np.zeros(facts["state_size"]), []
    for chunk in np.array_split(np.column_stack([winter[name] for name in bridge.INPUTS]), 20):
        y, state = session.run(["y", "next_state"], {"x": chunk, "state": state})
        rows.append(y[:, 0])
    y = np.concatenate(rows)[facts["latency_samples"] :]
    np.testing.assert_allclose(y, weld.assess(winter)[0]["weld"][: len(y)], atol=0.01)


@pytest.mark.filterwarnings("ignore:The sensor is unfit")
@pytest.mark.parametrize("kind", ["bump stop", "impacts"])
def test_a_preload_on_a_rig_is_flagged(kind):
    system = systems.draw(kind, 1)
    sensor = sw.VirtualSensor.fit(system.train, system.inputs, system.outputs, method="frf")
    preloaded = moved(system.test, x0=-np.ptp(system.train["x0"]))
    assert sensor.assess(preloaded)[1].outside_time_share > 0.95


def test_levels_that_a_rig_holds_between_blows_are_load():
    random = np.random.default_rng(0)
    blows = np.convolve(random.random(120_000) < 0.004, np.hanning(20), "same")
    x = blows + np.repeat(np.arange(12) % 4, 10_000) + 0.01 * random.standard_normal(120_000)
    run = sw.Recording.from_arrays({"x": x, "y": 2 * x}, 100)
    sensor = sw.VirtualSensor.fit(run, "x", "y", method="frf")
    assert sensor.assess(moved(run, x=6))[1].outside_time_share > 0.95


@pytest.mark.parametrize("length", [1, 3])
def test_a_marker_under_a_lorry_costs_its_own_rows_only(weld, traffic, length):
    at, values = int(traffic["deck_a"].argmax()) - 20, {name: traffic[name].copy() for name in bridge.INPUTS}
    values["deck_a"][at : at + length] = -9999
    marked = replace(
        traffic, channels=tuple(replace(traffic.channel(n), values=v) for n, v in values.items())
    )
    whole, found = (weld.assess(own)[0]["weld"] for own in (traffic, marked))
    assert np.flatnonzero(np.isnan(found)).tolist() == [*range(at, at + length)]
    assert np.nanmax(np.abs(found - whole)) < 0.05 * np.ptp(whole)
