"""The compiled loops of weighing. They are spelt out, since array expressions take long to compile."""

import math

import numpy as np

from strainwise.plumbing.jit import jit
from strainwise.recording import Floats

_STEP = 0.125  # As in `lanes`. Numba's cache would not notice a change in another file.

# Spacings in m, as a mixture: weight, mean and deviation. Tandems and tridems are built much alike.
_SPACINGS = ((0.25, 1.32, 0.06), (0.15, 1.5, 0.3), (0.6, 4.0, 2.2))
_PARTNERS = 0.2  # the deviation of the log ratio of two loads in a group
_GAIN = 0.1  # the deviation of a probe's gain from one vehicle to the next


@jit(fastmath={"reassoc"})
def along(signals: Floats, first: float, step: float, count: int) -> Floats:
    """`count` local means of each row, `step` samples apart. Beyond the data the end values last."""
    result, width, last = np.empty((len(signals), count)), max(step, 1.0), signals.shape[1] - 1
    for c in range(len(signals)):
        for i in range(count):
            centre = min(max(first + i * step, 0.0), last)
            total = weights = 0.0
            for k in range(max(int(centre - width + 1), 0), min(int(centre + width), last) + 1):
                weight = width - abs(k - centre)
                total, weights = total + weight * signals[c, k], weights + weight
            result[c, i] = total / weights
    return result


@jit()
def each_axle(responses: Floats, lines: Floats, gone: Floats, places: Floats) -> None:
    """Fill `responses[axle, channel, time]` for 1 kN. The `lines` begin where `gone` is an axle's place."""
    for a in range(len(places)):
        for i in range(len(gone)):
            at = (gone[i] - places[a]) / _STEP
            if 0 <= at < lines.shape[1] - 1:
                k = int(at)
                for c in range(responses.shape[1]):
                    responses[a, c, i] = lines[c, k] + (at - k) * (lines[c, k + 1] - lines[c, k])


@jit()
def rise(signal: Floats, first: int, end: int, near: int, far: int) -> Floats:
    """From `first` to `end`, the mean within `near` samples less the mean within `far` samples."""
    result, last, small, large = np.empty(end - first), len(signal) - 1, 0.0, 0.0
    for k in range(-far, far + 1):
        value = signal[min(max(first + k, 0), last)]
        small, large = small + (value if abs(k) <= near else 0.0), large + value
    for i in range(first, end):
        result[i - first] = small / (2 * near + 1) - large / (2 * far + 1)
        small += signal[min(i + near + 1, last)] - signal[max(i - near, 0)]
        large += signal[min(i + far + 1, last)] - signal[max(i - far, 0)]
    return result


@jit()
def delays(pair: Floats, centre: int, shortest: float, longest: float) -> list[tuple[float, float, float]]:
    """Score, delay in samples and likeness, wherever the second row resembles the first near `centre`.

    Each octave of delays looks at its own scale, so the window is the same length of road at any speed.
    """
    found, step = [(0.0, 0.0, 0.0)], shortest / 7
    sizes, fits = np.empty(33), np.empty(33)
    while 7 * step < longest:
        z = along(pair, centre - 57 * step, step, 115)
        for c in range(2):
            for i in range(113):
                z[c, i] = z[c, i + 2] - z[c, i]
        first = z[0, 16:97]
        power = _dot(first, first)
        for k in range(33):
            second = z[1, k : k + 81]
            sizes[k] = _dot(first, second)
            fits[k] = sizes[k] / math.sqrt(power * _dot(second, second) + 1e-300)
        for k in range(1, 32):
            left, top, right = fits[k - 1], fits[k], fits[k + 1]
            if 7 <= abs(k - 16) <= 14 and left < top >= right and top > 0:
                delay = step * (k - 16 + (left - right) / (2 * (left - 2 * top + right)))
                found.append((top**3 * sizes[k] ** 0.25, delay, top))
        step *= 2
    return found


