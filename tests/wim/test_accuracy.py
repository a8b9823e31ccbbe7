import json
from dataclasses import replace

import numpy as np
import pytest

import strainwise as sw
from strainwise.simulate.weighing import Bridge, Crossing

pytestmark = pytest.mark.slow


def rough(vehicles):
    random = np.random.default_rng(0)
    return [
        replace(
            v, start=v.start - random.uniform(-0.2, 0.4), end=v.end + random.uniform(-0.2, 0.4), speed=None
        )
        for v in vehicles
    ]


def triangles(name, speed, spacings, loads, rate=300):
    """A textbook beam of 12 m with a gauge at mid-span and detectors at 4 and 8 m."""
    time = np.arange(round(rate * (4 + 30 / speed))) / rate
    places = speed * (time[:, None] - 2) - np.cumsum([0, *spacings])
    lines = {"mid": (6, 6), "a": (4, 0.8), "b": (8, 0.8)}
    arrays = {n: 40 + np.maximum(1 - abs(places - at) / half, 0) @ loads for n, (at, half) in lines.items()}
    known = sw.Event(
        name, 2.0, 2 + (sum(spacings) + 12) / speed, lane="x", axle_loads=loads, spacings=spacings
    )
    return sw.Recording.from_arrays(arrays, rate, name=name), known


def test_a_textbook_beam_gives_back_its_line_and_any_loads():
    runs = [triangles(f"run{v}", v, (4.1, 1.3), (60.0, 95.0, 80.0)) for v in (11, 17)]
    runs.append(triangles("long", 23, (3.6, 5.9), (70.0, 110.0, 90.0)))
    model = sw.Weigher.fit([r for r, _ in runs], [k for _, k in runs], ["mid"], ["x:a,b,4"])
    line = model.plot().data[0]
    assert line.y == pytest.approx(np.maximum(1 - abs(line.x - 2) / 6, 0), abs=0.025)
    loads, spacings = (55.0, 120.0, 70.0, 85.0, 62.0), (3.3, 6.4, 1.4, 1.25)
    (vehicle,) = model.predict(triangles("new", 19.5, spacings, loads)[0])
    assert (vehicle.label, vehicle.lane) == ("1+1+3", "x")
    assert (vehicle.speed, vehicle.weight) == pytest.approx((70.2, 392), rel=0.01)
    assert vehicle.axle_loads == pytest.approx(loads, rel=0.03)
    assert vehicle.spacings == pytest.approx(spacings, abs=0.05)


def test_two_lanes_of_traffic(model, traffic):
    scores = model.evaluate(*traffic, heavier_than=0).as_dict()
    assert scores["missed"] + scores["extra"] <= 1
    scores = model.evaluate(*traffic).as_dict()
    assert (scores["within_5_percent"], scores["right_axles"], scores["doubtful"]) == (1, 1, 0)
    assert abs(scores["gross_weight"]["bias"]) < 0.01
    assert scores["single_axles"]["scatter"] < 0.05
    assert scores["speed"]["within_95"] < 0.01


@pytest.mark.filterwarnings("ignore::strainwise.StrainwiseWarning")  # Lorries pass in the other lane too.
def test_a_triggered_slab_in_raw_volts_with_blurred_detectors():
    slab = Bridge.random(31, slab=True)
    files, known = slab.triggered(8, seed=1)
    model = sw.Weigher.fit(files, rough(known), slab.gauges, slab.lanes[:1])
    scores = model.evaluate(*slab.triggered(25, seed=2))
    assert np.median([abs(w / k - 1) for k, w in scores.compared("gross_weight")]) < 0.025
    assert scores.as_dict()["right_axles"] >= 0.88
    assert max(abs(w / k - 1) for k, w in scores.compared("gross_weight_sound")) < 0.1


LORRY = Crossing("lorry", 0, 10.0, 21.0, (4.2, 1.35), (65.0, 100.0, 80.0))
LONG = Crossing("articulated", 0, 10.0, 21.0, (3.7, 5.7, 1.31, 1.31), (70.0, 110.0, 75.0, 75.0, 75.0))
CAR = Crossing("car", 0, 10.0, 21.0, (2.6,), (9.0, 8.0))


@pytest.mark.parametrize(
    "crossings",
    [
        [LONG, replace(LORRY, lane=1, time=10.1)],
        [LORRY, replace(LONG, time=10.75)],
        [LORRY, replace(CAR, time=10.7)],
        [replace(LONG, speed=3.0)],
        [replace(LONG, acceleration=-2.5)],
        [replace(LONG, spacings=(3.7, 7.5, 1.31, 1.31), loads=(50.0, 28.0, 12.0, 12.0, 12.0))],
        [replace(LONG, spacings=(3.3, 1.35, 11.0, 1.36, 1.36, 1.36), loads=(75.0, *[115.0] * 6))],
    ],
    ids=["side by side", "10 m behind", "a car behind", "slow", "braking", "empty", "low loader"],
)
def test_hard_traffic(bridge, model, crossings):
    recording, truth = bridge.record(crossings, 30)
    found = model.predict(recording)
    assert [(v.lane, len(v.axle_loads)) for v in found] == [(v.lane, len(v.axle_loads)) for v in truth]
    assert [v.weight for v in found] == pytest.approx([v.weight for v in truth], rel=0.04, abs=3)


def test_the_public_two_lane_bridge(shared_data):
    folder = shared_data / "weighing" / "two_lane_bridge"
    task = json.loads((folder / "task.json").read_text())
    model = sw.Weigher.fit(folder / "calibration", folder / "calibration_labels.csv", **task)
    scores = model.evaluate(folder / "train" / "train1.parquet", folder / "train_labels.csv").as_dict()
    assert min(scores["within_5_percent"], scores["right_axles"]) > 0.97
