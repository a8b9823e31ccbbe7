"""A simulated servo-hydraulic rig that loads a rubber mount along three axes.

Each cylinder follows its drive through a position loop whose valve saturates, and yields to the load.
The mount stiffens with deflection, rubs (Dahl friction), relaxes (a Maxwell element) and couples the axes.
"""

import numpy as np
from numpy.typing import NDArray

from strainwise.plumbing.jit import jit
from strainwise.recording import Recording

RATE = 200.0
DRIVES = ("drive_x", "drive_y", "drive_z")
DISPLACEMENTS = ("disp_x", "disp_y", "disp_z")
ACCELERATIONS = ("acc_x", "acc_y", "acc_z")
FORCES = ("force_x", "force_y", "force_z")
_UNITS = ["V"] * 3 + ["mm"] * 3 + ["m/s^2"] * 3 + ["kN"] * 3

_Array = NDArray[np.float64]
_SUBSTEPS = 10
_LOOP = 2 * np.pi * np.array([22.0, 26.0, 18.0])  # rad/s, of the position loop
_TOP_SPEED = 400.0  # mm/s, with the valve wide open
_YIELD = 0.05  # mm/kN
_STIFFNESS = np.array([[0.50, 0.06, 0.10], [0.06, 0.35, -0.05], [0.10, -0.05, 0.80]])  # kN/mm
_DOUBLING = 9.0  # mm of deflection at which the mount is twice as stiff
_FRICTION = np.array([0.30, 0.22, 0.45])  # kN
_SLIP = 0.6  # mm over which friction builds up
_MAXWELL, _RELAXATION = 0.25, 0.03  # kN/mm and s
_MASS = 0.012  # tonnes, moving with the load cell
_SENSOR_NOISE = 0.003  # of each response's deviation


def noise(seconds: float = 120.0, seed: int = 0, name: str = "noise") -> Recording:
    """A run to train on: coloured noise whose level sweeps from gentle to beyond the service loads."""
    random = np.random.default_rng([seed, 0])
    time = np.arange(round(seconds * RATE)) / RATE
    level = 1.5 + 1.0 * np.sin(2 * np.pi * time[:, None] / (7.0, 9.0, 11.0) + random.uniform(0, 7, 3))
    return respond(level * _coloured(random, len(time), corner=5.0), seed, name)


def service(seconds: float = 60.0, seed: int = 0, name: str = "service") -> Recording:
    """A run to test on: a rough road, with slow manoeuvres and the ringing of potholes."""
    random = np.random.default_rng([seed, 1])
    time = np.arange(round(seconds * RATE)) / RATE
    drives = 0.9 * _coloured(random, len(time), corner=3.0)
    for middle in random.uniform(0, seconds, max(1, round(seconds / 6))):
        bell = np.exp(-(((time - middle) / random.uniform(0.3, 0.8)) ** 2))
        drives += np.outer(bell, random.uniform(-1, 1, 3) * (4.0, 4.0, 1.5))
    for hit in random.uniform(0, seconds, max(1, round(seconds / 3))):
        since = np.maximum(time - hit, 0)
        ringing = np.exp(-since / 0.2) * np.sin(2 * np.pi * random.uniform(5, 11) * since)
        drives += np.outer(ringing, random.uniform(-1, 1, 3) * (2.5, 1.5, 5.0))
    return respond(drives, seed, name)


def play(drive: Recording, name: str = "response") -> Recording:
    """What the rig records while it plays a `drive`. Each different drive meets different sensor noise.

    >>> sw.write(rig.play(sw.read("drive1.drv")), "response1.rsp")
    """
    volts = np.stack([drive[axis] for axis in DRIVES], axis=1, dtype=np.float64)
    return respond(volts, int(1e3 * np.abs(volts).sum()), name).select(DISPLACEMENTS + ACCELERATIONS + FORCES)


def respond(drives: _Array, seed: int = 0, name: str = "rig") -> Recording:
    """All channels of a run from rest, given a column of volts for each axis. One volt asks for 1 mm."""
    responses = _integrate(np.ascontiguousarray(drives, np.float64))
    random = np.random.default_rng([seed, 2])
    responses += _SENSOR_NOISE * responses.std(axis=0) * random.standard_normal(responses.shape)
    names = DRIVES + DISPLACEMENTS + ACCELERATIONS + FORCES
    arrays = dict(zip(names, [*drives.T, *responses.T], strict=True))
    return Recording.from_arrays(arrays, RATE, units=dict(zip(names, _UNITS, strict=True)), name=name)


def _coloured(random: np.random.Generator, samples: int, corner: float) -> _Array:
    """Three noises of unit deviation: flat up to `corner` Hz, then falling, with little above 40 Hz."""
    frequency = np.fft.rfftfreq(samples, 1 / RATE)[:, None]
    gain = 1 / np.hypot(1, frequency / corner) / np.hypot(1, (frequency / 40) ** 6)
    signal = np.fft.irfft(gain * np.fft.rfft(random.standard_normal((samples, 3)), axis=0), samples, axis=0)
    return np.asarray(signal / signal.std(axis=0))


@jit()
def _integrate(drives: _Array) -> _Array:
    """Displacements, accelerations and forces, by semi-implicit Euler steps."""
    step = 1 / (RATE * _SUBSTEPS)
    responses = np.empty((len(drives), 9))
    state = np.zeros((5, 3))
    position, speed, friction, viscous, force = state[0], state[1], state[2], state[3], state[4]
    for k in range(len(drives)):
        for substep in range(1, _SUBSTEPS + 1):
            stiffening = 1 + (position[0] ** 2 + position[1] ** 2 + position[2] ** 2) / _DOUBLING**2
            for i in range(3):
                before = drives[k - 1, i] if k else 0.0
                error = before + (drives[k, i] - before) * substep / _SUBSTEPS - position[i]
                flow = _TOP_SPEED * np.tanh(_LOOP[i] * (error - _YIELD * force[i]) / _TOP_SPEED)
                acceleration = _LOOP[i] * (flow - speed[i])
                speed[i] += step * acceleration
                travel = step * speed[i]
                position[i] += travel
                friction[i] += (_FRICTION[i] * travel - friction[i] * abs(travel)) / _SLIP
                viscous[i] += _MAXWELL * travel - step * viscous[i] / _RELAXATION
                force[i] = friction[i] + viscous[i] + _MASS * acceleration / 1000
                for j in range(3):
                    force[i] += stiffening * _STIFFNESS[i, j] * position[j]
                responses[k, i] = position[i]
                responses[k, 3 + i] = acceleration / 1000
                responses[k, 6 + i] = force[i]
    return responses
