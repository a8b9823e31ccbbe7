import subprocess
import sys

import pytest

import strainwise as sw

PROGRAM = """
import sys
import strainwise as sw
assert not {"numpy", "numba", "torch"} & set(sys.modules)
sw.simulate.bridge.traffic, sw.simulate.rig.noise, sw.io.read_pieces, sw.monitor.summarise
sw.fatigue.pseudo_damage
assert "torch" not in sys.modules
"""


@pytest.mark.slow
def test_a_bare_import_is_light_and_reaches_the_modules():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)


def test_every_listed_name_exists_and_a_mistyped_one_does_not():
    assert all(getattr(sw, name) for name in sw.__all__)
    assert {"monitor", "rainflow"} <= set(dir(sw))
    assert not hasattr(sw, "monitors")


FIRST_USE = """
import sys
import strainwise
for name in [*strainwise.__all__, "io", "derive", "dsp", "fatigue"]:
    for module in [each for each in sys.modules if each.startswith("strainwise")]:
        del sys.modules[module]
    getattr(__import__("strainwise"), name)
"""


@pytest.mark.slow
def test_any_name_may_be_the_first_that_is_used():
    subprocess.run([sys.executable, "-c", FIRST_USE], check=True)