@jit(fastmath=True)
def correlate(signals: Floats, taps: Floats, stride: int) -> Floats:
    """Each row's sliding product with its own taps, where they overlap in full."""
    result = np.empty((len(signals), (signals.shape[1] - taps.shape[1]) // stride + 1))
    for c in range(len(signals)):
        for i in range(result.shape[1]):
            result[c, i] = _dot(signals[c, i * stride :], taps[c])
    return result


@jit(fastmath=True)
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for i in range(len(other)):
        total += one[i] * other[i]
    return total


@jit()
def powers(signals: Floats, residual: Floats, low: float, high: float) -> tuple[float, float, float]:
    """The sums of squares of the whole residual, and of residual and signals between two indices."""
    whole, own, power = 0.0, 0.0, 1e-30
    for c in range(len(signals)):
        whole += _dot(residual[c], residual[c])
        for i in range(max(int(low), 0), min(int(high), signals.shape[1])):
            own, power = own + residual[c, i] ** 2, power + signals[c, i] ** 2
    return whole, own, power


@jit()
def refine(
    signals: Floats, shapes: Floats, origin: int, x: Floats, variance: float, swing: float
) -> tuple[Floats, Floats, float]:
    """Levenberg-Marquardt for the most likely vehicle: it, its residual, and its cost before the data.

    `x` holds the axles' places, then their loads, the stretch and the bend that turn a distance from the
    middle of `signals` into the distance gone, and each probe's gain. `shapes` are the probes' responses
    to 1 kN, with the first detector at index `origin`. `swing` is the deviation of the bend. The
    signals have a sample for every second point of the shapes.
    """
    size, damping = len(x), 1e-4
    cost, prior, residual, normal, slope = _expand(signals, shapes, origin, x, variance, swing)
    for _ in range(12):
        trial = _solve(normal, slope, damping)
        if _dot(trial, slope) < 0.3:
            break
        for i in range(size):
            trial[i] += x[i]
        tried = _expand(signals, shapes, origin, trial, variance, swing)
        if tried[0] < cost:
            x, damping = trial, damping / 5
            cost, prior, residual, normal, slope = tried
        else:
            damping = max(20 * damping, 0.02)
    return x, residual, prior


@jit()
def _expand(
    signals: Floats, shapes: Floats, origin: int, x: Floats, variance: float, swing: float
) -> tuple[float, float, Floats, Floats, Floats]:
    """The cost (-2 log of the posterior), its prior part, the residual, and the normal equations."""
    probes, count, size = len(signals), signals.shape[1], len(x)
    axles = (size - 2 - probes) // 2
    stretch, bend, middle = x[2 * axles], x[2 * axles + 1], count // 2
    residual, normal, slope = signals.copy(), np.zeros((size, size)), np.zeros(size)
    used, row = np.empty(2 * axles + 3, np.int64), np.empty(2 * axles + 3)
    for i in range(count):
        u = (i - middle) * 2 * _STEP
        gone = (stretch + bend * u) * u / _STEP + origin
        if not (x[0] / _STEP <= gone < x[axles - 1] / _STEP + shapes.shape[1]):
            continue
        for c in range(probes):
            gain, n, model, tilt = x[2 * axles + 2 + c], 0, 0.0, 0.0
            for a in range(axles):
                at = gone - x[a] / _STEP
                if 0 <= at < shapes.shape[1] - 1:
                    k = int(at)
                    change = shapes[c, k + 1] - shapes[c, k]
                    value, steep = shapes[c, k] + (at - k) * change, gain * x[axles + a] * change / _STEP
                    used[n], row[n], used[n + 1], row[n + 1] = a, -steep, axles + a, gain * value
                    n, model, tilt = n + 2, model + x[axles + a] * value, tilt + steep
            used[n], used[n + 1], used[n + 2] = 2 * axles, 2 * axles + 1, 2 * axles + 2 + c
            row[n], row[n + 1], row[n + 2] = tilt * u, tilt * u * u, model
            residual[c, i] -= gain * model
            for p in range(n + 3):
                weighted = row[p] / variance
                slope[used[p]] += weighted * residual[c, i]
                for q in range(p + 1):
                    normal[used[p], used[q]] += weighted * row[q]
    for p in range(size):
        for q in range(p):
            normal[p, q] = normal[q, p] = normal[p, q] + normal[q, p]
    prior = _pull(normal, slope, 2 * axles, 1 / 0.3, 0, 0.0, (stretch - 1) / 0.3)
    prior += _pull(normal, slope, 2 * axles + 1, 1 / swing, 0, 0.0, bend / swing)
    for p in range(2 * axles + 2, size):
        prior += _pull(normal, slope, p, 1 / _GAIN, 0, 0.0, (x[p] - 1) / _GAIN)
    for a in range(axles):
        prior += _axle_prior(normal, slope, x, a, axles) if x[axles + a] > 0 else np.inf
    flat = residual.ravel()
    return _dot(flat, flat) / variance + prior, prior, residual, normal, slope


@jit()
def _axle_prior(normal: Floats, slope: Floats, x: Floats, a: int, axles: int) -> float:
    """What vehicles are like: the spacing from the axle ahead, and like loads within a group."""
    if a == 0:
        return 0.0
    spacing, load, ahead = x[a] - x[a - 1], x[axles + a], x[axles + a - 1]
    density = precision = target = 1e-300
    for weight, mean, deviation in _SPACINGS:
        part = weight / deviation * math.exp(-0.5 * ((spacing - mean) / deviation) ** 2)
        density, precision = density + part, precision + part / deviation**2
        target += part * mean / deviation**2
    firm = math.sqrt(precision / density)
    _pull(normal, slope, a, firm, a - 1, -firm, firm * (spacing - target / precision))
    cost = -2 * math.log(density)
    if a == 1:  # Twin steering axles are rare, and have room to turn.
        cost += 8 / (1 + math.exp(min(12 * (spacing - 1.5), 50.0)))
    closest = 1.1 if max(load, ahead) > 15 else 0.6  # The wheels of a lorry are a metre high.
    if spacing < closest:
        cost += _pull(normal, slope, a, 30.0, a - 1, -30.0, 30 * (spacing - closest))
    ratio = math.log(load / ahead) / (_PARTNERS if spacing < 2 else 4 * _PARTNERS)
    firm = math.sqrt(1.25 / (1 + ratio**2 / 4))  # Student's t, since a tag axle may carry far less
    scale = firm / (_PARTNERS if spacing < 2 else 4 * _PARTNERS)
    _pull(normal, slope, axles + a, scale / load, axles + a - 1, -scale / ahead, firm * ratio)
    return cost + 5 * math.log(1 + ratio**2 / 4)


@jit()
def _pull(normal: Floats, slope: Floats, p: int, by_p: float, q: int, by_q: float, error: float) -> float:
    """Add an `error` that should be zero, given with its derivatives by two parameters."""
    normal[p, p] += by_p * by_p
    normal[q, q] += by_q * by_q
    normal[p, q] += by_p * by_q
    normal[q, p] += by_p * by_q
    slope[p] -= by_p * error
    slope[q] -= by_q * error
    return error * error


@jit()
def _solve(normal: Floats, slope: Floats, damping: float) -> Floats:
    """Gauss's elimination, which needs no pivoting here. LAPACK would add seconds of compiling."""
    matrix, step, size = normal.copy(), slope.copy(), len(slope)
    for p in range(size):
        matrix[p, p] = matrix[p, p] * (1 + damping) + 1e-12
    for p in range(size):
        for q in range(p + 1, size):
            factor = matrix[q, p] / matrix[p, p]
            step[q] -= factor * step[p]
            for r in range(p, size):
                matrix[q, r] -= factor * matrix[p, r]
    for p in range(size - 1, -1, -1):
        for q in range(p + 1, size):
            step[p] -= matrix[p, q] * step[q]
        step[p] /= matrix[p, p]
    return step
