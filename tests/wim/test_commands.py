from dataclasses import replace

import pytest

import strainwise as sw
from strainwise.wim import WeighingScores


@pytest.mark.slow
def test_fit_predict_and_evaluate(cli, bridge, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs, known = bridge.calibration()
    recording, truth = bridge.traffic(90, seed=3, name="day.parquet")
    for each in (*runs, recording):
        sw.write(each, each.name)
    sw.write_events([*known, *truth], "vehicles.csv")
    site = ["--gauges", ",".join(bridge.gauges), "--lane", bridge.lanes[0], "--lane", bridge.lanes[1]]
    fitted = cli("wim", "fit", "calib*", "--vehicles", "vehicles.csv", *site, "-o", "w.model", "--json").json
    assert [len(lane["errors"]) for lane in fitted["lanes"]] == [8, 8]

    assert cli("wim", "predict", "w.model", "day.parquet", "-o", "out.csv", "--json").json["events"] == len(
        truth
    )
    table = sw.read_events("out.csv")
    assert table == sw.load("w.model").predict("day.parquet")
    assert [v.weight for v in table] == pytest.approx([v.weight for v in model.predict(recording)], abs=0.5)
    assert {"weight", "confidence", "misfit", "doubt"} <= set(table.to_pandas())

    command = ["wim", "evaluate", "w.model", "day.parquet", "--vehicles", "vehicles.csv"]
    assert cli(*command, "--json").json["vehicles"] == sum(v.weight > 75 for v in truth)
    assert "single axles" in cli(*command, "--report", "w.html").out
    assert "Influence lines" in (tmp_path / "w.html").read_text(encoding="utf-8")
    assert "--heavier-than" in cli(*command, "--heavier-than", 900).err

    for wrong in (["export", "w.model"], ["classifier", "predict", "w.model", "day.parquet"]):
        refused = cli(*wrong, "-o", "out.onnx" if wrong[0] == "export" else "other.csv")
        assert (refused.code, "holds a weighing model" in refused.err) == (1, True)


def test_scores_by_hand():
    known = sw.Event("a", 1, 2, lane="1", speed=80, axle_loads=(50, 75, 75), spacings=(4, 1.3))
    high = replace(known, confidence=0.9, speed=84, axle_loads=(55, 80, 73))
    short = replace(known, confidence=0.2, axle_loads=(50, 130), spacings=(4.6,))
    scores = WeighingScores([(known, high), (known, short), (known, None), (known, known)])
    figures = scores.as_dict()
    assert [figures[key] for key in ("missed", "doubtful", "within_5_percent", "right_axles")] == [
        1,
        1,
        0.5,
        0.5,
    ]
    assert figures["gross_weight"]["bias"] == pytest.approx((0.04 - 0.1) / 3)
    assert figures["gross_weight_sound"]["scatter"] == pytest.approx(0.04 / 2**0.5)
    assert (figures["groups"]["bias"], figures["single_axles"]["bias"]) == pytest.approx((0.01, 0.05))
    assert len(scores.to_pandas()) == 5
