from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest

from strainwise import StrainwiseError
from strainwise.simulate import bridge


def test_the_seed_decides_the_recording():
    (a, labels), (b, same), (c, _) = (bridge.traffic(60, seed) for seed in (1, 1, 2))
    assert labels == same
    np.testing.assert_array_equal(a["weld"], b["weld"])
    assert not np.array_equal(a["weld"], c["weld"])


def test_labels_cover_all_classes_at_the_density_asked_for():
    recording, labels = bridge.traffic(1800, vehicles_per_hour=1000, name="a.csv")
    assert set(labels.counts()) == set(bridge.CLASSES)
    assert len(labels.of(recording)) == pytest.approx(500, rel=0.15)
    assert all(0 < a.start < a.end < b.start < b.end < 1800 for a, b in pairwise(labels))


def test_the_deck_gauge_shows_each_labelled_vehicles_axles():
    from scipy.signal import find_peaks

    recording, labels = bridge.traffic(300, rate=400)
    axles = {"car": 2, "van": 2, "bus": 2, "car_trailer": 3, "lorry": 3, "lorry_trailer": 5, "articulated": 5}
    for event in (e for e in labels if e.label in axles):
        passage = recording["deck_a"][round(event.start * 400) : round(event.end * 400)]
        assert len(find_peaks(passage, prominence=3)[0]) == axles[event.label]


def test_drift_follows_the_clock_across_recordings():
    monday = datetime(2025, 3, 3, 3, tzinfo=UTC)
    first, following, afternoon = (
        bridge.traffic(60, seed, start=monday + timedelta(seconds=later), vehicles_per_hour=0)[0]["girder"]
        for seed, later in enumerate((0, 60, 12 * 3600))
    )
    assert first[-500:].mean() == pytest.approx(following[:500].mean(), abs=0.1)
    assert abs(first.mean() - afternoon.mean()) > 10


def test_impossible_traffic_is_refused():
    with pytest.raises(StrainwiseError, match="3000 vehicles"):
        bridge.traffic(vehicles_per_hour=5000)


def test_a_seed_gives_the_signal_of_the_first_release():
    recording, labels = bridge.traffic(60, seed=5)
    assert [recording[name].std() for name in ("girder", "weld")] == pytest.approx([17.9915336, 30.8176698])
    assert (labels[3].start, labels[3].end, labels[3].label) == (16.538, 16.822, "car")


def test_speed_weight_and_span_act_as_on_a_real_bridge():
    def one(**settings):
        made = {"shares": dict.fromkeys(bridge.CLASSES, 0) | {"tipper": 1}, "noise": 0, "rate": 400}
        recording, (label, *_) = bridge.traffic(60, 2, vehicles_per_hour=100, **made | settings)
        girder = recording["girder"][: round((label.end + 5) * 400)]
        return label.end - label.start - 0.06, np.sum(girder - np.median(girder)) / 400

    (duration, area), slow = one(), one(speed=0.5)
    assert slow == pytest.approx((2 * duration, 2 * area), rel=0.03)
    assert one(weight=2) == pytest.approx((duration, 2 * area), rel=0.03)
    assert one(span=48) == pytest.approx((duration, 2 * area), rel=0.03)


def test_a_second_lane_adds_gauges_and_labels_and_changes_nothing_else():
    (one, slow), (two, both) = (bridge.traffic(300, lanes=lanes) for lanes in (1, 2))
    np.testing.assert_array_equal(one["deck_a"], two["deck_a"])
    assert [e.start for e in both if e.lane == "slow"] == [e.start for e in slow]
    fast = [e for e in both if e.lane == "fast" and e.label == "car"]
    assert min(np.ptp(two["deck_c"][round(e.start * 100) : round(e.end * 100)]) for e in fast) > 3
