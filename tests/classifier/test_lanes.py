from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import strainwise as sw
from strainwise.events import LABELLED
from strainwise.simulate import bridge

pytestmark = pytest.mark.slow
INPUTS = ("deck_d", *bridge.INPUTS, "deck_c")
MIX = dict.fromkeys(bridge.CLASSES, 0) | {"car": 1, "van": 1, "lorry": 1, "articulated": 1}


@pytest.fixture(scope="module")
def road():
    return bridge.traffic(400, seed=2, name="a.parquet", vehicles_per_hour=2000, lanes=2, shares=MIX)


@pytest.fixture(scope="module")
def model():
    """No lorry is labelled in the fast lane."""
    recording, labels = bridge.traffic(900, seed=1, vehicles_per_hour=2000, lanes=2, shares=MIX)
    labels = [
        replace(e, label="unknown") if e.lane == "fast" and e.label not in "car van" else e for e in labels
    ]
    return sw.Classifier.fit(recording, labels, INPUTS, features="waveform", layers=1, steps=400)


def test_vehicles_side_by_side_are_each_found_in_their_lane(model, road):
    scores = model.evaluate(*road)
    assert (model.lanes, model.classes) == (("fast", "slow"), ("articulated", "car", "lorry", "van"))
    assert scores.macro_f1 > 0.95
    found = scores.predictions
    assert [e.start for e in found] == sorted(e.start for e in found)
    assert sum(a.lane != b.lane and b.start < a.end for a, b in pairwise(found)) > 15


def test_a_class_of_one_lane_is_found_in_the_other(model):
    shares = dict.fromkeys(bridge.CLASSES, 0) | {"articulated": 1}
    recording, labels = bridge.traffic(300, seed=3, vehicles_per_hour=500, lanes=2, shares=shares, speed=0.9)
    found = [dict(e.other).get("nearest", e.label) for e in model.predict(recording) if e.lane == "fast"]
    assert found.count("articulated") >= 0.9 * sum(e.lane == "fast" for e in labels) > 10


def test_the_right_class_in_the_wrong_lane_is_a_mistake(model, road):
    swapped = [replace(e, lane={"fast": "slow", "slow": "fast"}[e.lane]) for e in road[1]]
    with pytest.warns(sw.StrainwiseWarning, match="look partial"):
        assert model.evaluate(road[0], swapped).macro_f1 < 0.2


def test_a_row_can_say_that_only_one_lane_is_labelled(model, road):
    slow = [*(e for e in road[1] if e.lane == "slow"), sw.Event("a.parquet", 0, 400, LABELLED, lane="slow")]
    assert model.evaluate(road[0], slow).false_alarms <= 1


def test_lanes_pass_through_files_and_the_command(cli, model, road, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m")
    sw.write(road[0], "a.parquet")
    assert cli("classifier", "predict", "m", "a.parquet", "-o", "found.csv").code == 0
    assert sw.read_events("found.csv") == model.predict("a.parquet")


def test_probabilities_are_for_one_lane(model, road):
    with pytest.raises(sw.StrainwiseError, match="lane="):
        model.probabilities(road[0])
    for lane in model.lanes:
        empty = model.probabilities(road[0], lane=lane)["n/a"]
        assert np.mean([empty[round(50 * (e.start + e.end))] for e in road[1] if e.lane == lane]) < 0.1


@pytest.mark.parametrize(
    ("lane", "message"), [(None, "has no lane"), ("Slow", "Spell each lane"), ("slow", "overlaps")]
)
def test_a_doubtful_lane_is_refused(road, lane, message):
    labels = [replace(e, lane=lane) if e.lane == "fast" and e.start > 100 else e for e in road[1]]
    with pytest.raises(sw.StrainwiseError, match=message):
        sw.Classifier.fit(road[0], labels, INPUTS)
