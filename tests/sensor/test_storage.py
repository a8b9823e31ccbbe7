from pathlib import Path

import numpy as np
import pytest

import strainwise as sw
from strainwise import modelfile
from strainwise.simulate import bridge

pytestmark = pytest.mark.slow


def test_a_stored_sensor_is_the_same_sensor(any_sensor, plant, tmp_path):
    any_sensor.save(tmp_path / "a.model")
    loaded, run = sw.load(tmp_path / "a.model"), plant(seed=1, samples=500)
    assert loaded.as_dict() == any_sensor.as_dict()
    assert loaded.assess(run)[1] == any_sensor.assess(run)[1]
    assert np.array_equal(loaded.assess(run)[0]["drive"], any_sensor.assess(run)[0]["drive"])


def test_any_damage_is_refused(sensor, tmp_path):
    sensor.save(path := tmp_path / "a.model")
    whole = path.read_bytes()
    flipped = whole[:-5] + bytes([whole[-5] ^ 1]) + whole[-4:]
    for content in (b"", b"time,x\n0,1\n", whole[:-1], flipped, whole.replace(b"kN", b"MN")):
        path.write_bytes(content)
        with pytest.raises(sw.StrainwiseError, match=r"a\.model is damaged"):
            sw.load(path)


def test_a_newer_format_is_refused(sensor, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(modelfile, "FORMAT_VERSION", modelfile.FORMAT_VERSION + 1)
        sensor.save(tmp_path / "a.model")
    with pytest.raises(sw.StrainwiseError, match="Upgrade Strainwise"):
        sw.load(tmp_path / "a.model")


def test_a_model_never_replaces_a_recording(sensor, plant, tmp_path):
    sw.write(plant(), tmp_path / "run.csv")
    with pytest.raises(sw.StrainwiseError, match="named like a recording"):
        sensor.save(tmp_path / "run.csv")
    assert sw.read(tmp_path / "run.csv").names == ["drive", "force"]


@pytest.mark.parametrize("name", ["sensor-1.model", "sensor-paper-1.model"])
def test_a_sensor_of_format_1_is_the_same_when_saved_again(tmp_path, name):
    stored = Path(__file__).parents[1] / "stored"
    old, run = sw.load(stored / name), sw.read(stored / "recording.parquet")
    old.save(tmp_path / "new.model")
    new = sw.load(tmp_path / "new.model")
    assert (modelfile.read(stored / name).version, modelfile.read(tmp_path / "new.model").version) == (1, 2)
    assert (new.as_dict(), new.race) == (old.as_dict(), old.race)
    assert np.array_equal(new.assess(run)[0]["weld"], old.assess(run, least_squares=True)[0]["weld"])
    assert not new.evaluate(bridge.traffic(30)[0]).files[0].fitted_on


def test_a_description_that_lacks_a_part_is_refused(sensor, tmp_path):
    sensor.save(tmp_path / "a.model")
    stored = modelfile.read(tmp_path / "a.model")
    modelfile.write(tmp_path / "a.model", "sensor", stored.description, dict(list(stored.arrays.items())[1:]))
    with pytest.raises(sw.StrainwiseError, match="not a complete sensor"):
        sw.load(tmp_path / "a.model")
