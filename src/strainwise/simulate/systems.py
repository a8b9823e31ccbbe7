"""Simulated systems with random parameters, on which the sensor's training policy is chosen and scored."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from strainwise.errors import StrainwiseError, nearest
from strainwise.plumbing.jit import jit
from strainwise.recording import Recording

RATE = 200.0
_TEST_SAMPLES, _LEAD_IN, _SUBSTEPS = 20_000, 2_000, 16

_Array = NDArray[np.float64]
_Random = np.random.Generator
_Response = Callable[[_Array], tuple[list[_Array], list[_Array]]]
"""From loads `[load, sample]` of deviation 1 to the measured inputs and outputs."""


@dataclass(frozen=True)
class System:
    """Runs of one system. Its `test` outputs have no gauge noise, so an error on them is the model's."""

    train: Recording
    test: Recording
    inputs: list[str]
    outputs: list[str]


def draw(kind: str, seed: int) -> System:
    """A system of one of the `KINDS`, whose parameters, excitation, length and noise follow from `seed`.

    >>> system = draw("backlash", 0)
    >>> sensor = sw.VirtualSensor.fit(system.train, system.inputs, system.outputs)
    """
    if kind not in KINDS:
        raise StrainwiseError(f"There is no system {kind!r}. {nearest(kind, KINDS)}")
    random = np.random.default_rng([seed, *kind.encode()])
    period = _between(random, 10, 40)  # samples in a cycle of the lowest mode
    respond = KINDS[kind](random, period)
    samples = round(_between(random, 800, 3000) if kind == "short record" else _between(random, 8e3, 6e4))
    noise = _between(random, 0.1, 0.5) if kind == "noise" else _between(random, 1e-3, 2e-2)
    corner = min(random.uniform(1.5, 4) / period, 0.3)
    # A rig often plays one drive several times, so that a long record holds little that is new.
    repeats = int(random.integers(2, 6)) if samples > 16_000 and random.random() < 0.4 else 1

    def run(name: str, samples: int, repeats: int, level: float, noise: float) -> Recording:
        loads = _loads(random, samples // repeats, corner)
        x, y = respond(level * np.pad(loads, ((0, 0), (_LEAD_IN, samples - loads.shape[1])), "wrap"))
        y = [own + noise * own.std() * random.standard_normal(len(own)) for own in y]
        arrays = {f"{side}{k}": a[_LEAD_IN:] for side, own in (("x", x), ("y", y)) for k, a in enumerate(own)}
        return Recording.from_arrays(arrays, RATE, name=name)

    train, test = run("train", samples, repeats, 1, noise), run("test", _TEST_SAMPLES, 1, 0.9, 0)
    return System(train, test, *([name for name in train.names if name[0] == side] for side in "xy"))


def _between(random: _Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _loads(random: _Random, samples: int, corner: float) -> _Array:
    """Six periodic noises up to `corner` cycles a sample, whose level swells and fades."""
    gain = 1 / np.hypot(1, (np.fft.rfftfreq(samples) / corner) ** 4)
    loads = np.fft.irfft(gain * np.fft.rfft(random.standard_normal((6, samples))), samples)
    loads *= 1 + 0.3 * np.sin(2 * np.pi * (3 * np.arange(samples) / samples + random.random((6, 1))))
    return np.asarray(loads / loads.std(1, keepdims=True))


def _mode(load: _Array, period: float, damping: float) -> _Array:
    """A linear mode's response, of about the load's size."""
    pole = np.exp(2 * np.pi / period * (1j - damping))
    below = np.poly([pole, pole.conjugate()]).real
    return np.asarray(signal.lfilter([0, 2 * below.sum() * damping**0.5], below, load))


@jit()
def _oscillator(
    load: _Array, period: float, damping: float, cubic: float, stop: float, gap: float, yielding: float
) -> tuple[_Array, _Array]:
    """Travel and restoring force of a mass on a spring, with a stop at `gap` and Bouc-Wen hysteresis."""
    step, x, v, z = 2 * np.pi / period / _SUBSTEPS, 0.0, 0.0, 0.0
    travel, force = np.zeros(len(load)), np.zeros(len(load))
    for k in range(1, len(load)):
        for substep in range(1, _SUBSTEPS + 1):
            spring = (x + z) / 2 if yielding else x
            force[k] = spring + cubic * x**3 + stop * max(x - gap, 0.0) + 2 * damping * v
            v += step * (load[k - 1] + (load[k] - load[k - 1]) * substep / _SUBSTEPS - force[k])
            x += step * v
            z += step * (v - yielding * (0.8 * abs(v) * z + 0.2 * v * abs(z)))
        travel[k] = x
    return travel, force


@jit()
def _follower(target: _Array, play: float, fastest: float) -> _Array:
    """A part that is dragged along with some `play`, and moves at most `fastest` in a sample."""
    x = np.zeros(len(target))
    for k in range(1, len(x)):
        wanted = min(max(x[k - 1], target[k] - play), target[k] + play)
        x[k] = min(max(wanted, x[k - 1] - fastest), x[k - 1] + fastest)
    return x


@jit()
def _dahl(travel: _Array, slip: float) -> _Array:
    z = np.zeros(len(travel))
    for k in range(1, len(z)):
        way = np.sign(travel[k] - travel[k - 1])
        z[k] = way + (z[k - 1] - way) * np.exp(-abs(travel[k] - travel[k - 1]) / slip)
    return z


def _hysteresis(random: _Random, period: float) -> _Response:
    damping, yielding = _between(random, 0.01, 0.05), _between(random, 0.2, 1.5)
    return lambda u: ([u[0]], [_oscillator(u[0], period, damping, 0.0, 0.0, 0.0, yielding)[0]])


def _friction(random: _Random, period: float) -> _Response:
    slip, share, cubic = _between(random, 0.05, 0.5), _between(random, 0.2, 1), _between(random, 0.01, 0.1)
    return lambda u: ([u[0]], [u[0] + cubic * u[0] ** 3 + share * _dahl(u[0], slip)])


def _backlash(random: _Random, period: float) -> _Response:
    play, damping = random.uniform(0.15, 0.7), _between(random, 0.04, 0.3)
    return lambda u: ([u[0]], [_mode(_follower(u[0], play, np.inf), period, damping)])


def _bump_stop(random: _Random, period: float) -> _Response:
    damping, stop, gap = random.uniform(0.15, 0.35), _between(random, 3, 15), random.uniform(1, 2)
    return lambda u: ([u[0]], list(_oscillator(u[0], period, damping, 0.0, stop, gap, 0.0)))


def _light_damping(random: _Random, period: float) -> _Response:
    damping, higher = _between(random, 0.004, 0.015), period / random.uniform(1.3, 2.5)
    cubic = random.uniform(0.3, 1.5) * damping**2

    def respond(u: _Array) -> tuple[list[_Array], list[_Array]]:
        first = 2 * damping**0.5 * _oscillator(u[0], period, damping, cubic, 0.0, 0.0, 0.0)[0]
        second = _mode(u[0], higher, damping)
        return [u[0]], [first + second, first - 0.5 * second]

    return respond


def _integrator(random: _Random, period: float) -> _Response:
    """A valve with a dead band and a limit fills a cylinder that leaks a little."""
    leak, overlap, limit = _between(random, 1e-3, 1e-2), random.uniform(0, 0.3), random.uniform(1.5, 3)

    def respond(u: _Array) -> tuple[list[_Array], list[_Array]]:
        flow = np.tanh((u[0] - u[0].clip(-overlap, overlap)) / limit)
        return [u[0]], [signal.lfilter([1], [1, leak - 1], flow)]

    return respond


def _saturation(random: _Random, period: float) -> _Response:
    damping, gain, bias = _between(random, 0.05, 0.3), random.uniform(0.5, 1.5), random.uniform(0, 0.5)
    return lambda u: ([u[0]], [_mode(np.tanh(gain * _mode(u[0], period, 0.3) + bias), period / 2, damping)])


def _hardening(random: _Random, period: float) -> _Response:
    damping, cubic = random.uniform(0.1, 0.3), _between(random, 0.02, 0.1)
    return lambda u: ([u[0]], [_oscillator(u[0], period, damping, cubic, 0.0, 0.0, 0.0)[0]])


def _many_channels(random: _Random, period: float) -> _Response:
    """Many noisy gauges see four loads, each of which drives a hardening mode."""
    gauges, shapes = (random.standard_normal((random.integers(*n), 4)) for n in ((8, 20), (3, 8)))
    periods, damping = period / random.uniform(1, 2, 4), _between(random, 0.04, 0.2)

    def respond(u: _Array) -> tuple[list[_Array], list[_Array]]:
        modes = [_oscillator(u[k], periods[k], damping, 0.1 * damping, 0.0, 0.0, 0.0)[0] for k in range(4)]
        x = gauges @ u[:4]
        return list(x + 0.02 * random.standard_normal(x.shape)), list(shapes @ modes)

    return respond


def _rate_limit(random: _Random, period: float) -> _Response:
    share, damping, delay = random.uniform(0.8, 1.8), _between(random, 0.05, 0.4), random.integers(0, 12)
    fastest = share * 8 / period
    return lambda u: ([u[0]], [_mode(_follower(np.roll(u[0], delay), 0.0, fastest), period, damping)])


def _impacts(random: _Random, period: float) -> _Response:
    """Blows whose sizes span a factor of 30, with rest between them."""
    damping, stop, width = random.uniform(0.05, 0.2), _between(random, 1, 4), max(4, round(period / 2))

    def respond(u: _Array) -> tuple[list[_Array], list[_Array]]:
        blows = (random.random(u.shape[1]) < 0.1 / period) * 30 ** -random.random(u.shape[1])
        x = np.convolve(blows, np.hanning(width), "same") + 1e-3 * u[0]
        return [x], [_oscillator(x, period, damping, 0.0, stop, 0.4, 0.0)[1]]

    return respond


def _inverse(random: _Random, period: float) -> _Response:
    """The load from two responses that follow it."""
    damping, yielding, delay = random.uniform(0.05, 0.2), _between(random, 0.3, 1.5), random.integers(0, 6)

    def respond(u: _Array) -> tuple[list[_Array], list[_Array]]:
        travel = _oscillator(u[0], period, damping, 0.03, 0.0, 0.0, yielding)[0]
        x = np.roll([travel, _mode(np.tanh(u[0]), period / 2, 0.2)], delay, axis=1)
        return list(x + 3e-3 * random.standard_normal(x.shape)), [u[0]]

    return respond


def _unmeasured_input(random: _Random, period: float) -> _Response:
    """A second load, which no gauge sees, drives the same mode and one of its own."""
    damping, share, own = _between(random, 0.03, 0.2), random.uniform(0.3, 0.9), random.random()
    cubic, other = random.uniform(0, 0.1) * damping, period * _between(random, 0.4, 2)

    def respond(u: _Array) -> tuple[list[_Array], list[_Array]]:
        travel = _oscillator(u[0] + share * (1 - own) ** 0.5 * u[1], period, damping, cubic, 0.0, 0.0, 0.0)[0]
        return [u[0]], [2 * damping**0.5 * travel + share * own**0.5 * _mode(u[1], other, damping)]

    return respond


KINDS: dict[str, Callable[[_Random, float], _Response]] = {
    "hysteresis": _hysteresis,
    "friction": _friction,
    "backlash": _backlash,
    "bump stop": _bump_stop,
    "light damping": _light_damping,
    "integrator": _integrator,
    "noise": _saturation,
    "short record": _hardening,
    "many channels": _many_channels,
    "rate limit": _rate_limit,
    "impacts": _impacts,
    "inverse": _inverse,
    "unmeasured input": _unmeasured_input,
}
