"""Find the change of a drive that, by the model, gives a wanted change of the response.

The change is the regularised inverse FRF of a free signal. In that signal the problem is nearly linear and
evenly scaled, so L-BFGS needs few steps. With an FRF for a model, the result is the classical inverse.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numba
import numpy as np
from scipy import fft, optimize

from strainwise.drive.gradient import Differentiable
from strainwise.drive.limits import Limits, excitation
from strainwise.drive.target import MOVING, Target
from strainwise.dsp.fir import Complexes
from strainwise.plumbing import progress
from strainwise.plumbing.blas import one_blas_thread
from strainwise.recording import Floats
from strainwise.sensor import VirtualSensor

_STEPS, _TOLERANCE = 120, 1e-5
_SECTION = 2**15  # samples. Longer drives are solved in overlapping parts, so that memory stays flat
# A change of the drive costs these shares of the model's squared error: where the training drives were weak,
# for its plain size, and where the FRF explains little. So the solver keeps from where the model guesses.
_WEAK, _LARGE, _INCOHERENT = 0.1, 0.02, 0.2
_NONLINEAR = 0.03  # of the FRF's squared error: the curvature that is there even where the FRF has none
_STEEPEST = 100.0  # the gradient, over the root of the loss. For a linear model it is under 1.5
_WALL = 1.0  # the cost of passing a limit by one deviation of the training drives
_CLEARANCE = 0.99  # of a limit, where that cost begins


class Inversion:
    """The `sensor`, run backwards. Responses are those channels that the `target` has."""

    def __init__(self, sensor: VirtualSensor, limits: Limits, target: Target) -> None:
        self._sensor, self._predictor, self._limits = sensor, sensor.predictor, limits
        self._columns, self._memory = target.columns, math.ceil(sensor.settling * sensor.rate) + 1
        self._weights, self._static = np.zeros(len(sensor.outputs)), np.zeros(len(sensor.outputs), bool)
        self._weights[target.columns] = target.weights / np.linalg.norm(target.weights) / target.scale
        self._static[target.columns] = target.static
        # To follow a moving target while it fades in or out, a drive would ring at the band's edge.
        self._fading = np.zeros((len(target.values), 1), bool)
        for end in (slice(limits.ramp), slice(-limits.ramp, None)):
            self._fading[end] = (target.values[end].std(0) > MOVING * target.scale).any()
        self._deviation = np.sqrt(excitation(sensor).spectrum.mean(0))
        # A sensor with a high-pass filter knows nothing of the responses' means.
        unknown = np.nanmean(target.values, axis=0) - self._predictor.outputs.mean[target.columns]
        self._offset = unknown * bool(sensor.band and sensor.band[0])

    def predict(self, drive: Floats) -> Floats:
        """The model's response to a drive, with the rig at rest before and after."""
        rest = np.tile(self._limits.rest, (self._predictor.band_lead, 1))
        response = self._predictor(np.vstack([rest, drive, rest]))[len(rest) :][: len(drive), self._columns]
        return np.asarray(response + self._offset)

    def solve(self, drive: Floats, wanted: Floats, doubt: Floats, first: bool) -> Floats:
        """The changed drive. NaN in `wanted` leaves the response free there. `doubt` is the model's error."""
        change = partial(self._change, first, *self._inverse_frf(doubt))
        if self._limits.chosen_band:  # Otherwise the ramps would be misused to reach beyond it.
            lines = fft.rfft(np.nan_to_num(wanted), axis=0) * self._limits.inside(len(drive)).any(
                1, keepdims=True
            )
            wanted = fft.irfft(lines, len(drive), axis=0) + 0 * wanted
        elif first:  # Later drives take up as much of the fades as they can.
            wanted = np.where(self._fading, np.nan, wanted)
        overlap = max(512, self._memory, self._predictor.delay, 4 * self._limits.ramp)
        count = math.ceil(len(drive) / max(_SECTION, 12 * overlap))
        cuts = np.linspace(0, len(drive), count + 1).astype(int).tolist()
        parts = [slice(max(0, a - 2 * overlap), b + 2 * overlap) for a, b in pairwise(cuts)]
        window, changed = self._limits.window(len(drive)), drive.copy()
        with one_blas_thread(), ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:
            jobs = [pool.submit(change, drive[part], wanted[part], window[part]) for part in parts]
            try:
                for k in progress.track(range(count), "Drive"):
                    # Each part fades into the next, well away from its own ends.
                    rows = np.arange(len(drive))[parts[k], None]
                    begun, ended = (
                        0.5 + 0.5 * np.sin(np.pi / 2 * ((rows - cut) / overlap).clip(-1, 1))
                        for cut in (cuts[k] or -np.inf, cuts[k + 1] if k + 1 < count else np.inf)
                    )
                    changed[parts[k]] += (begun - ended) * jobs[k].result()
            finally:
                pool.shutdown(cancel_futures=True)
        return self._limits.enforced(changed)

    def _inverse_frf(self, doubt: Floats) -> tuple[Complexes, Complexes, Floats]:
        """From the free signal to the drives and to the weighted responses, and each of its columns' cost.

        The matrices are `[frequency, channel, column]`.
        """
        sensor = self._sensor
        spectrum, coherence = excitation(sensor).spectrum, sensor.coherence.clip(0.01, 1)
        excited = np.sqrt(spectrum)[:, None] * np.eye(len(self._deviation))
        if mixing := self._predictor.mixing:  # The training drives differed only a little.
            excited = (
                np.linalg.inv(mixing.matrix.T) @ excited * self._predictor.inputs.deviation / self._deviation
            )
        gains = self._weights[:, None] * sensor.frequency_response()[1] @ excited
        powers, directions = np.linalg.eigh(gains.conj().swapaxes(1, 2) @ gains)
        trained = (self._weights * self._predictor.outputs.deviation) ** 2
        ours = trained[self._columns] @ (doubt**2 + 1e-8)
        linear = trained @ (np.square([channel.nrmse for channel in sensor.frf_validation.channels]) + 1e-8)
        incoherent = ((np.abs(gains) ** 2).sum(2) * (1 - coherence) / coherence).sum(1) / linear
        # What a network explains beyond the FRF is no guess.
        incoherent *= min(1, sensor.validation.nrmse / (sensor.frf_validation.nrmse + 1e-8)) ** 2
        shape = (spectrum / spectrum.mean(0)).mean(1)
        cost = ours * (_WEAK + _LARGE * shape + _INCOHERENT * incoherent)[:, None]
        curvature = powers + cost + _NONLINEAR * linear
        scaled = directions / np.sqrt(curvature)[:, None]
        return excited @ scaled, gains @ scaled, cost / curvature

    def _change(
        self,
        first: bool,
        inverse: Complexes,
        linear: Complexes,
        costs: Floats,
        drive: Floats,
        wanted: Floats,
        window: Floats,
    ) -> Floats:
        model = Differentiable(self._predictor, len(drive), self._limits.rest, self._memory)
        asked: Floats = np.zeros((len(drive), len(self._weights)))
        asked[:, self._columns] = wanted
        asked, weights = np.nan_to_num(asked), self._weights * np.isfinite(asked)
        goal = model(drive)[0] + asked
        size = fft.next_fast_len(len(drive) + 512, real=True)
        inside = self._limits.inside(size)
        lines = np.flatnonzero(inside.any(1))
        near = np.round(lines * 2 / size * (len(costs) - 1)).astype(int)
        # A line stands for two of the whole transform, except at either end.
        both = np.where((lines == 0) | (2 * lines == size), 1, 2)[:, None, None]
        shaping = inverse[near] * inside[lines, :, None] / np.sqrt(both)
        unshaping, cost = both * shaping.conj(), costs[near].repeat(2)

        def change(free: Floats) -> Floats:
            spectrum = np.zeros(inside.shape, complex)
            spectrum[lines] = np.einsum("fdk,fk->fd", shaping, free.view(complex).reshape(len(lines), -1))
            return np.asarray(window * fft.irfft(spectrum, size, axis=0, norm="ortho")[: len(drive)])

        def weighted(difference: Floats) -> Floats:
            error = difference * weights
            return np.asarray(error - error.mean(-2, keepdims=True) * ~self._static)

        def loss(free: Floats) -> tuple[float, Floats]:
            responses, back = model(tried := drive + change(free))
            errors, (beyond, slope) = weighted(responses - goal), self._beyond(tried)
            # A later change must suit each network, or it would use a way that only their mean has.
            pull = (np.broadcast_to(errors.mean(0), errors.shape) if first else errors) / len(errors)
            spectrum = fft.rfft(window * (back(pull * weights) + slope), size, axis=0, norm="ortho")
            gradient = np.einsum("fdk,fd->fk", unshaping, spectrum[lines], order="C").view(float).ravel()
            value = (np.vdot(errors, pull) + beyond + free @ (cost * free)) / 2
            if not gradient @ gradient <= _STEEPEST**2 * value:
                return value + unchanged, free  # Turn back from a drive on which a network is unstable.
            return value, gradient + cost * free

        # A network has seen little of a rig at rest, and its gradient there can lead far astray.
        unchanged = np.sum((asked := weighted(asked)) ** 2) / 2
        spectrum = fft.rfft(asked, size, axis=0, norm="ortho")[lines] * np.sqrt(both[:, 0])
        classical = np.einsum("frk,fr->fk", linear[near].conj(), spectrum, order="C").view(float).ravel()
        start = next((own for own in (classical, classical / 2) if loss(own)[0] < unchanged), 0 * classical)
        options = {"maxiter": _STEPS, "maxfun": 2 * _STEPS, "ftol": _TOLERANCE}
        return change(optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)

    def _beyond(self, drive: Floats) -> tuple[float, Floats]:
        """The cost of passing the limits, and half its gradient."""
        limits = self._limits
        low, high = limits.rest + _CLEARANCE * (np.stack([limits.lowest, limits.highest]) - limits.rest)
        over = (drive - drive.clip(low, high)) / self._deviation
        steps, step = np.diff(drive, axis=0), _CLEARANCE * limits.fastest / limits.rate
        fast = (steps - steps.clip(-step, step)) * (per_step := 3 / step)
        slope = over / self._deviation - np.diff(fast * per_step, axis=0, prepend=0, append=0)
        return _WALL * float(np.vdot(over, over) + np.vdot(fast, fast)), _WALL * slope
