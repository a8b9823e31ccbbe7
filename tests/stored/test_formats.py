"""Files that each format version wrote must open whole in every later release. Never regenerate them.

All were made from simulated signals. `expected.json` has what the release that wrote them answered.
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


@pytest.fixture(scope="module")
def recording():
    return sw.read(HERE / "recording.parquet")


@pytest.mark.parametrize("name", ["sensor-1.model", "sensor-paper-1.model"])
def test_a_sensor_predicts_as_it_did(recording, name):
    sensor = sw.load(HERE / name)
    np.testing.assert_allclose(sensor.assess(recording)[0]["weld"][::100], EXPECTED[name]["weld"], atol=0.01)
    assert sensor.validation.nrmse == EXPECTED[name]["nrmse"]


@pytest.mark.slow
def test_a_classifier_finds_what_it_did(recording):
    found = [[round(e.start, 1), e.label] for e in sw.load(HERE / "classifier-1.model").predict(recording)]
    assert found == EXPECTED["classifier-1.model"]


def test_a_ledger_reports_as_it_did_and_is_left_as_it_is(tmp_path):
    shutil.copytree(HERE, tmp_path, dirs_exist_ok=True)
    (spot,) = summarise(tmp_path / "site.toml").hot_spots
    assert spot.by_class == pytest.approx(EXPECTED["ledger-1.sqlite"])
    assert (tmp_path / "ledger-1.sqlite").read_bytes() == (HERE / "ledger-1.sqlite").read_bytes()


@pytest.mark.parametrize("kept", [True, False], ids=["with its file", "without"])
def test_the_monitor_migrates_a_ledger_and_loses_nothing(tmp_path, kept):
    shutil.copytree(HERE, tmp_path, dirs_exist_ok=True)
    before = summarise(tmp_path / "site.toml")
    if not kept:
        (tmp_path / "recording.parquet").unlink()
    assert not monitor(tmp_path / "site.toml").needs_attention
    assert str(summarise(tmp_path / "site.toml").as_dict()["hot_spots"]) == str(before.as_dict()["hot_spots"])
    assert monitor(tmp_path / "site.toml", rebook=True).booked == kept
    assert summarise(tmp_path / "site.toml").vehicles.items() >= before.vehicles.items()
