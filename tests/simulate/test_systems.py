import numpy as np
import pytest

from strainwise.simulate import systems


@pytest.mark.slow
@pytest.mark.parametrize("kind", systems.KINDS)
def test_a_system_follows_from_its_seed_and_stays_bounded(kind):
    one, same, other = (systems.draw(kind, seed) for seed in (0, 0, 1))
    assert np.array_equal(one.train["y0"], same.train["y0"])
    assert not np.array_equal(one.test["y0"], other.test["y0"])
    for system in (one, other):
        assert system.inputs + system.outputs == system.test.names
        assert 0.3 < system.test["y0"].std() / system.train["y0"].std() < 1.5
