import warnings

import numpy as np
import pytest
from scipy.signal import lfilter

import strainwise as sw


def _plant(seed=0, samples=12_000, level=1.0, name="run"):
    """A simulated resonance behind a saturation, with a little measurement noise."""
    random = np.random.default_rng(seed)
    drive = level * lfilter([0.6], [1, -0.8], random.standard_normal(samples))
    force = 20 + 5 * lfilter([0, 0.3], [1, -1.2, 0.6], np.tanh(1.5 * drive))
    arrays = {"drive": drive, "force": force + 0.01 * random.standard_normal(samples)}
    return sw.Recording.from_arrays(arrays, 100, units={"drive": "mm", "force": "kN"}, name=name)


@pytest.fixture(scope="session")
def plant():
    return _plant


@pytest.fixture(scope="session")
def sensor():
    return sw.VirtualSensor.fit(_plant(), ["drive"], ["force"], steps=600, cells=16, layers=1)


KINDS = {
    "frf": {"method": "frf"},
    "lstm": {"method": "lstm", "steps": 60},
    "residual": {"method": "hybrid-residual", "steps": 20},
    "input in band": {"method": "hybrid-input", "steps": 20, "band": (1, 30)},
    "paper": {"method": "hybrid-input", "recipe": "paper", "epochs": 2, "length": 50, "overlap": 0.3},
}


@pytest.fixture(scope="session", params=KINDS)
def any_sensor(request):
    """Each kind of sensor, on an inverse problem so that it has to look ahead."""
    run = _plant(samples=3000 if request.param == "residual" else 9000)
    with warnings.catch_warnings(action="ignore", category=sw.StrainwiseWarning):
        return sw.VirtualSensor.fit(run, ["force"], ["drive"], cells=8, **KINDS[request.param])
