"""The files of format 2, made from simulated traffic. Never regenerate them.

The sensor has a derived input, and the classifier has lanes. `expected.json` has what they first answered.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import strainwise as sw
from strainwise.monitor import monitor, summarise

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "expected.json").read_text())
RECORDING = HERE / "recording.parquet"


def test_a_sensor_predicts_as_it_did():
    sensor = sw.load(HERE / "sensor.model")
    np.testing.assert_allclose(
        sensor.assess(RECORDING)[0]["weld"][::200], EXPECTED["sensor"]["weld"], atol=0.02
    )
    assert sensor.verdict == EXPECTED["sensor"]["verdict"]


def test_a_classifier_finds_what_it_did():
    found = sw.load(HERE / "classifier.model").predict(RECORDING)
    assert [[round(e.start, 1), e.lane, e.label] for e in found] == EXPECTED["classifier"]


@pytest.mark.slow
def test_a_weighing_model_weighs_as_it_did():
    found = sw.load(HERE / "weighing.model").predict(RECORDING)
    assert [e.weight for e in found] == pytest.approx(EXPECTED["weighing"], abs=0.3)


def test_a_ledger_reports_as_it_did_without_its_recording(tmp_path):
    shutil.copytree(HERE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.parquet"))
    assert not monitor(tmp_path / "site.toml").needs_attention
    (spot,) = summarise(tmp_path / "site.toml").as_dict()["hot_spots"]
    for key, expected in EXPECTED["ledger"].items():
        assert spot[key] == pytest.approx(expected)
