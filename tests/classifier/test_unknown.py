from dataclasses import replace

import pytest

import strainwise as sw
from strainwise.simulate import bridge

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The model cannot find")]


def only(label):
    return dict.fromkeys(bridge.CLASSES, 0) | {label: 1}


@pytest.fixture(scope="module")
def oddities():
    return bridge.traffic(1200, seed=4, name="odd.parquet", shares=dict.fromkeys(bridge.RARE_CLASSES, 0.03))


def test_vehicles_of_no_known_class_are_unknown_and_score_as_right(vehicles, oddities):
    scores = vehicles.evaluate(*oddities)
    unseen = [score for score in scores.per_class if score.label in bridge.RARE_CLASSES]
    assert sorted(scores.unseen) == sorted(bridge.RARE_CLASSES)
    assert sum(score.found for score in unseen) >= 0.85 * sum(score.labelled for score in unseen) > 15
    assert "'unknown' counts as right" in scores.explain()
    assert scores.known_macro_f1 > 0.9
    for event in scores.predictions:
        assert (dict(event.other).get("nearest") in vehicles.classes) == (event.label == "unknown")


def test_ordinary_traffic_is_not_unknown(vehicles):
    counts = vehicles.predict(bridge.traffic(3600, seed=5)[0]).counts()
    assert counts.get("unknown", 0) <= 0.005 * sum(counts.values())


def test_a_familiar_shape_that_is_heavier_than_ever_is_unknown(vehicles):
    recording, labels = bridge.traffic(
        600, seed=6, vehicles_per_hour=150, weight=3.5, shares=only("articulated")
    )
    found = vehicles.predict(recording)
    assert found.counts()["unknown"] >= 0.9 * len(labels)
    assert "articulated" not in found.counts()


@pytest.mark.parametrize(("speed", "per_hour"), [(1 / 8, 150), (1 / 8, 1500), (1 / 3, 700)])
def test_slow_traffic_invents_no_vehicles(vehicles, speed, per_hour):
    recording, labels = bridge.traffic(900, seed=7, speed=speed, vehicles_per_hour=per_hour)
    found = vehicles.predict(recording)
    assert 0.3 * len(labels) < len(found) < 1.25 * len(labels)
    assert found.counts()["unknown"] > 0.9 * len(found)


def test_a_queues_passages_do_not_depend_on_where_the_record_was_cut(vehicles):
    whole = bridge.traffic(900, seed=8, speed=1 / 8, vehicles_per_hour=2500)[0]
    part = replace(whole, channels=tuple(replace(c, values=c.values[20_037:70_000]) for c in whole.channels))
    found = [
        [(round(e.start + zero, 3), round(e.end + zero, 3), e.label) for e in vehicles.predict_part(r, zero)]
        for r, zero in ((whole, 0), (part, 200.37))
    ]
    a, b = (
        [row for row in rows if 201 + vehicles.context < row[0] < 700 - vehicles.context] for rows in found
    )
    assert a == b != []


def test_corrected_predictions_serve_as_labels_and_unknown_is_no_class(
    cli, vehicles, oddities, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    vehicles.save("m")
    sw.write(oddities[0], "odd.parquet")
    counts = cli("classifier", "predict", "m", "odd.parquet", "-o", "found.csv", "--json").json["counts"]
    assert (tmp_path / "found.csv").read_text().startswith("file,start,end,label,confidence,nearest\n")
    scores = cli("classifier", "evaluate", "m", "odd.parquet", "--labels", "found.csv", "--json").json
    assert (scores["macro_f1"], scores["classes"][-1]["found"]) == (1, counts["unknown"])
    again = sw.Classifier.fit(
        "odd.parquet", "found.csv", bridge.INPUTS, features="waveform", layers=1, steps=300
    )
    assert again.classes == vehicles.classes
    assert again.predict("odd.parquet").counts()["unknown"] > counts["unknown"] / 2
