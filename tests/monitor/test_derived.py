"""Hot spots and models on derived channels."""

import numpy as np
import pytest

import strainwise as sw
from strainwise.simulate import bridge

HOT = "hot = 1.5 * a - 0.5 * b"


@pytest.fixture
def gauges(signal):
    noise = np.random.default_rng(1).normal(size=(2, len(signal)))
    return {"a": signal + noise[0], "b": 0.7 * signal + noise[1]}


@pytest.mark.parametrize("formula", [HOT, "hot = highpass(1.5 * a - 0.5 * b, 0.02)"])
@pytest.mark.parametrize("cuts", [[], [700, 9000, 9100, 20_000]])
def test_a_derived_hot_spot_whatever_the_files(archive, gauges, exactly, formula, cuts):
    gauges["b"][5000], gauges["a"][9003] = -9999, 4000
    archive.describe(f"derive = ['{formula}']", channel="hot").cut(gauges, cuts)
    with pytest.warns(sw.StrainwiseWarning, match="marker"):
        hot = sw.prepare(sw.Recording.from_arrays(gauges, 20), formula)["hot"]
    assert archive.damage() == pytest.approx(exactly(hot).expected, rel=1e-9)
    assert archive.run().booked == 0


def test_a_changed_formula_books_anew(archive, gauges, exactly):
    archive.describe(f"derive = ['{HOT}']", channel="hot").cut(gauges, [9000])
    assert archive.damage() == exactly(1.5 * gauges["a"] - 0.5 * gauges["b"])
    archive.describe("derive = ['mean = (a + b) / 2', 'hot = 2 * mean']", channel="hot")
    assert archive.damage() == exactly(gauges["a"] + gauges["b"])


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("hot = a +", "missing at the end"),
        ("hot [kN] = a - b", "does not convert"),
        ("hot = critical_plane(a, b, a, 210 [GPa], 0.3)", "normal_stress"),
    ],
)
def test_a_wrong_formula_stops_the_run(archive, gauges, formula, words):
    archive.describe(f"derive = ['{formula}']", channel="hot").put(gauges)
    with pytest.raises(sw.StrainwiseError, match=words):
        archive.run()


def test_a_dead_source_raises_an_alarm_under_its_own_name(archive, gauges):
    gauges["b"][6000:] = 0
    archive.describe(f"derive = ['{HOT}']", channel="hot").cut(gauges, [9000])
    assert [alarm.gauges for alarm in archive.run().alarms] == [("b",)]


@pytest.mark.slow
def test_a_sensor_derives_its_inputs_whatever_the_files(archives, tmp_path):
    training = sw.prepare(bridge.traffic(600, seed=1)[0], "deck = highpass(deck_a + deck_b, 0.05)")
    sensor = sw.VirtualSensor.fit(training, ["deck", "girder"], ["weld"], method="frf", band=(0.1, 50))
    sensor.save(tmp_path / "m.model")
    run = bridge.traffic(600, seed=2)[0].select(["girder", "deck_a", "deck_b"])
    curve = "m=3,range=100,cycles=2e6"
    expected = sw.SNCurve.parse(curve).damage(sw.rainflow(sensor.assess(run)[0]["weld"]))
    for number, cuts in enumerate([[], [20_000, 23_000]]):
        archive = archives(str(number), rate=100).describe(spot=f"sensor = '{tmp_path / 'm.model'}'")
        archive.cut({name: run[name] for name in run}, cuts, unit="µm/m")
        assert archive.damage() == pytest.approx(expected, rel=1e-5)
