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
