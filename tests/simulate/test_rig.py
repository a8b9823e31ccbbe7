import numpy as np
import pytest

from strainwise.simulate import rig


def test_a_seed_repeats_a_run_and_another_does_not():
    first, again, other = (rig.service(5, seed)["force_z"] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert abs(np.corrcoef(first, other)[0, 1]) < 0.5


def test_the_rig_is_not_linear():
    drives = np.column_stack([rig.noise(10)[name] for name in rig.DRIVES])
    full, tenth = rig.respond(drives)["force_x"], rig.respond(drives / 10)["force_x"]
    assert np.std(full - 10 * tenth) > 0.15 * np.std(full)


def test_acceleration_in_its_unit_is_that_of_the_displacement():
    omega = 2 * np.pi * 5
    run = rig.respond(np.outer(np.sin(omega * np.arange(2000) / rig.RATE), [1, 0, 0]))
    assert np.std(run["acc_x"][200:]) == pytest.approx(
        omega**2 * np.std(run["disp_x"][200:]) / 1000, rel=0.05
    )


def test_noise_covers_the_service_loads():
    noise, service = rig.noise(), rig.service()
    for name in rig.DISPLACEMENTS + rig.FORCES:
        assert 0.3 < np.abs(service[name]).max() / np.abs(noise[name]).max() < 1
