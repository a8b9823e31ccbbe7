"""Fits on a GPU give models as good as those from the processor, and those models need no GPU."""

import numpy as np
import pytest
import torch

import strainwise as sw
from strainwise.simulate import bridge, rig

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")]


@pytest.mark.parametrize(
    ("method", "recipe"), [("lstm", "tuned"), ("hybrid-input", "tuned"), ("lstm", "paper")]
)
@pytest.mark.filterwarnings("ignore:The sensor is")  # So few steps may leave it unfit.
def test_a_sensor(method, recipe, tmp_path):
    def error(device):
        settings = {"method": method, "recipe": recipe, "steps": 300, "device": device}
        sw.VirtualSensor.fit(rig.noise(), rig.DISPLACEMENTS, ["force_z"], **settings).save(tmp_path / device)
        predicted = sw.VirtualSensor.load(tmp_path / device).predict(service, least_squares=True)
        return np.std(predicted["force_z"] - service["force_z"])

    service = rig.service()
    assert error("cuda") == pytest.approx(error("cpu"), rel=0.1)


def test_a_classifier(tmp_path):
    def score(device):
        sw.Classifier.fit(*bridge.traffic(1200), device=device).save(tmp_path / device)
        return sw.Classifier.load(tmp_path / device).evaluate(*bridge.traffic(seed=1)).as_dict()["macro_f1"]

    assert score("cuda") > score("cpu") - 0.05
