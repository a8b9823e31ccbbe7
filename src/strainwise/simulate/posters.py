"""Simulated road simulators with random parameters: a vehicle that stands on hydraulic posts.

Each post follows its drive through a position loop with a rate limit. On it stand a tyre, a wheel and a strut
with a spring, bump stops, friction, and a damper that is harder in rebound. The struts carry one rigid body.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from strainwise.errors import StrainwiseError
from strainwise.plumbing.jit import jit
from strainwise.recording import Recording

RATE = 204.8
_SUBSTEPS = 16
_ROAD = 6.0  # mm, the deviation of the road
_GAUGES = {"wheel": "m/s^2", "travel": "mm", "strut": "kN"}

_Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Poster:
    """One rig. Its `drives` are the posts' positions in mm, and it has three `responses` for each.

    >>> rig = Poster.draw(0)
    >>> sensor = sw.VirtualSensor.fit(rig.noise(), rig.drives, rig.responses)
    >>> response = rig.play(sw.next_drive(sensor, rig.target()).drive)
    """

    corners: _Array
    """A row of parameters for each post, in the order in which `_integrate` takes them."""
    coupling: _Array
    """The body's acceleration at each strut, for a force of 1 N at each strut."""
    gauge_noise: float
    """Of each response's deviation."""
    seed: int

    @classmethod
    def draw(cls, seed: int, posts: int = 2) -> "Poster":
        """The rig whose parameters follow from `seed`, with 1, 2, 4 or more `posts`."""
        if posts < 1:
            raise StrainwiseError("A rig needs at least one post.")
        random = np.random.default_rng([seed, posts])

        def between(low: float, high: float) -> _Array:
            return np.asarray(random.uniform(low, high) * random.uniform(0.9, 1.1, posts))

        body, wheel = random.uniform(250, 450), between(30, 50)
        spring = body * (2 * np.pi * between(1.1, 1.7)) ** 2
        damper, uneven = 2 * between(0.2, 0.35) * np.sqrt(spring * body), between(1.5, 3)
        corners = [
            2 * np.pi * between(25, 45),  # rad/s, of the position loop
            between(0.38, 0.7),  # m/s, the rate limit
            wheel,
            wheel * (2 * np.pi * between(10, 14)) ** 2,  # the tyre
            spring,
            between(0.010, 0.016),  # m of travel before a stop
            spring * between(3, 10),  # the stop
            2 * damper / (1 + uneven),  # in bump
            2 * damper * uneven / (1 + uneven),  # in rebound
            between(20, 100),  # N of friction
            between(2e-4, 1e-3),  # m over which it builds up
        ]
        along = (
            np.linspace(-1, 1, posts) if posts < 4 else np.linspace(-1, 1, posts // 2 + posts % 2).repeat(2)
        )
        modes = np.stack([np.ones(posts), along[:posts], (-1.0) ** np.arange(posts)])[
            : 1 + (posts > 1) + (posts > 3)
        ]
        modes *= np.sqrt([1, *random.uniform(0.7, 1.5, len(modes) - 1)] / (modes**2).sum(1))[:, None]
        return cls(np.stack(corners, axis=1), modes.T @ modes / body, random.uniform(0.002, 0.006), seed)

    @property
    def drives(self) -> list[str]:
        return [f"post_{k + 1}" for k in range(len(self.corners))]

    @property
    def responses(self) -> list[str]:
        return [f"{gauge}_{k + 1}" for gauge in _GAUGES for k in range(len(self.corners))]

    def noise(self, seconds: float = 120.0) -> Recording:
        """Drives and responses to train on: noise up to 40 Hz, whose level sweeps to beyond the road's."""
        random, time = np.random.default_rng([self.seed, 1]), np.arange(round(seconds * RATE)) / RATE
        level = 1.1 + 0.5 * np.sin(2 * np.pi * time[:, None] / 13 + random.uniform(0, 7, len(self.corners)))
        drives = _ROAD * level * _coloured(random, len(time), len(self.corners), 1.5, 40)
        drive = self._recording(_faded(drives), "noise")
        return Recording(drive.channels + self.play(drive).channels, "noise")

    def road(self, seconds: float = 30.0, seed: int = 0) -> Recording:
        """The drive of a rough road with bumps and potholes, which each post meets after the one before."""
        random, time = np.random.default_rng([self.seed, 2, seed]), np.arange(round(seconds * RATE)) / RATE
        shared, *own = 1.1 * _ROAD * _coloured(random, len(time), len(self.corners) + 1, 1.0, 30).T
        for middle in random.uniform(0, seconds, max(1, round(seconds / 5))):
            width = random.uniform(0.04, 0.12)
            shared += (
                random.choice([-1, 1])
                * random.uniform(1, 2)
                * _ROAD
                * np.exp(-(((time - middle) / width) ** 2))
            )
        later = random.integers(15, 40)
        tracks = [0.9 * np.roll(shared, k * later) + 0.4 * track for k, track in enumerate(own)]
        return self._recording(_faded(np.stack(tracks, axis=1)), "road")

    def target(self, seconds: float = 30.0, seed: int = 0) -> Recording:
        """The responses as they were measured on the `road`."""
        return self.play(self.road(seconds, seed), "target")

    def play(self, drive: Recording, name: str = "response") -> Recording:
        """The responses to a drive, from rest. Each different drive meets different gauge noise."""
        drives = np.stack([drive[post] for post in self.drives], axis=1, dtype=np.float64)
        responses = _integrate(drives / 1000, self.corners, self.coupling).reshape(len(drives), -1)
        random = np.random.default_rng([self.seed, int(np.abs(drives).sum() * 1e3)])
        responses += self.gauge_noise * responses.std(0) * random.standard_normal(responses.shape)
        units = {name: _GAUGES[name.partition("_")[0]] for name in self.responses}
        return Recording.from_arrays(dict(zip(units, responses.T, strict=True)), RATE, units=units, name=name)

    def _recording(self, drives: _Array, name: str) -> Recording:
        arrays = dict(zip(self.drives, drives.T, strict=True))
        return Recording.from_arrays(arrays, RATE, units=dict.fromkeys(arrays, "mm"), name=name)


def _coloured(random: np.random.Generator, samples: int, count: int, corner: float, top: float) -> _Array:
    """Noises of unit deviation: flat from 0.3 Hz to `corner`, then falling, with nothing above `top`."""
    hertz = np.fft.rfftfreq(samples, 1 / RATE)[:, None]
    gain = (hertz > 0.3) * (hertz < top) / np.hypot(1, hertz / corner)
    noise = np.fft.irfft(
        gain * np.fft.rfft(random.standard_normal((samples, count)), axis=0), samples, axis=0
    )
    return np.asarray(noise / noise.std(0))


def _faded(drives: _Array) -> _Array:
    """From and to rest, within a second."""
    rows = np.arange(len(drives))
    return np.asarray(
        drives * np.sin(np.pi / 2 * (np.minimum(rows, rows[::-1]) / RATE).clip(0, 1))[:, None] ** 2
    )


@jit()
def _integrate(drives: _Array, corners: _Array, coupling: _Array) -> _Array:
    """`[sample, gauge, post]` by semi-implicit Euler steps, in SI units until the end."""
    step, posts = 1 / (RATE * _SUBSTEPS), len(corners)
    responses, state = np.zeros((len(drives), 3, posts)), np.zeros((8, posts))
    post, post_speed, wheel, wheel_speed, body, body_speed, rubbing, force = state
    for k in range(len(drives)):
        for substep in range(1, _SUBSTEPS + 1):
            for i in range(posts):
                loop, fastest, mass, tyre, spring, gap, stop, bump, rebound, friction, slip = corners[i]
                before = drives[k - 1, i] if k else 0.0
                error = before + (drives[k, i] - before) * substep / _SUBSTEPS - post[i]
                flow = min(max(loop / 1.4 * error, -fastest), fastest)
                post_speed[i] += step * 1.4 * loop * (flow - post_speed[i])
                post[i] += step * post_speed[i]
                travel, speed = wheel[i] - body[i], wheel_speed[i] - body_speed[i]
                rubbing[i] += step * (friction * speed - rubbing[i] * abs(speed)) / slip
                force[i] = spring * travel + (bump if speed > 0 else rebound) * speed + rubbing[i]
                force[i] += stop * (max(travel - gap, 0.0) + min(travel + 1.5 * gap, 0.0))
                acceleration = (tyre * (post[i] - wheel[i]) - force[i]) / mass
                wheel_speed[i] += step * acceleration
                wheel[i] += step * wheel_speed[i]
                responses[k, 0, i], responses[k, 1, i] = acceleration, 1000 * travel
                responses[k, 2, i] = force[i] / 1000
            for i in range(posts):
                for j in range(posts):
                    body_speed[i] += step * coupling[i, j] * force[j]
                body[i] += step * body_speed[i]
    return responses
