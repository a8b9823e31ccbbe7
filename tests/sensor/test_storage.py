import numpy as np
import pytest

import strainwise as sw
from strainwise import modelfile


def test_a_stored_sensor_is_the_same_sensor(any_sensor, plant, tmp_path):
    any_sensor.save(tmp_path / "a.model")
    loaded, run = sw.load(tmp_path / "a.model"), plant(seed=1, samples=500)
    assert loaded.summary() == any_sensor.summary()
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
