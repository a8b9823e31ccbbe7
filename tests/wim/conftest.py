import pytest

import strainwise as sw
from strainwise.simulate.weighing import Bridge


@pytest.fixture(scope="session")
def bridge():
    return Bridge()


@pytest.fixture(scope="session")
def model(bridge):
    return sw.Weigher.fit(*bridge.calibration(), bridge.gauges, bridge.lanes)


@pytest.fixture(scope="session")
def traffic(bridge):
    return bridge.traffic(400, seed=7)
